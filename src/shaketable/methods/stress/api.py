"""The function `shaketable.stress`, and the task that it shares with the command `stress`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from shaketable.config.targets import stock_campaign
from shaketable.control.options import StressOptions
from shaketable.control.steered import with_steered_loads
from shaketable.core.description.support import drop_unsupported
from shaketable.core.errors import input_error
from shaketable.core.units import parse_duration, parse_rate
from shaketable.launch.execution import Task, summary_of
from shaketable.launch.options import Described, PathLike, count, parsed, source_of
from shaketable.launch.plan import plan
from shaketable.methods.stress.command_options import Given, one_liner, with_options
from shaketable.methods.stress.plan import make_plan
from shaketable.methods.stress.progress import StressProgress
from shaketable.methods.stress.run import run_stress
from shaketable.methods.stress.specs import forbidding_errors, with_rate, within_requests
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import SpecOptions, read_with_spec, refuse_without_spec, with_spec_options


def stress(
    file: Described | None = None,
    *,
    command: Sequence[str | PathLike] | None = None,
    inputs: Mapping[str, str] | None = None,
    targets: Mapping[str, str] | None = None,
    limits: Mapping[str, str] | None = None,
    start: str | float | Mapping[str, str | float] | None = None,
    ceiling: bool = False,
    screen: bool = False,
    gains: Sequence[float] | None = None,
    tolerance: str | None = None,
    cases: int | None = None,
    duration: str | None = None,
    every: str | None = None,
    timeout: str | None = None,
    scenario: str | None = None,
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
    rate: str | None = None,
) -> dict[str, Any]:
    """Drive resources to their setpoints, look for leaks, and return the summary. Give a file, a System or a `command`.

    The options are written as on the command line: `inputs={"n": "2..20000"}, targets={"peak-rss": "600MiB"}`.
    `file` may be the path or the URL of an OpenAPI spec too. The options from `url` on are only for that.
    Raises InputError if nothing was touched, and HealError if a denied resource could not be given back.
    """
    if isinstance(command, str):
        raise input_error("`command` is a string.", "Give a list of arguments.")
    given = given_options(
        inputs=inputs,
        targets=targets,
        limits=limits,
        start=start,
        ceiling=ceiling,
        screen=screen,
        gains=gains,
        tolerance=tolerance,
        cases=cases,
        duration=duration,
        every=every,
        spec=SpecOptions(url, headers, second_headers, include, exclude, log),
        rate=rate,
        requests=requests,
    )
    words = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command or ()]
    return summary_of(stress_task(file, words, given, scenario, timeout, settings), seed, out)


def given_options(**given: Any) -> Given:
    """Check the options as they were given to the function or the command."""

    def texts(key: str) -> dict[str, str]:
        value = given.get(key)
        pairs = {"": value} if key == "start" and not isinstance(value, Mapping | None) else value or {}
        if not isinstance(pairs, Mapping):
            raise input_error(f"`{key}` has the wrong shape.", "Give a mapping from names.")
        return {str(name): "" if each is None else str(each) for name, each in pairs.items()}

    gains, tolerance = given.get("gains"), given.get("tolerance")
    if isinstance(gains, list | tuple):
        gains = ",".join(map(str, gains))
    every_s = parsed("every", parse_duration, given.get("every"))
    return Given(
        inputs=texts("inputs"),
        targets=texts("targets"),
        limits=texts("limits"),
        starts=texts("start"),
        ceiling=bool(given.get("ceiling")),
        screen=bool(given.get("screen")),
        gains=gains and str(gains),
        tolerance=None if tolerance is None else str(tolerance),
        plain=StressOptions(
            cases=count("cases", given.get("cases")),
            duration_s=parsed("duration", parse_duration, given.get("duration")),
            every_s=every_s and max(every_s, 0.02),
        ),
        spec=given.get("spec") or SpecOptions(),
        rate_per_s=parsed("rate", parse_rate, given.get("rate")),
        requests=count("requests", given.get("requests")),
    )


def stress_task(
    file: Described | None,
    words: Sequence[str],
    given: Given,
    scenario: str | None = None,
    timeout: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Task:
    """Make the task that stresses either the system in `file` or the command in `words`."""
    if (file is None) == (not words):
        raise input_error(
            "Give either a file or a command.", "A command comes after --, as in: -- python work.py {{n}}"
        )
    if file is None:
        if settings:
            raise input_error("A command has no settings.", "Write the values into it.")
        campaign = one_liner(words, given, parsed("timeout", parse_duration, timeout))
    else:
        file = stock_campaign(file, "stress") or file
        source, system = source_of(file, settings, timeout=timeout)
        campaign = drop_unsupported(read_with_spec(with_spec_options(source, given.spec), system))
    if spec := ApiOptions.of(campaign):
        spec.require_work()
    else:
        refuse_without_spec({**given.spec._asdict(), "rate": given.rate_per_s, "requests": given.requests})
    if given.rate_per_s:
        campaign = with_rate(campaign, given.rate_per_s)
    campaign, planned = make_plan(with_steered_loads(with_options(campaign, given)), scenario, screens=given.screen)
    if spec:
        campaign = forbidding_errors(campaign, spec)
    if given.requests:
        campaign = within_requests(campaign, given.requests)
    return Task("stress", campaign, partial(run_stress, plan=planned), plan(campaign), progress=[StressProgress()])
