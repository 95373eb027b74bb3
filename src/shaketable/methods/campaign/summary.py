"""The summary of a fault campaign."""

import msgspec

from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.checkers.forecast.events import Forecast
from shaketable.checkers.outages.summary import ScenariosSummary
from shaketable.checkers.restarts.summary import ReplicaSummary
from shaketable.control.summary import HoldSummary
from shaketable.core.quantities import Unit
from shaketable.methods.campaign.by_fault import FaultResult, Unexplained
from shaketable.methods.campaign.dependencies import DependencyRow


class RecoveryAtLevel(msgspec.Struct):
    """The recovery from one fault at one level of stress.

    Each list has an item for each injection: what the meter read before it, and how long recovery took.
    """

    scenario: str
    fault: str
    level: str
    meter: str
    unit: Unit
    setpoint: float
    readings: list[float | None]
    recoveries_s: list[float | None]
    recovery_s: float | None  # The longest, if all were seen.


class StoreSummary(msgspec.Struct):
    """What became of the writes to one of a campaign's `stores`, over the whole run."""

    name: str
    may_lose_writes: bool
    acknowledged: int = 0
    lost: int = 0
    lost_in: list[str] = []  # The scenarios in which, or after which, values went missing.


class CampaignSummary(ScenariosSummary):
    """The whole of a campaign's summary.json."""

    by_fault: list[FaultResult] = msgspec.field(default_factory=list)
    unexplained: list[Unexplained] = msgspec.field(default_factory=list)
    holds: list[HoldSummary] = msgspec.field(default_factory=list)
    recovery_by_level: list[RecoveryAtLevel] = msgspec.field(default_factory=list)
    forecast: Forecast | None = None
    replicas: list[ReplicaSummary] = msgspec.field(default_factory=list)
    consistency: list[ConsistencySummary] = msgspec.field(default_factory=list)
    dependencies: list[DependencyRow] = msgspec.field(default_factory=list)
    stores: list[StoreSummary] = msgspec.field(default_factory=list)
