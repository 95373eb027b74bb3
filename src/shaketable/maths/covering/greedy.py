"""A first covering array, a row at a time. It learns on the way which combinations the constraints forbid."""

from random import Random

import numpy as np
from numpy.typing import NDArray

from shaketable.maths.covering.solver import Solver
from shaketable.maths.covering.table import Table


def greedy(table: Table, solver: Solver, random: Random) -> tuple[list[list[int]], NDArray[np.bool_]]:
    """The rows, and which combinations can appear at all."""
    wanted = np.ones(table.total, dtype=np.bool_)
    possible, rows = wanted.copy(), []
    spans = np.diff(table.starts)
    # The largest sets go first, since they decide the size.
    keys = np.repeat(-spans, spans) + np.random.Generator(np.random.PCG64(random.getrandbits(64))).random(table.total)
    order = np.argsort(keys, kind="stable")
    for block in np.array_split(order, 1 + table.total // 1000):
        for number in block[wanted[block]].tolist():
            if not wanted[number]:
                continue
            cells = table.cells(number)
            if (row := solver.complete(cells)) is None:
                wanted[number] = possible[number] = False
                continue
            rows.append(_fill(table, solver, wanted, cells, row, random))
            wanted[table.numbers(rows[-1])] = False
    return rows, possible


def _fill(
    table: Table, solver: Solver, wanted: NDArray[np.bool_], cells: dict[int, int], row: list[int], random: Random
) -> list[int]:
    """Sets each other column to the value that covers the most. `row` is always a valid completion."""
    numbers = table.starts[:-1].copy()
    unset = (table.columns < len(row)).sum(axis=1)
    others = [column for column in range(len(row)) if column not in cells]
    random.shuffle(others)
    for column in [*cells, *others]:
        sets, strides = table.sets_of[column], table.strides_of[column]
        if column not in cells:
            ready = unset[sets] == 1
            gains = wanted[numbers[sets[ready]] + np.arange(table.sizes[column])[:, None] * strides[ready]].sum(axis=1)
            ranked = sorted((-gain, random.random(), value) for value, gain in enumerate(gains.tolist()))
            for _, _, value in ranked:
                changed = [*row[:column], value, *row[column + 1 :]]
                if found := (
                    changed if solver.allows(changed, column) else solver.complete({**cells, column: value}, row)
                ):
                    row, cells[column] = found, value
                    break
        numbers[sets] += cells[column] * strides
        unset[sets] -= 1
    return row
