"""What a scenario's figures amount to. A pass must be earned: whatever was not seen is a doubt."""

from collections.abc import Collection, Mapping, Sequence

from shaketable.analysis import requirements
from shaketable.analysis.statements import Statements
from shaketable.analysis.summary import OperationSummary, ScenarioSummary
from shaketable.analysis.survey import Cycle
from shaketable.analysis.tally import LATE_S, Tally
from shaketable.system.campaign import Requirement
from shaketable.system.units import plural, show_duration

_MOST_LATE = 0.1
_MOST_DROPPED = 0.01
_LONGEST_STALL_S = 1.0
_NOTABLE_DELAY_S = 0.5


def is_late(tally: Tally) -> bool:
    return tally.late > max(2, _MOST_LATE * tally.outcomes.total()) or tally.lag.largest > _LONGEST_STALL_S


class ScenarioJudge:
    def __init__(self, said: Statements, scenario: ScenarioSummary, cycles: Sequence[Cycle], *, named: bool) -> None:
        self._said, self._scenario, self._cycles = said, scenario, cycles
        self._place = f"Scenario '{scenario.name}': " if named else ""
        self._complete = sum(cycle.complete for cycle in cycles) == scenario.cycles_planned

    def judge(self, tallies: Mapping[str, Tally], working: Collection[str] = ()) -> None:
        """`working` are the operations that succeeded in any scenario."""
        self._faults()
        held = any(fault.took_hold for fault in self._scenario.faults)
        if not self._cycles or (not held and any(cycle.unhealthy for cycle in self._cycles)):
            return  # The history already says why.
        for name, found in self._scenario.operations.items():
            self._tester(name, found, tallies[name])
            is_explained = name in working and bool(found.outages) and all(each.fault for each in found.outages)
            if is_explained or self._has_data(name, found):
                self._requirements(name, found, tallies[name].planned.require)
                self._outages(name, found)
        if self._complete:
            self._blind_spots()
            self._heartbeats()

    def _heartbeats(self) -> None:
        beats = [beat for cycle in self._cycles for beat in cycle.heartbeats]
        alive = {beat.name for beat in beats if beat.alive}
        for name, detail in {beat.name: beat.detail for beat in beats if beat.name not in alive}.items():
            self._add("doubt", "no-heartbeat", f"The heartbeat '{name}' never said alive: {detail}")

    def _add(self, level: str, kind: str, message: str) -> None:
        self._said.add(level, kind, self._place + message)

    def _faults(self) -> None:
        for cycle in self._cycles:
            for fault in cycle.faults:
                if fault.missed:
                    self._add("doubt", "fault-missed", f"The fault '{fault.name}' never took hold: {fault.missed}")
                elif fault.held and not fault.confirmed:
                    message = f"Only an exit status says that '{fault.name}' took hold. Give it a `confirm` command."
                    self._add("note", "unconfirmed", message)
                if fault.late_s > _NOTABLE_DELAY_S:
                    message = f"'{fault.name}' came later than planned. It waited for a first reply, or for its victim."
                    self._add("note", "fault-delayed", message)

    def _has_data(self, name: str, found: OperationSummary) -> bool:
        if found.outcomes["ok"]:
            return True
        if found.errors:
            self._add("doubt", "never-succeeded", f"No call of '{name}' ever succeeded: {found.errors[0].message}")
        elif self._complete:
            self._add("doubt", "no-data", f"No call of '{name}' was made, so nothing is known about it.")
        return False

    def _tester(self, name: str, found: OperationSummary, tally: Tally) -> None:
        if is_late(tally):
            self._add(
                "doubt",
                "saturated",
                f"The tester sent {plural(tally.late, 'call')} of '{name}' over {show_duration(LATE_S)} late "
                f"(at worst {show_duration(tally.lag.largest)}). Lower the rate, or use a quieter machine.",
            )
        if tally.dropped_while_up:
            level = "doubt" if tally.dropped_while_up > _MOST_DROPPED * found.calls else "note"
            message = f"The tester dropped {plural(tally.dropped_while_up, 'call')} of '{name}': {tally.why_dropped}."
            self._add(level, "saturated", message)

    def _requirements(self, name: str, found: OperationSummary, require: Requirement) -> None:
        planned_s = self._scenario.duration_s * self._scenario.cycles_planned
        found.requirements = requirements.judge(found, require, planned_s=planned_s, complete=self._complete)
        for judgement in found.requirements:
            if judgement.met is False:
                unfinished = judgement.name == "recovery" and found.recovery_s is None
                self._add(
                    "finding",
                    "requirement",
                    f"The {requirements.title(judgement)} of '{name}' was {'over ' if unfinished else ''}"
                    f"{requirements.shortfall(judgement)}.",
                )

    def _outages(self, name: str, found: OperationSummary) -> None:
        for outage in found.outages:
            # One stray error on the very last call is not a system that stayed down.
            if outage.open and self._complete and (outage.fault or outage.calls > 1):
                self._add(
                    "doubt",
                    "open-outage",
                    f"'{name}' was still down when cycle {outage.cycle} ended, so its recovery was never seen. "
                    "Raise `duration`, or inject earlier.",
                )
        if unexplained := [outage for outage in found.outages if outage.fault is None]:
            total = show_duration(sum(outage.downtime_s for outage in unexplained))
            message = f"'{name}' had {plural(len(unexplained), 'outage')} ({total}) that no fault explains"
            self._add("note", "unexplained", f"{message}: {unexplained[0].error}")

    def _blind_spots(self) -> None:
        operations = self._scenario.operations
        for fault in dict.fromkeys(fault.name for fault in self._scenario.faults if fault.took_hold):
            blind = [name for name, found in operations.items() if found.faults[fault].recovery_s is None]
            mattering = [name for name in blind if operations[name].requirements or len(blind) == len(operations)]
            for level, names in (("doubt", mattering), ("note", [name for name in blind if name not in mattering])):
                if names:
                    said = f"No call of {' or '.join(map(repr, names))} met the fault '{fault}'"
                    self._add(level, "no-data", f"{said}, so its effect is unknown. Call it more often.")
