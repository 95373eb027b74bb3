"""Writes JSON values as Python expressions in ASCII. Whatever a text holds, it stays a text."""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from shaketable.openapi.steps import PLACEHOLDER

_RUN = re.compile(r"(.{1,8}?)\1{40,}", re.DOTALL)
# Python's parser refuses deep brackets and long sums.
_DEEPEST = 20
_LONGEST_LIST = 8


def quoted(text: str) -> str:
    literal = ascii(text)
    return literal if '"' in text or "'" in text else f'"{literal[1:-1]}"'


class LiteralWriter:
    """Writes the token as the variable `token`, and a placeholder as the variable that `variable_for` names."""

    def __init__(self, token: str, variable_for: Callable[[re.Match[str]], str]) -> None:
        self._token, self._variable_for = token, variable_for

    def __call__(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, Mapping | list | tuple) and depth >= _DEEPEST:
            return f"json.loads({self._named(json.dumps(value))})"
        if isinstance(value, Mapping):
            pairs = (f"{self._named(key)}: {self(item, depth + 1)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list | tuple):
            items = [self(item, depth + 1) for item in value]
            if len(items) > _LONGEST_LIST and len(set(items)) == 1:
                return f"[{items[0]}] * {len(items)}"
            return f"[{', '.join(items)}]"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return repr(value)

    def _text(self, text: str) -> str:
        if whole := PLACEHOLDER.fullmatch(text):
            return self._variable_for(whole)
        parts, position = [], 0
        for found in PLACEHOLDER.finditer(text):
            parts += [self._named(text[position : found.start()]), self._variable_for(found)]
            position = found.end()
        parts.append(self._named(text[position:]))
        if len(parts) == 1:
            return parts[0]
        return f"joined({', '.join(part for part in parts if part != quoted(''))})"

    def _named(self, text: str) -> str:
        """A text that may hold the token."""
        terms = []
        for index, piece in enumerate(text.split(self._token) if self._token else [text]):
            terms += ["token"] if index else []
            terms += _terms(piece)
        if len(terms) > _DEEPEST:
            return f"joined({', '.join(terms)})"
        return " + ".join(terms) or quoted("")


def _terms(text: str) -> list[str]:
    """The terms of a sum that gives the text, with a product for each long run."""
    terms, position = [], 0
    for run in _RUN.finditer(text):
        terms += [quoted(text[position : run.start()]), f"{quoted(run[1])} * {len(run[0]) // len(run[1])}"]
        position = run.end()
    return [term for term in (*terms, quoted(text[position:])) if term != quoted("")]
