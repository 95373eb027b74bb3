"""The function `shaketable.robustness`, and the tasks that run robustness tests or replay their findings."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from shaketable.config.sources import for_later, read_source
from shaketable.control.progress import ControlProgress
from shaketable.control.steered import under_holds
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.support import drop_unsupported
from shaketable.core.description.system import System
from shaketable.core.errors import input_error, nearest
from shaketable.core.history.events import Source
from shaketable.core.options import overlaid
from shaketable.core.units import parse_duration, parse_strength
from shaketable.launch.execution import Task, choose_seed, summary_of
from shaketable.launch.options import Described, PathLike, count, parsed, source_of
from shaketable.launch.replay import ReplayRequest, refuse_spec_options
from shaketable.launch.reports import REPLAY
from shaketable.launch.workers import NOWHERE, Spread, worker_pool_for
from shaketable.methods.robustness.analysis import analyse_robustness
from shaketable.methods.robustness.options import MODES, RobustnessOptions
from shaketable.methods.robustness.plan import bare_plan, make_plan
from shaketable.methods.robustness.progress import CaseProgress
from shaketable.methods.robustness.replay import check_fit
from shaketable.methods.robustness.run import replay_cases, run_robustness
from shaketable.methods.robustness.specs import limits_of
from shaketable.openapi.histories import start_of
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import (
    SpecOptions,
    read_with_spec,
    refuse_options,
    refuse_without_spec,
    with_spec_options,
)

_MOST_SESSIONS = 500
_MOST_ATTEMPTS = 10_000


def robustness(
    file: Described,
    *,
    mode: str | None = None,
    budget: int | None = None,
    strength: int | str | None = None,
    only: Sequence[str] | None = None,
    concurrency: int | None = None,
    attempts: int | None = None,
    settle: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    url: str | None = None,
    headers: Mapping[str, str] | None = None,
    second_headers: Mapping[str, str] | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    log: PathLike | None = None,
    requests: int | None = None,
    duration: str | None = None,
) -> dict[str, Any]:
    """Try bad input in every phase and under concurrency, and return the summary. `file` may also be a System.

    It may be the path or the URL of an OpenAPI spec too. The options from `url` on are only for that.
    Raises InputError if nothing was touched. A signal is passed on after clearing up and reporting.
    """
    options = robustness_options(
        mode=mode,
        budget=budget,
        strength=strength,
        only=only,
        concurrency=concurrency,
        attempts=attempts,
        settle=settle,
        requests=requests,
        duration=duration,
    )
    spec_options = SpecOptions(url, headers, second_headers, include, exclude, log)
    source, system = source_of(file, settings)
    source = with_spec_options(source, spec_options)
    return summary_of(robustness_task(source, system, options, seed, Spread(jobs, cluster)), seed, out)


def robustness_options(**given: Any) -> RobustnessOptions:
    """Check the options as they were given to the function or the command. Other keywords are ignored."""
    mode, only = given.get("mode"), given.get("only")
    if only and isinstance(only, str):
        only = [only]
    if mode is not None and mode not in MODES:
        raise input_error(f"There is no mode '{mode}'.", nearest(str(mode), MODES))
    return RobustnessOptions(
        mode=mode,
        budget=count("budget", given.get("budget")),
        strength=parsed("strength", parse_strength, given.get("strength")),
        concurrency=count("concurrency", given.get("concurrency"), _MOST_SESSIONS),
        attempts=count("attempts", given.get("attempts"), _MOST_ATTEMPTS),
        settle_s=parsed("settle", partial(parse_duration, zero=True), given.get("settle")),
        only=tuple(only) if only else None,
        requests=count("requests", given.get("requests")),
        duration_s=parsed("duration", parse_duration, given.get("duration")),
    )


def robustness_task(
    source: Source, system: System | None, options: RobustnessOptions, seed: int | None, spread: Spread = NOWHERE
) -> Task:
    """Read a system, plan its test frames, and make the task that runs them."""
    campaign = read_with_spec(source, system)
    if ApiOptions.of(campaign):
        from shaketable.openapi.tasks import api_task  # Late: it loads the tests of a spec.

        refuse_options({"--jobs": spread.jobs, "--cluster": spread.cluster})
        return api_task("robustness", campaign, source, limits_of(options, campaign))
    refuse_without_spec({"requests": options.requests, "duration": options.duration_s})
    campaign = drop_unsupported(campaign, options.only or ())
    seed = choose_seed(campaign, seed)
    plan = make_plan(campaign.system, overlaid(options, RobustnessOptions.of(campaign)), seed)
    kept = for_later(source, system)
    worker_pool = worker_pool_for(spread, "robustness", campaign, kept, options)
    work = partial(run_robustness, plan=plan, source=kept, worker_pool=worker_pool)
    return Task(
        "robustness",
        _with_its_load(campaign),
        work,
        seed=seed,
        worker_pool=worker_pool,
        progress=[CaseProgress(), ControlProgress()],
    )


def _with_its_load(campaign: Campaign) -> Campaign:
    """The campaign with the load that its holds need, if their levels are a factor."""
    return under_holds(campaign) if RobustnessOptions.of(campaign).stress else campaign


def replay_task(request: ReplayRequest) -> Task:
    """The task that runs the cases of the requested findings again."""
    if start_of(request.history):
        from shaketable.openapi.tasks import api_replay_task

        return api_replay_task(request)
    refuse_spec_options(request.spec_options)
    analysis = analyse_robustness(request.history)
    repeats = request.choose(analysis.found)
    source, system = request.current_source(analysis.started.source)
    campaign = drop_unsupported(read_source(source, system), [finding.factors.operation for _, finding, _ in repeats])
    as_before = RobustnessOptions(attempts=analysis.started.attempts)
    plan = bare_plan(campaign.system, overlaid(as_before, RobustnessOptions.of(campaign)))
    for number, finding, _ in repeats:
        check_fit(plan, number, finding.factors)
    work = partial(replay_cases, plan=plan, source=for_later(source, system), repeats=repeats)
    return Task(REPLAY, _with_its_load(campaign), work, progress=[CaseProgress(), ControlProgress()])
