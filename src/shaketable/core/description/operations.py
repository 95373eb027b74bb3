"""Operations and checks, as every method sees them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from shaketable.core.description.actions import CallSpec, Wait
from shaketable.core.description.captures import Capture, CaptureNeed
from shaketable.core.description.fault_plans import FaultPlan
from shaketable.core.description.parameters import Parameter

DEFAULT_TIMEOUT_S = 10.0
DEFAULT_WITHIN_S = 60.0
DEFAULT_EVERY_S = 0.1
CHECK_TIMEOUT_S = 60.0
SCRIPT_TIMEOUT_S = 600.0
ROLES = ("user", "admin")
LOADS = ("low", "high")


@dataclass
class Operation:
    """One thing that a user can ask of the system. `System.operation` explains most of the fields."""

    name: str
    call_spec: CallSpec
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    until: Wait | None = None
    slow_s: float | None = None
    model: Callable[..., Any] | None = None
    weight: float = 1
    phase: str | None = None
    role: str | None = None
    load: str | None = None
    # A command may do anything with a value that it does not expect, so it must say that it can be given one.
    allow_invalid: bool = False
    fault: FaultPlan | None = None  # Set if the operation is a step of a walk that injects this fault.
    # What it takes from its reply for other operations, and what it uses of theirs.
    captures: tuple[Capture, ...] = ()
    needs: tuple[CaptureNeed, ...] = ()
    service: str | None = None  # The service that answers it.

    @property
    def passes_values(self) -> bool:
        return bool(self.captures or self.needs)

    @property
    def can_refuse(self) -> bool:
        """Whether a clean rejection of this call can be told from a failure."""
        return self.call_spec.action.can_refuse(self.call_spec.outcomes)


@dataclass(frozen=True)
class Check:
    """A call that must succeed whenever the system is healthy."""

    name: str
    call_spec: CallSpec
    takes_state: bool = False
    under_load: bool = True  # Whether it also holds for sessions that have carried a workload through faults.
