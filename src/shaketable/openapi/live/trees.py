"""Finds and changes fields in JSON trees."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from shaketable.openapi.steps import MISSING, Pointer

_LEAST_DIGITS = 9
_LEAST_RANDOM_LENGTH = 32  # That of a UUID.
_ENVELOPES = ("data", "result", "item", "payload")


def fields_of(tree: Any, depth: int = 3) -> Iterator[tuple[Pointer, Any]]:
    """Each field that is not itself an object, with its place, the shallowest first. Lists are not entered."""
    waiting: deque[tuple[Pointer, Any]] = deque([((), tree)])
    while waiting:
        pointer, value = waiting.popleft()
        if not isinstance(value, dict):
            if pointer:
                yield pointer, value
        elif len(pointer) < depth:
            waiting.extend(((*pointer, name), item) for name, item in value.items())


def plain_name(name: object) -> str:
    """A name without its case and separators, so that `dueDate`, `due_date` and `Due Date` are equal."""
    return "".join(filter(str.isalnum, str(name).lower()))


def field_named(tree: Any, name: str) -> Pointer | None:
    """The place of the shallowest field of that name that holds a text or a number."""
    wanted = plain_name(name)
    for pointer, value in fields_of(tree):
        if plain_name(pointer[-1]) == wanted and is_key_value(value):
            return pointer
    return None


def is_key_value(value: Any) -> bool:
    """Whether a value could identify an object in a path."""
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def is_unguessable(value: Any, token: str) -> bool:
    """Whether no object that the run did not make can have this key by chance."""
    text = str(value)
    is_far = text.isdecimal() and len(text) >= _LEAST_DIGITS
    return is_far or len(text) >= _LEAST_RANDOM_LENGTH or token in text.lower()


def with_value(tree: Any, pointer: Pointer, value: Any) -> Any:
    """A copy of a tree with a value at a place, or without that field if the value is MISSING."""
    if not pointer:
        return value
    first, rest = pointer[0], pointer[1:]
    if isinstance(tree, list) and isinstance(first, int) and first < len(tree):
        return [*tree[:first], with_value(tree[first], rest, value), *tree[first + 1 :]]
    fields = dict(tree) if isinstance(tree, dict) else {}
    fields[first] = with_value(fields.get(first), rest, value)
    return {name: item for name, item in fields.items() if item is not MISSING}


def dotted(pointer: Pointer) -> str:
    return ".".join(map(str, pointer))


def unwrapped(reply: Any) -> Any:
    """The object in a reply that may have an envelope, such as {"data": {...}}."""
    if not isinstance(reply, dict) or "id" in reply:
        return reply
    inner = [
        value for name, value in reply.items() if isinstance(value, dict) and (name in _ENVELOPES or len(reply) == 1)
    ]
    return inner[0] if inner else reply
