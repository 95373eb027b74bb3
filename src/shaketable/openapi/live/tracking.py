"""Keeps track of what each call has made, changed, renamed or deleted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shaketable.openapi.live.identity import Verdict, describe
from shaketable.openapi.live.objects import ApiObject, ObjectCall, Performed
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import fields_of, is_key_value
from shaketable.openapi.steps import MISSING, reply_placeholder, value_at
from shaketable.openapi.values.names import may_identify

if TYPE_CHECKING:
    from shaketable.openapi.live.world import World


class ObjectTracker:
    """Brings the world's objects up to date after each call. That may take a read."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._missed: set[str] = set()  # The addresses at which the latest new object was not found.

    async def take(self, call: ObjectCall, sent: Sent) -> Performed:
        if call.operation.is_safe or sent.never_arrived:
            return Performed(call, sent)
        self._world.refused_names.take(sent)
        if not sent.reply.is_a("4xx"):
            _note_change(call, sent)
        elif call.role == "delete" and call.subject and not call.draft.tampered:
            call.subject.history.append(sent)  # A refused delete may have removed some children before it gave up.
        if call.role == "create":
            self._world.ownership.note_create(call, sent)
            return Performed(call, sent, await self._adopt(call, sent))
        subject = call.subject
        if subject and sent.reply.ok and self._world.ownership.addresses(sent, subject):
            if call.role == "delete":
                self._world.ownership.note_delete(subject, sent)
            elif subject.is_alive:
                await self._follow_rename(subject, sent)
            else:
                self._world.ownership.note_possible_return(subject)
        elif subject and sent.reply.ok and call.role == "update":
            self._world.ownership.note_possible_upsert(call, sent)
        return Performed(call, sent)

    async def _adopt(self, call: ObjectCall, sent: Sent) -> ApiObject | None:
        resource = call.resource
        assert resource
        is_inside_ours = call.subject is not None and self._world.ownership.addresses(sent, call.subject)
        is_surely_new = is_inside_ours or self._world.identities.is_new(sent)
        if not sent.reply.ok or not (is_surely_new or self._world.identities.names_sent(sent)):
            return None
        made = ApiObject(resource, call.subject, sent, {}, sent, call.refers_to)
        is_first = self._world.identities.known(call.operation.id) is None
        self._missed.clear()
        pauses = self._world.patience.first_pauses()
        is_identified = await self._world.identities.identify(made, self._verify, pauses, is_surely_new=is_surely_new)
        if made.view and made.view.encoded and made.view.encoded.target in self._missed:
            self._world.note_lag(made.view.reply.start_s - sent.reply.end_s)
        if not is_identified and (resource.item_path or not is_surely_new):
            if call.subject is None and (is_surely_new or not sent.draft.tampered):
                self._world.ownership.note_unremovable(sent)
            if sent.draft.tampered or not is_first or not is_surely_new:
                return None
            self._world.tell(
                resource, f"The id of what `{call.operation.id}` made was not found. Give it under `resources`."
            )
        guess = self._world.identities.known(call.operation.id)
        if is_first and guess and resource.item_path:
            unconfirmed = " No read has confirmed that." if resource.read and made.view is None else ""
            self._world.tell(resource, describe(resource, guess) + unconfirmed)
        self._world.ownership.adopt(made, call)
        return made if made.keys or not resource.item_path else None

    async def _verify(self, made: ApiObject) -> Verdict:
        # Without its address, an object could not be removed, so the run's limits do not stop this read.
        sent = await self._world.read(made, "clean-up" if made.parent is None else "set-up")
        if sent and sent.reply.ok and self._world.identities.shows(sent.reply.json, made):
            return "ours"
        made.view, made.is_view_stale = None, True
        if sent and sent.reply.is_a("gone"):
            self._missed.add(sent.encoded.target if sent.encoded else "")
            return "missing"
        return "another" if sent and sent.reply.ok else "unread"

    async def _follow_rename(self, target: ApiObject, sent: Sent) -> None:
        """Find an object again after a call that may have changed its name."""
        old = target.keys
        for keys in self._new_names(target, sent):
            if target.keys is old:
                before = await self._world.read(target, "clean-up")
                if before is None or before.reply.ok:
                    break
            target.keys, named_by, target.named_by = keys, target.named_by, sent
            after = await self._world.read(target, "clean-up")
            if after and after.reply.ok and self._world.fresh_name.search(after.reply.text.lower()):
                self._world.ownership.note_rename(target)
                return
            target.named_by = named_by
        target.keys = old

    def _new_names(self, target: ApiObject, sent: Sent) -> Iterator[dict[str, object]]:
        if not target.keys or not isinstance(sent.request.body, dict):
            return
        key = target.resource.keys[-1]
        value = target.key_value(key)
        if not self._world.fresh_name.search(str(value).lower()):
            return
        others = target.keys
        guess = self._world.identities.known(target.made_by.request.operation)
        shown = value_at(sent.reply.json, guess[-1].pointer) if guess else MISSING
        if guess and is_key_value(shown) and shown != value:
            yield {**others, key: reply_placeholder(sent.number, guess[-1].pointer)}
        # The key may be made from any field, as a slug is from a title.
        origins = [pointer[-1] for pointer, text in fields_of(target.named_by.request.body) if text == value]
        for name, text in sent.request.body.items():
            if (may_identify(name) or name in origins) and text != value and self._world.fresh_name.search(str(text)):
                yield {**others, key: text}


def _note_change(call: ObjectCall, sent: Sent) -> None:
    """Add a call that may have had an effect to the histories, and forget what it may have made untrue."""
    for relative in {id(each.history): each for each in (call.subject, *call.refers_to) if each}.values():
        relative.history.append(sent)
    subject = call.subject
    if subject is None:
        return
    for each in subject.lineage():
        each.is_view_stale = True
    if call.role == "create":
        return
    subject.is_changed = True
    subject.linked_to.update(call.refers_to)
    is_plain = sent.reply.ok and not call.draft.tampered
    if not (is_plain and call.role == "update" and call.operation.method == "PATCH"):
        subject.texts.clear()
    elif isinstance(sent.request.body, dict):
        subject.texts = {name: each for name, each in subject.texts.items() if name not in sent.request.body}
    if call.role == "other" or not is_plain:
        subject.is_certain = False
    *_, root = subject.lineage()
    unaffected = set(subject.lineage())
    for each in root.descendants():
        if each not in unaffected and (each.resource is not subject.resource or call.role == "other"):
            each.is_certain, each.is_view_stale = False, True
            each.texts.clear()
