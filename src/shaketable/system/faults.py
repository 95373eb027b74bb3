"""Faults as described: the user's own kind, and the scripts that every kind comes down to."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Protocol

from shaketable.system.templates import Values

_Command = str | Sequence[str | int | float | PathLike[str]]

DEFAULT_FAULT_TIMEOUT_S = 30.0


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A fault of your own. Each command is a list of arguments, or a string for sh.

    `confirm` succeeds only while the fault is in place. `undo` must be safe to repeat,
    and must cope with an injection that stopped half-way.
    """

    inject: _Command
    undo: _Command
    confirm: _Command | None = None


@dataclass(frozen=True)
class Scripts:
    """POSIX sh that a target runs on its own, so that healing needs no living runner."""

    inject: str
    undo: str
    timeout_s: float
    by_hand: str
    confirm: str | None = None  # Succeeds only while the fault is in place.
    over: str | None = None  # Succeeds once the system has ended the fault itself.


@dataclass(frozen=True)
class Target:
    """What is known only at the moment of injection."""

    values: Values
    keeper: str | None = None  # The pin of the process that holds the service, if the run owns it.


class FaultKind(Protocol):
    @property
    def ends_service(self) -> bool:
        """Whether the service's processes are gone while the fault holds."""

    @property
    def supervised(self) -> bool:
        """Whether the system itself must end the fault in time."""

    @property
    def confirmed(self) -> bool:
        """Whether anything but the exit status of `inject` shows that it took hold."""

    def scripts(self, target: Target) -> Scripts: ...
