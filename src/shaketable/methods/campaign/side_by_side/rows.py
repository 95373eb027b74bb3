"""Collects each measure of each configuration from the summaries of its runs."""

import statistics
from collections.abc import Iterator, Sequence

from shaketable.checkers.forecast.model import YEAR_S
from shaketable.checkers.regression.comparison import JITTER_S, LATENCY_JITTER_S
from shaketable.methods.campaign.by_fault import FaultResult, Trial
from shaketable.methods.campaign.side_by_side.configurations import Configuration
from shaketable.methods.campaign.side_by_side.summary import Figure, Row


def rows_of(configurations: Sequence[Configuration]) -> list[Row]:
    """The rows of the faults, of the operations and of the forecast. None of them has its conclusion yet."""
    runs = [run for each in configurations for run in each.summaries]
    rows: list[Row] = []
    for scenario, fault in dict.fromkeys((each.scenario, each.fault) for run in runs for each in run.by_fault):
        rows += _fault_rows(configurations, scenario, fault)
    for scenario in dict.fromkeys(each.scenario for run in runs for each in run.unexplained if each.outages):
        rows.append(_unexplained_row(configurations, scenario))
    operations = ((each.name, name) for run in runs for each in run.scenarios for name in each.operations)
    for scenario, operation in dict.fromkeys(operations):
        rows += [row for row in _latency_rows(configurations, scenario, operation) if row.measured]
    if any(run.forecast for run in runs):
        forecasts = {each.name: _forecast(each) for each in configurations}
        rows.append(Row("downtime_s_per_year", None, "Forecast", forecasts))
    return rows


def _figure(values: Sequence[float | None]) -> Figure | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Figure(known, statistics.median(known), min(known), max(known), unmeasured=len(values) - len(known))


def _fault_rows(configurations: Sequence[Configuration], scenario: str, fault: str) -> Iterator[Row]:
    downtime = Row("downtime_s", scenario, fault, {}, JITTER_S)
    loss = Row("lost_writes", scenario, fault, {}, 0.5)  # Writes are counted exactly.
    injections = []
    for each in configurations:
        results = [x for run in each.summaries for x in run.by_fault if (x.scenario, x.fault) == (scenario, fault)]
        trials = [trial for result in results for trial in result.trials]
        if not trials:
            continue
        downtime.figures[each.name], loss.figures[each.name] = _downtime(trials, results), _loss(trials, results)
        # Each end of an outage is known to within the gap between two calls.
        gap_s = max(result.resolution_s or 0 for result in results)
        downtime.resolution = max(downtime.resolution, 2 * gap_s + JITTER_S)
        injections += each.injections(scenario, fault)
    downtime.is_failover = bool(injections) and all(each.new_leader for each in injections)
    yield downtime
    yield loss


def _downtime(trials: Sequence[Trial], results: Sequence[FaultResult]) -> Figure | None:
    figure = _figure([trial.downtime_s for trial in trials])
    if figure:
        figure.shared_with = sorted({name for each in results for name in each.downtime_shared_with})
        figure.lower_bounds = sum(trial.is_lower_bound for trial in trials)
        figure.not_automatic = sum(
            trial.automatic is False and bool(trial.downtime_s) and not trial.is_lower_bound for trial in trials
        )
    return figure


def _loss(trials: Sequence[Trial], results: Sequence[FaultResult]) -> Figure | None:
    figure = _figure([trial.lost_writes for trial in trials])
    spans_s = [trial.lost_s for trial in trials if trial.lost_writes and trial.lost_s is not None]
    if figure:
        figure.shared_with = sorted({name for each in results for name in each.losses_shared_with})
        figure.lost_s = statistics.median(spans_s) if spans_s else None
    return figure


def _unexplained_row(configurations: Sequence[Configuration], scenario: str) -> Row:
    """Each run's downtime in a cycle with no fault to blame. Without it, a system that fails by itself looks well."""
    row = Row("other_downtime_s", scenario, "No fault to blame", {}, JITTER_S)
    for each in configurations:
        values_s, lower_bounds = [], 0
        for run in each.summaries:
            for ran in (ran for ran in run.scenarios if ran.name == scenario and ran.cycles):
                own = [found for found in run.unexplained if found.scenario == scenario]
                values_s.append(sum(found.downtime_s or 0 for found in own) / ran.cycles)
                lower_bounds += sum(found.is_lower_bound for found in own)
                gap_s = max((found.resolution_s or 0 for found in ran.operations.values()), default=0)
                row.resolution = max(row.resolution, 2 * gap_s + JITTER_S)
        if figure := _figure(values_s):
            figure.lower_bounds = lower_bounds
            row.figures[each.name] = figure
    return row


def _latency_rows(configurations: Sequence[Configuration], scenario: str, operation: str) -> Iterator[Row]:
    """The calls of one run share its conditions, so each run gives only one value."""
    usual = Row("usual_latency_s", scenario, operation, {}, LATENCY_JITTER_S)
    tail = Row("p99_latency_s", scenario, operation, {}, JITTER_S)
    for each in configurations:
        found = [ran.operations[operation] for ran in each.scenarios(scenario) if operation in ran.operations]
        if found:
            usual.figures[each.name] = _figure([run.usual_latency_s for run in found])
            tail.figures[each.name] = _figure([run.quiet_latency_s.get("p99") for run in found])
            tail.resolution = max(tail.resolution, *(JITTER_S + (run.lag_s.p99 or 0) for run in found))
    yield usual
    yield tail


def _forecast(configuration: Configuration) -> Figure | None:
    """The median of the runs' forecasts, with an interval that spans all of theirs."""
    estimates = [run.forecast.system for run in configuration.summaries if run.forecast]
    figure = _figure([each.downtime_s_per_year for each in estimates])
    if figure:
        lows = [each.unavailability_low * YEAR_S for each in estimates if each.unavailability_low is not None]
        highs = [each.unavailability_high * YEAR_S for each in estimates if each.unavailability_high is not None]
        has_interval = len(lows) == len(estimates)
        figure.low, figure.high = (min(lows), max(highs)) if has_interval else (None, None)
    return figure
