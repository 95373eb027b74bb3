"""Describes the values that a campaign takes from replies, and how they pass from one operation to another."""

import re
from dataclasses import dataclass
from typing import Literal

CaptureSource = Literal["reply", "header", "cookie", "location", "matches"]
SECRET_NAME = re.compile(r"token|secret|passw|credential|cookie|session|jwt|[cx]srf|auth(?!or(?!iz))|api.?key", re.I)
_PUBLIC_NAME = re.compile(r"(?:\b|_)(?:id|uuid|name|slug|number)$|[a-z]Id$")
_SHORTEST_GUESSED = 8


@dataclass(frozen=True)
class Capture:
    """A value to take from a reply. `path` is a field of its JSON, a header, a cookie or a regular expression."""

    name: str
    source: CaptureSource
    path: str = ""

    @property
    def looks_secret(self) -> bool:
        return self.source == "cookie" or bool(SECRET_NAME.search(f"{self.name} {self.path}"))

    def may_be_a_login(self, value: object) -> bool:
        """Whether to treat a value that a step of a session captured as a secret. A token can have any name."""
        if self.looks_secret:
            return True
        is_public = self.source == "location" or _PUBLIC_NAME.search(self.name) or _PUBLIC_NAME.search(self.path)
        return not is_public and isinstance(value, str) and len(value) >= _SHORTEST_GUESSED


@dataclass(frozen=True)
class CaptureNeed:
    """An operation needs the values that a call of `producer` captures, together with those that it used."""

    producer: str
    names: frozenset[str]
    # No other call may use this value meanwhile, because the operation deletes the thing or captures a new value.
    exclusive: str | None = None
    consumes: bool = False
