"""The scenarios' part of summary.json. What was not measured is None. Times count from the start of their cycle."""

from typing import Literal

import msgspec

from shaketable.checkers.durability.analysis import DurabilitySummary
from shaketable.core.history.events import HitProcess
from shaketable.reporting.summary import Diagnostic, Summary


class Outage(msgspec.Struct):
    """A time in which one operation was down. The true downtime lies between the low and the high figure."""

    start_s: float
    end_s: float | None
    cycle: int
    fault: str | None
    open: bool
    downtime_s: float
    downtime_low_s: float
    downtime_high_s: float
    calls: int
    error: str | None
    shared_with: list[str] = []  # The other faults that were in place while it lasted.
    relapse_of: str | None = None  # A relapse has no `fault`, but prolongs the recovery from this one.


class Latency(msgspec.Struct):
    """Percentiles of a duration, in seconds."""

    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None


class Impact(msgspec.Struct):
    """The total effect of all the injections of one fault on one operation."""

    calls: int = 0
    outages: int = 0
    downtime_s: float = 0.0
    degraded_s: float = 0.0
    recovery_s: float | None = None
    open: bool = False
    relapses: int = 0
    relapse_s: float = 0.0
    # Why the operation cannot be said to have stayed up. Then, and if `open`, `recovery_s` is a lower bound.
    unsettled: Literal["flapping", "unconfirmed"] | None = None
    shared_with: list[str] = []
    down_already: bool = False
    least_recovery_s: float | None = None  # Without the part of the injection during which the calls were still good.


class Judgement(msgspec.Struct):
    """One requirement and its measured figure. `met` is None if the run did not show enough to tell."""

    name: str
    limit: float
    measured: float | None
    met: bool | None
    fault: str | None = None  # The fault whose own requirement it is.
    is_lower_bound: bool = False


class ErrorCount(msgspec.Struct):
    """How many calls failed with one message."""

    message: str
    calls: int


class OperationSummary(msgspec.Struct):
    """The figures of one operation, over all the cycles of a scenario."""

    action: str
    load: str
    timeout_s: float
    calls: int
    outcomes: dict[str, int]
    observed_s: float
    availability: float | None
    request_availability: float | None
    downtime_s: float | None
    downtime_low_s: float | None
    downtime_high_s: float | None
    degraded_s: float | None
    recovery_s: float | None
    resolution_s: float | None
    usual_latency_s: float | None
    latency_s: Latency
    accepted_latency_s: Latency | None
    lag_s: Latency
    outages: list[Outage]
    faults: dict[str, Impact]
    errors: list[ErrorCount]
    requirements: list[Judgement] = []
    timed_out: int = 0
    # The latency of good calls outside faults, at each percentile that has at least three calls above it.
    quiet_latency_s: dict[str, float] = {}


class Injection(msgspec.Struct):
    """One injection of a fault, and how the system as a whole responded."""

    name: str
    cycle: int
    start_s: float
    end_s: float | None
    took_hold: bool
    ended_by: str | None
    restart_s: float | None
    ready_s: float | None
    hosts: list[str] = []
    failover_s: float | None = None
    new_leader: str | None = None
    # Times from the injection: to the first failed call, to the heartbeat's reports, and to the end of the last outage.
    detected_s: float | None = None
    heartbeat_detected_s: float | None = None
    heartbeat_recovered_s: float | None = None
    recovered_s: float | None = None
    automatic: bool | None = None
    downtime_s: float | None = None
    downtime_by_operation_s: dict[str, float | None] = {}
    shared_with: list[str] = []
    processes: list[HitProcess] = []
    packets: dict[str, int] = {}  # By host.
    lasts_s: float | None = None  # How long it was planned to last.


class ScenarioSummary(msgspec.Struct):
    """The results of one scenario, over all its cycles."""

    name: str
    cycles: int
    cycles_planned: int
    duration_s: float
    planned_faults: list[str]
    faults: list[Injection]
    operations: dict[str, OperationSummary]
    durability: list[DurabilitySummary] = []
    # The run's findings and doubts that concern this scenario.
    findings: list[Diagnostic] = []
    doubts: list[Diagnostic] = []


class ScenariosSummary(Summary):
    """The summary of a fault campaign, without the parts that only its reports need."""

    scenarios: list[ScenarioSummary]
