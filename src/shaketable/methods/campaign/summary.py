"""The summary of a fault campaign."""

import msgspec

from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.checkers.forecast.events import Forecast
from shaketable.checkers.outages.summary import ScenariosSummary
from shaketable.checkers.restarts.summary import ReplicaSummary
from shaketable.control.summary import HoldSummary
from shaketable.core.quantities import Unit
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


class CampaignSummary(ScenariosSummary):
    """The whole of a campaign's summary.json."""

    holds: list[HoldSummary] = msgspec.field(default_factory=list)
    recovery_by_level: list[RecoveryAtLevel] = msgspec.field(default_factory=list)
    forecast: Forecast | None = None
    replicas: list[ReplicaSummary] = msgspec.field(default_factory=list)
    consistency: list[ConsistencySummary] = msgspec.field(default_factory=list)
    dependencies: list[DependencyRow] = msgspec.field(default_factory=list)
