"""The summary for a terminal or a CI log."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from shaketable.analysis.summary import ScenarioSummary, Summary
from shaketable.reports import words
from shaketable.system.printable import one_line

_COLUMNS = ("operation", "calls", "availability", "by request", "downtime", "recovery", "p50", "p99")


def render_text(summary: Summary) -> str:
    lines = []
    for scenario in summary.scenarios:
        if scenario.cycles:
            lines += ["", *([one_line(f"Scenario {scenario.name}")] if len(summary.scenarios) > 1 else [])]
            lines += _table([_COLUMNS, *_rows(scenario)])
            lines += [f"  {one_line(sentence)}" for sentence in words.what_happened(scenario)]
    lines += ["", f"{summary.verdict.upper()}: {words.headline(summary)}"]
    for label, statements in (
        ("finding", summary.findings),
        ("doubt", summary.doubts),
        ("note", summary.notes),
    ):
        lines += [f"  {label}: {one_line(statement.message)}" for statement in statements]
    return "\n".join(lines)


def _rows(scenario: ScenarioSummary) -> Iterator[Sequence[str]]:
    for name, found in scenario.operations.items():
        yield (
            one_line(name),
            f"{found.calls:,}",
            words.share(found.availability),
            words.share(found.request_availability),
            words.downtime(found),
            words.recovery(found),
            words.duration(found.latency_s.p50),
            words.duration(found.latency_s.p99),
        )


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return [f"  {'  '.join(cells)}".rstrip() for cells in padded]
