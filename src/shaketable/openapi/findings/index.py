"""Collects what the events of tests from a spec say, in one pass over the history."""

from collections import Counter
from dataclasses import dataclass, field

from shaketable.core.history.events import Event, Replayed, RunEnded, Source
from shaketable.core.history.folder import History
from shaketable.openapi.events import (
    KINDS,
    ApiCase,
    ApiEnded,
    ApiFailed,
    ApiLearned,
    ApiRequested,
    ApiStarted,
    ApiUnreached,
)
from shaketable.openapi.findings.summary import ApiRaces, OperationCounts
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.summary import Repeated


@dataclass
class FailureGroup:
    """The failures with one cause. `shown` is the last that has a proof, or else the first."""

    shown: ApiFailed
    # The operation and the label of each. A failure is recorded again once it is confirmed, so repeats are dropped.
    cases: dict[tuple[str, str], None] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[int, bool]:
        kind = self.shown.kind
        return KINDS.index(kind) if kind in KINDS else len(KINDS), not self.shown.reproduced


class ApiIndex:
    """The counts and the failures of a run, which may have been cut short."""

    def __init__(self, history: History) -> None:
        self.header = history.header()
        self.diagnostics = Diagnostics()
        self.started = ApiStarted(0.0, Source([]), "robustness", "", {}, {})
        self.ended: ApiEnded | None = None
        self.run_ended = False
        self.elapsed_s = 0.0
        self.operations: dict[str, OperationCounts] = {}
        self.statuses: Counter[int | None] = Counter()
        self.purposes: Counter[str] = Counter()
        self.cases = 0
        self.races = ApiRaces()
        self.unreached: dict[str, str] = {}
        self.first_refusals: dict[str, ApiRequested] = {}
        self.learned: dict[tuple[str, str], None] = {}
        self.replays: list[Repeated] = []
        self._groups: dict[str, FailureGroup] = {}
        for event in history:
            self._take(event)

    @property
    def is_replay(self) -> bool:
        return self.header.method == "replay"

    def groups(self) -> list[FailureGroup]:
        """The failures by cause, in the order of the findings' numbers.

        A service that never accepted or refused anything has none, since it was not in a state to be tested.
        """
        answered = any(status is not None and status < 500 for status in self.statuses)
        if self.statuses and not answered and not self.is_replay:
            return []
        return sorted(self._groups.values(), key=lambda group: group.rank)

    def _take(self, event: Event) -> None:
        self.elapsed_s = max(self.elapsed_s, event.t)
        match event:
            case ApiRequested():
                self._take_request(event)
            case ApiCase():
                self.cases += 1
                self._counts(event.operation).cases += 1
                self.races.cases += event.overlapped is not None
                self.races.overlapped += bool(event.overlapped)
            case ApiFailed():
                group = self._groups.setdefault(event.cause, FailureGroup(event))
                group.cases[event.operation, event.label] = None
                if event.proof:
                    group.shown = event
            case ApiStarted():
                self.started = event
                self.operations = {name: OperationCounts(route) for name, route in event.operations.items()}
            case ApiUnreached():
                self.unreached[event.operation] = event.why
            case ApiLearned():
                self.learned[event.resource, event.fact] = None
            case Replayed():
                self.replays.append(Repeated(event.finding, event.attempts, event.reproduced))
            case ApiEnded():
                self.ended = event
            case RunEnded():
                self.run_ended = True
            case _:
                self.diagnostics.take(event)

    def _take_request(self, event: ApiRequested) -> None:
        counts, status = self._counts(event.operation), str(event.status or "none")
        counts.requests += 1
        counts.statuses[status] = counts.statuses.get(status, 0) + 1
        self.statuses[event.status] += 1
        self.purposes[event.purpose] += 1
        if status.startswith("2"):
            counts.succeeded += 1
        else:
            self.first_refusals.setdefault(event.operation, event)

    def _counts(self, operation: str) -> OperationCounts:
        """An operation that is not under test may still be called, to make a parent for one that is."""
        return self.operations.setdefault(operation, OperationCounts(""))
