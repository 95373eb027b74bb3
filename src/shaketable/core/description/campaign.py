"""A campaign as it was read: the system, its services, the load, the faults and the requirements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import msgspec

from shaketable.core.description.actions import CallSpec, Wait
from shaketable.core.description.deployment import DeploymentStep
from shaketable.core.description.environments import Provision
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.fault_plans import Arrivals as Arrivals
from shaketable.core.description.fault_plans import Count as Count
from shaketable.core.description.fault_plans import FaultPlan as FaultPlan
from shaketable.core.description.fault_plans import FixedTimes as FixedTimes
from shaketable.core.description.fault_plans import Requirement as Requirement
from shaketable.core.description.hosts import Machine
from shaketable.core.description.logins import LoginSpec
from shaketable.core.description.operations import Operation
from shaketable.core.description.services import Service
from shaketable.core.description.system import Description

# Our requests carry this, so that following the log of the server under test does not feed on itself.
AGENT = "shaketable/"
DEFAULT_READY_WITHIN_S = 20.0


@dataclass(frozen=True)
class Rate:
    """A schedule of this many events per second."""

    per_s: float
    arrivals: Arrivals


@dataclass(frozen=True)
class LoggedRequest:
    """One recorded request: HTTP, or the arguments of any operation."""

    method: str | None = None
    path: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    status: int | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)


class Follower(Protocol):
    """Reads the requests that are added to a log while it is being written."""

    unreadable: int

    def poll(self) -> list[LoggedRequest]:
        """The requests logged since the last poll."""

    def close(self) -> None: ...


class Recording(Protocol):
    """A log of requests, used as the schedule of a load."""

    @property
    def live(self) -> bool: ...

    def requests(self) -> Iterator[tuple[float, LoggedRequest | None]]:
        """Each request with its time from the first, in order and already scaled."""

    def follow(self) -> Follower: ...


@dataclass(frozen=True)
class Load:
    """The calls that a scenario makes of one operation."""

    operation: Operation
    schedule: FixedTimes | Count | Rate | Recording
    max_in_flight: int
    require: Requirement
    steered: str | None = None  # What a controller sets in place of its schedule: its rate, or its concurrency.


def usual_in_flight(operation: Operation) -> int:
    """The default limit on unanswered calls. It is lower for commands, since each is a process."""
    return operation.call_spec.action.usual_in_flight


@dataclass(frozen=True)
class Cleaning:
    """What puts the system back in its starting state after each cycle."""

    remove: tuple[DeploymentStep, ...] = ()
    restore: tuple[DeploymentStep, ...] = ()
    restart: tuple[FaultPlan, ...] = ()
    reboot: tuple[FaultPlan, ...] = ()


@dataclass(frozen=True)
class StoredOptions:
    """The options of a plug-in's checker as the user wrote them, and the settings that they use."""

    value: Any
    settings: dict[str, str]


@dataclass(frozen=True)
class Abort:
    """A condition that ends the run early and heals its faults."""

    operation: str | None = None
    downtime_s: float | None = None
    error_rate: float | None = None
    over_s: float = 5.0
    latency_s: float | None = None
    unless: CallSpec | None = None
    every_s: float = 1.0
    dropped: float | None = None


class AtLevel(msgspec.Struct, frozen=True):
    """One level of stress that is held, and the scenario that runs at it."""

    index: int
    name: str
    scenario: str


@dataclass(frozen=True)
class Scenario:
    """A workload and its faults, which run together for a number of cycles."""

    name: str
    loads: tuple[Load, ...]
    faults: tuple[FaultPlan, ...]
    duration_s: float
    cycles: int
    is_timed: bool = True  # Its duration was given, and is not just the end of its timelines.
    level: AtLevel | None = None
    # If given, a cycle outlasts its duration until the system has recovered, or has had this long since the last undo.
    recover_within_s: float | None = None


@dataclass(frozen=True)
class Campaign:
    """Everything that a method needs for a run. A bare system is a campaign with no scenarios."""

    name: str
    system: Description
    services: Mapping[str, Service] = field(default_factory=dict)
    scenarios: tuple[Scenario, ...] = ()
    aborts: tuple[Abort, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    sessions: int | None = None
    seed: int | None = None
    ports: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    hosts: Mapping[str, Machine] = field(default_factory=dict)
    deployment: tuple[DeploymentStep, ...] = ()
    cleaning: Cleaning = field(default_factory=Cleaning)
    heartbeats: Mapping[str, Wait] = field(default_factory=dict)
    # The checkers of plug-ins that it switches on, by name.
    plugin_checkers: Mapping[str, StoredOptions] = field(default_factory=dict)
    # Each operation's requirements, for a load that no scenario describes.
    requirements: Mapping[str, Requirement] = field(default_factory=dict)
    provision: Provision | None = None
    # The warnings that its report repeats.
    notes: tuple[str, ...] = ()
    # What the registered kinds have read from their keys, by the kind's name.
    options: Mapping[str, Any] = field(default_factory=dict)
    login: LoginSpec = field(default_factory=LoginSpec)
    # The files that its own file includes.
    included: tuple[Path, ...] = ()

    @property
    def is_set_up_by_the_run(self) -> bool:
        """Whether the system may not exist until the run has deployed it."""
        return bool(self.deployment or self.provision)

    @property
    def explanations(self) -> tuple[Explanation, ...]:
        """The rules that explain its findings. They are known once the run has reached its hosts."""
        return self.system.environment.explanations if self.system.environment else ()

    def fault_plans(self) -> list[FaultPlan]:
        """Every fault that a run may inject: those of the scenarios, and those that a method injects when it likes."""
        plans = [plan for scenario in self.scenarios for plan in scenario.faults]
        for options in self.options.values():
            if isinstance(options, MethodOptions):
                plans += options.fault_plans()
        return plans


class MethodOptions:
    """The base class of what a method keeps in `Campaign.options`. A subclass has a default for every field."""

    # The name of the method.
    key: ClassVar[str]

    @classmethod
    def of(cls, campaign: Campaign) -> Self:
        """The options that the campaign gives, or else the defaults."""
        options: Self = campaign.options.get(cls.key) or cls()
        return options

    def added_to(self, campaign: Campaign) -> Campaign:
        """A copy of the campaign that has these options."""
        return replace(campaign, options={**campaign.options, self.key: self})

    def fault_plans(self) -> tuple[FaultPlan, ...]:
        """The faults that the method injects by itself. Each host is checked for them before a run starts."""
        return ()

    def offered_faults(self) -> tuple[FaultPlan, ...]:
        """The faults that the campaign leaves to this method, even if the hosts are checked for them only later."""
        return self.fault_plans()
