"""Turns a failure into a finding: groups it by cause, repeats it on new objects, and shrinks its steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from shaketable.engine.recorder import Recorder
from shaketable.model.shrinker import Shrinker
from shaketable.openapi.events import ApiFailed, DependsOn
from shaketable.openapi.findings.causes import error_in_reply
from shaketable.openapi.findings.proofs import proof_to_text
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.world import World
from shaketable.openapi.spec.api import SAFE_METHODS
from shaketable.openapi.steps import HasStatus, Proof, Symptom
from shaketable.openapi.testing.rerun import Rerun, in_turn, proof_of, rerun, with_needs

_RACE_TRIES = 8
_TRIES_AT_CERTAIN_RACE = 2  # It is a finding anyway, so the requests are better spent on new cases.
_SCRIPT_RACE_TRIES = 60
_SCRIPT_FLAKY_TRIES = 10
_MOST_SHRINKS = 14
_LEAST_SCRIPT_WAIT_S = 0.3


@dataclass(frozen=True)
class SuspectedDefect:
    """Something that looks like a defect. The symptoms refer to the `essential` requests."""

    kind: str
    cause: str
    label: str
    detail: str
    essential: Sequence[Sent]
    symptoms: Sequence[Symptom]
    # The call to blame.
    culprit: Sent
    # Whether the replies prove it by themselves. If not, it is a finding only once it has happened again.
    is_certain: bool = True
    # Whether it rests on a read, which may merely be late.
    rests_on_read: bool = False
    # Whether its calls are known not to give the symptoms when they take turns.
    needs_race: bool = False
    # Where the cause says little, a failure joins an earlier finding that has the same likeness.
    likeness: str = ""
    # The likeness of lesser failures that it explains.
    absorbs: str = ""

    @property
    def race(self) -> Sequence[Sent]:
        return next((each.rivals for each in self.essential if each.rivals), ())


@dataclass
class _Confirmation:
    """The shortest steps that are known to show a failure, and how often they did."""

    sent: list[Sent]
    is_race: bool
    attempts: int = 0
    reproduced: int = 0


class ApiTriage:
    """Records each failure. `causes` has those that are findings so far."""

    def __init__(self, world: World, recorder: Recorder) -> None:
        self._world, self._recorder = world, recorder
        self.causes: dict[str, ApiFailed] = {}
        self._by_likeness: dict[str, str] = {}
        self._unconfirmed: set[str] = set()

    async def control(self, suspicion: SuspectedDefect) -> Literal["race", "design", "unclear"]:
        """Make the calls of a race in turn. If the symptoms show then too, they are the service's design."""
        if self.is_known(suspicion):
            return "race"
        order, again = await self._in_turn(suspicion)
        if again.shows_symptoms:
            return "design"
        others = [each for each in with_needs(suspicion.essential) if each.reply.ok and not each.rivals]
        changes = [each.number for each in others if each.request.method not in SAFE_METHODS]
        succeeded = {number for number, each in again.sent.items() if each.reply.ok}
        is_like_the_race = succeeded.issuperset(changes) and any(each.number in succeeded for each in order)
        return "race" if is_like_the_race else "unclear"

    def is_known(self, suspicion: SuspectedDefect) -> bool:
        return self._cause_of(suspicion) in self.causes

    async def take(self, suspicion: SuspectedDefect) -> None:
        if self.is_known(suspicion):
            self.record_unrepeated(suspicion)
            return
        found = _Confirmation(with_needs(suspicion.essential), is_race=bool(suspicion.race))
        try:
            if found.is_race and not suspicion.needs_race:
                order, again = await self._in_turn(suspicion)
                if again.shows_symptoms:
                    suspicion = _without_race(suspicion, order, again)
                    found = _Confirmation(with_needs(suspicion.essential), is_race=False, attempts=1, reproduced=1)
            await self._confirm(suspicion, found)
        finally:  # A limit or a stop must not lose what was seen.
            self._record(suspicion, found)

    def record_unrepeated(self, suspicion: SuspectedDefect) -> None:
        """Record a failure that is known, that the run has no requests left for, or that would do harm again."""
        if self.is_known(suspicion):
            suspicion = replace(suspicion, cause=self._cause_of(suspicion))
            self._recorder.record(self._event(suspicion, self.causes[suspicion.cause].depends_on))
        else:
            self._record(suspicion, _Confirmation(with_needs(suspicion.essential), is_race=bool(suspicion.race)))

    def _cause_of(self, suspicion: SuspectedDefect) -> str:
        if suspicion.cause in self.causes:
            return suspicion.cause
        return self._by_likeness.get(suspicion.likeness, suspicion.cause)

    async def _in_turn(self, suspicion: SuspectedDefect) -> tuple[list[Sent], Rerun]:
        """Make the calls of a race in turn, and return their order and the result. Two calls try both orders."""
        race, sent = list(suspicion.race), with_needs(suspicion.essential)
        proof = in_turn(proof_of(sent, suspicion.symptoms, self._world.service.token))
        again = await rerun(self._world, proof)
        if not again.shows_symptoms and len({each.request.operation for each in race}) == 2 == len(race):
            steps, first, second = list(proof.steps), sent.index(race[0]), sent.index(race[1])
            steps[first], steps[second] = steps[second], steps[first]
            reverse = await rerun(self._world, replace(proof, steps=tuple(steps)))
            if reverse.shows_symptoms:
                return race[::-1], reverse
        return race, again

    async def _confirm(self, suspicion: SuspectedDefect, found: _Confirmation) -> None:
        race_tries = _TRIES_AT_CERTAIN_RACE if suspicion.is_certain else _RACE_TRIES
        while not found.reproduced and found.attempts < (race_tries if found.is_race else 1):
            found.attempts += 1
            found.reproduced += await self._shows_again(suspicion, found.sent, found.is_race)
        if found.reproduced or found.is_race:
            return
        last = max(each.number for each in suspicion.essential)
        earlier = [each for sent in suspicion.essential for history in sent.draft.histories for each in history]
        whole = with_needs([*suspicion.essential, *(each for each in earlier if each.number < last)])
        found.attempts += 1
        if await self._shows_again(suspicion, whole, any(each.rivals for each in whole)):
            found.sent, found.attempts, found.reproduced = whole, 1, 1
            found.is_race = any(each.rivals for each in whole)
            await self._shrink(suspicion, found)

    async def _shrink(self, suspicion: SuspectedDefect, found: _Confirmation) -> None:
        tests = 0

        async def test(candidate: list[Sent], _try_number: int) -> list[Sent] | None:
            nonlocal tests
            tests += 1
            is_race = any(each.rivals for each in candidate)
            if not (await self._rerun(suspicion, candidate, is_race=is_race)).shows_symptoms:
                return None
            found.sent, found.is_race = candidate, is_race
            return candidate

        shrinker: Shrinker[list[Sent], list[Sent]] = Shrinker(
            found.sent,
            test,
            key=lambda candidate: tuple(each.number for each in candidate),
            must_stop=lambda: tests >= _MOST_SHRINKS,
        )
        await shrinker.reduce(lambda best: _shorter(best, suspicion.essential))

    async def _shows_again(self, suspicion: SuspectedDefect, sent: list[Sent], is_race: bool) -> bool:
        look_again_s = self._world.patience.limit_s if suspicion.rests_on_read else 0.0
        return (await self._rerun(suspicion, sent, is_race=is_race, look_again_s=look_again_s)).shows_symptoms

    async def _rerun(
        self, suspicion: SuspectedDefect, sent: list[Sent], *, is_race: bool, look_again_s: float = 0
    ) -> Rerun:
        proof = proof_of(sent, suspicion.symptoms, self._world.service.token)
        return await rerun(self._world, proof if is_race else in_turn(proof), look_again_s=look_again_s)

    def _record(self, suspicion: SuspectedDefect, found: _Confirmation) -> None:
        if not found.reproduced and not suspicion.is_certain:
            if suspicion.cause not in self._unconfirmed:
                self._unconfirmed.add(suspicion.cause)
                operation = suspicion.culprit.request.operation
                message = f"This was seen of `{operation}` when {suspicion.label}, but not again: {suspicion.detail}"
                self._recorder.add_diagnostic("note", "unconfirmed", message)
            return
        event = self._event(suspicion, self._depends_on(suspicion, found))
        event.proof = proof_to_text(self._for_script(suspicion, found))
        event.attempts, event.reproduced = found.attempts, found.reproduced
        event.curl = self._world.sender.curl(suspicion.culprit)
        if found.is_race and suspicion.race:
            first_s = min(each.reply.start_s for each in suspicion.race)
            event.raced = [
                (each.request.operation, each.reply.start_s - first_s, each.reply.end_s - first_s, each.reply.status)
                for each in suspicion.race
                if each.encoded
            ]
        self.causes[suspicion.cause] = event
        for likeness in filter(None, (suspicion.likeness, suspicion.absorbs)):
            self._by_likeness[likeness] = suspicion.cause
        self._recorder.record(event)

    def _event(self, suspicion: SuspectedDefect, depends_on: DependsOn) -> ApiFailed:
        culprit, recorder = suspicion.culprit, self._recorder
        logged = culprit.logged or (error_in_reply(culprit.reply) if culprit.is_failure else None)
        return ApiFailed(
            recorder.now(),
            suspicion.cause,
            suspicion.kind,
            culprit.request.operation,
            depends_on,
            suspicion.label,
            recorder.detail(suspicion.detail),
            site=logged.site if logged else None,
            log=recorder.message(logged.lines) if logged else None,
        )

    def _depends_on(self, suspicion: SuspectedDefect, found: _Confirmation) -> DependsOn:
        """It depends on state if it needs any change other than making the objects that the call is about."""
        if found.is_race:
            return "concurrency"
        plain = {*with_needs(suspicion.culprit.draft.needs), suspicion.culprit}
        changes = [each for each in found.sent if each.request.method not in SAFE_METHODS]
        is_of_input = all(each in plain and each.request.method != "DELETE" for each in changes[:-1])
        return "input" if is_of_input and not suspicion.rests_on_read else "state"

    def _for_script(self, suspicion: SuspectedDefect, found: _Confirmation) -> Proof:
        """The proof with the waits and the tries that someone needs who has not learned the service's lag."""
        proof = proof_of(found.sent, suspicion.symptoms, self._world.service.token)
        if not found.is_race:
            proof = in_turn(proof)
        steps, lag_s = list(proof.steps), self._world.patience.lag_s
        for at in range(1, len(steps)):
            follows_change = steps[at - 1].request.method not in SAFE_METHODS and steps[at].race is None
            is_last_read = suspicion.rests_on_read and steps[at].request.method in SAFE_METHODS
            if follows_change and (lag_s or is_last_read):
                steps[at] = replace(steps[at], delay_s=round(max(2 * lag_s, _LEAST_SCRIPT_WAIT_S), 2))
        tries = _SCRIPT_RACE_TRIES if found.is_race else 1 if found.reproduced else _SCRIPT_FLAKY_TRIES
        return replace(proof, steps=tuple(steps), tries=tries)


def _shorter(best: list[Sent], essential: Sequence[Sent]) -> Iterator[list[Sent]]:
    """The steps without a run of those that nothing needs, the longest runs first."""
    needed = set(with_needs(essential))
    spare = [each for each in best if each not in needed]
    length = (len(spare) + 1) // 2
    while length and len(spare) > 1:
        for start in range(0, len(spare), length):
            candidate = with_needs([*essential, *spare[:start], *spare[start + length :]])
            if len(needed) < len(candidate) < len(best):
                yield candidate
        length //= 2


def _without_race(suspicion: SuspectedDefect, order: Sequence[Sent], again: Rerun) -> SuspectedDefect:
    """The same suspicion about calls that are made in this order. A server error needs none of the calls after it."""
    essential, symptoms = suspicion.essential, suspicion.symptoms
    if suspicion.kind == "internal-error":
        failed = next(at for at, each in enumerate(order) if again.sent[each.number].is_failure)
        order = order[: failed + 1]
        essential = order
        symptoms = [replace(each, steps=(order[-1].number,)) for each in symptoms if isinstance(each, HasStatus)]
    copies = {each: replace(each, step=replace(each.step, race=None, delay_s=0.0), rivals=()) for each in order}
    for earlier, later in pairwise(copies.values()):
        later.draft = replace(later.draft, needs=(*later.draft.needs, earlier))
    turns = ", then ".join(f"`{each.request.operation}`" for each in order)
    essential = [*copies.values(), *(each for each in essential if each not in copies)]
    return replace(suspicion, essential=essential, symptoms=symptoms, label=f"the calls are {turns}")
