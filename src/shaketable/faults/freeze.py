"""The `freeze` fault. The service's processes keep their sockets, but stop answering."""

from dataclasses import dataclass

from shaketable.config.fault_types import FaultContext
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.faults.containers import until_it_ends
from shaketable.faults.named_process import ProcessOptions, SignalFaultType, named_script, read_process
from shaketable.runtimes.control import service_script


class FreezeType(SignalFaultType):
    """Suspends the processes of a service."""

    def read(self, options: ProcessOptions, context: FaultContext) -> FaultAction:
        context.required_service()
        return Freeze(context.timeout_s, read_process(options, context))


@dataclass(frozen=True)
class Freeze(FaultAction):
    """Sends SIGSTOP to the service's process tree. The undo sends SIGCONT."""

    timeout_s: float
    process: str | None = None
    signals = suits_replicas = True

    def scripts(self, target: FaultTarget) -> Scripts:
        return Scripts(
            inject=self._script(target, "freeze"),
            undo=self._script(target, "end_freeze"),
            over=until_it_ends(target),
            timeout_s=self.timeout_s,
            by_hand="send SIGCONT to the pids in the first column of the lease's file `victims`"
            + (", and then to those in its file `parents`" if self.process else ""),
        )

    def _script(self, target: FaultTarget, body: str) -> str:
        return named_script(target, self.process, body) if self.process else service_script(target, body)
