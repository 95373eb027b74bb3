"""Tells which lines of a log say the same thing, and which report trouble."""

import re

_STATUS = r'(?:HTTP|"|[Ss]tatus|[Cc]ode)[ =:]+[1-5]\d\d\b'
# A time, a counter or an id. An HTTP status is matched first, so that it can be kept.
_VARYING = re.compile(rf"({_STATUS})|\b(?:[0-9A-Fa-f]{{8,}}\b|\d\w*)")
_TROUBLE = re.compile(r"error|fatal|panic|warn|crit|fail|exception|traceback|refused|timed? ?out", re.IGNORECASE)


def pattern_of(line: str) -> str:
    """The line without its times, counters and ids, so that its repeats are equal."""
    return _VARYING.sub(r"\1", line)


def reports_trouble(line: str) -> bool:
    return _TROUBLE.search(line) is not None
