"""A campaign's plan in words: what `check` shows, and what a history says was meant to happen."""

from shaketable.core.description.campaign import Campaign, Count, FaultPlan, FixedTimes, Load, Rate, Recording
from shaketable.core.description.operations import Operation
from shaketable.core.history.events import PlannedLoad, PlannedScenario
from shaketable.core.units import plural, show_duration


def plan(campaign: Campaign) -> list[PlannedScenario]:
    """The campaign's scenarios, as the first event of a history records them."""
    return [
        PlannedScenario(
            name=scenario.name,
            cycles=scenario.cycles,
            duration_s=scenario.duration_s,
            operations={load.operation.name: _load(load) for load in scenario.loads},
            faults=[_fault(fault) for fault in scenario.faults],
            level=scenario.level,
            fault_requirements={fault.name: fault.require for fault in scenario.faults if fault.require},
            fault_services={fault.name: fault.service for fault in scenario.faults if fault.service},
        )
        for scenario in campaign.scenarios
    ]


def action_in_words(operation: Operation) -> str:
    """What a call of the operation does, such as "GET /health on n1"."""
    text = str(operation.call_spec.action)
    if operation.call_spec.host:
        text += f" on {operation.call_spec.host}"
    if operation.until:
        until = operation.until
        text += f", then {until.call_spec.action} until done (within {show_duration(until.within_s)})"
    return text


def _load(load: Load) -> PlannedLoad:
    operation = load.operation
    return PlannedLoad(
        action_in_words(operation),
        f"its {load.steered} steered" if load.steered else _schedule(load.schedule),
        operation.call_spec.timeout_s,
        load.require,
        operation.slow_s,
        operation.service,
    )


def _fault(fault: FaultPlan) -> str:
    lasts = show_duration(fault.lasts_s)
    deadline = f"it has {lasts} to come back" if fault.kind.cuts_host else f"its supervisor has {lasts} to restart it"
    length = deadline if fault.kind.supervised else f"for {lasts}"
    among = f" among {', '.join(fault.hosts)}" if len(fault.hosts) > 1 else ""
    return f"{fault.name}{among}, {_schedule(fault.schedule)}, {length}"


def _schedule(schedule: FixedTimes | Count | Rate | Recording) -> str:
    match schedule:
        case FixedTimes(times_s):
            more = f" and {len(times_s) - 8} more" if len(times_s) > 8 else ""
            return f"at {', '.join(map(show_duration, times_s[:8]))}{more}"
        case Count(count, arrivals):
            return f"{plural(count, 'time')} {_arrivals(arrivals)}"
        case Rate(per_s, arrivals):
            return f"{per_s:g}/s {_arrivals(arrivals)}"
    return str(schedule)


def _arrivals(arrivals: str) -> str:
    return "in bursts" if arrivals == "bursts" else f"with {arrivals} arrivals"


def missing_programs(campaign: Campaign) -> list[str]:
    """A warning for each program that the campaign names and this machine lacks."""
    call_specs = [operation.call_spec for operation in campaign.system.operations.values()]
    call_specs += [check.call_spec for check in campaign.system.checks.values()]
    actions = [
        *(call_spec.action for call_spec in call_specs if call_spec.host not in campaign.hosts),
        *(service.control.start for service in campaign.services.values() if not service.hosts),
    ]
    missing = (action.missing_program() for action in actions if action)
    return [f"The program '{name}' is not here, or cannot be run." for name in dict.fromkeys(missing) if name]
