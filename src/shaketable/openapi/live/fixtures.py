"""Valid calls for a workload. The objects that they need are made before any call is timed."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterable, Iterator
from random import Random
from typing import Self
from weakref import WeakSet

from shaketable.engine.errors import RunError
from shaketable.openapi.live.cleaning import remove_all
from shaketable.openapi.live.deletion import is_still_there
from shaketable.openapi.live.learning import Learner
from shaketable.openapi.live.objects import ApiObject, ObjectUnavailable, Scene
from shaketable.openapi.live.sender import Sender, Sent
from shaketable.openapi.live.trees import fields_of
from shaketable.openapi.live.wording import outcome, with_article
from shaketable.openapi.live.world import World
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import ApiReply

_SPARE_OBJECTS = 5
_MOST_READ_BACK = 2000


class NothingToCall(Exception):
    """A delete has no object left."""


class Fixtures:
    """`unreached` has the reason for each operation that cannot be called."""

    def __init__(self, service: ApiService, seed: int) -> None:
        self._world = World(service, Sender(service), Random(seed))
        self._learner = Learner(self._world)
        self._scenes: dict[str, Scene] = {}
        # The objects that a delete may take, and all those whose creation or deletion was acknowledged.
        self._spare: defaultdict[ApiResource, deque[ApiObject]] = defaultdict(deque)
        self._acknowledged: deque[ApiObject] = deque(maxlen=_MOST_READ_BACK)
        # The objects whose deletion was tried, and not acknowledged as done.
        self._in_doubt: WeakSet[ApiObject] = WeakSet()
        self._unread, self._pauses = "", self._world.patience.pauses()
        self.unreached: dict[str, str] = {}

    @classmethod
    async def open(cls, service: ApiService, operation_ids: Iterable[str], seed: int) -> Self:
        fixtures = cls(service, seed)
        await fixtures._set_up([service.api.operations[each] for each in operation_ids])
        return fixtures

    async def _set_up(self, operations: list[ApiOperation]) -> None:
        world, learner = self._world, self._learner
        await learner.learn(world.roles.with_support(operations))
        for operation in operations:
            if operation.id in learner.unreached:
                self.unreached[operation.id] = learner.unreached[operation.id]
                continue
            role, resource = world.roles.of(operation)
            scene = self._scenes[operation.id] = learner.scene_for(operation)
            try:
                await learner.prepare(operation, scene)
                if role == "delete" and resource:
                    self._spare[resource] += [await world.make(resource, learner.scene) for _ in range(_SPARE_OBJECTS)]
            except ObjectUnavailable as why:
                self.unreached[operation.id] = f"It was not called: {why}"
        self._acknowledged += learner.scene.values()
        world.sender.waits_when_throttled = False

    async def call(self, operation_id: str) -> ApiReply:
        """Make one valid call. Raises NothingToCall."""
        world, operation = self._world, self._world.service.api.operations[operation_id]
        role, resource = world.roles.of(operation)
        try:
            if role == "delete" and resource:
                if not self._spare[resource]:
                    raise NothingToCall(f"no {resource.name} is left to delete")
                target = self._spare[resource].popleft()
                self._in_doubt.add(target)
                result = await world.delete(target)
                assert result
                if result.sent.reply.status == 202 or not result.ok:
                    return result.sent.reply
                self._in_doubt.remove(target)
            else:
                result = await world.perform(await self._learner.prepare(operation, self._scenes[operation_id]))
        except ObjectUnavailable as why:
            raise NothingToCall(str(why)) from None
        if result.made:
            self._spare[result.made.resource].append(result.made)
            self._acknowledged.append(result.made)
        return result.sent.reply

    async def lost(self) -> list[str]:
        """Read back the latest objects, and describe each whose acknowledged creation or deletion was undone.

        Raises RunError if none was, but one could not be read.
        """
        self._unread, self._pauses = "", self._world.patience.pauses()
        self._world.sender.waits_when_throttled = True
        await asyncio.sleep(self._world.patience.settling_s)
        problems = [problem for each in list(self._acknowledged) async for problem in self._undone(each)]
        problems += self._replaced()
        self._world.sender.waits_when_throttled = False
        if self._unread and not problems:
            raise RunError(self._unread)
        return problems

    def _replaced(self) -> Iterator[str]:
        """A service that forgets objects may give their ids to new ones, and then every read succeeds."""
        holders: defaultdict[tuple[ApiResource, ApiObject | None], dict[tuple[str, ...], list[ApiObject]]]
        holders = defaultdict(dict)
        for each in dict.fromkeys(self._acknowledged):
            if each.keys and each.is_alive and not self._may_be_gone(each) and self._has_own_name(each):
                holders[each.resource, each.parent].setdefault(tuple(each.address()), []).append(each)
        for (resource, _), by_address in holders.items():
            if len(by_address) == 1:
                continue  # The parent may hold only one, which each create replaces.
            subject = with_article(resource.name).capitalize()
            for address, objects in by_address.items():
                for _ in objects[1:]:
                    yield f"{subject} was made, but its id {address[-1]} was later given to another"

    def _has_own_name(self, target: ApiObject) -> bool:
        """Whether the service chose the id for an object that no other create asked for."""
        sent = target.made_by
        is_named = any(name in sent.reply.text.lower() for name in self._world.identities.names_sent(sent))
        asked = [str(value) for _, value in fields_of(sent.request.body)]
        return is_named and sent.request.method == "POST" and target.address()[-1] not in asked

    def _may_be_gone(self, target: ApiObject) -> bool:
        return any(each in self._in_doubt or (each.deleted_by and each is not target) for each in target.related())

    async def _undone(self, target: ApiObject) -> AsyncIterator[str]:
        if self._may_be_gone(target):
            return
        before = target.view or target.made_by

        def is_as_acknowledged(read: Sent) -> bool:
            if target.deleted_by:
                return _tells(read) and not is_still_there(self._world, target, before, read)
            return read.reply.ok

        read = await self._world.read(target)
        while read and not is_as_acknowledged(read):
            pause_s = next(self._pauses, None)  # They are shared, so that many lost objects do not each get the wait.
            if pause_s is None:
                break
            await asyncio.sleep(pause_s)
            read = await self._world.read(target)
        if read and read.encoded and not is_as_acknowledged(read):
            if not _tells(read):
                self._unread = f"GET {read.encoded.target} gives {outcome(read)}"
                return
            what = "deleted" if target.deleted_by else "made"
            subject = with_article(target.resource.name).capitalize()
            yield f"{subject} was {what}, but GET {read.encoded.target} gives {outcome(read)}"

    async def close(self) -> None:
        self._world.sender.waits_when_throttled = True
        await remove_all(self._world)


def _tells(read: Sent) -> bool:
    """Whether a reply says if its object exists."""
    return read.reply.ok or read.reply.is_a("gone")
