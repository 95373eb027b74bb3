"""Makes one attempt at a case: opens its sessions, starts its traffic, makes the call, and runs the checks."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.arguments import NoValue
from shaketable.core.description.operations import Operation
from shaketable.core.description.parameters import ABSENT, EdgeCase
from shaketable.core.description.session_hooks import hooks_of
from shaketable.core.error_text import ErrorText
from shaketable.core.failures import STUCK
from shaketable.core.history.events import Result
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.checks import NO_STATE, run_checks
from shaketable.engine.runner import Runner
from shaketable.methods.robustness.case_sessions import (
    Actor,
    CaseSessions,
    Inconclusive,
    Infeasible,
    NotAllowed,
    all_of,
)
from shaketable.methods.robustness.events import ByModel, Factors, RacedCall
from shaketable.methods.robustness.inputs import edge_cases_by_label
from shaketable.methods.robustness.judging import CaseFailure, Tested, background_failures_in, failure_of, is_cut_off
from shaketable.methods.robustness.levels import PhaseLevel
from shaketable.methods.robustness.names import fresh_edge_case, has_names, valid_arguments, with_known_names
from shaketable.methods.robustness.plan import RobustnessPlan
from shaketable.methods.robustness.refusals import Refusal, refusal_of
from shaketable.methods.robustness.side_effects import SideEffects
from shaketable.methods.robustness.traffic import Span, Traffic, background_operations, timed_call
from shaketable.model.errors import ModelError
from shaketable.model.model import Move, Prediction
from shaketable.model.replies import real
from shaketable.model.states import clone

if TYPE_CHECKING:
    from shaketable.control.pressure import Pressure

ROUNDS = 3
LONGEST_RACE_S = 4.0  # No further round of a race begins after this long.
_DRAWS = 30


@dataclass
class CaseResult:
    """What came of one attempt at a case."""

    case: Factors
    result: Literal["passed", "failed", "infeasible", "inconclusive"] = "passed"
    failure: CaseFailure | None = None
    outcome: Result | None = None
    worker: int | None = None
    rode_out: bool = False
    detail: str | None = None
    overlapped: int | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    curl: str | None = None
    took_s: float = 0.0
    names: int = 0  # The seed of its fresh names.
    is_probe: bool = False
    is_shut_out: bool = False
    is_redirected: bool = False
    # What the system said, if it did not accept the call.
    reply: str | None = None
    error: ErrorText | None = None
    refusal: Refusal | None = None
    retry_after_s: float | None = None
    background_ok: int | None = None
    background_failures: list[CaseFailure] = field(default_factory=list)
    by_model: ByModel | None = None
    misfit: str | None = None
    raced: list[RacedCall] = field(default_factory=list)
    overlapping_attempts: int = 0

    def fail(self, failure: CaseFailure) -> None:
        self.failure, self.result, self.detail = failure, "failed", failure.detail

    def set_aside(self, reason: str) -> None:
        """Mark the attempt as inconclusive."""
        self.failure, self.result, self.detail = None, "inconclusive", reason

    def is_refused_like(self, other: "CaseResult") -> bool:
        return bool(self.error and other.error and self.error.matches(other.error))


class Attempts:
    """Makes attempts at cases, and remembers which checks can no longer be trusted."""

    def __init__(self, runner: Runner, plan: RobustnessPlan, pressure: "Pressure | None") -> None:
        self._pressure = pressure
        self._runner, self._plan, self._system = runner, plan, plan.system
        self._edge_cases: dict[tuple[str, str], dict[str, EdgeCase]] = {}
        # The checks that fail even in a new session, so that their failure says nothing about a case.
        self.broken_checks: set[str] = set()
        self._side_effects = SideEffects(runner)

    async def make(self, ran: CaseResult) -> None:
        """Make the attempt, and fill in `ran`.

        Raises Inconclusive, Infeasible or ModelError if nothing can be judged.
        """
        await self.apply_stress(ran.case)
        async with CaseSessions(self._runner, self._plan.levels) as case_sessions:
            await self._perform(case_sessions, ran)

    def _values(self, operation: Operation, name: str) -> dict[str, EdgeCase]:
        if (operation.name, name) not in self._edge_cases:
            self._edge_cases[operation.name, name] = edge_cases_by_label(operation, name)
        return self._edge_cases[operation.name, name]

    def _edge_cases_of(self, case: Factors) -> dict[str, EdgeCase]:
        operation = self._system.operations[case.operation]
        return {name: self._values(operation, name)[label] for name, label in case.inputs.items()}

    def _at_limits(self, operation: Operation, arguments: dict[str, Any]) -> int:
        """Count the valid arguments that happen to be boundary values, which a system may refuse."""
        return sum(
            any(each.value == value for each in self._values(operation, name).values())
            for name, value in arguments.items()
        )

    async def apply_stress(self, case: Factors, *, anew: bool = False) -> None:
        """Bring the system to the case's level of stress."""
        if self._pressure and (problem := await self._pressure.go(case.stress, anew=anew)):
            raise Inconclusive(problem)

    async def failing_checks(self) -> dict[str, Answer]:
        """Run the checks in a new session, and return those that fail. Raises Inconclusive if it does not open."""
        async with CaseSessions(self._runner, self._plan.levels) as case_sessions:
            (actor,) = await case_sessions.actors(1, self._plan.levels.all[0])
            return await self._checks(actor, with_state=True)

    async def _perform(self, case_sessions: CaseSessions, ran: CaseResult) -> None:
        case, levels = ran.case, self._plan.levels
        operation = self._system.operations[case.operation]
        home = levels.home(operation)
        level = (case.state and levels.named(case.state, case.fault)) or home
        others = [] if case.race else background_operations(self._system, case)
        driving: Awaitable[list[Actor]] = case_sessions.actors(case.sessions if case.race else 1, level, case.failing)
        if case.fault:  # It must not hit the other sessions on their way, and it may have eased the stress.
            await (driving := asyncio.ensure_future(driving))
            ran.rode_out = case_sessions.rode_out
            await self.apply_stress(case, anew=True)
        actors, *background = await all_of([driving, *(case_sessions.actors(1, levels.home(each)) for each in others)])
        actor = actors[0]
        chosen, effect = self.arguments(case_sessions, actor, operation, ran)
        chosen = real(chosen, actor.refs)
        ran.arguments = {name: await case_sessions.look_up(actor, value, home) for name, value in chosen.items()}
        clients = [(own[0].session, each) for own, each in zip(background, others, strict=True)]
        async with Traffic(self._runner, clients, case.seed) as traffic:
            spans = [] if case.idle else await self._call(actors, operation, ran.arguments)
        if spans:
            curl = spans[0].answer.curl if spans[0].answer else None
            ran.curl = curl() if curl else hooks_of(actor.session.value).last_request()
            ran.overlapped = sum(map(spans[0].overlaps, (*spans, *traffic.spans))) if case.sessions else None
            ran.failure = self.judge(ran, actor, spans, level, effect)
        if clients:
            ran.background_ok = sum(bool(span.answer and span.answer.ok) for span in traffic.spans)
            ran.background_failures = background_failures_in(traffic.spans)
            ran.failure = ran.failure or next(iter(ran.background_failures), None)
        if ran.is_probe:
            return
        await asyncio.sleep(self._plan.settle_s if case.settle_s is None else case.settle_s)
        if ran.failure is None:
            ran.failure = await self.corruption(actor, case)

    def arguments(
        self, case_sessions: CaseSessions, actor: Actor, operation: Operation, ran: CaseResult
    ) -> tuple[dict[str, Any], Prediction | None]:
        """Draw the arguments, and predict the call.

        Prefer valid values that the model allows and that are not at a limit. If the model allows no fresh name, use
        one that it knows.
        """
        random, names, edge_cases = Random(ran.case.seed), Random(ran.names), self._edge_cases_of(ran.case)
        has_model = self._plan.levels.model is not None
        new_state = (lambda: actor.state) if has_model else self._system.state
        drawn = []
        for number in range(1 if ran.case.first_draw else _DRAWS):
            try:
                valid = valid_arguments(operation, new_state, random, names)
            except NoValue as why:
                raise Infeasible(str(why)) from None
            effect = case_sessions.predict(actor, Move(operation, valid), actor.result) if has_model else None
            flaws = (has_model and effect is None, bool(effect and effect.refusal), self._at_limits(operation, valid))
            drawn.append((flaws, number, valid, effect))
            if not any(flaws):
                break
        _, _, valid, effect = min(drawn)
        model = self._plan.levels.model
        if model and (effect is None or effect.refusal) and has_names(operation) and not ran.case.first_draw:
            for known in with_known_names(model, Move(operation, valid), actor.state):
                if (allowed := case_sessions.predict(actor, known, actor.result)) and not allowed.refusal:
                    valid, effect = dict(known.arguments), allowed
                    break
        if has_model and effect is None:
            raise Infeasible("the model says not to try it there")
        arguments = dict(valid)
        for name, each in edge_cases.items():
            arguments[name] = clone(fresh_edge_case(operation.parameters[name], each, names))
        if has_model and edge_cases:
            effect = self._predict_edge_cases(case_sessions, actor, Move(operation, arguments), edge_cases)
        return arguments, effect

    def _predict_edge_cases(
        self, case_sessions: CaseSessions, actor: Actor, move: Move, edge_cases: dict[str, EdgeCase]
    ) -> Prediction | None:
        """Predict a call with edge cases, or return None. The model is written for valid values, so it may raise."""
        if any(each.invalid or each.value is None or each.value is ABSENT for each in edge_cases.values()):
            return None
        try:
            effect = case_sessions.predict(actor, move, actor.result)
        except ModelError:
            return None
        if effect is None:
            raise Infeasible("the model says not to try those values")
        return effect

    async def _call(self, actors: list[Actor], operation: Operation, arguments: dict[str, Any]) -> list[Span]:
        """Make the call. In a race, all sessions make it at once, for a few rounds, since a limit may come later."""
        if operation.call_spec.action.takes_objects:
            arguments = {name: value for name, value in arguments.items() if value is not ABSENT}
        spans: list[Span] = []
        for _ in range(ROUNDS if len(actors) > 1 else 1):
            spans += await asyncio.gather(
                *(timed_call(self._runner, each.session, operation, arguments) for each in actors)
            )
            is_slow = spans[-1].end - spans[0].start > LONGEST_RACE_S
            if is_slow or any(span.answer and span.answer.spoils_session for span in spans):
                break
        return spans

    def judge(
        self, ran: CaseResult, actor: Actor, spans: list[Span], level: PhaseLevel, effect: Prediction | None
    ) -> CaseFailure | None:
        """Judge the answers to the case's call, and note in `ran` what they were."""
        case, operation = ran.case, self._system.operations[ran.case.operation]
        invalid = {name: ran.arguments[name] for name, each in self._edge_cases_of(case).items() if each.invalid}
        is_plain = not case.inputs and not self._at_limits(operation, ran.arguments)
        answers = [span.answer for span in spans if span.answer]
        answers = [each for each in answers if refusal_of(each) != "throttled"] or answers
        if not any(each.ok for each in answers):
            first = answers[0]
            ran.reply, ran.error = first.detail, ErrorText.of(first.detail or "", ran.arguments)
            ran.refusal, ran.retry_after_s = refusal_of(first), first.retry_after_s
        if ran.refusal == "forbidden":
            raise NotAllowed(ran.reply)
        if ran.refusal == "throttled":
            ran.outcome = "refused"
            return None
        tested = Tested(case, operation, level, effect, ran.arguments, invalid, is_plain, answers)
        ran.outcome = tested.outcome()
        ran.is_redirected = answers[0].is_unexpected_redirect
        return tested.failure() or (tested.follow_model(actor) if self._plan.levels.model else None)

    async def corruption(self, actor: Actor, case: Factors) -> CaseFailure | None:
        """Run the checks after the call, and return the first new failure."""
        failed = await self._checks(actor, with_state=actor.is_modelled)
        self.broken_checks &= failed.keys() | {
            check.name for check in self._system.checks.values() if check.takes_state
        }
        for name, answer in failed.items():
            if answer.cause == STUCK:
                return failure_of(case.operation, answer, {})
            if name not in self.broken_checks:
                detail = f"{self.title_of(name)} failed: {answer.detail}"
                return CaseFailure("corrupted", case.operation, detail, name, is_cut_off(answer))
        return None

    def title_of(self, name: str) -> str:
        """Name a check for a message. An operation that is watched for side effects also counts as a check."""
        return f"the check '{name}'" if name in self._system.checks else f"a later call of '{name}'"

    async def _checks(self, actor: Actor, *, with_state: bool) -> dict[str, Answer]:
        def call(call_spec: CallSpec, extra: Sequence[Any]) -> Awaitable[Answer]:
            return self._runner.caller.call(call_spec, session=actor.session, extra=extra)

        failed = await self._side_effects.broken()
        state = actor.state if with_state and self._plan.levels.model else NO_STATE
        for check, answer in await run_checks(self._system.checks.values(), call, state):
            failed[check.name] = answer
        return failed
