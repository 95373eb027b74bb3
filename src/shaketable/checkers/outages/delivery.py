"""Keeps the time that Shaketable took to deliver a fault from deciding a `recovery` requirement."""

from collections.abc import Sequence

from shaketable.checkers.outages.history_index import Cycle, FaultSpan, InjectionEffect
from shaketable.checkers.outages.summary import Impact, Judgement, OperationSummary


def add_least_recoveries(operation: str, found: OperationSummary, cycles: Sequence[Cycle]) -> None:
    """Fill in `least_recovery_s` for each fault that the operation met."""
    for fault in (fault for cycle in cycles for fault in cycle.faults if operation in fault.effects):
        if impact := found.faults.get(fault.name):
            least_s = _least_recovery_s(fault, fault.effects[operation], found.resolution_s or 0.0)
            impact.least_recovery_s = round(max(least_s, impact.least_recovery_s or 0.0), 6)


def _least_recovery_s(fault: FaultSpan, effect: InjectionEffect, resolution_s: float) -> float:
    """The time to recover, less the part of the injection during which the calls were still good."""
    up_until = min([fault.held or fault.start, *(outage.start - resolution_s for outage in effect.outages)])
    lengths_s = [outage.end - outage.start for outage in effect.outages if outage.end is not None]
    return min(effect.recovery_s, max([0.0, effect.recovery_s - (up_until - fault.start), *lengths_s]))


def is_due_to_delivery(judgement: Judgement, impacts: Sequence[Impact]) -> bool:
    """Whether this is a broken `recovery` requirement that a quicker injection of these faults might have met."""
    if judgement.name != "recovery" or judgement.met is not False:
        return False
    times_s = [each.recovery_s if each.least_recovery_s is None else each.least_recovery_s for each in impacts]
    return bool(impacts) and all((time_s or 0.0) <= judgement.limit for time_s in times_s)


def impacts_under(judgement: Judgement, found: OperationSummary) -> list[Impact]:
    """The impacts of the faults that a requirement covers. A fault's own requirement replaces the operation's."""
    if judgement.fault:
        return [found.faults[judgement.fault]]
    replaced = {each.fault for each in found.requirements if each.name == judgement.name}
    return [impact for name, impact in found.faults.items() if name not in replaced]
