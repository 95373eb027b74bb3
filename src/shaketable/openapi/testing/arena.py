"""The setting of one resource's races: parents that nothing else touches, and a watch on their counters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, Performed, Scene
from shaketable.openapi.live.recipes import Recipe
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.wording import with_article
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import HasStatus, Symptom
from shaketable.openapi.testing.cases import ApiTester
from shaketable.openapi.testing.counters import Counters
from shaketable.openapi.testing.triage import SuspectedDefect

_USUAL_RIVALS = 4
_MOST_ATTEMPTS = 60


async def arena_of(tester: ApiTester, resource: ApiResource) -> Arena:
    """The resource's arena. One whose objects may be in a bad way is replaced. Raises ObjectUnavailable."""
    arena = tester.arenas.get(resource)
    if arena is None or arena.is_spoiled:
        arena = tester.arenas[resource] = Arena(tester, resource)
        await arena.open()
    return arena


class Arena:
    """Runs the races of one resource. `operation` and `label` are those of the current case."""

    operation: ApiOperation

    def __init__(self, tester: ApiTester, resource: ApiResource) -> None:
        self.tester, self.resource, self._world = tester, resource, tester.world
        self.rivals = max(2, tester.limits.concurrency or _USUAL_RIVALS)
        self.label, self.turn = "", 0
        self.scene: Scene = {}
        self.is_spoiled = True
        self._counters = Counters(tester, [])
        self._recipe = Recipe()
        self._refers = True
        self._turns: Counter[tuple[str, str]] = Counter()
        self._attempts = 0

    async def open(self) -> None:
        """Make the parents, and learn from a create and a delete alone which of their fields come back."""
        world, maker = self._world, self._world.maker_of(self.resource)
        if maker is None:
            raise ObjectUnavailable(f"no call has made {with_article(self.resource.name)}")
        self.tester.kept[Arena, self.resource] = self.scene
        self._recipe = self._with_references(maker)
        first = await world.perform(await world.prepare(maker, self.scene, self._recipe), "set-up")
        if not first.made:
            self._recipe = world.recipe(maker)
        target = first.made or await world.make(self.resource, self.scene)
        watched = [each for each in target.scene().values() if each is not target]
        if watched and self.tester.is_reached(self.resource.delete):
            await world.delete(target, "set-up")
            self._counters = Counters(self.tester, watched)
            await self._counters.learn(self.make)
        self.is_spoiled = False

    @property
    def has_counters(self) -> bool:
        return self._counters.has_any

    @property
    def likeness(self) -> str:
        """What makes two winners the same finding as a counter that their race has spoiled."""
        return f"{self.operation.id} when {self.label}"

    def begin(self, operation: ApiOperation, label: str) -> None:
        """Begin an attempt. Every second one of a case has references, and the first does not, for a shorter proof."""
        self.operation, self.label = operation, label
        self.turn = self._turns[operation.id, label]
        self._refers = self.turn % 2 == 1
        self._turns[operation.id, label] += 1

    def _with_references(self, operation: ApiOperation) -> Recipe:
        """An object that is referred to may count its referrers, as a parent counts its children."""
        references = self.tester.graph.references.get(operation.id, ())
        usable = [
            each for each in references if each.resource is not self.resource and self._world.maker_of(each.resource)
        ]
        return self._world.recipe(operation).with_fields(*(str(each.pointer[0]) for each in usable if each.pointer))

    async def make(self) -> ApiObject:
        maker = self._world.maker_of(self.resource)
        assert maker
        result = await self._world.perform(await self.prepare(maker), "set-up")
        return result.made or await self._world.make(self.resource, self.scene)

    async def prepare(self, operation: ApiOperation, target: ApiObject | None = None) -> ObjectCall:
        recipe = self._recipe if self._refers and operation is self._world.maker_of(self.resource) else None
        if target is None:
            return await self._world.prepare(operation, self.scene, recipe)
        return await self._world.prepare(operation, {**self.scene, **target.scene()})

    async def read(self, target: ApiObject) -> Sent | None:
        await self._world.patience.settle()
        read = await self._world.read(target)
        return read if read and read.reply.ok else None

    async def race(self, calls: Sequence[ObjectCall]) -> list[Performed]:
        await self._world.patience.settle()
        results = await self._world.perform_together([changed(each, label=self.label) for each in calls])
        replies = [each.sent.reply for each in results if each.sent.encoded]
        overlapped = any(a is not b and a.start_s <= b.start_s < a.end_s for a in replies for b in replies)
        failed = any(each.sent.is_failure for each in results)
        self.tester.record_case(self.operation, "concurrency", self.label, failed=failed, overlapped=overlapped)
        return results

    def settle(self) -> None:
        """Note that the current case has nothing to show on this service."""
        self.tester.settled_races.add((self.operation.id, self.label))

    async def accuse(self, suspicion: SuspectedDefect, habit: str) -> bool:
        """Report a suspicion. Returns false if the calls do the same in turn, which is then the service's `habit`."""
        triage = self.tester.triage
        if suspicion.cause in self.tester.habits:
            return False
        blamed = await triage.control(suspicion)
        if blamed == "design":
            self.tester.habits.add(suspicion.cause)
            self._world.tell(self.resource, habit)
        elif blamed == "race":
            await triage.take(replace(suspicion, needs_race=True))
        return blamed != "design"

    async def check_no_orphan(self, child: ApiObject, delete: Sent) -> None:
        """A child that has no address without its parent shows again when the parent's name is used again."""
        parent = child.parent
        assert parent
        await self.tester.model.check_read(child, self.label)
        if self._world.fresh_name.search(str(parent.key_value(parent.resource.keys[-1])).lower()):
            maker = self._world.service.api.operations[parent.made_by.request.operation]
            draft = parent.made_by.draft
            call = ObjectCall(maker, "create", parent.resource, draft, parent.parent, parent.refers_to)
            successor = (await self._world.perform(changed(call, needs=(*draft.needs, delete)), "check")).made
            if successor:
                child.revealed_by = successor.made_by
                await self.tester.model.check_read(child, self.label)
                await self._world.delete(successor, "clean-up")

    async def clear(
        self, results: Sequence[Performed], target: ApiObject | None = None, *, is_judged: bool = True
    ) -> None:
        """Delete what an attempt has made, and check the parents' counters."""
        made = [*filter(None, [target, target.guard])] if target else [each.made for each in results if each.made]
        done = [each.sent for each in results]
        symptoms: list[Symptom] = []
        for each in made:
            if each.is_alive and self.tester.is_reached(each.resource.delete):
                await self._world.delete(each, "clean-up")
            if each.deleted_by is None:
                is_judged = False
                continue
            done += [each.made_by, each.deleted_by]
            deletes = [rival for rival in each.deleted_by.rivals if rival.request.method == "DELETE"]
            symptoms.append(HasStatus(tuple(sent.number for sent in deletes or [each.deleted_by]), "2xx"))
        may_have_made_more = target is None and any(each.sent.is_failure for each in results)
        if results and made and is_judged and not may_have_made_more:
            if not await self._counters.check(self.label, self.likeness, done, symptoms):
                self._attempts = _MOST_ATTEMPTS
                self.settle()
        else:
            await self._counters.start_again()
        self._attempts += 1
        self.is_spoiled = self._attempts >= _MOST_ATTEMPTS
