"""The part of summary.json that the consistency checks add."""

import math
from typing import Any

import msgspec

from shaketable.checkers.consistency.calls import ClientCall, Completion
from shaketable.checkers.consistency.results import Anomaly, Dependency
from shaketable.reporting.summary import Verdict


class ProofCall(msgspec.Struct):
    """A ClientCall as JSON can hold it: `end` is None if the call never returned."""

    client: int | str
    function: str
    outcome: Completion
    start: float
    end: float | None
    input: Any = None
    output: Any = None
    key: Any = None
    line: int | None = None
    host: str | None = None


class AnomalySummary(msgspec.Struct):
    """One example of an anomaly, with the calls that prove it."""

    kind: str
    message: str
    at: float
    calls: list[ProofCall]
    cycle: list[Dependency] = []

    @classmethod
    def of(cls, anomaly: Anomaly) -> "AnomalySummary":
        calls = [ProofCall(**msgspec.structs.asdict(call)) for call in anomaly.calls]
        for call in calls:
            if call.end == math.inf:
                call.end = None
        return cls(anomaly.kind, anomaly.message, anomaly.at, calls, list(anomaly.cycle))

    def anomaly(self) -> Anomaly:
        calls = tuple(
            ClientCall(**{**msgspec.structs.asdict(call), "end": math.inf if call.end is None else call.end})
            for call in self.calls
        )
        return Anomaly(self.kind, self.message, calls, self.at, tuple(self.cycle))


class ConsistencySummary(msgspec.Struct, kw_only=True):
    """The result of checking one history against one model. In a campaign, there is one for each model and cycle."""

    model: str
    # What the system claims, in words, such as "linearizable".
    claim: str
    level: str | None = None
    scenario: str | None = None
    cycle: int | None = None
    # How many calls were ok, fail and info.
    outcomes: dict[str, int]
    # One sentence about what was checked.
    checked: str
    # How many anomalies of each kind were found at least, and of each kind that the level allows.
    counts: dict[str, int] = {}
    allowed: dict[str, int] = {}
    # A few examples of each kind, and the first and last time of up to 100 of each.
    anomalies: list[AnomalySummary] = []
    times: dict[str, list[tuple[float, float]]] = {}
    # For `one_leader`: when a host first said that it leads after another had, and that host. At most 100.
    leader_changes: list[tuple[float, str]] = []
    doubts: list[str] = []
    notes: list[str] = []

    @property
    def verdict(self) -> Verdict:
        if self.anomalies:
            return "fail"
        return "inconclusive" if self.doubts else "pass"
