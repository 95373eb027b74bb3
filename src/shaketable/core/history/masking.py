"""Masks the secrets in an event, whatever its fields are, and in the logs of services."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from shaketable.core.history.events import Source
from shaketable.core.history.learned_secrets import learned
from shaketable.core.history.secrets import Redactor

# Fields that hold what a server, a command or the user said. The others hold names that the analysis looks up.
_FREE_TEXT = frozenset(
    {"action", "arguments", "command", "curl", "detail", "label", "message", "reason", "shortfall", "signature"}
)
_NEVER_SECRET = frozenset({"kind", "method", "started_at", "tag", "version"})


def masked_copy(value: Any, redact: Redactor, *, is_free_text: bool = False) -> Any:
    """Copy a value with its secrets masked. The original is unchanged, because it may still be compared with others."""
    if isinstance(value, str):
        return redact(value) if is_free_text else redact.keeping_words(value)
    if isinstance(value, dict):
        return {
            masked_copy(key, redact): masked_copy(item, redact, is_free_text=is_free_text)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(masked_copy(item, redact, is_free_text=is_free_text) for item in value)
    # A replay needs its Source whole. `for_later` has put placeholders where its secrets were.
    if isinstance(value, msgspec.Struct) and not isinstance(value, Source):
        masked = {
            name: masked_copy(getattr(value, name), redact, is_free_text=name in _FREE_TEXT)
            for name in value.__struct_fields__
            if name not in _NEVER_SECRET
        }
        return msgspec.structs.replace(value, **masked)
    return value


def mask_learned_secrets(logs: Path) -> None:
    """Go over the finished logs in a folder. A service may have logged a token before the run learned of it."""
    if not learned.by_key:
        return
    redact = Redactor(())
    for path in logs.glob("*.log"):
        with suppress(OSError):
            lines = path.read_bytes().decode(errors="surrogateescape").splitlines(keepends=True)
            masked = [redact(line) for line in lines]
            if masked != lines:
                path.write_bytes("".join(masked).encode(errors="surrogateescape"))
