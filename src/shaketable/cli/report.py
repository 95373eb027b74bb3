"""The command `report`, which rebuilds reports, compares runs with each other or a baseline, and draws their trend."""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from shaketable.checkers.analysis import campaign_summary
from shaketable.checkers.outages.summary import ScenariosSummary
from shaketable.checkers.regression.baseline import baseline_of
from shaketable.checkers.regression.comparison import compare
from shaketable.checkers.regression.events import Sample
from shaketable.core.errors import input_error
from shaketable.core.history.folder import run_folders, write_whole
from shaketable.core.printable import one_line
from shaketable.launch import exit_status
from shaketable.launch.reports import rebuild_reports
from shaketable.launch.terminal import say, show
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.report import REPORT, Report


def report(options: Namespace) -> int:
    tell = say if options.json else show
    comparison = _against_baseline(options.runs, options.baseline) if options.baseline else Diagnostics()
    reports = rebuild_reports(options.runs)
    if len(reports) <= len(options.runs):  # A folder of many runs gets only their trend.
        for each, folder in reports:
            tell(f"{each.text()}\n\nReport: {folder / REPORT}")
    if len(reports) > 1:
        folder = options.out or _folder_of_all(reports)
        _trend(reports, folder, tell)
        _side_by_side(reports, folder, options.out is not None, tell)
    if options.baseline:
        lines = [f"  {level}: {one_line(x.message)}" for level, own in comparison.by_level.items() for x in own]
        tell("\n".join([f"\nAgainst the baseline: {comparison.verdict.upper()}", *lines]))
    if options.json:
        summaries = [each.summary.plain() for each, _ in reports]
        show(json.dumps(summaries if len(summaries) > 1 else summaries[0], indent=2))
    return exit_status.BY_VERDICT[comparison.verdict]


def _against_baseline(runs: Sequence[Path], baseline: Sequence[Path]) -> Diagnostics:
    """Compare the newest of the runs with the baseline. Of a matrix, compare each run with that of its combination."""
    from shaketable.methods.campaign.side_by_side import matrix_in  # Late: a plain report does not need it.

    matrix = matrix_in(runs[0]) if len(runs) == 1 else None
    if matrix is None:
        samples = baseline_of(baseline)
        return _judged(max(map(campaign_summary, run_folders(runs)), key=lambda each: each.started_at), samples)
    together = Diagnostics()
    for name in matrix.not_run:
        together.add("doubt", "incomplete", f"{name} did not run.")
    for folder in run_folders(runs):
        own = [each / folder.name if matrix_in(each) or (each / folder.name).is_dir() else each for each in baseline]
        for level, diagnostics in _judged(campaign_summary(folder), baseline_of(own)).by_level.items():
            for diagnostic in diagnostics:
                together.add(level, diagnostic.kind, f"{folder.name}: {diagnostic.message}")
    return together


def _judged(run: ScenariosSummary, baseline: list[Sample] | None) -> Diagnostics:
    comparison = Diagnostics()
    # A run that fails by itself, or shows too little, cannot pass against a baseline.
    for level, diagnostics in (("finding", run.findings), ("doubt", run.doubts)):
        for diagnostic in diagnostics:
            if diagnostic.kind not in ("regression", "not-compared"):
                comparison.add(level, diagnostic.kind, diagnostic.message)
    compare(baseline or [], run.scenarios, comparison)
    return comparison


def _folder_of_all(reports: Sequence[tuple[Report, Path]]) -> Path:
    """The folder that holds all the runs, or else the current one."""
    parents = {folder.absolute().parent for _, folder in reports}
    return Path(os.path.relpath(parents.pop())) if len(parents) == 1 else Path()


def _side_by_side(
    reports: Sequence[tuple[Report, Path]], folder: Path, is_chosen: bool, tell: Callable[[str], None]
) -> None:
    runs = [(each.summary, path) for each, path in reports if isinstance(each.summary, CampaignSummary)]
    if len(runs) < 2:
        return
    from shaketable.methods.campaign.side_by_side import compare_stored  # Late: one run's report does not need it.

    comparison, folder = compare_stored(runs, folder, is_chosen=is_chosen)
    tell(f"\n{comparison.text()}\n\nComparison: {folder / REPORT}")


def _trend(reports: Sequence[tuple[Report, Path]], folder: Path, tell: Callable[[str], None]) -> None:
    from shaketable.methods.campaign.trend import TREND, TrendReport  # Late: one run's report does not need it.

    trend = TrendReport([each.summary for each, _ in reports])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / TREND, trend.html())
    except OSError as error:
        raise input_error(
            f"Cannot write the trend: {error.strerror}.", "Give --out another folder.", file=folder
        ) from None
    tell(f"\n{trend.text()}\n\nTrend: {folder / TREND}")
