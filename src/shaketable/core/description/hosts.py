"""Hosts as a campaign describes them, and the interface through which commands run on one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from shaketable.core.description.actions import LOCAL as LOCAL
from shaketable.core.description.actions import Command

if TYPE_CHECKING:
    from shaketable.core.description.replicas import Replica


@dataclass(frozen=True)
class Completed:
    """The result of a command that was run on a host."""

    status: int | None  # None: no answer. The deadline passed and it was killed, or the connection broke.
    stdout: str
    stderr: str
    broke: bool = False

    @property
    def said(self) -> str:
        return self.stderr.strip() or self.stdout.strip()


class Host(Protocol):
    """A machine that can run commands."""

    async def run(
        self,
        arguments: Sequence[str],
        *,
        timeout_s: float,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
    ) -> Completed:
        """Run a command in a process group of its own. Raises OSError if it cannot start."""


@dataclass(frozen=True)
class Route:
    """How to reach a host.

    Leases store it, so its field names must not change. `password` and `sudo_password` are the names of environment
    variables, and never the passwords.
    """

    name: str
    ssh: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    config: str | None = None
    prefix: tuple[str, ...] = ()
    sudo: bool = False
    password: str | None = None
    sudo_password: str | None = None
    directory: str = "/"


@dataclass(frozen=True)
class Power:
    """The commands that switch a host off and on. They run on this machine."""

    off: Command
    on: Command
    reboot: Command | None
    within_s: float


@dataclass(frozen=True)
class Machine:
    """A host of a campaign."""

    route: Route
    address: str | None = None
    power: Power | None = None
    is_production: bool = False
    clone_of: str | None = None
    is_made: bool = False  # The run boots it, so its address is not known before.
    replica: "Replica | None" = None  # The container or pod that it is. Its route then has only a name.


@dataclass(frozen=True)
class Facts:
    """What a host reports about itself when it is first reached."""

    boot: str
    identity: str  # It is equal for two routes that lead to the same machine or container.
    hostname: str
    has_systemd: bool
    state_folder: str
    addresses: tuple[str, ...]
    shares_our_network: bool
    shares_our_processes: bool
    # The SSH connection as the host sees it: our address, its own address, and its port.
    control: tuple[str, str, str] | None


@dataclass(frozen=True)
class Need:
    """Something that a fault needs on a host. The host has it if `script` succeeds. The script changes nothing."""

    script: str
    what: str


def program(name: str, package: str | None = None) -> Need:
    """The need for a program, which `package` provides."""
    return Need(f"command -v {name}", f"the program {name}" + (f" (install {package})" if package else ""))


def host_tag(tag: str, name: str) -> str:
    """The run's tag on one host. Hosts may share files and processes, as network namespaces do, so each has its own."""
    return f"{tag}-{name}"
