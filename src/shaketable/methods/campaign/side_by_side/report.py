"""Writes a comparison as a page, a summary, Markdown and JUnit XML."""

import re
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
from shaketable.methods.campaign.side_by_side.cells import lines_of, verdict_of
from shaketable.methods.campaign.side_by_side.configurations import Run
from shaketable.methods.campaign.side_by_side.judging import compare_runs
from shaketable.methods.campaign.side_by_side.story import Stressed, cautions_of, key_of, story_of
from shaketable.methods.campaign.side_by_side.summary import METHOD, ComparisonSummary, ConfigurationSummary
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

    `names` gives each run's configuration, if that is known. `not_run` names those that never got their turn.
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

    It goes in `folder` itself if the user chose that, or if that holds a comparison of the same runs, as a matrix's
    folder does. Otherwise it goes in a folder inside.
    """
    earlier = _stored_in(folder)
    if earlier:
        names = {(folder / run).resolve(): each.name for each in earlier.configurations for run in each.runs}
        paths = [path.resolve() for _, path in runs]
        if names.keys() == set(paths):
            runs = [runs[paths.index(path)] for path in names]
            return write_comparison(runs, folder, names=list(names.values()), not_run=earlier.not_run), folder
    holds_matrix = any(folder.glob(f"*/{HISTORY}")) and earlier is not None
    if not is_chosen or holds_matrix or not _is_free(folder):
        folder /= METHOD
    if not _is_free(folder):
        raise input_error("The comparison would replace a report here.", "Give --out another folder.", file=folder)
    return write_comparison(runs, folder), folder


def _stored_in(folder: Path) -> ComparisonSummary | None:
    try:
        return msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=ComparisonSummary)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def _is_free(folder: Path) -> bool:
    return _stored_in(folder) is not None or not any((folder / name).exists() for name in (HISTORY, *_FILES))


def _title(summary: ComparisonSummary) -> str:
    return f"{plural(len(summary.configurations), 'configuration')} side by side"


def _table(summary: ComparisonSummary) -> list[list[str]]:
    columns = summary.configurations
    return [
        ["", *(each.name for each in columns), "difference"],
        *([f"{x.subject}: {x.measure.lower()}", *map(str, x.cells), x.conclusion] for x in lines_of(summary)),
        ["verdict", *map(verdict_of, columns), ""],
    ]


def _html(summary: ComparisonSummary) -> str:
    return render_page(
        "methods/campaign/side_by_side/page.html",
        summary=summary,
        title=_title(summary),
        story=[[(str(x), isinstance(x, Stressed)) for x in paragraph] for paragraph in story_of(summary)],
        cautions=cautions_of(summary),
        groups=[list(lines) for _, lines in groupby(lines_of(summary), key=lambda line: (line.kind, line.subject))],
        key=key_of(summary),
        verdict_of=verdict_of,
    )


def _markdown(summary: ComparisonSummary) -> str:
    head, *rows = (list(map(_escaped, row)) for row in _table(summary))
    blocks = [
        f"## {_escaped(summary.name)}: {_title(summary)}",
        *map(_escaped, [*map("".join, story_of(summary)), *cautions_of(summary)]),
        "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)),
        key_of(summary),
    ]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$@]", r"\\\g<0>", one_line(text))


def _junit(summary: ComparisonSummary) -> str:
    return render_junit(summary, map(_case, summary.configurations))


def _case(column: ConfigurationSummary) -> JunitCase:
    if column.verdict == "pass":
        return JunitCase("configurations", column.name)
    message = f"The verdict is {verdict_of(column)}. See {', '.join(column.runs)}."
    return JunitCase("configurations", column.name, 0, "failure" if column.verdict == "fail" else "error", [message])


_FILES = {_SUMMARY: render_json, REPORT: _html, "summary.md": _markdown, "junit.xml": _junit}
