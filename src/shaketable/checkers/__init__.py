"""Checkers turn a history into findings, doubts and the evidence for a pass.

Each built-in checker has a folder, whose `checker.py` implements the contract in `base.py`. `running.py` starts the
checkers of a run, and `analysis.py` has them judge its history.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry


def register(registry: "Registry") -> None:
    # They judge in this order. The outage checker comes first, because the others build on its figures.
    registry.add("checker", "outages", "shaketable.checkers.outages.checker:OutageChecker")
    registry.add("checker", "durability", "shaketable.checkers.durability.checker:DurabilityChecker")
    registry.add("checker", "consistency", "shaketable.checkers.consistency.checker:ConsistencyChecker")
    registry.add("checker", "regression", "shaketable.checkers.regression.checker:RegressionChecker")
    registry.add("checker", "model", "shaketable.checkers.forecast.checker:ForecastChecker")
    registry.add("checker", "restarts", "shaketable.checkers.restarts.checker:RestartChecker")
    registry.add("checker", "logs", "shaketable.checkers.logs.checker:LogChecker")
    registry.add("checker", "leaks", "shaketable.checkers.leaks.checker:LeakChecker")
