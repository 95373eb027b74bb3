"""Describes outages and the effects of faults in sentences, for a campaign's reports."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shaketable.checkers.outages.summary import Impact, Injection, OperationSummary, ScenariosSummary, ScenarioSummary
from shaketable.core.history.events import HitProcess
from shaketable.core.units import plural, show_duration
from shaketable.reporting.words import duration

_MOST_PROGRAMS = 6


def downtime(found: OperationSummary) -> str:
    """An operation's downtime with its bounds, for a table."""
    if not found.outages:
        return "none" if found.downtime_s is not None else "-"
    if any(outage.open for outage in found.outages):
        return f"{duration(found.downtime_s)}, until the end"
    return f"{duration(found.downtime_s)} ({duration(found.downtime_low_s)} to {duration(found.downtime_high_s)})"


def recovery(found: OperationSummary) -> str:
    """An operation's longest time to recover, for a table."""
    is_unsettled = any(impact.open or impact.unsettled for impact in found.faults.values())
    return "not seen" if is_unsettled else duration(found.recovery_s)


def why_it_passed(summary: ScenariosSummary) -> str:
    """The headline of a campaign that passed."""
    operations = [found for scenario in summary.scenarios for found in scenario.operations.values()]
    met = sum(judgement.met is True for found in operations for judgement in found.requirements)
    if met == 1:
        return "The requirement was met."
    if met == 2:
        return "Both requirements were met."
    if met:
        return f"All {met} requirements were met."
    if any(found.outages for found in operations):
        return "The run only measured the downtime: no requirement limits it."
    return "No operation went down. With no requirement, the run only measured that."


def injections_by_fault(scenario: ScenarioSummary) -> dict[str, list[Injection]]:
    """The injections that took effect."""
    found: dict[str, list[Injection]] = {}
    for injection in scenario.faults:
        if injection.took_hold:
            found.setdefault(injection.name, []).append(injection)
    return found


def downtime_of_one(operation: str, impact: Impact, injections: Sequence[Injection]) -> str:
    """How long one injection kept the operation down, as a range over the injections. It is never their sum."""
    met = [each.downtime_by_operation_s[operation] for each in injections if operation in each.downtime_by_operation_s]
    ended_s = [length_s for length_s in met if length_s is not None]
    if len(ended_s) < len(met):  # The longest of the open outages is at least their mean.
        open_s = (impact.downtime_s - sum(ended_s)) / (len(met) - len(ended_s))
        longest = f"over {show_duration(max([open_s, *ended_s]))}"
        return f"{show_duration(min([open_s, *ended_s]))} to {longest}" if ended_s else longest
    return " to ".join(dict.fromkeys(map(show_duration, (min(ended_s), max(ended_s)))))


def what_happened(scenario: ScenarioSummary) -> Iterator[str]:
    """Yield a short paragraph for each fault that took effect."""
    for name, own in injections_by_fault(scenario).items():
        effects = [_effect(key, found.faults.get(name, Impact()), own) for key, found in scenario.operations.items()]
        hosts = ", ".join(dict.fromkeys(host for fault in own for host in fault.hosts if host not in name.split()))
        where = f", on {hosts}" if hosts else ""
        yield " ".join([f"{name} ({plural(len(own), 'time')}{where}): {'; '.join(effects)}.", *_details(own)])
    if not scenario.planned_faults and any(found.calls for found in scenario.operations.values()):
        down = [
            f"{key} was down for {downtime(found)} in all"
            for key, found in scenario.operations.items()
            if found.outages
        ]
        yield f"With no fault, {'; '.join(down) or 'no operation went down'}."


def _details(injections: Sequence[Injection]) -> Iterator[str]:
    """Yield sentences about what the injections of one fault hit, and how the system responded."""
    times = plural(len(injections), "time")
    processes = [process for each in injections for process in each.processes]
    if processes:
        yield f"It hit {_processes(processes)}."
    if any(each.packets for each in injections):
        yield f"It matched {plural(sum(sum(each.packets.values()) for each in injections), 'packet')}."
    restarts_s = [each.restart_s for each in injections if each.restart_s is not None]
    if restarts_s:
        longest = show_duration(max(restarts_s))
        yield f"The system restarted it by itself {len(restarts_s)} of {times}, within {longest}."
    failovers_s = [each.failover_s for each in injections if each.failover_s is not None]
    if failovers_s:
        yield f"Another host became the leader within {show_duration(max(failovers_s))}."
    noticed_s = [each.heartbeat_detected_s for each in injections if each.heartbeat_detected_s is not None]
    if noticed_s:
        yield f"A heartbeat showed it {len(noticed_s)} of {times}, within {show_duration(max(noticed_s))}."


def _processes(processes: Sequence[HitProcess]) -> str:
    """Count the processes by program, as in "8 processes (postgres x7, patroni)"."""
    programs = Counter(process.command.partition(" ")[0].rpartition("/")[2].rstrip(":") for process in processes)
    counts = [f"{name} x{count}" if count > 1 else name for name, count in programs.most_common(_MOST_PROGRAMS)]
    more = ", ..." if len(programs) > _MOST_PROGRAMS else ""
    noun = "process" if len(processes) == 1 else "processes"
    return f"{len(processes):,} {noun} ({', '.join(counts)}{more})"


def _effect(operation: str, impact: Impact, injections: Sequence[Injection]) -> str:
    if impact.open:
        return f"{operation} was still down at the end"
    if impact.recovery_s is None:
        return f"{operation} was not called"
    text = f"{operation} {_first_effect(operation, impact, injections)}"
    if impact.shared_with:
        text += f" (the cause is shared with {' and '.join(impact.shared_with)})"
    if impact.relapses:
        text += f", and later had {plural(impact.relapses, 'relapse')}, {show_duration(impact.relapse_s)} in all"
    if impact.unsettled == "flapping":
        text += ", and was not seen to stay up"
    return text


def _first_effect(operation: str, impact: Impact, injections: Sequence[Injection]) -> str:
    if impact.outages:
        state = "was down already, and then" if impact.down_already else "was down"
        each_time = " each time" if len(injections) > 1 else ""
        return f"{state} for {downtime_of_one(operation, impact, injections)}{each_time}"
    if impact.relapses:
        return "was up at first"
    if impact.degraded_s:
        in_all = " in all" if len(injections) > 1 else ""
        return f"stayed up, but was slow for {show_duration(impact.degraded_s)}{in_all}"
    return "stayed up"
