"""Unusual values for any field: none, another type, another choice, or an unusual list or object."""

from collections.abc import Iterator
from typing import Any

from shaketable.core.description.bounds import Bounds
from shaketable.openapi.steps import FILE, MISSING
from shaketable.openapi.values import schemas
from shaketable.openapi.values.edge_numbers import edge_numbers
from shaketable.openapi.values.edge_texts import edge_texts
from shaketable.openapi.values.edge_values import EdgeValue, UsualValues
from shaketable.openapi.values.fields import RequestField
from shaketable.openapi.values.hints import CONTACTED, kind_of_text
from shaketable.openapi.values.names import is_widening
from shaketable.openapi.values.valid import UNUSED_IDS, is_file

_MOST_CHOICES = 12
_LONG_LIST = 101
# A proof is copied and stored by recursive code, which must be able to follow this depth.
_NESTING = 64


def edge_values(field: RequestField) -> Iterator[EdgeValue]:
    """All the unusual values for a field."""
    kind = schemas.type_of(field.schema)
    yield from _missing(field)
    if field.is_typed:
        yield from _wrong_types(field, kind)
    if schemas.choices_of(field.schema):
        yield from _choices(field)
    elif field.place == "body" and field.pointer and not field.is_typed and is_file(field.schema):
        yield EdgeValue("is an empty file", "empty", 0, {FILE: ""})
        yield EdgeValue("is a file that is not text", "nul", 2, lambda usual: {FILE: f"{usual.name()}\0\ud800"})
        yield EdgeValue("is not a file", "wrong-type", 0, UsualValues.name)
    elif kind == "string":
        yield from edge_texts(field)
    elif kind in ("integer", "number"):
        yield from edge_numbers(field)
    elif kind == "boolean":
        yield from _booleans(field)
    elif kind == "array":
        yield from _lists(field)
    elif kind == "object" and field.place == "body":
        yield from _objects(field)
    if field.place == "query" and field.parent is None and kind != "array":
        yield EdgeValue("is given twice", "repeated", 3, lambda usual: [usual.value(), usual.value()])


def _missing(field: RequestField) -> Iterator[EdgeValue]:
    is_item = bool(field.pointer) and isinstance(field.pointer[-1], int)
    is_needed = field.is_required and "default" not in field.schema
    # Without one of its parameters, a call may act on a whole collection.
    may_be_absent = field.place == "body" or (field.place != "path" and field.is_safe)
    if field.is_required and field.pointer and may_be_absent:
        yield EdgeValue("is absent", "absent", 0, lambda usual: MISSING, is_needed)
    if field.is_typed:
        is_refused = "type" in field.schema and field.schema["type"] != "null" and not field.schema.get("nullable")
        if is_item:
            yield EdgeValue("is null", "null-item", 0, None, is_refused)
        else:
            yield EdgeValue("is null", "null", 1, None, is_refused and is_needed and bool(field.pointer))


def _wrong_types(field: RequestField, kind: str) -> Iterator[EdgeValue]:
    is_declared = "type" in field.schema
    if kind != "object":
        yield EdgeValue("is an object", "wrong-type", 2, lambda usual: {usual.name(): usual.name()}, is_declared)
    if kind != "array":
        yield EdgeValue("is a list", "wrong-type", 3, lambda usual: [usual.value(), usual.value()], is_declared)
    # A number is a valid way to write a host's address.
    if kind in ("string", "object", "array") and kind_of_text(field.schema, field.name) not in CONTACTED:
        number = UNUSED_IDS[1] if field.is_guarded or not schemas.is_amount(field.schema, field.name) else 2
        yield EdgeValue("is a number", "wrong-type", 3, number, is_declared and kind == "object")
    if kind in ("object", "array"):
        yield EdgeValue("is text", "wrong-type", 2, UsualValues.name, is_declared and kind == "object")


def _choices(field: RequestField) -> Iterator[EdgeValue]:
    choices = schemas.choices_of(field.schema)
    if all(type(each) in (int, float) for each in choices):
        stranger = max(*choices, UNUSED_IDS[1] if field.is_guarded else 0) + 1
        yield EdgeValue("is not one of its choices", "bad-enum", 0, stranger, True)
    else:
        yield EdgeValue("is not one of its choices", "bad-enum", 0, UsualValues.name, True)
    if "" not in choices and (field.place == "body" or (field.place != "path" and not field.is_guarded)):
        yield EdgeValue("is empty", "empty", 2, "")
    if not field.is_guarded and len(choices) > 1:
        for each in {repr(each): each for each in choices[:_MOST_CHOICES]}.values():
            yield EdgeValue(f"is {each!r}", "choice", 1, each)


def _booleans(field: RequestField) -> Iterator[EdgeValue]:
    if field.is_safe or not (field.is_guarded or is_widening(field.name)):
        yield EdgeValue("is true", "switch", 1, True)
        # Many servers read any word as true.
        yield EdgeValue("is neither true nor false", "wrong-type", 3, UsualValues.name, "type" in field.schema)
        yield EdgeValue("is false", "switch", 2, False)


def _lists(field: RequestField) -> Iterator[EdgeValue]:
    bounds = Bounds(field.schema.get("minItems"), field.schema.get("maxItems"))
    if field.is_typed:
        yield EdgeValue("is an empty list", "empty-list", 1, [], field.is_required and not bounds.allow(0))
    yield EdgeValue("has an item twice", "duplicates", 1, lambda usual: usual.items()[:1] * 2)
    yield EdgeValue("also has an unknown item", "unknown-item", 1, lambda usual: [*usual.items(), usual.item()])
    lengths = {_LONG_LIST: "long-list"}
    for family, length in bounds.edges("at-bound", "too-short", "at-bound ", "too-long").items():
        lengths[int(length)] = family.strip()
    # Each object in a list may be one more thing to make.
    has_objects = schemas.type_of(schemas.one_branch(schemas.item_of(field.schema))) == "object"
    longest = 11 if has_objects and not field.is_safe else _LONG_LIST
    for length, family in lengths.items():
        if 0 < length <= longest:
            yield _of_length(length, family, field.is_typed and not bounds.allow(length))


def _of_length(length: int, family: str, is_invalid: bool) -> EdgeValue:
    def make(usual: UsualValues) -> list[Any]:
        return [usual.item() for _ in range(length)]

    return EdgeValue(f"is a list of {length}", family, 3, make, is_invalid)


def _objects(field: RequestField) -> Iterator[EdgeValue]:
    fields = schemas.writable_fields(field.schema)
    needs_some = any(name in fields and "default" not in fields[name] for name in schemas.required_of(field.schema))
    yield EdgeValue("is an empty object", "empty-object", 0, {}, needs_some)
    yield EdgeValue("has an unknown field", "extra-field", 3, lambda usual: {**usual.entries(), usual.name(): "x"})
    if not field.is_typed:
        return
    yield EdgeValue("is deeply nested", "deep", 3, lambda usual: {**usual.entries(), usual.name(): _nested()})
    if not fields:
        yield EdgeValue("has a null entry", "null-item", 1, lambda usual: {**usual.entries(), usual.name(): None})
        yield EdgeValue("has a key with NUL", "nul", 2, lambda usual: {**usual.entries(), f"{usual.name()}\0": "x"})
        yield EdgeValue("has a long key", "long", 2, lambda usual: {**usual.entries(), usual.name() + "x" * 256: "x"})
        if not field.is_guarded:
            yield EdgeValue("has an empty key", "empty", 2, lambda usual: {**usual.entries(), "": "x"})


def _nested() -> list[Any]:
    nested: list[Any] = []
    for _ in range(_NESTING):
        nested = [nested]
    return nested
