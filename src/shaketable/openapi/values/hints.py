"""What a field's text stands for, by its format, its name and its description."""

import re

from shaketable.openapi.spec.api import Schema
from shaketable.openapi.values.names import word_set, words_of
from shaketable.openapi.values.schemas import description_of

# A server may contact what these name, so they never get a bare name or random text.
CONTACTED = ("url", "host", "ipv4", "ipv6", "cidr", "email", "phone")
_FORMATS = {
    "email": word_set("email idn-email"),
    "url": word_set("uri url iri uri-reference iri-reference uri-template"),
    "host": word_set("hostname idn-hostname"),
    "uuid": word_set("uuid uuid4 guid"),
    "base64": word_set("byte base64"),
    "ipv4": word_set("ipv4 ip ipvanyaddress"),
    "number": word_set("int32 int64 decimal double float"),
    "colour": word_set("color"),
    **{kind: word_set(kind) for kind in ("password", "date-time", "date", "time", "duration", "ipv6", "cidr")},
}
_NAMES = {
    "email": word_set("email mail"),
    "url": word_set("url uri href link website homepage endpoint callback webhook addr"),
    "uuid": word_set("uuid guid"),
    "password": word_set("password passwd passphrase secret"),
    "colour": word_set("color colour"),
    "zone": word_set("timezone tz"),
    "cron": word_set("cron crontab schedule"),
    "past": word_set("since after"),
    "date": word_set("date birthday"),
    "date-time": word_set("time timestamp datetime deadline before until at expiry expires expiration"),
    "interval": word_set("interval duration timeout ttl period"),
    "cidr": word_set("cidr subnet"),
    "ipv6": word_set("ipv6"),
    "ipv4": word_set("ip"),
    "mac": word_set("mac"),
    "host": word_set("host hostname domain fqdn"),
    "hash": word_set("sha hash digest checksum"),
    "version": word_set("version"),
    "language": word_set("language lang locale"),
    "country": word_set("country"),
    "currency": word_set("currency"),
    "phone": word_set("phone telephone mobile"),
    "media": word_set("mime mimetype"),
}
_PHRASES = {
    "base64": re.compile(r"base[ -]?64", re.IGNORECASE),
    "date-time": re.compile(r"RFC ?3339|ISO[ -]?8601", re.IGNORECASE),
    "url": re.compile(r"^(\w+ ){0,3}UR[LI]s?\b", re.IGNORECASE),
    "email": re.compile(r"\be-?mail address", re.IGNORECASE),
    "cron": re.compile(r"\bcron (expression|syntax|format)", re.IGNORECASE),
    "json": re.compile(r"\bJSON[ -](encoded|string)", re.IGNORECASE),
}


def kind_of_text(schema: Schema, name: str) -> str:
    """What the text stands for, such as "email" or "date". It is empty for free text."""
    kind = _hinted_kind(schema, name)
    if kind == "base64" and words_of(name) & {"image", "avatar", "icon", "logo", "photo", "picture"}:
        return "image"
    return kind


def _hinted_kind(schema: Schema, name: str) -> str:
    for kind, formats in _FORMATS.items():
        if schema.get("format") in formats:
            return kind
    if schema.get("contentEncoding") == "base64":
        return "base64"
    words = words_of(name)
    if {"time", "zone"} <= words:
        return "zone"
    is_key = "key" in words and not words & {"id", "name", "type", "private"}
    if is_key and ("ssh" in words | words_of(description_of(schema)) or "public" in words):
        return "ssh-key"
    if {"content", "type"} <= words:
        return "media"
    for kind, hints in _NAMES.items():
        if words & hints and (kind in (*CONTACTED, "uuid", "hash") or not words & {"name", "id"}):
            return kind
    return next((kind for kind, phrase in _PHRASES.items() if phrase.search(description_of(schema))), "")
