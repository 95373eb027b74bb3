"""Parameter types: the values that an operation may be called with."""

import math
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

from shaketable.system.errors import input_error

_LONGEST_TEXT = 1_000_000


class ParameterType:
    def _draw(self, random: Random) -> Any:
        """One valid value."""
        raise NotImplementedError


def draw(kind: ParameterType, random: Random) -> Any:
    return kind._draw(random)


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


@dataclass(frozen=True)
class Number(ParameterType):
    """Floating-point numbers from low to high."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _check_range("Number", self.low, self.high, (int, float))

    def _draw(self, random: Random) -> float:
        return random.uniform(self.low, self.high)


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


@dataclass(frozen=True)
class Boolean(ParameterType):
    """True or False."""

    def _draw(self, random: Random) -> bool:
        return random.random() < 0.5


@dataclass(frozen=True)
class Resource(ParameterType):
    """An id whose valid value comes from the session: `Resource(lambda session: session.server_id)`."""

    find: Callable[[Any], Any]

    def _draw(self, random: Random) -> "Resource":
        return self  # No session is chosen yet. The runner looks the value up once one is.


Parameter = ParameterType | Callable[..., Iterable[Any]]
