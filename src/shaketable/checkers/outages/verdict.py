"""Turns a scenario's figures into findings, doubts and notes. Whatever a pass needs and was not seen is a doubt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from shaketable.checkers.outages import delivery, requirements
from shaketable.checkers.outages.history_index import Cycle, FaultSpan
from shaketable.checkers.outages.operation_stats import LATE_S, OperationStats
from shaketable.checkers.outages.summary import Judgement, OperationSummary, Outage, ScenarioSummary
from shaketable.core.printable import without_page
from shaketable.core.units import plural, show_duration, show_share
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.findings import FindingOrigin, anchor
from shaketable.reporting.summary import Diagnostic

_MOST_LATE = 0.1
_MOST_DROPPED = 0.01
_LONGEST_STALL_S = 1.0
_NOTABLE_DELAY_S = 0.5
_NOTABLE_OVERRUN_S = 10.0
# It is a doubt if the end of the cycle shortens a fault by more than this share and by more than this time.
_MOST_CUT, _MOST_CUT_S = 0.1, 0.25


def is_late(stats: OperationStats) -> bool:
    """Whether so many calls were sent late that the intended load was not applied."""
    return stats.late > max(2, _MOST_LATE * stats.outcomes.total()) or stats.lag.largest > _LONGEST_STALL_S


def place_of(cycle: Cycle, scenarios: Sequence[ScenarioSummary]) -> str:
    """Name a cycle as briefly as tells it from the run's others."""
    if len(scenarios) == 1:
        return f"cycle {cycle.number}"
    has_others = any(each.name == cycle.scenario and each.cycles > 1 for each in scenarios)
    return f"{cycle.scenario} (cycle {cycle.number})" if has_others else cycle.scenario


def add_to_scenario(
    diagnostics: Diagnostics,
    scenario: ScenarioSummary,
    level: str,
    diagnostic: Diagnostic,
    origin: FindingOrigin | None = None,
) -> None:
    """Add a diagnostic to those of the run, and to those of the scenario that it concerns."""
    origin = origin or FindingOrigin()
    evidence = origin.evidence or anchor("scenario", scenario.name)
    diagnostics.add(level, diagnostic.kind, diagnostic.message, replace(origin, evidence=evidence))
    own = {"finding": scenario.findings, "doubt": scenario.doubts}.get(level)
    if own is not None and diagnostic not in own:
        own.append(diagnostic)


class ScenarioJudge:
    """Judges one scenario. With `named`, each message starts with the scenario's name."""

    def __init__(
        self,
        diagnostics: Diagnostics,
        scenario: ScenarioSummary,
        cycles: Sequence[Cycle],
        *,
        named: bool,
        injects_faults: bool,
    ) -> None:
        self._injects_faults = injects_faults
        self._diagnostics, self._scenario, self._cycles = diagnostics, scenario, cycles
        self._prefix = f"Scenario '{scenario.name}': " if named else ""
        self._complete = sum(cycle.complete for cycle in cycles) == scenario.cycles_planned

    def judge(self, all_stats: Mapping[str, OperationStats], working: Collection[str] = ()) -> None:
        """Add the scenario's diagnostics. `working` names the operations that succeeded in any scenario."""
        self._faults()
        was_injected = any(fault.took_hold for fault in self._scenario.faults)
        if not self._cycles or (not was_injected and any(cycle.unhealthy for cycle in self._cycles)):
            return  # A recorded diagnostic already says why there is nothing to judge.
        for name, found in self._scenario.operations.items():
            self._load_generator(name, found, all_stats[name])
            is_explained = name in working and bool(found.outages) and all(each.fault for each in found.outages)
            if is_explained or self._has_data(name, found):
                self._requirements(name, found, all_stats[name])
                self._outages(name, found, all_stats[name])
                self._shared_causes(name, found)
                self._http(name, all_stats[name])
                if self._complete:
                    self._recoveries(name, found, all_stats[name])
        if self._complete:
            self._blind_spots()
            self._late_injections()
            self._heartbeats()
            self._unsettled_requirements()

    def _late_injections(self) -> None:
        """The injections that calls met must not vouch for one that came too late to be seen."""
        met = {fault.name for cycle in self._cycles for fault in cycle.faults if fault.effects}
        for cycle in self._cycles:
            for fault in cycle.faults:
                if fault.name in met and fault.held is not None and not fault.effects and fault.over >= cycle.end:
                    message = (
                        f"In cycle {cycle.number}, the load ended before any call met an injection of '{fault.name}'."
                    )
                    self._add("doubt", "no-data", f"{message} Raise `duration`, or inject it earlier.")

    def _unsettled_requirements(self) -> None:
        """A requirement that is neither met nor broken is a doubt, unless another doubt already says why."""
        if self._scenario.doubts:
            return
        for name, found in self._scenario.operations.items():
            for judgement in found.requirements:
                if judgement.met is None:
                    self._add("doubt", "no-data", f"No call measured the {requirements.title(judgement, name)}.")

    def _heartbeats(self) -> None:
        beats = [beat for cycle in self._cycles for beat in cycle.heartbeats]
        alive = {beat.name for beat in beats if beat.alive}
        for name, detail in {beat.name: beat.detail for beat in beats if beat.name not in alive}.items():
            self._add(
                "doubt", "no-heartbeat", f"The heartbeat '{name}' never reported that its part was alive: {detail}"
            )

    def _add(self, level: str, kind: str, message: str, origin: FindingOrigin | None = None) -> None:
        add_to_scenario(self._diagnostics, self._scenario, level, Diagnostic(kind, self._prefix + message), origin)

    def _faults(self) -> None:
        for cycle in self._cycles:
            for fault in cycle.faults:
                if fault.missed:
                    self._add("doubt", "fault-missed", f"The fault '{fault.name}' never took effect: {fault.missed}")
                elif fault.held and not fault.confirmed:
                    message = f"Only an exit status shows that '{fault.name}' took effect. Give it a `confirm` command."
                    self._add("note", "unconfirmed", message)
                if cycle.complete:
                    self._cut_short(fault, cycle)
                if fault.late_s > _NOTABLE_DELAY_S:
                    reason = "It waited for the workload's first reply, or for its target to be free and ready."
                    self._add("note", "fault-delayed", f"'{fault.name}' was injected later than planned. {reason}")
                self._overran(fault)

    def _overran(self, fault: FaultSpan) -> None:
        if fault.held is None or fault.ended is None or fault.ended_by == "supervisor":
            return
        lasted_s = fault.ended - fault.held
        if lasted_s - fault.lasts_s > max(fault.lasts_s, _NOTABLE_OVERRUN_S):
            self._add(
                "note",
                "fault-overran",
                f"'{fault.name}' should last {show_duration(fault.lasts_s)}, but its undo ended only after "
                f"{show_duration(lasted_s)}. The downtime includes that wait.",
            )

    def _cut_short(self, fault: FaultSpan, cycle: Cycle) -> None:
        if fault.held is None or fault.ended is None or fault.ended_by == "supervisor":
            return
        lasted_s = fault.ended - fault.held
        if fault.ended >= cycle.end and fault.lasts_s - lasted_s > max(_MOST_CUT * fault.lasts_s, _MOST_CUT_S):
            self._add(
                "doubt",
                "cut-short",
                f"Cycle {cycle.number} ended after {show_duration(lasted_s)} of the {show_duration(fault.lasts_s)} "
                f"that '{fault.name}' should last, so its full effect was not seen. "
                "Raise `duration`, or inject earlier.",
            )

    def _has_data(self, name: str, found: OperationSummary) -> bool:
        """Whether any call succeeded. If none did, this adds a doubt."""
        if found.outcomes["ok"]:
            return True
        if found.errors:
            error = without_page(found.errors[0].message)
            self._add("doubt", "never-succeeded", f"No call of '{name}' ever succeeded: {error}")
        elif self._complete:
            self._add("doubt", "no-data", f"No call of '{name}' was made, so nothing is known about it.")
        return False

    def _load_generator(self, name: str, found: OperationSummary, stats: OperationStats) -> None:
        """Report calls that were sent late or not at all."""
        if is_late(stats):
            self._add(
                "doubt",
                "saturated",
                f"Shaketable sent {plural(stats.late, 'call')} of '{name}' over {show_duration(LATE_S)} late "
                f"(at worst {show_duration(stats.lag.largest)}). Lower the rate, or use a quieter machine.",
            )
        if stats.dropped_while_up:
            level = "doubt" if stats.dropped_while_up > _MOST_DROPPED * found.calls else "note"
            message = f"Shaketable dropped {plural(stats.dropped_while_up, 'call')} of '{name}': {stats.why_dropped}."
            self._add(level, "saturated", message)

    def _requirements(self, name: str, found: OperationSummary, stats: OperationStats) -> None:
        planned_s = self._scenario.duration_s * self._scenario.cycles_planned
        found.requirements = stats.judge(planned_s=planned_s, complete=self._complete)
        delivery.add_least_recoveries(name, found, self._cycles)
        for judgement in found.requirements:
            figure = requirements.title(judgement, name)
            if judgement.met is False and delivery.is_due_to_delivery(
                judgement, delivery.impacts_under(judgement, found)
            ):
                message = (
                    f"The {figure} was {requirements.shortfall(judgement)}. But the excess is less than the time that "
                    "Shaketable took to inject the fault while the calls were still good. "
                    "Use a quieter machine, or a quicker injection."
                )
                judgement.met = None
                self._add("doubt", "slow-injection", message)
            elif judgement.met is False:
                message = f"The {figure} was {requirements.shortfall(judgement)}."
                self._add("finding", "requirement", message, self._origin(name, found, judgement))

    def _origin(self, name: str, found: OperationSummary, judgement: Judgement) -> FindingOrigin:
        """Requirements have one cause if the outages that broke them came from the same faults."""
        faults = {judgement.fault} if judgement.fault else {each.fault or each.relapse_of for each in found.outages}
        if judgement.name == "p99" or not faults or None in faults:
            return FindingOrigin()
        place = f"{name} in {self._scenario.name}" if self._prefix else name
        return FindingOrigin((self._scenario.name, frozenset(faults)), "outages under the same faults", place)

    def _outages(self, name: str, found: OperationSummary, stats: OperationStats) -> None:
        for cycle, share in stats.mostly_down.items():
            self._add(
                "doubt",
                "mostly-down",
                f"'{name}' was down for {show_share(share)} of the time in which no fault was in place in cycle "
                f"{cycle}: {without_page(found.errors[0].message) if found.errors else 'no reason was given'}",
            )
        for outage in found.outages:
            if self._complete and _stayed_down(outage):
                self._add(
                    "doubt",
                    "open-outage",
                    f"'{name}' was still down when cycle {outage.cycle} ended, so its recovery was never seen. "
                    f"Raise `duration`{', or inject earlier' if self._injects_faults else ''}.",
                )
        unexplained = [outage for outage in found.outages if not (outage.fault or outage.relapse_of)]
        if unexplained:
            total = show_duration(sum(outage.downtime_s for outage in unexplained))
            message = f"'{name}' had {plural(len(unexplained), 'outage')} ({total})"
            if self._injects_faults:
                message += " that no fault explains"
            self._add("note", "unexplained", f"{message}: {without_page(str(unexplained[0].error))}")

    def _http(self, name: str, stats: OperationStats) -> None:
        if stats.connections_differed:
            cycle, how = stats.connections_differed
            message = f"In cycle {cycle}, new and kept connections of '{name}' differed. {how}"
            self._add("note", "connections-differ", message)
        for level, message in stats.statuses.diagnostics(name):
            self._add(level, "status-changed", message)

    def _shared_causes(self, name: str, found: OperationSummary) -> None:
        for outage in found.outages:
            if outage.shared_with:
                faults = " and ".join(map(repr, sorted({*filter(None, [outage.fault]), *outage.shared_with})))
                message = f"The cause of an outage of '{name}' is shared: it overlapped {faults}"
                if outage.fault is None:
                    message = f"'{name}' was down already at the injection of {faults}, so the cause is shared"
                elif outage.shared_with == [outage.fault]:
                    message += ", which was injected again before the recovery"
                self._add("note", "shared-cause", f"{message}. Leave more time between faults to measure each alone.")

    def _recoveries(self, name: str, found: OperationSummary, stats: OperationStats) -> None:
        """Report a recovery that was not seen. An outage that never ended is reported elsewhere."""
        if any(map(_stayed_down, found.outages)):
            return
        for cycle in self._cycles:
            problem = _problem_after_last_undo(name, cycle, stats.last_good_call[cycle.number])
            if problem:
                self._add("doubt", "recovery-not-seen", problem)
                return
        is_required = any(each.name == "recovery" and each.met is None for each in found.requirements)
        for fault, impact in found.faults.items():
            if impact.unsettled == "flapping":
                why = f"'{name}' kept failing after '{fault}', and was not seen to stay up"
            elif impact.unsettled and is_required:
                why = f"Too few good calls of '{name}' followed '{fault}'"
            else:
                continue
            remedy = "Raise `duration`, or leave more time after each fault."
            self._add("doubt", "recovery-not-seen", f"{why}, so its time to recover is not known. {remedy}")

    def _blind_spots(self) -> None:
        """Report each fault during which an operation was never called."""
        operations = self._scenario.operations
        for fault in dict.fromkeys(fault.name for fault in self._scenario.faults if fault.took_hold):
            blind = [name for name, found in operations.items() if found.faults[fault].recovery_s is None]
            mattering = [name for name in blind if operations[name].requirements or len(blind) == len(operations)]
            for level, names in (("doubt", mattering), ("note", [name for name in blind if name not in mattering])):
                if names:
                    cause = f"No call of {' or '.join(map(repr, names))} met the fault '{fault}'"
                    self._add(level, "no-data", f"{cause}, so its effect is unknown. Call it more often.")


def _stayed_down(outage: Outage) -> bool:
    """Whether an outage lasted to the end of its cycle, and is more than one brief error on the last call."""
    is_stray = outage.calls == 1 and outage.downtime_s < 1
    return outage.open and bool(outage.fault or outage.relapse_of or outage.shared_with or not is_stray)


def _problem_after_last_undo(name: str, cycle: Cycle, last_good_call: float) -> str | None:
    """The message of a doubt if no call succeeded after the cycle's last fault was undone."""
    last_undo = max((fault.ended for fault in cycle.faults if fault.ended is not None), default=None)
    final_calls = cycle.final_calls.get(name, [])
    if last_undo is None or last_good_call >= last_undo or any(call.outcome == "ok" for call in final_calls):
        return None
    if final_calls:
        return (
            f"'{name}' did not work after the last fault of cycle {cycle.number} was undone: {final_calls[-1].detail}"
        )
    return (
        f"No call of '{name}' succeeded after the last fault of cycle {cycle.number} was undone, so its recovery was "
        "never seen. Raise `duration`, or inject earlier."
    )
