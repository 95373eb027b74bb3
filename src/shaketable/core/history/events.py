"""The events that all methods share. A history has one on each line. Times are seconds since the run started.

Stored histories must stay readable, so give each new field a default, and never change the meaning of a field.
"""

from typing import Any, ClassVar, Literal

import msgspec

from shaketable.core.description.campaign import AtLevel, Requirement

FORMAT = 1

# dropped: Shaketable could not send it. abandoned: the run ended before its answer.
Result = Literal["ok", "refused", "unknown", "failed", "dropped", "abandoned"]


class PlannedLoad(msgspec.Struct):
    """The load that a scenario plans for one operation, and the requirement that it must meet."""

    action: str
    schedule: str
    timeout_s: float
    require: Requirement
    slow_s: float | None = None
    service: str | None = None


class PlannedScenario(msgspec.Struct):
    """What the analysis needs to know of a scenario, so that it does not need the campaign."""

    name: str
    cycles: int
    duration_s: float
    operations: dict[str, PlannedLoad]
    faults: list[str]
    level: AtLevel | None = None
    fault_requirements: dict[str, Requirement] = {}
    fault_services: dict[str, str] = {}  # The service that each fault hits, if it names one.


class Event(msgspec.Struct, tag_field="event", omit_defaults=True):
    """Something that happened at the time `t`. The class variables say how the engine treats each type of event."""

    # There are too many to keep in memory once the history cannot be written.
    is_frequent: ClassVar[bool] = False
    # Its only free texts are `detail` and `arguments`, and its maker masks them. That is quicker than masking a copy.
    is_masked_by_maker: ClassVar[bool] = False
    # A worker sends it on to the coordinator, which keeps the history.
    is_forwarded: ClassVar[bool] = False

    t: float


class RunStarted(Event, tag="run-started"):
    """The first event of every history."""

    format: int
    method: str
    name: str
    seed: int
    tag: str
    started_at: str
    version: str
    scenarios: list[PlannedScenario]
    label: str | None = None
    platforms: list[str] = []  # The container engines and clusters that it uses, with their contexts.
    settings: dict[str, str] = {}
    hosts: list[str] = []


class VersionsFound(Event, tag="versions-found"):
    """The versions of parts of the system under test, such as a server's release or a container's image, by name."""

    versions: dict[str, str]


class RunEnded(Event, tag="run-ended"):
    """The last event of a history. `signal` names the signal that ended the run early, if one did."""

    signal: str | None = None


class CycleStarted(Event, tag="cycle-started"):
    """The load of a cycle starts. Cycles are numbered from 1 in each scenario."""

    scenario: str
    cycle: int


class FinalCallsStarted(Event, tag="final-calls-started"):
    """The cycle's remaining calls only test the operations after the last undo, and do not count in its figures."""


class CycleEnded(Event, tag="cycle-ended"):
    """A cycle's last call has ended and its last fault is undone. `loaded_until` is when the workload stopped."""

    loaded_until: float
    complete: bool


class Call(Event, tag="call"):
    """One call of an operation. `t` is when it ended.

    `number` counts the operation's calls in this cycle, in the order in which they were due.
    """

    is_frequent = True
    is_masked_by_maker = True
    is_forwarded = True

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
    worker: int | None = None
    # Its worker was lost before it reported the call, so the outcome says nothing about the system.
    lost: bool = False
    # Whether an HTTP call opened a connection or used a kept one.
    connection: Literal["new", "kept"] | None = None
    # `expect`, `outcomes` or a replayed log names this status, so a change to it is no surprise.
    status_allowed: bool = False
    location: str | None = None  # The path that a redirect points to.

    @property
    def is_of_the_system(self) -> bool:
        """Whether the outcome was caused by the system under test, and not by Shaketable."""
        return not self.lost and self.outcome not in ("dropped", "abandoned")


class WorkerJoined(Event, tag="worker-joined"):
    """A worker joined the run.

    Its clock was ahead of ours by the offset, give or take the error. The times of its events are corrected for that.
    """

    worker: int
    address: str
    clock_offset_s: float
    clock_error_s: float


class WorkerLost(Event, tag="worker-lost"):
    """The connection to a worker was lost."""

    worker: int


class FaultStarted(Event, tag="fault-started"):
    """An injection begins. Its later events have the same `id`. `hosts` is empty for this machine."""

    id: int
    name: str
    due: float
    lasts_s: float
    hosts: list[str] = []
    type: str = ""


class HitProcess(msgspec.Struct, omit_defaults=True):
    """A process that a fault acted on. `host` is None for this machine."""

    pid: int
    command: str
    host: str | None = None


class FaultHeld(Event, tag="fault-held"):
    """The fault is in effect. It is `confirmed` if more than an exit status shows that.

    The injection spent its first `checks_s` on checks that do not affect the system.
    """

    id: int
    confirmed: bool
    processes: list[HitProcess] = []
    checks_s: float = 0.0


class PacketsCounted(Event, tag="packets-counted"):
    """A network fault dropped, rejected or delayed this many packets on one host."""

    id: int
    host: str
    packets: int


class FaultMissed(Event, tag="fault-missed"):
    """The fault did not take effect."""

    id: int
    reason: str


class FaultEnded(Event, tag="fault-ended"):
    """The fault is over, because Shaketable undid it or because the system's own supervisor restarted the service."""

    id: int
    by: Literal["shaketable", "supervisor"]


class FailedOver(Event, tag="failed-over"):
    """Another host became the leader while the previous leader had this fault."""

    id: int
    host: str


class FaultStuck(Event, tag="fault-stuck"):
    """A fault could not be undone, and may still be in place."""

    is_forwarded = True

    id: int
    message: str


class ServiceReady(Event, tag="service-ready"):
    """The service passed its `ready` probe, at the start or after the fault with this id."""

    service: str
    fault: int | None = None


class Heartbeat(Event, tag="heartbeat"):
    """The system changed its report on whether one of its parts is alive. `alive` is None if it gave no answer."""

    name: str
    alive: bool | None
    detail: str | None = None


class StepTaken(Event, tag="step-taken"):
    """A step of a deployment or of a clean-up has ended."""

    name: str
    start: float
    hosts: list[str] = []


class DiagnosticRecorded(Event, tag="remark"):
    """A finding, which fails the run, a doubt, which makes it inconclusive, or a note, which does neither."""

    is_forwarded = True

    level: Literal["finding", "doubt", "note"]
    kind: str
    message: str
    # Findings of one kind with the same `cause` are reported together.
    cause: str | None = None
    extent: int = 0  # Such as the number of writes lost. The largest of a cause is shown first.


class CheckerNamed(Event, tag="checker-named"):
    """The campaign asks for a plug-in's checker. These are its options as written, and the settings that they use."""

    name: str
    options: Any
    settings: dict[str, str] = {}


class Source(msgspec.Struct, omit_defaults=True):
    """The files and settings from which a run was described, so that a finding can be replayed."""

    files: list[str]
    # The first file as seen from where the run was started, if it was below there.
    relative: str | None = None
    settings: dict[str, Any] = {}
    scenario: str | None = None
    bind: str | None = None
    timeout_s: float | None = None
    # The keys of `openapi:` that the command gave.
    openapi: dict[str, Any] = {}


class Replayed(Event, tag="replayed"):
    """A replay tried to reproduce a finding this many times, and succeeded this many times."""

    finding: int
    attempts: int
    reproduced: int


AnyEvent = (
    RunStarted
    | VersionsFound
    | RunEnded
    | CycleStarted
    | FinalCallsStarted
    | CycleEnded
    | Call
    | WorkerJoined
    | WorkerLost
    | FaultStarted
    | FaultHeld
    | PacketsCounted
    | FaultMissed
    | FaultEnded
    | FailedOver
    | FaultStuck
    | ServiceReady
    | Heartbeat
    | StepTaken
    | DiagnosticRecorded
    | CheckerNamed
    | Replayed
)
