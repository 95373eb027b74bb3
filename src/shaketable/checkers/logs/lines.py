"""Tells which lines of a log say the same thing, and which report trouble or a change of state."""

import re

_STATUS = r'(?:HTTP|"|[Ss]tatus|[Cc]ode)[ =:]+[1-5]\d\d\b'
# A time, a counter or an id. An HTTP status is matched first, so that it can be kept.
_VARYING = re.compile(rf"({_STATUS})|\b(?:[0-9A-Fa-f]{{8,}}\b|\d\w*)")
_TROUBLE = re.compile(r"error|fatal|panic|warn|crit|fail|exception|traceback|refused|timed? ?out", re.IGNORECASE)
_CHANGE = re.compile(
    r"promot|demot|failover|\belected|bec[ao]mes? .{0,9}(?:leader|primary|master)|shut(?:ting)? ?down|ready to accept"
    r"|listening on|recovery|killed|out of memory|panic|corrupt",
    re.IGNORECASE,
)


def pattern_of(line: str) -> str:
    """The line without its times, counters and ids, so that its repeats are equal."""
    return _VARYING.sub(r"\1", line)


def reports_trouble(line: str) -> bool:
    return _TROUBLE.search(line) is not None


def reports_a_change(line: str) -> bool:
    """Whether a server says that it starts, ends, recovers or takes another role."""
    return _CHANGE.search(line) is not None
