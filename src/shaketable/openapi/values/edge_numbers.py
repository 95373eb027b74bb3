"""Unusual values for numbers."""

import math
from collections.abc import Iterator

from shaketable.openapi.values import schemas
from shaketable.openapi.values.edge_values import EdgeValue
from shaketable.openapi.values.fields import RequestField
from shaketable.openapi.values.valid import UNUSED_IDS

_LARGEST_AMOUNT = 101
_UNUSED = UNUSED_IDS[1] + 1
_USUAL = (
    ("0", "zero", 1, 0),
    ("-1", "negative", 0, -1),
    ("2^31-1", "int32-limit", 2, 2**31 - 1),
    ("2^31", "beyond-int32", 2, 2**31),
    ("2^63-1", "int64-limit", 0, 2**63 - 1),
    ("2^63", "beyond-int64", 1, 2**63),
    ("-2^63", "very-negative", 2, -(2**63)),
    ("-2^63-1", "very-negative", 3, -(2**63) - 1),
    ("1.5", "fraction", 2, 1.5),
    ("1e308", "huge-float", 3, 1e308),
)
# These are still far from any id when a server rounds them, drops their sign or keeps only their low 32 bits.
_GUARDED = (
    ("an unknown id", "unknown-id", 0, _UNUSED),
    ("a large negative number", "negative", 1, -_UNUSED),
    ("beyond 32 bits", "beyond-int32", 2, 2**32 + _UNUSED),
    ("close to 2^63", "int64-limit", 2, 2**63 - _UNUSED),
    ("beyond 64 bits", "beyond-int64", 1, 2**64 + _UNUSED),
    ("a large fraction", "fraction", 3, _UNUSED + 0.5),
)


def edge_numbers(field: RequestField) -> Iterator[EdgeValue]:
    low, high = schemas.bounds_of(field.schema)
    is_whole = field.schema.get("type") == "integer"
    is_amount = not field.is_safe and schemas.is_amount(field.schema, field.name)
    numbers: dict[float, tuple[str, str, int]] = {}
    for phrase, family, rank, number in _GUARDED if field.is_guarded else _USUAL:
        numbers[number] = (phrase, family, rank)
    if not field.is_guarded:
        # Any whole number may refer to something, whatever its name.
        if field.may_identify or not schemas.is_amount(field.schema, field.name):
            numbers[_UNUSED] = ("an unknown id", "unknown-id", 0)
        for bound, outward, word in ((low, -1, "lowest"), (high, 1, "highest")):
            if math.isfinite(bound):
                if "multipleOf" not in field.schema:
                    numbers[bound] = (f"{bound}, the {word} allowed", "at-bound", 2)
                numbers[bound + outward] = (f"{bound + outward}, just beyond the {word} allowed", "beyond-bound", 1)
    for number, (phrase, family, rank) in numbers.items():
        if is_amount and number > _LARGEST_AMOUNT:
            continue
        # A fraction is not invalid as such, because many servers round it.
        is_invalid = not (low <= number <= high or (is_whole and low - 1 < number < high + 1))
        yield EdgeValue(f"is {phrase}", family, rank, number, is_invalid)
    is_declared = "type" in field.schema
    if field.is_guarded:
        # A server that reads only the leading digits would take a plain word for 0.
        yield EdgeValue("is not a number", "wrong-type", 1, lambda usual: f"{_UNUSED}x{usual.name()}", is_declared)
        return
    yield EdgeValue("is not a number", "wrong-type", 1, lambda usual: usual.name(), is_declared)
    yield EdgeValue("is NaN as text", "nan", 3, "NaN")
    if field.place == "query":
        yield EdgeValue("is empty", "empty", 3, "")
