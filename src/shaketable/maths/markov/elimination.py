"""The stationary distribution by taking states out one after another, as Grassmann, Taksar and Heyman do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector = NDArray[np.float64]
Rates = sparse.csr_array  # From a row to a column, with nothing on the diagonal.

MOST_DENSE = 4500
_PANEL = 48
_MOST_ENTRIES = 6_000_000
_MOST_WORK = 1_500_000_000


def normalised(weights: Vector) -> Vector:
    return weights / float(weights.sum())


def off_diagonal(rates: Any) -> Rates:
    result: Rates = Rates(rates)
    result.data[result.indices == np.repeat(np.arange(result.shape[0], dtype=np.int32), np.diff(result.indptr))] = 0
    result.eliminate_zeros()
    return result


def solve_dense(rates: Rates) -> Vector:
    """The bulk of each panel's updates is put off, to be done as one product."""
    table, size = rates.toarray(), rates.shape[0]
    for end in range(size, 1, -_PANEL):
        start = max(1, end - _PANEL)
        for state in range(end - 1, start - 1, -1):
            table[:state, state] /= table[state, :state].sum()
            into, out = table[:state, state], table[state, :state]
            table[start:state, :state] += np.outer(into[start:], out)
            table[:start, start:state] += np.outer(into[:start], out[start:])
        table[:start, :start] += table[:start, start:end] @ table[start:end, :start]
    weights = np.ones(size)
    for state in range(1, size):
        weights[state] = weights[:state] @ table[:state, state]
        if weights[state] > 1e100:
            weights[: state + 1] /= weights[state]
    return normalised(weights)


def solve_sparse(rates: Rates) -> Vector | None:
    """Many states that are not neighbours go at once. None if what is left fills up too much."""
    taken: list[tuple[NDArray[np.bool_], sparse.csr_array]] = []
    random, work = np.random.default_rng(0), 0
    while (size := rates.shape[0]) > 500 and not (size <= MOST_DENSE and rates.nnz > size * size / 20):
        work += rates.nnz
        if rates.nnz > _MOST_ENTRIES or work > _MOST_WORK:
            return solve_dense(rates) if size <= MOST_DENSE else None
        going = _cheap_strangers(rates, random)
        outs = rates[going][:, ~going]
        shares = sparse.csr_array(rates[~going][:, going] @ sparse.diags_array(1 / outs.sum(axis=1)))
        taken.append((going, shares))
        rates = off_diagonal(rates[~going][:, ~going] + shares @ outs)
    weights = solve_dense(rates)
    for going, shares in reversed(taken):
        weights, kept = np.empty(len(going)), weights
        weights[~going], weights[going] = kept, kept @ shares
        weights /= weights.max()
    return normalised(weights)


def _cheap_strangers(rates: Rates, random: np.random.Generator) -> NDArray[np.bool_]:
    """The states that cost less to take out than any of their neighbours, and not much more than the cheapest do."""
    size, both = rates.shape[0], sparse.csr_array(rates + rates.T)
    cost = np.diff(rates.indptr).astype(float) * np.bincount(rates.indices, minlength=size) + random.random(size)
    cheapest_near = np.minimum.reduceat(cost[both.indices], both.indptr[:-1])
    going: NDArray[np.bool_] = (cost < cheapest_near) & (cost <= 2 * np.quantile(cost, 0.3))
    return going
