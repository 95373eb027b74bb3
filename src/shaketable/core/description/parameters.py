"""Parameter types: the values that an operation may be called with."""

import math
import reprlib
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import takewhile
from random import Random
from typing import Any, NamedTuple

from shaketable.core.description.bounds import Bounds
from shaketable.core.errors import input_error

_LONGEST_TEXT = 1_000_000
_FEW = 32
_CHARACTERS_PER_ITEM = 20


_LIMITS = {"-2^63": -(2**63), "-2^31": -(2**31), "2^31-1": 2**31 - 1, "2^31": 2**31, "2^63-1": 2**63 - 1, "2^63": 2**63}
_VERY_LONG = 100_000


class _Absent(Enum):
    """The value of a parameter that is left out of a call."""

    ABSENT = 0

    def __repr__(self) -> str:
        return "<absent>"

    __str__ = __repr__


ABSENT = _Absent.ABSENT
# Nothing says which characters a text may hold, so these may be taken or refused.
ODD_CHARACTERS = {
    "NUL": "\0",
    "four-byte": "\U0001f600",
    "lone surrogate": "\ud800",
    "line end": "\n",
    "quotes": "'\"%<",
}


class EdgeCase(NamedTuple):
    """An unusual value for a robustness test. The system must refuse it if it is `invalid`, and otherwise may."""

    label: str
    value: Any
    invalid: bool = False
    # It is wrong only where types are kept. As text, in a URL or a command, it would be a valid value.
    typed: bool = False
    # Like an invalid value, it goes to a command only where that is allowed.
    hazardous: bool = False


def wrong_types(*values: Any, typed: bool = False) -> list[EdgeCase]:
    """Invalid values of the wrong type, and null. Null may mean absent, so it need not be refused."""
    return [
        *(EdgeCase(f"wrong type ({type(each).__name__})", each, True, typed) for each in values),
        EdgeCase("null", None, False, True),
    ]


class ParameterType:
    """The values that a parameter may take, and the edge cases that robustness tests try for it."""

    def also(self, *, boundary: Iterable[Any] = (), invalid: Iterable[Any] = ()) -> "ParameterType":
        """The same type with more edge cases, as in `st.Text(1, 64).also(boundary=["-"], invalid=["../etc"])`.

        The system may accept a `boundary` value, and must refuse an `invalid` one.
        """
        more = [
            *(EdgeCase(reprlib.repr(each), each) for each in boundary),
            *(EdgeCase(reprlib.repr(each), each, True) for each in invalid),
        ]
        return _Adjusted(self, (*self._edge_cases(), *more))

    def valid_only(self) -> "ParameterType":
        """The same type with no edge cases, for a value that users cannot get wrong, such as one from a menu."""
        return _Adjusted(self, ())

    def _edge_cases(self) -> Sequence[EdgeCase]:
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

    def _weight(self) -> float:
        """How many items an average value holds, counting those inside its items."""
        return 1

    def _is_valid(self, value: Any) -> bool:
        return value in self._samples()

    def _simpler(self, value: Any) -> Sequence[Any]:
        """Valid values to try in place of this one, the simplest first."""
        return list(takewhile(lambda sample: sample != value, self._samples()))


@dataclass(frozen=True, eq=False)
class _Adjusted(ParameterType):
    """A type whose edge cases have been replaced."""

    base: ParameterType
    cases: tuple[EdgeCase, ...]

    def _edge_cases(self) -> Sequence[EdgeCase]:
        return self.cases

    def _draw(self, random: Random) -> Any:
        return self.base._draw(random)

    def _samples(self) -> Sequence[Any]:
        return self.base._samples()

    def _is_small(self) -> bool:
        return self.base._is_small()

    def _weight(self) -> float:
        return self.base._weight()

    def _is_valid(self, value: Any) -> bool:
        return self.base._is_valid(value)

    def _simpler(self, value: Any) -> Sequence[Any]:
        return self.base._simpler(value)


def edge_cases(kind: ParameterType) -> list[EdgeCase]:
    """The type's edge cases, with each value once and each label unique."""
    by_value: dict[str, EdgeCase] = {}
    for each in kind._edge_cases():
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


@dataclass(frozen=True)
class Integer(ParameterType):
    """Whole numbers from `low` to `high`, both included, as in `st.Integer(1, 4)`.

    Bounds are rules: robustness tests expect a value outside them to be refused. Leave one out if the system has none.
    """

    low: int | None = None
    high: int | None = None

    def __post_init__(self) -> None:
        Bounds(self.low, self.high).check("Integer")

    def _range(self) -> tuple[int, int]:
        return Bounds(self.low, self.high).drawn(1, 100)

    def _draw(self, random: Random) -> int:
        return random.randint(*self._range())

    def _edge_cases(self) -> Sequence[EdgeCase]:
        bounds, low = Bounds(self.low, self.high), self._range()[0]
        named = bounds.edges("lowest", "lowest-1", "highest", "highest+1") | {"0": 0, "-1": -1, **_LIMITS}
        for label, bound, step in (("lowest+1", self.low, 1), ("highest-1", self.high, -1)):
            if bound is not None and bounds.allow(bound + 2 * step):
                named[label] = bound + step
        numbers = [EdgeCase(label, value, not bounds.allow(value)) for label, value in named.items()]
        return [*numbers, *wrong_types("abc", low + 0.5 if abs(low) < 2**50 else 0.5)]

    def _is_small(self) -> bool:
        return self.low is not None and self.high is not None and self.high - self.low < _FEW

    def _samples(self) -> Sequence[int]:
        low, high = self._range()
        some = range(low, high + 1) if self._is_small() else {low, low + 1, 0, 1, (low + high) // 2, high - 1, high}
        return sorted((value for value in some if low <= value <= high), key=lambda value: (abs(value), value < 0))

    def _is_valid(self, value: Any) -> bool:
        return type(value) is int and Bounds(self.low, self.high).allow(value)

    def _simpler(self, value: int) -> Sequence[int]:
        simplest = self._samples()[0]
        stride = 1 + (abs(value - simplest) >> 62)  # A range's length must fit in a word.
        return range(simplest, value, stride if value > simplest else -stride)


@dataclass(frozen=True)
class Number(ParameterType):
    """Floating-point numbers from `low` to `high`, both included, as in `st.Number(0, 1)`.

    Bounds are rules: robustness tests expect a value outside them to be refused. Leave one out if the system has none.
    """

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        Bounds(self.low, self.high).check("Number", (int, float))

    def _range(self) -> tuple[float, float]:
        low, high = Bounds(self.low, self.high).drawn(0, 100)
        return float(low), float(high)

    def _draw(self, random: Random) -> float:
        return random.uniform(*self._range())

    def _edge_cases(self) -> Sequence[EdgeCase]:
        low, high = self._range()
        named = {"lowest": low, "highest": high, "0": 0.0, "tiny": 5e-324, "huge": 1.7e308, "-huge": -1.7e308}
        named |= {"just below": low - max(abs(low), 1) * 1e-3, "just above": high + max(abs(high), 1) * 1e-3}
        if self.low is None:
            del named["lowest"], named["just below"]
        if self.high is None:
            del named["highest"], named["just above"]
        named |= {"infinity": math.inf, "NaN": math.nan}
        return [*(EdgeCase(label, x, not self._is_valid(x)) for label, x in named.items()), *wrong_types("abc")]

    def _samples(self) -> Sequence[float]:
        low, high = self._range()
        return sorted((value for value in {low, 0.0, low / 2 + high / 2, high} if low <= value <= high), key=abs)

    def _is_valid(self, value: Any) -> bool:
        return type(value) in (int, float) and Bounds(self.low, self.high).allow(value)

    def _simpler(self, value: float) -> Sequence[float]:
        some = (self._samples()[0], float(int(value)))
        return [each for each in some if self._is_valid(each) and abs(each) < abs(value)]


def edge_lengths(bounds: Bounds, drawn: tuple[int, int]) -> dict[str, int]:
    """The lengths at and around the bounds. With no upper bound, "long" is just past the lengths that are drawn."""
    lengths = {"empty": 0, "shortest": drawn[0]} | bounds.edges("shortest", "too short", "longest", "too long")
    if bounds.high is None:
        lengths["long"] = drawn[1] + 1
    return {label: length for label, length in lengths.items() if length >= 0}


@dataclass(frozen=True)
class Text(ParameterType):
    """Text of `min_length` to `max_length` lower-case letters and digits, as in `st.Text(1, 64)`.

    Robustness tests expect other lengths to be refused, so leave a bound out if the system has none. They also try
    unusual characters, which the system may accept or refuse.
    """

    min_length: int | None = None
    max_length: int | None = None

    def __post_init__(self) -> None:
        self._bounds().check_lengths("Text", _LONGEST_TEXT)

    def _bounds(self) -> Bounds:
        return Bounds(self.min_length, self.max_length)

    def _range(self) -> tuple[int, int]:
        return self._bounds().drawn_lengths(1, 32)

    def _weight(self) -> float:
        return max(1, sum(self._range()) / 2 / _CHARACTERS_PER_ITEM)

    def _draw(self, random: Random) -> str:
        length = random.randint(*self._range())
        return "".join(random.choices(string.ascii_lowercase + string.digits, k=length))

    def _edge_cases(self) -> Sequence[EdgeCase]:
        least, most = self._range()
        lengths = edge_lengths(self._bounds(), (least, most)) | {"very long": _VERY_LONG}
        plain = [EdgeCase(label, "a" * n, not self._bounds().allow(n)) for label, n in lengths.items()]
        first = "a" if most >= 3 else ""
        strange = [
            EdgeCase(label, f"{first}{text}z"[:most].ljust(least, "a"), hazardous=True)
            for label, text in ODD_CHARACTERS.items()
        ]
        return [*plain, *(strange if most else ()), *wrong_types(12345, ["a"], typed=True)]

    def _samples(self) -> Sequence[str]:
        least, most = self._range()
        short = min(max(least, 1), most)
        return list(dict.fromkeys(["a" * least, "a" * short, "b" * short, "z" * most]))

    def _is_valid(self, value: Any) -> bool:
        return isinstance(value, str) and self._bounds().allow(len(value))

    def _simpler(self, value: str) -> Sequence[str]:
        spare = max(0, len(value) - self._range()[0])
        cut = [value[: len(value) - (spare >> shift)] for shift in range(1, spare.bit_length())]
        return [each for each in (*self._samples()[:-1], *cut) if (len(each), each) < (len(value), value)]


@dataclass(frozen=True, init=False)
class Choice(ParameterType):
    """One of the given values, as in `st.Choice("tcp", "udp")`. Robustness tests expect others to be refused."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        if not values:
            raise input_error("Choice has nothing to choose from.", "Give it at least one value.")
        object.__setattr__(self, "values", values)

    def _draw(self, random: Random) -> Any:
        return random.choice(self.values)

    def _edge_cases(self) -> Sequence[EdgeCase]:
        numbers = [each for each in self.values if type(each) in (int, float)]
        texts = [each for each in self.values if isinstance(each, str)]
        strangers = [*([max(numbers) + 1] if numbers else []), "no-such-choice", *([""] if texts else [])]
        return [EdgeCase(f"not a choice ({each!r})", each, True) for each in strangers if each not in self.values] + [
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

    def _edge_cases(self) -> Sequence[EdgeCase]:
        return wrong_types("maybe", 2)

    def _samples(self) -> Sequence[bool]:
        return (False, True)

    def _is_small(self) -> bool:
        return True


Parameter = ParameterType | Callable[..., Iterable[Any]]


class Supplied(ParameterType):
    """A parameter that `consistency:` fills in, such as `key`. Only a fault campaign can call its operation."""

    def _draw(self, random: Random) -> Any:
        return random.choice(self._samples())

    def _edge_cases(self) -> Sequence[EdgeCase]:
        return self._samples()

    def _samples(self) -> Sequence[Any]:
        raise input_error(
            "An operation has an st.Supplied() parameter, which only `consistency:` fills in, under `run`.",
            "Give the parameter another type, such as st.Text().",
        )

    def __repr__(self) -> str:
        return "Supplied()"


def bare(kind: object) -> object:
    """The type as it was before `also` or `valid_only`."""
    return bare(kind.base) if isinstance(kind, _Adjusted) else kind
