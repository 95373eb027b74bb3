"""Turns the settings of a run into the texts that its reports show, with the secrets masked."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from shaketable.core.history.secrets import Redactor, looks_secret
from shaketable.core.templates import as_text

_MASK = "***"
_LONGEST_VALUE = 300
# As in a connection string or a query: `password=hunter2`.
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,100})(\s?=\s?)("[^"]*"|'[^']*'|[^\s&;,]+)""")
_CREDENTIALS = re.compile(r"\b(Bearer|Basic|Token) [\w.~+/=-]{6,}", re.IGNORECASE)


def shown_settings(settings: Mapping[str, Any], redact: Callable[[str], str]) -> dict[str, str]:
    """Each setting as text. A value is also masked if its name looks secret, and so is any copy of it in another."""
    redact_own = Redactor(_secrets_in(settings))
    shown = {}
    for name, value in _masked(settings).items():
        text = as_text(value).removesuffix(".0") if isinstance(value, float) else as_text(value)
        text = _ASSIGNMENT.sub(_masked_assignment, redact_own(redact(text)))
        text = _CREDENTIALS.sub(rf"\1 {_MASK}", text)
        shown[name] = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
    return shown


def _is_secret(name: object, value: Any) -> bool:
    return looks_secret(str(name)) and not isinstance(value, bool) and value not in (None, "")


def _masked(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _MASK if _is_secret(name, each) else _masked(each) for name, each in value.items()}
    return [_masked(each) for each in value] if isinstance(value, list | tuple) else value


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from [each] if isinstance(each, str) and _is_secret(name, each) else _secrets_in(each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets_in(each)


def _masked_assignment(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2]}{_MASK}" if looks_secret(found[1]) else found[0]
