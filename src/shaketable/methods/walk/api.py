"""The function `shaketable.walk`, and the tasks that walk a model or replay its findings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from shaketable.config.sources import for_later, read_source
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.support import drop_unsupported
from shaketable.core.description.system import System
from shaketable.core.description.walks import STRATEGIES
from shaketable.core.errors import input_error, nearest
from shaketable.core.history.events import Source
from shaketable.core.history.secrets import Redactor, secrets_of
from shaketable.core.units import parse_duration, parse_share, parse_weight
from shaketable.engine.calls.driver import Script
from shaketable.launch.execution import Task, summary_of
from shaketable.launch.options import Described, PathLike, count, parsed, source_of
from shaketable.launch.replay import ReplayRequest, refuse_spec_options
from shaketable.launch.reports import REPLAY
from shaketable.launch.workers import NOWHERE, Spread, worker_pool_for
from shaketable.methods.walk import replay as replaying
from shaketable.methods.walk.analysis import analyse_walk
from shaketable.methods.walk.options import WalkOptions
from shaketable.methods.walk.progress import WalkProgress
from shaketable.methods.walk.recorded_steps import sessions_of, steps_of
from shaketable.methods.walk.setup import Walk, map_model, prepare
from shaketable.methods.walk.walker import Walker, run_walk
from shaketable.methods.walk.workers import for_workers, walk_on_workers
from shaketable.openapi.histories import start_of
from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import (
    SpecOptions,
    read_with_spec,
    refuse_options,
    refuse_without_spec,
    with_spec_options,
)


def walk(
    file: Described,
    *,
    steps: int | None = None,
    duration: str | None = None,
    coverage: float | str | None = None,
    until: str | Callable[[Any], object] | None = None,
    strategy: str | None = None,
    weights: Mapping[str, float] | None = None,
    length: int | None = None,
    refusals: bool | None = None,
    max_findings: int | None = None,
    offline: bool = False,
    timeout: str | None = None,
    scenario: str | None = None,
    bind: PathLike | None = None,
    generator: str | None = None,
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
    settle: str | None = None,
) -> dict[str, Any]:
    """Walk a system's model, and return the summary as in summary.json. `file` may also be a System.

    It may be the path or the URL of an OpenAPI spec too. The options from `url` on are only for that.
    Raises InputError if nothing was touched. A signal is passed on after clearing up and reporting.
    """
    options = walk_options(
        steps=steps,
        duration=duration,
        coverage=coverage,
        until=until,
        strategy=strategy,
        weights=weights,
        length=length,
        refusals=refusals,
        max_findings=max_findings,
        offline=offline,
        requests=requests,
        settle=settle,
    )
    source, system = source_of(file, settings, scenario, bind, timeout)
    source = with_spec_options(source, SpecOptions(url, headers, second_headers, include, exclude, log))
    return summary_of(walk_task(source, system, options, generator, spread=Spread(jobs, cluster)), seed, out)


def walk_options(**given: Any) -> WalkOptions:
    """Check the options as they were given to the function or the command. Other keywords are ignored."""
    strategy = "coverage" if given.get("strategy") == "guided" else given.get("strategy")
    if strategy is not None and strategy not in STRATEGIES:
        raise input_error(f"There is no strategy '{strategy}'.", nearest(str(strategy), STRATEGIES))
    return WalkOptions(
        strategy=strategy,
        steps=count("steps", given.get("steps")),
        duration_s=parsed("duration", parse_duration, given.get("duration")),
        coverage=parsed("coverage", parse_share, given.get("coverage")),
        until=given.get("until"),
        length=count("length", given.get("length")),
        refusals=given.get("refusals"),
        max_findings=count("max_findings", given.get("max_findings")),
        offline=given.get("offline"),
        requests=count("requests", given.get("requests")),
        settle_s=parsed("settle", partial(parse_duration, zero=True), given.get("settle")),
        weights={name: parsed(name, parse_weight, w) or 0 for name, w in dict(given.get("weights") or {}).items()},
    )


def _unattended(walker: Walker, source: Source) -> Script[str]:
    return walker.run()


def walk_task(
    source: Source,
    system: System | None,
    options: WalkOptions,
    generator: str | None = None,
    script: Callable[[Walker, Source], Script[str]] = _unattended,
    spread: Spread = NOWHERE,
) -> Task:
    """Read a system and make the task that walks it. An interactive walk gives its own `script`."""
    campaign = read_with_spec(source, system, generator)
    if ApiOptions.of(campaign):
        refuse_options({"--interactive": script is not _unattended, "--generator": generator})
        refuse_options({"--jobs": spread.jobs, "--cluster": spread.cluster})
        return _spec_task(source, campaign, options.over(WalkOptions.of(campaign)))
    refuse_without_spec({"requests": options.requests, "settle": options.settle_s is not None})
    if not options.offline:
        campaign = drop_unsupported(campaign, [name for name, weight in options.weights.items() if weight])
    prepared, kept = prepare(campaign.system, options.over(WalkOptions.of(campaign))), for_later(source, system)
    worker_pool = worker_pool_for(spread, "walk", campaign, kept, for_workers(prepared)) if spread.is_asked else None
    first = partial(walk_on_workers, worker_pool) if worker_pool else None
    work = partial(run_walk, walk=prepared, source=kept, script=lambda walker: script(walker, kept), first=first)
    return Task("walk", campaign, work, worker_pool=worker_pool, progress=[WalkProgress()])


def _spec_task(source: Source, campaign: Campaign, options: WalkOptions) -> Task:
    from shaketable.openapi.tasks import api_task  # Late: it loads the tests of a spec.

    refuse_options(
        {
            "--offline": options.offline,
            "--strategy": options.strategy,
            "--coverage": options.coverage is not None,
            "--until": options.until,
            "--length": options.length,
            "--no-refusals": options.refusals is False,
            "--weight": options.weights,
            "--scenario": source.scenario,
            "--bind": source.bind,
            "`faults` under `walk:`": options.faults,
            "`setup` or `teardown` under `walk:`": campaign.system.setup or campaign.system.teardown,
        }
    )
    limits = ApiLimits(
        options.requests,
        options.duration_s,
        steps=options.steps,
        max_findings=options.max_findings,
        settle_s=options.settle_s,
    )
    return api_task("walk", campaign, source, limits)


def mapped(source: Source, options: WalkOptions, budget: int) -> tuple[Campaign, Walk]:
    """Read a system and explore its model within a budget, without calling the system."""
    campaign = read_source(source)
    return campaign, map_model(campaign.system, options.over(WalkOptions.of(campaign)), budget)


def mask_for(campaign: Campaign) -> Redactor:
    return Redactor(secrets_of(campaign).values())


def steps_task(
    source: Source, system: System | None, repeats: Sequence[tuple[int | None, replaying.Steps, int, str | None]]
) -> Task:
    """The task that takes given steps.

    Each repeat is a finding's number, its steps, how often to take them, and the kind of failure to expect.
    """
    campaign = drop_unsupported(read_source(source, system))
    prepared = map_model(campaign.system, WalkOptions(faults=WalkOptions.of(campaign).faults), 1000)
    mask = mask_for(campaign)
    planned = [
        replaying.Repeat(number, replaying.fit(prepared.model, steps, mask), replaying.outcomes_of(steps), times, kind)
        for number, steps, times, kind in repeats
    ]
    script = partial(replaying.replay, repeats=planned)
    return Task(
        REPLAY,
        campaign,
        partial(run_walk, walk=prepared, source=for_later(source, system), script=script),
        progress=[WalkProgress()],
    )


def replay_task(request: ReplayRequest) -> Task:
    """The task that repeats the requested findings, or every session of a walk that has no finding."""
    if start_of(request.history):
        from shaketable.openapi.tasks import api_replay_task

        return api_replay_task(request)
    refuse_spec_options(request.spec_options)
    analysis = analyse_walk(request.history)
    if not analysis.found and request.finding is None:
        source = request.current_source(analysis.started.source)
        sessions = sessions_of(request.history, request.run)
        return steps_task(*source, [(None, steps, request.times or 1, None) for steps in sessions])
    repeats = [(number, steps_of(found), times, found.kind) for number, found, times in request.choose(analysis.found)]
    return steps_task(*request.current_source(analysis.started.source), repeats)
