"""What a container runtime must tell about a replica, so that the run can watch it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from shaketable.core.description.hosts import Host


class Exit(NamedTuple):
    """The end of a container's main process."""

    at: float
    code: int | None


@dataclass(frozen=True)
class Sighting:
    """A container or pod at one moment. Times are seconds since 1970, by the runtime's clock."""

    identity: str  # The container's id or the pod's UID. A replacement has another.
    name: str  # What the runtime's commands call it.
    container_id: str
    is_running: bool
    starts: int  # It grows by one each time that this container, or this pod's container, starts.
    started_at: float | None = None
    last_exit: Exit | None = None
    memory_kills: frozenset[float] = frozenset()
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


class ReplicaSource(ABC):
    """Finds the container or pod that is behind one host of the campaign."""

    # The runtime rounds its times down by as much as this.
    resolution_s = 0.0

    def __init__(self, host: Host) -> None:
        self.host = host  # The runtime's commands run here.

    @abstractmethod
    async def look(self) -> Sighting | None:
        """The present state, or None if there is no such container or pod now. Raises PlatformError."""

    @abstractmethod
    def log_command(self, state: Sighting, since: str | None, *options: str) -> list[str]:
        """The command that prints the log with a time stamp on each line. An option is `--follow` or `--tail`."""

    def previous_log_command(self, state: Sighting, since: str | None) -> list[str] | None:
        """The command that prints the log from before the last restart, if `log_command` leaves that out."""
        return None
