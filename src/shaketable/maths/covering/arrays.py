"""Builds and verifies a covering array. Effort is counted in work, not time, so a seed always gives the same rows."""

import itertools
import math
from collections.abc import Sequence
from random import Random

from shaketable.maths.covering.constructions import construct
from shaketable.maths.covering.greedy import greedy
from shaketable.maths.covering.search import Search
from shaketable.maths.covering.solver import Constraint, Solver
from shaketable.maths.covering.table import Table, combinations, fewest_rows

MOST_COMBINATIONS = 2_000_000
MOST_ROWS = 10_000
_FULL_EFFORT = 500_000_000
_PATIENCE = 6000
Sets = Sequence[tuple[int, ...]]


class TooLarge(Exception):
    """The array would be too large to build. The message says which limit it passes."""


def sets_of(sizes: Sequence[int], columns: Sequence[int], strength: int) -> list[tuple[int, ...]]:
    """Return every set of `strength` of the columns, or all of them as one set if there are fewer. Raises TooLarge."""
    strength, own = min(strength, len(columns)), [sizes[column] for column in columns]
    _check(combinations(own, strength), fewest_rows(own, strength))
    return list(itertools.combinations(columns, strength)) if strength else []


def _check(count: int, rows: int) -> None:
    if count > MOST_COMBINATIONS:
        raise TooLarge(f"{count:,} combinations, and the limit is {MOST_COMBINATIONS:,}")
    if rows > MOST_ROWS:
        raise TooLarge(f"a need of {rows:,} rows or more, and the limit is {MOST_ROWS:,}")


def cover(
    sizes: Sequence[int],
    sets: Sets,
    constraints: Sequence[Constraint] = (),
    *,
    seed: int = 0,
    effort: float = 1,
    weights: Sequence[Sequence[int]] = (),
) -> list[list[int]]:
    """Return valid rows in which each set of columns takes every valid combination of values.

    `sizes` has the number of values in each column. The result is empty if no row satisfies the constraints.
    """
    solver, random = Solver(sizes, constraints), Random(seed)
    valid_row = solver.complete({})
    if valid_row is None:
        return []
    if not sets:
        return [valid_row]
    _check(sum(math.prod(sizes[column] for column in each) for each in sets), 0)
    table = Table(sizes, sets)
    rows, possible = greedy(table, solver, random)
    if effort >= 1 and not constraints:
        rows = construct(sizes, max(map(len, sets)), len(rows), random) or rows
    rows = Search(table, solver, rows, possible, random).smallest(
        int(effort * _FULL_EFFORT), min(_PATIENCE, 10 * table.total)
    )
    _prefer(table, solver, rows, weights)
    if flaw := first_flaw(sizes, sets, constraints, rows):
        raise AssertionError(f"the covering array is wrong: {flaw}")
    return rows


def _prefer(table: Table, solver: Solver, rows: list[list[int]], weights: Sequence[Sequence[int]]) -> None:
    """Give each cell that no combination depends on the value with the highest weight in its column."""
    heaviest = {column: own.index(max(own)) for column, own in enumerate(weights) if min(own) < max(own)}
    counts = table.counts(rows if heaviest else [])
    for row in rows:
        for column, value in heaviest.items():
            old, changed = table.numbers(row)[table.sets_of[column]], [*row[:column], value, *row[column + 1 :]]
            if (counts[old] > 1).all() and solver.allows(changed, column):
                counts[old] -= 1
                counts[old + (value - row[column]) * table.strides_of[column]] += 1
                row[column] = value


def first_flaw(
    sizes: Sequence[int], sets: Sets, constraints: Sequence[Constraint], rows: list[list[int]]
) -> str | None:
    """Describe an invalid row or a missing combination, if there is one. It shares no state with the builder."""
    solver = Solver(sizes, constraints)
    for row in rows:
        if not solver.allows(row) or not all(0 <= value < size for value, size in zip(row, sizes, strict=True)):
            return f"the row {row} is not valid"
    columns = list(zip(*rows, strict=True)) or [()] * len(sizes)
    for each in sets:
        present = set(zip(*(columns[column] for column in each), strict=True))
        if len(present) < math.prod(sizes[column] for column in each):
            for values in itertools.product(*(range(sizes[column]) for column in each)):
                if values not in present and solver.complete(dict(zip(each, values, strict=True))):
                    return f"the columns {each} never have {values}"
    return None
