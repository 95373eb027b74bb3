"""Takes one object of each resource through its life, and checks the model at every turn."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from shaketable.openapi.live.cleaning import remove
from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, without
from shaketable.openapi.live.trees import dotted
from shaketable.openapi.live.wording import with_article
from shaketable.openapi.resources.graph import ApiResource, ResourceGraph
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.testing.cases import ApiTester, PlannedCase
from shaketable.openapi.values.names import may_identify

_MOST_FIELDS = 3
_MOST_REFUSALS = 4
_MOST_CHILDREN = 6


def lifecycle_cases(graph: ResourceGraph) -> Iterator[PlannedCase]:
    for resource in graph.resources.values():
        own = (*resource.creates, *resource.updates, resource.delete, resource.read, resource.listing)
        tested = next((each for each in own if each and each.id in graph.tested), None)
        if tested:
            yield PlannedCase(
                tested, "state", f"{with_article(resource.name)} goes through its life", partial(_live, resource)
            )


async def _live(resource: ApiResource, tester: ApiTester) -> None:
    world, model, name = tester.world, tester.model, resource.name
    maker = world.maker_of(resource)
    if maker is None:
        return
    if resource.parent:
        await world.get(resource.parent, tester.learner.scene)
    create = await world.prepare(maker, without(tester.learner.scene, resource))
    target = (await tester.attempt(create, f"{with_article(name)} is made", "state")).made
    if target is None or not target.keys:
        return
    await model.check_read(target, f"{with_article(name)} is made and then read")
    await model.check_listed(target, f"{with_article(name)} is made and then listed")
    twin = await tester.attempt(same_name(tester, create, target), "its name is in use", "state")
    if twin.made and twin.made.address() != target.address():
        await world.delete(twin.made, "clean-up")
    await _change(tester, target)
    for update in [each for each in resource.updates if tester.model.writable.get(each.id)]:
        # An edge value that is accepted could spoil the object for the rest of its life.
        await _refuse_changes(tester, update, await world.make(resource, without(target.scene(), resource)))
    children = await _add_children(tester, target)
    await model.check_read(target, f"{with_article(name)} is changed and read again later")
    if not await _delete(tester, target):
        return
    await model.check_read(target, f"{with_article(name)} is deleted and then read")
    await model.check_listed(target, f"{with_article(name)} is deleted and then listed")
    for child in children:
        await model.check_read(child, f"the parent of {with_article(child.resource.name)} is deleted")
    again = await tester.attempt(same_name(tester, create, target), "its name is used again after a delete", "state")
    if again.made:
        await model.check_read(again.made, "its name is used again after a delete")
        for child in children:  # They have an address again if their parent is addressed by its name.
            child.revealed_by = again.sent
            await model.check_read(child, f"the name of a deleted {name} is used again")


def same_name(tester: ApiTester, create: ObjectCall, earlier: ApiObject) -> ObjectCall:
    """A create with the identifying fields of an earlier one, and new texts in the others."""
    request, world = create.draft.request, tester.world
    body = request.body
    if isinstance(body, dict) and any(map(may_identify, body)):
        is_text = {name: isinstance(value, str) and world.fresh_name.fullmatch(value) for name, value in body.items()}
        body = body | {name: world.drafter.names.next() for name in body if is_text[name] and not may_identify(name)}
    needs = (*create.draft.needs, earlier.made_by, *filter(None, [earlier.deleted_by]))
    return changed(create, replace(request, body=body), needs=needs)


async def _change(tester: ApiTester, target: ApiObject) -> None:
    for update in filter(tester.is_reached, target.resource.updates):
        for field in tester.text_fields(update, target)[:_MOST_FIELDS]:
            result = await tester.attempt(await tester.writing(update, target, field), f"`{field}` is changed", "state")
            if result.ok:
                await tester.model.check_written(result, field)


async def _refuse_changes(tester: ApiTester, update: ApiOperation, target: ApiObject) -> None:
    """Send new texts beside one value that is likely to be refused, and see whether the texts are stored anyway."""
    world, fields = tester.world, tester.model.writable[update.id]
    edges = tester.edges_of(update)
    # A value of the right type gets past the parser, to where the service may already have stored something.
    likely = [each for each in edges if each.place == "body" and each.pointer and each.family != "wrong-type"]
    likely = [each for each in likely if each.is_invalid or each.family in ("empty", "unknown-id")]
    by_field = {each.pointer[0]: each for each in sorted(likely, key=lambda each: each.is_invalid)}
    for edge in list(by_field.values())[:_MOST_REFUSALS]:
        call = await world.prepare(update, target.scene(), world.recipe(update).with_fields(*fields), "update")
        request = edge.apply(call.draft.request, tester.random, world.drafter.names)
        result = await tester.attempt(changed(call, request), edge.label, "input", f"body.{dotted(edge.pointer)}")
        if result.sent.reply.is_a("4xx"):
            await tester.model.check_read(target, edge.label)


async def _add_children(tester: ApiTester, parent: ApiObject) -> list[ApiObject]:
    world, scene = tester.world, parent.scene()
    for resource in world.roles.children_of(parent.resource)[:_MOST_CHILDREN]:
        if tester.is_reached(resource.read):
            with suppress(ObjectUnavailable):
                await world.read(await world.get(resource, scene), "set-up")
    return [each for each in parent.children if each.view]


async def _delete(tester: ApiTester, target: ApiObject) -> bool:
    if not tester.is_reached(target.resource.delete):
        return False
    result = await tester.world.delete(target)
    if result and not result.ok:
        for each in (target, *target.children):
            await tester.model.check_read(each, f"the delete of {with_article(target.resource.name)} is refused")
        await remove(tester.world, target)
    return target.deleted_by is not None
