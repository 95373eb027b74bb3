"""Parameter types: the values that an operation may be called with."""

import math
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from random import Random
from typing import Any

from shaketable.system.errors import input_error

_LONGEST_TEXT = 1_000_000
_FEW = 32


class ParameterType:
    def _draw(self, random: Random) -> Any:
        """One valid value."""
        raise NotImplementedError

    def _samples(self) -> Sequence[Any]:
        """A few valid values, the simplest first."""
        raise NotImplementedError

    def _is_small(self) -> bool:
        """Whether the samples are all the values there are."""
        return False

    def _is_valid(self, value: Any) -> bool:
        return value in self._samples()

    def _simpler(self, value: Any) -> Sequence[Any]:
        """Valid values to try in place of this one, the simplest first."""
        return list(takewhile(lambda sample: sample != value, self._samples()))


def draw(kind: ParameterType, random: Random) -> Any:
    return kind._draw(random)


def samples(kind: ParameterType) -> Sequence[Any]:
    return kind._samples()


def is_small(kind: ParameterType) -> bool:
    return kind._is_small()


def is_valid(kind: ParameterType, value: Any) -> bool:
    return kind._is_valid(value)


def simpler(kind: ParameterType, value: Any) -> Sequence[Any]:
    return kind._simpler(value)


def _check_range(name: str, low: Any, high: Any, types: tuple[type, ...]) -> None:
    for bound in (low, high):
        finite = not isinstance(bound, float) or math.isfinite(bound)
        if isinstance(bound, bool) or not isinstance(bound, types) or not finite:
            kind = "finite numbers" if float in types else "whole numbers"
            raise input_error(f"{name} has the bound {bound!r}.", f"Use {kind}.")
    if low > high:
        raise input_error(f"{name} runs from {low} down to {high}.", "Put the lower bound first.")


@dataclass(frozen=True)
class Integer(ParameterType):
    """Whole numbers from low to high, both included."""

    low: int
    high: int

    def __post_init__(self) -> None:
        _check_range("Integer", self.low, self.high, (int,))

    def _draw(self, random: Random) -> int:
        return random.randint(self.low, self.high)

    def _is_small(self) -> bool:
        return self.high - self.low < _FEW

    def _samples(self) -> Sequence[int]:
        low, high = self.low, self.high
        some = range(low, high + 1) if self._is_small() else {low, low + 1, 0, 1, (low + high) // 2, high - 1, high}
        return sorted((value for value in some if low <= value <= high), key=lambda value: (abs(value), value < 0))

    def _is_valid(self, value: Any) -> bool:
        return type(value) is int and self.low <= value <= self.high

    def _simpler(self, value: int) -> Sequence[int]:
        simplest = self._samples()[0]
        stride = 1 + (abs(value - simplest) >> 62)  # A range's length must fit in a word.
        return range(simplest, value, stride if value > simplest else -stride)


@dataclass(frozen=True)
class Number(ParameterType):
    """Floating-point numbers from low to high."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _check_range("Number", self.low, self.high, (int, float))

    def _draw(self, random: Random) -> float:
        return random.uniform(self.low, self.high)

    def _samples(self) -> Sequence[float]:
        some = {float(self.low), 0.0, self.low / 2 + self.high / 2, float(self.high)}
        return sorted((value for value in some if self.low <= value <= self.high), key=abs)

    def _is_valid(self, value: Any) -> bool:
        return type(value) in (int, float) and self.low <= value <= self.high

    def _simpler(self, value: float) -> Sequence[float]:
        some = (self._samples()[0], float(int(value)))
        return [each for each in some if self.low <= each <= self.high and abs(each) < abs(value)]


@dataclass(frozen=True)
class Text(ParameterType):
    """Text whose length is from min_length to max_length. Valid values are letters and digits."""

    min_length: int = 1
    max_length: int = 32

    def __post_init__(self) -> None:
        _check_range("Text", self.min_length, self.max_length, (int,))
        if self.min_length < 0 or self.max_length > _LONGEST_TEXT:
            raise input_error("Text has a length out of range.", f"Use 0 to {_LONGEST_TEXT:,}.")

    def _draw(self, random: Random) -> str:
        length = random.randint(self.min_length, self.max_length)
        return "".join(random.choices(string.ascii_lowercase + string.digits, k=length))

    def _samples(self) -> Sequence[str]:
        short = min(max(self.min_length, 1), self.max_length)
        return list(dict.fromkeys(["a" * self.min_length, "a" * short, "b" * short, "z" * self.max_length]))

    def _is_valid(self, value: Any) -> bool:
        return isinstance(value, str) and self.min_length <= len(value) <= self.max_length

    def _simpler(self, value: str) -> Sequence[str]:
        spare = len(value) - self.min_length
        cut = [value[: len(value) - (spare >> shift)] for shift in range(1, spare.bit_length())]
        return [each for each in (*self._samples()[:-1], *cut) if (len(each), each) < (len(value), value)]


@dataclass(frozen=True, init=False)
class Choice(ParameterType):
    """One of the given values."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        if not values:
            raise input_error("Choice has nothing to choose from.", "Give it at least one value.")
        object.__setattr__(self, "values", values)

    def _draw(self, random: Random) -> Any:
        return random.choice(self.values)

    def _samples(self) -> Sequence[Any]:
        return self.values

    def _is_small(self) -> bool:
        return True


@dataclass(frozen=True)
class Boolean(ParameterType):
    """True or False."""

    def _draw(self, random: Random) -> bool:
        return random.random() < 0.5

    def _samples(self) -> Sequence[bool]:
        return (False, True)

    def _is_small(self) -> bool:
        return True


@dataclass(frozen=True)
class Resource(ParameterType):
    """An id whose valid value comes from the session: `Resource(lambda session: session.server_id)`."""

    find: Callable[[Any], Any]

    def _draw(self, random: Random) -> "Resource":
        return self  # No session is chosen yet. The runner looks the value up once one is.

    def _samples(self) -> Sequence["Resource"]:
        return (self,)

    def _is_small(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "<the session's>"


Parameter = ParameterType | Callable[..., Iterable[Any]]
