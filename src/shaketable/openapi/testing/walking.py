"""Walks: random sequences of valid calls on a few objects, with the model checked after each."""

from contextlib import suppress

from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, Scene
from shaketable.openapi.live.trees import dotted
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.testing.cases import ApiTester
from shaketable.openapi.testing.lifecycle import same_name
from shaketable.openapi.values.valid import optional_names

SESSION_STEPS = 30
_WEIGHT_OF_ROLE = {"create": 3.0, "update": 3.0, "delete": 1.5, "other": 1.0, "read": 0.5, "list": 0.5}
_SHARE_OF_REFUSALS = 0.25
_LABEL = "it is a step of a walk"


class ApiWalk:
    """The objects of one walk. It keeps to a few resources, so that its calls meet each other's effects."""

    def __init__(self, tester: ApiTester, operations: list[ApiOperation]) -> None:
        self._tester, self._world, self._random = tester, tester.world, tester.random
        self._objects: list[ApiObject] = []
        self._creates: dict[ApiObject, ObjectCall] = {}
        roles = self._world.roles
        focus = roles.of(self._random.choice(operations))[1]
        related = set(roles.with_support(each for each in operations if roles.of(each)[1] is focus))
        near = {roles.of(each)[1] for each in related} | set(roles.children_of(focus) if focus else ())
        self._operations = [each for each in operations if roles.of(each)[1] in near]
        self._weights = [
            _WEIGHT_OF_ROLE[role] * (3 if resource is focus else 1)
            for role, resource in map(roles.of, self._operations)
        ]

    async def step(self) -> None:
        (operation,) = self._random.choices(self._operations, self._weights)
        scene = self._scene_for(operation)
        with suppress(ObjectUnavailable):
            await self._call(operation, scene)
        self._objects += [each for each in scene.values() if each not in self._objects]
        if self._objects and self._random.random() < 0.3:
            await self._check(self._random.choice(self._objects))

    async def finish(self) -> None:
        """Check each object once more, since a later call may have harmed it."""
        for target in self._objects:
            await self._tester.model.check_read(target, _LABEL)

    def _scene_for(self, operation: ApiOperation) -> Scene:
        """A scene with one of the session's objects of each resource, which all belong together."""
        scene: Scene = {}
        subject = self._world.roles.subject_of(operation, self._world.roles.of(operation)[0])
        alive = [each for each in self._objects if all(member.is_alive for member in each.scene().values())]
        self._random.shuffle(alive)
        for candidate in sorted(alive, key=lambda each: each.resource is not subject):
            own = candidate.scene()
            if all(scene.get(resource, member) is member for resource, member in own.items()):
                scene |= own
        return scene

    async def _call(self, operation: ApiOperation, scene: Scene) -> None:
        tester, world = self._tester, self._world
        role, resource = world.roles.of(operation)
        fields = tester.model.writable.get(operation.id)
        if resource and fields and self._random.random() < 0.7:
            await self._write(operation, await world.get(resource, scene), self._random.choice(fields))
            return
        extra = [each for each in optional_names(operation) if self._random.random() < 0.15]
        call = await tester.learner.prepare(operation, scene, world.recipe(operation).with_fields(*extra))
        earlier = [each for each, create in self._creates.items() if create.operation is operation]
        if earlier and self._random.random() < 0.25:
            namesake = self._random.choice(earlier)
            if namesake.deleted_by and (namesake.parent is None or namesake.parent.is_alive):
                call = same_name(tester, self._creates.pop(namesake), namesake)
                self._forget(namesake)
        # The model cannot know what the optional fields do, so the call counts as tampered with.
        result = await tester.attempt(call, _LABEL, "state", "optional fields" if extra and role != "create" else "")
        if result.made:
            result.made.is_changed = bool(extra)
            self._objects.append(result.made)
            self._creates[result.made] = call
            await self._check(result.made)
        elif call.subject and not operation.is_safe:
            await self._check(call.subject)

    async def _write(self, update: ApiOperation, target: ApiObject, field: str) -> None:
        """Change a text. Sometimes another field is invalid, and then the refusal must leave the text as it was."""
        tester = self._tester
        call = await tester.writing(update, target, field)
        edges = tester.edges_of(update)
        invalid = [each for each in edges if each.is_invalid and each.place == "body" and each.pointer[:1] != (field,)]
        if invalid and self._random.random() < _SHARE_OF_REFUSALS:
            edge = self._random.choice(invalid)
            request = edge.apply(call.draft.request, self._random, self._world.drafter.names)
            await tester.attempt(changed(call, request), edge.label, "state", f"body.{dotted(edge.pointer)}")
            await tester.model.check_read(target, _LABEL)
            return
        result = await tester.attempt(call, _LABEL, "state")
        if result.ok:
            await tester.model.check_written(result, field)

    def _forget(self, target: ApiObject) -> None:
        """Stop checking an object whose address is about to be another's."""
        self._objects = [each for each in self._objects if target not in each.lineage()]

    async def _check(self, target: ApiObject) -> None:
        await self._tester.model.check_read(target, _LABEL)
        if self._random.random() < 0.4:
            await self._tester.model.check_listed(target, _LABEL)
