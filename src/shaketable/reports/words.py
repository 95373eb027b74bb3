"""A summary in plain words, the same in every report."""

from collections.abc import Iterator, Mapping
from typing import Any

from shaketable.analysis.summary import CampaignSummary, Impact, OperationSummary, Repeated, ScenarioSummary, Summary
from shaketable.system.units import plural, show_duration, show_share

_LONGEST_VALUE = 80


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else show_duration(seconds)


def share(fraction: float | None) -> str:
    return "-" if fraction is None else show_share(fraction)


def downtime(found: OperationSummary) -> str:
    if not found.outages:
        return "none" if found.downtime_s is not None else "-"
    if any(outage.open for outage in found.outages):
        return f"{duration(found.downtime_s)} and still down"
    return f"{duration(found.downtime_s)} ({duration(found.downtime_low_s)} to {duration(found.downtime_high_s)})"


def recovery(found: OperationSummary) -> str:
    return "not seen" if any(impact.open for impact in found.faults.values()) else duration(found.recovery_s)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"<result of step {value['result_of']}>" if "result_of" in value else str(value.get("python"))
    return f"[{', '.join(map(_value, value))}]" if isinstance(value, list) else repr(value)


def call(operation: str, arguments: Mapping[str, Any]) -> str:
    values = {name: _value(value) for name, value in arguments.items()}
    cut = (
        f"{name}={text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + '...'}"
        for name, text in values.items()
    )
    return f"{operation}({', '.join(cut)})" if arguments else operation


def repeated(each: Repeated) -> str:
    return f"Finding {each.finding}: reproduced {each.reproduced} of {each.attempts}."


def headline(summary: Summary, passed: str) -> str:
    if summary.verdict == "fail":
        return f"{plural(len(summary.findings), 'finding')}."
    return "The run does not show enough to pass." if summary.verdict == "inconclusive" else passed


def why_it_passed(summary: CampaignSummary) -> str:
    operations = [found for scenario in summary.scenarios for found in scenario.operations.values()]
    if met := sum(judgement.met is True for found in operations for judgement in found.requirements):
        return {1: "The requirement was met.", 2: "Both requirements were met."}.get(
            met, f"All {met} requirements were met."
        )
    if any(found.outages for found in operations):
        return "There was downtime, and no requirement limits it."
    return "No operation went down."


def what_happened(scenario: ScenarioSummary) -> Iterator[str]:
    """A sentence or two for each fault that took hold."""
    held = [fault for fault in scenario.faults if fault.took_hold]
    for name in dict.fromkeys(fault.name for fault in held):
        own = [fault for fault in held if fault.name == name]
        effects = [_effect(key, found.faults.get(name, Impact())) for key, found in scenario.operations.items()]
        hosts = ", ".join(dict.fromkeys(host for fault in own for host in fault.hosts if host not in name.split()))
        text = f"{name} ({plural(len(own), 'time')}{hosts and f', on {hosts}'}): {'; '.join(effects)}."
        if restarts_s := [fault.restart_s for fault in own if fault.restart_s is not None]:
            text += f" The system restarted it by itself {len(restarts_s)} of {plural(len(own), 'time')}"
            text += f", within {show_duration(max(restarts_s))}."
        if failovers_s := [fault.failover_s for fault in own if fault.failover_s is not None]:
            text += f" Another host led within {show_duration(max(failovers_s))}."
        if noticed_s := [fault.heartbeat_detected_s for fault in own if fault.heartbeat_detected_s is not None]:
            text += f" A heartbeat showed it {len(noticed_s)} of {plural(len(own), 'time')}"
            text += f", within {show_duration(max(noticed_s))}."
        yield text
    if read := scenario.durability[-1:]:
        count = sum(each.totals["lost"] for each in scenario.durability)
        lost = f"{count:,} went missing" if count else "none was lost"
        unclear = f" Of {read[0].uncertain:,} with no clear answer, {read[0].uncertain_kept:,} took effect."
        yield f"Of {plural(read[0].acknowledged, 'acknowledged write')}, {lost}.{unclear if read[0].uncertain else ''}"
    if not scenario.planned_faults and any(found.calls for found in scenario.operations.values()):
        down = [f"{key} was down for {downtime(found)}" for key, found in scenario.operations.items() if found.outages]
        yield f"With no fault, {'; '.join(down) or 'no operation went down'}."


def _effect(operation: str, impact: Impact) -> str:
    if impact.open:
        return f"{operation} was still down at the end"
    if impact.outages:
        return f"{operation} was down for {show_duration(impact.downtime_s)} in {plural(impact.outages, 'outage')}"
    if impact.recovery_s:
        return f"{operation} was down already"
    if impact.recovery_s is None:
        return f"{operation} was not called"
    if impact.degraded_s:
        return f"{operation} stayed up, but was slow for {show_duration(impact.degraded_s)}"
    return f"{operation} stayed up"
