"""The events of a history: plain data, one a line. Times are seconds since the run started.

Stored histories must stay readable: add fields with defaults, and never change a field's meaning.
"""

from typing import Any, Literal

import msgspec

from shaketable.system.campaign import AtLevel, Requirement
from shaketable.system.robustness import Mode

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
    level: AtLevel | None = None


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
    label: str | None = None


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
    worker: int | None = None
    # Its worker was lost before it told of the call, so the outcome says nothing about the system.
    lost: bool = False

    @property
    def is_of_the_system(self) -> bool:
        """Whether its outcome is the system's doing, and not the tester's."""
        return not self.lost and self.outcome not in ("dropped", "abandoned")


class WorkerJoined(Event, tag="worker-joined"):
    """Its clock was ahead of ours by the offset, give or take the error. The times of its events are corrected."""

    worker: int
    address: str
    clock_offset_s: float
    clock_error_s: float


class WorkerLost(Event, tag="worker-lost"):
    worker: int


class FaultStarted(Event, tag="fault-started"):
    id: int
    name: str
    due: float
    lasts_s: float
    hosts: list[str] = []


class FaultHeld(Event, tag="fault-held"):
    id: int
    confirmed: bool


class FaultMissed(Event, tag="fault-missed"):
    id: int
    reason: str


class FaultEnded(Event, tag="fault-ended"):
    id: int
    by: Literal["shaketable", "supervisor"]


class FailedOver(Event, tag="failed-over"):
    """While the leader had this fault, another host came to lead."""

    id: int
    host: str


class FaultStuck(Event, tag="fault-stuck"):
    id: int
    message: str


class ServiceReady(Event, tag="service-ready"):
    """The service passed its `ready` probe, at the start or after the fault with this id."""

    service: str
    fault: int | None = None


class Heartbeat(Event, tag="heartbeat"):
    """What the system says of one of its parts has changed. None is no answer."""

    name: str
    alive: bool | None
    detail: str | None = None


class StepTaken(Event, tag="step-taken"):
    """Of a deployment or a clean-up."""

    name: str
    start: float
    hosts: list[str] = []


class ReadBack(Event, tag="read-back"):
    """`totals` counts the lost, duplicated and unexpected values, and `values` has the first of each."""

    acknowledged: int
    uncertain: int
    uncertain_kept: int
    totals: dict[str, int]
    values: dict[str, list[str]]


class Remark(Event, tag="remark"):
    """A finding fails the run, a doubt makes it inconclusive, and a note does neither."""

    level: Literal["finding", "doubt", "note"]
    kind: str
    message: str


class Source(msgspec.Struct, omit_defaults=True):
    """What to read again in order to replay a finding."""

    files: list[str]
    # The first file as seen from where the run was started, if it was below there.
    relative: str | None = None
    settings: dict[str, Any] = {}
    scenario: str | None = None
    bind: str | None = None
    timeout_s: float | None = None


class Picture(msgspec.Struct):
    """The part of a model that a report draws. An edge is a source, an operation, a target and its transition."""

    states: dict[int, str]
    edges: list[tuple[int, str, int, int | None]]


class WalkStarted(Event, tag="walk-started"):
    """`states`, `transitions` and `refusals` are what was mapped. Transitions and refusals share one numbering."""

    source: Source
    strategy: str
    weights: dict[str, float]
    states: int
    transitions: int
    refusals: int
    exhaustive: bool
    picture: Picture
    steps: int | None = None
    offline: bool = False
    # Each requirement, and the transitions that meet it. None if the start does.
    requirements: dict[str, list[int] | None] = {}
    # Why an operation cannot run, where that is known beforehand.
    barred: dict[str, str] = {}
    # The faults that it may take as steps.
    faults: list[str] = []


class SessionStarted(Event, tag="session-started"):
    purpose: Literal["walk", "shrink", "replay"]
    worker: int | None = None


class Step(Event, tag="step"):
    """`t` is when it ended. `refusal` says that the model wanted it refused. Offline, there is no outcome."""

    operation: str
    outcome: Result | None
    arguments: dict[str, Any] = {}
    refusal: bool = False
    transition: int | None = None
    state: int | None = None
    detail: str | None = None
    excuse: str | None = None
    # A fault excuses an answer that the model would not.
    under_fault: bool = False
    worker: int | None = None


class Undecided(Event, tag="undecided"):
    """A session was given up, because the model could not follow it past its unclear calls."""

    reason: str


class RecordedStep(msgspec.Struct):
    operation: str
    arguments: dict[str, Any]
    outcome: str
    expected: str


class Found(Event, tag="found"):
    """A defect. A later event with the same id replaces it, and one with `same_as` withdraws it."""

    id: int
    kind: str
    message: str
    signature: str
    steps: list[RecordedStep]
    # The states along the steps, from the first: each one's number and label.
    path: list[tuple[int | None, str]]
    found_at: int
    original_steps: int
    executions: int = 0
    attempts: int = 0
    reproduced: int = 0
    hits: int = 1
    same_as: int | None = None


class WalkEnded(Event, tag="walk-ended"):
    reason: str


class Replayed(Event, tag="replayed"):
    finding: int
    attempts: int
    reproduced: int


class PlannedOperation(msgspec.Struct):
    """`space` is every frame, `constrained` what the constraints leave, and `frames` what is run."""

    space: int
    constrained: int
    frames: int
    constraints: list[str]
    strength: int | None


class RobustnessStarted(Event, tag="robustness-started"):
    source: Source
    mode: str
    states: int
    operations: dict[str, PlannedOperation]
    gave_up: list[str]


class Calibrated(Event, tag="calibrated"):
    """What the background sessions of one level of concurrency did in a short trial."""

    level: str
    sessions: int
    calls: int
    ok: int
    in_flight: float
    calls_per_s: float
    median_s: float | None


class Factors(msgspec.Struct, frozen=True, omit_defaults=True):
    """One test case. `inputs` has the label of each exceptional value, and `seed` fixes the valid ones."""

    operation: str
    seed: int
    inputs: dict[str, str] = {}
    # Where the call is made, if not where it belongs: a level of the phase factor, and the earlier phase that fails.
    state: str | None = None
    failing: str | None = None
    admin: str | None = None
    user: str | None = None
    sessions: int = 0
    race: bool = False
    # The call itself is left out, to see whether the way to it does the harm.
    idle: bool = False
    settle_s: float | None = None
    # The fault under which the failing phase is run, and the level of the holds.
    fault: str | None = None
    stress: str | None = None

    @property
    def first_mode(self) -> Mode:
        """The first mode that has this case."""
        return "state" if self.state or self.stress else "concurrency" if self.sessions else "input"

    @property
    def depends_on(self) -> Mode:
        """The class of a failure that needs all these factors. One that needs other sessions is put down to them."""
        return "concurrency" if self.sessions else self.first_mode


class CaseRan(Event, tag="case"):
    """A control has no number. `overlapped` counts the other sessions' calls that were under way with the call."""

    number: int | None
    factors: Factors
    result: Literal["passed", "failed", "infeasible", "inconclusive"]
    outcome: Result | None = None
    kind: str | None = None
    detail: str | None = None
    overlapped: int | None = None
    worker: int | None = None
    rode_out: bool = False  # The phase ended well in spite of its fault.


class Explained(Event, tag="explained"):
    """The failure of a case, reduced. Those with the same `cause` are one finding."""

    case: int
    cause: str
    depends_on: Mode
    kind: str
    operation: str
    detail: str
    factors: Factors
    arguments: dict[str, Any]
    attempts: int = 0
    reproduced: int = 0
    curl: str | None = None


class RobustnessEnded(Event, tag="robustness-ended"):
    pass


AnyEvent = (
    RunStarted
    | RunEnded
    | CycleStarted
    | CycleEnded
    | Call
    | WorkerJoined
    | WorkerLost
    | FaultStarted
    | FaultHeld
    | FaultMissed
    | FaultEnded
    | FailedOver
    | FaultStuck
    | ServiceReady
    | Heartbeat
    | StepTaken
    | ReadBack
    | Remark
    | WalkStarted
    | SessionStarted
    | Step
    | Undecided
    | Found
    | WalkEnded
    | Replayed
    | RobustnessStarted
    | Calibrated
    | CaseRan
    | Explained
    | RobustnessEnded
)
