"""Containers and pods as a campaign describes them, and the contract of the platform that runs them.

A replica is a host of the campaign. Its name is stable, while the container behind it may be replaced. Commands about
it run in three places:

- The *client* is where the user's `docker`, `podman` or `kubectl` runs: this machine, or an SSH host.
- The *station* is a root shell that sees the container's processes from outside. Faults and their leases run there.
  It is the client's own machine, or else a privileged helper.
- Only the user's `run` calls run in the container itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from shaketable.core.description.hosts import Host
from shaketable.core.description.sightings import ReplicaSource

if TYPE_CHECKING:
    from shaketable.core.description.faults import FaultAction


class PlatformError(Exception):
    """A platform did not answer, or has no such replica. The message is whole sentences, with the remedy."""


@dataclass(frozen=True, kw_only=True)
class ReplicaState:
    """What stands behind a replica at one moment."""

    name: str  # The platform's name for the container or the pod.
    id: str  # The container's full id, or the pod's UID.
    container_id: str  # The full id that the cgroups of its processes have in their paths. Empty if it has none yet.
    started: str  # It changes with each restart.
    status: str  # The platform's word, such as "running" or "exited".
    is_running: bool
    is_ready: bool  # It runs, and passes its health check if it has one.
    addresses: tuple[str, ...] = ()
    node: str = ""  # Replicas of one platform on the same node share a station.
    published_ports: tuple[int, ...] = ()  # The ports of its node that lead to it.
    stop_signal: str = "TERM"
    borrowed_network: str = ""  # Whose network it uses, such as "the host", if it has none of its own.
    image: str = ""
    is_removed_on_exit: bool = False
    guessed_container: str = ""  # The one that faults hit, if a pod has several and nothing says which is meant.


@dataclass(frozen=True)
class Helper:
    """The commands, for the client, of one privileged container that has the pid namespace of its node."""

    make: str  # The sh that makes sure that it runs. It must be safe to repeat, and quick if the helper runs already.
    enter: tuple[str, ...]  # A prefix that runs a command in it as root, and passes its input on.
    remove: str  # The sh that removes it. It succeeds if there is none.


class Platform(ABC):
    """A container engine or a cluster. Services whose platforms are equal share one, so make it a frozen dataclass.

    `str()` of it names the context and the namespace. Its coroutines change nothing, and raise PlatformError. The sh
    that it returns is stored in leases and runs on the client, so it must name the context in full.
    """

    host: str | None = None  # The campaign's host that is the client. None is this machine.
    helper_image: str | None = None  # With an image, the station is always a helper.
    is_checked_without_helper = False  # `problems` tells whether a helper would start, so `check` makes none.
    advice = ""  # What to try if its replicas cannot be reached before any fault.
    can_stop = False  # It can keep a container down and start it again. If not, it alone restarts what has ended.

    @abstractmethod
    async def pinned(self, client: Host, tag: str) -> Self:
        """This platform with the current context filled in, for the run with this tag. The run uses only the result."""

    @abstractmethod
    async def resolve(self, client: Host, key: str) -> ReplicaState:
        """The present state of the replica with this key, whether or not it runs."""

    @abstractmethod
    def watch_source(self, client: Host, key: str) -> ReplicaSource:
        """Where the run gets the log, the exits and the restarts of the replica with this key."""

    @abstractmethod
    def exec_command(self, state: ReplicaState, arguments: Sequence[str], variables: Sequence[str]) -> list[str]:
        """The client's command that runs `arguments` in the container, and passes its input on.

        `variables` are the names of variables in the client's environment that the command should get too.
        """

    @abstractmethod
    def has_restarted(self, state: ReplicaState) -> str:
        """The sh that succeeds if the replica runs, and has started since it had this state."""

    @abstractmethod
    def start_again(self, state: ReplicaState) -> str:
        """The sh that starts the container unless it runs. It leaves one that has been removed or replaced."""

    @abstractmethod
    def helper(self, node: str, name: str, tag: str, command: Sequence[str]) -> Helper:
        """A helper of `helper_image` with this name, labelled with the run's tag. `command` ends at its deadline."""

    def before_ending(self, state: ReplicaState) -> str:
        """The sh that a lease runs just before a fault ends the container. If it fails, the fault is missed.

        The container may have restarted since it had this state. The lease's other sh then goes by the newer start.
        """
        return "true"

    def stop(self, state: ReplicaState, grace_s: float) -> str:
        """If it `can_stop`, the sh that stops the container and keeps it down, unless it has restarted."""
        raise NotImplementedError

    async def problems(self, state: ReplicaState, faults: Sequence["FaultAction"], *, is_entered: bool) -> list[str]:
        """Describe what forbids these faults, such as a missing right. It is asked before any helper is made.

        A replica `is_entered` if one of the campaign's calls runs in it.
        """
        return []

    async def omissions(self, client: Host, keys: Collection[str]) -> list[str]:
        """Describe each container that belongs with the replicas that have these keys, but is not among them."""
        return []

    async def front_addresses(self, ids: Collection[str]) -> dict[str, list[str]]:
        """By the id of each of these replicas, the virtual addresses that lead to it and to no replica but these."""
        return {}


@dataclass(frozen=True)
class Replica:
    """One container or pod of a service. `key` is what its platform finds it by."""

    platform: Platform
    key: str


@dataclass(frozen=True)
class ResolvedReplica:
    """A replica with its pinned platform, and the state that it had when it was last resolved."""

    platform: Platform
    key: str
    state: ReplicaState
