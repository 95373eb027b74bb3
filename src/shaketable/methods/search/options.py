"""The options of a search, as they are read from a campaign."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shaketable.core.description.campaign import FaultPlan, MethodOptions
from shaketable.core.description.deployment import DeploymentStep
from shaketable.core.templates import Template
from shaketable.methods.search.schedules.space import SearchSpace


@dataclass(frozen=True)
class SearchOptions(MethodOptions):
    """What a search may try, and what it does between trials.

    Each trial is a campaign of its own, whose hosts are checked for its faults. So `fault_plans` stays empty, and
    `run` does not ask for what only a search needs.
    """

    key = "search"

    space: SearchSpace = field(default_factory=lambda: SearchSpace(()))
    plans: tuple[FaultPlan, ...] = ()
    # The keys of each fault as the campaign has them, by its name. A trial adds the time, the length and the role.
    written: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Where the relative paths of those faults start.
    faults_directory: Path | None = None
    warm_up_s: float = 1.0
    recover_within_s: float = 30.0
    reset: tuple[DeploymentStep, ...] = ()
    logs: tuple[Template, ...] = ()

    def offered_faults(self) -> tuple[FaultPlan, ...]:
        return self.plans
