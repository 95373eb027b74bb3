"""Parses and prints durations, rates and shares. Each parser raises a ValueError that gives the remedy."""

import re
import warnings
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from shaketable.core.errors import InputWarning, nearest

LONGEST_S = 366 * 86400.0
FASTEST_PER_S = 100_000.0

SECONDS_IN = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "y": 365.25 * 86400}

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
NUMBER = rf"(?>{_NUMBER}(?:[eE][-+]?\d+)?)"
# The shape of a duration, whether or not its units exist.
DURATION = rf"{NUMBER}\s*[A-Za-z]+(?:\s*{NUMBER}\s*[A-Za-z]+)*"

_SPELT_OUT = {"millis": "ms", "msec": "ms", "sec": "s", "min": "m", "h": "h", "day": "d", "y": "y"}
_PART = re.compile(rf"({NUMBER})\s*([a-z]+)")


def _text(value: object) -> str:
    return str(value).strip().lower()[:60]


def _unit_s(unit: str, number: str, form: str) -> float:
    """The seconds in a unit. `number` and `form` serve to suggest the right spelling."""
    if unit in SECONDS_IN:
        return SECONDS_IN[unit]
    for start, short in _SPELT_OUT.items():
        if unit.startswith(start):
            raise ValueError(f"'{unit}' is not a unit of time. Write '{form.format(number, short)}'.")
    raise ValueError(f"'{unit}' is not a unit of time. {nearest(unit, SECONDS_IN)}")


def seconds_in(value: object) -> float:
    """The seconds in a duration such as '200ms', '1.5s' or '1m30s', with no upper limit."""
    if isinstance(value, timedelta) and value >= timedelta():
        return value.total_seconds()
    text = _text(value)
    if re.fullmatch(NUMBER, text):
        if float(text):
            raise ValueError(f"The duration {text} has no unit. Write '{text}s', or use ms, m, h or d.")
        return 0.0
    if re.fullmatch(DURATION, text):
        return sum(float(number) * _unit_s(unit, number, "{}{}") for number, unit in _PART.findall(text))
    raise ValueError(f"'{text}' is not a duration. Write a number and a unit, as in 200ms, 1.5s or 5m.")


def parse_duration(value: object, *, zero: bool = False) -> float:
    """The seconds in a duration that a run waits for. It is at most 366 days, and not zero unless `zero` allows it."""
    seconds = seconds_in(value)
    if seconds == 0 and not zero:
        raise ValueError("This duration cannot be zero. Write one such as 500ms.")
    if seconds > LONGEST_S:
        raise ValueError(f"'{_text(value)}' is past the limit. Use 366d or less.")
    return seconds


def parse_rate(value: object) -> float:
    """The events per second in a rate such as '100/s', '6/m' or '1/30s'."""
    text = _text(value)
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"The rate {text} has no unit. Write '{text}/s', or use /m or /h.")
    match = re.fullmatch(rf"({NUMBER})\s*/\s*(?:([a-z]+)|({DURATION}))", text)
    if not match:
        raise ValueError(f"'{text}' is not a rate. Write one such as 100/s or 6/m.")
    count, unit, duration = match.groups()
    per_s = float(count) / (_unit_s(unit, count, "{}/{}") if unit else parse_duration(duration))
    if not 0 < per_s <= FASTEST_PER_S:
        raise ValueError(f"The rate '{text}' is out of range. Use more than 0 and at most 100000/s.")
    return per_s


def parse_share(value: object) -> float:
    """The fraction in '99.9%' or 0.999."""
    text = _text(value)
    match = re.fullmatch(rf"({_NUMBER})\s*(%?)", text)
    if not match:
        raise ValueError(f"'{text}' is not a share. Write one such as 99.9%.")
    number = float(match[1])
    if number > 100:
        raise ValueError(f"'{text}' is more than the whole. Use 100% or less.")
    if not match[2] and number > 1:
        raise ValueError(f"The share {text} has no unit. Write '{text}%'.")
    return number / 100 if match[2] else number


def parse_weight(value: object) -> float:
    text = _text(value)
    if not re.fullmatch(rf"{_NUMBER}(e-?\d+)?", text) or float(text) > 1e9:
        raise ValueError(f"'{text}' is not a weight. Use a number from 0 to 1000000000.")
    return float(text)


def warn_of_decimal_comma(text: str, path: Path, line: int) -> None:
    """Warns if a list of times holds something like 0,5s, which is two times where half a second may be meant."""
    found = re.search(rf"(?<![\w.])(\d+),(\d+(?:{'|'.join(SECONDS_IN)}))\b", text, re.IGNORECASE)
    if found:
        whole, rest = found.groups()
        message = f"'{found[0]}' is read as two values. For one, write {whole}.{rest}. For two, add a space."
        warnings.warn(f"{path}, line {line}: {message}", InputWarning, stacklevel=1)


def show_duration(seconds: float) -> str:
    """A duration for people to read, in a unit that suits its size."""
    if seconds == 0:
        return "0 s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 99.95:
        return f"{seconds:.3g} s"
    if seconds < 600:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.3g} min"
    if seconds < 4 * 86400:
        return f"{seconds / 3600:.1f} h"
    if seconds < 731 * 86400:
        return f"{seconds / 86400:.3g} d"
    return f"{seconds / 86400 / 365.25:.3g} years"


def show_share(fraction: float) -> str:
    """A percentage that never rounds up to 100."""
    for places in range(2, 9):
        text = f"{fraction * 100:.{places}f}".rstrip("0").rstrip(".")
        if text != "100" or fraction >= 1:
            break
    return f"{text}%"


def in_a_list(items: Sequence[str]) -> str:
    """The items as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def plural(count: int, noun: str) -> str:
    """The count and the noun, as in '1 call' or '1,200 calls'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def parse_strength(value: object) -> int:
    """The strength of a covering array, from 1 to 6, or 0 for all combinations."""
    text = str(value).strip().lower()
    if text not in ("all", "max", *"123456"):
        raise ValueError(f"'{text[:20]}' is not a strength. Use 1 to 6, or all.")
    return int(text) if text.isdecimal() else 0
