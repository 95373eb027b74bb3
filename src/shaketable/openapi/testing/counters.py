"""Checks that the fields of an object's parents come back to their values once the object has been deleted."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from shaketable.openapi.live.objects import ApiObject
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import dotted, fields_of, plain_name
from shaketable.openapi.live.wording import with_article
from shaketable.openapi.steps import HasStatus, HasValue, Pointer, Symptom, reply_placeholder, value_at
from shaketable.openapi.testing.cases import ApiTester
from shaketable.openapi.testing.triage import SuspectedDefect

# Such a field may come back in one control by chance, as a time in whole seconds does.
_MOVES_BY_ITSELF = re.compile(r"time|date|modif|at$|unix|epoch|size|bytes|version|rev|seq|last|next|seen|view").search


class Counters:
    """Watches the numbers and lists of some objects, which must have no other children that come and go."""

    def __init__(self, tester: ApiTester, watched: Sequence[ApiObject]) -> None:
        self._tester = tester
        self._watched = [each for each in watched if tester.is_reached(each.resource.read)]
        self._before: dict[ApiObject, Sent] = {}
        self._ignored: set[tuple[ApiObject, Pointer]] = set()

    @property
    def has_any(self) -> bool:
        return bool(self._watched)

    async def start_again(self) -> None:
        """Take the present values as the ones to come back to."""
        await self._tester.world.patience.settle()
        self._before = await self._read()

    async def learn(self, create: Callable[[], Awaitable[ApiObject]]) -> None:
        """Make and delete an object alone. Only objects with a field that moves and comes back stay watched."""
        await self.start_again()
        before, made = self._before, await create()
        await self.start_again()
        await self._await_movement(before, made)
        meanwhile = self._before
        await self._tester.world.delete(made, "set-up")
        await self.start_again()
        self._watched = [each for each in before if each in meanwhile and each in self._before]
        for each in self._watched:
            self._ignored |= {(each, pointer) for pointer in self._differences(each, before[each], self._before[each])}
        self._watched = [each for each in self._watched if self._differences(each, before[each], meanwhile[each])]
        self._before = {each: self._before[each] for each in self._watched}

    async def _await_movement(self, before: dict[ApiObject, Sent], made: ApiObject) -> None:
        """If a field is named after the new object's resource and nothing has moved, its count may merely lag."""
        world, noun = self._tester.world, plain_name(made.resource.noun or made.resource.name).removesuffix("y")
        names = [plain_name(pointer[-1]) for each in before for pointer in self._fields(each, before[each])]
        if self._has_moved(before) or not any(noun in name for name in names):
            return
        for pause_s in world.patience.pauses():
            await asyncio.sleep(pause_s)
            self._before = await self._read()
            if self._has_moved(before):
                world.note_lag(monotonic() - made.made_by.reply.end_s)
                return

    def _has_moved(self, before: dict[ApiObject, Sent]) -> bool:
        return any(self._differences(each, before[each], self._before[each]) for each in before if each in self._before)

    async def check(self, label: str, likeness: str, done: Sequence[Sent], symptoms: Sequence[Symptom]) -> bool:
        """Return whether all fields came back after a race. The symptoms say that all that was made was deleted."""
        before = self._before
        await self.start_again()
        for target in [each for each in before if each in self._before]:
            differences = self._differences(target, before[target], self._before[target])
            if differences:
                suspicion = await self._suspicion(target, differences[0], before[target], label, done, symptoms)
                if suspicion and await self._is_caused_by_race(suspicion, target, differences[0]):
                    await self._tester.triage.take(replace(suspicion, absorbs=likeness))
                    return False
        return True

    async def _is_caused_by_race(self, suspicion: SuspectedDefect, target: ApiObject, pointer: Pointer) -> bool:
        blamed = await self._tester.triage.control(suspicion)
        if blamed == "design":
            self._ignored.add((target, pointer))
        return blamed == "race"

    async def _suspicion(
        self,
        target: ApiObject,
        pointer: Pointer,
        before: Sent,
        label: str,
        done: Sequence[Sent],
        symptoms: Sequence[Symptom],
    ) -> SuspectedDefect | None:
        tester, name, field = self._tester, target.resource.name, dotted(pointer)
        old, cause = (
            value_at(before.reply.json, pointer),
            f"the field {field} of {with_article(name)} stays wrong after a race",
        )
        if cause not in tester.triage.causes:
            await asyncio.sleep(min(1.0, tester.world.patience.limit_s))
            await self.start_again()
        after = self._before.get(target)
        if after is None or value_at(after.reply.json, pointer) == old:
            return None
        differs = HasValue(after.number, pointer, reply_placeholder(before.number, pointer), equals=False)
        detail = (
            f"`{field}` of the {name} was {old!r} before, and is {value_at(after.reply.json, pointer)!r} now that "
            "all that was made has been deleted. It comes back when the same calls take turns"
        )
        return SuspectedDefect(
            "corrupted",
            cause,
            label,
            detail,
            [before, *done, after],
            [*symptoms, HasStatus((before.number,), "2xx"), differs],
            next(each for each in done if each.rivals),
            is_certain=False,
            rests_on_read=True,
            needs_race=True,
        )

    async def _read(self) -> dict[ApiObject, Sent]:
        reads = {each: await self._tester.world.read(each) for each in self._watched}
        return {target: read for target, read in reads.items() if read and read.reply.ok}

    def _fields(self, target: ApiObject, read: Sent) -> dict[Pointer, Any]:
        return {
            pointer: value
            for pointer, value in fields_of(read.reply.json, depth=2)
            if type(value) in (int, list) and not _MOVES_BY_ITSELF(plain_name(pointer[-1]))
            if (target, pointer) not in self._ignored and dotted(pointer) not in target.resource.ignore_fields
            if plain_name(pointer[-1]) not in ("id", "number", "index")
        }

    def _differences(self, target: ApiObject, before: Sent, after: Sent) -> list[Pointer]:
        fields = self._fields(target, before).items()
        return [pointer for pointer, value in fields if value_at(after.reply.json, pointer) != value]
