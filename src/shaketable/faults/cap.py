"""Cap: a service is denied more memory, more open files, or larger files."""

from dataclasses import dataclass

from shaketable.faults.shell import library
from shaketable.faults.victims import about
from shaketable.system.faults import FaultKind, Scripts, Target
from shaketable.system.hosts import Need, program

RESOURCES = {"memory": "data", "open_files": "nofile", "file_size": "fsize"}


@dataclass(frozen=True)
class Cap(FaultKind):
    resource: str
    limit: int
    timeout_s: float
    signals = True

    def needs(self) -> list[Need]:
        return [program("prlimit", "util-linux")]

    def scripts(self, target: Target) -> Scripts:
        resource = RESOURCES[self.resource]
        terms = f"resource={resource} cap={self.limit}\n{library('cap')}"
        return Scripts(
            inject=about(target, f"{terms}\ncap"),
            undo=about(target, f"{terms}\nuncap"),
            timeout_s=self.timeout_s,
            by_hand=f"run `prlimit --pid PID --{resource}=LIMIT:` for each line of the lease's file `limits`",
        )
