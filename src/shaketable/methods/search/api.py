"""The function `shaketable.search`, and the task that it shares with the command."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.config.campaign import read_campaign, read_document
from shaketable.config.target_kinds import CampaignTarget
from shaketable.config.targets import target_called
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.support import drop_unsupported
from shaketable.core.errors import input_error
from shaketable.core.history.folder import History, run_folder
from shaketable.core.history.masking import masked_copy
from shaketable.core.history.secrets import known_redactor, remember_secrets, secrets_of
from shaketable.core.units import parse_duration
from shaketable.engine.runner import Runner
from shaketable.launch.execution import Task, summary_of
from shaketable.launch.options import PathLike, count, parsed
from shaketable.launch.workers import NOWHERE, Spread
from shaketable.methods.search.events import SearchStarted
from shaketable.methods.search.options import SearchOptions
from shaketable.methods.search.progress import SearchProgress
from shaketable.methods.search.record import SearchRecord
from shaketable.methods.search.run import ScheduleSearch
from shaketable.methods.search.template import template_of
from shaketable.methods.search.workers import workers_for
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import refuse_bare_spec

_DEFAULT_TRIALS = 30
_MOST_TRIALS = 100_000


def search(
    file: PathLike,
    *,
    trials: int | None = None,
    duration: str | None = None,
    resume: PathLike | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Look for schedules of faults that break the system, shrink them, and return the summary as in summary.json.

    Raises InputError if nothing was touched, and HealError if a fault could not be undone.
    A signal that arrives meanwhile is passed on after healing and reporting.
    """
    if not isinstance(file, str | os.PathLike):
        raise input_error(f"search() was given a {type(file).__name__}.", "Give it the path of a campaign.")
    earlier, spread = Path(resume) if resume else None, Spread(jobs, cluster)
    task = search_task(
        Path(file), settings or {}, trials=trials, duration=duration, resume=earlier, seed=seed, spread=spread
    )
    return summary_of(task, seed, out)


def search_task(
    file: Path,
    settings: Mapping[str, Any],
    *,
    trials: int | None = None,
    duration: str | None = None,
    resume: Path | None = None,
    seed: int | None = None,
    spread: Spread = NOWHERE,
) -> Task:
    """Read and check a campaign, and make the task that searches it. This touches nothing."""
    trials, duration_s = count("trials", trials, _MOST_TRIALS), parsed("duration", parse_duration, duration)
    campaign, document = _read(file, settings), read_document(file)
    options = SearchOptions.of(campaign)
    plan = SearchStarted(0.0, options.space, template_of(document, campaign, settings), trials, duration_s)
    earlier, old_seed = SearchRecord(), None
    if resume:
        earlier, old_seed = _resumed(run_folder(resume), plan)
    elif trials is None and duration_s is None:
        plan.trials = _DEFAULT_TRIALS
    workers = workers_for(spread, campaign, document)

    async def work(runner: Runner) -> None:
        if resume:
            earlier.move(run_folder(resume), runner.folder)
        await ScheduleSearch(runner, plan, workers.make(), earlier).run()

    # This run only checks that the hosts can take the faults. The trials start the services and run the checkers.
    scenario = replace(campaign.scenarios[0], faults=options.plans)
    campaign = replace(campaign, scenarios=(scenario,), options={options.key: options}, plugin_checkers={})
    progress = [SearchProgress(len(earlier.trials))]
    return Task(
        "search", campaign, work, seed=old_seed if seed is None else None, worker_pool=workers.pool, progress=progress
    )


def _read(file: Path, settings: Mapping[str, Any]) -> Campaign:
    target = target_called(file)
    if file.suffix.lower() == ".py" or (target and not isinstance(target, CampaignTarget)):
        remedy = f"Write a campaign with `system: {file.name}`, `workload:` and `faults:`, and search that."
        raise input_error(f"`{file}` has neither a workload nor faults, and a search needs both.", remedy)
    refuse_bare_spec(file, "search")
    campaign = read_campaign(file, settings, implied_section=SearchOptions.key)
    remember_secrets(secrets_of(campaign))
    if spec := ApiOptions.of(campaign):
        spec.require_work()
    if not campaign.scenarios:
        remedy = "Add `workload:`, as in `workload: {NAME: {rate: 10/s}}`."
        raise input_error("It has no workload, so a trial would have nothing to judge.", remedy, file=file, line=1)
    if not SearchOptions.of(campaign).plans:
        remedy = "Under `faults:`, describe one that has no `at` or `count`, as in `- {type: crash, service: NAME}`."
        raise input_error("It has no fault that a search may use.", remedy, file=file, line=1)
    return drop_unsupported(campaign)


def _resumed(folder: Path, plan: SearchStarted) -> tuple[SearchRecord, int]:
    """The earlier search and its seed. Unless the plan has limits of its own, it gets what is left of the old ones."""
    history = History(folder)
    header, earlier = history.header(), SearchRecord.of(history, with_features=True)
    if earlier.plan is None:
        raise input_error(f"It is a run of `{header.method}`, with no search to resume.", "Give another.", file=folder)
    if earlier.plan.space != plan.space:
        cause = "It searched other faults, or within other limits, than this campaign has."
        raise input_error(cause, "Give the same campaign, or leave out --resume.", file=folder)
    settings = [masked_copy(each.template, known_redactor()).campaign.get("settings") for each in (earlier.plan, plan)]
    if settings[0] != settings[1]:
        cause = "It had other settings, so its trials and findings say nothing about these."
        raise input_error(cause, "Give the same --set options, or leave out --resume.", file=folder)
    plan.earlier_s = earlier.plan.earlier_s + earlier.elapsed_s
    if plan.trials is None and plan.duration_s is None:
        plan.trials = earlier.plan.trials
        plan.duration_s = earlier.plan.duration_s and earlier.plan.duration_s - earlier.elapsed_s
    has_trials_left = plan.trials is None or plan.trials > len(earlier.explored)
    has_shrinking_left = any(finding.shrinking != "done" for finding in earlier.findings.values())
    if not (has_trials_left or has_shrinking_left) or (plan.duration_s is not None and plan.duration_s <= 0):
        remedy = f"Give --duration, or --trials with more than the {len(earlier.explored)} that it has had."
        raise input_error("That search has used up its trials or its time.", remedy, file=folder)
    return earlier, header.seed
