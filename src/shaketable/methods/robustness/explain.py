"""Explains a failure by running controls: the same case with one factor after another taken away."""

import asyncio
from collections.abc import Iterator

from msgspec import structs

from shaketable.history.robustness import Explained, Factors
from shaketable.methods.robustness.cases import Cases, Ran
from shaketable.methods.robustness.judging import Failure
from shaketable.methods.robustness.plan import Plan
from shaketable.methods.robustness.space import low_level
from shaketable.methods.robustness.stage import Inconclusive
from shaketable.planning.recording import encode
from shaketable.runner.requests import curl_line
from shaketable.runner.runner import Runner
from shaketable.system.actions import Http

_CONFIRMATIONS = 5
_TRIES_UNDER_CHANCE = 3
# A case that takes longer gets fewer tries, and keeps its number of sessions.
_DEAR_S = 10.0
_LATE_S = 1.0
_COMEBACK_TRIES, _COMEBACK_EVERY_S = 10, 0.5


def explained(runner: Runner, number: int, ran: Ran, attempts: int, reproduced: int) -> Explained:
    assert ran.failure
    case, failure, recorder = ran.case, ran.failure, runner.recorder
    action, curl = runner.campaign.system.operations[case.operation].probe.action, ran.curl
    if isinstance(action, Http) and ran.outcome and not case.idle:
        curl = curl_line(action, {**runner.caller.values, **ran.arguments})
    operation = "" if case.idle and failure.operation == case.operation else failure.operation
    return Explained(
        recorder.now(),
        number,
        recorder.message(f"{failure.kind} {operation} {failure.cause} {_needs(case)}"),
        case.depends_on,
        failure.kind,
        failure.operation,
        recorder.detail(failure.detail),
        case,
        {name: encode(value, recorder.clipped) for name, value in ran.arguments.items()},
        attempts,
        reproduced,
        curl and recorder.masked(curl),
    )


def _needs(case: Factors) -> str:
    needs = [case.depends_on, str(sorted(case.inputs)), case.fault, case.stress and "stress"]
    return " ".join(filter(None, needs))


class Explainer:
    def __init__(self, runner: Runner, plan: Plan, cases: Cases) -> None:
        self._runner, self._plan, self._cases = runner, plan, cases
        self._known: list[tuple[Failure, Explained]] = []
        self._previous: tuple[int, Factors] | None = None
        self._control: Factors | None = None
        self._passed_plainly: set[str] = set()
        self.is_down = False

    def passed(self, number: int, ran: Ran) -> None:
        case = ran.case
        self._previous = (number, case)
        if ran.outcome == "ok" and _is_plain(case):
            self._control = self._control or case
            self._passed_plainly.add(case.operation)

    def known(self, ran: Ran) -> Explained | None:
        alike = (known for failure, known in self._known if ran.failure and failure.signature == ran.failure.signature)
        return next((known for known in alike if _includes(ran.case, known.factors)), None)

    async def explain(self, number: int, ran: Ran) -> None:
        assert ran.failure
        recorder = self._runner.recorder
        if known := self.known(ran):
            recorder.record(structs.replace(known, t=recorder.now(), case=number))
            return
        for failure, known in self._known:
            if failure.signature == ran.failure.signature and _is_another_value(ran.case, known.factors):
                recorder.record(explained(self._runner, number, ran, 0, 0))
                return
        if not await self._is_usable(ran):
            recorder.record(explained(self._runner, number, ran, 0, 0))
            return
        attempts, again = await self._repeat(ran.case, ran.failure, _CONFIRMATIONS)
        if again is None and (late := await self._late_effect(ran.failure)):
            (number, again), attempts = late, 1
        best = await self._reduce(again, attempts) if again else ran
        assert best.failure
        event = explained(self._runner, number, best, attempts, 1 if again else 0)
        self._known.append((best.failure, event))
        recorder.record(event)

    async def look_again(self) -> None:
        """After the last case, for what took its time."""
        await asyncio.sleep(max(self._plan.settle_s, 0.2) if self._plan.system.checks else 0)
        for name, answer in (await self._fresh_checks()).items():
            if name not in self._cases.spoilt:
                self._runner.recorder.remark(
                    "finding", "corrupted", f"The check '{name}' failed after the last case: {answer}"
                )

    async def _fresh_checks(self) -> dict[str, str | None]:
        try:
            return {name: answer.detail for name, answer in (await self._cases.failing_checks()).items()}
        except Inconclusive:
            return {}

    async def _is_usable(self, ran: Ran) -> bool:
        """Whether controls can tell anything. They cannot if the harm outlasts its session."""
        assert ran.failure
        if ran.failure.kind == "corrupted" and ran.failure.cause in await self._fresh_checks():
            self._cases.spoilt.add(ran.failure.cause)
            message = f"The check '{ran.failure.cause}' now fails in every session, so it could judge no later case."
            self._runner.recorder.remark(
                "note", "left-over", f"{message} The cause may be a late effect of an earlier one."
            )
            return False
        if ran.failure.kind in ("down", "hung", "internal-error") and self._control:
            for attempt in range(_COMEBACK_TRIES):
                if (await self._cases.run(self._control)).result == "passed":
                    return True
                ran.failure = Failure("down", ran.case.operation, ran.failure.detail)
                await asyncio.sleep(_COMEBACK_EVERY_S * (attempt > 0))
            self.is_down = True
        return not self.is_down

    async def _repeat(self, case: Factors, failure: Failure, tries: int) -> tuple[int, Ran | None]:
        for attempt in range(1, tries + 1):
            ran = await self._cases.run(case)
            if ran.failure and failure.kind == "down":
                await self._is_usable(ran)
            if ran.failure and ran.failure.signature == failure.signature:
                return attempt, ran
            if self.is_down:
                break
        return tries, None

    async def _late_effect(self, failure: Failure) -> tuple[int, Ran] | None:
        """What does not come again may have been the case before, taking its time."""
        if self._previous is None or failure.kind not in ("down", "corrupted"):
            return None
        number, case = self._previous
        ran = await self._cases.run(structs.replace(case, settle_s=max(_LATE_S, 5 * self._plan.settle_s)))
        return (number, ran) if ran.failure and ran.failure.kind == failure.kind else None

    async def _reduce(self, best: Ran, attempts: int) -> Ran:
        assert best.failure
        failure, tried = best.failure, set()
        while not self.is_down and (simpler := next((c for c in self._simpler(best) if repr(c) not in tried), None)):
            tried.add(repr(simpler))
            # One lucky pass must not put a failure in the wrong class.
            is_chancy = simpler.sessions or attempts > 1 or simpler.depends_on != best.case.depends_on
            has_passed = _is_plain(simpler) and simpler.operation in self._passed_plainly  # That counts as a try.
            spared = 1 + has_passed if best.took_s > _DEAR_S else 0
            tries = (_TRIES_UNDER_CHANCE - spared) * attempts if is_chancy else 1
            best = (await self._repeat(simpler, failure, tries))[1] or best
        return best

    def _simpler(self, ran: Ran) -> Iterator[Factors]:
        assert ran.failure
        case, replace = ran.case, structs.replace
        if case.sessions:
            yield replace(case, admin=None, user=None, sessions=0, race=False)
        if case.state:
            yield replace(case, state=None, failing=None, fault=None)
        if case.fault:
            yield replace(case, fault=None)
        for name in case.inputs:
            yield replace(case, inputs={key: label for key, label in case.inputs.items() if key != name})
        may_be_the_way = ran.failure.kind in ("corrupted", "down") or ran.failure.operation != case.operation
        if may_be_the_way and not (case.inputs or case.idle or case.race):
            yield replace(case, idle=True)
        if case.failing and case.state:
            normal = case.state.removesuffix("INVALID") + "VALID"
            if normal != self._plan.levels.home(self._plan.system.operations[case.operation]).name:
                yield replace(case, state=normal, failing=None, fault=None)
        if case.admin and case.user:
            yield from (replace(case, admin=None), replace(case, user=None))
        if ran.took_s <= _DEAR_S and case.sessions > (low := max(low_level(self._plan.high), 1 + case.race)):
            yield replace(case, sessions=low)
        levels = [None, *self._plan.levels.stress]  # Last, since each has to settle.
        yield from (replace(case, stress=level) for level in levels[: levels.index(case.stress)])


def _is_plain(case: Factors) -> bool:
    return not case.inputs and case.depends_on == "input"


def _is_another_value(case: Factors, known: Factors) -> bool:
    """Whether one other value of the same parameter is all the difference, which leaves nothing to reduce."""
    is_alike = structs.replace(case, seed=known.seed, inputs=known.inputs) == known
    return is_alike and len(case.inputs) == 1 and case.inputs.keys() == known.inputs.keys()


def _includes(case: Factors, fewer: Factors) -> bool:
    """Whether the case has every factor that is known to be enough."""
    return (
        case.operation == fewer.operation
        and fewer.inputs.items() <= case.inputs.items()
        and (fewer.state is None or (case.state, case.failing) == (fewer.state, fewer.failing))
        and fewer.fault in (None, case.fault)
        and fewer.stress in (None, case.stress)
        and case.sessions >= fewer.sessions
        and case.race >= fewer.race
        and all(wanted in (None, own) for wanted, own in ((fewer.admin, case.admin), (fewer.user, case.user)))
    )
