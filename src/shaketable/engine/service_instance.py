"""The engine's side of the runtime contract: what it may ask of a service, whichever runtime runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.hosts import Completed
from shaketable.core.description.services import Service, ServiceControl
from shaketable.core.description.sightings import ReplicaSource
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.leases.ledger import Entry


class ServiceStartError(Exception):
    """A service could not be started. The message says why."""


class LogExcerpt(NamedTuple):
    """The output of a service that the run started on another host."""

    file_name: str
    text: str


class JournalOfUnit(NamedTuple):
    """The part of systemd's journal that one unit writes."""

    name: str
    is_of_user: bool


@dataclass(frozen=True)
class LaunchContext:
    """What a runtime needs in order to start a service on this machine."""

    entry: Entry
    logs: Path
    secrets: list[str]  # These are masked in the service's log.
    on_exit: Callable[[str, str], None]  # It receives the name of a service that has ended, and how it ended.


class ServiceInstance(ABC):
    """One service on one host, for the length of one run."""

    host: str | None = None  # None is this machine.
    is_owned = False  # The run started the service, and will end it.

    @property
    @abstractmethod
    def target(self) -> FaultTarget:
        """What a fault needs to know in order to hit the service."""

    @property
    def has_exited(self) -> bool:
        """Whether the service is already known to have ended, so that waiting for it is pointless."""
        return False

    @property
    def reports_ready(self) -> bool:
        """Whether its own health check passed when `absence` last found it running. A `ready` probe overrides this."""
        return True

    @abstractmethod
    async def ask(self, script: str) -> Completed:
        """Run sh on the service's host, where the functions of process.sh, such as `running`, act on the service."""

    @abstractmethod
    async def absence(self) -> str | None:
        """Why the service is not running, or None if it is."""

    @abstractmethod
    async def start_unless_running(self, *, owns: bool) -> None:
        """Start the service if the run may. With `owns`, it ends with the run. Raises ServiceStartError."""

    @abstractmethod
    async def revive(self) -> None:
        """Start the service again after a fault, if the lease leaves that to the run. Raises ServiceStartError."""

    def log_place(self) -> Path | JournalOfUnit | None:
        """Where on its host the service's output goes, if the runtime knows."""
        return None

    def watch_source(self) -> ReplicaSource | None:
        """Where to get the state and the log of a container or pod. It is None for any other service."""
        return None

    async def restart(self) -> None:
        """End a service that the run owns on this machine, and start it again. Raises ServiceStartError."""
        raise NotImplementedError

    @abstractmethod
    async def end(self) -> LogExcerpt | None:
        """End an owned service, unless leaving its host does that. Returns its log, if the run folder lacks it."""


class RunnableControl(ServiceControl, ABC):
    """The control that a runtime must give each of its services, so that the engine can run them."""

    def identity(self, target: FaultTarget) -> str | None:
        """A name that two runs on this machine would both give to the service, if both might start it."""
        return None

    @abstractmethod
    def script(self, target: FaultTarget, body: str) -> str:
        """A script in which the functions of process.sh, such as `running`, act on the target's service."""

    @abstractmethod
    def local_instance(self, service: Service, fleet: Fleet, launch: LaunchContext) -> ServiceInstance:
        """The service on this machine. Nothing is started yet."""

    @abstractmethod
    def remote_instance(self, service: Service, host: str, fleet: Fleet, secrets: Mapping[str, str]) -> ServiceInstance:
        """The service on another host, whose commands get `secrets` as variables. Nothing is started yet."""


def runnable(service: Service) -> RunnableControl:
    assert isinstance(service.control, RunnableControl)
    return service.control
