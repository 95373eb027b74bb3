"""Writes the files of a run folder that derive from its history."""

import json
from pathlib import Path

from shaketable.analysis.campaign import Analysis
from shaketable.analysis.summary import Summary
from shaketable.history.folder import write_whole
from shaketable.reports.html import render_html
from shaketable.reports.junit import render_junit

REPORT = "report.html"


def render_json(summary: Summary) -> str:
    return json.dumps(summary.plain(), indent=2) + "\n"


def write_reports(analysis: Analysis, folder: Path) -> None:
    """Raises OSError if the disk will not take them."""
    write_whole(folder / "summary.json", render_json(analysis.summary))
    write_whole(folder / "junit.xml", render_junit(analysis.summary))
    write_whole(folder / REPORT, render_html(analysis))
