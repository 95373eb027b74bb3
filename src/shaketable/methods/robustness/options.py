"""The options of robustness tests.

The modes and the constraints (Str, Cnc, Unf-Ph and so on) are those of Cotroneo et al., "State-Based Robustness
Testing of IaaS Cloud Platforms".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from shaketable.core.description.campaign import FaultPlan, MethodOptions

Mode = Literal["input", "concurrency", "state"]
MODES: tuple[Mode, ...] = ("input", "concurrency", "state")
# The strength `all`, as `parse_strength` gives it: every frame that the constraints leave, and no covering array.
ALL = 0


@dataclass(frozen=True)
class Constraints:
    """The constraints that reduce one operation's test space. None means that a constraint was not given.

    A list of phases may also name levels, such as `placement-INVALID`.
    """

    valid_only: tuple[str, ...] | None = None
    never_valid: tuple[str, ...] | None = None
    stress: bool | None = None  # Str
    concurrency: bool | None = None  # Cnc
    unfeasible: tuple[str, ...] | None = None  # Unf-Ph
    semantic: tuple[str, ...] | None = None  # Smt-Ph
    stress_phase: bool | None = None  # Str-Ph
    single: tuple[str, ...] | bool | None = None  # Sng-Ph. True is every level but the operation's own.
    complete: bool | None = None  # Cpt-Ph
    strength: int | None = None
    races: bool | None = None
    skip: bool | None = None

    @property
    def names(self) -> list[str]:
        named = {
            "input": self.valid_only or self.never_valid,
            "Str": self.stress,
            "Cnc": self.concurrency,
            "Unf-Ph": self.unfeasible,
            "Smt-Ph": self.semantic,
            "Str-Ph": self.stress_phase,
            "Sng-Ph": self.single,
            "Cpt-Ph": self.complete,
        }
        return [name for name, given in named.items() if given]


@dataclass(frozen=True)
class RobustnessOptions(MethodOptions):
    """The options of robustness tests. None means that an option was not given."""

    key = "robustness"

    mode: Mode | None = None
    budget: int | None = None
    strength: int | None = None
    concurrency: int | None = None
    attempts: int | None = None
    settle_s: float | None = None
    only: tuple[str, ...] | None = None
    # These two bound the tests of a spec.
    requests: int | None = None
    duration_s: float | None = None
    # For every operation, and then for each by name.
    common: Constraints | None = None
    operations: Mapping[str, Constraints] | None = None
    faults: tuple[FaultPlan, ...] | None = None
    stress: tuple[str, ...] | None = None  # The names of the levels.

    def fault_plans(self) -> tuple[FaultPlan, ...]:
        return self.faults or ()
