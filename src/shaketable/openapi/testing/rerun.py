"""Builds a proof from requests that were sent, and sends a proof again under new names."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from shaketable.openapi.findings.proofs import proof_from_text, proof_to_text
from shaketable.openapi.live.identity import fresh_name_pattern
from shaketable.openapi.live.sender import Draft, Sent
from shaketable.openapi.live.world import World
from shaketable.openapi.spec.api import SAFE_METHODS
from shaketable.openapi.steps import ApiReply, Proof, ProofStep, Request, Symptom, Unfilled, filled, holds


def with_needs(sent: Iterable[Sent]) -> list[Sent]:
    """The requests, with their rivals and all that they need, in the order in which they were sent.

    A call that was taken out of a race keeps its number. The first with a number stands for it, and follows its needs.
    """
    found: dict[int, Sent] = {}
    waiting = deque(sent)
    while waiting:
        each = waiting.popleft()
        if each.number not in found:
            found[each.number] = each
            waiting += (*each.draft.needs, *each.rivals)
    return sorted(found.values(), key=lambda each: max([each.number, *(n.number + 0.5 for n in each.draft.needs)]))


def proof_of(sent: Sequence[Sent], symptoms: Sequence[Symptom], token: str) -> Proof:
    undos = [each.undo for each in reversed(sent) if each.undo]
    distinct = [each for at, each in enumerate(undos) if each not in undos[:at]]
    return Proof(tuple(each.step for each in sent), tuple(symptoms), tuple(distinct), token)


def in_turn(proof: Proof) -> Proof:
    """The same steps, with the calls of each race made one after another."""
    return replace(proof, steps=tuple(replace(each, race=None) for each in proof.steps))


@dataclass(frozen=True)
class Rerun:
    """What came of sending a proof again. It is not `is_conclusive` if a step lacked an id from an earlier one."""

    shows_symptoms: bool
    is_conclusive: bool
    sent: Mapping[int, Sent]


async def rerun(world: World, proof: Proof, *, look_again_s: float = 0.0) -> Rerun:
    """Send a proof, and clean up. With `look_again_s`, its last reads must show the same after that long."""
    return await _Repetition(world, _renamed(proof, world)).run(look_again_s)


def _renamed(proof: Proof, world: World) -> Proof:
    new_names: defaultdict[str, str] = defaultdict(world.drafter.names.next)
    old_name = fresh_name_pattern(proof.token)
    return proof_from_text(old_name.sub(lambda found: new_names[found[0]], proof_to_text(proof)))


class _Repetition:
    """One sending of a proof."""

    def __init__(self, world: World, proof: Proof) -> None:
        self._world, self._proof = world, proof
        self._sent: dict[int, Sent] = {}
        self._replies: dict[int, ApiReply] = {}
        # The journal's entry for each request of the clean-up whose object exists, by its position.
        self._entries: dict[int, int | None] = {}

    async def run(self, look_again_s: float) -> Rerun:
        try:
            for _, steps in groupby(self._proof.steps, key=lambda each: each.race or -each.number):
                await self._send(list(steps))
            if look_again_s and self._shows_symptoms():
                await asyncio.sleep(look_again_s)
                for step in self._last_reads():
                    await self._send([replace(step, delay_s=0.0)])
        finally:
            await asyncio.shield(self._clean_up())
        return Rerun(self._shows_symptoms(), len(self._sent) == len(self._proof.steps), self._sent)

    def _shows_symptoms(self) -> bool:
        with suppress(Unfilled):
            return all(holds(each, self._judged_replies()) for each in self._proof.symptoms)
        return False

    def _judged_replies(self) -> dict[int, ApiReply]:
        """A step that was never sent must not count as one that got no reply, so it is given an impossible status."""
        skipped = {each.number: ApiReply(0) for each in self._proof.steps}
        return skipped | {number: each.reply for number, each in self._sent.items() if each.encoded}

    def _last_reads(self) -> list[ProofStep]:
        steps = self._proof.steps
        last_change = max((at for at, each in enumerate(steps) if each.request.method not in SAFE_METHODS), default=-1)
        return list(steps[last_change + 1 :])

    async def _send(self, steps: list[ProofStep]) -> None:
        drafts = {}
        for step in steps:
            with suppress(Unfilled):
                drafts[step.number] = Draft(self._filled(step.request), delay_s=step.delay_s)
        sender = self._world.sender
        if len(drafts) > 1:
            all_sent = await sender.send_together(list(drafts.values()), "confirm")
        else:
            all_sent = [await sender.send(each, "confirm") for each in drafts.values()]
        self._sent |= dict(zip(drafts, all_sent, strict=True))
        self._replies |= {number: self._sent[number].reply for number in drafts}
        self._write_down()
        if self._world.patience.settling_s and any(each.request.method not in SAFE_METHODS for each in steps):
            await self._world.patience.settle()

    def _write_down(self) -> None:
        for at, request in enumerate(self._proof.clean_up):
            if at not in self._entries:
                with suppress(Unfilled):
                    removal = Draft(self._filled(request))
                    self._entries[at] = None if self._is_nested(at) else self._world.ownership.journal_entry(removal)

    def _is_nested(self, at: int) -> bool:
        """Whether a delete of the clean-up is about something inside the object of another."""
        own = self._proof.clean_up[at]
        return any(
            own.path.startswith(each.path.rstrip("/") + "/") and own.path != each.path
            for each in self._proof.clean_up
            if each.path_values.items() <= own.path_values.items()
        )

    async def _clean_up(self) -> None:
        """Children usually go with their parent, so they get requests of their own only if that is refused."""
        outermost = [at for at in sorted(self._entries) if not self._is_nested(at)]
        if not all([await self._remove(at) for at in outermost]):
            for at in sorted(self._entries):
                await self._remove(at)

    async def _remove(self, at: int) -> bool:
        request = self._filled(self._proof.clean_up[at])
        reply = self._earlier_delete(request) or (await self._world.sender.send(Draft(request), "clean-up")).reply
        if not (reply.ok or reply.is_a("gone")):
            return False
        entry = self._entries.pop(at)
        if entry is not None:
            self._world.service.leftovers.gone(entry)
        return True

    def _earlier_delete(self, request: Request) -> ApiReply | None:
        """The reply of a step that has made this delete, unless a later step may have made the object again."""
        for each in reversed(self._sent.values()):
            if each.reply.ok and (each.request.operation, each.request.path_values) == (
                request.operation,
                request.path_values,
            ):
                return each.reply
            if each.reply.ok and each.request.method in ("POST", "PUT", "PATCH"):
                return None
        return None

    def _filled(self, request: Request) -> Request:
        parts = filled([request.path_values, request.query, request.headers, request.body], self._replies)
        return replace(request, path_values=parts[0], query=parts[1], headers=parts[2], body=parts[3])
