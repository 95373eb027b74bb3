"""Writes the files of a run folder that derive from its history."""

import json
from pathlib import Path

from shaketable.core.history.folder import write_whole
from shaketable.reporting.markdown import SUMMARY_MD, render_summary
from shaketable.reporting.report import Report
from shaketable.reporting.summary import Summary


def render_json(summary: Summary) -> str:
    return json.dumps(summary.plain(), indent=2) + "\n"


def write_reports(report: Report, folder: Path) -> None:
    """Write summary.json, summary.md and the report's files. Raises OSError if they cannot be written."""
    write_whole(folder / "summary.json", render_json(report.summary))
    write_whole(folder / SUMMARY_MD, render_summary(report.summary, report.headline(), report.sections()))
    for name, render in report.files.items():
        write_whole(folder / name, render())
