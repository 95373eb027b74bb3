"""The report of a plug-in's method: its verdict, the outcomes of each operation's calls, and the faults injected."""

from collections import Counter

import msgspec

from shaketable.core.history.events import Call, FaultHeld, FaultStarted, RunEnded
from shaketable.core.history.folder import History
from shaketable.core.printable import one_line
from shaketable.core.units import plural
from shaketable.reporting import words
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.summary import Summary
from shaketable.reporting.text import table, verdict_lines

# The kind of doubt that marks a run whose method did not return.
INCOMPLETE = "incomplete"
_OUTCOMES = ("ok", "refused", "unknown", "failed")


class CallCounts(msgspec.Struct):
    """How many calls of one operation there were, and how many had each outcome."""

    calls: int
    ok: int
    refused: int
    unknown: int
    failed: int


class DefaultSummary(Summary):
    """The summary of a plug-in's method."""

    operations: dict[str, CallCounts]
    # How often each fault was injected.
    faults: dict[str, int]


def default_report(history: History) -> Report:
    summary = _summarise(history)
    calls = sum(counts.calls for counts in summary.operations.values())
    headline = words.headline(summary, f"No finding in {plural(calls, 'call')}.")
    tables = _tables(summary)

    def text() -> str:
        lines = [line for rows in tables.values() for line in ("", *table(rows))]
        return "\n".join([one_line(f"{summary.name}: {summary.method}"), *lines, *verdict_lines(summary, headline)])

    def html() -> str:
        template = "reporting/templates/default.html"
        return render_page(template, summary=summary, title=summary.method, headline=headline, tables=tables)

    return Report(summary, text, {"junit.xml": lambda: render_junit(summary, []), REPORT: html}, lambda: headline)


def _summarise(history: History) -> DefaultSummary:
    header, diagnostics = history.header(), Diagnostics()
    outcomes: dict[str, Counter[str]] = {}
    fault_names: dict[int, str] = {}
    injected: Counter[str] = Counter()
    elapsed_s, ended = 0.0, False
    for event in history:
        elapsed_s = event.t
        diagnostics.take(event)
        if isinstance(event, Call) and event.is_of_the_system:
            outcomes.setdefault(event.operation, Counter())[event.outcome] += 1
        elif isinstance(event, FaultStarted):
            fault_names[event.id] = event.name
        elif isinstance(event, FaultHeld) and event.id in fault_names:
            injected[fault_names[event.id]] += 1
            if not event.confirmed:
                cause = f"Only an exit status shows that '{fault_names[event.id]}' took effect."
                diagnostics.add("note", "unconfirmed", f"{cause} Give it a `confirm` command.")
        elif isinstance(event, RunEnded):
            ended = True
    complete = ended and not any(doubt.kind == INCOMPLETE for doubt in diagnostics.by_level["doubt"])
    diagnostics.account_for_ending(ended=ended, complete=complete, what="the method had finished")
    if complete and not outcomes:
        diagnostics.add("doubt", "no-calls", "The method made no call, so the run shows nothing about the system.")
    elif diagnostics.verdict == "pass":
        for name in (name for name, counts in outcomes.items() if not counts["ok"]):
            diagnostics.add("doubt", "never-succeeded", f"No call of '{name}' succeeded.")
    operations = {name: CallCounts(own.total(), *(own[each] for each in _OUTCOMES)) for name, own in outcomes.items()}
    head = diagnostics.head(header, elapsed_s, complete=complete)
    return DefaultSummary(**head, operations=operations, faults=dict(injected))


def _tables(summary: DefaultSummary) -> dict[str, list[list[str]]]:
    """Each table by its title. The first row is the header."""
    tables = {}
    if summary.operations:
        rows = [[one_line(name), *map(str, msgspec.structs.astuple(own))] for name, own in summary.operations.items()]
        tables["Calls"] = [["operation", "calls", *_OUTCOMES], *rows]
    if summary.faults:
        rows = [[one_line(name), str(times)] for name, times in summary.faults.items()]
        tables["Faults"] = [["fault", "injections"], *rows]
    return tables
