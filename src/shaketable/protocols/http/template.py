"""Encodes a request once, with gaps for each call's arguments, because encoding every call in full costs CPU.

The request is encoded as usual with a marker for each argument, and then cut at the markers. So a filled template has
the same bytes as a request that is encoded in full.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import MissingValue, Values, as_text
from shaketable.protocols.http.requests import RequestSpec, build_request, header_text, url_text
from shaketable.protocols.http.wire import Wire, encode, site_of

_MARK = "7301958246019384756102938"
_MARKS = re.compile(rf"(x?){_MARK}(\d{{4}})")
_LENGTH = re.compile(r"(?<=\r\nContent-Length: )\d+")
_SHAPING = {"Content-Length", "Transfer-Encoding", "Connection"}
_PLAIN = frozenset((str, int, float, bool, type(None)))
_Writer = Callable[[Any], str]


class _Mark(int):
    """Stands for an argument. It appears as a number where JSON takes the value itself, and after an x in text."""

    def __str__(self) -> str:
        return f"x{int(self)}"


class _Piece:
    """A part of a request, with its gaps and the function that encodes a value for each."""

    def __init__(self, marked: str, names: list[str], write_text: _Writer) -> None:
        self._gaps = [(names[int(index)], write_text if x else _as_json) for x, index in _MARKS.findall(marked)]
        self._format = _MARKS.sub("%s", marked.replace("%", "%%"))

    def fill(self, arguments: Values) -> bytes:
        texts = tuple([write(arguments[name]) for name, write in self._gaps])
        return (self._format % texts).encode("utf-8", "surrogatepass")


class RequestTemplate:
    """An encoded request with gaps in its request line, its headers and its body."""

    def __init__(self, marked: Wire, names: list[str], *, is_json: bool) -> None:
        head, _, body = marked.data.decode(errors="surrogatepass").partition("\r\n\r\n")
        line, _, headers = head.partition(" HTTP/1.1")
        self._marked = marked
        self._line = _Piece(line, names, lambda value: url_text(as_text(value)))
        self._body = _Piece(body, names, _inside_json if is_json else as_text) if _MARK in body else None
        # With a body that varies, its length is the last header, and is added for each call.
        rest = _LENGTH.split(headers)[0] if self._body else f"{headers}\r\n\r\n{body}"
        piece = _Piece(f" HTTP/1.1{rest}", names, lambda value: header_text(as_text(value)))
        self._rest = piece if _MARK in rest else piece.fill({})

    def fill(self, arguments: Values) -> Wire | None:
        """Returns None if an argument is absent, is not a scalar or cannot be sent, and so needs full encoding."""
        if not _PLAIN.issuperset(map(type, arguments.values())):
            return None
        rest, marked = self._rest, self._marked
        try:
            data = self._line.fill(arguments) + (rest if isinstance(rest, bytes) else rest.fill(arguments))
            if self._body:
                body = self._body.fill(arguments)
                data = b"%b%d\r\n\r\n%b" % (data, len(body), body)
        except ValueError:
            return None
        return Wire(marked.origin, data, marked.is_head, marked.closes)


def compile_template(http: RequestSpec, common: Values, arguments: Iterable[str]) -> RequestTemplate | None:
    """Returns None if an argument could change where the request goes or where its body ends."""
    names = list(arguments)
    if http.body and any(each.url_safe is not None and each.name in names for each in http.body.placeholders):
        return None  # A form's values are encoded.
    marks = {name: _Mark(f"{_MARK}{index:04}") for index, name in enumerate(names)}
    try:
        built = build_request(http, {**common, **marks}, LoggedRequest())
        if _MARK in site_of(built.url) or _SHAPING & built.headers.keys() or _MARK in repr((http, common)):
            return None
        return RequestTemplate(encode(built, http), names, is_json=http.json is not None)
    except (ValueError, TypeError, MissingValue):
        return None


def _as_json(value: Any) -> str:
    return str(value) if type(value) is int else json.dumps(value)


def _inside_json(value: Any) -> str:
    return json.dumps(as_text(value))[1:-1]
