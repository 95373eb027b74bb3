"""The command `run`."""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from shaketable.config.target_kinds import CampaignTarget
from shaketable.config.targets import target_called
from shaketable.core.errors import input_error
from shaketable.engine.stopping import Signals
from shaketable.launch import exit_status
from shaketable.launch.command import exit_status_of, perform, run_and_tell
from shaketable.launch.execution import Task
from shaketable.launch.terminal import results_only, say
from shaketable.launch.workers import Spread
from shaketable.methods.campaign.api import plan_run, serving_live_metrics
from shaketable.methods.campaign.matrix import Follow, MatrixRun
from shaketable.reporting.report import REPORT


def run(options: Namespace) -> int:
    target = target_called(options.file)
    if target and not isinstance(target, CampaignTarget):
        raise input_error(
            f"`{options.file}` is the name of a system, and `run` needs a campaign file.",
            f"Write a campaign with `system: {options.file}`, `workload:` and `duration:`, and run that.",
        )
    given = {key: getattr(options, key) for key in ("scenarios", "cycles", "baseline", "resume", "label")}
    given["spread"] = Spread(options.jobs, options.cluster)
    # The file is read in here, so that whatever the user's code prints on being read goes to stderr.
    with results_only() as show_result, serving_live_metrics(options.listen) as follow:
        work = plan_run(options.file, dict(options.settings), **given)
        tell = say if options.json else show_result
        if isinstance(work, Task):
            status, result = perform(follow(work, ""), options.seed, options.out, tell)
            summary = result.report.summary.plain()
        else:
            status, summary = _run_matrix(work, options, tell, follow)
        if options.json and summary is not None:
            show_result(json.dumps(summary, indent=2))
    return status


def _run_matrix(matrix: MatrixRun, options: Namespace, tell: Callable[[str], None], follow: Follow) -> tuple[int, Any]:
    """Run the combinations. Returns the worst exit status, and the summary if any run began."""
    # The comparison is the result, so the text of each run is only progress.
    tell_run = tell if len(matrix.combinations) == 1 else say
    with Signals() as signals:
        result = matrix.run(
            lambda task, seed, out, values: run_and_tell(follow(task, str(values)), signals, seed, out, tell_run),
            signals,
            seed=options.seed,
            out=options.out,
            tell=say,
        )
        if result.comparison:
            tell(f"\n{result.comparison.text()}\n\nReport: {result.folder / REPORT}")
    # A run that was not healed, or that met a defect, is always the last.
    status = exit_status_of(result.runs[-1], signals) if result.runs else 128 + (signals.received or 0)
    if result.comparison and status in exit_status.BY_VERDICT.values():
        status = exit_status.BY_VERDICT[result.comparison.verdict]
    return status, result.summary()
