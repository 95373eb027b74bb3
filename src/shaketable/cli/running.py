"""`run`, `demo` and `report`."""

import json
from argparse import Namespace
from pathlib import Path

from shaketable import api
from shaketable.cli import ending
from shaketable.cli.progress import Progress
from shaketable.cli.terminal import results_only, say, show
from shaketable.reports.files import REPORT, render_json
from shaketable.reports.text import render_text
from shaketable.runner.stopping import Signals
from shaketable.targets import practice

_BY_VERDICT = {"pass": ending.PASS, "fail": ending.FINDINGS, "inconclusive": ending.INCONCLUSIVE}


def run(options: Namespace) -> int:
    return _run(options.file, options)[0]


def demo(options: Namespace) -> int:
    say("The practice cloud has planted defects. `--set defects=off` runs it without them.")
    status, ran_through = _run(practice.DEMO, options)
    return ending.PASS if ran_through else status


def _run(file: Path, options: Namespace) -> tuple[int, bool]:
    """The exit status, and whether the run went through to its end."""
    with results_only() as show_result:
        campaign = api._load(file, dict(options.settings))
        for warning in campaign.warnings:
            say(f"warning: {warning}")
        with Signals() as signals:
            with Progress(signals) as progress:
                result = api._run(
                    campaign, signals, seed=options.seed, out=options.out, listeners=[progress], owns_process=True
                )
            text = render_text(result.summary) + (f"\n\nReport: {result.folder / REPORT}" if result.reported else "")
            if options.json:
                say(text)
            show_result(render_json(result.summary).rstrip() if options.json else text)
            if result.defect:
                ending.show_defect(result.defect)
            for message in result.not_healed:
                say(f"error: {message}")
    if result.not_healed or result.defect:
        return ending.NOT_HEALED if result.not_healed else ending.DEFECT, False
    if signals.received:
        return 128 + signals.received, False
    return _BY_VERDICT[result.summary.verdict], result.summary.complete and result.reported


def report(options: Namespace) -> None:
    reports = api._report(options.runs)
    for summary, folder in reports:
        (say if options.json else show)(f"{render_text(summary)}\n\nReport: {folder / REPORT}")
    if options.json:
        summaries = [summary.plain() for summary, _ in reports]
        show(json.dumps(summaries if len(summaries) > 1 else summaries[0], indent=2))
