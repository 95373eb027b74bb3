"""Runs every checker on a history, which is streamed and never kept in memory."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import built_in_checkers
from shaketable.checkers.harm import Inspection
from shaketable.checkers.outages.history_index import HistoryIndex
from shaketable.checkers.outages.summary import ScenariosSummary, ScenarioSummary
from shaketable.checkers.outages.timeline import Timeline
from shaketable.checkers.plugins import run_plugin_checkers
from shaketable.core.errors import input_error
from shaketable.core.history.events import VersionsFound, WorkerJoined, WorkerLost
from shaketable.core.history.folder import History
from shaketable.reporting.diagnostics import Diagnostics

if TYPE_CHECKING:
    from shaketable.checkers.readings import Readings


class Analysis:
    """What the checkers of one history share. Creating it makes the first pass over the history."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.header = history.header()
        self.checkers = built_in_checkers(self.header.method)
        own_events = tuple(checker.event_types() for checker in self.checkers if checker.event_types() is not None)
        self.index = HistoryIndex(self.header, history, also_keep=own_events)
        self.diagnostics = Diagnostics()
        for event in self.index.kept_events:
            if isinstance(event, VersionsFound | WorkerJoined | WorkerLost):
                self.diagnostics.take(event)
        # The outage checker fills these two in, before any other checker runs.
        self.scenarios: list[ScenarioSummary] = []
        self.timelines: dict[str, Timeline] = {}
        # What the checkers of data found in each cycle.
        self.inspections: list[Inspection] = []
        # The top-level keys that the checkers add to the summary.
        self.summary_keys: dict[str, Any] = {}

    @cached_property
    def readings(self) -> Readings:
        """The readings of the meters. The first use makes another pass over the history."""
        from shaketable.checkers.readings import Readings  # Imported late, because it loads NumPy.

        return Readings(self.history)

    def run_checkers(self) -> None:
        """Run the built-in checkers, and then those of plug-ins that the history names."""
        for checker in self.checkers:
            self.summary_keys.update(checker.judge(self))
        run_plugin_checkers(self.history, self.index, self.diagnostics)


def analyse_campaign(history: History) -> tuple[ScenariosSummary, Analysis]:
    """Judge the history of a fault campaign."""
    analysis = Analysis(history)
    analysis.run_checkers()
    header, index, diagnostics = analysis.header, analysis.index, analysis.diagnostics
    ended = index.ending is not None
    cycles_planned = sum(plan.cycles for plan in header.scenarios)
    complete = ended and sum(cycle.complete for cycle in index.cycles) == cycles_planned
    _note_skipped_cycles(analysis.scenarios, diagnostics)
    diagnostics.account_for_ending(ended=ended, complete=complete, what="all its cycles were done")
    head = diagnostics.head(header, index.elapsed_s, complete=complete)
    return ScenariosSummary(**head, scenarios=analysis.scenarios), analysis


def campaign_summary(folder: Path) -> ScenariosSummary:
    """Judge a stored run. Raises InputError unless it is the run of a fault campaign."""
    history = History(folder)
    method = history.header().method
    if method != "run":
        raise input_error(
            f"It is a run of `{method}`, which injects no faults.", "Give that of a campaign.", file=folder
        )
    summary, _ = analyse_campaign(history)
    return summary


def _note_skipped_cycles(scenarios: list[ScenarioSummary], diagnostics: Diagnostics) -> None:
    skipped = []
    for each in scenarios:
        if each.cycles >= each.cycles_planned:
            continue
        if each.cycles:
            skipped.append(f"{each.cycles_planned - each.cycles} of the {each.cycles_planned} cycles of '{each.name}'")
        else:
            skipped.append(f"the scenario '{each.name}'")
    if skipped and (len(scenarios) > 1 or scenarios[0].cycles):
        diagnostics.add("note", "skipped", f"The run ended early, and skipped {', '.join(skipped)}.")
