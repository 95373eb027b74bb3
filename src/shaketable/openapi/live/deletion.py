"""Tells a soft delete, which leaves a marked object behind, from a delete that did not happen."""

import re
from typing import Any

from shaketable.openapi.live.objects import ApiObject
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import fields_of, plain_name, unwrapped
from shaketable.openapi.live.world import World
from shaketable.openapi.steps import MISSING, Pointer, value_at

_SAYS_DELETED = re.compile(r"delet|archiv|trash|remov|purg|cancel|discard|retire|revok|terminat|tombstone").search
_IS_STATE = re.compile(r"^(status|state|phase|(is)?(active|enabled|visible|hidden))$").search
_IS_BOOKKEEPING = re.compile(r"updat|modif|chang|access|seen|view|etag|version|revision|^rev$|time|^now$").search


def mark_of_deletion(before: Any, after: Any) -> Pointer | None:
    """The field that shows an object to be deleted or detached: any change that reading and time do not explain."""
    before, after = unwrapped(before), unwrapped(after)
    for pointer, value in fields_of(after, depth=2):
        old, name = value_at(before, pointer), plain_name(pointer[-1])
        if value == old:
            continue
        if _SAYS_DELETED(name) and value:
            return pointer
        is_a_count = type(value) in (int, float) and type(old) in (int, float)
        if old is not MISSING and not is_a_count and not _IS_BOOKKEEPING(name) and not isinstance(value, list):
            return pointer
    return None


def possible_marks(shown: Any) -> list[tuple[Pointer, Any]]:
    """The fields that a soft delete would be likely to change, with their values."""
    fields = [(pointer, value, plain_name(pointer[-1])) for pointer, value in fields_of(shown, depth=2)]
    return [(pointer, value) for pointer, value, name in fields if _SAYS_DELETED(name) or _IS_STATE(name)]


def is_still_there(world: World, target: ApiObject, before: Sent, read: Sent) -> bool:
    """Whether a read after the delete shows the object just as `before` did. Its id may since have been used again."""
    if not read.reply.ok or not read.reply.json or not is_same_object(world, target, before, read.reply.json):
        return False
    return mark_of_deletion(before.reply.json, read.reply.json) is None


def is_same_object(world: World, target: ApiObject, before: Sent, shown: Any) -> bool:
    """Whether a reply is about an object, which may have been given other texts since it was made."""
    names = world.fresh_name.findall
    of_relatives = {name for each in target.related()[1:] for name in names((each.view or each.made_by).reply.text)}
    own = set(names(before.reply.text)) - of_relatives
    return bool(own & set(names(repr(shown)))) or world.identities.shows(shown, target)
