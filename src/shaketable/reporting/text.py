"""Renders the parts of the terminal's summary that all methods share."""

from collections.abc import Sequence

from rich.cells import cell_len

from shaketable.core.printable import one_line
from shaketable.reporting.findings_text import plain_finding_lines
from shaketable.reporting.summary import Summary


def verdict_lines(summary: Summary, headline: str) -> list[str]:
    """The verdict, followed by the findings, doubts and notes. A method shows its NumberedFindings itself."""
    lines = ["", f"{summary.verdict.upper()}: {headline}", *plain_finding_lines(summary)]
    groups = {"doubt": summary.doubts, "note": summary.notes}
    return lines + [f"  {label}: {one_line(each.message)}" for label, group in groups.items() for each in group]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay rows out in aligned columns."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return [f"  {'  '.join(cells)}".rstrip() for cells in padded]
