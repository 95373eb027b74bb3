"""A service as described: something that runs, and that faults can break."""

from dataclasses import dataclass
from pathlib import Path

from shaketable.core.description.actions import CallSpec, Command, Wait
from shaketable.core.templates import Template

DEFAULT_DISK_BYTES = 2 * 2**30


class ServiceControl:
    """How one service is found and started. Its runtime makes this from the service's keys.

    `str()` of it is the description that `check` prints.
    """

    # The command with which the run itself starts the service, if it may.
    start: Command | None = None
    # Whether its processes can be found whoever started them, and not only as descendants of the run.
    is_discoverable: bool = False
    # The name of the service manager that knows all of its processes and stops them in its own way, if there is one.
    manager: str | None = None
    # Whether each of its hosts is a container or a pod.
    is_containerised: bool = False
    # How long it may take to become ready, unless its `ready` probe says. None is the usual time.
    ready_within_s: float | None = None


@dataclass(frozen=True)
class Disk:
    """The file system that holds a service's data, and that disk faults act on."""

    folder: Template
    is_own: bool = True  # The run makes it and mounts it at the folder. Otherwise it is a mount of the user's.
    size_bytes: int = DEFAULT_DISK_BYTES
    ignore: tuple[str, ...] = ()  # Globs of the files that the service writes, but that are not its data.
    data: tuple[str, ...] = ()  # Globs of the files that are named like logs, but that are its data.
    is_served: bool = False  # A FUSE server stands between it and its image, so that it can slow down and fail.


@dataclass(frozen=True)
class Service:
    """One entry of `services:`. With no `hosts`, it runs on this machine."""

    name: str
    control: ServiceControl
    ready: Wait | None = None
    directory: Path = Path()
    hosts: tuple[str, ...] = ()
    leader: CallSpec | None = None
    disk: Disk | None = None
    log: Template | None = None  # The path of its log file on each host, if the campaign names one.
    version: str | None = None
    version_from: CallSpec | None = None  # The first line of its reply is the version.
