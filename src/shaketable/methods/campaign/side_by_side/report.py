"""Writes a comparison as a page, a summary, Markdown and JUnit XML."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from shaketable.core.errors import input_error
from shaketable.core.history.folder import HISTORY, write_whole
from shaketable.core.printable import one_line
from shaketable.core.units import plural
from shaketable.methods.campaign.side_by_side.cells import Line, lines_of, verdict_of
from shaketable.methods.campaign.side_by_side.configurations import Run
from shaketable.methods.campaign.side_by_side.judging import compare_runs
from shaketable.methods.campaign.side_by_side.story import Stressed, cautions_of, key_of, story_of
from shaketable.methods.campaign.side_by_side.summary import LATENCIES, METHOD, ComparisonSummary, ConfigurationSummary
from shaketable.reporting import markdown
from shaketable.reporting.files import render_json
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT
from shaketable.reporting.summary import Verdict
from shaketable.reporting.text import table

_SUMMARY = "summary.json"
_MOST_IN_TERMINAL = 4


@dataclass(frozen=True)
class Comparison:
    """Several configurations side by side. Its verdict is the worst of their runs'."""

    summary: ComparisonSummary

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    def plain(self) -> dict[str, Any]:
        return self.summary.plain()

    def text(self) -> str:
        summary = self.summary
        lines = []
        if len(summary.configurations) <= _MOST_IN_TERMINAL:
            lines = table([list(map(one_line, row)) for row in _table(summary)])
        story = map(one_line, [*map("".join, story_of(summary)), *cautions_of(summary)])
        return "\n".join([one_line(f"{summary.name}: {_title(summary)}"), *lines, "", *story])


def write_comparison(
    runs: Sequence[Run], folder: Path, *, names: Sequence[str] = (), not_run: Sequence[str] = ()
) -> Comparison:
    """Compare one run or more, and write the reports.

    For a matrix, `names` gives each run's combination, and `not_run` names those that never got their turn.
    Raises InputError if the folder cannot be written, or if it is that of a run.
    """
    if (folder / HISTORY).exists():
        raise input_error("The comparison would replace this run's report.", "Give --out another folder.", file=folder)
    summary = compare_runs(runs, folder, names, not_run)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, render in _FILES.items():
            write_whole(folder / name, render(summary))
    except OSError as error:
        cause = f"Cannot write the comparison: {error.strerror}."
        raise input_error(cause, "Give --out another folder.", file=folder) from None
    return Comparison(summary)


def compare_stored(runs: Sequence[Run], folder: Path, *, is_chosen: bool) -> tuple[Comparison, Path]:
    """Write the comparison for `report`, and return it with its folder. It replaces nothing but a comparison.

    It goes in `folder` itself if the user chose that, or if that holds the matrix of these very runs.
    Otherwise it goes in a folder inside.
    """
    if earlier := matrix_in(folder):
        names = {(folder / run).resolve(): each.name for each in earlier.configurations for run in each.runs}
        paths = [path.resolve() for _, path in runs]
        if names.keys() == set(paths):
            runs = [runs[paths.index(path)] for path in names]
            return write_comparison(runs, folder, names=list(names.values()), not_run=earlier.not_run), folder
    if not is_chosen or not _is_free(folder):
        folder /= METHOD
    if not _is_free(folder):
        raise input_error("The comparison would replace a report here.", "Give --out another folder.", file=folder)
    return write_comparison(runs, folder), folder


def _stored_in(folder: Path) -> ComparisonSummary | None:
    try:
        return msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=ComparisonSummary)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def matrix_in(folder: Path) -> ComparisonSummary | None:
    """The summary of the matrix whose folder this is, if it is one."""
    earlier = _stored_in(folder)
    return earlier if earlier and earlier.is_matrix else None


def _is_free(folder: Path) -> bool:
    if earlier := _stored_in(folder):
        return not earlier.is_matrix
    return not any((folder / name).exists() for name in (HISTORY, *_FILES))


def _title(summary: ComparisonSummary) -> str:
    return f"{plural(len(summary.configurations), 'configuration')} side by side"


def _table(summary: ComparisonSummary) -> list[list[str]]:
    columns = summary.configurations
    return [
        ["", *(each.name for each in columns), "difference"],
        *(
            [f"{x.subject}: {x.measure.lower()}", *map(str, x.cells), x.conclusion]
            for x in lines_of(summary, summary.rows)
        ),
        ["verdict", *map(verdict_of, columns), ""],
    ]


def _html(summary: ComparisonSummary) -> str:
    return render_page(
        "methods/campaign/side_by_side/page.html",
        summary=summary,
        title=_title(summary),
        story=[[(str(x), isinstance(x, Stressed)) for x in paragraph] for paragraph in story_of(summary)],
        cautions=cautions_of(summary),
        faults=_groups(summary, of_latency=False),
        latencies=_groups(summary, of_latency=True),
        key=key_of(summary),
        verdict_of=verdict_of,
    )


def _groups(summary: ComparisonSummary, *, of_latency: bool) -> list[list[Line]]:
    """The lines of one of the page's tables, by their subject."""
    lines = lines_of(summary, [row for row in summary.rows if (row.measure in LATENCIES) == of_latency])
    return [list(own) for _, own in groupby(lines, key=lambda line: (line.kind, line.subject))]


def _markdown(summary: ComparisonSummary) -> str:
    title = f"## {summary.verdict.upper()}: {markdown.escape(summary.name)}, {_title(summary)}"
    story = map(markdown.escape, [*map("".join, story_of(summary)), *cautions_of(summary)])
    return markdown.document([title, *story, markdown.table(_table(summary)), key_of(summary)])


def _junit(summary: ComparisonSummary) -> str:
    return render_junit(summary, map(_case, summary.configurations))


def _case(column: ConfigurationSummary) -> JunitCase:
    if column.verdict == "pass":
        return JunitCase("configurations", column.name)
    message = f"The verdict is {verdict_of(column)}. See {', '.join(column.runs)}."
    return JunitCase("configurations", column.name, 0, "failure" if column.verdict == "fail" else "error", [message])


_FILES = {_SUMMARY: render_json, REPORT: _html, markdown.SUMMARY_MD: _markdown, "junit.xml": _junit}
