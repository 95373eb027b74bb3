"""The summary, the text and the files that report a solved availability model."""

from typing import Any

import msgspec

from shaketable.checkers.forecast import report as showing
from shaketable.checkers.forecast.events import Estimate, Forecast, Solved
from shaketable.core.history.events import RunEnded
from shaketable.core.history.folder import History
from shaketable.reporting import words
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.summary import Summary
from shaketable.reporting.text import verdict_lines


class AvailabilitySummary(Summary):
    """The summary of `availability`. It has no forecast if the solver did not converge."""

    forecast: Forecast | None

    def plain(self) -> dict[str, Any]:
        """The forecast is the whole result, so its figures are at the top."""
        summary, found = super().plain(), self.forecast or Forecast(self.name, 0, 0, Estimate())
        figures = msgspec.to_builtins(found)
        del summary["forecast"], figures["diagrams"], figures["model"]
        return {
            **summary,
            **figures.pop("system"),
            **figures,
            "improve": next(iter(showing.best_to_improve(found)), None),
        }


def report(history: History) -> Report:
    diagnostics, events = Diagnostics(), list(history)
    for event in events:
        diagnostics.take(event)
    found = next((each.forecast for each in events if isinstance(each, Solved)), None)
    diagnostics.account_for_ending(
        ended=any(isinstance(each, RunEnded) for each in events), complete=bool(found), what="it was solved"
    )
    summary = AvailabilitySummary(
        **diagnostics.head(history.header(), events[-1].t, complete=bool(found)), forecast=found
    )
    headline = words.headline(summary, "The model was solved.")

    def html() -> str:
        return render_page(
            "methods/availability/report.html",
            summary=summary,
            title="Availability model",
            headline=headline,
            **showing.for_page(found),
        )

    return Report(
        summary,
        lambda: "\n".join([*(showing.text_lines(found) if found else []), *verdict_lines(summary, headline)]),
        {"junit.xml": lambda: render_junit(summary, []), REPORT: html},
        lambda: headline,
    )
