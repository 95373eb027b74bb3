"""A run of robustness tests: confirm health, calibrate, run each case, and explain each failure."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from shaketable.cluster.crew import Crew
from shaketable.history.events import Replayed, Source
from shaketable.history.robustness import Explained, Factors, RobustnessEnded, RobustnessStarted
from shaketable.methods.robustness.cases import Cases, Ran
from shaketable.methods.robustness.explain import Explainer, explained
from shaketable.methods.robustness.inputs import exceptional
from shaketable.methods.robustness.plan import Plan
from shaketable.methods.robustness.space import low_level, traffic
from shaketable.methods.robustness.spread import Dispatcher
from shaketable.methods.robustness.stage import Inconclusive, Stage, all_of
from shaketable.methods.robustness.traffic import Traffic, lanes_of
from shaketable.runner.runner import Runner
from shaketable.system.actions import Http
from shaketable.system.errors import input_error

if TYPE_CHECKING:
    from shaketable.load.pressure import Pressure

_MOST_UNSET_IN_A_ROW = 25


async def run_robustness(runner: Runner, plan: Plan, source: Source, crew: Crew | None = None) -> None:
    await _conduct(runner, plan, source, partial(_run_cases, crew=crew))


async def replay_cases(
    runner: Runner, plan: Plan, source: Source, repeats: Sequence[tuple[int, Explained, int]]
) -> None:
    async def repeat(runner: Runner, _plan: Plan, cases: Cases) -> bool:
        count = 0
        for number, finding, times in repeats:
            reproduced, plain = 0, Factors(finding.factors.operation, finding.factors.seed)
            if finding.kind == "stuck" and finding.factors != plain:
                await cases.run(plain)  # A system may learn from a good call how long to wait for a stuck one.
            for attempt in range(1, times + 1):
                count += 1
                ran = await cases.run(finding.factors, count)
                if ran.failure:
                    reproduced += ran.failure.kind == finding.kind
                    runner.recorder.record(explained(runner, count, ran, attempt, reproduced))
                elif ran.result == "infeasible":
                    runner.recorder.remark("doubt", "infeasible", f"Finding {number} cannot be set up: {ran.detail}")
            runner.recorder.record(Replayed(runner.recorder.now(), number, times, reproduced))
        return True

    await _conduct(runner, plan, source, repeat)


def check_fit(plan: Plan, number: int, case: Factors) -> None:
    operation = plan.system.operations.get(case.operation)
    fits = operation is not None and (case.state is None or plan.levels.named(case.state, case.fault) is not None)
    fits = fits and case.stress in (None, *plan.levels.stress)
    for name, label in case.inputs.items() if operation and fits else ():
        assert operation
        fits = fits and name in operation.parameters and label in (each.label for each in exceptional(operation, name))
    if not fits:
        raise input_error(
            f"Finding {number} names an operation, a value, a state, a fault or a level that is gone.",
            "Run the tests again.",
        )


async def _conduct(
    runner: Runner, plan: Plan, source: Source, work: Callable[[Runner, Plan, Cases], Coroutine[Any, Any, bool]]
) -> None:
    recorder = runner.recorder
    recorder.record(RobustnessStarted(recorder.now(), source, plan.mode, plan.states, plan.operations, plan.gave_up))
    for warning in plan.warnings:
        recorder.remark("note", "plan", warning)
    if any(isinstance(each.probe.action, Http) for each in plan.system.operations.values()):
        runner.caller.prepare_http()
    problem = await runner.stop.unless(runner.start())
    pressure = _pressure(runner) if plan.levels.stress else None
    cases = Cases(runner, plan, pressure)
    try:
        if problem := problem or await runner.stop.unless(_ill_health(cases)):
            recorder.remark("doubt", "unhealthy", f"The system was unhealthy before the first case. {problem}")
        elif await runner.stop.unless(work(runner, plan, cases)):
            recorder.record(RobustnessEnded(recorder.now()))
    finally:
        if pressure:
            await pressure.close()


def _pressure(runner: Runner) -> "Pressure":
    from shaketable.load.pressure import Pressure  # Late: it loads the controller.

    return Pressure(runner)


async def _ill_health(cases: Cases) -> str | None:
    try:
        failed = await cases.failing_checks()
    except Inconclusive as why:
        return str(why)
    return next((f"The check '{name}' failed: {answer.detail}" for name, answer in failed.items()), None)


async def _results(
    runner: Runner, plan: Plan, cases: Cases, explainer: Explainer, crew: Crew | None
) -> AsyncIterator[tuple[int, Ran]]:
    frames = deque(enumerate(plan.in_order(), start=1))
    first_busy = next((number for number, frame in frames if (frame.admin or frame.user) and not plan.is_sampled), None)
    if crew:
        if first_busy:
            await _calibrate(runner, plan)
        async for result in Dispatcher(runner, crew, cases, explainer.known).results(frames):
            yield result
    for number, frame in frames:
        if number == first_busy and not crew:
            await _calibrate(runner, plan)
        yield number, await cases.run(frame, number)


async def _run_cases(runner: Runner, plan: Plan, cases: Cases, crew: Crew | None) -> bool:
    """False if it could not go on to the end."""
    explainer, unset = Explainer(runner, plan, cases), 0
    async for number, ran in _results(runner, plan, cases, explainer, crew):
        if ran.failure:
            await explainer.explain(number, ran)
        elif ran.result == "passed":
            explainer.passed(number, ran)
        unset = unset + 1 if ran.result == "inconclusive" else 0
        if explainer.is_down or (unset >= _MOST_UNSET_IN_A_ROW and await _ill_health(cases)):
            runner.recorder.remark(
                "doubt", "unhealthy", f"The system did not come back after case {number:,}, so the rest did not run."
            )
            return False
    await explainer.look_again()
    return True


async def _calibrate(runner: Runner, plan: Plan) -> None:
    """The heaviest kinds of traffic, for a moment at each level."""
    admin, user = (
        next((load for load in ("high", "low") if traffic(plan.system, role, load)), None) for role in ("admin", "user")
    )
    for level, sessions in (("low", low_level(plan.high)), ("high", plan.high)):
        operations = lanes_of(plan.system, Factors("", 0, admin=admin, user=user, sessions=sessions))
        try:
            async with Stage(runner, plan.levels) as stage:
                actors = await all_of([stage.actors(1, plan.levels.home(each)) for each in operations])
                lanes = [(own[0].session, each) for own, each in zip(actors, operations, strict=True)]
                runner.recorder.record(await Traffic(runner, lanes, 0).calibrate(level))
        except Inconclusive as why:
            runner.recorder.remark(
                "doubt", "calibration", f"The {level} level of concurrency could not be set up: {why}"
            )
