"""`walk` and `replay`."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from shaketable.analysis.walk import analyse_walk
from shaketable.api.conducting import PathLike, Task, run_folder, summary_of
from shaketable.api.options import Described, count, parsed, source_of
from shaketable.history.events import Source
from shaketable.history.folder import History
from shaketable.history.secrets import Redactor, secret_values
from shaketable.maths.chance import tries_for
from shaketable.methods.walk import replay as replaying
from shaketable.methods.walk.setup import Walk, map_model, prepare
from shaketable.methods.walk.walker import Walker, run_walk
from shaketable.readers.sources import for_later, read_source
from shaketable.runner.driver import Script
from shaketable.system.campaign import Campaign
from shaketable.system.errors import input_error, nearest
from shaketable.system.system import System
from shaketable.system.units import parse_duration, parse_share, parse_weight, plural
from shaketable.system.walks import STRATEGIES, WalkOptions

_USUAL_TIMES = 3
_MOST_TIMES = 10_000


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
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Walk a system's model, and return the summary as in summary.json. `file` may also be a System.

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
    )
    return summary_of(walk_task(*source_of(file, settings, scenario, bind, timeout), options, generator), seed, out)


def replay(
    source: Described,
    steps: replaying.Steps | None = None,
    *,
    finding: int | None = None,
    times: int | None = None,
    file: Described | None = None,
    timeout: str | None = None,
    scenario: str | None = None,
    bind: PathLike | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Repeat the findings of the run folder `source`. With `steps`, take those on the system `source` instead."""
    times = count("times", times, _MOST_TIMES)
    if steps is None:
        if not isinstance(source, str | os.PathLike):
            raise input_error("replay() was given no steps.", "Give it a run folder, or a system and steps.")
        return summary_of(replay_task(Path(source), finding, times, file, settings), None, out)
    if not steps or not all(
        isinstance(step, Sequence) and len(step) == 2 and isinstance(step[1], Mapping) for step in steps
    ):
        raise input_error("The steps have the wrong shape.", 'Give a list such as [("mount", {"slot": 1})].')
    return summary_of(
        _task(*source_of(source, settings, scenario, bind, timeout), [(1, steps, times or 1, None)]), None, out
    )


def walk_options(**given: Any) -> WalkOptions:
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
        weights={name: parsed(name, parse_weight, w) or 0 for name, w in dict(given.get("weights") or {}).items()},
    )


def walk_task(
    source: Source,
    system: System | None,
    options: WalkOptions,
    generator: str | None = None,
    script: Callable[[Walker, Source], Script[str]] = lambda walker, source: walker.run(),
) -> Task:
    campaign = read_source(source, system, generator)
    prepared, kept = prepare(campaign.system, options.over(campaign.walk)), for_later(source, system)
    return Task(
        "walk", campaign, partial(run_walk, walk=prepared, source=kept, script=lambda walker: script(walker, kept))
    )


def mapped(source: Source, options: WalkOptions, budget: int) -> tuple[Campaign, Walk]:
    campaign = read_source(source)
    return campaign, map_model(campaign.system, options.over(campaign.walk), budget)


def mask_for(campaign: Campaign) -> Redactor:
    return Redactor(secret_values(os.environ, campaign.secrets))


def replay_task(
    run: Path, finding: int | None, times: int | None, file: Described | None, settings: Mapping[str, Any] | None
) -> Task:
    history = History(run_folder(run))
    if history.header().method not in ("walk", "replay"):
        remedy = f"Run it again with --seed {history.header().seed}."
        raise input_error("A campaign's findings have no steps to replay.", remedy, file=run)
    analysis = analyse_walk(history)
    found = dict(enumerate(analysis.found, start=1))
    if not found or (finding is not None and finding not in found):
        cause = f"It has {plural(len(found), 'finding')} with steps."
        raise input_error(
            cause, f"Choose from 1 to {len(found)}." if found else "There is nothing to replay.", file=run
        )
    source, system = analysis.started.source, None
    if file is not None:
        other, system = source_of(file, None)
        source = structs.replace(source, files=other.files)
    elif not source.files or not (Path(source.files[0]).exists() or source.files == ["practice"]):
        cause = f"The system's file {source.files[0]} is gone." if source.files else "Its System came from no file."
        raise input_error(cause, "Say where it is with --file.", file=run)
    repeats = [
        (
            number,
            [(step.operation, step.arguments) for step in each.steps],
            times or max(_USUAL_TIMES, tries_for(each.reproduced, each.attempts, 0.01)),
            each.kind,
        )
        for number, each in found.items()
        if finding in (None, number)
    ]
    return _task(structs.replace(source, settings={**source.settings, **(settings or {})}), system, repeats)


def _task(
    source: Source, system: System | None, repeats: Sequence[tuple[int, replaying.Steps, int, str | None]]
) -> Task:
    campaign = read_source(source, system)
    prepared = map_model(campaign.system, WalkOptions(), 1000)
    fitted = [
        replaying.Repeat(number, replaying.fit(prepared.model, steps, mask_for(campaign)), times, kind)
        for number, steps, times, kind in repeats
    ]
    script = partial(replaying.replay, repeats=fitted)
    return Task("replay", campaign, partial(run_walk, walk=prepared, source=for_later(source, system), script=script))
