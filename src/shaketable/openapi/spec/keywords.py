"""Merges the keywords that hold plain values, from schemas of any version that all apply to one value."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shaketable.openapi.spec.loose import is_true, listed, mapping, number, text

Parts = Sequence[Mapping[str, Any]]

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_MISNAMED_TYPES = {
    **dict.fromkeys(("int", "int32", "int64", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("str", "text", "file", "date", "datetime", "date-time", "uuid"), "string"),
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_TEXTS = ("title", "description", "format", "pattern", "contentMediaType", "contentEncoding")
_FLAGS = ("readOnly", "writeOnly", "deprecated", "uniqueItems")
_SIZES: dict[str, Callable[[list[float]], float]] = {
    **dict.fromkeys(("minLength", "minItems", "minProperties"), max),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), min),
}


def type_names(part: Mapping[str, Any]) -> list[str]:
    """The types that a schema allows. A name that is no type is ignored."""
    # In YAML's `type: [string, null]`, the second is not the text "null".
    names = ["null" if each is None else text(each).lower() for each in listed(part.get("type"))]
    names = [_MISNAMED_TYPES.get(name, name) for name in names]
    return [name for name in dict.fromkeys(names) if name in _TYPES]


def merged_keywords(parts: Parts) -> dict[str, Any]:
    """The tightest of each bound, and the first of each annotation. `type` is a list if several remain."""
    schema = _annotations(parts) | _bounds(parts)
    schema |= _type(parts)
    schema |= _allowed_values(parts, schema.get("type"))
    if any(is_true(part.get("nullable")) or is_true(part.get("x-nullable")) for part in parts):
        schema["nullable"] = True
    is_raw = schema.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in schema
    if is_raw or any(part.get("type") == "file" for part in parts):
        schema["format"] = "binary"
    return schema


def _annotations(parts: Parts) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for part in reversed(parts):
        schema.update({key: text(part[key]) for key in _TEXTS if key in part and text(part[key])})
        schema.update({key: True for key in _FLAGS if key in part and is_true(part[key])})
        schema.update({key: part[key] for key in ("default", "const") if key in part})
        discriminator = part.get("discriminator")
        name = text(discriminator) or text(mapping(discriminator).get("propertyName"))
        if name:
            schema["discriminator"] = {"propertyName": name}
    examples = [example for part in parts for example in _examples(part)]
    if examples:
        schema["examples"] = examples
    return schema


def _examples(part: Mapping[str, Any]) -> list[Any]:
    found = [part[key] for key in ("example", "x-example") if part.get(key) is not None]
    examples = part.get("examples")
    if isinstance(examples, dict):
        return found + [each["value"] for each in examples.values() if "value" in mapping(each)]
    return found + listed(examples)


def _numbers(parts: Parts, key: str) -> list[float]:
    found = [number(part[key]) for part in parts if key in part]
    return [each for each in found if each is not None]


def _bounds(parts: Parts) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for key, tightest in _SIZES.items():
        sizes = [size for size in _numbers(parts, key) if size >= 0]
        if sizes:
            schema[key] = int(tightest(sizes))
    for key, exclusive_key, tightest in (("minimum", "exclusiveMinimum", max), ("maximum", "exclusiveMaximum", min)):
        # Before OpenAPI 3.1, the exclusive keyword was a flag on the other one.
        flagged = [part for part in parts if exclusive_key in part and is_true(part[exclusive_key])]
        bounds = _numbers(parts, key)
        exclusive = _numbers(parts, exclusive_key) + _numbers(flagged, key)
        if bounds or exclusive:
            bound = tightest(bounds + exclusive)
            schema[exclusive_key if bound in exclusive else key] = bound
    steps = [step for step in _numbers(parts, "multipleOf") if step > 0]
    if steps and all(isinstance(step, int) for step in steps):
        schema["multipleOf"] = math.lcm(*map(int, steps))
    elif steps:
        schema["multipleOf"] = max(steps)
    return schema


def _type(parts: Parts) -> dict[str, Any]:
    declared = [names for names in (type_names(part) for part in parts if "type" in part) if names]
    if not declared:
        if any(isinstance(part.get("properties"), dict) for part in parts):
            return {"type": "object"}
        return {"type": "array"} if any("items" in part for part in parts) else {}
    common = [name for name in _TYPES if all(_allows(names, name) for names in declared)]
    if "number" in common:
        common.remove("integer")
    # Generators write `type: object` beside a reference to a string, so the innermost type settles a contradiction.
    common = common or declared[-1]
    others = [name for name in common if name != "null"]
    if not others:
        return {"type": "null"}
    schema: dict[str, Any] = {"type": others[0] if len(others) == 1 else others}
    if "null" in common:
        schema["nullable"] = True
    return schema


def _allows(names: list[str], name: str) -> bool:
    return name in names or (name == "integer" and "number" in names)


def _allowed_values(parts: Parts, type_name: Any) -> dict[str, Any]:
    enums = [part["enum"] for part in parts if isinstance(part.get("enum"), list) and part["enum"]]
    if not enums:
        return {}
    common = enums[0]
    for other in enums[1:]:
        allowed = set(map(repr, other))
        common = [value for value in common if repr(value) in allowed] or other
    values = [_as_type(value, type_name) for value in common if value is not None]
    if not values:
        return {"type": "null"}
    return {"enum": values, "nullable": True} if None in common else {"enum": values}


def _as_type(value: Any, type_name: Any) -> Any:
    """Mend `enum: [1, 2]` on a string, and `enum: ["1", "2"]` on a number."""
    if type_name == "string" and isinstance(value, int | float):
        return text(value)
    if type_name in ("integer", "number") and number(value) is not None:
        return number(value)
    return value
