"""Keeps secrets out of what a run stores."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus

_LOOKS_SECRET = re.compile(r"PASSW|SECRET|TOKEN|CREDENTIAL|(_|API)KEY$|_PASS$|_PWD$|AUTH$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,100}:)[^/\s@]{1,200}@")
_MASK = "***"


def secret_values(environment: Mapping[str, str], named: Iterable[str]) -> list[str]:
    """The values of the named variables, and of any other whose name says that it is a secret."""
    guessed = [value for name, value in environment.items() if _LOOKS_SECRET.search(name) and len(value) >= 6]
    return [*guessed, *(environment.get(name, "") for name in named)]


class Redactor:
    """Masks secrets, as they are and in the encodings that servers echo them in."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if form.strip()}
        longest_first = sorted(forms, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if forms else None

    def __call__(self, text: str) -> str:
        text = self._pattern.sub(_MASK, text) if self._pattern else text
        return _URL_PASSWORD.sub(rf"\1{_MASK}@", text) if "://" in text else text


def _forms(secret: str) -> set[str]:
    raw = secret.encode(errors="surrogateescape")
    return {
        secret,
        *(line for line in secret.splitlines() if len(line) >= 8),
        quote(raw, safe=""),
        quote_plus(raw),
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        base64.b64encode(raw).decode(),
    }
