"""Picks the log lines that a close-up shows, from those that the run recorded."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from shaketable.checkers.logs.events import LineLogged, LinesSkipped
from shaketable.checkers.logs.lines import pattern_of, reports_a_change, reports_trouble
from shaketable.checkers.outages.history_index import HistoryIndex
from shaketable.checkers.outages.summary import Injection

_FIRST_LINES, _MOST_LINES = 25, 150
_READ_LATE_S = 1.0  # A line has the time at which it was read.


class ShownLine(NamedTuple):
    """A line of a log. Its time counts from the injection."""

    time_s: float
    number: int  # It keeps the lines of one read in their order.
    source: str
    text: str
    is_trouble: bool


@dataclass
class CloseUpLog:
    """The lines around one injection, in the order of time."""

    lines: list[ShownLine]  # The few that say the most.
    longer: list[ShownLine]  # These and more, for a reader who asks.
    left_out: int  # How many more the history has.
    skipping: list[str]  # The sources that logged more than the run kept.


class RunLogs:
    """The log lines in a history."""

    def __init__(self, index: HistoryIndex) -> None:
        self._cycles = {(cycle.scenario, cycle.number): cycle for cycle in index.cycles}
        events = (event for event in index.kept_events if isinstance(event, LineLogged | LinesSkipped))
        self._events = sorted(events, key=lambda event: event.t)

    @property
    def has_lines(self) -> bool:
        return bool(self._events)

    def around(self, scenario: str, injection: Injection, from_s: float, until_s: float) -> CloseUpLog:
        """The lines between these times, which count from the injection."""
        origin = self._cycles[scenario, injection.cycle].start + injection.start_s
        first = bisect_left(self._events, origin + from_s, key=lambda event: event.t)
        last = bisect_right(self._events, origin + until_s + _READ_LATE_S, key=lambda event: event.t)
        events = self._events[first:last]
        lines = [
            ShownLine(event.t - origin, number, _source(event), event.message, reports_trouble(event.message))
            for number, event in enumerate(events)
            if isinstance(event, LineLogged)
        ]
        skipping = dict.fromkeys(_source(event) for event in events if isinstance(event, LinesSkipped))
        kept = _most_telling_first(lines)[:_MOST_LINES]
        return CloseUpLog(sorted(kept[:_FIRST_LINES]), sorted(kept), len(lines) - len(kept), list(skipping))


def _source(event: LineLogged | LinesSkipped) -> str:
    if event.host is None or event.host.startswith(event.service):
        return event.host or event.service
    return f"{event.service} on {event.host}"


def _most_telling_first(lines: list[ShownLine]) -> list[ShownLine]:
    """What is new since the injection comes first: changes of state, then trouble, then the rest.

    Within each of these the sources take turns, so that a talkative one hides no other.
    """
    seen: set[str] = set()
    turns: Counter[tuple[str, int]] = Counter()
    ranked = []
    for line in lines:
        pattern = pattern_of(line.text)
        if line.time_s < 0 or pattern in seen:
            rank = 3
        else:
            rank = 0 if reports_a_change(line.text) else 1 if line.is_trouble else 2
        seen.add(pattern)
        turns[line.source, rank] += 1
        ranked.append((rank, turns[line.source, rank], line))
    return [line for _, _, line in sorted(ranked)]
