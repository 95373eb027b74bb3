"""Faults as described: the commands that a user writes, and the scripts that every fault comes down to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike

from shaketable.core.description.hosts import Facts, Need
from shaketable.core.description.replicas import ResolvedReplica
from shaketable.core.description.services import Disk, Service
from shaketable.core.templates import Values

_Command = str | Sequence[str | int | float | PathLike[str]]

DEFAULT_FAULT_TIMEOUT_S = 30.0


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A fault of your own. Each command is a list of arguments, or a string for sh.

    `confirm` succeeds only while the fault is in place. `undo` must be safe to repeat,
    and must cope with an injection that stopped half-way.
    """

    inject: _Command
    undo: _Command
    confirm: _Command | None = None


@dataclass(frozen=True)
class Scripts:
    """The POSIX sh of one lease. A host runs it by itself, so that healing does not depend on the run."""

    inject: str
    undo: str
    timeout_s: float
    by_hand: str  # Tells the user how to undo the fault if the script cannot.
    confirm: str | None = None  # Succeeds only while the fault is in place.
    over: str | None = None  # Succeeds once the system has ended the fault itself.
    grace_s: float | None = None  # How long the lease's timer waits for the run to undo first. None is the default.
    is_presence: bool = False  # The lease removes the run's traces from a host, and is undone after all faults.
    is_mount: bool = False  # It is a presence that is undone before the others, which may remove its folder.
    holds: tuple[str, ...] = ()  # The hosts that the undo destroys.
    reads: tuple[str, ...] = ()  # The variables of the run's environment that `undo` and `confirm` depend on.
    is_observed: bool = True  # More than the exit status of the user's command shows that the fault is gone.
    takes_down: str | None = None  # The identity of the pidfile whose service it ends, and will start again.
    fills_a_disk: bool = False  # It might fill the temporary folder, so on this machine it runs in the ledger.


@dataclass(frozen=True)
class FaultTarget:
    """Where one injection lands. It holds what is known only at the moment of the injection."""

    values: Values
    service: Service | None = None
    supervisor: str | None = None  # The pid and start time of the supervisor process, if the run owns the service here.
    facts: Facts | None = None  # What the host has said about itself. None on this machine.
    number: int = 0  # Which injection of the run this is.
    owns_service: bool = False  # The run started the service on another host, and will end it.
    disk_synced_at: str = "0"  # When the run synced the service's disk, in seconds by the clock of its host.
    # For a network fault: the hosts that it hits, and the addresses of those and of the hosts on the other side.
    victims: tuple[str, ...] = ()
    addresses: Mapping[str, Sequence[str]] = field(default_factory=dict)
    replica: ResolvedReplica | None = None  # The container or pod that the host is. `facts` are then its station's.


@dataclass(frozen=True)
class NoTraffic:
    """What it means that a fault met no traffic. `text` continues a sentence whose subject is the fault."""

    text: str
    is_doubt: bool = True


class FaultAction:
    """What one fault of a campaign does. Its fault type makes this from the fault's keys, and the engine injects it."""

    ends_service = False  # The service's processes are gone while the fault is in place.
    stops_gracefully = False  # It asks the service to stop, through the service's manager if there is one.
    supervised = False  # The system itself must end the fault in time.
    confirmed = True  # More than the exit status of `inject` shows that the fault took effect.
    signals = False  # It acts on a service's processes.
    process: str | None = None  # It signals only those of them that have this command name.
    changes_network = False
    counts_traffic = False  # Its undo writes the file `counted`: a counter's name and its count on each line.
    cuts_host = False  # Its host goes down, so the lease stays on this machine.
    disk: Disk | None = None  # The disk that it acts on, which the run provides before the service starts.
    apart_from: tuple[str, ...] = ()  # It cuts its victims off from those of these hosts that are not victims.
    suits_replicas = False  # It can hit a container or a pod.
    needs_station = True  # On a replica, `scripts` run on its station. Otherwise it has only `client_scripts`.

    def needs(self) -> list[Need]:
        """What the host must have. They are checked in order, and only the first that is missing is reported."""
        return []

    def station_needs(self) -> list[Need]:
        """What a replica's station must have besides."""
        return []

    def scripts(self, target: FaultTarget) -> Scripts:
        """The scripts for one injection on one host."""
        raise NotImplementedError

    def client_scripts(self, target: FaultTarget) -> Scripts | None:
        """On a replica, the scripts of a lease on its platform's client. It is undone after that on the station."""
        return None

    def victim(self, name: str, service: str | None) -> str:
        """Name what the fault changes. On each host, faults with the same victim take turns."""
        return f"service {service}"

    def explain_no_traffic(self, quiet: Sequence[str], *, others_met_some: bool) -> NoTraffic:
        """Say what it means that a fault which `counts_traffic` met none on the `quiet` hosts."""
        hosts = " or ".join(f"'{host}'" for host in quiet)
        remedy = "Check what it names, and that traffic flows there while it lasts."
        return NoTraffic(f"affected no packet on {hosts}. {remedy}")
