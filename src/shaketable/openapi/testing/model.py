"""What holds for any resource, checked by reading back.

What was made can be read and is listed, what was changed stays changed, what was deleted stays gone and so do its
children, and a refused call changes nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from shaketable.openapi.live.deletion import is_same_object, is_still_there, mark_of_deletion, possible_marks
from shaketable.openapi.live.objects import AcknowledgedText, ApiObject, Performed
from shaketable.openapi.live.paging import Pages, has_filters, read_pages
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import dotted, field_named, fields_of
from shaketable.openapi.live.wording import outcome, with_article
from shaketable.openapi.live.world import World
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.steps import HasStatus, HasValue, IsListed, Symptom, value_at
from shaketable.openapi.testing.triage import ApiTriage, SuspectedDefect

_Look = Callable[[], Awaitable[SuspectedDefect | None]]


class ResourceModel:
    """Checks objects against what the run knows of them, and learns the service's habits before it accuses it."""

    def __init__(self, world: World, triage: ApiTriage) -> None:
        self._world, self._triage = world, triage
        # The resources whose list has shown an object of the run's, and the text fields that each update has changed.
        self._listed: set[ApiResource] = set()
        self.writable: dict[str, list[str]] = {}
        self._waited_out: set[str] = set()

    async def check_read(self, target: ApiObject, label: str) -> None:
        """Read an object, which may be deleted."""
        before = target.view or target.made_by
        await self._judge(partial(self._look_at, target, before, label))

    async def check_listed(self, target: ApiObject, label: str) -> None:
        if target.keys and (not target.parent or target.parent.is_alive):
            await self._judge(partial(self._look_in_list, target, label))

    async def check_written(self, update: Performed, field: str) -> None:
        """Check a text that an accepted update has sent. A service may ignore a field, unless it says otherwise."""
        target, sent, operation = update.call.subject, update.sent, update.call.operation.id
        assert target
        text, place = sent.request.body[field], field_named(sent.reply.json, field)
        is_echoed = place is not None and value_at(sent.reply.json, place) == text
        if is_echoed or field in self.writable.get(operation, ()):
            target.texts[field] = AcknowledgedText(text, sent)
        await self.check_read(target, "a valid update is read back")
        view = target.view.reply.json if target.view else None
        place = field_named(view, field)
        if place and value_at(view, place) == text:
            target.texts[field] = AcknowledgedText(text, sent)
            if field not in self.writable.setdefault(operation, []):
                self.writable[operation].append(field)

    async def check_no_refused_item(self, sibling: ApiObject) -> None:
        """Look in the list that has this object for one that a refused create has made."""
        pages = await self._pages(sibling, lambda item: False)
        for item in pages.items() if pages else ():
            found = self._world.refused_names.find_in(item)
            if pages and pages.place is not None and found:
                pointer, text, refused = found
                listed = IsListed(tuple(each.number for each in pages.sent), pages.place, pointer, text, listed=True)
                await self._triage.take(_refusal_had_effect(refused, pages.sent, listed, "its list has the new object"))

    async def _judge(self, look: _Look) -> None:
        """Look until all is well or the patience is used up. The same doubt gets the whole wait only once."""
        patience, began_s = self._world.patience, monotonic()
        suspicion = await look()
        if suspicion is None:
            return
        is_repeat = suspicion.cause in self._waited_out
        for pause_s in patience.pauses(2 * patience.lag_s if is_repeat else None):
            await asyncio.sleep(pause_s)
            looked_s = monotonic()
            suspicion = await look()
            if suspicion is None:
                self._world.note_lag(looked_s - began_s)
                return
        self._waited_out.add(suspicion.cause)
        await self._triage.take(suspicion)

    async def _look_at(self, target: ApiObject, before: Sent, label: str) -> SuspectedDefect | None:
        read = await self._world.read(target)
        if read is None:
            return None
        if not target.is_alive:
            return self._judge_deleted(target, before, read, label)
        if read.reply.is_a("gone") and target.must_exist and self._world.sender.successes[read.request.operation]:
            made, name = target.made_by, target.resource.name
            symptoms = [HasStatus((made.number,), "2xx"), HasStatus((read.number,), "gone")]
            detail = f"the {name} was made and not deleted, but reading it gives {outcome(read)}"
            return _by_read("lost", f"{with_article(name)} cannot be read", label, detail, [made, read], symptoms, made)
        if not read.reply.ok:
            return None
        target.is_certain = True
        if found := self._world.refused_names.find_in(read.reply.json):
            pointer, text, refused = found
            shown = HasValue(read.number, pointer, text, equals=True)
            await self._triage.take(_refusal_had_effect(refused, [read], shown, f"`{dotted(pointer)}` has its value"))
        return self._judge_texts(target, read, label)

    def _judge_texts(self, target: ApiObject, read: Sent, label: str) -> SuspectedDefect | None:
        for field, text in target.texts.items():
            pointer = next((at for at, _ in fields_of(read.reply.json, depth=2) if at[-1] == field), None)
            if pointer is None or field in target.resource.ignore_fields:
                continue
            shown = value_at(read.reply.json, pointer)
            if text.value not in str(shown).lower() and shown != text.value:
                symptoms: list[Symptom] = [
                    HasStatus((text.by.number,), "2xx"),
                    HasValue(read.number, pointer, text.value, False),
                ]
                detail = f"`{field}` was acknowledged as {text.value!r}, but is {shown!r}"
                later = [each.request for each in target.history if each.number > text.by.number]
                changes = [each.operation for each in later if each.method != "GET"]
                detail += f" after a later call of `{changes[-1]}`" if changes else ""
                cause = f"a change by {text.by.request.operation} is gone"
                return _by_read("lost", cause, label, detail, [text.by, read], symptoms, text.by)
        return None

    def _judge_deleted(self, target: ApiObject, before: Sent, read: Sent, label: str) -> SuspectedDefect | None:
        deleted = next(each for each in target.lineage() if each.deleted_by)
        delete, name = deleted.deleted_by, target.resource.name
        assert delete
        if not is_still_there(self._world, target, before, read):
            mark = mark_of_deletion(before.reply.json, read.reply.json) if read.reply.ok else None
            if mark and deleted is target:
                self._world.note_soft_delete(target.resource, mark)
            return None
        if delete.reply.status == 202 or deleted.resource in self._world.softly_deleted:
            return None
        symptoms: list[Symptom] = [HasStatus((delete.number,), "2xx"), HasStatus((read.number,), "2xx")]
        symptoms += [HasValue(read.number, *each, equals=True) for each in possible_marks(read.reply.json)]
        what = f"the {name}" if deleted is target else f"its {name}"
        detail = f"the delete of the {deleted.resource.name} succeeded, but {what} can still be read, unchanged"
        cause = f"{with_article(name)} outlives {delete.request.operation}"
        essential = [target.made_by, delete, *filter(None, [target.revealed_by]), read]
        suspicion = _by_read("not-deleted", cause, label, detail, essential, symptoms, delete)
        if deleted is not target:
            self._world.ownership.note_orphan(target)
        if deleted is not target or delete.rivals:
            return suspicion
        # A soft delete that leaves no mark looks the same, and is then the design of all the resources.
        remedy = "If that is by design, give the resource `soft_delete: true`"
        return replace(suspicion, detail=f"{detail}. {remedy}", likeness="a deleted object can be read")

    async def _look_in_list(self, target: ApiObject, label: str) -> SuspectedDefect | None:
        resource = target.resource
        key = self._world.identities.place_in_list(target, resource.keys[-1])
        if key is None:
            return None
        last_key = resource.keys[-1]
        value = target.key_value(last_key)

        def is_it(item: Any) -> bool:
            return bool(value_at(item, key) == value)

        pages = await self._pages(target, is_it)
        if pages is None or pages.place is None:
            return None
        item = next(filter(is_it, pages.items()), None)
        is_listed = IsListed(tuple(each.number for each in pages.sent), pages.place, key, target.keys[last_key], True)
        if target.deleted_by:
            return self._judge_deleted_item(target, item, pages, is_listed, label)
        if item is not None:
            self._listed.add(resource)
            return None
        assert resource.listing
        shows_key = all(isinstance(each, dict) and key[0] in each for each in pages.items())
        may_hide = has_filters(resource.listing) and (target.is_changed or resource not in self._listed)
        if not pages.is_whole or not shows_key or may_hide or not target.must_exist:
            return None
        made = target.made_by
        symptoms: list[Symptom] = [HasStatus((made.number,), "2xx"), replace(is_listed, listed=False)]
        detail = f"the {resource.name} was made, but `{resource.listing.id}` does not list it"
        return _by_read(
            "lost", f"{with_article(resource.name)} is not listed", label, detail, [made, *pages.sent], symptoms, made
        )

    def _judge_deleted_item(
        self, target: ApiObject, item: Any, pages: Pages, is_listed: IsListed, label: str
    ) -> SuspectedDefect | None:
        resource, delete = target.resource, target.deleted_by
        assert delete and resource.listing
        if item is None or delete.reply.status == 202 or resource in self._world.softly_deleted:
            return None
        if mark := mark_of_deletion((target.view or target.made_by).reply.json, item):
            self._world.note_soft_delete(resource, mark)
            return None
        if not is_same_object(self._world, target, target.view or target.made_by, item):
            return None
        symptoms: list[Symptom] = [HasStatus((delete.number,), "2xx"), is_listed]
        detail = f"the delete of the {resource.name} succeeded, but `{resource.listing.id}` still lists it"
        cause = f"{with_article(resource.name)} outlives {delete.request.operation}"
        return _by_read("not-deleted", cause, label, detail, [delete, *pages.sent], symptoms, delete)

    async def _pages(self, sibling: ApiObject, is_wanted: Callable[[Any], bool]) -> Pages | None:
        """Read the list that mirrors the call that made an object."""
        world, resource = self._world, sibling.resource
        listing = resource.listing
        if (
            not listing
            or listing.id not in world.recipes
            or sibling.made_by.request.operation != resource.creates[0].id
        ):
            return None
        call = world.ownership.call_about(sibling, listing, "list", world.recipe(listing))
        return await read_pages(world.sender, listing, call.draft, is_wanted) if call else None


def _by_read(
    kind: str,
    cause: str,
    label: str,
    detail: str,
    essential: Sequence[Sent],
    symptoms: Sequence[Symptom],
    culprit: Sent,
) -> SuspectedDefect:
    return SuspectedDefect(
        kind, cause, label, detail, essential, symptoms, culprit, is_certain=False, rests_on_read=True
    )


def _refusal_had_effect(refused: Sent, reads: Sequence[Sent], shown: Symptom, effect: str) -> SuspectedDefect:
    return SuspectedDefect(
        "corrupted",
        f"a refusal by {refused.request.operation} had an effect",
        refused.draft.label,
        f"the call was refused with {outcome(refused)[:120]}, but {effect}",
        [refused, *reads],
        [HasStatus((refused.number,), "4xx"), shown],
        refused,
    )
