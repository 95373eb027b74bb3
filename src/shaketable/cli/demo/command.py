"""Runs four methods on the practice cloud.

The fault campaign gets the run folder, and each other method gets a folder inside it.
"""

import json
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Any

from shaketable.cli.demo.index import Part, write_index
from shaketable.core.printable import one_line
from shaketable.launch import exit_status
from shaketable.launch.command import perform
from shaketable.launch.execution import Task, choose_seed
from shaketable.launch.options import source_of
from shaketable.launch.terminal import results_only, say
from shaketable.methods.campaign.api import campaign_task
from shaketable.methods.robustness.api import robustness_options, robustness_task
from shaketable.methods.stress.api import stress_task
from shaketable.methods.stress.command_options import Given
from shaketable.methods.walk.api import walk_options, walk_task
from shaketable.targets import practice

_TESTED = ("submit", "provision")
_QUESTIONS = {
    "run": "When a service crashes or freezes, how long is it down, and is data lost?",
    "walk": "Does it follow its model in every order of operations?",
    "robustness": "Does it handle bad input, and calls that race?",
    "stress": "Does it leak under load?",
}
_WIDTH = 100


def demo(options: Namespace) -> int:
    settings, out = dict(options.settings), options.out
    parts: list[Part] = []
    with results_only() as show:
        tell = say if options.json else show
        campaign = campaign_task(practice.DEMO, settings)
        seed = choose_seed(campaign.campaign, options.seed)
        tasks = [campaign, *_other_tasks(settings, seed)]
        say(f"Testing the practice cloud with seed {seed}. `--set defects=off` removes its planted defects.\n")
        for task in tasks:
            tell(f"{task.method}: {_QUESTIONS[task.method]}")
            whole_text: list[str] = []
            folder = out / task.method if parts else out
            status, result = perform(task, seed, folder, whole_text.append, with_progress=False)
            out = out if parts else result.folder
            parts.append(Part(_QUESTIONS[task.method], result.report.summary, result.folder))
            has_verdict = status in exit_status.BY_VERDICT.values()
            if not (has_verdict and result.report.summary.complete and result.reported):
                tell("\n".join(whole_text))  # It says why the demo stops here.
                break
            tell(_outcome(parts[-1]))
        else:
            status = exit_status.PASS  # The planted defects are meant to be found.
            tell(
                f"\nAll the reports: {write_index(parts, Path(out))}\nNext, `shaketable init` starts your own campaign."
            )
        if options.json:
            show(json.dumps(_joint_summary(parts), indent=2))
    return status


def _other_tasks(settings: Mapping[str, str], seed: int) -> list[Task]:
    return [
        walk_task(*source_of("practice", settings), walk_options(coverage=1, max_findings=1)),
        robustness_task(*source_of(practice.ROBUSTNESS, settings), robustness_options(only=_TESTED), seed),
        stress_task(practice.STRESS, (), Given(), settings=settings),
    ]


def _outcome(part: Part) -> str:
    """The verdict and the start of the worst finding, indented below the question."""
    text = part.headline
    if part.messages:
        text += ", such as: " if len(part.summary.findings or part.summary.doubts) > 1 else ": "
        text += one_line(part.messages[0].partition("\n")[0])
    return fill(text, _WIDTH, initial_indent="  ", subsequent_indent="  ", max_lines=2, placeholder=" ...")


def _joint_summary(parts: list[Part]) -> dict[str, Any]:
    """The campaign's summary, with each other method's under its name."""
    campaign, *others = (part.summary for part in parts)
    return campaign.plain() | {summary.method: summary.plain() for summary in others}
