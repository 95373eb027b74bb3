"""Makes calls about real objects, after making the objects that each call needs."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from time import monotonic

from shaketable.openapi.events import Purpose
from shaketable.openapi.live.drafting import Drafter
from shaketable.openapi.live.identity import Identities, fresh_name_pattern
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, Performed, Role, Scene, without
from shaketable.openapi.live.ownership import Ownership
from shaketable.openapi.live.patience import ReadLag
from shaketable.openapi.live.recipes import Recipe
from shaketable.openapi.live.refused_names import RefusedNames
from shaketable.openapi.live.roles import Roles
from shaketable.openapi.live.sender import Sender, Sent
from shaketable.openapi.live.tracking import ObjectTracker
from shaketable.openapi.live.trees import dotted
from shaketable.openapi.live.wording import outcome, with_article
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import Pointer

_BUSY = (409, 423)
_STARTING_S = 1.5


class World:
    """The service as the run sees it. `tell` is given each fact that the replies teach about a resource."""

    def __init__(
        self,
        service: ApiService,
        sender: Sender,
        random: Random,
        tell: Callable[[ApiResource | None, str], None] = lambda resource, fact: None,
        settle_s: float | None = None,
    ) -> None:
        self.service, self.graph, self.sender, self.random, self.tell = service, service.graph, sender, random, tell
        self.roles = Roles(service.graph)
        self.drafter = Drafter(service, self.roles, random)
        self.fresh_name = fresh_name_pattern(service.token)
        self.identities = Identities(self.fresh_name)
        self.refused_names = RefusedNames(self.identities)
        self.patience = ReadLag(settle_s)
        # The recipe that the service has accepted, for each operation.
        self.recipes: dict[str, Recipe] = {}
        self.ownership = Ownership(service, self.roles, self.drafter, self.identities, self.recipes)
        self.softly_deleted = {each for each in self.graph.resources.values() if each.is_deleted_softly}
        self._tracker = ObjectTracker(self)
        self._waits_for_start: dict[str, bool] = {}
        self._being_made: set[ApiResource] = set()

    def note_lag(self, lag_s: float) -> None:
        self.patience.note_lag(lag_s)
        self.tell(None, "Its reads may lag behind its writes.")

    def note_soft_delete(self, resource: ApiResource, mark: Pointer) -> None:
        self.softly_deleted.add(resource)
        self.tell(resource, f"Its deletes are soft: `{dotted(mark)}` marks a deleted one.")

    def recipe(self, operation: ApiOperation) -> Recipe:
        return self.recipes.get(operation.id, Recipe())

    def maker_of(self, resource: ApiResource) -> ApiOperation | None:
        """The first call that has made an object of the resource."""
        return next((each for each in resource.creates if each.id in self.recipes), None)

    async def get(self, resource: ApiResource, scene: Scene) -> ApiObject:
        """The scene's object of a resource, which is made if there is none. Raises ObjectUnavailable."""
        if resource not in scene:
            scene[resource] = await self.make(resource, scene)
        return scene[resource]

    async def make(self, resource: ApiResource, scene: Scene) -> ApiObject:
        """Make a new object. The scene gains its ancestors, but not the object. Raises ObjectUnavailable."""
        operation = self.maker_of(resource)
        if operation is None or resource in self._being_made:
            raise ObjectUnavailable(f"it needs {with_article(resource.name)}, and no call has made one")
        self._being_made.add(resource)
        try:
            result = await self.perform(await self.prepare(operation, scene), "set-up")
            if not result.made and result.call.subject:
                result = await self.furnish(operation, self.recipe(operation), scene, "set-up") or result
        finally:
            self._being_made.discard(resource)
        if not result.made:
            raise ObjectUnavailable(
                f"it needs {with_article(resource.name)}, and `{operation.id}` gave {outcome(result.sent)}"
            )
        return result.made

    async def guard(self, target: ApiObject) -> None:
        """Before calls that go on after an object's delete, keep its id from going to someone else's new object.

        A database that reuses ids, as SQLite does, takes the highest one plus one. So a later object is enough.
        """
        if target.resource in self.ownership.reuses_ids and target.guard is None:
            target.guard = await self.make(target.resource, without(target.scene(), target.resource))

    async def furnish(
        self, operation: ApiOperation, recipe: Recipe, scene: Scene, purpose: Purpose
    ) -> Performed | None:
        """Give the subject one kind of child after another until the call succeeds, and remember which it took."""
        role, own = self.roles.of(operation)
        known = [each for other in self.recipes.values() for each in other.prerequisites]
        siblings = self.roles.children_of(self.roles.subject_of(operation, role))
        for sibling in sorted(siblings, key=lambda each: each not in known):
            if sibling is own or sibling in scene or not self.maker_of(sibling):
                continue
            furnished = replace(recipe, prerequisites=(*recipe.prerequisites, sibling))
            with suppress(ObjectUnavailable):
                result = await self.perform(await self.prepare(operation, scene, furnished), purpose)
                if result.ok:
                    self.recipes[operation.id] = furnished
                    self.tell(sibling, f"`{operation.id}` needs one to exist.")
                    return result
        return None

    async def prepare(
        self, operation: ApiOperation, scene: Scene, recipe: Recipe | None = None, role: Role | None = None
    ) -> ObjectCall:
        """Write a valid call, after adding to the scene the objects that it needs. Raises ObjectUnavailable."""
        recipe, role = recipe or self.recipe(operation), role or self.roles.of(operation)[0]
        subject = self.roles.subject_of(operation, role)
        if subject:
            scene |= (await self.get(subject, scene)).scene()
        for binding in self.roles.path_bindings(operation, role).values():
            await self.get(binding.resource, scene)
        for resource in recipe.prerequisites:
            await self.get(resource, scene)
        request = self.drafter.blank(operation, recipe)
        for reference in self.drafter.references_in(request) if recipe.attribute is not None else ():
            with suppress(ObjectUnavailable):
                await self.get(reference.resource, scene)
        needs_view = recipe.sends_if_match or bool(self.drafter.repeated_fields(request, role, recipe))
        needs_view = needs_view or any(name.lower() == "if-match" for name in request.headers)
        if subject and needs_view and scene[subject].is_view_stale and scene[subject].is_alive:
            await self.read(scene[subject], "set-up")
        call = self.drafter.about(request, role, recipe, scene)
        self.ownership.refuse_to_litter(call)
        self.ownership.refuse_to_overwrite(call)
        return call

    async def perform(self, call: ObjectCall, purpose: Purpose = "test") -> Performed:
        sent = await self.sender.send(call.draft, purpose)
        if sent.reply.is_a("gone") and not call.draft.tampered and self._may_lag(call):
            await self.patience.settle()
            sent = await self.sender.send(call.draft, purpose)
        elif sent.reply.status in _BUSY and not call.draft.tampered and self._may_be_starting(call):
            await asyncio.sleep(_STARTING_S)
            sent = await self.sender.send(call.draft, purpose)
            self._waits_for_start[call.operation.id] = sent.reply.ok
        return await self._tracker.take(call, sent)

    def _may_be_starting(self, call: ObjectCall) -> bool:
        """Whether the subject may be too new to take a call. Waiting is tried once, and again if it has helped."""
        is_new = call.subject is not None and monotonic() - call.subject.made_by.reply.end_s < _STARTING_S
        return is_new and self._waits_for_start.get(call.operation.id, call.operation.id not in self.recipes)

    async def perform_together(self, calls: Sequence[ObjectCall]) -> list[Performed]:
        all_sent = await self.sender.send_together([each.draft for each in calls], "test")
        # Every object is noted before any further request, which the run's limit might prevent.
        for call, sent in zip(calls, all_sent, strict=True):
            self.ownership.note_create(call, sent)
        return [await self._tracker.take(call, sent) for call, sent in zip(calls, all_sent, strict=True)]

    def reading(self, target: ApiObject) -> ObjectCall | None:
        """The call that reads an object, if there is one."""
        operation = target.resource.read
        if operation is None or not self.graph.may_call(operation) or not target.keys:
            return None
        return self.ownership.call_about(target, operation, "read", self.recipe(operation))

    async def read(self, target: ApiObject, purpose: Purpose = "check") -> Sent | None:
        call = self.reading(target)
        if call is None:
            return None
        sent = await self.sender.send(call.draft, purpose)
        if sent.reply.ok and target.is_alive:
            target.view, target.is_view_stale = sent, False
            if target.texts:  # With a cache in the service, what a later read shows may depend on this one.
                target.history.append(sent)
        return sent

    async def delete(self, target: ApiObject, purpose: Purpose = "test") -> Performed | None:
        operation = target.resource.delete
        if operation is None or not self.graph.may_call(operation) or not target.keys:
            return None
        recipe = replace(self.recipe(operation), prerequisites=())
        return await self.perform(await self.prepare(operation, target.scene(), recipe, "delete"), purpose)

    def _may_lag(self, call: ObjectCall) -> bool:
        """Whether the call's objects exist, but may be too new for the service to find."""
        objects = [each for each in (call.subject, *call.refers_to) if each]
        made_at = max((each.made_by.reply.end_s for each in objects), default=0.0)
        return all(each.is_alive for each in objects) and monotonic() - made_at < self.patience.settling_s
