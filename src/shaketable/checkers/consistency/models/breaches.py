"""Adds a breach to a checker's result."""

from collections.abc import Iterable

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.models.values import sentence
from shaketable.checkers.consistency.results import LOSSES, MOST_EXAMPLES, WRITES, Anomaly, ModelResult


def count_breach(result: ModelResult, kind: str, number: int = 1) -> bool:
    """Count breaches of one kind, and return whether the result has room for an example of them."""
    before = result.counts.get(kind, 0)
    result.counts[kind] = before + number
    return before < MOST_EXAMPLES


def add_example(result: ModelResult, kind: str, text: str, proof: Iterable[ClientCall | None]) -> None:
    """Add an anomaly for a breach that is already counted. The proof may have repeats, and None for an absent call."""
    distinct = {id(call): call for call in proof if call is not None}
    calls = sorted(distinct.values(), key=lambda call: (call.start, call.end))
    marked = _time_to_mark(kind, calls)
    message = sentence(calls[0].key, text)
    result.anomalies.append(Anomaly(kind, message, tuple(calls), _time_shown(kind, calls), span=(marked, marked)))


def add_breach(result: ModelResult, kind: str, text: str, proof: Iterable[ClientCall | None]) -> None:
    """Count a breach, and keep it as an example if there is room."""
    if count_breach(result, kind):
        add_example(result, kind, text, proof)
    else:
        result.more_times.setdefault(kind, []).append(_time_to_mark(kind, [call for call in proof if call is not None]))


def _time_shown(kind: str, calls: list[ClientCall]) -> float:
    """Two holders show when the second acquires, however late they release."""
    showing = [call for call in calls if call.function == "acquire"] if kind == "two-holders" else calls
    return max(call.start if call.outcome == "info" else call.end for call in showing)


def _time_to_mark(kind: str, calls: list[ClientCall]) -> float:
    """A loss shows long after its cause, so the time of the lost change says more."""
    starts = [call.start for call in calls if call.function in WRITES]
    return max(starts) if kind in LOSSES and starts else _time_shown(kind, calls)


def clearest_first(result: ModelResult) -> ModelResult:
    """Put the shortest proofs first, and the earliest among equals."""
    result.anomalies.sort(key=lambda anomaly: (len(anomaly.calls), anomaly.at))
    return result
