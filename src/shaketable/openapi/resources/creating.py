"""Tells the calls that make an object from those that act on one, search, or join two that exist."""

from shaketable.openapi.resources.fields import body_of, fields_of, path_schema, type_of
from shaketable.openapi.resources.names import ID_WORDS, is_plural, split_name, title_words, words_of
from shaketable.openapi.resources.paths import SLOT, Shape, parsed
from shaketable.openapi.spec.api import ApiOperation

_CREATING = {"create", "add", "new", "register", "insert", "upload", "make"}
_COPYING = {"fork", "copy", "clone", "duplicate", "generate", "migrate"}
_NOT_CREATING = {"search", "query", "find", "list", "get", "delete", "remove", "update", "replace", "edit", "set"}
_ACTIONS = _NOT_CREATING - {"list", "set"} | {
    *("accept", "activate", "approve", "archive", "batch", "bulk", "cancel", "check", "clear", "close", "disable"),
    *("enable", "execute", "flush", "lock", "login", "logout", "merge", "move", "pin", "publish", "purge", "refresh"),
    *("reject", "rename", "render", "reset", "restart", "restore", "retry", "revoke", "rotate", "send", "start"),
    *("stop", "sync", "transfer", "validate", "verify"),
}


def says_create(operation: ApiOperation) -> bool:
    return "201" in operation.statuses or bool(title_words(operation) & _CREATING)


def is_copy(operation: ApiOperation) -> bool:
    """Whether its path says that it makes an object from another."""
    return operation.method == "POST" and bool(_COPYING.intersection(parsed(operation.path).shape[-1:]))


def collection_filled_by(operation: ApiOperation) -> Shape:
    """The shape of the collection to which the call may add one object. It is empty if the call adds none."""
    path = parsed(operation.path)
    shape = path.shape
    if operation.method not in ("POST", "PUT") or not shape or shape[-1] == SLOT:
        return ()
    if "array" in (type_of(operation.reply), type_of(body_of(operation))):
        return ()
    if shape[-1] in ("new", "create", "add") and shape[-2:-1] != (SLOT,):
        return shape[:-1]
    if _ACTIONS.intersection(words_of(path.texts[-1])) and not is_plural(path.texts[-1]):
        return ()
    verbs = title_words(operation) - set("_".join(shape).split("_"))
    if verbs & _NOT_CREATING and not verbs & _CREATING:
        return ()
    if operation.method == "PUT" and not says_create(operation):
        return ()
    return shape


def names_things(segment: str) -> bool:
    """Whether a segment is a plural such as `events`, and not an order such as `addFollowers`."""
    words = words_of(segment)
    return is_plural(segment) and words[0] not in {*_CREATING, *_NOT_CREATING, *_ACTIONS, "apply", "change"}


def joins_existing(operation: ApiOperation, noun: str) -> bool:
    """Whether its body names an object that exists, as when `POST /teams/{id}/users` takes a `user_id`."""
    fields = fields_of(body_of(operation))
    names = [split_name(name) for name, schema in fields.items() if type_of(schema) != "object"]
    if any(thing == noun and attribute in ID_WORDS for thing, attribute in names):
        return True
    return bool(fields) and len(names) == len(fields) and all(_is_identity(*name, noun) for name in names)


def _is_identity(thing: str, attribute: str, noun: str) -> bool:
    return thing == noun or (not thing and attribute in ID_WORDS)


def is_upsert(operation: ApiOperation) -> bool:
    """Whether it makes an object at its own path, under a name that the caller is free to choose."""
    path = parsed(operation.path)
    if path.shape[-1:] != (SLOT,):
        return False
    # A number or one of a few words that the run chose might be the key of an object that was there before.
    key = path_schema(operation, path.texts[-1])
    if type_of(key) not in ("string", "") or "enum" in key or "const" in key:
        return False
    says_update = "update" in title_words(operation)
    if operation.method == "POST":
        return says_create(operation) and not says_update
    takes_an_id = split_name(path.texts[-1])[1] in ID_WORDS
    return operation.method == "PUT" and (says_create(operation) or not (says_update and takes_an_id))
