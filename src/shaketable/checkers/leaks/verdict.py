"""Turns the growth of each watched meter into a finding, a doubt or a note."""

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.leaks.growth import Growth, growth_of
from shaketable.core.quantities import Unit, show_quantity
from shaketable.core.units import show_duration
from shaketable.meters.events import StressEnded
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.findings import FindingOrigin

_UNDECIDED = {
    "steps": "grew in steps, and has not stood still for long enough since the last one",
    "swings": "swings widely, and both its lows and its highs kept rising",
}


def judge_leaks(analysis: Analysis) -> list[Growth]:
    """Add the diagnostics to the analysis, and return the growth of each meter that was watched under a steady load."""
    readings, started = analysis.readings, analysis.readings.started
    had_workload = bool(analysis.scenarios and analysis.scenarios[0].cycles and analysis.scenarios[0].operations)
    if started is None or not (readings.during("hold").any() or had_workload):
        return []
    trends = [growth_of(readings, name, meter) for name, meter in started.meters.items() if meter.leak]
    complete = analysis.index.ending is not None and bool(readings.milestones(StressEnded))
    # A complete run that holds no setpoint is there to find leaks, so it cannot pass without a clear answer.
    unclear_level = "doubt" if complete and not started.holds else "note"
    for trend in trends:
        _judge(trend, analysis.diagnostics, unclear_level)
    return trends


def rate_in_words(per_s: float, unit: Unit) -> str:
    return f"{show_quantity(per_s, unit)}/s"


def _judge(trend: Growth, diagnostics: Diagnostics, unclear_level: str) -> None:
    if trend.leak:
        diagnostics.add("finding", "leak", _leak_in_words(trend), FindingOrigin(evidence="leaks"))
    elif trend.shape in _UNDECIDED:
        message = f"'{trend.meter}' {_UNDECIDED[trend.shape]}, so it may leak. A longer run would tell."
        diagnostics.add(unclear_level, "may-leak", message)
    elif trend.leak is None:
        why = "gave too few readings under a constant load" if trend.readings else "gave no reading"
        diagnostics.add(unclear_level, "no-data", f"'{trend.meter}' {why}, so a leak would not be seen.")
    elif trend.shape == "slows":
        message = f"'{trend.meter}' still grows, but ever more slowly. A longer run would show whether it stops."
        diagnostics.add("note", "still-growing", message)


def _leak_in_words(trend: Growth) -> str:
    text = f"'{trend.meter}' leaks"
    if trend.shape == "input-falls":
        text += ": the input kept falling while it stayed at or above the setpoint."
        if trend.rate_per_s is not None:
            text += " While the input stood still it grew"
    if trend.rate_per_s is None:
        return text
    low = rate_in_words(trend.rate_low_per_s or 0, trend.unit)
    high = rate_in_words(trend.rate_high_per_s or 0, trend.unit)
    text += f" {rate_in_words(trend.rate_per_s, trend.unit)} (99% interval: {low} to {high})."
    if trend.exhaustion_s is not None:
        capacity = show_quantity(trend.capacity, trend.unit)
        text += f" At that rate it reaches {capacity} in {show_duration(trend.exhaustion_s)}."
    return text
