"""The `cpu` and `memory` faults, in which processes of the run's own use up a host's resources."""

from dataclasses import dataclass
from typing import Literal

from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Section, Size, SmallCount
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.core.description.hosts import Need, program
from shaketable.engine.hosts.stations import container_script
from shaketable.engine.leases.shell import library


class CpuOptions(Section):
    """The keys of a `cpu` fault."""

    cores: SmallCount | None = None
    """How many to keep busy. By default all."""


class CpuType(BuiltInFaultType):
    """Keeps a host's cores busy."""

    options = CpuOptions

    def read(self, options: CpuOptions, context: FaultContext) -> FaultAction:
        return Hog("cpu", options.cores or 0, context.timeout_s)


class MemoryOptions(Section):
    """The keys of a `memory` fault."""

    size: Size | None = None
    """The memory to take."""


class MemoryType(BuiltInFaultType):
    """Takes memory from a host."""

    options = MemoryOptions

    def read(self, options: MemoryOptions, context: FaultContext) -> FaultAction:
        if not options.size:
            raise context.error("A memory fault needs a 'size'.", "Give one, as in 2GiB.")
        return Hog("memory", max(1, options.size // 1024), context.timeout_s)


@dataclass(frozen=True)
class Hog(FaultAction):
    """Starts the processes of hog.sh. For CPU, `amount` is in cores, and 0 means all. For memory, it is in KiB."""

    resource: Literal["cpu", "memory"]
    amount: int
    timeout_s: float
    suits_replicas = True

    def station_needs(self) -> list[Need]:
        return [program("nsenter", "util-linux")]

    def victim(self, name: str, service: str | None) -> str:
        return f"resource {name}"

    def scripts(self, target: FaultTarget) -> Scripts:
        parts = ("engine/leases/common", "engine/leases/process_tree", "runtimes/process", "faults/hog")
        head = "\n".join(map(library, parts))
        take = f"take_{self.resource} {self.amount}"
        inject = f"{head}\n{take}"
        if target.replica:
            steps = [head, library("faults/container_hog"), "join_container", take]
            inject = container_script(target.replica.state, "\n".join(steps))
        return Scripts(
            inject=inject,
            undo=f"{head}\nrelease {self.amount if self.resource == 'memory' else ''}",
            timeout_s=self.timeout_s,
            by_hand="kill the process groups in the first column of the lease's file `victims`",
        )
