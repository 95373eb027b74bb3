"""Decides which failures are one finding.

A finding has one script, so a wrong merge hides a defect, while a wrong split only shows one twice. Failures of
different operations are therefore merged only if the log or the reply says something specific.
"""

import html
import json
import re
from collections.abc import Sequence
from urllib.parse import quote

from shaketable.core.error_text import ErrorText, is_specific
from shaketable.openapi.findings.logged_errors import LoggedError, texts_in, trace_in
from shaketable.openapi.steps import ApiReply

_LONGEST_BODY = 2**16
_LONGEST_MESSAGE = 2000
_MOST_WORDS = 16
_HTML = re.compile(r"<(?:!doctype|html|head|body|h1|title)\b", re.IGNORECASE)
_LINE_BREAK = re.compile(r"<(?:br|/?p|/?pre|/?div|/h\d|/li)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
# What follows a full first sentence of an exception is usually advice, such as the choices that would be valid.
_ADVICE = re.compile(r"^([\w.]+: [^.]{30,})\. [A-Z].*")
# Paths and URLs, and values in quotes or brackets. Quoted names stay, since they tell one column from another.
_VALUES = re.compile(
    r"""(?<!\S)\S*/\S*/\S* | (?<!\w)/\S+ | \[[^\[\]]*(?:\]|$)
    | (?<!\w)(?P<quote>["'`])(?![A-Za-z_.]{2,60}(?P=quote))(?:(?!(?P=quote)).)*(?P=quote)""",
    re.VERBOSE,
)


def cause_of(
    kind: str, operation: str, field: str, reply: ApiReply, sent: Sequence[str], logged: LoggedError | None
) -> str:
    """The key that failures with one cause share. `field` is the part of the request that was tampered with."""
    where = f"{kind} of {operation} {field}".strip()
    # Whether a request that hangs has logged anything by the time limit is a matter of chance.
    if reply.ok or kind == "hung":
        return where
    if logged is None or logged.site is None:
        logged = error_in_reply(reply) or logged
    if logged and logged.site and not logged.is_shared:
        return f"{kind} at {logged.site}"
    site = f" at {logged.site}" if logged and logged.site else ""
    # Logs put the request's own details in their lines, so without a site the reply is the steadier of the two.
    messages = [_message(reply), _ADVICE.sub(r"\1", logged.message[:_LONGEST_BODY]) if logged else ""]
    for message in reversed(messages) if site else messages:
        words = _wording(message, sent)
        if is_specific(words):
            return f"{kind}{site}: {' '.join(words[:_MOST_WORDS])}"
    return f"{where}{site}"


def error_in_reply(reply: ApiReply) -> LoggedError | None:
    """The error that a stack trace in a reply's body shows."""
    text = reply.text[:_LONGEST_BODY]
    if reply.json is not None:
        text = "\n".join(texts_in(reply.json))
    elif _HTML.search(text):
        text = html.unescape(_TAG.sub("", _LINE_BREAK.sub("\n", text))).replace("\xa0", " ")
    return trace_in(text.splitlines())


def _message(reply: ApiReply) -> str:
    """What a reply says. A page says nothing, since most of its words are the same for every error."""
    if reply.status is None:
        return ""
    if reply.json is not None:
        return " ".join(texts_in(reply.json))
    return "" if _HTML.search(reply.text[:_LONGEST_MESSAGE]) else reply.text


def _wording(message: str, sent: Sequence[str]) -> list[str]:
    message = message[:_LONGEST_BODY]
    forms = {form for value in sent for form in (value, json.dumps(value)[1:-1], quote(value, errors="replace"))}
    for form in sorted(forms, key=lambda form: (-len(form), form)):
        if len(form) > _LONGEST_MESSAGE:
            message = message.replace(form, " ")
        elif len(form) > 1 and form in message:
            message = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", " ", message)
    words = ErrorText.of(_VALUES.sub(" ", message[:_LONGEST_MESSAGE]), {}).words
    # A server may cut a long value short before it repeats it.
    long_values = [value[:_LONGEST_MESSAGE].lower() for value in sent if len(value) > 40]
    return [word for word in words if word.isascii() and not any(word in value for value in long_values)]
