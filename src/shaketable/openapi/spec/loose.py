"""Takes values from a spec that may have the wrong kind of value anywhere."""

import math
from collections.abc import Mapping
from typing import Any

from shaketable.core.printable import one_line


class NotUnderstood(Exception):
    """A part of a spec cannot be used. Only the operations that need it are left out, with this message."""

    def __init__(self, reason: str) -> None:
        super().__init__(one_line(reason))


def mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    """A list as it is, and a lone value as a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def is_true(value: Any) -> bool:
    return text(value).lower() in ("true", "yes")


def number(value: Any) -> int | float | None:
    """A finite number, even if it was written in quotes."""
    try:
        approximate = float(text(value))
    except ValueError:
        return None
    if not math.isfinite(approximate):
        return None
    if isinstance(value, int):
        return value
    return int(approximate) if approximate.is_integer() and abs(approximate) < 2**53 else approximate
