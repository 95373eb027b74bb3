"""Cap: a service is denied more memory, more open files, or larger files."""

from dataclasses import dataclass

from shaketable.faults.shell import library
from shaketable.faults.victims import about
from shaketable.system.campaign import Service
from shaketable.system.faults import Scripts, Target

RESOURCES = {"memory": "data", "open_files": "nofile", "file_size": "fsize"}


@dataclass(frozen=True)
class Cap:
    service: Service
    resource: str
    limit: int
    timeout_s: float
    ends_service = False
    supervised = False
    confirmed = True

    def scripts(self, target: Target) -> Scripts:
        resource = RESOURCES[self.resource]
        terms = f"resource={resource} cap={self.limit}\n{library('cap')}"
        return Scripts(
            inject=about(self.service, target, f"{terms}\ncap"),
            undo=about(self.service, target, f"{terms}\nuncap"),
            timeout_s=self.timeout_s,
            by_hand=f"run `prlimit --pid PID --{resource}=LIMIT:` for each line of the lease's file `limits`",
        )
