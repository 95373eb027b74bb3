"""Edge cases: the ways to make one part of a valid request unusual."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any, Literal, cast

from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import Pointer, Request
from shaketable.openapi.values.edge_shapes import edge_values
from shaketable.openapi.values.edge_values import EdgeValue, UsualValues
from shaketable.openapi.values.fields import RequestField, fields_of
from shaketable.openapi.values.hints import kind_of_text
from shaketable.openapi.values.names import FreshNames, word_set
from shaketable.openapi.values.valid import Credentials, ValueMaker, encoding_of

EdgePlace = Literal["path", "query", "header", "content-type", "body"]
_LAST_RANK = 3
# A server has no usual reason to refuse these values, unless the schema rules them out.
_ACCEPTABLE = ("choice", "switch", "at-bound", "extra-field")
# Nor has it a reason to refuse these in free text.
_SIGNS = word_set("space quotes percent template regex git-signs slash separators four-byte unicode upper-case")
_CONTENT_TYPES = (
    ("is absent", None, 2),
    ("is text/plain", "text/plain", 2),
    ("is XML", "application/xml", 3),
    ("is JSON", "application/json", 1),
    ("is a form", "application/x-www-form-urlencoded", 2),
    ("is multipart without a boundary", "multipart/form-data", 0),
    ("has an unknown charset", "{usual}; charset=no-such-charset", 2),
    ("is malformed", ";;/=", 2),
)
_ANY_HEADERS = (
    ("Accept", "is malformed", ";;/;q=x"),
    ("Accept", "is an unknown type", "application/x-no-such-type"),
    ("Accept-Language", "is malformed", ";q=x,,-"),
)
_READ_HEADERS = (
    ("Range", "is backwards", "bytes=9-1"),
    ("Range", "is beyond 64 bits", "bytes=-99999999999999999999"),
    ("If-None-Match", "is malformed", 'W/"'),
    ("If-Modified-Since", "is malformed", "Mon, 99 Foo 99999 99:99:99 GMT"),
)
_WRITE_HEADERS = (
    ("If-Match", "is malformed", 'W/"'),
    ("If-Unmodified-Since", "is malformed", "Mon, 99 Foo 99999 99:99:99 GMT"),
)


@dataclass(frozen=True, slots=True)
class RequestEdge:
    """One unusual thing about a request."""

    place: EdgePlace
    pointer: Pointer
    name: str
    label: str
    # The class of value, whatever the field.
    family: str
    # From 0, the likeliest to break a server, to 3.
    rank: int
    # Whether the spec surely rules it out, however leniently a server reads it.
    is_invalid: bool
    change: Callable[[Request, ValueMaker], Request] = field(repr=False, compare=False)
    is_acceptable: bool = False

    def apply(self, request: Request, random: Random, names: FreshNames) -> Request:
        """A copy of the request with this edge case, and with what must surround it."""
        return self.change(request, ValueMaker(random, names, has_files=request.encoding == "multipart"))


def edge_cases(operation: ApiOperation, *, credentials: Credentials = frozenset()) -> list[RequestEdge]:
    """An operation's edge cases, always in the same order. Each label is unique."""
    edges = [edge for each in fields_of(operation, credentials) for edge in _field_edges(each)]
    return [*edges, *_body_edges(operation), *_header_edges(operation, credentials)]


def _field_edges(at: RequestField) -> Iterator[RequestEdge]:
    label, place = at.label, cast(EdgePlace, at.place)
    is_free_text = not (
        at.may_identify or kind_of_text(at.schema, at.name) or at.schema.keys() & {"pattern", "maxLength"}
    )
    # Servers often fall back to the default of an optional parameter that they cannot read.
    may_be_ignored = place != "body" and not at.is_required
    for edge_value in edge_values(at):
        is_acceptable = edge_value.family in _ACCEPTABLE or (is_free_text and edge_value.family in _SIGNS)
        yield RequestEdge(
            place,
            at.pointer,
            at.name,
            f"{label} {edge_value.phrase}",
            edge_value.family,
            edge_value.rank,
            edge_value.is_invalid and at.is_certain and not may_be_ignored,
            partial(_with_value, at, edge_value),
            is_acceptable and not edge_value.is_invalid and place != "path",
        )


def _with_value(at: RequestField, edge_value: EdgeValue, request: Request, maker: ValueMaker) -> Request:
    def change(current: Any) -> Any:
        return edge_value.value(UsualValues(at, current, maker)) if callable(edge_value.value) else edge_value.value

    return at.changed(request, change, maker)


def _body_edges(operation: ApiOperation) -> Iterator[RequestEdge]:
    if operation.body is None:
        return
    encoding = encoding_of(operation.body.media_type)
    yield RequestEdge("body", (), "", "body is absent", "no-body", 1, False, partial(_with_text, None))
    texts = {}
    if encoding == "json":
        texts = {"is unfinished JSON": '{"a": [', "is not UTF-8": '{"\ud800": 1}', "is 5,000 brackets": "[" * 5000}
    elif encoding == "form":
        texts = {"is a malformed form": "%zz=%&&=="}
    for phrase, text in texts.items():
        yield RequestEdge("body", (), "", f"body {phrase}", "malformed-body", 2, False, partial(_with_text, text))
    for phrase, media_type, rank in _CONTENT_TYPES:
        if media_type != operation.body.media_type or encoding == "multipart":
            change = partial(_with_content_type, media_type)
            family = "no-boundary" if media_type == "multipart/form-data" else "content-type"
            yield RequestEdge("content-type", (), "", f"Content-Type {phrase}", family, rank, False, change)


def _with_text(text: str | None, request: Request, maker: ValueMaker) -> Request:
    return replace(request, encoding=None if text is None else "text", body=text)


def _with_content_type(media_type: str | None, request: Request, maker: ValueMaker) -> Request:
    headers = dict(request.headers)
    usual = headers.pop("Content-Type", "application/json")
    if media_type is not None:
        headers["Content-Type"] = media_type.format(usual=usual)
    if media_type == "multipart/form-data" and request.encoding == "multipart":
        # The encoder would add the boundary.
        return replace(request, headers=headers, encoding="form")
    return replace(request, headers=headers)


def _header_edges(operation: ApiOperation, credentials: Credentials) -> Iterator[RequestEdge]:
    for name, phrase, value in (*_ANY_HEADERS, *(_READ_HEADERS if operation.is_safe else _WRITE_HEADERS)):
        if ("header", name.lower()) not in credentials:
            change = partial(_with_header, name, value)
            label = f"header.{name} {phrase}"
            is_ignored = name not in ("Accept", "If-Match")
            yield RequestEdge("header", (name,), name, label, "generic-header", _LAST_RANK, False, change, is_ignored)


def _with_header(name: str, value: str, request: Request, maker: ValueMaker) -> Request:
    others = {key: item for key, item in request.headers.items() if key.lower() != name.lower()}
    return replace(request, headers={**others, name: value})
