"""Decides whether a campaign did worse than a baseline, by more than the noise."""

import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence

from shaketable.checkers.outages.summary import ScenarioSummary
from shaketable.checkers.outages.verdict import add_to_scenario
from shaketable.checkers.regression.events import Sample
from shaketable.core.units import show_duration
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.summary import Diagnostic

_SIGNIFICANCE = 0.01
JITTER_S = 0.05
_WITHOUT_SPREAD = 0.25
LATENCY_JITTER_S = 0.01
# Histories store the name of each figure with their baseline, so those names must not change.
_USUAL_LATENCY = "usual latency"
_AFTER_FAULT = "downtime after"
_TAIL_LATENCY = {f"p{percent}": f"{percent}th percentile latency outside faults" for percent in (75, 90, 95, 99)}


def samples_of(scenarios: Iterable[ScenarioSummary]) -> Iterator[Sample]:
    """Yield the figures by which a run is compared: each operation's downtimes and latencies, to the microsecond."""
    for each in _exact_samples_of(scenarios):
        values_s = [round(float(value_s), 6) for value_s in each.values_s]
        yield Sample(each.scenario, each.operation, each.what, values_s, round(each.floor_s, 6))


def _exact_samples_of(scenarios: Iterable[ScenarioSummary]) -> Iterator[Sample]:
    for scenario in scenarios:
        for name, found in scenario.operations.items():
            if not found.outcomes["ok"] or found.resolution_s is None:
                continue
            # Each end of an outage is known to within the gap between two calls.
            floor_s = 2 * min(found.resolution_s, 3 * found.observed_s / found.calls) + JITTER_S
            for fault in dict.fromkeys(each.name for each in scenario.faults):
                times_s = [each.downtime_by_operation_s.get(name) for each in scenario.faults if each.name == fault]
                known = [time_s for time_s in times_s if time_s is not None]
                if known:
                    yield Sample(scenario.name, name, f"{_AFTER_FAULT} '{fault}'", known, floor_s)
            cycles = range(1, scenario.cycles + 1)
            stray_s = [
                sum(x.downtime_s for x in found.outages if x.fault is None and x.cycle == cycle) for cycle in cycles
            ]
            yield Sample(scenario.name, name, "downtime in a cycle with no fault to blame", stray_s, floor_s)
            usual_s = found.usual_latency_s
            if usual_s:
                yield Sample(scenario.name, name, _USUAL_LATENCY, [usual_s], usual_s + LATENCY_JITTER_S)
            for key, latency_s in found.quiet_latency_s.items():
                yield Sample(scenario.name, name, _TAIL_LATENCY[key], [latency_s], JITTER_S + (found.lag_s.p99 or 0))


def pooled(samples: Iterable[Sample]) -> dict[tuple[str, str, str], Sample]:
    """Merge the samples of the same scenario, operation and figure."""
    found: dict[tuple[str, str, str], Sample] = {}
    for each in samples:
        key = (each.scenario, each.operation, each.what)
        before = found.get(key, Sample(*key, [], 0))
        found[key] = Sample(*key, before.values_s + each.values_s, max(before.floor_s, each.floor_s))
    return found


def compare(baseline: Sequence[Sample], scenarios: Sequence[ScenarioSummary], diagnostics: Diagnostics) -> None:
    """Add a finding for each figure that became worse, and a doubt if the baseline could not be compared."""
    old, new = pooled(baseline), pooled(samples_of(scenarios))
    ran = {each.name: each for each in scenarios}
    slower = set()
    for key in (key for key in old if key in new):
        scenario, operation, what = key
        before, now = statistics.fmean(old[key].values_s), statistics.fmean(new[key].values_s)
        noise_s = _noise_s(old[key], new[key])
        if now - before <= noise_s:
            continue
        if what == _USUAL_LATENCY or what in _TAIL_LATENCY.values():
            if (scenario, operation) in slower:
                continue  # The higher percentiles rise with the lowest one that did.
            slower.add((scenario, operation))
        message = (
            f"Scenario '{scenario}': The {what} of '{operation}' rose from {show_duration(before)} to "
            f"{show_duration(now)}, and the noise is {show_duration(noise_s)}."
        )
        add_to_scenario(diagnostics, ran[scenario], "finding", Diagnostic("regression", message))
    # Which percentiles a run has depends on its number of calls.
    missing = [key for key in old if key not in new and key[0] in ran and key[2] not in _TAIL_LATENCY.values()]
    if missing:
        scenario, operation, what = missing[0]
        diagnostics.add(
            "doubt",
            "not-compared",
            f"Scenario '{scenario}': The {what} of '{operation}' is in the baseline, and was not measured now.",
        )
    elif not old.keys() & new.keys():
        diagnostics.add("doubt", "not-compared", "The run has nothing in common with the baseline to compare.")
    _report_faults_without_baseline(old.keys(), new.keys(), diagnostics)


def _report_faults_without_baseline(
    old: Collection[tuple[str, str, str]], new: Collection[tuple[str, str, str]], diagnostics: Diagnostics
) -> None:
    """Add a doubt if the baseline has an operation but not its downtime after a fault, or else a note for a new one."""
    known = {key[:2] for key in old}
    lacking = [key for key in new if key not in old and key[2].startswith(_AFTER_FAULT)]
    if lacking:
        scenario, operation, what = max(lacking, key=lambda key: key[:2] in known)
        diagnostics.add(
            "doubt" if (scenario, operation) in known else "note",
            "not-compared",
            f"Scenario '{scenario}': The {what} of '{operation}' is not in the baseline, so it was not compared. "
            "Take a new baseline from a good run of this campaign.",
        )


def _noise_s(old: Sample, new: Sample) -> float:
    """How far the mean of a figure may rise by chance."""
    floor_s = old.floor_s if old.what == _USUAL_LATENCY else max(old.floor_s, new.floor_s)
    # With few values, a wide spread among the new ones lets Student's test excuse any rise. So a mean that is over
    # twice the baseline's worst value is never noise.
    gross_s = 2 * max(old.values_s) - statistics.fmean(old.values_s) + floor_s
    if old.what in _TAIL_LATENCY.values():
        return gross_s
    if len(old.values_s) + len(new.values_s) < 4:
        return max(floor_s, _WITHOUT_SPREAD * statistics.fmean(old.values_s))
    # Nor is it noise when every new value is far above every old one.
    apart_s = max(floor_s, max(old.values_s) / 2, max(old.values_s) - min(old.values_s))
    if min(new.values_s) - max(old.values_s) > apart_s:
        gross_s = min(gross_s, apart_s)
    return max(floor_s, min(gross_s, _students_margin_s(old, new)))


def _students_margin_s(old: Sample, new: Sample) -> float:
    """The margin of a one-sided t-test."""
    from scipy import stats  # Imported late, because it is slow to load.

    freedom = len(old.values_s) + len(new.values_s) - 2
    squares = sum(statistics.pvariance(each.values_s) * len(each.values_s) for each in (old, new))
    error_s = (squares / freedom * (1 / len(old.values_s) + 1 / len(new.values_s))) ** 0.5
    return float(stats.t.ppf(1 - _SIGNIFICANCE, freedom) * error_s)
