"""Whether a campaign did worse than a baseline, by more than the noise."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

from shaketable.analysis.statements import Statements
from shaketable.analysis.summary import ScenarioSummary
from shaketable.history.forecasts import Sample
from shaketable.system.units import show_duration

_LEVEL = 0.01
_JITTER_S = 0.05
_WITHOUT_SPREAD = 0.25
_LATENCY_JITTER_S = 0.01


def samples_of(scenarios: Iterable[ScenarioSummary]) -> Iterator[Sample]:
    for scenario in scenarios:
        for name, found in scenario.operations.items():
            if not found.outcomes["ok"] or found.resolution_s is None:
                continue
            # Each end of an outage is known to within the gap between two calls.
            floor_s = 2 * min(found.resolution_s, 3 * found.observed_s / found.calls) + _JITTER_S
            for fault in dict.fromkeys(each.name for each in scenario.faults):
                times_s = [each.downtime_by_operation_s.get(name) for each in scenario.faults if each.name == fault]
                if known := [time_s for time_s in times_s if time_s is not None]:
                    yield Sample(scenario.name, name, f"downtime after '{fault}'", known, floor_s)
            cycles = range(1, scenario.cycles + 1)
            stray_s = [
                sum(x.downtime_s for x in found.outages if x.fault is None and x.cycle == cycle) for cycle in cycles
            ]
            yield Sample(scenario.name, name, "downtime in a cycle with no fault to blame", stray_s, floor_s)
            if usual_s := found.usual_latency_s:
                yield Sample(scenario.name, name, "usual latency", [usual_s], usual_s + _LATENCY_JITTER_S)


def pooled(samples: Iterable[Sample]) -> dict[tuple[str, str, str], Sample]:
    found: dict[tuple[str, str, str], Sample] = {}
    for each in samples:
        key = (each.scenario, each.operation, each.what)
        before = found.get(key, Sample(*key, [], 0))
        found[key] = Sample(*key, before.values_s + each.values_s, max(before.floor_s, each.floor_s))
    return found


def compare(baseline: Sequence[Sample], scenarios: Sequence[ScenarioSummary], said: Statements) -> None:
    old, new = pooled(baseline), pooled(samples_of(scenarios))
    for key in (key for key in old if key in new):
        before, now = statistics.fmean(old[key].values_s), statistics.fmean(new[key].values_s)
        if now - before > (noise_s := _noise_s(old[key], new[key])):
            message = f"The {key[2]} of '{key[1]}' rose from {show_duration(before)} to {show_duration(now)}"
            said.add(
                "finding", "regression", f"Scenario '{key[0]}': {message}, and the noise is {show_duration(noise_s)}."
            )
    ran = {each.name for each in scenarios}
    if missing := [key for key in old if key not in new and key[0] in ran]:
        scenario, operation, what = missing[0]
        said.add(
            "doubt",
            "not-compared",
            f"Scenario '{scenario}': The {what} of '{operation}' is in the baseline, and was not measured now.",
        )
    elif not old.keys() & new.keys():
        said.add("doubt", "not-compared", "It has nothing in common with the baseline, so nothing was compared.")


def _noise_s(old: Sample, new: Sample) -> float:
    """Student's test, one-sided, on top of what cannot be measured."""
    from scipy.special import stdtrit  # Late: it is slow to load.

    floor_s = old.floor_s if old.what == "usual latency" else max(old.floor_s, new.floor_s)
    freedom = len(old.values_s) + len(new.values_s) - 2
    if freedom < 2:
        return max(floor_s, _WITHOUT_SPREAD * statistics.fmean(old.values_s))
    squares = sum(statistics.pvariance(each.values_s) * len(each.values_s) for each in (old, new))
    error_s = (squares / freedom * (1 / len(old.values_s) + 1 / len(new.values_s))) ** 0.5
    return max(floor_s, float(stdtrit(freedom, 1 - _LEVEL) * error_s))
