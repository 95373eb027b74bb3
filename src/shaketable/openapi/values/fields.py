"""The places in a request that can hold a value, and how to put one there."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from shaketable.openapi.spec.api import ApiOperation, ApiParameter, Schema
from shaketable.openapi.steps import MISSING, Pointer, Request
from shaketable.openapi.values import schemas
from shaketable.openapi.values.names import is_filter
from shaketable.openapi.values.valid import (
    Credentials,
    ValueMaker,
    as_parameter,
    body_schema,
    encoding_of,
    open_parameters,
)

_DEEPEST = 4
_MOST_FIELDS = 200
_PARTS = {"path": "path_values", "query": "query", "header": "headers"}


@dataclass(frozen=True)
class RequestField:
    """A parameter, the body, or a field or an item inside one of them."""

    place: str
    pointer: Pointer
    name: str
    schema: Schema
    is_required: bool
    # Whether the call changes nothing.
    is_safe: bool
    # Whether it says what the call acts on, whatever its name: it is in a path, a filter or a DELETE.
    selects: bool
    may_identify: bool
    # Whether it is sent as JSON. Elsewhere every value is text.
    is_typed: bool
    # Whether the schema is the only one that applies, and not one of several alternatives.
    is_certain: bool
    parameter: ApiParameter | None = None
    parent: "RequestField | None" = None

    @property
    def is_guarded(self) -> bool:
        """Whether its value must not be able to name something that exists."""
        return self.may_identify and not self.is_safe

    @property
    def label(self) -> str:
        return self.place + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.pointer)

    def changed(self, request: Request, change: Callable[[Any], Any], maker: ValueMaker) -> Request:
        """The request with this field's value changed. MISSING stands for no value, both before and after."""
        if self.parent:
            parent = self.parent
            return parent.changed(request, lambda holder: self._changed_in(parent, holder, change, maker), maker)
        if self.parameter is None:
            return replace(request, body=change(request.body))
        values = dict(getattr(request, _PARTS[self.place]))
        value = change(values.pop(self.name, MISSING))
        if value is not MISSING:
            values[self.name] = as_parameter(self.parameter, value)
        changes: dict[str, Any] = {_PARTS[self.place]: values}
        return replace(request, **changes)

    def _changed_in(self, parent: "RequestField", holder: Any, change: Callable[[Any], Any], maker: ValueMaker) -> Any:
        key = self.pointer[-1]
        if not isinstance(holder, list if isinstance(key, int) else dict):
            holder = maker.value(parent.schema, parent.name, selects=parent.selects)
        if isinstance(key, int):
            items = holder if isinstance(holder, list) else []
            return [change(items[0] if items else MISSING), *items[1:]]
        value = change(holder.get(key, MISSING))
        return {name: item for name, item in {**holder, key: value}.items() if item is not MISSING}


def fields_of(operation: ApiOperation, credentials: Credentials) -> Iterator[RequestField]:
    """An operation's fields, the outermost first. Their number and depth are limited."""
    waiting = deque(_outermost(operation, credentials))
    for _ in range(_MOST_FIELDS):
        if not waiting:
            return
        field = waiting.popleft()
        yield field
        if len(field.pointer) < _DEEPEST and not schemas.choices_of(field.schema):
            waiting.extend(_inside(field, operation))


def _outermost(operation: ApiOperation, credentials: Credentials) -> Iterator[RequestField]:
    for each in open_parameters(operation, credentials):
        yield _field(operation, each.place, (each.name,), each.name, schemas.schema_of(each), each.is_required, each)
    if operation.body:
        yield _field(operation, "body", (), "", body_schema(operation), operation.body.is_required)


def _inside(field: RequestField, operation: ApiOperation) -> Iterator[RequestField]:
    kind = schemas.type_of(field.schema)
    if kind == "array" and "prefixItems" not in field.schema:
        item = schemas.item_of(field.schema)
        yield _field(operation, field.place, (*field.pointer, 0), field.name, item, False, parent=field)
    elif kind == "object" and field.place == "body":
        required = schemas.required_of(field.schema)
        for name, schema in schemas.writable_fields(field.schema).items():
            yield _field(operation, "body", (*field.pointer, name), name, schema, name in required, parent=field)


def _field(
    operation: ApiOperation,
    place: str,
    pointer: Pointer,
    name: str,
    schema: Schema,
    is_required: bool,
    parameter: ApiParameter | None = None,
    parent: RequestField | None = None,
) -> RequestField:
    chosen = schemas.one_branch(schema)
    is_item = bool(pointer) and isinstance(pointer[-1], int)
    is_inherited = parent is not None and parent.selects
    selects = is_inherited or place == "path" or operation.method == "DELETE" or is_filter(name)
    is_id = schemas.lists_ids(chosen, name) if is_item else schemas.identifies(chosen, name)
    is_typed = place == "body" and operation.body is not None and encoding_of(operation.body.media_type) == "json"
    is_certain = "oneOf" not in schema and "anyOf" not in schema and (parent is None or parent.is_certain)
    return RequestField(
        place,
        pointer,
        name,
        chosen,
        is_required,
        operation.is_safe,
        selects,
        selects or is_id,
        is_typed,
        is_certain,
        parameter,
        parent,
    )
