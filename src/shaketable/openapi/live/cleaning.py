"""Removes the objects that the run made."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from shaketable.openapi.live.objects import ApiObject, ObjectUnavailable
from shaketable.openapi.live.world import World


async def remove(world: World, target: ApiObject) -> None:
    """Delete an object. If the service refuses, it may want the children to go first."""
    if await _delete(world, target):
        return
    children = [each for each in target.descendants() if each.is_alive]
    for each in children:
        await _delete(world, each)
    if children and await _delete(world, target):
        world.ownership.note_that_children_go_first()
    elif not any(each.is_alive and target in each.related() for each in world.ownership.standing if each is not target):
        world.ownership.note_refusal(target)


async def remove_all(world: World, *, keep: Collection[ApiObject] = ()) -> None:
    """Delete the objects that stand, the newest first. Those that remain stay in the journal."""
    for each in reversed(list(world.ownership.standing)):
        if each not in keep and each in world.ownership.standing:
            await remove(world, each)


def with_relatives(objects: Iterable[ApiObject]) -> set[ApiObject]:
    return {relative for each in objects for relative in each.scene().values()}


async def _delete(world: World, target: ApiObject) -> bool:
    with suppress(ObjectUnavailable):
        result = await world.delete(target, "clean-up")
        if result and result.sent.reply.is_a("gone"):
            world.ownership.note_gone(target)
        return result is not None and (result.ok or result.sent.reply.is_a("gone"))
    return False
