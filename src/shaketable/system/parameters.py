"""Parameter types: the values that an operation may be called with."""

import math
import reprlib
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from itertools import takewhile
from random import Random
from typing import Any, NamedTuple

from shaketable.system.errors import input_error

_LONGEST_TEXT = 1_000_000
_FEW = 32


_LIMITS = {"-2^63": -(2**63), "-2^31": -(2**31), "2^31-1": 2**31 - 1, "2^31": 2**31, "2^63-1": 2**63 - 1, "2^63": 2**63}
_VERY_LONG = 100_000


class _Absent(Enum):
    ABSENT = 0

    def __repr__(self) -> str:
        return "<absent>"

    __str__ = __repr__


ABSENT = _Absent.ABSENT


class Odd(NamedTuple):
    """An exceptional value. A system must refuse an invalid one, and may take or refuse a boundary one."""

    label: str
    value: Any
    invalid: bool = False
    # It is wrong only where types are kept. As text, in a URL or a command, it would be a valid value.
    typed: bool = False
    # Like an invalid value, it goes to a command only where that is allowed.
    hazardous: bool = False


def wrong_types(*values: Any, typed: bool = False) -> list[Odd]:
    """Null may stand for absent, so it need not be refused."""
    return [
        *(Odd(f"wrong type ({type(each).__name__})", each, True, typed) for each in values),
        Odd("null", None, False, True),
    ]


class ParameterType:
    def also(self, *, boundary: Iterable[Any] = (), invalid: Iterable[Any] = ()) -> "ParameterType":
        """The same type, with more exceptional values for robustness tests."""
        more = [
            *(Odd(reprlib.repr(each), each) for each in boundary),
            *(Odd(reprlib.repr(each), each, True) for each in invalid),
        ]
        return _Adjusted(self, (*self._odd(), *more))

    def valid_only(self) -> "ParameterType":
        """The same type with no exceptional values, as when it is chosen from a drop-down list."""
        return _Adjusted(self, ())

    def _odd(self) -> Sequence[Odd]:
        return ()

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


@dataclass(frozen=True, eq=False)
class _Adjusted(ParameterType):
    base: ParameterType
    odd: tuple[Odd, ...]

    def _odd(self) -> Sequence[Odd]:
        return self.odd

    def _draw(self, random: Random) -> Any:
        return self.base._draw(random)

    def _samples(self) -> Sequence[Any]:
        return self.base._samples()

    def _is_small(self) -> bool:
        return self.base._is_small()

    def _is_valid(self, value: Any) -> bool:
        return self.base._is_valid(value)

    def _simpler(self, value: Any) -> Sequence[Any]:
        return self.base._simpler(value)


def odd_values(kind: ParameterType) -> list[Odd]:
    """Each value once, under its first label."""
    by_value: dict[str, Odd] = {}
    for each in kind._odd():
        by_value.setdefault(repr(each.value), each)
    labels = Counter(each.label for each in by_value.values())
    return [
        each._replace(label=f"{each.label} #{n}") if labels[each.label] > 1 else each
        for n, each in enumerate(by_value.values())
    ]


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


def check_range(name: str, low: Any, high: Any, types: tuple[type, ...]) -> None:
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
        check_range("Integer", self.low, self.high, (int,))

    def _draw(self, random: Random) -> int:
        return random.randint(self.low, self.high)

    def _odd(self) -> Sequence[Odd]:
        low, high = self.low, self.high
        named = {
            "lowest": low,
            "highest": high,
            "lowest-1": low - 1,
            "highest+1": high + 1,
            "0": 0,
            "-1": -1,
            **_LIMITS,
        }
        named |= {name: value for name, value in (("lowest+1", low + 1), ("highest-1", high - 1)) if low < value < high}
        numbers = [Odd(label, value, not low <= value <= high) for label, value in named.items()]
        return [*numbers, *wrong_types("abc", low + 0.5 if abs(low) < 2**50 else 0.5)]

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
        check_range("Number", self.low, self.high, (int, float))

    def _draw(self, random: Random) -> float:
        return random.uniform(self.low, self.high)

    def _odd(self) -> Sequence[Odd]:
        low, high = float(self.low), float(self.high)
        named = {"lowest": low, "highest": high, "0": 0.0, "tiny": 5e-324, "huge": 1.7e308, "-huge": -1.7e308}
        named |= {"just below": low - max(abs(low), 1) * 1e-3, "just above": high + max(abs(high), 1) * 1e-3}
        numbers = [
            Odd(label, x, not low <= x <= high) for label, x in {**named, "infinity": math.inf, "NaN": math.nan}.items()
        ]
        return [*numbers, *wrong_types("abc")]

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
        check_range("Text", self.min_length, self.max_length, (int,))
        if self.min_length < 0 or self.max_length > _LONGEST_TEXT:
            raise input_error("Text has a length out of range.", f"Use 0 to {_LONGEST_TEXT:,}.")

    def _draw(self, random: Random) -> str:
        length = random.randint(self.min_length, self.max_length)
        return "".join(random.choices(string.ascii_lowercase + string.digits, k=length))

    def _odd(self) -> Sequence[Odd]:
        least, most = self.min_length, self.max_length
        lengths = {"empty": 0, "shortest": least, "longest": most, "too short": max(least - 1, 0), "too long": most + 1}
        plain = [
            Odd(label, "a" * n, not least <= n <= most) for label, n in {**lengths, "very long": _VERY_LONG}.items()
        ]
        # Nothing says which characters are allowed, so these may be taken or refused.
        signs = {
            "NUL": "\0",
            "four-byte": "\U0001f600",
            "lone surrogate": "\ud800",
            "line end": "\n",
            "quotes": "'\"%<",
        }
        strange = [
            Odd(label, f"a{text}z"[most < 3 :][:most].ljust(least, "a"), hazardous=True)
            for label, text in signs.items()
        ]
        return [*plain, *(strange if most else ()), *wrong_types(12345, ["a"], typed=True)]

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

    def _odd(self) -> Sequence[Odd]:
        numbers = [each for each in self.values if type(each) in (int, float)]
        texts = [each for each in self.values if isinstance(each, str)]
        strangers = [*([max(numbers) + 1] if numbers else []), "no-such-choice", *([""] if texts else [])]
        return [Odd(f"not a choice ({each!r})", each, True) for each in strangers if each not in self.values] + [
            each for each in wrong_types(*([12345] if texts else []), typed=True) if each.value not in self.values
        ]

    def _samples(self) -> Sequence[Any]:
        return self.values

    def _is_small(self) -> bool:
        return True


@dataclass(frozen=True)
class Boolean(ParameterType):
    """True or False."""

    def _draw(self, random: Random) -> bool:
        return random.random() < 0.5

    def _odd(self) -> Sequence[Odd]:
        return wrong_types("maybe", 2)

    def _samples(self) -> Sequence[bool]:
        return (False, True)

    def _is_small(self) -> bool:
        return True


@dataclass(frozen=True)
class Resource(ParameterType):
    """An id whose valid value comes from the session: `Resource(lambda session: session.server_id)`.

    `deleted` gives the id of one that the session has deleted. `shared` says that sessions may use each other's.
    """

    find: Callable[[Any], Any]
    _: KW_ONLY
    deleted: Callable[[Any], Any] | None = None
    shared: bool = False

    def _odd(self) -> Sequence[Odd]:
        return [
            Odd("unknown", OtherId("unknown", self), True),
            Odd("deleted", OtherId("deleted", self), bool(self.deleted) or not self.shared),
            Odd("someone else's", OtherId("foreign", self), not self.shared),
            Odd("malformed", "not an id", True),
            Odd("very long", "1" * 5000, True),
            Odd("null", None, False, True),
        ]

    def _draw(self, random: Random) -> "Resource":
        return self  # No session is chosen yet. The runner looks the value up once one is.

    def _samples(self) -> Sequence["Resource"]:
        return (self,)

    def _is_small(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "<the session's>"


class OtherId(NamedTuple):
    """An id that is made when a case runs."""

    whose: str
    resource: Resource

    def __repr__(self) -> str:
        return f"<{self.whose} id>"


Parameter = ParameterType | Callable[..., Iterable[Any]]


def bare(kind: object) -> object:
    """A type without the exceptional values that were added to it or taken from it."""
    return bare(kind.base) if isinstance(kind, _Adjusted) else kind
