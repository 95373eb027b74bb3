"""The options of a walk, from the campaign's `walk:` section and from the command line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shaketable.core.description.campaign import FaultPlan, MethodOptions
from shaketable.core.description.walks import Strategy
from shaketable.core.options import overlaid


@dataclass(frozen=True)
class WalkOptions(MethodOptions):
    """How a walk chooses its steps, and when it stops. None means that an option was not given."""

    key = "walk"

    strategy: Strategy | None = None
    steps: int | None = None
    duration_s: float | None = None
    coverage: float | None = None
    until: str | Callable[[Any], object] | None = None
    length: int | None = None
    refusals: bool | None = None
    max_findings: int | None = None
    offline: bool | None = None
    requests: int | None = None  # Only for a spec.
    settle_s: float | None = None  # Only for a spec.
    weights: Mapping[str, float] = field(default_factory=dict)
    faults: tuple[FaultPlan, ...] = ()  # Only a campaign gives them.

    @property
    def replaces_generator(self) -> bool:
        """Whether these options say how to walk a drawn model, in place of its generator string."""
        return not (self.strategy is None and self.coverage is None and self.until is None)

    def over(self, other: "WalkOptions") -> "WalkOptions":
        """These options, with those of `other` wherever these give none."""
        return replace(
            overlaid(self, other), weights={**other.weights, **self.weights}, faults=self.faults or other.faults
        )

    def fault_plans(self) -> tuple[FaultPlan, ...]:
        return self.faults
