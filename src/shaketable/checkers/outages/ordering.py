"""A history has its calls in the order in which they ended. This puts them back in the order in which they were due."""

import heapq
from collections.abc import Iterable
from math import inf

from shaketable.checkers.outages.history_index import MOST_OVERTAKEN
from shaketable.core.history.events import Call


class InOrder:
    """Puts one operation's calls in the order of their numbers, and buffers those that come early."""

    def __init__(self, stragglers: list[Call] | None) -> None:
        """`stragglers` come from the first pass. If it is None, the buffer waits for each call however late it is."""
        self._patience = inf if stragglers is None else MOST_OVERTAKEN
        self._waiting = sorted((call.number, id(call), call) for call in stragglers or ())
        self._next = self._highest = 0

    def add(self, calls: Iterable[Call]) -> list[Call]:
        """Take the next calls of the history, and return those whose turn has come."""
        waiting, patience, expected, highest = self._waiting, self._patience, self._next, self._highest
        ready = []
        for call in calls:
            number = call.number
            if number > highest:
                highest = number
            elif number < highest - patience:
                continue  # This is a straggler, which was queued in advance.
            if number == expected:
                expected += 1
                ready.append(call)
            else:
                heapq.heappush(waiting, (number, id(call), call))
            while waiting and (waiting[0][0] <= expected or waiting[0][0] <= highest - patience):
                number, _, earliest = heapq.heappop(waiting)
                if number >= expected:
                    expected = number + 1
                ready.append(earliest)
        self._next, self._highest = expected, highest
        return ready

    def finish(self) -> list[Call]:
        """Return the calls that are still buffered."""
        return [heapq.heappop(self._waiting)[2] for _ in range(len(self._waiting))]
