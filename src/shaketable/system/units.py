"""Durations, rates and shares as people write them. Parsers raise ValueError with the remedy."""

import re

from shaketable.system.errors import nearest

LONGEST_S = 366 * 86400.0
FASTEST_PER_S = 100_000.0

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SPELT_OUT = {"millis": "ms", "msec": "ms", "sec": "s", "min": "m", "h": "h", "day": "d"}
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def _text(value: object) -> str:
    return str(value).strip().lower()[:60]


def _unit_s(unit: str, number: str, form: str) -> float:
    if unit in _SECONDS:
        return _SECONDS[unit]
    for start, short in _SPELT_OUT.items():
        if unit.startswith(start):
            raise ValueError(f"'{unit}' is not a unit of time. Write '{form.format(number, short)}'.")
    raise ValueError(f"'{unit}' is not a unit of time. {nearest(unit, _SECONDS)}")


def parse_duration(value: object, *, zero: bool = False) -> float:
    """Seconds in '200ms', '1.5s' or '1m30s'."""
    text = _text(value)
    if re.fullmatch(_NUMBER, text) and float(text):
        raise ValueError(f"The duration {text} has no unit. Write '{text}s', or use ms, m, h or d.")
    if text != "0" and (not text or _PART.sub("", text)):
        raise ValueError(f"'{text}' is not a duration. Write a number and a unit, as in 200ms, 1.5s or 5m.")
    seconds = sum((float(n) * _unit_s(unit, n, "{}{}") for n, unit in _PART.findall(text)), 0.0)
    if seconds == 0 and not zero:
        raise ValueError("This duration cannot be zero. Write one such as 500ms.")
    if seconds > LONGEST_S:
        raise ValueError(f"'{text}' is past the limit. Use 366d or less.")
    return seconds


def parse_rate(value: object) -> float:
    """Events a second in '100/s' or '6/m'."""
    text = _text(value)
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"The rate {text} has no unit. Write '{text}/s', or use /m or /h.")
    match = re.fullmatch(rf"({_NUMBER})\s*/\s*([a-z]+)", text)
    if not match:
        raise ValueError(f"'{text}' is not a rate. Write one such as 100/s or 6/m.")
    per_s = float(match[1]) / _unit_s(match[2], match[1], "{}/{}")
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
    if not re.fullmatch(rf"{_NUMBER}(e-?\d+)?", text := _text(value)) or float(text) > 1e9:
        raise ValueError(f"'{text}' is not a weight. Use a number from 0 to 1000000000.")
    return float(text)


def show_duration(seconds: float) -> str:
    if seconds == 0:
        return "0 s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 99.95:
        return f"{seconds:.3g} s"
    if seconds < 600:
        return f"{seconds:.0f} s"
    if seconds < 4 * 86400:
        return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.3g} d" if seconds < 731 * 86400 else f"{seconds / 86400 / 365.25:.3g} years"


def show_share(fraction: float) -> str:
    """A percentage that never rounds up to 100."""
    for places in range(2, 9):
        text = f"{fraction * 100:.{places}f}".rstrip("0").rstrip(".")
        if text != "100" or fraction >= 1:
            break
    return f"{text}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
