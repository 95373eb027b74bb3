"""Says which isolation level forbids which anomaly."""

from collections.abc import Iterable
from typing import get_args

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.results import MOST_EXAMPLES, IsolationLevel, ModelResult

_LEVELS: tuple[IsolationLevel, ...] = get_args(IsolationLevel)

# The weakest level that forbids each kind. Every stronger level forbids it too. Graver cycles come first.
WEAKEST_LEVEL: dict[str, IsolationLevel] = {
    "internal": "read-committed",
    "duplicate-element": "read-committed",
    "unknown-element": "read-committed",
    "incompatible-order": "read-committed",
    "dirty-update": "read-committed",
    "G0": "read-committed",
    "G1a": "read-committed",
    "G1b": "read-committed",
    "G1c": "read-committed",
    "lost-update": "snapshot-isolation",
    "G-single": "snapshot-isolation",
    "long-fork": "snapshot-isolation",
    "G-nonadjacent": "snapshot-isolation",
    "write-conflict": "snapshot-isolation",
    "G2-item": "serializable",
    "G0-realtime": "strict-serializable",
    "G1c-realtime": "strict-serializable",
    "G-single-realtime": "strict-serializable",
    "G-nonadjacent-realtime": "strict-serializable",
    "G2-item-realtime": "strict-serializable",
}


class LevelTally:
    """Counts each anomaly as forbidden or allowed by the claimed level."""

    def __init__(self, level: IsolationLevel) -> None:
        self.result = ModelResult()
        covered = _LEVELS[: _LEVELS.index(level) + 1]
        self._is_forbidden = {kind: weakest in covered for kind, weakest in WEAKEST_LEVEL.items()}

    def count(self, kind: str, involved: Iterable[ClientCall] = ()) -> bool:
        """Count one anomaly among these calls, and return whether the result should have it as an example."""
        counts = self.result.counts if self._is_forbidden[kind] else self.result.allowed
        counts[kind] = counts.get(kind, 0) + 1
        if not self._is_forbidden[kind]:
            return False
        if counts[kind] <= MOST_EXAMPLES:
            return True
        ends = [call.end for call in involved if call.outcome == "ok"]
        if ends:
            self.result.more_times.setdefault(kind, []).append(max(ends))
        return False
