"""A fault made of the user's own commands, from a campaign or from a Python file."""

from dataclasses import dataclass

from shaketable.faults.shell import script
from shaketable.system.actions import Command
from shaketable.system.faults import Scripts, Target


@dataclass(frozen=True)
class CommandFault:
    inject: Command
    undo: Command
    confirm: Command | None
    timeout_s: float
    ends_service = False
    supervised = False

    @property
    def confirmed(self) -> bool:
        return self.confirm is not None

    def scripts(self, target: Target) -> Scripts:
        return Scripts(
            inject=script(self.inject, target.values),
            undo=script(self.undo, target.values),
            confirm=script(self.confirm, target.values) if self.confirm else None,
            timeout_s=self.timeout_s,
            by_hand=f"in {self.undo.directory}, run: {self.undo}",
        )
