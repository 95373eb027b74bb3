"""What a schema says, even if it leaves out its type or offers alternatives."""

import math
import re
from collections.abc import Mapping
from typing import Any

from shaketable.openapi.spec.api import ApiParameter, Schema
from shaketable.openapi.values.names import may_be_amount, may_identify, words_of

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_DEEPEST_ALTERNATIVE = 4
_SAYS_HOW_MANY = re.compile(r"number of|how (many|much|long)|\b(size|count|amount)\b", re.IGNORECASE)


def type_of(schema: Schema) -> str:
    """The schema's type, or the one that its other keywords suggest."""
    if schema.get("type") in _PYTHON_TYPES:
        return str(schema["type"])
    if "properties" in schema or "additionalProperties" in schema:
        return "object"
    if "items" in schema:
        return "array"
    for value in (*choices_of(schema), *examples_of(schema)):
        return next((kind for kind in _PYTHON_TYPES if has_type(value, kind)), "string")
    return "number" if "minimum" in schema or "maximum" in schema else "string"


def has_type(value: Any, kind: str) -> bool:
    return type(value) in _PYTHON_TYPES[kind]


def choices_of(schema: Schema) -> list[Any]:
    """The values of `const` or `enum`, other than null."""
    choices = [schema["const"]] if "const" in schema else schema.get("enum") or []
    return [each for each in choices if each is not None]


def examples_of(schema: Schema) -> list[Any]:
    """The default, and then the examples."""
    examples = schema.get("examples")
    listed = examples if isinstance(examples, list) else []
    return [each for each in (schema.get("default"), schema.get("example"), *listed) if each is not None]


def part_of(schema: Schema, keyword: str) -> Schema:
    """The schema under a keyword such as `items`. It is empty if anything goes."""
    part = schema.get(keyword)
    return part if isinstance(part, Mapping) else {}


def writable_fields(schema: Schema) -> dict[str, Schema]:
    """An object's fields that a client may send, with those that are required but not described."""
    described = part_of(schema, "properties")
    fields = {name: part_of(described, name) for name in (*described, *required_of(schema))}
    return {name: field for name, field in fields.items() if not field.get("readOnly")}


def required_of(schema: Schema) -> list[str]:
    required = schema.get("required")
    return required if isinstance(required, list) else []


def alternatives_of(schema: Schema) -> list[Schema]:
    """The branches of `oneOf` or `anyOf`, other than null."""
    branches = schema.get("oneOf") or schema.get("anyOf") or []
    return [each for each in branches if isinstance(each, Mapping) and each.get("type") != "null"]


def one_branch(schema: Schema, number: int = 0) -> Schema:
    """The schema with one of its alternatives chosen."""
    for _ in range(_DEEPEST_ALTERNATIVE):
        branches = alternatives_of(schema)
        if not branches:
            break
        branch = branches[number % len(branches)]
        merged = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")} | dict(branch)
        if "properties" in merged:
            merged["properties"] = {**part_of(schema, "properties"), **part_of(branch, "properties")}
            merged["required"] = [*required_of(schema), *required_of(branch)]
        schema = merged
    return schema


def schema_of(parameter: ApiParameter) -> Schema:
    """The parameter's schema, with its description."""
    return {"description": parameter.description, **parameter.schema}


def description_of(schema: Schema) -> str:
    return str(schema.get("description") or "")


def bounds_of(schema: Schema) -> tuple[Any, Any]:
    """The lowest and the highest number that are allowed. A missing bound is infinite."""
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    above, below = schema.get("exclusiveMinimum", -math.inf), schema.get("exclusiveMaximum", math.inf)
    if type_of(schema) == "integer":
        low = max(_rounded(low, math.ceil), _rounded(above, math.floor) + 1)
        return low, min(_rounded(high, math.floor), _rounded(below, math.ceil) - 1)
    if math.isfinite(above):
        low = max(low, math.nextafter(above, math.inf))
    if math.isfinite(below):
        high = min(high, math.nextafter(below, -math.inf))
    return low, high


def _rounded(bound: float, rounding: Any) -> Any:
    return rounding(bound) if math.isfinite(bound) else bound


def is_amount(schema: Schema, name: str) -> bool:
    """Whether a number may say how much a server allocates or does."""
    if "id" in words_of(name):
        return False
    return may_be_amount(name) or bool(_SAYS_HOW_MANY.search(description_of(schema)))


def identifies(schema: Schema, name: str) -> bool:
    """Whether a field may say which thing a call acts on, by its name, its format or its description."""
    kind = type_of(schema)
    if kind == "boolean" or (kind in ("integer", "number") and is_amount(schema, name)):
        return False
    is_described_so = bool(words_of(description_of(schema)) & {"id", "identifier", "uuid"})
    return may_identify(name) or is_described_so or schema.get("format") == "uuid"


def lists_ids(item: Schema, name: str) -> bool:
    """Whether a list's items may be ids. That is what lists of whole numbers, and lists with no name, mostly hold."""
    return not name or identifies(item, name) or (type_of(item) == "integer" and not is_amount(item, name))


def item_of(schema: Schema) -> Schema:
    """The schema of a list's items. It inherits the list's description."""
    return {"description": description_of(schema), **part_of(schema, "items")}
