"""Looks into schemas: their fields, the envelopes around an object, and whether two describe the same thing."""

from collections.abc import Mapping

from shaketable.openapi.resources.names import noun_of
from shaketable.openapi.spec.api import ApiOperation, Schema

_ENVELOPES = ("data", "result", "item", "value", "payload", "response", "object", "resource", "entity", "record")


def fields_of(schema: Schema | None) -> dict[str, Schema]:
    """The properties of an object, with those of its alternatives."""
    found: dict[str, Schema] = {}
    if schema is None:
        return found
    for each in (schema, *schema.get("oneOf", ()), *schema.get("anyOf", ())):
        for name, child in each.get("properties", {}).items():
            if isinstance(child, Mapping):
                found.setdefault(name, child)
    return found


def type_of(schema: Schema | None) -> str:
    """The type of a schema or of its first alternative that has one. It is empty if there is none."""
    if not isinstance(schema, Mapping):
        return ""
    for each in (schema, *schema.get("oneOf", ()), *schema.get("anyOf", ())):
        if each.get("type", "null") != "null":
            return str(each["type"])
    return "object" if "properties" in schema else ""


def body_of(operation: ApiOperation) -> Schema | None:
    return operation.body.schema if operation.body else None


def path_schema(operation: ApiOperation, name: str) -> Schema:
    return next((each.schema for each in operation.parameters_in("path") if each.name == name), {})


def unwrapped(schema: Schema | None, noun: str) -> tuple[tuple[str, ...], dict[str, Schema]]:
    """Where the object is in a body that may have an envelope, such as {"data": {...}}, and the object's fields."""
    fields = fields_of(schema)
    if "id" not in fields:
        for name, child in fields.items():
            is_envelope = name.lower() in _ENVELOPES or noun_of(name) == noun
            if is_envelope and type_of(child) == "object":
                return (name,), fields_of(child)
    return (), fields


def likeness(first: Schema | None, second: Schema | None, noun: str) -> float | None:
    """The share of the smaller object's fields that the other has too, or None if the fields of one are unknown."""
    ours, theirs = unwrapped(first, noun)[1].keys(), unwrapped(second, noun)[1].keys()
    if not ours or not theirs:
        return None
    return len(ours & theirs) / min(len(ours), len(theirs))


def have_same_fields(first: Schema | None, second: Schema | None, noun: str) -> bool:
    ours = unwrapped(first, noun)[1].keys()
    return bool(ours) and ours == unwrapped(second, noun)[1].keys()
