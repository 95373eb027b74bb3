"""The `cap` fault, which denies a service more memory, more open files, or larger files."""

import secrets
from dataclasses import dataclass

from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Count, Section, Size
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.core.description.hosts import Need, program
from shaketable.engine.leases.shell import library
from shaketable.faults.containers import until_it_ends
from shaketable.runtimes.control import service_script

# For each key, the name of its limit in prlimit and in /proc/PID/limits.
_LIMITS = {"memory": ("data", "data size"), "open_files": ("nofile", "open files"), "file_size": ("fsize", "file size")}


class CapOptions(Section):
    """The keys of a `cap` fault, of which it takes exactly one."""

    memory: Size | None = None
    """The most that each of the service's processes may allocate."""
    open_files: Count | None = None
    """The most files that each of the service's processes may have open."""
    file_size: Size | None = None
    """The largest file that each of the service's processes may write."""

    def limits(self) -> list[tuple[str, int]]:
        return [(key, limit) for key, limit in self if limit is not None]


class CapType(BuiltInFaultType):
    """Lowers one resource limit of a service's processes."""

    options = CapOptions

    def read(self, options: CapOptions, context: FaultContext) -> FaultAction:
        context.required_service()
        if len(options.limits()) != 1:
            raise context.error("A cap limits one resource.", f"Give one of: {', '.join(_LIMITS)}.")
        return Cap(*options.limits()[0], context.timeout_s)

    def title(self, options: CapOptions, context: FaultContext) -> list[str | None]:
        resource, _ = options.limits()[0]
        return ["cap", resource.replace("_", " "), "of", context.section.service]


@dataclass(frozen=True)
class Cap(FaultAction):
    """Sets a soft limit with prlimit, and marks each capped process so that the undo finds it. See cap.sh."""

    resource: str
    limit: int
    timeout_s: float
    signals = suits_replicas = True

    def needs(self) -> list[Need]:
        return [program("prlimit", "util-linux")]

    def scripts(self, target: FaultTarget) -> Scripts:
        resource, title = _LIMITS[self.resource]
        mark = f"420{secrets.randbelow(10**7):07}"
        head = f"resource={resource} title='{title}' cap={self.limit} cap_mark={mark}\n{library('faults/cap')}"
        return Scripts(
            inject=service_script(target, f"{head}\ncap"),
            undo=service_script(target, f"{head}\nuncap"),
            over=until_it_ends(target),
            timeout_s=self.timeout_s,
            by_hand=f"run `prlimit --pid PID --{resource}=LIMIT: --rss=RSS:` for each line `PID LIMIT RSS` of the "
            f"lease's file `limits`, and for any other process that has {mark} in /proc/PID/limits",
        )
