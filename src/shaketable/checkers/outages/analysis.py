"""The second pass over a history, which measures each scenario and judges it against its requirements."""

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.outages.batches import in_batches
from shaketable.checkers.outages.history_index import Cycle, HistoryIndex
from shaketable.checkers.outages.injections import injection
from shaketable.checkers.outages.operation_stats import CycleStats, OperationStats
from shaketable.checkers.outages.summary import ScenarioSummary
from shaketable.checkers.outages.timeline import Timeline
from shaketable.checkers.outages.verdict import ScenarioJudge, add_to_scenario, place_of
from shaketable.core.history.events import CycleEnded, CycleStarted, FinalCallsStarted, PlannedScenario
from shaketable.core.history.folder import History
from shaketable.maths.histogram import Histogram
from shaketable.reporting.findings import FindingOrigin, anchor
from shaketable.reporting.summary import Diagnostic

_StatsByScenario = dict[str, dict[str, OperationStats]]
_TAIL_PERCENTILES = (75, 90, 95, 99)
_FEWEST_CALLS_IN_A_TAIL = 3


def judge_scenarios(analysis: Analysis) -> None:
    """Fill in `analysis.scenarios` and `analysis.timelines`, and add the diagnostics that follow from them."""
    plans, index, diagnostics = analysis.header.scenarios, analysis.index, analysis.diagnostics
    cycles = {plan.name: [cycle for cycle in index.cycles if cycle.scenario == plan.name] for plan in plans}
    rows = sum(len(plan.operations) for plan in plans)
    analysis.timelines = {name: Timeline.of(its_cycles, rows) for name, its_cycles in cycles.items()}
    all_stats = {
        plan.name: {
            name: OperationStats(load, index.usual_s(plan.name, name), plan.fault_requirements)
            for name, load in plan.operations.items()
        }
        for plan in plans
    }
    if plans:
        _second_pass(analysis.history, index, all_stats, analysis.timelines)
    scenarios = analysis.scenarios = [_scenario(plan, cycles[plan.name], all_stats[plan.name], index) for plan in plans]

    by_name = {scenario.name: scenario for scenario in scenarios}
    for cycle, recorded in index.diagnostics:
        if cycle is None:
            diagnostics.take(recorded)
        else:
            evidence = anchor("loss", cycle.scenario) if recorded.kind == "lost" else None
            origin = FindingOrigin(recorded.cause, None, place_of(cycle, scenarios), evidence, extent=recorded.extent)
            diagnostic = Diagnostic(recorded.kind, recorded.message)
            add_to_scenario(diagnostics, by_name[cycle.scenario], recorded.level, diagnostic, origin)

    working = {name for each in scenarios for name, found in each.operations.items() if found.outcomes["ok"]}
    for scenario in scenarios:
        judge = ScenarioJudge(
            diagnostics,
            scenario,
            cycles[scenario.name],
            named=len(scenarios) > 1,
            injects_faults=analysis.header.method != "stress",
        )
        judge.judge(all_stats[scenario.name], working)


def _second_pass(
    history: History,
    index: HistoryIndex,
    all_stats: _StatsByScenario,
    timelines: dict[str, Timeline],
) -> None:
    """Feed each call to the statistics of its operation and to the timeline of its scenario."""
    coming = iter(index.cycles)
    cycle: Cycle | None = None
    current: dict[str, CycleStats] = {}
    for event in in_batches(history):
        if isinstance(event, dict):
            for operation, calls in event.items():
                if cycle and operation in current:
                    current[operation].add(calls)
                    timelines[cycle.scenario].add(cycle, operation, calls)
        elif isinstance(event, CycleEnded | FinalCallsStarted):
            cycle = None  # The calls that follow, until the next cycle starts, are no part of the figures.
        elif isinstance(event, CycleStarted) and event.scenario in all_stats:
            for stats in current.values():
                stats.finish()
            cycle = next(coming, None)  # None if the run is live, and has gone on since the first pass.
            current = {}
            if cycle:
                current = {name: CycleStats(stats, cycle, name) for name, stats in all_stats[cycle.scenario].items()}
    for stats in current.values():
        stats.finish()


def _scenario(
    plan: PlannedScenario, cycles: list[Cycle], all_stats: dict[str, OperationStats], index: HistoryIndex
) -> ScenarioSummary:
    operations = {name: stats.summary() for name, stats in all_stats.items()}
    for name, found in operations.items():
        found.quiet_latency_s = _tail_percentiles(index.quiet_latencies(plan.name, name))
    return ScenarioSummary(
        name=plan.name,
        cycles=len(cycles),
        cycles_planned=plan.cycles,
        duration_s=plan.duration_s,
        planned_faults=plan.faults,
        faults=[injection(fault, cycle) for cycle in cycles for fault in cycle.faults],
        operations=operations,
    )


def _tail_percentiles(latencies: Histogram) -> dict[str, float]:
    """The high percentiles that have enough calls above them to be more than the luck of one or two."""
    found = {}
    for percent in _TAIL_PERCENTILES:
        if latencies.count * (100 - percent) >= 100 * _FEWEST_CALLS_IN_A_TAIL:
            rank = latencies.count - latencies.count * (100 - percent) // 100 + 1
            found[f"p{percent}"] = round(latencies.percentile((rank - 0.5) / latencies.count) or 0.0, 6)
    return found
