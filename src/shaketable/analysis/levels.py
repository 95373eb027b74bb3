"""Recovery from each fault against the level of stress at which it was injected."""

from collections.abc import Iterator, Sequence

import numpy as np

from shaketable.analysis.readings import Readings
from shaketable.analysis.summary import CampaignSummary, RecoveryAtLevel, ScenarioSummary
from shaketable.history.events import PlannedScenario
from shaketable.history.stress import PlannedHold
from shaketable.system.campaign import AtLevel
from shaketable.system.quantities import show_quantity

_LAST_READINGS = 5
_MOST_TOLERANCES = 3


def add_levels(summary: CampaignSummary, plans: Sequence[PlannedScenario], readings: Readings) -> None:
    if not (readings.started and readings.started.holds):
        return
    hold = max(readings.started.holds, key=lambda each: len(each.levels))
    for plan, scenario in zip(plans, summary.scenarios, strict=True):
        summary.recovery_by_level += _points(scenario, plan.level, hold, readings) if plan.level else ()
    for point in summary.recovery_by_level:
        limit = _MOST_TOLERANCES * hold.tolerance
        if off := [each for each in point.readings if each is None or abs(each / point.setpoint - 1) > limit]:
            read = f"read {show_quantity(off[0], point.unit)}, not {show_quantity(point.setpoint, point.unit)}"
            message = f"'{point.fault}' was meant to come with {point.level}, but the meter {read}."
            summary.doubt("off-level", f"{message} Leave more time between faults, or widen the `tolerance`.")


def _points(
    scenario: ScenarioSummary, level: AtLevel, hold: PlannedHold, readings: Readings
) -> Iterator[RecoveryAtLevel]:
    assert readings.started
    rows, held = readings.read(hold.meter), [fault for fault in scenario.faults if fault.took_hold]
    times, values = readings.times[rows] + readings.started.t, readings.column("value", hold.meter)[rows]

    def before(moment: float) -> float | None:
        last = values[: np.searchsorted(times, moment)][-_LAST_READINGS:]
        return float(np.median(last)) if len(last) else None

    for name in dict.fromkeys(fault.name for fault in held):
        own = [fault for fault in held if fault.name == name]
        seen_s = [fault.recovered_s for fault in own if fault.recovered_s is not None]
        yield RecoveryAtLevel(
            level.scenario,
            name,
            level.name,
            hold.meter,
            readings.started.meters[hold.meter].unit,
            hold.levels[level.index],
            [before(readings.cycle_starts[scenario.name, fault.cycle] + fault.start_s) for fault in own],
            [fault.recovered_s for fault in own],
            max(seen_s) if len(seen_s) == len(own) else None,
        )
