"""Turns the history of robustness tests, or of their replay, into a summary."""

import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec

from shaketable.core.history import events
from shaketable.core.history.events import Source
from shaketable.core.history.folder import History
from shaketable.core.units import plural
from shaketable.meters.events import Reading
from shaketable.methods.robustness.causes import origin_of
from shaketable.methods.robustness.events import (
    NO_ORDER,
    Calibrated,
    CaseRan,
    Explained,
    Factors,
    RacedCall,
    RobustnessEnded,
    RobustnessStarted,
    Unproven,
)
from shaketable.methods.robustness.options import MODES
from shaketable.methods.robustness.race_counts import RaceCounts, judge_races
from shaketable.methods.robustness.reach import Reach, Unreached, is_judged
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.summary import NumberedFinding, Repeated, Summary

_NOT_STARTED = RobustnessStarted(0.0, Source([]), "state", 0, {}, [])
_LEAST_RATIO = 1.5
_WHAT = {
    "down": "The system went down after {}",
    "hung": "{} hung",
    "internal-error": "{} gave an internal error",
    "invalid-accepted": "{} accepted an invalid call",
    "valid-refused": "{} refused a valid call",
    "wrong-answer": "{} gave a wrong answer",
    "stuck": "{} was accepted but never finished",
    "corrupted": "The state was corrupted after {}",
    NO_ORDER: "No order of the calls explains the results of {}",
}


class RobustnessFinding(NumberedFinding, frozen=True):
    """A defect in the summary, with the fewest factors that are known to cause it."""

    operation: str
    depends_on: str
    factors: Factors
    arguments: dict[str, Any]
    # For each parameter, the labels of all the edge cases that cause it.
    values: dict[str, list[str]]
    cases: int
    attempts: int
    reproduced: int
    replay: str
    curl: str | None
    raced: list[RacedCall]


class Ratio(msgspec.Struct):
    """The number of tests and failures in one mode."""

    tests: int
    failures: int
    ratio: float | None


class Counts(msgspec.Struct):
    """The counts for one operation, or for all. A mode's tests include those of the modes before it."""

    space: int
    constrained: int
    frames: int
    constraints: list[str]
    cases: int
    infeasible: int
    inconclusive: int
    modes: dict[str, Ratio | None]
    failures: dict[str, int]


class Overlap(msgspec.Struct):
    """The number of concurrent cases, and of those in which another call really overlapped the tested one."""

    cases: int
    overlapped: int


class RobustnessSummary(Summary):
    """The contents of summary.json for robustness tests or their replay."""

    mode: str
    states: int
    cases: int
    controls: int
    # Valid calls that were made to see whether the system still takes one.
    probes: int
    gave_up: list[str]
    calibration: list[dict[str, Any]]
    overlap: Overlap
    races: RaceCounts
    operations: dict[str, Counts]
    total: Counts
    # The calls that were made and judged with each fault, and at each level of stress.
    faults: dict[str, int]
    stress: dict[str, int]
    unreached: list[Unreached]
    replays: list[Repeated]


@dataclass(frozen=True)
class RobustnessAnalysis:
    """The summary, and what else the reports and a replay need from the history."""

    summary: RobustnessSummary
    started: RobustnessStarted
    found: list[Explained]
    has_readings: bool


def circumstances(case: Factors) -> str:
    """Describe the factors of a case in words."""
    parts = [f"{name} ({label})" for name, label in case.inputs.items()]
    words = [f"with {' and '.join(parts)}"] if parts else []
    if case.state:
        phase = case.state.removesuffix("-VALID").removesuffix("-INVALID")
        where = f"in the phase '{phase}'" if phase != case.state else f"in the state '{phase}'"
        how = f"met the fault '{case.fault}'" if case.fault else "failed"
        words.append(where + (f" after '{case.failing}' had {how}" if case.failing else ""))
    if case.stress:
        words.append(f"with {case.stress}")
    if case.goes_first:
        first, second = (case.operation, case.rival) if case.goes_first == "operation" else (case.rival, case.operation)
        words.append(f"when one session called `{first}` and then `{second}`")
    elif case.rival == case.operation:
        words.append("when 2 sessions called it at once")
    elif case.rival:
        words.append(f"when `{case.operation}` raced with `{case.rival}`")
    elif case.race:
        words.append(f"when {case.sessions} sessions made the same call at once")
    elif case.sessions:
        kinds = [f"{load} {role}" for role, load in (("user", case.user), ("admin", case.admin)) if load]
        words.append(f"alongside {plural(case.sessions, 'session')} of {' and '.join(kinds)} traffic")
    return ", ".join(words)


class _CaseIndex:
    """Collects the cases and their explanations, one event at a time."""

    def __init__(self) -> None:
        self.diagnostics, self.started = Diagnostics(), _NOT_STARTED
        self.reach = Reach()
        self.cases = self.reach.cases
        self.explained: dict[int, Explained] = {}
        self.asides: list[Explained] = []
        self.calibration: list[Calibrated] = []
        self.has_readings = False
        self.replays: list[Repeated] = []
        self.controls, self.probes, self.elapsed_s = 0, 0, 0.0
        self.ended = self.done = False

    def take(self, event: events.Event) -> None:
        self.elapsed_s = event.t
        match event:
            case CaseRan():
                self.reach.take(event)
                self.probes += event.is_probe
                self.controls += event.number is None and not event.is_probe
            case Unproven():
                self.reach.take(event)
            case Explained(aside=True):
                self.asides.append(event)
            case Explained():
                self.explained[event.case] = event
            case RobustnessStarted():
                self.started = event
            case Reading():
                self.has_readings = True
            case Calibrated():
                self.calibration.append(event)
            case events.Replayed():
                self.replays.append(Repeated(event.finding, event.attempts, event.reproduced))
            case RobustnessEnded():
                self.done = True
            case events.RunEnded():
                self.ended = True
            case _:
                self.diagnostics.take(event)

    def explain_the_last(self) -> None:
        """Make a finding of each failure that an interrupted run had no time to explain."""
        if self.done:
            return
        for number, ran in self.cases.items():
            if ran.kind and number not in self.explained:
                case, cause = ran.factors, f"unexplained case {number}"
                self.explained[number] = Explained(
                    ran.t, number, cause, case.depends_on, ran.kind, case.operation, ran.detail or "", case, {}
                )

    def counts(self, names: list[str]) -> Counts:
        planned = [self.started.operations[name] for name in names if name in self.started.operations]
        own = {number: ran for number, ran in self.cases.items() if ran.factors.operation in names}
        results = Counter(ran.result for ran in own.values())
        judged = {number: ran.factors.first_mode for number, ran in own.items() if is_judged(ran)}
        modes: dict[str, Ratio | None] = dict.fromkeys(MODES)
        for at, mode in enumerate(MODES):
            tests = [number for number, first in judged.items() if first in MODES[: at + 1]]
            failures = sum(number in self.explained for number in tests)
            modes[mode] = Ratio(len(tests), failures, failures / len(tests) if tests else None)
            if mode == self.started.mode:
                break
        classes = Counter(each.depends_on for number, each in self.explained.items() if number in own)
        return Counts(
            sum(each.space for each in planned),
            sum(each.constrained for each in planned),
            sum(each.frames for each in planned),
            planned[0].constraints if len(planned) == 1 else [],
            len(judged),
            results["infeasible"],
            results["inconclusive"],
            modes,
            {mode: classes[mode] for mode in MODES},
        )


def analyse_robustness(history: History) -> RobustnessAnalysis:
    header, seen = history.header(), _CaseIndex()
    for event in history:
        seen.take(event)
    seen.explain_the_last()
    diagnostics, is_replay = seen.diagnostics, header.method == "replay"
    if seen.explained and not is_replay and not any(ran.outcome in ("ok", "refused") for ran in seen.cases.values()):
        diagnostics.add(
            "doubt",
            "never-succeeded",
            f"No call ever succeeded or was refused: {next(iter(seen.explained.values())).detail}",
        )
        seen.explained.clear()
        seen.asides.clear()
    groups: defaultdict[str, list[Explained]] = defaultdict(list)
    for each in (*seen.explained.values(), *seen.asides):
        groups[each.cause].append(each)
    replay = f"shaketable replay {shlex.quote(str(history.path.parent))} --finding"
    diagnostics.add_own_findings(
        (_finding(number, group, replay, is_replay), origin_of(group))
        for number, group in enumerate(groups.values(), start=1)
    )
    busy = [ran.overlapped for ran in seen.cases.values() if ran.overlapped is not None]
    overlap = Overlap(len(busy), sum(map(bool, busy)))
    operations = {name: seen.counts([name]) for name in seen.started.operations}
    seen.reach.add_doubts(diagnostics, seen.started, is_done=seen.done)
    _judge_traffic_and_faults(seen, overlap)
    races = judge_races(
        list(seen.cases.values()),
        diagnostics,
        is_replay=is_replay,
        expects_shared_data=seen.started.expects_shared_data,
    )
    diagnostics.account_for_ending(ended=seen.ended, complete=seen.ended and seen.done, what="all its cases were done")
    total = seen.counts(list({*operations, *(ran.factors.operation for ran in seen.cases.values())}))
    summary = RobustnessSummary(
        **diagnostics.head(header, seen.elapsed_s, complete=seen.ended and seen.done),
        mode=seen.started.mode,
        states=seen.started.states,
        cases=total.cases,
        controls=seen.controls,
        probes=seen.probes,
        gave_up=seen.started.gave_up,
        calibration=[{k: v for k, v in msgspec.structs.asdict(each).items() if k != "t"} for each in seen.calibration],
        overlap=overlap,
        races=races,
        operations=operations,
        total=total,
        faults=seen.reach.calls_with("fault", seen.started.faults),
        stress=seen.reach.calls_with("stress", seen.started.stress),
        unreached=seen.reach.unreached(seen.started),
        replays=seen.replays,
    )
    return RobustnessAnalysis(summary, seen.started, [group[0] for group in groups.values()], seen.has_readings)


def _judge_traffic_and_faults(seen: _CaseIndex, overlap: Overlap) -> None:
    """Add doubts and notes where the background traffic or the faults had too little effect."""
    diagnostics = seen.diagnostics
    background_ok = [ran.background_ok for ran in seen.cases.values() if ran.background_ok is not None]
    if any(not each.ok for each in seen.calibration):
        diagnostics.add(
            "doubt", "calibration", "No background call succeeded in the calibration, so there was no real traffic."
        )
    elif seen.started.operations and 2 * background_ok.count(0) > len(background_ok):
        cases = f"{background_ok.count(0):,} of {plural(len(background_ok), 'case')}"
        diagnostics.add(
            "doubt", "no-traffic", f"In {cases} with background traffic, none of that traffic was accepted."
        )
    elif len(seen.calibration) == 2 and seen.calibration[1].in_flight < _LEAST_RATIO * seen.calibration[0].in_flight:
        low, high = (each.in_flight for each in seen.calibration)
        message = f"The levels of concurrency hardly differ: {low:g} and {high:g} calls were under way at once."
        diagnostics.add("note", "calibration", f"{message} Raise `concurrency`, or offer slower operations as traffic.")
    if rode_out := sum(ran.rode_out for ran in seen.cases.values()):
        faulted = plural(sum(bool(ran.factors.fault and ran.outcome) for ran in seen.cases.values()), "case")
        diagnostics.add(
            "note", "rode-out", f"In {rode_out:,} of {faulted} with a fault, the phase succeeded in spite of it."
        )
    if overlap.overlapped < overlap.cases:
        missed = f"In {overlap.cases - overlap.overlapped:,} of {plural(overlap.cases, 'concurrent case')}"
        diagnostics.add(
            "note",
            "no-overlap",
            f"{missed}, no other call overlapped the tested one, so they show nothing about concurrency.",
        )


def _message(failure: Explained) -> str:
    """Say what failed, under which circumstances, and how."""
    case = failure.factors
    is_own = failure.operation in (case.operation, case.rival)
    subject = "the steps before the call" if case.idle and is_own else f"`{failure.operation}`"
    what = _WHAT.get(failure.kind, "{} failed").format(subject)
    where = "" if is_own or case.idle else f"in the background of `{case.operation}`"
    ending = ""
    if failure.kind == NO_ORDER and case.rival not in (None, case.operation):
        what = _WHAT[NO_ORDER].format(f"a race between `{case.operation}` and `{case.rival}`")
        case = Factors(case.operation, case.seed, state=case.state)
    if failure.kind == "invalid-accepted":
        ending = ". It should have been rejected."
        if len(case.inputs) == 1:  # The detail names the value.
            what, case = f"{subject} accepted an invalid value", msgspec.structs.replace(case, inputs={})
    return f"{' '.join(filter(None, (what, where, circumstances(case))))}: {failure.detail}{ending}"


def _finding(number: int, group: list[Explained], replay: str, is_replay: bool) -> RobustnessFinding:
    first = group[-1] if is_replay else group[0]
    case = first.factors
    values = {name: list(dict.fromkeys(each.factors.inputs[name] for each in group)) for name in case.inputs}
    return RobustnessFinding(
        first.kind,
        _message(first),
        number,
        first.operation,
        first.depends_on,
        case,
        first.arguments,
        values,
        len(group),
        first.attempts,
        first.reproduced,
        f"{replay} {number}",
        first.curl,
        first.raced,
    )
