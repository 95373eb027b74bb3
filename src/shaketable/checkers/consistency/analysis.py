"""Judges the consistency of each cycle of a campaign, and relates each anomaly to the faults."""

from collections.abc import Iterator, Sequence

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.base import Mark, leader_mark
from shaketable.checkers.consistency.blame import inspect
from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.events import ClientsStarted, ExplanationsGiven, LeaderWatchStarted
from shaketable.checkers.consistency.judging import findings_of, judge_workload, notes_of, origin_of, with_fewer_times
from shaketable.checkers.consistency.leaders import judge_leaders, recorded_watches
from shaketable.checkers.consistency.recorded import recorded_workloads
from shaketable.checkers.consistency.results import LOSSES
from shaketable.checkers.consistency.summary import AnomalySummary, ConsistencySummary
from shaketable.checkers.outages.history_index import Cycle, FaultSpan
from shaketable.checkers.outages.verdict import add_to_scenario, place_of
from shaketable.core.description.explanations import explanation_of
from shaketable.core.units import show_duration
from shaketable.reporting.findings import FindingOrigin
from shaketable.reporting.summary import Diagnostic

_WRITING = ("write", "add", "enqueue", "transaction")


def judge_campaign(analysis: Analysis) -> list[ConsistencySummary]:
    summaries = []
    for summary, calls in _judged(analysis):
        analysis.inspections.append(inspect(summary, calls, _cycle_of(analysis, summary)))
        _add_diagnostics(analysis, summary)
        summaries.append(with_fewer_times(summary))
    return summaries


def _judged(analysis: Analysis) -> Iterator[tuple[ConsistencySummary, Sequence[ClientCall]]]:
    if analysis.index.last(ClientsStarted):
        for workload in recorded_workloads(analysis.history):
            yield judge_workload(workload), workload.calls
    if analysis.index.last(LeaderWatchStarted):
        for watch in recorded_watches(analysis.history):
            yield judge_leaders(watch), ()


def _cycle_of(analysis: Analysis, summary: ConsistencySummary) -> Cycle:
    place = (summary.scenario, summary.cycle)
    return next(cycle for cycle in analysis.index.cycles if (cycle.scenario, cycle.number) == place)


def _add_diagnostics(analysis: Analysis, summary: ConsistencySummary) -> None:
    cycle = _cycle_of(analysis, summary)
    scenario = next(each for each in analysis.scenarios if each.name == cycle.scenario)
    place = [f"scenario '{scenario.name}'"] if len(analysis.scenarios) > 1 else []
    place += [f"cycle {cycle.number}"] if scenario.cycles > 1 else []
    prefix = f"In {', '.join(place)}: " if place else ""

    def add(level: str, kind: str, message: str, origin: FindingOrigin | None = None) -> None:
        add_to_scenario(analysis.diagnostics, scenario, level, Diagnostic(kind, prefix + message), origin)

    for example, message in findings_of(summary):
        why = _explanation(analysis, summary, example, cycle)
        origin = origin_of(summary, example.kind, why, place_of(cycle, analysis.scenarios))
        add("finding", example.kind, message + _beside_faults(summary, example, cycle) + why, origin)
    # A cycle that could not start already has its doubt, and too few calls follow from that.
    for doubt in [] if cycle.unhealthy else summary.doubts:
        add("doubt", "consistency", doubt)
    for note in notes_of(summary):
        add("note", "consistency", note)


def _explanation(analysis: Analysis, summary: ConsistencySummary, example: AnomalySummary, cycle: Cycle) -> str:
    """A sentence that blames an anomaly on a setting, or names the promise that it breaks, if the run has rules."""
    given = analysis.index.last(ExplanationsGiven)
    faults = [fault for fault in cycle.faults if fault.held and fault.start <= cycle.start + example.at]
    age_s = 0.0
    if faults and example.kind in LOSSES:
        age_s = faults[0].start - cycle.start - min(made for made, _ in summary.times[example.kind])
    types = {fault.type for fault in faults}
    return explanation_of(given.rules if given else (), example.kind, summary.model, types, age_s)


def _beside_faults(summary: ConsistencySummary, example: AnomalySummary, cycle: Cycle) -> str:
    """A sentence that says which fault came before an anomaly. A loss may also be due to the fault after the change."""
    faults, shown = [fault for fault in cycle.faults if fault.held], cycle.start + example.at
    earlier = [fault for fault in faults if fault.start <= shown]
    if not earlier:
        return " It showed before the first fault." if faults else ""
    made = cycle.start + summary.times[example.kind][0][0]
    since = [fault for fault in earlier if fault.over >= made]
    if example.kind in LOSSES and since:
        if since[0].start <= made:
            return f" The lost change was made while {_name(since[0])} was in place."
        return f" The lost change was made {show_duration(since[0].start - made)} before {_name(since[0])}."
    fault = max(earlier, key=lambda each: each.over)
    if shown <= fault.over:
        return f" It showed while {_name(fault)} was in place."
    return f" It showed {show_duration(shown - fault.over)} after {_name(fault)} ended."


def _name(fault: FaultSpan) -> str:
    return f"'{fault.name}'" + (f" on {', '.join(fault.hosts)}" if fault.hosts else "")


def marks(analysis: Analysis, scenario: str) -> Iterator[Mark]:
    for summary in analysis.summary_keys["consistency"]:
        if summary.scenario == scenario:
            number = _cycle_of(analysis, summary).number
            for kind, spans in summary.times.items():
                writer = _writing_operation(analysis, summary.model) if kind in LOSSES else None
                for start_s, end_s in spans:
                    title = f"{summary.model}: {kind}"
                    yield Mark(title, number, start_s, end_s, "loss" if kind in LOSSES else "anomaly", writer)
            for time_s, host in summary.leader_changes:
                yield leader_mark(host, number, time_s)


def _writing_operation(analysis: Analysis, model: str) -> str | None:
    for event in analysis.index.kept_events:
        if isinstance(event, ClientsStarted) and event.claim.model == model:
            return next((name for function, name in event.operations.items() if function in _WRITING), None)
    return None
