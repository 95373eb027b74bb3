"""Freeze: the service's processes keep their sockets and stop answering."""

from dataclasses import dataclass

from shaketable.faults.victims import about
from shaketable.system.campaign import Service
from shaketable.system.faults import Scripts, Target


@dataclass(frozen=True)
class Freeze:
    service: Service
    timeout_s: float
    ends_service = False
    supervised = False
    confirmed = True

    def scripts(self, target: Target) -> Scripts:
        return Scripts(
            inject=about(self.service, target, "freeze"),
            undo=about(self.service, target, "thaw"),
            timeout_s=self.timeout_s,
            by_hand="send SIGCONT to the pids in the first column of the lease's file `victims`",
        )
