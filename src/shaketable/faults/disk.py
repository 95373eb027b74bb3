"""The `power_loss`, `slow_disk` and `disk_error` faults, which act on the disk that holds a service's data."""

import re
import shlex
from dataclasses import dataclass, field, replace

from shaketable.config.disks import disk_of
from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Duration, Section
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.core.description.services import Disk
from shaketable.engine.disks.scripts import disk_terms
from shaketable.engine.leases.shell import library
from shaketable.faults.container_disk import FailingSyncs, SlowSyncs
from shaketable.runtimes.control import control_of, service_of, service_script

_KILL_AND_MOUNT_S = 30


class SlowDiskOptions(Section):
    """The keys of a `slow_disk` fault."""

    by: Duration | None = None
    """The delay to add."""


class PowerLossType(BuiltInFaultType):
    """Kills a service, and drops all that it has written but not synced."""

    def read(self, options: object, context: FaultContext) -> FaultAction:
        if context.platform:
            cause = "A container shares its host's page cache, so it cannot lose what it has not synced."
            raise context.error(cause, "Use a crash, or let the run `start` the service on a `disk`.", key="type")
        return PowerLoss(_disk_of_restartable_service(context), context.timeout_s)


class DiskErrorType(BuiltInFaultType):
    """Makes the writes to a service's disk fail."""

    def read(self, options: object, context: FaultContext) -> FaultAction:
        if context.platform:
            return FailingSyncs(context.timeout_s)
        disk = _disk_of_restartable_service(context)
        return DiskError(replace(disk, is_served=disk.is_own), context.timeout_s)


class SlowDiskType(BuiltInFaultType):
    """Delays each sync of a service's disk."""

    options = SlowDiskOptions

    def read(self, options: SlowDiskOptions, context: FaultContext) -> FaultAction:
        disk = None if context.platform else disk_of(context)
        if options.by is None:
            raise context.error("A slow_disk needs 'by'.", "Give the delay of each sync, as in `by: 500ms`.")
        if disk is None:
            return SlowSyncs(context.timeout_s, options.by)
        return SlowDisk(replace(disk, is_served=disk.is_own), context.timeout_s, options.by)


def _disk_of_restartable_service(context: FaultContext) -> Disk:
    disk, service = disk_of(context), context.required_service()
    if not control_of(service).can_restart:
        cause = f"Nothing could restart '{service.name}' after this {context.section.type.lower()}."
        raise context.error(cause, "Give the service a `start` command.")
    return disk


@dataclass(frozen=True)
class PowerLoss(FaultAction):
    """Kills the service, shuts its file system down without a flush, and mounts it again. See disk.sh."""

    disk: Disk = field()  # Without this, it would inherit the default of None.
    timeout_s: float
    ends_service = signals = True
    function = "power_loss"

    def scripts(self, target: FaultTarget) -> Scripts:
        service = service_of(target)
        control = control_of(service)
        revival = control.revival(target, supervised=False, within_s=self.timeout_s)
        remount = f"unmount {self.disk.folder.text(target.values)}, and mount it as the lease's file `mount` says"
        repair = f"end the service, {remount}. Then {control.how_to_start(service.name)}"
        return Scripts(
            inject=_disk_script(self.disk, target, f"{control.before_ending(target)}\n{self.function}"),
            undo=_disk_script(self.disk, target, f"repair\n{revival}"),
            timeout_s=self.timeout_s + _KILL_AND_MOUNT_S,
            by_hand=_discarding(self.disk, target) if self.disk.is_own else repair,
            takes_down=control.identity(target),
        )


@dataclass(frozen=True)
class DiskError(PowerLoss):
    """Fails the disk under the running service. The undo kills the service, mounts the disk again, and restarts it."""

    signals = False
    function = "disk_error"


@dataclass(frozen=True)
class SlowDisk(FaultAction):
    """Tells the server of a service's own disk to delay each flush. A mount of the user's is frozen in pulses."""

    disk: Disk = field()  # Without this, it would inherit the default of None.
    timeout_s: float
    by_s: float

    def scripts(self, target: FaultTarget) -> Scripts:
        folder = self.disk.folder.text(target.values)
        thaw = f"kill the process in the lease's file `victims`, and run: fsfreeze -u {folder}"
        return Scripts(
            inject=_disk_script(self.disk, target, f"slow_disk {self.by_s:f}"),
            undo=_disk_script(self.disk, target, f"end_slow_disk {self.by_s:f}"),
            timeout_s=self.timeout_s,
            by_hand=_discarding(self.disk, target) if self.disk.is_own else thaw,
        )


def _discarding(disk: Disk, target: FaultTarget) -> str:
    """How to undo a fault on a disk of the run's own by hand. Neither the disk nor its service outlives the run."""
    return f"end the service, and unmount {disk.folder.text(target.values)} if it is still mounted"


def _disk_script(disk: Disk, target: FaultTarget, body: str) -> str:
    """A script that can call the functions of disk.sh."""
    parts = [
        disk_terms(disk, target),
        f"canary=.shaketable-canary-{target.values['tag']} synced_at={shlex.quote(target.disk_synced_at)}",
        _matcher("is_ignored", disk.ignore),
        _matcher("is_named_as_data", disk.data),
        f"stay_down() {{ {control_of(service_of(target)).stay_down()}; }}",
        library("faults/disk_use"),
        library("faults/disk"),
        body,
    ]
    return service_script(target, "\n".join(parts))


def _matcher(name: str, globs: tuple[str, ...]) -> str:
    """A function of sh that succeeds if a path, or its end, matches one of the globs."""
    patterns = "|".join(f"{_pattern(each)}|*/{_pattern(each)}" for each in globs) or "''"
    return f"{name}() {{ case $1 in {patterns}) ;; *) return 1 ;; esac; }}"


def _pattern(glob: str) -> str:
    """A pattern of sh in which only the glob's `*` and `?` are special."""
    return "".join(part if part in ("*", "?") else shlex.quote(part) for part in re.split(r"([*?])", glob))
