"""The `slow_disk` and `disk_error` faults on a container, whose volumes are not the run's to unmount."""

from dataclasses import dataclass

from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.core.description.hosts import Need, program
from shaketable.engine.leases.shell import library
from shaketable.faults.containers import starting_again
from shaketable.runtimes.control import service_script

_SYNCS = "fsync,fdatasync,syncfs"
# A plain write may go to a socket, but these go only to files.
_FILE_WRITES = "pwrite64,pwritev"


@dataclass(frozen=True)
class SlowSyncs(FaultAction):
    """Delays each sync that the container's processes make. See container_disk.sh."""

    timeout_s: float
    by_s: float
    signals = suits_replicas = True

    def station_needs(self) -> list[Need]:
        return _strace_needs()

    def scripts(self, target: FaultTarget) -> Scripts:
        return _tampering(target, _SYNCS, f"delay_enter={round(self.by_s * 1e6)}", self.timeout_s)


@dataclass(frozen=True)
class FailingSyncs(FaultAction):
    """Fails the container's syncs and positioned writes with EIO. If that ends it, the undo starts it again."""

    timeout_s: float
    ends_service = signals = suits_replicas = True

    def station_needs(self) -> list[Need]:
        return _strace_needs()

    def scripts(self, target: FaultTarget) -> Scripts:
        return _tampering(target, f"{_SYNCS},{_FILE_WRITES}", "error=EIO", self.timeout_s)

    def client_scripts(self, target: FaultTarget) -> Scripts:
        assert target.replica
        return starting_again(target.replica, self.timeout_s)


def _strace_needs() -> list[Need]:
    trial = "strace -o /dev/null -e inject=fsync:delay_enter=1 true"
    return [program("strace"), Need(trial, "the right to trace a process, or strace 4.22 or later")]


def _tampering(target: FaultTarget, calls: str, effect: str, timeout_s: float) -> Scripts:
    functions = library("faults/container_disk")
    return Scripts(
        inject=service_script(target, f"{functions}\ntamper {calls} {effect}"),
        undo=service_script(target, f"{functions}\nend_tampering {effect}"),
        timeout_s=timeout_s,
        by_hand="end the strace whose pid is in the lease's file `tracer`",
    )
