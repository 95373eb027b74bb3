"""The events of a history: plain data, one a line. Times are seconds since the run started.

Stored histories must stay readable: add fields with defaults, and never change a field's meaning.
"""

from typing import Any, Literal

import msgspec

from shaketable.system.campaign import Requirement

FORMAT = 1

# dropped: the tester could not send it. abandoned: the run ended before its answer.
Result = Literal["ok", "refused", "unknown", "failed", "dropped", "abandoned"]


class PlannedLoad(msgspec.Struct):
    action: str
    schedule: str
    timeout_s: float
    require: Requirement
    slow_s: float | None = None


class PlannedScenario(msgspec.Struct):
    name: str
    cycles: int
    duration_s: float
    operations: dict[str, PlannedLoad]
    faults: list[str]


class Event(msgspec.Struct, tag_field="event", omit_defaults=True):
    t: float


class RunStarted(Event, tag="run-started"):
    format: int
    method: str
    name: str
    seed: int
    tag: str
    started_at: str
    version: str
    scenarios: list[PlannedScenario]


class RunEnded(Event, tag="run-ended"):
    signal: str | None = None


class CycleStarted(Event, tag="cycle-started"):
    scenario: str
    cycle: int


class CycleEnded(Event, tag="cycle-ended"):
    """Written after the last call and the last undo. `loaded_until` is when the workload stopped."""

    loaded_until: float
    complete: bool


class Call(Event, tag="call"):
    """`t` is when it ended. `number` counts the operation's calls in this cycle, in the order due."""

    operation: str
    number: int
    due: float
    outcome: Result
    lag_s: float
    sent: float | None = None
    accepted: float | None = None
    status: int | None = None
    detail: str | None = None
    arguments: dict[str, Any] | None = None


class FaultStarted(Event, tag="fault-started"):
    id: int
    name: str
    due: float
    lasts_s: float


class FaultHeld(Event, tag="fault-held"):
    id: int
    confirmed: bool


class FaultMissed(Event, tag="fault-missed"):
    id: int
    reason: str


class FaultEnded(Event, tag="fault-ended"):
    id: int
    by: Literal["shaketable", "supervisor"]


class FaultStuck(Event, tag="fault-stuck"):
    id: int
    message: str


class ServiceReady(Event, tag="service-ready"):
    """The service passed its `ready` probe, at the start or after the fault with this id."""

    service: str
    fault: int | None = None


class Remark(Event, tag="remark"):
    """A finding fails the run, a doubt makes it inconclusive, and a note does neither."""

    level: Literal["finding", "doubt", "note"]
    kind: str
    message: str


AnyEvent = (
    RunStarted
    | RunEnded
    | CycleStarted
    | CycleEnded
    | Call
    | FaultStarted
    | FaultHeld
    | FaultMissed
    | FaultEnded
    | FaultStuck
    | ServiceReady
    | Remark
)
