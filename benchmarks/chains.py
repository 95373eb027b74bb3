"""Markov chains for the solver's tests and benchmark, and an exact solver to judge it by."""

from fractions import Fraction

import numpy as np


def one_repairer(units, needs_down=3):
    """Units that fail faster as others do, and one repairer who takes the first. It has no product form."""
    states = np.arange(2**units)
    failed, moves = sum((states >> unit) & 1 for unit in range(units)), []
    for unit in range(units):
        working = states[(states >> unit) & 1 == 0]
        moves.append((working, working | 1 << unit, (1 + unit / 7) * 1e-4 * (1 + failed[working] / 2)))
        first = states[states & (2 ** (unit + 1) - 1) == 1 << unit]
        moves.append((first, first ^ 1 << unit, np.full(len(first), 20.0 + unit)))
    sources, targets, rates = map(np.concatenate, zip(*moves, strict=True))
    order = np.argsort(sources, kind="stable")
    return sources[order], targets[order], rates[order], failed < needs_down


def write_prism(path, sources, targets, rates, up, start=0):
    with path.with_suffix(".tra").open("w") as file:
        file.write(f"{len(up)} {len(rates)}\n")
        for part in np.array_split(np.arange(len(rates)), 1 + len(rates) // 10**6):
            rows = zip(sources[part].tolist(), targets[part].tolist(), rates[part].tolist(), strict=True)
            file.writelines(f"{source} {target} {rate!r}\n" for source, target, rate in rows)
    labels = (
        f"{state}:{' 0' * bool(state == start)}{' 2' * bool(up[state])}\n"
        for state in sorted({start, *np.flatnonzero(up)})
    )
    path.with_suffix(".lab").write_text('0="init" 1="deadlock" 2="up"\n' + "".join(labels))
    return path.with_suffix(".tra")


def exact_weights(size, moves):
    """Gauss-Jordan elimination on the balance equations, in fractions."""
    rows = [[Fraction(0)] * (size + 1) for _ in range(size)]
    for source, target, rate in moves:
        rows[target][source] += Fraction(rate)
        rows[source][source] -= Fraction(rate)
    rows[0] = [Fraction(1)] * (size + 1)
    for column in range(size):
        pivot = next(row for row in range(column, size) if rows[row][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        rows[column] = top = [each / rows[column][column] for each in rows[column]]
        rows = [
            row if row is top or not row[column] else [x - row[column] * y for x, y in zip(row, top, strict=True)]
            for row in rows
        ]
    return [row[-1] for row in rows]
