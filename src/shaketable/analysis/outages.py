"""Finds the outages in one operation's calls, and the fault behind each.

An outage starts when the first call that was not ok was due. It ends at the next good reply, less the usual latency.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shaketable.analysis.survey import FaultSpan
from shaketable.history.events import Call

# Trouble this soon after a fault, or after an outage that the fault caused, is put down to it.
AFTERSHOCK_S = 1.0


@dataclass
class Gap:
    start: float
    noticed: float  # When its first call came back.
    last_good_before: float
    last_bad: float
    error: str | None
    calls: int = 1
    end: float | None = None
    first_good_reply: float | None = None
    cause: FaultSpan | None = None


class OutageFinder:
    """Takes calls in the order that they were due."""

    def __init__(self, start: float, usual_s: float) -> None:
        self.gaps: list[Gap] = []
        self._usual_s = usual_s
        self._last_good = start

    def is_down(self, moment: float) -> bool:
        return bool(self.gaps) and (self.gaps[-1].end is None or moment < self.gaps[-1].end)

    def add(self, call: Call) -> None:
        if call.outcome == "ok":
            self._add_good(call)
        elif self.is_down(call.due):
            # Replies overtake each other as a backlog clears. That is still the same outage.
            gap = self.gaps[-1]
            gap.end = gap.first_good_reply = None
            gap.last_bad = call.due
            gap.calls += 1
        else:
            self.gaps.append(Gap(call.due, call.t, self._last_good, call.due, call.detail))

    def _add_good(self, call: Call) -> None:
        self._last_good = call.due
        if self.is_down(call.due):
            gap = self.gaps[-1]
            if gap.first_good_reply is None or call.t < gap.first_good_reply:
                gap.first_good_reply = call.t
                # A quick reply cannot show that the system was up before it was asked.
                gap.end = max(call.t - self._usual_s, call.due)


def assign_causes(gaps: Sequence[Gap], faults: Sequence[FaultSpan], usual_s: float) -> None:
    injected = [fault for fault in faults if not fault.missed]
    previous: Gap | None = None
    for gap in gaps:
        gap.cause = _cause(gap, injected, usual_s)
        if gap.cause is None and previous and previous.end and gap.start - previous.end <= AFTERSHOCK_S:
            gap.cause = previous.cause
        previous = gap


def _cause(gap: Gap, faults: Sequence[FaultSpan], usual_s: float) -> FaultSpan | None:
    in_time = [fault for fault in faults if fault.start <= gap.noticed and gap.start <= fault.over + AFTERSHOCK_S]
    in_place = [fault for fault in in_time if gap.start <= fault.over]
    as_it_began = [fault for fault in in_place if fault.start <= gap.start + 2 * usual_s]
    if as_it_began:
        return as_it_began[-1]
    if in_place:
        return in_place[0]  # Injected while the first call was waiting.
    return in_time[-1] if in_time else None
