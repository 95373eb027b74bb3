"""A request as it goes on the wire."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from shaketable.openapi.steps import FILE, ApiReply, Request, filled

BOUNDARY = "shaketable-7d1f0c52b9e4"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class EncodedRequest(NamedTuple):
    """A request that is ready to send. `target` is its path and query, without the base URL."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes | None


def encode(request: Request, replies: Mapping[int, ApiReply]) -> EncodedRequest:
    """Fill in the placeholders and encode the request. Raises Unfilled or ValueError."""
    parts = {name: filled(getattr(request, name), replies) for name in ("path_values", "query", "headers", "body")}
    return encode_filled(replace(request, **parts))


def encode_filled(request: Request) -> EncodedRequest:
    """Raises ValueError if a value would change which path is called or which headers are sent."""
    target = _path(request.path, request.path_values)
    if query := _form(request.query):
        target += f"?{query}"
    headers = {name: as_text(value) for name, value in request.headers.items()}
    for name, value in headers.items():
        if _CONTROL.search(name + value):
            raise ValueError(f"the header {name!r} holds a control character")
        if request.encoding == "multipart" and name.lower() == "content-type" and value.startswith("multipart/"):
            headers[name] = f"{value}; boundary={BOUNDARY}"
    return EncodedRequest(request.method, target, headers, _body(request, request.body))


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def _bytes(value: Any) -> bytes:
    # A lone surrogate becomes bytes that are not valid UTF-8, which is what it is meant to test.
    return as_text(value).encode("utf-8", "surrogatepass")


def _path(template: str, values: Mapping[str, Any]) -> str:
    def value_of(found: re.Match[str]) -> str:
        if values.get(found[1]) in (None, ""):
            raise ValueError(f"the path has no value for {found[0]}")
        return quote(_bytes(values[found[1]]), safe="")

    path = quote(re.sub(r"\{([^{}]+)\}", value_of, template), safe="/%:@!$&'()*+,;=")
    if {".", ".."} & set(path.split("/")):
        raise ValueError(f"the path {path} has a segment of dots")
    return path


def _pairs(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            yield name, item


def _form(fields: Mapping[str, Any]) -> str:
    return "&".join(f"{quote(_bytes(name), safe='')}={quote(_bytes(item), safe='')}" for name, item in _pairs(fields))


def _multipart(fields: Mapping[str, Any]) -> bytes:
    parts = []
    for name, item in _pairs(fields):
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{quote(_bytes(name), safe="[] ")}"'
        if isinstance(item, Mapping) and FILE in item:
            item = item[FILE]
            # The content starts with a fresh name, so the file does not replace one that exists.
            stem = re.sub(r"[^a-z0-9]", "", as_text(item))[:16] or BOUNDARY
            head += f'; filename="{stem}.txt"\r\nContent-Type: text/plain'
        parts.append(f"{head}\r\n\r\n".encode() + _bytes(item) + b"\r\n")
    return b"".join(parts) + f"--{BOUNDARY}--\r\n".encode()


def _body(request: Request, body: Any) -> bytes | None:
    if request.encoding is None:
        return None
    if request.encoding == "json":
        return json.dumps(body).encode()
    if request.encoding == "text" or not isinstance(body, Mapping):
        return _bytes(body)
    return _form(body).encode() if request.encoding == "form" else _multipart(body)
