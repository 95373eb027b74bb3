"""Picks the log lines that a close-up shows, from those that the run recorded."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from shaketable.checkers.logs.events import LineLogged, LinesSkipped
from shaketable.checkers.logs.lines import reports_trouble
from shaketable.checkers.outages.history_index import HistoryIndex
from shaketable.checkers.outages.summary import Injection

_MOST_LINES = 60
_READ_LATE_S = 1.0  # A line has the time at which it was read.


class ShownLine(NamedTuple):
    """A line of a log. Its time counts from the injection."""

    time_s: float
    source: str
    text: str
    is_trouble: bool


@dataclass
class LogExcerpt:
    """The lines around one injection, in the order of time."""

    lines: list[ShownLine]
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

    def around(self, scenario: str, injection: Injection, from_s: float, until_s: float) -> LogExcerpt:
        """The lines between these times, which count from the injection."""
        origin = self._cycles[scenario, injection.cycle].start + injection.start_s
        first = bisect_left(self._events, origin + from_s, key=lambda event: event.t)
        last = bisect_right(self._events, origin + until_s + _READ_LATE_S, key=lambda event: event.t)
        events = self._events[first:last]
        lines = [
            ShownLine(event.t - origin, _source(event), event.message, reports_trouble(event.message))
            for event in events
            if isinstance(event, LineLogged)
        ]
        skipping = dict.fromkeys(_source(event) for event in events if isinstance(event, LinesSkipped))
        shown = _most_telling(lines)
        return LogExcerpt(shown, len(lines) - len(shown), list(skipping))


def _source(event: LineLogged | LinesSkipped) -> str:
    if event.host is None or event.host.startswith(event.service):
        return event.host or event.service
    return f"{event.service} on {event.host}"


def _most_telling(lines: list[ShownLine]) -> list[ShownLine]:
    """The sources take turns, so that a talkative one hides no other. So do a source's errors and its other lines."""
    taken: dict[tuple[str, bool, bool], int] = {}
    turns = []
    for number, line in enumerate(lines):
        is_before = line.time_s < 0
        queue = (line.source, line.is_trouble, is_before)
        taken[queue] = taken.get(queue, 0) + (4 if is_before else 1)  # What came before the fault says less.
        turns.append((taken[queue], number))
    return [lines[number] for number in sorted(number for _, number in sorted(turns)[:_MOST_LINES])]
