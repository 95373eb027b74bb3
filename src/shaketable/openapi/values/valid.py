"""Values and requests that a server is likely to accept, and that name nothing that exists."""

import copy
from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import Any

from shaketable.openapi.spec.api import ApiOperation, ApiParameter, Place, Schema
from shaketable.openapi.steps import FILE, Encoding, Request
from shaketable.openapi.values import schemas
from shaketable.openapi.values.encoding import as_text
from shaketable.openapi.values.names import FreshNames, is_filter, is_widening, may_identify, word_set, words_of
from shaketable.openapi.values.texts import NOWHERE, valid_text

__all__ = ["STYLES", "may_identify", "optional_names", "valid_request", "valid_value"]

Credentials = frozenset[tuple[Place, str]]
STYLES = 4
# An id in this range fits in 32 bits, and is beyond any that a server has given out.
UNUSED_IDS = (2_000_000_000, 2_100_000_000)
_DISCARD_PORT = 9
_DEEPEST = 8
_MOST_VALUES = 2000
_MOST_ITEMS = 100
_RESERVED_HEADERS = word_set("authorization proxy-authorization cookie host content-type content-length")
_USUAL_NUMBERS = {"year": 2035, "limit": 10, "per": 10, "offset": 0, "skip": 0, "timeout": 5, "ttl": 3600}


def valid_value(schema: Schema, name: str, random: Random, names: FreshNames, *, style: int = 0) -> Any:
    """A value for the field of this name. An object has only its required fields."""
    return ValueMaker(random, names, style).value(schema, name)


def valid_request(
    operation: ApiOperation,
    random: Random,
    names: FreshNames,
    *,
    optional: Collection[str] = (),
    style: int = 0,
    credentials: Credentials = frozenset(),
) -> Request:
    """A request with what is required, and with the optional parameters and top-level fields that are named."""
    maker = ValueMaker(random, names, style)
    deletes = operation.method == "DELETE"
    values: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "header": {}}
    for each in open_parameters(operation, credentials):
        if each.place == "path" or each.is_required or each.name in optional:
            schema = schemas.schema_of(each)
            is_id = each.place == "path" and (not operation.is_safe or schemas.type_of(schema) == "integer")
            if is_id and schemas.type_of(schema) == "integer" and not schemas.choices_of(schema):
                value = random.randint(*UNUSED_IDS)
            else:
                value = maker.value(schema, each.name, selects=is_id or deletes)
            values[each.place][each.name] = as_parameter(each, value)
    encoding, body = None, None
    if operation.body:
        encoding = encoding_of(operation.body.media_type)
        values["header"]["Content-Type"] = _concrete(operation.body.media_type)
        body = maker.body(body_schema(operation), encoding, optional, deletes)
    return Request(
        operation.id,
        operation.method,
        operation.path,
        values["path"],
        values["query"],
        values["header"],
        encoding,
        body,
    )


def optional_names(operation: ApiOperation, *, credentials: Credentials = frozenset()) -> list[str]:
    """The names that `valid_request` takes as `optional`."""
    schema = schemas.one_branch(body_schema(operation))
    fields = [name for name in schemas.writable_fields(schema) if name not in schemas.required_of(schema)]
    parameters = [each for each in open_parameters(operation, credentials) if each.place != "path"]
    return list(dict.fromkeys([*fields, *(each.name for each in parameters if not each.is_required)]))


def open_parameters(operation: ApiOperation, credentials: Credentials) -> list[ApiParameter]:
    """The parameters that are neither credentials nor the HTTP client's business."""
    reserved = credentials | {("header", name) for name in _RESERVED_HEADERS}
    parameters = [each for each in operation.parameters if each.place != "cookie"]
    return [each for each in parameters if (each.place, each.name.lower()) not in reserved]


def as_parameter(parameter: ApiParameter, value: Any) -> Any:
    """The value, with a list joined if the parameter is not one that repeats."""
    if isinstance(value, list) and (parameter.separator or parameter.place != "query"):
        return (parameter.separator or ",").join(as_text(each) for each in value)
    return value


def body_schema(operation: ApiOperation) -> Schema:
    """The body's schema. A body of which the spec says nothing is an object, unless it is text."""
    if operation.body is None:
        return {}
    schema = operation.body.schema
    is_described = any(key in schema for key in ("type", "items", "enum", "oneOf", "anyOf"))
    if is_described or encoding_of(operation.body.media_type) == "text":
        return schema
    return {**schema, "type": "object"}


def encoding_of(media_type: str) -> Encoding:
    media_type = _concrete(media_type).lower()
    if "json" in media_type:
        return "json"
    if media_type.startswith("multipart/"):
        return "multipart"
    return "form" if "x-www-form-urlencoded" in media_type else "text"


def _concrete(media_type: str) -> str:
    if media_type in ("*/*", "application/*", "application/*+json"):
        return "application/json"
    return "application/octet-stream" if "*" in media_type else media_type


def is_file(schema: Schema) -> bool:
    return schema.get("type") == "file" or schema.get("format") == "binary" or "contentMediaType" in schema


@dataclass
class ValueMaker:
    """Makes the values of one request, in one style."""

    random: Random
    names: FreshNames
    style: int = 0
    has_files: bool = False
    _made: int = 0

    def body(self, schema: Schema, encoding: Encoding, optional: Collection[str], selects: bool) -> Any:
        self.has_files = encoding == "multipart"
        schema = schemas.one_branch(schema, self.style)
        if schemas.type_of(schema) != "object":
            return self.value(schema, "", selects=selects)
        # An upload is of no use without its file, even if the spec calls that optional.
        files = [name for name, field in schemas.writable_fields(schema).items() if self.has_files and is_file(field)]
        return self._object(schema, "", 0, [*optional, *files], selects)

    def value(self, schema: Schema, name: str, depth: int = 0, *, selects: bool = False) -> Any:
        """A valid value. One that `selects` what a call acts on names nothing, even if it must break the schema."""
        self._made += 1
        schema = schemas.one_branch(schema, self.style)
        kind = schemas.type_of(schema)
        if choices := schemas.choices_of(schema):
            choices.sort(key=lambda each: (each == "", each != schema.get("default")))
            return copy.deepcopy(choices[self.style % len(choices)])
        if self.has_files and is_file(schema):
            return {FILE: self.names.next()}
        if kind == "object":
            return self._object(schema, name, depth, (), selects or is_filter(name))
        if kind == "array":
            return self._list(schema, name, depth, selects)
        if kind == "boolean":
            return self._boolean(schema, name)
        if kind in ("integer", "number"):
            if selects and not schemas.is_amount(schema, name):
                return self.random.randint(*UNUSED_IDS)
            return self._number(schema, name, schemas.identifies(schema, name))
        if kind == "null":
            return None
        return valid_text(schema, name, self.random, self.names, self.style, selects)

    def item(self, schema: Schema, name: str, depth: int, selects: bool) -> Any:
        """An item for the list of this name."""
        if schemas.lists_ids(schema, name):
            schema = {**schema, "description": f"{schemas.description_of(schema)} (id)"}
        return self.value(schema, name, depth, selects=selects)

    def _is_spent(self, depth: int) -> bool:
        return depth >= _DEEPEST or self._made >= _MOST_VALUES

    def _object(
        self, schema: Schema, name: str, depth: int, optional: Collection[str], selects: bool
    ) -> dict[str, Any]:
        if self._is_spent(depth):
            return {}
        fields = schemas.writable_fields(schema)
        wanted = {*schemas.required_of(schema), *optional}
        spare = [each for each in fields if each not in wanted]
        wanted.update(spare[: max(0, schema.get("minProperties", 0) - len(wanted & set(fields)))])
        if self.style == STYLES - 1 and 0 < depth < 3:
            wanted.update(spare)
        made = {key: self.value(fields[key], key, depth + 1, selects=selects) for key in fields if key in wanted}
        entry = schemas.part_of(schema, "additionalProperties")
        least = max(schema.get("minProperties", 0), int(bool(entry) and not fields and depth < 3))
        for _ in range(min(least, _MOST_ITEMS) - len(made)):
            made[self.names.next()] = self.value(entry, name, depth + 1, selects=selects)
        if name.lower() in ("config", "configuration") and self.style and not fields:
            # A map of settings is seldom described, and the one that it most often needs is an address.
            made = {"url": NOWHERE + self.names.next(), "content_type": "json"}
        return made

    def _list(self, schema: Schema, name: str, depth: int, selects: bool) -> list[Any]:
        if self._is_spent(depth):
            return []
        if "prefixItems" in schema:
            return [self.value(each, name, depth + 1, selects=selects) for each in schema["prefixItems"]]
        item = schemas.item_of(schema)
        is_left_empty = depth >= 4 or (self.style == 2 and depth > 0 and not selects)
        length = max(schema.get("minItems", 0), 0 if is_left_empty else 1)
        length = min(length, schema.get("maxItems", _MOST_ITEMS), _MOST_ITEMS)
        if choices := schemas.choices_of(item):
            return [choices[(self.style + n) % len(choices)] for n in range(length)]
        items = [self.item(item, name, depth + 1, selects) for _ in range(length)]
        if schema.get("uniqueItems") and schemas.type_of(item) in ("integer", "number"):
            return [each + n * item.get("multipleOf", 1) for n, each in enumerate(items)]
        return items

    def _boolean(self, schema: Schema, name: str) -> bool:
        if is_widening(name):
            return False
        return schema.get("default") is True if self.style == 0 else self.style % 2 == 1

    def _number(self, schema: Schema, name: str, is_id: bool) -> float:
        low, high = schemas.bounds_of(schema)
        kind = schemas.type_of(schema)
        number: float
        if "port" in words_of(name) and "id" not in words_of(name):
            number = _DISCARD_PORT
        elif is_id:
            number = self.random.randint(*UNUSED_IDS)
        else:
            usual = [each for word, each in _USUAL_NUMBERS.items() if word in words_of(name)]
            examples = [each for each in schemas.examples_of(schema) if schemas.has_type(each, kind)]
            if schemas.is_amount(schema, name):
                examples = [each for each in examples if 0 < each <= _MOST_ITEMS]
            guesses = [*examples, *usual, 1, 2, 0]
            number = guesses[self.style % len(guesses)]
        if not low <= number <= high and kind == "number" and high - low <= 2:
            number = (low + high) / 2
        number = min(max(number, low), high)
        if step := schema.get("multipleOf"):
            number += -number % step
            if number > high:
                number -= step
        return int(number) if kind == "integer" else number
