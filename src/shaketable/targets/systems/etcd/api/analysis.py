"""Judges the revisions, watches and leases of each cycle, and relates each breach to the faults."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.base import Mark
from shaketable.checkers.consistency.events import ExplanationsGiven
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.verdict import add_to_scenario, place_of
from shaketable.core.description.explanations import explanation_of
from shaketable.core.history.events import CycleStarted, Event
from shaketable.core.units import show_duration
from shaketable.reporting.findings import FindingOrigin
from shaketable.reporting.harm import harm_of
from shaketable.reporting.summary import Diagnostic
from shaketable.targets.systems.etcd.api.events import EtcdClientsFinished, EtcdClientsStarted, EtcdEvent
from shaketable.targets.systems.etcd.api.judgement import ApiJudgement, BrokenGuarantee
from shaketable.targets.systems.etcd.api.leases import judge_leases
from shaketable.targets.systems.etcd.api.revisions import judge_revisions
from shaketable.targets.systems.etcd.api.watches import judge_watches


def judge_cycle(events: Sequence[Event], faults: Sequence[tuple[float, float]]) -> ApiJudgement:
    """Judge the events of one cycle's clients. `faults` has the start and the end of each fault."""
    whole = ApiJudgement()
    for part in (judge_revisions(events), judge_watches(events), judge_leases(events, faults)):
        whole.breaches += part.breaches
        whole.doubts += part.doubts
        whole.evidence |= part.evidence
    whole.breaches.sort(key=attrgetter("at"))
    if not any(isinstance(each, EtcdClientsFinished) for each in events):
        # Too little evidence follows from that.
        whole.doubts = ["The cycle ended before the watches had caught up and the leases had expired."]
    return whole


def judge_run(analysis: Analysis) -> None:
    """Add the findings and doubts of each cycle, and one note with the evidence of all."""
    evidence: Counter[str] = Counter()
    for cycle, judgement in _judged_cycles(analysis):
        _add_diagnostics(analysis, cycle, judgement)
        evidence.update(judgement.evidence)
    if evidence:
        counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in evidence.items())
        analysis.diagnostics.add("note", "etcd_api", f"The check of revisions, watches and leases saw: {counts}.")


def marks(analysis: Analysis, scenario: str) -> Iterator[Mark]:
    for cycle, judgement in _judged_cycles(analysis, scenario):
        for breach in judgement.breaches:
            # What showed before or after the cycle is drawn at its edge.
            time_s = min(max(breach.at, cycle.start), cycle.end) - cycle.start
            yield Mark(breach.kind, cycle.number, time_s, time_s)


def _judged_cycles(analysis: Analysis, scenario: str | None = None) -> Iterator[tuple[Cycle, ApiJudgement]]:
    cycles = {(cycle.scenario, cycle.number): cycle for cycle in analysis.index.cycles}
    for started, events in _recorded_cycles(analysis.history):
        if scenario in (None, started.scenario):
            cycle = cycles[started.scenario, started.cycle]
            yield cycle, judge_cycle(events, [(fault.start, fault.over) for fault in cycle.faults])


def _recorded_cycles(history: Iterable[Event]) -> Iterator[tuple[CycleStarted, list[Event]]]:
    """The clients start just before their cycle, and end after it."""
    started: CycleStarted | None = None
    events: list[Event] = []
    for event in history:
        if isinstance(event, EtcdClientsStarted):
            if started:
                yield started, events
            started, events = None, [event]
        elif isinstance(event, EtcdEvent):
            events.append(event)
        elif isinstance(event, CycleStarted) and events and started is None:
            started = event
    if started:
        yield started, events


def _add_diagnostics(analysis: Analysis, cycle: Cycle, judgement: ApiJudgement) -> None:
    """Each kind of breach is one finding, which describes the first."""
    scenario = next(each for each in analysis.scenarios if each.name == cycle.scenario)
    place = [f"scenario '{scenario.name}'"] if len(analysis.scenarios) > 1 else []
    place += [f"cycle {cycle.number}"] if scenario.cycles > 1 else []
    prefix = f"In {', '.join(place)}: " if place else ""
    given = analysis.index.last(ExplanationsGiven)
    for kind, count in Counter(each.kind for each in judgement.breaches).items():
        breach = next(each for each in judgement.breaches if each.kind == kind)
        types = {fault.type for fault in cycle.faults if fault.held and fault.start <= breach.at}
        why = explanation_of(given.rules if given else (), breach.kind, "etcd_api", types)
        more = f" There were {count} such cases." if count > 1 else ""
        message = f"{prefix}{breach.message}{_beside_faults(breach, cycle)}{more}{why}"
        harm = harm_of([kind], otherwise="anomaly")
        origin = FindingOrigin(("etcd_api", why), place=place_of(cycle, analysis.scenarios), harm=harm, extent=count)
        add_to_scenario(analysis.diagnostics, scenario, "finding", Diagnostic(breach.kind, message), origin)
    for doubt in judgement.doubts:
        add_to_scenario(analysis.diagnostics, scenario, "doubt", Diagnostic("etcd_api", prefix + doubt))


def _beside_faults(breach: BrokenGuarantee, cycle: Cycle) -> str:
    earlier = [fault for fault in cycle.faults if fault.held and fault.start <= breach.at]
    if not earlier:
        return " It showed before the first fault." if cycle.faults else ""
    fault = max(earlier, key=attrgetter("over"))
    name = f"'{fault.name}'" + (f" on {', '.join(fault.hosts)}" if fault.hosts else "")
    if breach.at <= fault.over:
        return f" It showed while {name} was in place."
    return f" It showed {show_duration(breach.at - fault.over)} after {name} ended."
