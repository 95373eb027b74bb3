"""Finds an error and its site in a piece of a log, or in the body of a reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from shaketable.openapi.findings.traces import likeliest_trace, short_path

_MOST_LINES = 2000
_LONGEST_LINE = 1000
_LONGEST_RECORD = 2**21
_LINES_SHOWN = 24
_ESCAPED_TRACE = re.compile(r"\\n(?:\\t|  |#0 )")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ERROR_LEVEL = re.compile(
    r"\[[EFC]\]|\b(?:ERROR|ERRO?|FATAL|CRIT(?:ICAL)?|SEVERE|PANIC)\b|^[EF]\d{4} "
    r"|(?:\[|\t|\b(?:level|lvl)=\"?)(?:error|eror|fatal|crit|panic)\b"
)
_LEVEL_COLUMNS = 200
_SITE = re.compile(
    r"(?<![\w./@-])(?P<file>[\w./@-]+\.(?:go|py|[cm]?js|ts|rb|php|rs|java|kt|cs|exs?|erl|c|cc|cpp)):(?P<line>\d+)"
    r"(?::(?P<function>[\w.()*\[\]]+)\(\))?"
)
_SITE_LINE = re.compile(r"\s+at \S+:\d+")
_FIELD_NAME = re.compile(r'\b\w+="?')
_ERROR_HELPER = re.compile(r"err|fail|log|respon|render|write|abort|recover|handle|serve", re.IGNORECASE)
_LEVEL_KEYS = ("level", "lvl", "severity", "levelname", "log.level", "@level")
_JSON_ERROR_LEVEL = re.compile(r"err|fatal|crit|severe|d?panic|alert|emerg|[56]0$", re.IGNORECASE)
_SITE_KEYS = ("caller", "@caller", "source", "file", "pathname", "filename")
_MESSAGE_KEYS = ("msg", "message", "@message", "event", "error", "err")


@dataclass(frozen=True)
class LoggedError:
    """An error in a log. `lines` is the text that shows it, and `site` is None if that names no place in the code.

    A site `is_shared` if it may be a helper that reports many errors. Only the `message` then tells them apart.
    """

    site: str | None
    lines: str
    message: str = ""
    is_shared: bool = False


def error_in(text: str) -> LoggedError | None:
    """The error in a log: a stack trace, or else the first error-level line with a site, or else one without."""
    lines = [plain for line in text.split("\n")[:_MOST_LINES] for plain in _plain_lines(line)][:_MOST_LINES]
    errors = [_error_of(each) for each in _entries(lines) if _ERROR_LEVEL.search(each[:_LEVEL_COLUMNS])]
    first = min(errors, key=lambda error: error.site is None, default=None)
    return trace_in(lines, first.message if first else "") or first


def trace_in(lines: list[str], message: str = "") -> LoggedError | None:
    """The error that a stack trace shows. `message` stands in if the trace has none of its own."""
    lines = [line[:_LONGEST_LINE] for line in lines[:_MOST_LINES]]
    trace = likeliest_trace(lines)
    if trace is None:
        return None
    shown = lines[trace.first : trace.last + 1]
    if len(shown) > _LINES_SHOWN:
        shown = ["...", *shown[-_LINES_SHOWN:]] if trace.language == "python" else [*shown[:_LINES_SHOWN], "..."]
    # Go has no types of exception, and its loggers add a trace of their own caller to plain errors.
    is_shared = trace.language == "go" or trace.culprit.remoteness > 1
    site = f"{trace.culprit.place} {trace.exception}".strip()
    return LoggedError(site, "\n".join(shown), trace.message or message, is_shared)


def texts_in(tree: Any) -> Iterator[str]:
    """The texts in a JSON tree, without its keys."""
    waiting = [tree]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += reversed(item.values())
        elif isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, str):
            yield item


def _entries(lines: list[str]) -> Iterator[str]:
    """Each line, joined with the next if that holds only its site."""
    for line, following in pairwise([*lines, ""]):
        yield f"{line}\n{following}" if _SITE_LINE.fullmatch(following) else line


def _error_of(line: str) -> LoggedError:
    level = _ERROR_LEVEL.search(line)
    message = _FIELD_NAME.sub(" ", _SITE.sub(" ", line[level.end() :] if level else line))
    found = _SITE.search(line)
    if found is None:
        return LoggedError(None, line, message)
    function = found["function"]
    site = f"{short_path(found['file'])}:{found['line']} {function or ''}".strip()
    return LoggedError(site, line, message, is_shared=not function or bool(_ERROR_HELPER.search(function)))


def _plain_lines(line: str) -> list[str]:
    """A line of a log without its colours. A JSON record, or a trace on one line, becomes plain lines."""
    line = _COLOUR.sub("", line[:_LONGEST_RECORD]).rstrip()
    lines = [line]
    if _ESCAPED_TRACE.search(line):
        lines = line.replace("\\t", "\t").replace('\\"', '"').split("\\n")
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            lines = _record_lines(json.loads(line))
    return [each[:_LONGEST_LINE] for each in lines]


def _record_lines(record: dict[str, Any]) -> list[str]:
    level = next((str(record[key]) for key in _LEVEL_KEYS if key in record), "")
    if level and not _JSON_ERROR_LEVEL.match(level):
        return []
    traces = [line for text in texts_in(record) if "\n" in text.strip() for line in text.split("\n")]
    if not level:
        return traces
    message = " ".join(text.split("\n")[0] for key in _MESSAGE_KEYS for text in texts_in(record.get(key)))
    return [f"ERROR {_record_site(record)} {message}", *traces]


def _record_site(record: dict[str, Any]) -> str:
    if isinstance(record.get("source"), dict):
        record = record["source"]
    file = next((record[key] for key in _SITE_KEYS if isinstance(record.get(key), str)), "")
    line = record.get("line", record.get("lineno"))
    return f"{file}:{line}" if line else file
