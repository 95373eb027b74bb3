"""From the history of a fault campaign to its summary, in two streaming passes."""

from dataclasses import dataclass

from shaketable.analysis.statements import Statements
from shaketable.analysis.summary import CampaignSummary, Durability, Injection, ScenarioSummary
from shaketable.analysis.survey import Cycle, FaultSpan, Survey
from shaketable.analysis.tally import CycleTally, Tally
from shaketable.analysis.timeline import Timeline
from shaketable.analysis.verdict import ScenarioJudge
from shaketable.history.events import Call, CycleEnded, CycleStarted, PlannedScenario
from shaketable.history.folder import History

_Tallies = dict[str, dict[str, Tally]]


@dataclass(frozen=True)
class Analysis:
    summary: CampaignSummary
    timelines: dict[str, Timeline]
    has_readings: bool


def analyse(history: History) -> Analysis:
    header = history.header()
    survey = Survey(header, history)
    cycles = {plan.name: [c for c in survey.cycles if c.scenario == plan.name] for plan in header.scenarios}
    timelines = {name: Timeline.of(its_cycles) for name, its_cycles in cycles.items()}
    tallies = {
        plan.name: {name: Tally(load, survey.usual_s(plan.name, name)) for name, load in plan.operations.items()}
        for plan in header.scenarios
    }
    _second_pass(history, survey, tallies, timelines)
    said = Statements()
    for remark in survey.remarks:
        said.add(remark.level, remark.kind, remark.message)
    scenarios = [_scenario(plan, cycles[plan.name], tallies[plan.name]) for plan in header.scenarios]
    for scenario in scenarios:
        ScenarioJudge(said, scenario, cycles[scenario.name], named=len(scenarios) > 1).judge(tallies[scenario.name])
    planned = sum(plan.cycles for plan in header.scenarios)
    complete = survey.ending is not None and sum(cycle.complete for cycle in survey.cycles) == planned
    said.account_for_ending(ended=survey.ending is not None, complete=complete, what="all its cycles were done")
    summary = CampaignSummary(**said.head(header, survey.elapsed_s, complete=complete), scenarios=scenarios)
    return Analysis(summary, timelines, survey.has_readings)


def _second_pass(history: History, survey: Survey, tallies: _Tallies, timelines: dict[str, Timeline]) -> None:
    coming = iter(survey.cycles)
    cycle: Cycle | None = None
    current: dict[str, CycleTally] = {}
    for event in history:
        if isinstance(event, Call):
            if cycle and event.operation in current:
                current[event.operation].add(event)
                timelines[cycle.scenario].add(cycle, event)
        elif isinstance(event, CycleEnded):
            cycle = None  # Calls between cycles only bring a hold to its setpoint, or belong to a trial.
        elif isinstance(event, CycleStarted) and event.scenario in tallies:
            for tally in current.values():
                tally.finish()
            cycle = next(coming, None)  # None if the run is live, and has gone on since the first pass.
            current = (
                {name: CycleTally(tally, cycle) for name, tally in tallies[cycle.scenario].items()} if cycle else {}
            )
    for tally in current.values():
        tally.finish()


def _scenario(plan: PlannedScenario, cycles: list[Cycle], tallies: dict[str, Tally]) -> ScenarioSummary:
    return ScenarioSummary(
        name=plan.name,
        cycles=len(cycles),
        cycles_planned=plan.cycles,
        duration_s=plan.duration_s,
        planned_faults=plan.faults,
        faults=[_injection(fault, cycle) for cycle in cycles for fault in cycle.faults],
        operations={name: tally.summary() for name, tally in tallies.items()},
        durability=[
            Durability(cycle.number, read.acknowledged, read.uncertain, read.uncertain_kept, read.totals, **read.values)
            for cycle in cycles
            if (read := cycle.read_back)
        ],
    )


def _injection(fault: FaultSpan, cycle: Cycle) -> Injection:
    def since(origin: float, moment: float | None) -> float | None:
        return moment and round(moment - origin, 6)

    return Injection(
        name=fault.name,
        cycle=cycle.number,
        start_s=round(fault.start - cycle.start, 6),
        end_s=since(cycle.start, fault.ended),
        took_hold=fault.held is not None,
        ended_by=fault.ended_by,
        restart_s=since(fault.start, fault.ended) if fault.ended_by == "supervisor" else None,
        ready_s=since(fault.start, fault.ready),
        hosts=fault.hosts,
        failover_s=since(fault.start, fault.failed_over.t if fault.failed_over else None),
        new_leader=fault.failed_over.host if fault.failed_over else None,
    )
