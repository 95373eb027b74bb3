"""The first pass over a history, which finds its cycles, faults and diagnostics, and each operation's usual latency."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from shaketable.checkers.outages.batches import in_batches
from shaketable.core.history import events
from shaketable.maths.histogram import Histogram
from shaketable.meters.events import StressStarted

_E = TypeVar("_E", bound=events.Event)
_NEVER = float("inf")
_ALWAYS_KEPT = (
    events.CheckerNamed,
    events.DiagnosticRecorded,
    events.FaultMissed,
    events.FaultStuck,
    events.VersionsFound,
    events.WorkerJoined,
    events.WorkerLost,
)
# A straggler is a call that more than this many later calls overtook. The second pass gets the stragglers in advance.
# So it never buffers more calls than this while it waits for one, even if that call hung or its line was lost.
MOST_OVERTAKEN = 50_000


class Caused(NamedTuple):
    """The part of an outage that is attributed to one fault.

    `noticed` is when its first failed call came back. It is None if the outage began before the fault.
    """

    start: float
    noticed: float | None
    end: float | None


@dataclass
class InjectionEffect:
    """What one injection did to one operation. If `is_open` or `unsettled` is set, `recovery_s` is a lower bound."""

    outages: list[Caused]
    relapses: int
    relapse_s: float
    recovery_s: float
    is_open: bool
    unsettled: Literal["flapping", "unconfirmed"] | None
    shared_with: list[str]
    was_down_already: bool


@dataclass
class FaultSpan:
    """One injection of a fault, from its start until its service is ready again."""

    name: str
    start: float
    lasts_s: float
    late_s: float
    held: float | None = None  # When it was known to be in effect.
    confirmed: bool = False
    missed: str | None = None  # Why it never took effect.
    ended: float | None = None
    ended_by: str | None = None
    ready: float | None = None
    # Its effect on each operation that was called while it lasted. The second pass fills this in.
    effects: dict[str, InjectionEffect] = field(default_factory=dict)
    failed_over: events.FailedOver | None = None
    hosts: list[str] = field(default_factory=list)
    processes: list[events.HitProcess] = field(default_factory=list)
    packets: dict[str, int] = field(default_factory=dict)
    type: str = ""

    @property
    def undone_from(self) -> float:
        """The time at which Shaketable began to undo the fault."""
        return min((self.held or self.start) + self.lasts_s, self.ended or _NEVER)

    @property
    def over(self) -> float:
        """The time at which the fault was gone and its service was ready. It is infinite if that was not seen."""
        return self.ready or self.ended or _NEVER


@dataclass
class Cycle:
    """One cycle of a scenario, with everything that happened in it except the workload's calls."""

    scenario: str
    number: int
    start: float
    end: float
    complete: bool = False
    unhealthy: bool = False
    faults: list[FaultSpan] = field(default_factory=list)
    heartbeats: list[events.Heartbeat] = field(default_factory=list)
    # The checkers' own events, from the start of this cycle to the start of the next.
    checker_events: list[events.Event] = field(default_factory=list)
    # The extra calls of each operation that the workload did not call after the last undo.
    final_calls: dict[str, list[events.Call]] = field(default_factory=dict)
    stragglers: dict[str, list[events.Call]] | None = None  # None if there was no first pass.


class HistoryIndex:
    """Holds the parts of a history that are small enough to keep in memory.

    `also_keep` lists the checkers' own event types, so that the index need not know them.
    """

    def __init__(
        self, header: events.RunStarted, history: Iterable[events.Event], also_keep: tuple[Any, ...] = ()
    ) -> None:
        # The rare events that checkers and methods look up, in the order of the history.
        self.kept_events: list[events.Event] = []
        self._also_keep = also_keep
        self.cycles: list[Cycle] = []
        # Each recorded diagnostic, with the name of the scenario that it concerns.
        self.diagnostics: list[tuple[Cycle | None, events.DiagnosticRecorded]] = []
        self.ending: events.RunEnded | None = None
        self.elapsed_s = 0.0
        self.has_readings = False
        self._durations = {scenario.name: scenario.duration_s for scenario in header.scenarios}
        self._faults: dict[int, FaultSpan] = {}
        self._in_place: set[int] = set()
        self._quiet_since = 0.0
        self._quiet: defaultdict[tuple[str, str], Histogram] = defaultdict(Histogram)
        self._disturbed: defaultdict[tuple[str, str], Histogram] = defaultdict(Histogram)
        self._cycle: Cycle | None = None
        self._highest: dict[str, int] = {}  # The highest number among each operation's calls in the current cycle.
        self._is_load_over = False
        self._latest = 0.0  # The time of the latest event in the current cycle.
        for event in in_batches(history):
            if isinstance(event, dict):
                for operation, calls in event.items():
                    self._take_calls(operation, calls)
            else:
                self._latest = max(self._latest, event.t)
                self._catch_up()
                self._keep(event)
                self._take(event)
        self._catch_up()

    def last(self, event_type: type[_E]) -> _E | None:
        """The last kept event of this type, if there is one."""
        return next((event for event in reversed(self.kept_events) if isinstance(event, event_type)), None)

    def usual_s(self, scenario: str, operation: str) -> float | None:
        """The median latency of good calls outside faults. If there were none, it is that of the other good calls."""
        key = (scenario, operation)
        return self._quiet[key].percentile(0.5) or self._disturbed[key].percentile(0.5)

    def quiet_latencies(self, scenario: str, operation: str) -> Histogram:
        """The latencies of good calls outside faults."""
        return self._quiet[scenario, operation]

    def _catch_up(self) -> None:
        """Advance the elapsed time, and the end of the current cycle, to the latest event."""
        self.elapsed_s = max(self.elapsed_s, self._latest)
        cycle = self._cycle
        if cycle:  # A cycle whose end was not recorded lasts until its last event.
            cycle.end = max(cycle.end, min(self._latest, cycle.start + self._durations[cycle.scenario]))

    def _take_calls(self, operation: str, calls: list[events.Call]) -> None:
        self._latest = max(self._latest, *[call.t for call in calls])
        if (cycle := self._cycle) is None or cycle.stragglers is None:
            return
        if self._is_load_over:
            cycle.final_calls.setdefault(operation, []).extend(calls)
            return
        stragglers, highest = cycle.stragglers.setdefault(operation, []), self._highest.get(operation, 0)
        quiet_since = _NEVER if self._in_place else self._quiet_since
        quiet_s: list[float] = []
        disturbed_s: list[float] = []
        for call in calls:
            if call.number > highest:
                highest = call.number
            elif call.number < highest - MOST_OVERTAKEN:
                stragglers.append(call)
            if call.outcome == "ok":
                (quiet_s if call.due >= quiet_since else disturbed_s).append(call.t - call.due)
        self._highest[operation] = highest
        self._quiet[cycle.scenario, operation].add_all(quiet_s)
        self._disturbed[cycle.scenario, operation].add_all(disturbed_s)

    def _keep(self, event: events.Event) -> None:
        if isinstance(event, _ALWAYS_KEPT):
            self.kept_events.append(event)
        elif isinstance(event, self._also_keep) and not event.is_frequent:
            self.kept_events.append(event)
            if self.cycles:
                self.cycles[-1].checker_events.append(event)

    def _take(self, event: events.Event) -> None:
        cycle = self._cycle
        match event:
            case events.CycleStarted() if event.scenario in self._durations:
                self._cycle = Cycle(event.scenario, event.cycle, event.t, event.t, stragglers={})
                self._highest, self._latest, self._is_load_over = {}, event.t, False
                self.cycles.append(self._cycle)
            case events.FinalCallsStarted():
                self._is_load_over = True
            case events.CycleEnded() if cycle:
                cycle.end, cycle.complete = event.loaded_until, event.complete
                self._cycle = None
            case events.FaultStarted() if cycle:
                self._faults[event.id] = FaultSpan(
                    event.name, event.t, event.lasts_s, event.t - event.due, hosts=event.hosts, type=event.type
                )
                cycle.faults.append(self._faults[event.id])
                self._in_place.add(event.id)
            case events.FaultHeld() | events.FaultMissed() | events.FaultEnded() if event.id in self._faults:
                self._update(self._faults[event.id], event)
            case events.ServiceReady(fault=int(number)) if number in self._faults:
                self._faults[number].ready = self._quiet_since = event.t
            case events.FaultStuck():
                self._add_diagnostic(events.DiagnosticRecorded(event.t, "finding", "not-healed", event.message))
            case events.DiagnosticRecorded():
                self._add_diagnostic(event)
                if cycle and event.kind == "unhealthy":
                    cycle.unhealthy = True
            case events.PacketsCounted() if event.id in self._faults:
                self._faults[event.id].packets[event.host] = event.packets
            case events.FailedOver() if event.id in self._faults:
                self._faults[event.id].failed_over = event
            case events.Heartbeat() if cycle:
                cycle.heartbeats.append(event)
            case StressStarted():
                self.has_readings = True
            case events.RunEnded():
                self.ending = event

    def _add_diagnostic(self, recorded: events.DiagnosticRecorded) -> None:
        """Keep a diagnostic with its cycle. A finding between two cycles concerns the one that has just ended."""
        cycle = self.cycles[-1] if self.cycles and recorded.level == "finding" else self._cycle
        if cycle and len(self._durations) > 1 and recorded.kind != "not-healed":
            message = f"Scenario '{cycle.scenario}': {recorded.message}"
            recorded = msgspec.structs.replace(recorded, message=message, cause=recorded.cause or recorded.message)
        self.diagnostics.append((cycle, recorded))

    def _update(self, fault: FaultSpan, event: events.FaultHeld | events.FaultMissed | events.FaultEnded) -> None:
        if isinstance(event, events.FaultHeld):
            fault.held, fault.confirmed, fault.processes = event.t, event.confirmed, event.processes
            if event.checks_s and self._cycle:
                fault.start = min(fault.start + event.checks_s, event.t)
                self._cycle.faults.sort(key=lambda each: each.start)
            return
        self._in_place.discard(event.id)
        self._quiet_since = event.t
        if isinstance(event, events.FaultMissed):
            fault.missed = event.reason
        else:
            fault.ended, fault.ended_by = event.t, event.by
