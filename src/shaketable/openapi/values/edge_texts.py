"""Unusual values for text. None of them would do harm if a server interpreted it."""

from collections.abc import Iterator

from shaketable.core.description.bounds import Bounds
from shaketable.openapi.values.edge_values import EdgeValue, UsualValues
from shaketable.openapi.values.fields import RequestField
from shaketable.openapi.values.hints import CONTACTED, kind_of_text
from shaketable.openapi.values.texts import LONGEST_TEXT, NOWHERE

# Shorter text has no room for a fresh name.
_SHORTEST_GUARDED = 10
# Servers and proxies may drop the connection over a longer URL or header. A name in a body gets no longer either,
# since the object that takes it can only be deleted by a URL that holds it.
_LONGEST_IN_URL = 4000


def _holding(phrase: str, family: str, rank: int, signs: str) -> EdgeValue:
    def make(usual: UsualValues) -> str:
        # A fresh name follows too, in case the server splits the text at the signs. An e-mail address keeps its domain.
        text, at, domain = usual.text().partition("@")
        return f"{text}{signs}{usual.name()}{at}{domain}"

    return EdgeValue(f"holds {phrase}", family, rank, make)


_PRINTABLE = (
    _holding("a space", "space", 1, " "),
    _holding("quotes", "quotes", 1, "'\"\\"),
    _holding("a stray percent sign", "percent", 2, "%zz%s%"),
    _holding("an unclosed template", "template", 2, "{{${<"),
    _holding("an unclosed regular expression", "regex", 2, "([*+?"),
    _holding("signs that Git forbids", "git-signs", 2, "..~^:@{"),
    _holding("a slash", "slash", 2, "/"),
    _holding("separators", "separators", 3, ",&=#"),
    EdgeValue("ends with a dot", "trailing-dot", 3, lambda usual: f"{usual.text()}."),
    EdgeValue("ends with a slash", "trailing-slash", 3, lambda usual: f"{usual.text()}/"),
    _holding("capital letters", "upper-case", 3, "AZ"),
)
_UNPRINTABLE = (
    _holding("NUL", "nul", 0, "\0"),
    _holding("a line end", "line-end", 2, "\r\n"),
    _holding("a four-byte character", "four-byte", 2, "\U0001f600"),
    _holding("a lone surrogate", "surrogate", 1, "\ud800"),
    _holding("letters that change length with their case", "unicode", 3, "\u0130\u00df\u202e"),
    EdgeValue("ends with a space", "trailing-space", 3, lambda usual: f"{usual.text()} "),
)
_UNGUARDED = (
    EdgeValue("starts with a hyphen", "leading-hyphen", 2, lambda usual: f"--{usual.name()}"),
    EdgeValue("is a number as text", "numeric-text", 3, "-1"),
)
_ONLY_FOR_READS = (
    EdgeValue("is an asterisk", "glob", 2, "*"),
    EdgeValue("starts with two dots and a slash", "dot-dot", 2, lambda usual: f"../{usual.name()}"),
    EdgeValue("starts with a slash", "leading-slash", 3, lambda usual: f"/{usual.name()}"),
)
_DATES = (
    EdgeValue("is a day that does not exist", "bad-date", 1, "2023-02-30T25:61:61Z"),
    EdgeValue("is in the year 10000", "far-date", 1, "10000-01-01T00:00:00Z"),
    EdgeValue("is the last second of 9999", "far-date", 1, "9999-12-31T23:59:59-23:59"),
    EdgeValue("is the first second of the year 1", "early-date", 1, "0001-01-01T00:00:00+23:59"),
    EdgeValue("is in the year 0", "early-date", 2, "0000-01-01T00:00:00Z"),
    EdgeValue("has no time zone", "naive-date", 2, "2035-01-02T03:04:05"),
)
_BY_KIND = {
    "date-time": _DATES,
    "past": _DATES,
    "date": (
        EdgeValue("is a day that does not exist", "bad-date", 1, "2023-02-30"),
        EdgeValue("is in the year 10000", "far-date", 1, "10000-01-01"),
        EdgeValue("is the last day of 9999", "far-date", 2, "9999-12-31"),
        EdgeValue("is the first day of the year 1", "early-date", 2, "0001-01-01"),
    ),
    "url": (
        EdgeValue("has a bad escape", "bad-url", 1, lambda usual: f"{NOWHERE}{usual.name()}%zz"),
        EdgeValue("has an unclosed bracket", "bad-url", 1, lambda usual: f"http://[::1/{usual.name()}"),
        EdgeValue("has a port that is no number", "bad-url", 2, lambda usual: f"http://127.0.0.1:x/{usual.name()}"),
    ),
    "email": (EdgeValue("has two at signs", "bad-format", 2, lambda usual: f"{usual.name()}@@example.com"),),
    "base64": (EdgeValue("is not base64", "bad-format", 0, lambda usual: f"{usual.name()}!=*"),),
    "interval": (EdgeValue("is negative", "negative", 2, "-1h"),),
    "json": (EdgeValue("is unfinished JSON", "bad-format", 1, '{"a":'),),
}


def edge_texts(field: RequestField) -> Iterator[EdgeValue]:
    kind = kind_of_text(field.schema, field.name)
    if field.may_identify or kind in ("email", "uuid", "hash"):
        yield EdgeValue("names something unknown", "unknown-id", 0, UsualValues.new_value)
    yield from _lengths(field)
    yield from _PRINTABLE
    if field.place != "header":
        yield from _UNPRINTABLE
    if not field.is_guarded and kind not in CONTACTED:
        yield from _UNGUARDED
        if field.place != "header":
            yield EdgeValue("is only white space", "blank", 1, " ")
    if field.is_safe:
        yield from _ONLY_FOR_READS
    if not field.is_guarded or kind in ("url", "email", "base64"):
        yield from _BY_KIND.get(kind, ())
    if kind == "email" or (kind and kind not in CONTACTED):
        is_checked = field.schema.get("format") in ("date", "date-time", "uuid", "email")
        yield EdgeValue("is a plain word", "bad-format", 0, UsualValues.name, is_checked)


def _lengths(field: RequestField) -> Iterator[EdgeValue]:
    bounds = Bounds(field.schema.get("minLength"), field.schema.get("maxLength"))
    longest = LONGEST_TEXT if field.place == "body" and not field.is_guarded else _LONGEST_IN_URL
    if field.place == "body" or (field.place != "path" and not field.is_guarded):
        # Many servers read empty text as no value.
        yield EdgeValue("is empty", "empty", 0, "", field.is_required and not bounds.allow(0))
    lengths = {256: ("long", 2), min(70_000, longest): ("very-long", 1)}
    for family, length in bounds.edges("at-bound", "too-short", "at-bound ", "too-long").items():
        lengths[int(length)] = (family.strip(), 2)
    for length, (family, rank) in lengths.items():
        if (_SHORTEST_GUARDED if field.is_guarded else 1) <= length <= longest:
            yield _of_length(length, family, rank, not bounds.allow(length))


def _of_length(length: int, family: str, rank: int, is_invalid: bool) -> EdgeValue:
    def make(usual: UsualValues) -> str:
        text = usual.text()
        # A placeholder's length is not known yet, and an address that is cut short is another address.
        if "${" in text or len(text) > length:
            text = usual.name()
        name, at, domain = text.partition("@")
        return (name.ljust(length - len(at + domain), "x") + at + domain)[:length]

    return EdgeValue(f"has a length of {length:,}", family, rank, make, is_invalid)
