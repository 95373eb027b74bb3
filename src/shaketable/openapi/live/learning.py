"""Finds, for each operation, a valid call that the service accepts."""

from collections.abc import Awaitable, Callable, Iterable

from shaketable.openapi.live.borrowing import Borrower
from shaketable.openapi.live.objects import ObjectCall, ObjectUnavailable, Performed, Scene, without
from shaketable.openapi.live.recipes import Recipe, alternatives, corrections
from shaketable.openapi.live.wording import outcome
from shaketable.openapi.live.world import World
from shaketable.openapi.spec.api import ApiOperation

_MOST_TRIES = 12
# Another recipe will not help against these: the user may not make the call, or the service does not have it.
_FINAL = (401, 405, 501)
_ROLE_ORDER = {"create": 0, "read": 1, "list": 1, "update": 2, "other": 3, "delete": 4}


class Learner:
    """Fills `world.recipes`. `unreached` has the reason for each operation that got no 2xx."""

    def __init__(self, world: World, after_each: Callable[[], Awaitable[None]] | None = None) -> None:
        self._world, self._after_each = world, after_each
        self._borrower = Borrower(world.graph)
        self.scene: Scene = {}
        self.unreached: dict[str, str] = {}

    async def learn(self, operations: Iterable[ApiOperation]) -> None:
        """Learn how to call the operations. Those that fail get a second turn, when more objects exist."""
        ordered = sorted(operations, key=self._turn)
        for operation in ordered:
            await self._learn(operation, _MOST_TRIES)
        for operation in ordered:
            if operation.id in self.unreached:
                await self._learn(operation, 2 if self._world.sender.successes[operation.id] else None)

    def scene_for(self, operation: ApiOperation) -> Scene:
        """The shared scene, or for a call that may spoil its subject, a copy in which that will be a new object."""
        role, resource = self._world.roles.of(operation)
        if operation.is_safe or role == "create" or resource is None:
            return self.scene
        return without(self.scene, resource)

    def _turn(self, operation: ApiOperation) -> tuple[int, int, int, int]:
        role, resource = self._world.roles.of(operation)
        resources = list(self._world.graph.resources.values())
        position = resources.index(resource) if resource else 0
        is_another_create = role == "create" and resource is not None and operation is not resource.creates[0]
        return _ROLE_ORDER[role], is_another_create, position, operation.path.count("/")

    async def _learn(self, operation: ApiOperation, tries: int | None) -> None:
        was_blocked = self.unreached.get(operation.id, "").startswith("It was not called")
        try:
            result = await self._try_recipes(operation, tries or (_MOST_TRIES if was_blocked else 2))
        except ObjectUnavailable as why:
            self.unreached[operation.id] = f"It was not called: {why}"
        else:
            if operation.id in self._world.recipes:
                self.unreached.pop(operation.id, None)
            elif result.ok:
                self.unreached[operation.id] = "The id of what it made could not be found."
            elif was_blocked or operation.id not in self.unreached:
                self.unreached[operation.id] = self._why_refused(result)
        if self._after_each:
            await self._after_each()

    def _why_refused(self, result: Performed) -> str:
        made_up = self._borrower.made_up(result.sent.request)
        if made_up and result.call.role != "create" and result.sent.reply.is_a("gone"):
            return f"The run has no object for {{{made_up[0]}}}. Give one under `values`."
        return f"A valid call got {outcome(result.sent)}"

    async def _try_recipes(self, operation: ApiOperation, tries: int) -> Performed:
        """Return the call that succeeded, or else the refusal that says most."""
        world, scene = self._world, self.scene_for(operation)
        waiting = list(alternatives(operation, world.graph.references.get(operation.id, ())))
        tried: dict[Recipe, Performed] = {}
        while waiting and len(tried) < tries:
            recipe = waiting.pop(0)
            if recipe in tried:
                continue
            result = tried[recipe] = await world.perform(await self.prepare(operation, scene, recipe), "set-up")
            if result.ok:
                self._keep(result, recipe)
                return result
            statuses = [each.sent.reply.status for each in tried.values()]
            if statuses[-1] in _FINAL or statuses[-3:] in ([403] * 3, [404] * 3, [None] * 3):
                break
            waiting[:0] = corrections(recipe, operation, result.sent.reply)
        return max(tried.values(), key=lambda each: len(each.sent.reply.text) if each.sent.reply.is_a("4xx") else 0)

    def _keep(self, result: Performed, recipe: Recipe) -> None:
        call = result.call
        if call.role == "create" and result.made is None:
            return
        self._world.recipes[call.operation.id] = recipe
        self._borrower.take(result.sent)
        if result.made and call.operation is self._world.maker_of(result.made.resource):
            self.scene.setdefault(result.made.resource, result.made)

    async def prepare(self, operation: ApiOperation, scene: Scene, recipe: Recipe | None = None) -> ObjectCall:
        """Write a valid call. A read may also be about something that the run did not make."""
        call = await self._world.prepare(operation, scene, recipe)
        return self._borrower.lend_to(call, self.scene) if operation.is_safe else call
