"""Gathers what a scenario's timeline and its close-ups draw, with the cycles laid end to end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shaketable.checkers.base import Mark, leader_mark
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.summary import Injection, ScenarioSummary
from shaketable.checkers.outages.timeline import Timeline
from shaketable.methods.campaign.bands import Span

# The injector and `one_leader` may both see one change of leader, each with its own probes.
_SAME_CHANGE_S = 3.0


class Injected(NamedTuple):
    """An injection that took effect, and its span on the timeline."""

    start: float
    end: float
    injection: Injection
    held: float  # It took effect at some instant between `start` and this time.


class Marked(NamedTuple):
    """A mark, and its span on the timeline."""

    start: float
    end: float
    mark: Mark


@dataclass
class Tracks:
    """The calls, injections, outages and marks of one scenario. Each list is in the order of time."""

    timeline: Timeline
    injections: list[Injected]
    outages: dict[str, list[Span]]  # It has every operation.
    marks: list[Marked]


def gather_tracks(scenario: ScenarioSummary, cycles: list[Cycle], timeline: Timeline, marks: Iterable[Mark]) -> Tracks:
    injections = []
    spans = [fault for cycle in cycles for fault in cycle.faults]
    for fault, each in zip(spans, scenario.faults, strict=True):
        if fault.held is not None:
            start, end = timeline.span(each.cycle, each.start_s, each.end_s)
            injections.append(Injected(start, end, each, min(start + fault.held - fault.start, end)))
    return Tracks(
        timeline,
        injections,
        outages={
            name: [timeline.span(each.cycle, each.start_s, each.end_s) for each in found.outages]
            for name, found in scenario.operations.items()
        },
        # The calls before and after a cycle are drawn at its edges.
        marks=[
            Marked(*timeline.span(mark.cycle, max(mark.start_s, 0), mark.end_s), mark)
            for mark in _without_repeats([*marks, *_failovers(scenario.faults)])
        ],
    )


def _failovers(injections: Iterable[Injection]) -> Iterator[Mark]:
    for each in injections:
        if each.new_leader and each.failover_s is not None:
            yield leader_mark(each.new_leader, each.cycle, each.start_s + each.failover_s)


def _without_repeats(marks: Iterable[Mark]) -> Iterator[Mark]:
    """The marks in the order of time, with each change of leader once."""
    latest: dict[int, Mark] = {}
    for mark in sorted(marks, key=lambda mark: (mark.cycle, mark.start_s)):
        if mark.kind == "leader":
            before, latest[mark.cycle] = latest.get(mark.cycle), mark
            if before and before.title == mark.title and mark.start_s - before.start_s < _SAME_CHANGE_S:
                continue
        yield mark
