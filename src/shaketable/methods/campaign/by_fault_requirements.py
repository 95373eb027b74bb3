"""Picks the requirements that bear on each fault."""

from collections.abc import Sequence

import msgspec

from shaketable.checkers.outages.delivery import is_due_to_delivery
from shaketable.checkers.outages.requirements import judge_recovery
from shaketable.checkers.outages.summary import Impact, Injection, Judgement, ScenarioSummary


class FaultRequirement(Judgement, kw_only=True):
    """A requirement on one operation, as it bears on a fault.

    A time to recover is that from this fault. Any other figure is a total over all the time that the requirement
    covers, which is the whole scenario unless `fault` is set.
    """

    operation: str


def requirements_of(fault: str, scenario: ScenarioSummary) -> list[FaultRequirement]:
    """The fault's own requirements, and those of the operations that these do not replace."""
    found = []
    for operation, figures in scenario.operations.items():
        own = [each for each in figures.requirements if each.fault == fault]
        replaced = {each.name for each in own}
        general = [each for each in figures.requirements if each.fault is None and each.name not in replaced]
        impact = figures.faults.get(fault, Impact())
        for judgement in [*own, *filter(None, (_for_one_fault(each, impact) for each in general))]:
            found.append(_of_operation(judgement, operation))
    if any(each.name == fault and _came_too_late(each, scenario) for each in scenario.faults):
        for requirement in found:
            requirement.met = None if requirement.met else requirement.met
    return found


def _came_too_late(injection: Injection, scenario: ScenarioSummary) -> bool:
    """Whether it outlasted the load, and no call met it."""
    has_outlasted = injection.end_s is None or injection.end_s >= scenario.duration_s
    return injection.took_hold and has_outlasted and not injection.downtime_by_operation_s


def requirements_left(scenario: ScenarioSummary, taken: Sequence[FaultRequirement]) -> list[FaultRequirement]:
    """The operations' own requirements that bear on no fault."""
    covered = {(each.operation, each.name) for each in taken if each.fault is None}
    return [
        _of_operation(each, operation)
        for operation, figures in scenario.operations.items()
        for each in figures.requirements
        if each.fault is None and (operation, each.name) not in covered
    ]


def _for_one_fault(judgement: Judgement, impact: Impact) -> Judgement | None:
    """A fault is not charged with the slow recovery from another, or with a total to which it added nothing."""
    if judgement.name == "recovery":
        is_settled = not (impact.open or impact.unsettled)
        is_decided = judgement.met is not None
        own = judge_recovery(judgement.limit, impact.recovery_s, is_settled=is_settled, complete=is_decided)
        return msgspec.structs.replace(own, met=None) if is_due_to_delivery(own, [impact]) else own
    did_harm = impact.outages or impact.relapses or (judgement.name == "p99" and impact.degraded_s)
    return judgement if did_harm or judgement.met is not False else None


def _of_operation(judgement: Judgement, operation: str) -> FaultRequirement:
    return FaultRequirement(**msgspec.structs.asdict(judgement), operation=operation)
