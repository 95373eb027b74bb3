"""Notices when a fault changes the HTTP status of replies that would otherwise count as ok, as from 200 to 302."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import Literal

from shaketable.checkers.outages.history_index import FaultSpan
from shaketable.checkers.outages.outages import AFTERSHOCK_S, FaultSweep
from shaketable.core.history.events import Call
from shaketable.maths.tails import binomial_tail_bound

_REDIRECTS = frozenset((300, 301, 302, 303, 305, 307, 308))
_SIGNIFICANCE = 0.01
_FEWEST_REDIRECTS = 3


class StatusWatch:
    """Learns an operation's usual statuses before the first fault, and compares later ones with them.

    It takes the calls in the order in which they were due. A status that the campaign allows, or that a replayed log
    recorded, is never questioned.
    """

    def __init__(self) -> None:
        self._before: Counter[int] = Counter()
        self._during: Counter[int] = Counter()
        self._after: Counter[int] = Counter()
        self._requests_vary = False
        self._locations_before: Counter[str] = Counter()
        self.begin_cycle([])

    def begin_cycle(self, faults: Sequence[FaultSpan]) -> None:
        injected = [fault for fault in faults if not fault.missed]
        self._first_fault = min((fault.start for fault in injected), default=inf)
        self._sweep = FaultSweep(injected, lambda fault: fault.over + AFTERSHOCK_S)

    def check(self, calls: Iterable[Call]) -> None:
        """Count the calls, and mark one as failed if a request that was served before the fault is now redirected."""
        for call in calls:
            status = call.status
            if call.outcome != "ok" or call.connection is None or status is None:
                continue
            if call.arguments:
                self._requests_vary = True
            if call.t >= self._first_fault:
                self._compare(call, status)
                continue
            self._before[status] += 1
            if call.location is not None and len(self._locations_before) < 2:
                self._locations_before[call.location] += 1

    def _compare(self, call: Call, status: int) -> None:
        if call.location is not None and (usual := self._usual_location()) not in (None, call.location):
            call.outcome = "failed"
            call.detail = f"HTTP {status} to {call.location}, where each redirect before the fault went to {usual}"
        elif call.status_allowed:
            return
        elif status in _REDIRECTS and self._before and not self._requests_vary and _REDIRECTS.isdisjoint(self._before):
            call.outcome = "failed"
            call.detail = f"HTTP {status}, where the status before the fault was {self._usual()}"
        elif call.t >= self._sweep.clear_until and self._sweep.during(call.due, call.t):
            self._during[status] += 1
        else:
            self._after[status] += 1

    def diagnostics(self, operation: str) -> Iterator[tuple[Literal["doubt", "note"], str]]:
        """Yield the level and the message of a diagnostic for each status that changed."""
        if not self._before:
            return
        for status in sorted(self._during | self._after):
            is_doubtful = self._is_doubtful(status)
            if is_doubtful or status not in self._before:
                message = (
                    f"'{operation}' got HTTP {status} in {self._during[status] + self._after[status]} of its calls "
                    f"during or after a fault, and mostly {self._usual()} before. Those calls were counted as ok. "
                    f"List {status} under `outcomes`, as ok or as failed."
                )
                yield "doubt" if is_doubtful else "note", message

    def _usual_location(self) -> str | None:
        """Where the operation was redirected before the fault, if that was always one place."""
        if len(self._locations_before) != 1 or self._requests_vary:
            return None
        ((location, count),) = self._locations_before.items()
        return location if count >= _FEWEST_REDIRECTS else None

    def _usual(self) -> int:
        return self._before.most_common(1)[0][0]

    def _is_doubtful(self, status: int) -> bool:
        before, during, after = self._before, self._during, self._after
        if 201 in before and status in (200, 204) and status in after:
            return False  # A PUT creates a resource once, and updates it from then on.
        if status not in before and not self._requests_vary:
            return True
        # Different requests may rightly get different statuses, so the change must be too large for chance.
        if status not in before and _is_much_more_frequent(status, during + after, before):
            return True
        return _is_much_more_frequent(status, during, before + after)


def _is_much_more_frequent(status: int, here: Counter[int], there: Counter[int]) -> bool:
    if here[status] * there.total() <= 2 * there[status] * here.total():
        return False
    share_of_calls = here.total() / (here.total() + there.total())
    return binomial_tail_bound(here[status], here[status] + there[status], share_of_calls) < _SIGNIFICANCE
