"""A run of robustness tests: confirm health, calibrate, run each case, and explain each failure."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from shaketable.history.events import Explained, Factors, Replayed, RobustnessEnded, RobustnessStarted, Source
from shaketable.methods.robustness.cases import Cases
from shaketable.methods.robustness.explain import Explainer, explained
from shaketable.methods.robustness.inputs import exceptional
from shaketable.methods.robustness.plan import Plan
from shaketable.methods.robustness.space import low_level, traffic
from shaketable.methods.robustness.stage import Inconclusive, Stage, all_of
from shaketable.methods.robustness.traffic import Traffic, lanes_of
from shaketable.runner.runner import Runner
from shaketable.system.actions import Http
from shaketable.system.errors import input_error

_MOST_UNSET_IN_A_ROW = 25


async def run_robustness(runner: Runner, plan: Plan, source: Source) -> None:
    await _conduct(runner, plan, source, _run_cases)


async def replay_cases(
    runner: Runner, plan: Plan, source: Source, repeats: Sequence[tuple[int, Explained, int]]
) -> None:
    async def repeat(runner: Runner, _plan: Plan, cases: Cases) -> bool:
        count = 0
        for number, finding, times in repeats:
            reproduced = 0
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
    fits = operation is not None and (case.state is None or plan.levels.named(case.state) is not None)
    for name, label in case.inputs.items() if operation and fits else ():
        assert operation
        fits = fits and name in operation.parameters and label in (each.label for each in exceptional(operation, name))
    if not fits:
        raise input_error(
            f"Finding {number} names an operation, a value or a state that is gone.", "Run the tests again."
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
    cases = Cases(runner, plan)
    if problem := problem or await runner.stop.unless(_ill_health(cases)):
        recorder.remark("doubt", "unhealthy", f"The system was unhealthy before the first case. {problem}")
    elif await runner.stop.unless(work(runner, plan, cases)):
        recorder.record(RobustnessEnded(recorder.now()))


async def _ill_health(cases: Cases) -> str | None:
    try:
        failed = await cases.failing_checks()
    except Inconclusive as why:
        return str(why)
    return next((f"The check '{name}' failed: {answer.detail}" for name, answer in failed.items()), None)


async def _run_cases(runner: Runner, plan: Plan, cases: Cases) -> bool:
    """False if it could not go on to the end."""
    frames, explainer, unset = plan.in_order(), Explainer(runner, plan, cases), 0
    is_calibrated = False
    for number, frame in enumerate(frames, start=1):
        if not is_calibrated and (frame.admin or frame.user):
            is_calibrated = True
            await _calibrate(runner, plan)
        ran = await cases.run(frame, number)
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
