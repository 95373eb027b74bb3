"""The function `shaketable.run`, and the task that it shares with the command `run`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shaketable.checkers.regression.baseline import baseline_of
from shaketable.config.campaign import campaign_of, read_campaign, read_document
from shaketable.config.combinations import checked_combinations
from shaketable.config.matrix import has_matrix
from shaketable.config.scenarios import with_only
from shaketable.config.yaml_document import Document
from shaketable.control.progress import ControlProgress
from shaketable.control.steered import at_each_level
from shaketable.core.description.campaign import Campaign, Cleaning, MethodOptions
from shaketable.core.description.support import drop_unsupported
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.core.history.folder import History, run_folder
from shaketable.core.history.secrets import remember_secrets, secrets_of
from shaketable.launch.execution import Task, summary_of
from shaketable.launch.options import PathLike, count
from shaketable.launch.plan import plan
from shaketable.launch.workers import NOWHERE, Spread, worker_pool_for
from shaketable.methods.campaign.cycle import run_campaign
from shaketable.methods.campaign.matrix import Follow, MatrixRun
from shaketable.methods.campaign.series import cycles_left
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import refuse_bare_spec, refuse_options


def run(
    file: PathLike,
    *,
    scenarios: str | Sequence[str] = (),
    cycles: int | None = None,
    baseline: PathLike | Sequence[PathLike] = (),
    resume: PathLike | None = None,
    label: str | None = None,
    listen: int | str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Run a fault campaign, and return its summary as in summary.json. `scenarios` limits it to those.

    For a campaign with a `matrix`, it runs every combination and returns the summary of their comparison.
    Raises InputError if nothing was touched, and HealError if a fault could not be undone.
    A signal that arrives meanwhile is passed on after healing and reporting.
    """
    if not isinstance(file, str | os.PathLike):
        raise input_error(f"run() was given a {type(file).__name__}.", "Give it the path of a campaign.")
    runs = [Path(each) for each in ([baseline] if isinstance(baseline, str | os.PathLike) else baseline)]
    earlier, spread = Path(resume) if resume else None, Spread(jobs, cluster)
    names = [scenarios] if isinstance(scenarios, str) else scenarios
    work = plan_run(
        Path(file),
        settings or {},
        scenarios=names,
        cycles=cycles,
        baseline=runs,
        resume=earlier,
        label=label,
        spread=spread,
    )
    with serving_live_metrics(None if listen is None else str(listen)) as follow:
        return summary_of(follow(work, ""), seed, out) if isinstance(work, Task) else work.summary(seed, out, follow)


@contextmanager
def serving_live_metrics(listen: str | None) -> Iterator[Follow]:
    """Serve live metrics if that was asked for. Yields a function that has them follow a task of a configuration."""
    if listen is None:
        yield lambda task, _: task
        return
    from shaketable.methods.campaign.live_metrics import listening  # Late: few runs need a server.

    with listening(listen) as metrics:
        yield metrics.following


def plan_run(
    file: Path,
    settings: Mapping[str, Any],
    *,
    scenarios: Sequence[str],
    cycles: int | None,
    baseline: Sequence[Path],
    resume: Path | None,
    label: str | None,
    spread: Spread,
) -> Task | MatrixRun:
    """Read and check what `run` was given: one campaign, or one for each combination of a matrix."""
    document = _document_of(file)
    make = partial(
        campaign_task, file, document=document, scenarios=scenarios, cycles=cycles, resume=resume, label=label
    )
    if document is None or not has_matrix(document):
        return make(settings, baseline=baseline, spread=spread)
    combinations = checked_combinations(document, settings, scenarios)
    if resume and len(combinations) > 1:
        flags = " ".join(f"--set {name}={value}" for name, value in combinations[0].values.items())
        remedy = f"Choose its combination, as in {flags}, and give --resume that combination's folder."
        raise input_error("--resume continues one run, and a matrix has several.", remedy)
    return MatrixRun(document, combinations, partial(make, spread=spread), baseline)


def _document_of(file: Path) -> Document | None:
    """The campaign's data, or None for a system in Python."""
    refuse_bare_spec(file, "run")
    return None if file.suffix.lower() == ".py" else read_document(file)


def campaign_task(
    file: Path,
    settings: Mapping[str, Any],
    *,
    document: Document | None = None,
    scenarios: Sequence[str] = (),
    cycles: int | None = None,
    baseline: Sequence[Path] = (),
    resume: Path | None = None,
    label: str | None = None,
    spread: Spread = NOWHERE,
    is_preview: bool = False,
    is_followed: bool = False,
) -> Task:
    """Read and check a fault campaign, and make the task that runs it. This touches nothing.

    `document` is the file's data, if it has been read. A preview is never run. If another run follows, the clean-up is
    not left out after a last cycle that made the system unhealthy.
    """
    document = document or _document_of(file)
    campaign = campaign_of(document, settings, is_preview=is_preview) if document else read_campaign(file, settings)
    remember_secrets(secrets_of(campaign))
    if spec := ApiOptions.of(campaign):
        refuse_options({"--jobs": spread.jobs, "--cluster": spread.cluster})
        spec.require_work()
    campaign = at_each_level(drop_unsupported(with_only(campaign, scenarios)))
    if not campaign.scenarios:
        remedy = "Add `workload:`, as in `workload: {NAME: {rate: 10/s}}`."
        if file.suffix.lower() == ".py":
            remedy = f"Write a campaign with `system: {file.name}`, `workload:` and `duration:`, and run that."
        raise input_error("It has no workload, so there is nothing to measure.", remedy, file=file, line=1)
    counts = {each.name: count("cycles", cycles, 10_000) or each.cycles for each in campaign.scenarios}
    if resume:
        counts = {name: left for name, left in cycles_left(History(run_folder(resume))).items() if name in counts}
        if not counts:
            raise input_error("It has no cycle of this campaign left to run.", "Leave out --resume.", file=resume)
    chosen = tuple(replace(each, cycles=counts[each.name]) for each in campaign.scenarios if each.name in counts)
    campaign, samples = _noting_unused_faults(replace(campaign, scenarios=chosen)), baseline_of(baseline)
    loaded = {(each.name, load.operation.name) for each in chosen for load in each.loads}
    if samples is not None and not loaded & {(each.scenario, each.operation) for each in samples}:
        raise input_error(
            "It measured no operation of these scenarios.", "Give a run of the same campaign.", file=baseline[0]
        )
    worker_pool = worker_pool_for(spread, "run", campaign, Source([str(file.absolute())], settings=dict(settings)))
    is_followed = is_followed and campaign.cleaning != Cleaning()
    work = partial(run_campaign, baseline=samples, worker_pool=worker_pool, is_followed=is_followed)
    return Task(
        "run", campaign, work, plan(campaign), label=label, worker_pool=worker_pool, progress=[ControlProgress()]
    )


def _noting_unused_faults(campaign: Campaign) -> Campaign:
    """Add a note if all faults are left to another method, so that a pass is not taken for surviving them."""
    if any(scenario.faults for scenario in campaign.scenarios):
        return campaign
    for options in campaign.options.values():
        if isinstance(options, MethodOptions) and options.offered_faults():
            note = f"No fault was injected, because none has `at` or `count`. `shaketable {options.key}` uses them."
            return replace(campaign, notes=(*campaign.notes, note))
    return campaign
