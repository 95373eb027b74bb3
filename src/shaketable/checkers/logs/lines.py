"""Tells which lines of a log say the same thing, and which report trouble."""

import re

# Times, counters and ids. A lone number from 100 to 599 stays, because it may be a status.
_VARYING = re.compile(r"\b(?:[0-9A-Fa-f]{8,}\b|(?!(?<= )[1-5]\d\d(?:[ :]|$))\d\w*)")
_TROUBLE = re.compile(r"error|fatal|panic|warn|crit|fail|exception|traceback|refused|timed? ?out", re.IGNORECASE)


def pattern_of(line: str) -> str:
    """The line without its times, counters and ids, so that its repeats are equal."""
    return _VARYING.sub("#", line)


def reports_trouble(line: str) -> bool:
    return _TROUBLE.search(line) is not None
