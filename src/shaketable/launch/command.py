"""Runs a task from the command line: it shows progress, prints the result, and gives the exit status."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from shaketable.engine.stopping import Signals
from shaketable.launch import exit_status
from shaketable.launch.execution import Result, Task, run_and_report
from shaketable.launch.progress import Progress
from shaketable.launch.terminal import results_only, say
from shaketable.reporting.files import render_json
from shaketable.reporting.report import REPORT


def run_to_status(make: Callable[[], Task], options: Namespace, *, with_progress: bool = True) -> int:
    """Make a task, run it, and return the exit status.

    The task is made in here so that whatever the user's code prints on being read goes to stderr.
    """
    with results_only() as show_result:
        status, result = perform(make(), options.seed, options.out, say if options.json else show_result, with_progress)
        if options.json:
            show_result(render_json(result.report.summary).rstrip())
    return status


def perform(
    task: Task, seed: int | None, out: Path | None, tell: Callable[[str], None], with_progress: bool = True
) -> tuple[int, Result]:
    """Run a task, and pass its report to `tell`. Returns the exit status and the result."""
    with Signals() as signals:
        result = run_and_tell(task, signals, seed, out, tell, with_progress)
    return exit_status_of(result, signals), result


def run_and_tell(
    task: Task,
    signals: Signals,
    seed: int | None,
    out: Path | None,
    tell: Callable[[str], None],
    with_progress: bool = True,
) -> Result:
    """Run a task while the caller catches the signals, and pass its report to `tell`."""
    for warning in task.campaign.warnings:
        say(f"warning: {warning}")
    with Progress(signals, task.progress) if with_progress else nullcontext() as progress:
        listeners = [progress] if progress else []
        result = run_and_report(task, signals, seed=seed, out=out, listeners=listeners, owns_process=True)
    tell(result.report.text() + (f"\n\nReport: {result.folder / REPORT}" if result.reported else ""))
    if result.defect:
        exit_status.show_defect(result.defect)
    for message in result.not_healed:
        say(f"error: {message}")
    return result


def exit_status_of(result: Result, signals: Signals) -> int:
    if result.not_healed:
        return exit_status.NOT_HEALED
    if result.defect:
        return exit_status.DEFECT
    if signals.received:
        return 128 + signals.received
    return exit_status.BY_VERDICT[result.report.summary.verdict]
