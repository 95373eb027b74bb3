"""Turns the history of a walk or a replay into its summary, in one pass."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from shaketable.checkers.redirects import Redirects
from shaketable.core.history import events
from shaketable.core.history.events import Source
from shaketable.core.history.folder import History
from shaketable.core.units import plural
from shaketable.methods.walk.events import (
    Found,
    Missed,
    Picture,
    RecordedStep,
    SessionStarted,
    Step,
    Undecided,
    WalkEnded,
    WalkStarted,
)
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.findings import FindingOrigin
from shaketable.reporting.summary import NumberedFinding, Repeated, Summary

_LONGEST_LISTED_WALK = 100_000
_THROTTLED = 429
_NOT_STARTED = WalkStarted(0.0, Source([]), "", {}, 0, 0, 0, False, Picture({}, []))


class WalkFinding(NumberedFinding, frozen=True):
    """A defect in the summary, with the steps that show it and the name of its saved test."""

    operation: str
    steps: list[RecordedStep]
    found_at: int
    original_steps: int
    executions: int
    attempts: int
    reproduced: int
    hits: int
    test: str


class CoverageCount(msgspec.Struct):
    """How many things of one kind were covered, out of how many are known."""

    covered: int
    known: int


class Coverage(msgspec.Struct):
    """The share of each kind that was covered, or None where the model has none of that kind."""

    transitions: float | None
    refusals: float | None
    states: float | None
    operations: float | None
    requirements: float | None
    exhaustive: bool
    counts: dict[str, CoverageCount]
    calls_under_faults: float | None = None
    missed: list[Missed] = []


class OperationCount(msgspec.Struct):
    """An operation's weight, its calls that ran, and the times that it was tried where it must be refused."""

    weight: float
    calls: int
    refusals: int


class NeverRan(msgspec.Struct):
    """An operation that never ran, and the reason."""

    operation: str
    reason: str


class FaultCounts(msgspec.Struct):
    """Counts the faults, the `unclear` calls under them, and the `undecided` sessions that were abandoned."""

    injected: int = 0
    unclear: int = 0
    undecided: int = 0


class WalkSummary(Summary):
    """The contents of summary.json for a walk or its replay."""

    strategy: str
    offline: bool
    steps: int
    sessions: int
    ended_because: str | None
    coverage: Coverage
    operations: dict[str, OperationCount]
    never_ran: list[NeverRan]
    requirements_missed: list[str]
    # Offline, the steps of each session.
    walks: list[list[dict[str, Any]]] | None
    replays: list[Repeated]
    faults: FaultCounts


@dataclass(frozen=True)
class WalkAnalysis:
    """The summary, and what else the reports need from the history."""

    summary: WalkSummary
    started: WalkStarted
    found: list[Found]
    covered: set[int]


class _WalkIndex:
    """Accumulates the counts for the summary, one event at a time."""

    def __init__(self) -> None:
        self.diagnostics = Diagnostics()
        self.started = _NOT_STARTED
        self.found: dict[int, Found] = {}
        self.reason: str | None = None
        self.ended = False
        self.counting: dict[int | None, bool] = {}  # Whether each worker's session is of the walk itself.
        self.elapsed_s, self.steps, self.sessions, self.highest = 0.0, 0, 0, -1
        self.transitions: set[int] = set()
        self.refusals: set[int] = set()
        self.states: set[int] = set()
        self.calls: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.excused: dict[str, str] = {}
        self.only_refused: dict[str, str] = {}
        # Calls that did not run, although no model or fault says that they should not.
        self.turned_away: Counter[str] = Counter()
        self.throttled: Counter[str] = Counter()
        self.redirects = Redirects()
        self.tried_under: set[tuple[str, int]] = set()
        self.missed: list[Missed] = []
        self.walks: list[list[dict[str, Any]]] = []
        self.replays: list[Repeated] = []
        self.faults = FaultCounts()

    def take(self, event: events.Event) -> None:
        self.elapsed_s = event.t
        match event:
            case Step():
                if self.counting.get(event.worker):
                    self._step(event)
            case SessionStarted():
                self.counting[event.worker] = event.purpose in ("walk", "replay")
                self.sessions += self.counting[event.worker]
                if self.started.offline and self.steps < _LONGEST_LISTED_WALK:
                    self.walks.append([])
            case events.FaultHeld():
                self.faults.injected += self.counting.get(None, False)
            case Undecided():
                self.faults.undecided += self.counting.get(None, False)
            case Found(same_as=None):
                self.found[event.id] = event
            case Found():
                self.found.pop(event.id, None)
            case WalkStarted():
                self.started = event
            case WalkEnded():
                self.reason, self.missed = event.reason, event.missed
            case events.Replayed():
                self.replays.append(Repeated(event.finding, event.attempts, event.reproduced))
            case events.RunEnded():
                self.ended = True
            case _:
                self.diagnostics.take(event)

    def _step(self, step: Step) -> None:
        self.steps += 1
        if step.transition is not None:
            (self.refusals if step.refusal else self.transitions).add(step.transition)
        if step.state is not None:
            self.states.add(step.state)
        if step.tried_under and not step.refusal:
            self.tried_under.add(step.tried_under)
        if step.under_fault:
            self.faults.unclear += step.outcome != "refused"
            self.excused.setdefault(step.operation, f"it was tried only under a fault: {step.detail}")
        elif step.refusal:
            self.refused[step.operation] += 1
        elif step.excuse in ("skipped", "unresolved"):
            self.excused[step.operation] = f"it reported {step.detail}"
            self.turned_away[step.operation] += step.outcome == "refused"
        elif step.outcome == "refused":
            self.only_refused[step.operation] = f"it was always refused: {step.detail}"
            self.turned_away[step.operation] += 1
            self.throttled[step.operation] += step.status == _THROTTLED
        else:
            self.calls[step.operation] += 1
            if step.operation not in self.started.faults:
                self.redirects.count(step.operation, is_redirected=step.is_redirected)
        if step.outcome is None and self.walks and self.steps <= _LONGEST_LISTED_WALK:
            expected = "refused" if step.refusal else "ok"
            self.walks[-1].append({"operation": step.operation, "arguments": step.arguments, "expected": expected})

    def why_never(self, name: str) -> str:
        known = self.only_refused.get(name) or self.excused.get(name) or self.started.barred.get(name)
        return known or f"the walk did not choose it in {plural(self.steps, 'step')}"

    def coverage(self) -> tuple[Coverage, list[str]]:
        """Return the coverage and the unmet requirements. What the walk found beyond the graph counts as known."""
        started = self.started
        mapped = started.transitions + started.refusals
        needs = started.requirements
        missed = [name for name, ways in needs.items() if ways is not None and self.transitions.isdisjoint(ways)]
        states = self.states | {0} if self.steps else set()
        counts = {
            "transitions": CoverageCount(
                len(self.transitions), started.transitions + sum(n >= mapped for n in self.transitions)
            ),
            "refusals": CoverageCount(len(self.refusals), started.refusals + sum(n >= mapped for n in self.refusals)),
            "states": CoverageCount(len(states), started.states + sum(n >= started.states for n in states)),
            "operations": CoverageCount(sum(name in self.calls for name in started.weights), len(started.weights)),
            "requirements": CoverageCount(len(needs) - len(missed), len(needs)),
        }
        if started.calls_under_faults:
            made = sum(transition < mapped for _, transition in self.tried_under)
            counts["calls_under_faults"] = CoverageCount(made, started.calls_under_faults)
        shares = {name: tally.covered / tally.known if tally.known else None for name, tally in counts.items()}
        return Coverage(**shares, exhaustive=started.exhaustive, counts=counts, missed=self.missed), missed


def analyse_walk(history: History) -> WalkAnalysis:
    header, seen = history.header(), _WalkIndex()
    for event in history:
        seen.take(event)
    diagnostics, started, found = seen.diagnostics, seen.started, [each for each in seen.found.values() if each.steps]
    found = _merged(found) if diagnostics.workers else found
    # The walk has already merged the failures that it takes for one defect.
    diagnostics.add_own_findings(
        (_finding(number, each, header.tag), FindingOrigin()) for number, each in enumerate(found, start=1)
    )
    never = [NeverRan(name, seen.why_never(name)) for name in started.weights if name not in seen.calls]
    if not seen.replays:  # The replay of a finding judges each step as it is taken.
        _doubts(seen)
    complete = seen.ended and seen.reason is not None
    diagnostics.account_for_ending(ended=seen.ended, complete=complete, what="its steps were done")
    coverage, missed = seen.coverage()
    summary = WalkSummary(
        **diagnostics.head(header, seen.elapsed_s, complete=complete),
        strategy=started.strategy,
        offline=started.offline,
        steps=seen.steps,
        sessions=seen.sessions,
        ended_because=seen.reason,
        coverage=coverage,
        operations={
            name: OperationCount(w, seen.calls[name], seen.refused[name]) for name, w in started.weights.items()
        },
        never_ran=never if header.method == "walk" else [],
        requirements_missed=missed,
        walks=seen.walks if started.offline else None,
        replays=seen.replays,
        faults=seen.faults,
    )
    return WalkAnalysis(summary, started, found, seen.transitions)


def _merged(found: list[Found]) -> list[Found]:
    """Merge the findings of workers that met the same defect. The shortest reliable one stands for the rest."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (not each.reproduced == each.attempts > 0, len(each.steps))):
        is_reliable, names = each.reproduced == each.attempts > 0, sorted(step.operation for step in each.steps)
        for known in kept:
            has_same_steps = sorted(step.operation for step in known.steps) == names
            if known.signature == each.signature and (has_same_steps or not is_reliable):
                known.hits += each.hits
                break
        else:
            kept.append(each)
    return sorted(kept, key=lambda each: each.t)


def _doubts(seen: _WalkIndex) -> None:
    """Add a doubt for each reason why a walk without findings may not have tested enough."""
    diagnostics = seen.diagnostics
    if diagnostics.by_level["finding"] or seen.reason is None:
        return
    for name, why in seen.only_refused.items():
        if name not in seen.calls:
            diagnostics.add("doubt", "never-succeeded", f"No call of '{name}' succeeded: {why}")
    if seen.started.faults and not (seen.faults.injected or seen.started.offline):
        diagnostics.add(
            "doubt", "no-fault", "The walk injected none of its faults. Take more steps, or raise their weights."
        )
    calls = sum(seen.calls[name] for name in seen.started.weights if name not in seen.started.faults)
    if calls:
        _doubt_refusals(seen, calls)
        seen.redirects.judge(diagnostics)
    elif not diagnostics.by_level["doubt"]:
        diagnostics.add(
            "doubt",
            "no-data",
            f"No operation gave a result, so nothing was tested. The walk ended because {seen.reason}.",
        )


def _doubt_refusals(seen: _WalkIndex, calls: int) -> None:
    """Add a doubt if the system refused most calls, since it has then hardly been tested."""
    for name, throttled in seen.throttled.items():
        if throttled > seen.calls[name] > 0:
            total = seen.calls[name] + seen.turned_away[name]
            message = f"{throttled:,} of {plural(total, 'call')} of '{name}' were throttled with HTTP {_THROTTLED}."
            seen.diagnostics.add("doubt", "throttled", f"{message} Raise the system's rate limit for the test.")
    if (refused := seen.turned_away.total()) > calls:
        names = ", ".join(name for name, count in seen.turned_away.most_common(5) if count)
        message = f"{refused:,} of {plural(refused + calls, 'call')} were refused or skipped ({names})."
        remedy = "Check the credentials and the rate limits. If the refusals are right, say so in a model."
        seen.diagnostics.add("doubt", "mostly-refused", f"{message} {remedy}")


def _finding(number: int, found: Found, tag: str) -> WalkFinding:
    return WalkFinding(
        found.kind,
        found.message,
        number,
        found.steps[-1].operation,
        found.steps,
        found.found_at,
        found.original_steps,
        found.executions,
        found.attempts,
        found.reproduced,
        found.hits,
        # The tag tells it from other runs' tests, since pytest refuses two files of one name.
        f"test_finding_{number}_{''.join(filter(str.isalnum, tag))[-6:]}.py",
    )
