"""Finds the fields of a body and the query parameters that name another object."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from shaketable.openapi.resources.binding import Binder
from shaketable.openapi.resources.fields import body_of, fields_of, type_of
from shaketable.openapi.resources.graph import ApiResource, FieldReference, IdSource, PathBinding
from shaketable.openapi.resources.names import ID_WORDS, split_name, words_of
from shaketable.openapi.spec.api import ApiOperation, Schema

_DEEPEST = 3
# Without `_id` or `_name`, these are far more often plain values, even where a resource has the same noun.
_PLAIN = {
    *("body", "code", "comment", "config", "content", "datum", "description", "email", "file", "filter", "format"),
    *("key", "limit", "message", "note", "order", "page", "password", "query", "secret", "size", "sort", "state"),
    *("status", "text", "time", "title", "token", "type", "url", "value", "version"),
}
_NOT_EXISTING = {"new", "max", "min", "num", "total", "per", "remote", "external"}
_ANOTHER = {"old", "parent", "source", "from", "base"}


@dataclass(frozen=True)
class InputField:
    """A field of a call's body, or a query parameter."""

    place: Literal["body", "query"]
    pointer: tuple[str, ...]
    schema: Schema
    is_required: bool

    @property
    def item(self) -> Schema:
        """Its schema or, if it is a list, that of an item."""
        if type_of(self.schema) != "array":
            return self.schema
        lists = (self.schema, *self.schema.get("anyOf", ()), *self.schema.get("oneOf", ()))
        return next((each["items"] for each in lists if isinstance(each.get("items"), Mapping)), {})

    def referring_to(self, resource: ApiResource, attributes: tuple[str, ...]) -> FieldReference:
        is_list = type_of(self.schema) == "array"
        return FieldReference(self.place, self.pointer, resource, attributes, is_list, self.is_required)


def inputs_of(operation: ApiOperation) -> Iterator[InputField]:
    for parameter in operation.parameters_in("query"):
        yield InputField("query", (parameter.name,), parameter.schema, parameter.is_required)
    yield from _body_fields(body_of(operation) or {}, (), is_required=True)


def _body_fields(schema: Schema, start: tuple[str, ...], is_required: bool) -> Iterator[InputField]:
    for name, child in fields_of(schema).items():
        if child.get("readOnly"):
            continue
        field = InputField("body", (*start, name), child, is_required and name in schema.get("required", ()))
        if type_of(child) != "object":
            yield field
        elif len(field.pointer) < _DEEPEST:
            yield from _body_fields(child, field.pointer, field.is_required)


def references_of(
    operation: ApiOperation, bindings: Mapping[str, PathBinding], subject: ApiResource | None, binder: Binder
) -> list[FieldReference]:
    """The references of a call. `subject` is the resource that the call makes or updates, if any."""
    around = [each.resource for each in bindings.values()]
    found = []
    for field in inputs_of(operation):
        item = field.item
        is_key = type_of(item) in ("string", "integer", "number", "") and "enum" not in item
        if not is_key or str(item.get("format")).startswith(("date", "binary", "byte")):
            continue
        thing, attribute = split_name(field.pointer[-1])
        if not thing and len(field.pointer) > 1 and attribute in ID_WORDS:
            thing = split_name(field.pointer[-2])[0]
        if not attribute and thing.split("_")[-1] in _PLAIN and not _looks_like_a_key(field):
            continue
        resource = _named_by(thing, attribute, around, subject, binder)
        twin = bindings.get(field.pointer[-1])
        if subject is None and twin is not None and twin.key not in ("id", "name") and len(field.pointer) == 1:
            # The body repeats a parameter of the path, so it addresses a second object of that kind.
            found.append(field.referring_to(twin.resource, (twin.key,)))
        elif resource is not None and not _may_be_new(field, resource, subject):
            found.append(field.referring_to(resource, attributes_for(field, resource)))
    return found


def _looks_like_a_key(field: InputField) -> bool:
    """Whether a field such as `order` has the type that an id would have."""
    is_id_type = type_of(field.item) == "integer" or field.item.get("format") in ("uuid", "uri")
    return field.place == "body" and is_id_type and len(words_of(field.pointer[-1])) == 1


def _named_by(
    thing: str, attribute: str, around: list[ApiResource], subject: ApiResource | None, binder: Binder
) -> ApiResource | None:
    words = thing.split("_")
    if _NOT_EXISTING.intersection(words[:-1]):
        return None
    if thing == "parent":
        return binder.called(thing, around) or subject
    for start in range(len(words)):
        noun = "_".join(words[start:])
        resource = binder.called(noun, around)
        if resource is None and attribute in ID_WORDS:
            resource = binder.only_one_called(noun)
        if resource is subject and resource is not None and not _ANOTHER.intersection(words):
            return None
        if resource is not None:
            return resource
    return None


def _may_be_new(field: InputField, resource: ApiResource, subject: ApiResource | None) -> bool:
    """Whether the field is the subject's own name, or that of a sibling which the call makes if there is none."""
    if subject is None:
        return False
    key = subject.keys[-1]
    if IdSource("request", field.pointer) in subject.id_sources[key]:
        return split_name(key)[0] != resource.noun
    is_sibling = subject.parent is not None and subject.parent is resource.parent
    is_plain_name = split_name(field.pointer[-1]) == (resource.noun, "name")
    return is_sibling and is_plain_name and "exist" not in str(field.schema.get("description"))


def attributes_for(field: InputField, resource: ApiResource) -> tuple[str, ...]:
    """The fields of an object that an input may want, the likeliest first."""
    attribute = split_name(field.pointer[-1])[1]
    sources = resource.id_sources[resource.keys[-1]]
    keys = [str(each.pointer[-1]) for each in sources if each.place == "reply" and each.pointer][:1]
    names = [key for key in keys if split_name(key)[1] not in ID_WORDS]
    if field.item.get("format") in ("uri", "url"):
        ranked = ["url", "href", "self"]
    elif attribute in ID_WORDS:
        ranked = [attribute, *keys, "id"]
    elif type_of(field.item) != "string" or field.item.get("format") == "uuid":
        ranked = ["id", *keys]
    elif attribute:
        ranked = [*names, attribute, field.pointer[-1]]
    else:
        ranked = [*names, "name", *keys, "id"]
    return tuple(dict.fromkeys(ranked))
