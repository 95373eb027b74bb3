"""The summary and the reports of `verify`."""

from collections.abc import Iterable

from shaketable.checkers.consistency.judging import add_diagnostics, findings_of
from shaketable.checkers.consistency.report import consistency_html, consistency_lines
from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.core.history.events import Event, RunEnded, RunStarted
from shaketable.core.printable import one_line
from shaketable.core.units import plural
from shaketable.methods.verify.events import CallsJudged
from shaketable.reporting import words
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.summary import Summary
from shaketable.reporting.text import verdict_lines


class VerifySummary(Summary):
    """The summary of `verify`. `consistency` has the same form as in a campaign's summary."""

    # The file that was read.
    history: str | None
    consistency: list[ConsistencySummary]


def report(header: RunStarted, events: Iterable[Event]) -> Report:
    summary = _summarise(header, events)
    results = summary.consistency
    calls = sum(sum(result.outcomes.values()) for result in results)
    headline = words.headline(summary, f"No breach of the claim in {plural(calls, 'call')}.")

    def text() -> str:
        table = consistency_lines(results) if results else []
        return "\n".join([one_line(f"{summary.name}: verify"), *table, *verdict_lines(summary, headline)])

    def html() -> str:
        return render_page(
            "methods/verify/templates/verify.html",
            summary=summary,
            title="Check of a recorded history",
            headline=headline,
            consistency=consistency_html(results) if results else "",
        )

    return Report(
        summary, text, {"junit.xml": lambda: render_junit(summary, map(_case, results)), REPORT: html}, lambda: headline
    )


def _summarise(header: RunStarted, events: Iterable[Event]) -> VerifySummary:
    diagnostics = Diagnostics()
    results, source = [], None
    elapsed_s, ended = 0.0, False
    for event in events:
        elapsed_s = event.t
        diagnostics.take(event)
        if isinstance(event, CallsJudged):
            source = event.source
            results.append(event.result)
            add_diagnostics(event.result, diagnostics)
        elif isinstance(event, RunEnded):
            ended = True
    complete = ended and bool(results)
    diagnostics.account_for_ending(ended=ended, complete=complete, what="the calls had been judged")
    return VerifySummary(**diagnostics.head(header, elapsed_s, complete=complete), history=source, consistency=results)


def _case(result: ConsistencySummary) -> JunitCase:
    name = f"{result.model}: {result.claim}"
    if result.scenario is not None:
        name += f" ({result.scenario}, cycle {result.cycle})"
    if result.anomalies:
        return JunitCase("consistency", name, trouble="failure", messages=[text for _, text in findings_of(result)])
    return JunitCase("consistency", name, trouble="error" if result.doubts else None, messages=result.doubts)
