"""Chooses the injections that get a close-up, and gathers the chart, the errors and the log lines of each."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from shaketable.checkers.harm import LOST, Inspection
from shaketable.checkers.logs.lines import pattern_of
from shaketable.methods.campaign.bands import Span
from shaketable.methods.campaign.chart import TimelineChart
from shaketable.methods.campaign.close_up_logs import CloseUpLog, RunLogs
from shaketable.methods.campaign.tracks import Injected, Tracks

MOST_CLOSE_UPS = 24
_MOST_OPERATIONS, _MOST_ERRORS, _COLUMNS = 8, 10, 150
_MARGIN_S, _MARGIN_SHARE, _MARGIN_SLOTS = 3.0, 0.1, 3  # A close-up's margin is the widest of these.


@dataclass
class Candidate:
    """An injection, and the harm that followed it. `span` reaches from its first lost write to the recovery."""

    scenario: str
    tracks: Tracks
    injected: Injected
    span: Span
    room: Span  # The time in its cycle that belongs to no injection before or after it.
    losses: int = 0
    anomalies: int = 0

    @property
    def harm(self) -> tuple[int, bool, float]:
        injection = self.injected.injection
        is_still_down = injection.downtime_s is None and bool(injection.downtime_by_operation_s)
        return self.losses, self.anomalies > 0, math.inf if is_still_down else injection.downtime_s or 0.0


class ErrorGroup(NamedTuple):
    """The calls of one operation whose messages differ at most in numbers and ids. `message` is the first."""

    calls: int
    operation: str
    message: str | None  # None stands for the calls whose messages were not kept.
    first_s: float  # From the injection.


@dataclass
class CloseUp:
    """The seconds around one injection."""

    id: str
    subject: Candidate
    chart: TimelineChart
    operations_left_out: int
    errors: list[ErrorGroup]
    calls_left_out: int  # Those of the groups that `errors` has no room for.
    log: CloseUpLog


def candidates(scenario: str, tracks: Tracks, inspections: Sequence[Inspection]) -> list[Candidate]:
    """A candidate for each injection of a scenario. `inspections` are those of its cycles."""
    found = []
    for cycle in tracks.timeline.offsets_s:
        whole = tracks.timeline.span(cycle, 0, None)
        first = bisect_left(tracks.injections, cycle, key=lambda each: each.injection.cycle)
        last = bisect_right(tracks.injections, cycle, key=lambda each: each.injection.cycle)
        own = [Candidate(scenario, tracks, each, _span(each, whole), whole) for each in tracks.injections[first:last]]
        if own:
            _charge(own, (each for each in inspections if each.cycle.number == cycle))
            _share_the_room(own)
        found += own
    return found


def _span(injected: Injected, cycle: Span) -> Span:
    """From the injection until it was undone and the system had recovered, or else until the cycle ended."""
    start, end, injection, _ = injected
    if injection.recovered_s is None and injection.downtime_by_operation_s:
        return start, cycle[1]
    settled_s = max(injection.recovered_s or 0, injection.ready_s or 0, injection.failover_s or 0)
    return start, min(max(end, start + settled_s), cycle[1])


def _charge(own: Sequence[Candidate], inspections: Iterable[Inspection]) -> None:
    """Give each loss and anomaly to its likeliest cause, as the report's first table does."""
    by_start = {(each.injected.injection.name, each.injected.injection.start_s): each for each in own}
    for inspection in inspections:
        cycle = inspection.cycle
        for harm in (harm for harm in inspection.harms if harm.suspects):
            fault = harm.suspects[0]
            culprit = by_start[fault.name, round(fault.start - cycle.start, 6)]
            if harm.kind != LOST:
                culprit.anomalies += harm.count
                continue
            culprit.losses += harm.count
            if harm.written:
                first_s, last_s = (max(time - cycle.start, 0) for time in harm.written)
                first, last = culprit.tracks.timeline.span(cycle.number, first_s, last_s)
                culprit.span = (min(culprit.span[0], first), max(culprit.span[1], last))


def _share_the_room(own: Sequence[Candidate]) -> None:
    """Keep each margin clear of the injections beside it, whose errors would otherwise count as its own."""
    for before, after in pairwise(own):
        before.room = (before.room[0], max(before.span[1], after.injected.start))
        after.room = (min(after.span[0], before.span[1]), after.room[1])


def choose(everyone: Sequence[Candidate]) -> list[Candidate]:
    """The worst injection of each fault, then the first of each, then the worst of the rest, as far as there is room.

    They are returned in the order of the run.
    """
    by_harm = sorted(range(len(everyone)), key=lambda number: everyone[number].harm, reverse=True)

    def one_of_each_fault(numbers: Sequence[int]) -> list[int]:
        firsts: dict[tuple[str, str], int] = {}
        for number in numbers:
            firsts.setdefault((everyone[number].scenario, everyone[number].injected.injection.name), number)
        return list(firsts.values())

    ranked = dict.fromkeys([*one_of_each_fault(by_harm), *one_of_each_fault(range(len(everyone))), *by_harm])
    return [everyone[number] for number in sorted(list(ranked)[:MOST_CLOSE_UPS])]


def close_up(number: int, subject: Candidate, logs: RunLogs) -> CloseUp:
    tracks, (start, end), injected = subject.tracks, subject.span, subject.injected
    margin_s = max(_MARGIN_S, _MARGIN_SHARE * (end - start), _MARGIN_SLOTS * tracks.timeline.slot_s)
    window = (max(start - margin_s, subject.room[0]), min(end + margin_s, subject.room[1]))
    errors = sorted(_errors(tracks, window, injected.start), key=lambda group: -group.calls)
    operations = _operations_to_draw(tracks, errors)
    return CloseUp(
        f"close-up-{number}",
        subject,
        TimelineChart(tracks, window, _COLUMNS, operations, origin=injected.start),
        operations_left_out=len(tracks.outages) - len(operations),
        errors=sorted(errors[:_MOST_ERRORS], key=lambda group: group.first_s),
        calls_left_out=sum(group.calls for group in errors[_MOST_ERRORS:]),
        log=logs.around(subject.scenario, injected.injection, window[0] - injected.start, window[1] - injected.start),
    )


def _errors(tracks: Tracks, window: Span, origin: float) -> Iterator[ErrorGroup]:
    timeline = tracks.timeline
    # The slots at the window's edges may have calls that another injection made fail.
    start, end = min(window[0] + timeline.slot_s, origin), max(window[1] - timeline.slot_s, origin)
    for operation in tracks.outages:
        groups: dict[str | None, ErrorGroup] = {}
        for number, slot in timeline.between(operation, start, end).items():
            for message, calls in (slot.errors or {}).items():
                pattern = message and pattern_of(message)
                first_s = (number + 0.5) * timeline.slot_s - origin
                group = groups.get(pattern) or ErrorGroup(0, operation, message, first_s)
                groups[pattern] = group._replace(calls=group.calls + calls)
        yield from groups.values()


def _operations_to_draw(tracks: Tracks, errors: Sequence[ErrorGroup]) -> list[str]:
    """Those that lost writes or had the most errors, in the order of the campaign."""
    failed: Counter[str] = Counter()
    for group in errors:
        failed[group.operation] += group.calls
    losing = {each.mark.operation for each in tracks.marks}
    chosen = sorted(tracks.outages, key=lambda name: (name not in losing, -failed[name]))[:_MOST_OPERATIONS]
    return [name for name in tracks.outages if name in chosen]
