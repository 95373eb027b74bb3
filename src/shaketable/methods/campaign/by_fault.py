"""Gathers what each fault did, one injection at a time: the downtime, the lost writes and the anomalies."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.harm import LOST, Harm, Inspection
from shaketable.checkers.outages.history_index import Cycle, FaultSpan
from shaketable.checkers.outages.spans import Span, total_s
from shaketable.checkers.outages.summary import Injection, Outage, ScenarioSummary
from shaketable.methods.campaign.by_fault_requirements import FaultRequirement, requirements_left, requirements_of


class Trial(msgspec.Struct):
    """One injection that took effect."""

    cycle: int
    start_s: float
    downtime_s: float | None  # How long any operation was down, relapses included. None if no call met the fault.
    is_lower_bound: bool  # An outage was still open, or outages kept coming, when the cycle ended.
    lost_writes: int | None  # None if nothing checked for lost writes, or the check was not settled.
    lost_s: float | None  # From the first lost write to the last.
    automatic: bool | None  # The system recovered before Shaketable undid the fault.
    failover_s: float | None = None  # Until another host was the leader.


class FaultResult(msgspec.Struct):
    """All the injections of one fault in one scenario. It has no trials if it never took effect."""

    scenario: str
    fault: str
    trials: list[Trial]
    resolution_s: float | None  # The longest gap between calls. Downtimes that differ by less cannot be told apart.
    anomalies: dict[str, int] | None  # By kind, losses apart. None if consistency was not checked, or not settled.
    requirements: list[FaultRequirement] = []
    missed: int = 0  # The injections that never took effect.
    # The other faults that share the blame. An outage counts for each of them, but a lost write or an anomaly for one.
    downtime_shared_with: list[str] = []
    losses_shared_with: list[str] = []
    anomalies_shared_with: list[str] = []


class Unexplained(msgspec.Struct):
    """What went wrong in one scenario with no fault to blame, in all its cycles together."""

    scenario: str
    outages: int
    downtime_s: float | None  # None if no call was made.
    is_lower_bound: bool
    lost_writes: int | None
    lost_s: float | None
    anomalies: dict[str, int] | None
    requirements: list[FaultRequirement] = []


@dataclass
class _Charges:
    """The harms for which one injection is the likeliest cause, and the faults with which it shares any blame."""

    harms: list[Harm] = field(default_factory=list)
    shares_losses: dict[str, None] = field(default_factory=dict)
    shares_anomalies: dict[str, None] = field(default_factory=dict)


class _CycleResults:
    """What the checkers found in one cycle, by the injection that is to blame."""

    def __init__(self, cycle: Cycle, inspections: Sequence[Inspection], relapses: Sequence[Outage]) -> None:
        self.cycle = cycle
        self.rules_out_losses = _are_settled([each for each in inspections if each.sees_losses])
        self.rules_out_anomalies = _are_settled([each for each in inspections if each.sees_anomalies])
        self.unexplained: list[Harm] = []
        self.charges: defaultdict[int, _Charges] = defaultdict(_Charges)  # By the `id` of the injection.
        for inspection in inspections:
            for harm in inspection.harms:
                self._charge(harm)
        self._relapses: defaultdict[int, list[Span]] = defaultdict(list)
        by_name: defaultdict[str | None, list[FaultSpan]] = defaultdict(list)
        for fault in cycle.faults:
            if fault.held is not None:
                by_name[fault.name].append(fault)
        for outage in relapses:
            own, start = by_name[outage.relapse_of], cycle.start + outage.start_s
            latest = own[max(0, bisect_right(own, start, key=lambda fault: fault.start) - 1)]
            self._relapses[id(latest)].append((start, start + outage.downtime_s))

    def _charge(self, harm: Harm) -> None:
        (self.charges[id(harm.suspects[0])].harms if harm.suspects else self.unexplained).append(harm)
        names = dict.fromkeys(fault.name for fault in harm.suspects)
        for fault in harm.suspects:
            charges = self.charges[id(fault)]
            (charges.shares_losses if harm.kind == LOST else charges.shares_anomalies).update(names)

    def trial(self, fault: FaultSpan, injection: Injection) -> Trial:
        effects, harms = fault.effects.values(), self.charges[id(fault)].harms
        outages = [(each.start, each.end or self.cycle.end) for effect in effects for each in effect.outages]
        return Trial(
            cycle=injection.cycle,
            start_s=injection.start_s,
            downtime_s=round(total_s([*outages, *self._relapses[id(fault)]]), 6) if effects else None,
            is_lower_bound=any(effect.is_open or effect.unsettled == "flapping" for effect in effects),
            lost_writes=_lost_writes(harms, can_be_zero=self.rules_out_losses),
            lost_s=_lost_s(harms, can_be_zero=self.rules_out_losses),
            automatic=injection.automatic,
            failover_s=injection.failover_s,
        )


def results_by_fault(analysis: Analysis) -> tuple[list[FaultResult], list[Unexplained]]:
    """The result of each fault of each scenario, and of each scenario that had no fault or had trouble without one."""
    inspections = defaultdict(list)
    for inspection in analysis.inspections:
        inspections[id(inspection.cycle)].append(inspection)
    cycles = defaultdict(list)
    for cycle in analysis.index.cycles:
        cycles[cycle.scenario].append(cycle)
    results, unexplained = [], []
    for scenario in analysis.scenarios:
        relapses = defaultdict(list)
        for outage in _outages(scenario):
            if outage.relapse_of:
                relapses[outage.cycle].append(outage)
        found = [_CycleResults(each, inspections[id(each)], relapses[each.number]) for each in cycles[scenario.name]]
        own = list(_fault_results(scenario, found))
        results += own
        if found and (rest := _unexplained(scenario, found, own)):
            unexplained.append(rest)
    return results, unexplained


def _fault_results(scenario: ScenarioSummary, cycles: Sequence[_CycleResults]) -> Iterator[FaultResult]:
    spans = [(cycle, fault) for cycle in cycles for fault in cycle.cycle.faults]
    by_name: dict[str, list[tuple[_CycleResults, FaultSpan, Injection]]] = {fault.name: [] for _, fault in spans}
    for (cycle, fault), injection in zip(spans, scenario.faults, strict=True):
        if injection.took_hold:
            by_name[fault.name].append((cycle, fault, injection))
    injected = Counter(fault.name for _, fault in spans)
    for name, own in by_name.items():
        charges = [cycle.charges[id(fault)] for cycle, fault, _ in own]
        is_checked = bool(own) and all(cycle.rules_out_anomalies for cycle, _, _ in own)
        met = [found for found in scenario.operations.values() if name in found.faults]
        yield FaultResult(
            scenario=scenario.name,
            fault=name,
            trials=[cycle.trial(fault, injection) for cycle, fault, injection in own],
            resolution_s=max((found.resolution_s for found in met if found.resolution_s is not None), default=None),
            anomalies=_anomalies([harm for each in charges for harm in each.harms], can_be_empty=is_checked),
            requirements=requirements_of(name, scenario) if own else [],
            missed=injected[name] - len(own),
            downtime_shared_with=_others(name, (injection.shared_with for _, _, injection in own)),
            losses_shared_with=_others(name, (each.shares_losses for each in charges)),
            anomalies_shared_with=_others(name, (each.shares_anomalies for each in charges)),
        )


def _unexplained(
    scenario: ScenarioSummary, cycles: Sequence[_CycleResults], results: Sequence[FaultResult]
) -> Unexplained | None:
    outages = [outage for outage in _outages(scenario) if not (outage.fault or outage.relapse_of)]
    harms = [harm for cycle in cycles for harm in cycle.unexplained]
    requirements = requirements_left(scenario, [each for result in results for each in result.requirements])
    if results and not (outages or harms or any(each.met is False for each in requirements)):
        return None
    spans = defaultdict(list)
    for outage in outages:
        spans[outage.cycle].append((outage.start_s, outage.start_s + outage.downtime_s))
    was_called = any(found.calls for found in scenario.operations.values())
    rules_out_losses = all(cycle.rules_out_losses for cycle in cycles)
    lost_s = [_lost_s(cycle.unexplained, can_be_zero=rules_out_losses) for cycle in cycles]
    return Unexplained(
        scenario=scenario.name,
        outages=len(outages),
        downtime_s=round(sum(map(total_s, spans.values())), 6) if was_called else None,
        is_lower_bound=any(outage.open for outage in outages),
        lost_writes=_lost_writes(harms, can_be_zero=rules_out_losses),
        lost_s=None if all(each is None for each in lost_s) else round(sum(filter(None, lost_s)), 6),
        anomalies=_anomalies(harms, can_be_empty=all(cycle.rules_out_anomalies for cycle in cycles)),
        requirements=requirements,
    )


def _outages(scenario: ScenarioSummary) -> Iterator[Outage]:
    return (outage for found in scenario.operations.values() for outage in found.outages)


def _are_settled(inspections: Sequence[Inspection]) -> bool:
    return bool(inspections) and all(each.is_settled for each in inspections)


def _lost_writes(harms: Sequence[Harm], *, can_be_zero: bool) -> int | None:
    """No two checkers follow one operation, so their counts are of different writes."""
    count = sum(harm.count for harm in harms if harm.kind == LOST)
    return count if count or can_be_zero else None


def _lost_s(harms: Sequence[Harm], *, can_be_zero: bool) -> float | None:
    """Checkers that lose writes in the same seconds do not add to them. None if no lost write has a known time."""
    times = [time for harm in harms for time in harm.written or ()]
    if times:
        return round(max(times) - min(times), 6)
    return 0.0 if _lost_writes(harms, can_be_zero=can_be_zero) == 0 else None


def _anomalies(harms: Sequence[Harm], *, can_be_empty: bool) -> dict[str, int] | None:
    counts: Counter[str] = Counter()
    for harm in harms:
        if harm.kind != LOST:
            counts[harm.kind] += harm.count
    return dict(counts.most_common()) if counts or can_be_empty else None


def _others(name: str, groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(other for group in groups for other in group if other != name))
