"""The durability checker, as the registry knows it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker, Mark
from shaketable.config.reading import ReadContext, ReadsCampaign

if TYPE_CHECKING:
    from shaketable.checkers.analysis import Analysis
    from shaketable.checkers.durability.options import DurabilityOptions
    from shaketable.checkers.durability.schema import DurabilitySection
    from shaketable.checkers.outages.summary import ScenarioSummary
    from shaketable.config.schema import CampaignSection
    from shaketable.engine.runner import Runner
    from shaketable.engine.workload.observers import WorkloadObserver


class DurabilityChecker(BuiltInChecker, ReadsCampaign):
    """Checks that no acknowledged write is lost.

    It compares the writes with the system's contents while the run is under way, and records the results. `judge` only
    gathers them for the summary.
    """

    def options_type(self) -> Any:
        from shaketable.checkers.durability.schema import DurabilitySection

        return DurabilitySection

    def event_types(self) -> Any:
        from shaketable.checkers.durability.events import ReadBack, WritesLost

        return ReadBack | WritesLost

    def before_reading(self, section: DurabilitySection, top: CampaignSection) -> CampaignSection:
        from shaketable.checkers.durability.options import with_unique_parameter

        return with_unique_parameter(section, top)

    def read(self, section: DurabilitySection, context: ReadContext) -> DurabilityOptions:
        from shaketable.checkers.durability.options import read_durability

        return read_durability(context.calls, section, context.campaign.system)

    def start(self, runner: Runner, options: DurabilityOptions) -> WorkloadObserver:
        from shaketable.checkers.durability.write_log import WriteLog

        return WriteLog(runner, options)

    def note_if_left_out(self, method: str) -> str:
        return f"`{method}` does not check `durability`. Use `run` or `stress` to look for lost writes."

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        from shaketable.checkers.durability.analysis import summarise_durability
        from shaketable.checkers.durability.blame import inspect

        for scenario in analysis.scenarios:
            cycles = [cycle for cycle in analysis.index.cycles if cycle.scenario == scenario.name]
            scenario.durability = summarise_durability(cycles)
            by_number = {cycle.number: cycle for cycle in cycles}
            for each in scenario.durability:
                analysis.inspections.append(inspect(by_number[each.cycle], scenario, each.totals, each.losses))
        return {}

    def describe(self, scenario: ScenarioSummary) -> Iterable[str]:
        from shaketable.checkers.durability.report import durability_in_words

        return durability_in_words(scenario.durability)

    def marks(self, analysis: Analysis, scenario: str) -> Iterable[Mark]:
        from shaketable.checkers.durability.marks import loss_marks

        return [mark for cycle in analysis.index.cycles if cycle.scenario == scenario for mark in loss_marks(cycle)]
