"""Runs one case: its sessions, its arguments, its traffic, the call, and the checks after it."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from shaketable.history.events import Result
from shaketable.history.robustness import CaseRan, Factors
from shaketable.methods.robustness.inputs import exceptional
from shaketable.methods.robustness.judging import Failure, Tested, bystanders, failure_of, is_cut_off
from shaketable.methods.robustness.levels import Level
from shaketable.methods.robustness.plan import Plan
from shaketable.methods.robustness.stage import Actor, Inconclusive, Infeasible, Stage, all_of
from shaketable.methods.robustness.traffic import Span, Traffic, lanes_of, timed_call
from shaketable.planning.arguments import NoValue, draw_arguments
from shaketable.planning.errors import ModelError
from shaketable.planning.model import Effect, Move
from shaketable.planning.replies import real
from shaketable.planning.states import clone
from shaketable.runner.answers import Answer
from shaketable.runner.runner import Runner
from shaketable.system.actions import Function
from shaketable.system.grounds import STUCK
from shaketable.system.operations import Operation
from shaketable.system.parameters import ABSENT, Odd

if TYPE_CHECKING:
    from shaketable.load.pressure import Pressure

_OF_A_DYING_SERVICE = ("hung", "internal-error", "corrupted")
_ROUNDS = 3
_LONGEST_RACE_S = 4.0  # After which no round begins.
_DRAWS = 30
_EXIT_NOTICE_S = 0.05


@dataclass
class Ran:
    case: Factors
    result: Literal["passed", "failed", "infeasible", "inconclusive"] = "passed"
    failure: Failure | None = None
    outcome: Result | None = None
    worker: int | None = None
    rode_out: bool = False
    detail: str | None = None
    overlapped: int | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    curl: str | None = None
    took_s: float = 0.0


class Cases:
    def __init__(self, runner: Runner, plan: Plan, pressure: "Pressure | None" = None) -> None:
        self._pressure = pressure
        self._runner, self._plan, self._system = runner, plan, plan.system
        self._odd: dict[tuple[str, str], dict[str, Odd]] = {}
        self.exits: list[str] = []
        # Checks that fail even in a fresh session, and so can blame no case.
        self.spoilt: set[str] = set()
        runner.services.on_exit = lambda name, how: self.exits.append(f"the service '{name}' ended: {how}")

    def _values(self, operation: Operation, name: str) -> dict[str, Odd]:
        if (operation.name, name) not in self._odd:
            self._odd[operation.name, name] = {each.label: each for each in exceptional(operation, name)}
        return self._odd[operation.name, name]

    def odd(self, case: Factors) -> dict[str, Odd]:
        operation = self._system.operations[case.operation]
        return {name: self._values(operation, name)[label] for name, label in case.inputs.items()}

    def _at_limits(self, operation: Operation, arguments: dict[str, Any]) -> int:
        """How many of these valid values happen to be boundary ones, which a system may refuse."""
        return sum(
            any(each.value == value for each in self._values(operation, name).values())
            for name, value in arguments.items()
        )

    async def run(self, case: Factors, number: int | None = None) -> Ran:
        began = self._runner.recorder.now()
        ran = await self.attempt(case)
        ran.took_s = self._runner.recorder.now() - began
        if ran.failure and not case.stress and self._pressure and self._pressure.lingers:
            ran.failure, ran.result, ran.detail = None, "inconclusive", "the stress did not go away with its load"
        self.record(ran, number)
        return ran

    async def attempt(self, case: Factors) -> Ran:
        ran = Ran(case)
        try:
            await self._press(case)
            async with Stage(self._runner, self._plan.levels) as stage:
                await self._perform(stage, ran)
        except (Inconclusive, Infeasible) as why:
            ran.result, ran.detail = "infeasible" if isinstance(why, Infeasible) else "inconclusive", str(why)
        except ModelError as error:
            ran.result, ran.detail = "inconclusive", str(error.as_bad_input())
        kind = ran.failure and ran.failure.kind
        if casualty := await self.casualty(look=ran.result == "inconclusive" or kind in _OF_A_DYING_SERVICE):
            ran.failure = Failure("down", case.operation, casualty)
        elif case.fault and ran.failure and ran.failure.is_cut_off:
            ran.detail = f"{ran.failure.detail}. A session's client must connect again after a fault."
            ran.failure, ran.result = None, "inconclusive"
        if ran.failure:
            ran.result, ran.detail = "failed", ran.failure.detail
        return ran

    async def casualty(self, *, look: bool) -> str | None:
        """A service that has ended since this was last asked. It is started again."""
        services = self._runner.services
        if look:
            await asyncio.sleep(_EXIT_NOTICE_S if self._runner.campaign.services else 0)
            self.exits += filter(None, [None if self.exits else await services.first_absent()])
        exits, self.exits = self.exits, []
        if exits:
            await services.revive_dead()
        return exits[0] if exits else None

    def record(self, ran: Ran, number: int | None) -> None:
        recorder = self._runner.recorder
        kind, detail = ran.failure.kind if ran.failure else None, ran.detail and recorder.detail(ran.detail)
        known = (ran.result, ran.outcome, kind, detail, ran.overlapped, ran.worker, ran.rode_out)
        recorder.record(CaseRan(recorder.now(), number, ran.case, *known))

    async def _press(self, case: Factors, *, anew: bool = False) -> None:
        if self._pressure and (problem := await self._pressure.go(case.stress, anew=anew)):
            raise Inconclusive(problem)

    async def failing_checks(self) -> dict[str, Answer]:
        """In a fresh session that does nothing else. Raises Inconclusive if none opens."""
        async with Stage(self._runner, self._plan.levels) as stage:
            (actor,) = await stage.actors(1, self._plan.levels.all[0])
            return await self._checks(actor, with_state=True)

    async def _perform(self, stage: Stage, ran: Ran) -> None:
        case, levels = ran.case, self._plan.levels
        operation, odd = self._system.operations[case.operation], self.odd(case)
        home = levels.home(operation)
        level = (case.state and levels.named(case.state, case.fault)) or home
        others = [] if case.race else lanes_of(self._system, case)
        driving: Awaitable[list[Actor]] = stage.actors(case.sessions if case.race else 1, level, case.failing)
        if case.fault:  # It must not hit the other sessions on their way, and it may have eased the stress.
            await (driving := asyncio.ensure_future(driving))
            ran.rode_out = stage.rode_out
            await self._press(case, anew=True)
        actors, *background = await all_of([driving, *(stage.actors(1, levels.home(each)) for each in others)])
        actor = actors[0]
        chosen, effect = self._arguments(stage, actor, operation, case, odd)
        chosen = real(chosen, actor.refs)
        ran.arguments = {name: await stage.look_up(actor, value, home) for name, value in chosen.items()}
        lanes = [(own[0].session, each) for own, each in zip(background, others, strict=True)]
        async with Traffic(self._runner, lanes, case.seed) as traffic:
            spans = [] if case.idle else await self._call(actors, operation, ran.arguments)
        if spans:
            ran.curl = self._system.last_request(actor.session.value) if self._system.last_request else None
            ran.overlapped = sum(map(spans[0].overlaps, (*spans, *traffic.spans))) if case.sessions else None
            ran.failure = self._judge(ran, actor, spans, level, effect)
        ran.failure = ran.failure or bystanders(traffic.spans)
        await asyncio.sleep(self._plan.settle_s if case.settle_s is None else case.settle_s)
        if ran.failure is None:
            ran.failure = await self._corruption(actor, case)

    def _arguments(
        self, stage: Stage, actor: Actor, operation: Operation, case: Factors, odd: dict[str, Odd]
    ) -> tuple[dict[str, Any], Effect | None]:
        """Valid values are drawn until they are clear of the limits and the model allows them, if that can be."""
        random, has_model = Random(case.seed), self._plan.levels.model is not None
        drawn = []
        for number in range(_DRAWS):
            try:
                valid = draw_arguments(operation, (lambda: actor.state) if has_model else self._system.state, random)
            except NoValue as why:
                raise Infeasible(str(why)) from None
            effect = stage.predict(actor, Move(operation, valid), actor.result) if has_model else None
            flaws = (has_model and effect is None, bool(effect and effect.refusal), self._at_limits(operation, valid))
            drawn.append((flaws, number, valid, effect))
            if not any(flaws):
                break
        _, _, valid, effect = min(drawn)
        if has_model and effect is None:
            raise Infeasible("the model says not to try it there")
        arguments = {**valid, **{name: clone(each.value) for name, each in odd.items()}}
        if has_model and odd:
            effect = self._effect_of_odd(stage, actor, Move(operation, arguments), odd)
        return arguments, effect

    def _effect_of_odd(self, stage: Stage, actor: Actor, move: Move, odd: dict[str, Odd]) -> Effect | None:
        """None where the model cannot say. It is written for valid values, so it may raise at others."""
        if any(each.invalid or each.value is None or each.value is ABSENT for each in odd.values()):
            return None
        try:
            effect = stage.predict(actor, move, actor.result)
        except ModelError:
            return None
        if effect is None:
            raise Infeasible("the model says not to try those values")
        return effect

    async def _call(self, actors: list[Actor], operation: Operation, arguments: dict[str, Any]) -> list[Span]:
        """In a race, each session makes the very same call at once, and again, since a limit may lie further on."""
        if isinstance(operation.probe.action, Function):
            arguments = {name: value for name, value in arguments.items() if value is not ABSENT}
        spans: list[Span] = []
        for _ in range(_ROUNDS if len(actors) > 1 else 1):
            spans += await asyncio.gather(
                *(timed_call(self._runner, each.session, operation, arguments) for each in actors)
            )
            is_slow = spans[-1].end - spans[0].start > _LONGEST_RACE_S
            if is_slow or any(span.answer and span.answer.spoils_session for span in spans):
                break
        return spans

    def _judge(self, ran: Ran, actor: Actor, spans: list[Span], level: Level, effect: Effect | None) -> Failure | None:
        case, operation = ran.case, self._system.operations[ran.case.operation]
        invalid = {name: ran.arguments[name] for name, each in self.odd(case).items() if each.invalid}
        is_plain = not case.inputs and not self._at_limits(operation, ran.arguments)
        tested = Tested(case, operation, level, effect, invalid, is_plain, [x.answer for x in spans if x.answer])
        ran.outcome = tested.outcome()
        return tested.failure() or (tested.follow_model(actor) if self._plan.levels.model else None)

    async def _corruption(self, actor: Actor, case: Factors) -> Failure | None:
        failed = await self._checks(actor, with_state=actor.is_modelled)
        self.spoilt &= failed.keys() | {check.name for check in self._system.checks.values() if check.takes_state}
        for name, answer in failed.items():
            if answer.cause == STUCK:
                return failure_of(case.operation, answer)
            if name not in self.spoilt:
                detail = f"the check '{name}' failed: {answer.detail}"
                return Failure("corrupted", case.operation, detail, name, is_cut_off(answer))
        return None

    async def _checks(self, actor: Actor, *, with_state: bool) -> dict[str, Answer]:
        failed = {}
        for check in self._system.checks.values():
            if not check.takes_state or (with_state and self._plan.levels.model):
                extra = [actor.state] if check.takes_state else []
                if not (answer := await self._runner.caller.call(check.probe, session=actor.session, extra=extra)).ok:
                    failed[check.name] = answer
        return failed
