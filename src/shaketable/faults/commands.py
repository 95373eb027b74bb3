"""A fault made of the user's own commands, from a campaign or from a Python file."""

from dataclasses import dataclass, field

from shaketable.faults.shell import script
from shaketable.system.actions import Command
from shaketable.system.faults import FaultKind, Scripts, Target


@dataclass(frozen=True)
class CommandFault(FaultKind):
    inject: Command
    undo: Command
    confirm: Command | None
    timeout_s: float
    confirmed: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "confirmed", self.confirm is not None)

    def scripts(self, target: Target) -> Scripts:
        return Scripts(
            inject=script(self.inject, target),
            undo=script(self.undo, target),
            confirm=script(self.confirm, target) if self.confirm else None,
            timeout_s=self.timeout_s,
            by_hand=f"in {self.undo.directory}, run: {self.undo}",
        )
