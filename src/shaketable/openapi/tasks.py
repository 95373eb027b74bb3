"""The tasks that test a service from its spec, and that replay what those found."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import structs

from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.core.units import plural
from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner
from shaketable.engine.workload.checks import failed_checks
from shaketable.launch.execution import Task
from shaketable.launch.replay import ReplayRequest
from shaketable.launch.reports import REPLAY
from shaketable.openapi.access import access_of, script_headers
from shaketable.openapi.connection import ApiConnection
from shaketable.openapi.events import ApiRequested, ApiStarted
from shaketable.openapi.findings.analysis import proofs_of
from shaketable.openapi.findings.progress import ApiProgress
from shaketable.openapi.histories import start_of
from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.operations import ApiCall
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.service import ApiService
from shaketable.openapi.sources import SpecOptions, for_replay, read_with_spec, stored, with_spec_options
from shaketable.openapi.testing import runs
from shaketable.openapi.testing.planning import narrowed
from shaketable.protocols.http.user import HttpReply

ApiMethod = Literal["robustness", "walk"]
_Tests = Callable[[Runner, ApiService], Awaitable[None]]


def api_task(method: ApiMethod, campaign: Campaign, source: Source, limits: ApiLimits) -> Task:
    tests = partial(runs.test_robustness if method == "robustness" else runs.walk_api, limits=limits)
    return _task(method, campaign, source, limits, tests)


def api_replay_task(request: ReplayRequest) -> Task:
    started = start_of(request.history)
    assert started
    repeats = request.choose(proofs_of(request.history))
    if not isinstance(request.file, str | Path | None):
        raise input_error("A run from a spec cannot be replayed on a System.", "Give the spec or its campaign.")
    source = request.current_source(started.source)[0]
    again = with_spec_options(source, SpecOptions(**request.spec_options))
    source = for_replay(structs.replace(source, files=again.files), again)
    campaign = read_with_spec(source)
    if ApiOptions.of(campaign) is None:
        raise input_error("It has no `openapi:`.", "Give the spec or its campaign with --file.", file=source.files[0])
    task = _task(started.method, campaign, source, ApiLimits(), partial(runs.replay_proofs, repeats=repeats))
    return replace(task, method=REPLAY)


def _task(method: ApiMethod, campaign: Campaign, source: Source, limits: ApiLimits, tests: _Tests) -> Task:
    options = ApiOptions.of(campaign)
    assert options
    options.require_work()
    options = replace(options, graph=narrowed(options.graph, limits), timeout_s=source.timeout_s or options.timeout_s)
    campaign = replace(campaign, scenarios=(), notes=(*campaign.notes, *_notes(method, campaign)))
    work = partial(_run, method=method, options=options, source=stored(source), limits=limits, tests=tests)
    return Task(method, campaign, work, progress=[ApiProgress()])


def _notes(method: ApiMethod, campaign: Campaign) -> list[str]:
    """Say what the campaign has that these tests do not use, so that a pass is not taken to cover it."""
    operations = campaign.system.operations.values()
    written = sum(not isinstance(each.call_spec.action, ApiCall) for each in operations)
    notes = []
    if written:
        notes.append(f"`{method}` tests only the spec, and not the campaign's own {plural(written, 'operation')}.")
    if campaign.fault_plans():
        notes.append(f"`{method}` injects no faults into a service from a spec. `run` and `search` do.")
    return notes


async def _run(
    runner: Runner, *, method: ApiMethod, options: ApiOptions, source: Source, limits: ApiLimits, tests: _Tests
) -> None:
    recorder, graph, values = runner.recorder, options.graph, runner.fleet.common
    recorder.record(
        ApiStarted(
            recorder.now(),
            source,
            method,
            access_of(options, values).url,
            {name: f"{each.method} {each.path}" for name, each in graph.tested.items()},
            {**options.api.unreadable, **graph.left_out},
            {name: script_headers(name, user, values) for name, user in options.users.items()},
            limits.mode,
            limits.requests,
            options.timeout_s,
        )
    )
    connection = ApiConnection(runner, options)
    try:
        try:
            service = await runner.stop.unless(_start(runner, connection))
        except RunError as error:
            recorder.add_diagnostic("doubt", "unhealthy", f"The system was unhealthy before the first test. {error}")
            return
        if service:
            await tests(runner, service)
            if service.log and not service.log.is_file():
                note = f"The log {service.log} is not a file, so errors were not grouped by it."
                recorder.add_diagnostic("note", "no-log", note)
            await runner.stop.unless(_check_again(runner))
    except RunError as error:
        recorder.add_diagnostic("doubt", "unhealthy", f"The tests could not go on. {error}")
    finally:
        await connection.close(partial(_record_clean_up, runner))


def _record_clean_up(runner: Runner, target: str, reply: HttpReply, took_s: float) -> None:
    """The journal does not say to which operation a target belongs."""
    recorder, took_s = runner.recorder, round(took_s, 6)
    recorder.record(ApiRequested(recorder.now(), "", "clean-up", reply.status, took_s, None, recorder.clipped(target)))


async def _start(runner: Runner, connection: ApiConnection) -> ApiService:
    """Raises RunError."""
    await runner.start()
    for name, answer in (await failed_checks(runner, ())).items():
        raise RunError(f"The check '{name}' failed: {runner.recorder.detail(answer.detail or '')}")
    return await connection.open()


async def _check_again(runner: Runner) -> None:
    for name, answer in (await failed_checks(runner, ())).items():
        level: Literal["doubt", "finding"] = "doubt" if answer.outcome in ("unknown", "dropped") else "finding"
        detail = runner.recorder.detail(answer.detail or "")
        runner.recorder.add_diagnostic(level, "check", f"The check '{name}' failed after the tests: {detail}")
