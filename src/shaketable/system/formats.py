"""Parameter types whose values have a form: dates, intervals, addresses, lists, maps, and the user's own."""

import datetime
import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from shaketable.system.errors import input_error
from shaketable.system.parameters import (
    Choice,
    Integer,
    Number,
    Odd,
    ParameterType,
    check_range,
    draw,
    is_valid,
    odd_values,
    samples,
    wrong_types,
)

_MOST_ITEMS = 10_000
_MOST_SHORTER = 100
_VERY_MANY = 20_000
_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def Values(valid: Iterable[Any], *, boundary: Iterable[Any] = (), invalid: Iterable[Any] = ()) -> ParameterType:
    """A type of your own, given by its values."""
    if any(isinstance(each, str | bytes) for each in (valid, boundary, invalid)):
        raise input_error("Values was given text where a list belongs.", 'Write st.Values(["a", "b"]).')
    return Choice(*valid).valid_only().also(boundary=boundary, invalid=invalid)


def _invalid(named: dict[str, Any]) -> list[Odd]:
    return [Odd(label, value, True) for label, value in named.items()]


def _is_type(name: str, kind: object) -> None:
    if not isinstance(kind, ParameterType):
        raise input_error(
            f"{name} was given {kind!r}, which is no parameter type.", "Give one such as st.Integer(1, 4)."
        )


@dataclass(frozen=True)
class Date(ParameterType):
    """Days from low to high, as text in the form 2030-01-31."""

    low: str | datetime.date
    high: str | datetime.date

    def __post_init__(self) -> None:
        check_range("Date", *self._days(), (int,))

    def _days(self) -> tuple[int, int]:
        try:
            low, high = (datetime.date.fromisoformat(str(each)).toordinal() for each in (self.low, self.high))
        except ValueError:
            raise input_error(f"Date has the bounds {self.low} and {self.high}.", "Write each as 2030-01-31.") from None
        return low, high

    def _draw(self, random: Random) -> str:
        return str(datetime.date.fromordinal(random.randint(*self._days())))

    def _samples(self) -> Sequence[str]:
        return list(dict.fromkeys(str(datetime.date.fromordinal(day)) for day in self._days()))

    def _is_valid(self, value: Any) -> bool:
        try:
            day = datetime.date.fromisoformat(value)
            return bool(value == str(day)) and self._days()[0] <= day.toordinal() <= self._days()[1]
        except (ValueError, TypeError):
            return False

    def _odd(self) -> Sequence[Odd]:
        (low, high), year = self._days(), int(self._samples()[0][:4])
        days = {"first": low, "last": high, "day before": low - 1, "day after": high + 1}
        named = {
            k: str(datetime.date.fromordinal(d)) for k, d in days.items() if 1 <= d <= datetime.date.max.toordinal()
        }
        leap_year = next(y for y in range(year, year + 9) if y % 4 == 0 and (y % 100 or y % 400 == 0))
        named |= {"leap day": f"{leap_year:04}-02-29", "before 1970": "1969-12-31", "after 2038": "2038-01-20"}
        broken = {"30 February": f"{year:04}-02-30", "month 13": f"{year:04}-13-01", "zeros": "0000-00-00"}
        broken |= {"year 10000": "10000-01-01", "malformed": "not-a-date", "empty": ""}
        real = [Odd(label, value, not self._is_valid(value)) for label, value in named.items()]
        return [*real, *_invalid(broken), *wrong_types(["a"], typed=True)]


@dataclass(frozen=True)
class Interval(ParameterType):
    """A list of a start and an end, which are dates or numbers, in order."""

    of: Date | Integer | Number

    def __post_init__(self) -> None:
        if not isinstance(self.of, Date | Integer | Number) or len(samples(self.of)) < 2:
            raise input_error("Interval needs a range of values.", "Give it a Date, an Integer or a Number.")

    def _draw(self, random: Random) -> list[Any]:
        ends = sorted(draw(self.of, random) for _ in range(2))
        return ends if ends[0] != ends[1] else self._samples()[0]

    def _samples(self) -> Sequence[list[Any]]:
        return [[min(samples(self.of)), max(samples(self.of))]]

    def _is_valid(self, value: Any) -> bool:
        is_pair = isinstance(value, list) and len(value) == 2 and all(is_valid(self.of, each) for each in value)
        return is_pair and bool(value[0] <= value[1])

    def _odd(self) -> Sequence[Odd]:
        low, high = self._samples()[0]
        ends = {f"end {each.label}": [low, each.value] for each in odd_values(self.of) if each.invalid}
        broken = {"reversed": [high, low], "no end": [low], **dict(list(ends.items())[:4])}
        return [Odd("widest", [low, high]), Odd("no length", [low, low]), *_invalid(broken), *wrong_types("abc")]


def _network(name: str, text: str) -> _Network:
    try:
        return ipaddress.ip_network(text)
    except ValueError as error:
        raise input_error(f"{name}: {error}.", "Give a network such as 192.0.2.0/24.") from None


def _malformed(network: _Network) -> dict[str, str]:
    """None is an address, so that a system that takes one still cannot be sent to a host."""
    if network.version == 4:
        return {"part above 255": "192.0.2.256", "five parts": "192.0.2.1.1", "malformed": "192.0.2.-1", "empty": ""}
    return {
        "two gaps": "2001:db8::1::1",
        "not hexadecimal": "2001:db8::g",
        "nine parts": "2001:db8:1:1:1:1:1:1:1",
        "empty": "",
    }


@dataclass(frozen=True)
class IPAddress(ParameterType):
    """Addresses in a network, as text."""

    within: str = "192.0.2.0/24"

    def __post_init__(self) -> None:
        _network("IPAddress", self.within)

    def _draw(self, random: Random) -> str:
        network = ipaddress.ip_network(self.within)
        edge = network.num_addresses > 2
        return str(network[random.randrange(edge, network.num_addresses - edge)])

    def _samples(self) -> Sequence[str]:
        network = ipaddress.ip_network(self.within)
        return [str(network[1]), str(network[-2])] if network.num_addresses > 2 else [str(network[0])]

    def _is_valid(self, value: Any) -> bool:
        try:
            return isinstance(value, str) and ipaddress.ip_address(value) in ipaddress.ip_network(self.within)
        except ValueError:
            return False

    def _odd(self) -> Sequence[Odd]:
        network = ipaddress.ip_network(self.within)
        # From the ranges that are kept for documentation, and routed nowhere.
        outside = [each for each in ("203.0.113.9", "198.51.100.9") if not self._is_valid(each)][:1]
        broken = {
            **_malformed(network),
            "a network": str(network),
            **dict.fromkeys(["outside"] * len(outside), *outside[:1]),
        }
        ends = [Odd("network address", str(network[0])), Odd("last address", str(network[-1]))]
        return [*ends, *_invalid(broken), *wrong_types(["a"], typed=True)]


@dataclass(frozen=True)
class IPNetwork(ParameterType):
    """Subnets of a network, as text such as 192.0.2.64/28."""

    within: str = "192.0.2.0/24"

    def __post_init__(self) -> None:
        _network("IPNetwork", self.within)

    def _subnet(self, place: int) -> str:
        network = ipaddress.ip_network(self.within)
        prefix = max(network.prefixlen, min(network.prefixlen + 4, network.max_prefixlen - 3))
        return f"{network[(place << (network.max_prefixlen - prefix)) % network.num_addresses]}/{prefix}"

    def _draw(self, random: Random) -> str:
        return self._subnet(random.randrange(16))

    def _samples(self) -> Sequence[str]:
        return list(dict.fromkeys(map(self._subnet, range(16))))

    def _is_small(self) -> bool:
        return True

    def _odd(self) -> Sequence[Odd]:
        network = ipaddress.ip_network(self.within)
        first, most = network[0], network.max_prefixlen
        limits = {"whole": str(network), "one address": f"{first}/{most}", "no prefix": str(first)}
        limits |= {"host bits set": f"{network[-1]}/{network.prefixlen}"}
        broken = {"prefix too long": f"{first}/{most + 1}", "negative prefix": f"{first}/-1"}
        broken |= {label: text and f"{text}/{network.prefixlen}" for label, text in _malformed(network).items()}
        return [
            *(Odd(label, text) for label, text in limits.items()),
            *_invalid(broken),
            *wrong_types(["a"], typed=True),
        ]


def _check_lengths(name: str, least: int, most: int) -> None:
    check_range(name, least, most, (int,))
    if least < 0 or most > _MOST_ITEMS:
        raise input_error(f"{name} has a length out of range.", f"Use 0 to {_MOST_ITEMS:,}.")


def _inner(kind: ParameterType) -> list[Odd]:
    """A few of an item's exceptional values. Inside a list or a map, each keeps its type."""
    found = [each._replace(typed=False) for each in odd_values(kind)]
    return [each for each in found if each.invalid][-5:] + [each for each in found if each.hazardous][:3]


@dataclass(frozen=True)
class List(ParameterType):
    """Lists of min_length to max_length items."""

    of: ParameterType
    min_length: int = 0
    max_length: int = 8

    def __post_init__(self) -> None:
        _is_type("List", self.of)
        _check_lengths("List", self.min_length, self.max_length)

    def _of_length(self, length: int) -> list[Any]:
        random = Random(length)
        return [draw(self.of, random) for _ in range(length)]

    def _draw(self, random: Random) -> list[Any]:
        return [
            draw(self.of, random)
            for _ in range(random.randint(max(self.min_length, self.max_length > 0), self.max_length))
        ]

    def _samples(self) -> Sequence[list[Any]]:
        return [self._of_length(length) for length in sorted({self.min_length, self.max_length})]

    def _simpler(self, value: list[Any]) -> Sequence[list[Any]]:
        return [value[:length] for length in range(self.min_length, min(len(value), _MOST_SHORTER))]

    def _is_valid(self, value: Any) -> bool:
        fits = isinstance(value, list) and self.min_length <= len(value) <= self.max_length
        return fits and all(is_valid(self.of, each) for each in value)

    def _odd(self) -> Sequence[Odd]:
        least, most = self.min_length, self.max_length
        lengths = {"empty": 0, "shortest": least, "longest": most, "too short": max(least - 1, 0), "too long": most + 1}
        found = [Odd(label, self._of_length(n), not least <= n <= most) for label, n in lengths.items()]
        one, rest = samples(self.of)[:1], self._of_length(max(least - 1, 0))
        found.append(Odd("very long", list(one) * _VERY_MANY, True))
        found += [Odd("repeated items", list(one) * max(least, 2))] if most > 1 else []
        items = [each._replace(label=f"item {each.label}", value=[*rest, each.value]) for each in _inner(self.of)]
        return [*found, *(items if most else ()), *wrong_types(12345, {"a": 1})]


@dataclass(frozen=True)
class Map(ParameterType):
    """Dictionaries of min_length to max_length entries."""

    keys: ParameterType
    values: ParameterType
    min_length: int = 0
    max_length: int = 8

    def __post_init__(self) -> None:
        _is_type("Map", self.keys)
        _is_type("Map", self.values)
        _check_lengths("Map", self.min_length, self.max_length)
        if (
            isinstance(samples(self.keys)[0], list | dict)
            or len(self._fill(self.min_length, Random(0))) < self.min_length
        ):
            raise input_error("Map cannot make its keys.", "Give it text or numbers, with enough different values.")

    def _fill(self, length: int, random: Random) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for _ in range(20 * length + 50):
            if len(made) < length:
                made[draw(self.keys, random)] = draw(self.values, random)
        return made

    def _draw(self, random: Random) -> dict[Any, Any]:
        return self._fill(random.randint(max(self.min_length, self.max_length > 0), self.max_length), random)

    def _samples(self) -> Sequence[dict[Any, Any]]:
        return [self._fill(length, Random(0)) for length in sorted({self.min_length, self.max_length})]

    def _simpler(self, value: dict[Any, Any]) -> Sequence[dict[Any, Any]]:
        return [dict(list(value.items())[:n]) for n in range(self.min_length, min(len(value), _MOST_SHORTER))]

    def _is_valid(self, value: Any) -> bool:
        fits = isinstance(value, dict) and self.min_length <= len(value) <= self.max_length
        return fits and all(is_valid(self.keys, key) and is_valid(self.values, item) for key, item in value.items())

    def _odd(self) -> Sequence[Odd]:
        least, most = self.min_length, self.max_length
        lengths = {
            "empty": 0,
            "smallest": least,
            "largest": most,
            "too small": max(least - 1, 0),
            "too large": most + 1,
        }
        sized = {label: self._fill(length, Random(0)) for label, length in lengths.items()}
        found = [Odd(label, made, not least <= len(made) <= most) for label, made in sized.items()]
        *others, (key, value) = self._fill(max(least, 1), Random(0)).items()
        entries = [each._replace(label=f"value {each.label}", value={key: each.value}) for each in _inner(self.values)]
        entries += [
            each._replace(label=f"key {each.label}", value={each.value: value})
            for each in _inner(self.keys)
            if isinstance(each.value, str)
        ]
        entries = [each._replace(value=dict(others) | each.value) for each in entries if most]
        return [*found, *entries, *wrong_types("abc", ["a"])]
