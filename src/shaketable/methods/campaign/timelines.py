"""Lays out the timeline of each scenario and the close-ups of its injections, for templates/timeline.html."""

from dataclasses import dataclass

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.outages.summary import ScenarioSummary
from shaketable.methods.campaign.chart import TimelineChart
from shaketable.methods.campaign.close_up_logs import RunLogs
from shaketable.methods.campaign.close_ups import Candidate, CloseUp, candidates, choose, close_up
from shaketable.methods.campaign.tracks import gather_tracks

_COLUMNS = 400


@dataclass
class Timelines:
    """The charts by the names of their scenarios, and the close-ups in the order of the run."""

    charts: dict[str, TimelineChart]
    close_ups: list[CloseUp]
    injections: int  # How many took effect, with or without a close-up.
    has_log_lines: bool

    @property
    def kinds(self) -> set[str]:
        """The kinds of thing that any chart draws, for the legend."""
        return {kind for chart in self.charts.values() for kind in chart.kinds}

    @property
    def worst(self) -> CloseUp | None:
        return max(self.close_ups, key=lambda each: each.subject.harm, default=None)

    def worst_loss(self, scenario: str) -> CloseUp | None:
        """The close-up to which a scenario's findings of lost writes link, if it has one."""
        own = [each for each in self.close_ups if each.subject.scenario == scenario and each.subject.losses]
        return max(own, key=lambda each: each.subject.harm, default=None)

    def link(self, scenario: str, fault: str) -> str | None:
        """The link to the close-up of a fault's worst injection, if it has one."""
        own = [
            each
            for each in self.close_ups
            if (each.subject.scenario, each.subject.injected.injection.name) == (scenario, fault)
        ]
        return f"#{max(own, key=lambda each: each.subject.harm).id}" if own else None


def lay_out_timelines(analysis: Analysis) -> Timelines:
    charts: dict[str, TimelineChart] = {}
    everyone: list[Candidate] = []
    for scenario in filter(_has_something_to_draw, analysis.scenarios):
        marks = [mark for checker in analysis.checkers for mark in checker.marks(analysis, scenario.name)]
        cycles = [cycle for cycle in analysis.index.cycles if cycle.scenario == scenario.name]
        tracks = gather_tracks(scenario, cycles, analysis.timelines[scenario.name], marks)
        charts[scenario.name] = TimelineChart(
            tracks, (0, tracks.timeline.length_s), _COLUMNS, list(scenario.operations)
        )
        inspections = [each for each in analysis.inspections if each.cycle.scenario == scenario.name]
        everyone += candidates(scenario.name, tracks, inspections)
    logs = RunLogs(analysis.index)
    close_ups = [close_up(number, each, logs) for number, each in enumerate(choose(everyone), 1)]
    return Timelines(charts, close_ups, len(everyone), logs.has_lines)


def _has_something_to_draw(scenario: ScenarioSummary) -> bool:
    if scenario.operations:
        return any(found.calls for found in scenario.operations.values())
    return any(fault.took_hold for fault in scenario.faults)
