"""Runs robustness tests, a walk or a replay on a service, and cleans up whatever ends it."""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from msgspec import structs

from shaketable.core.history.events import Replayed
from shaketable.core.units import plural
from shaketable.engine.runner import Runner
from shaketable.openapi.events import ApiEnded, ApiFailed, ApiUnreached
from shaketable.openapi.findings.proofs import proof_from_text
from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.live.cleaning import remove_all
from shaketable.openapi.live.objects import ObjectUnavailable
from shaketable.openapi.live.sender import LimitReached, Throttled
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.testing.cases import ApiTester, PlannedCase
from shaketable.openapi.testing.edges import EdgeTests
from shaketable.openapi.testing.lifecycle import lifecycle_cases
from shaketable.openapi.testing.planning import ApiPlan, make_api_plan
from shaketable.openapi.testing.rerun import rerun
from shaketable.openapi.testing.server_errors import ServiceDown
from shaketable.openapi.testing.walking import SESSION_STEPS, ApiWalk

_USUAL_REQUESTS_PER_OPERATION = 100
_USUAL_REQUESTS = (2_000, 20_000)
_USUAL_RACE_ATTEMPTS = 12
_USUAL_STEPS = 1_000
_USUAL_MOST_FINDINGS = 10
_WALKS_PER_RESOURCE = 2


async def test_robustness(runner: Runner, service: ApiService, limits: ApiLimits) -> None:
    most_requests = limits.requests
    if not (limits.requests or limits.duration_s or limits.cases):
        fewest, most = _USUAL_REQUESTS
        most_requests = min(max(_USUAL_REQUESTS_PER_OPERATION * len(service.graph.tested), fewest), most)
    tester = ApiTester(runner, service, limits, most_requests)
    tests = _RobustnessTests(tester, make_api_plan(service.api, service.graph, limits))
    await _run(runner, tester, tests.run, tests.cases_left)


async def walk_api(runner: Runner, service: ApiService, limits: ApiLimits) -> None:
    tester = ApiTester(runner, service, limits, limits.requests)
    await _run(runner, tester, partial(_walk, tester))


async def replay_proofs(runner: Runner, service: ApiService, repeats: Sequence[tuple[int, ApiFailed, int]]) -> None:
    tester = ApiTester(runner, service, ApiLimits(), None)
    await _run(runner, tester, partial(_replay, tester, repeats))


async def _run(
    runner: Runner, tester: ApiTester, work: Callable[[], Awaitable[None]], cases_left: Callable[[], int] = lambda: 0
) -> None:
    recorder = runner.recorder

    async def until_a_limit() -> Literal["done", "requests", "duration", "steps", "findings"]:
        try:
            await work()
        except LimitReached as limit:
            return limit.because
        return "done"

    because = None
    try:
        because = await runner.stop.unless(until_a_limit())
    except ServiceDown as why:
        recorder.add_diagnostic("doubt", "unhealthy", str(why))
        return
    except Throttled as why:
        recorder.add_diagnostic("doubt", "throttled", f"The run ended early, because the service throttled it: {why}.")
        return
    finally:
        tester.server_errors.record_the_rest()
        for operation, why_not in tester.learner.unreached.items():
            recorder.record(ApiUnreached(recorder.now(), operation, recorder.detail(why_not)))
    with suppress(Throttled):
        await remove_all(tester.world)
    tester.server_errors.record_the_rest()
    _report_unremovable(tester)
    if because:
        recorder.record(ApiEnded(recorder.now(), because, cases_left()))


def _report_unremovable(tester: ApiTester) -> None:
    creates = Counter(each.request.operation for each in tester.world.ownership.unremovable)
    for operation, count in creates.items():
        message = (
            f"`{operation}` made {plural(count, 'object')} whose id was not found, and which may still be there. "
            f"Look for {tester.world.service.token} in names. Say where the id is under `resources`."
        )
        tester.recorder.add_diagnostic("doubt", "clean-up", message)


async def _learn(tester: ApiTester) -> list[ApiOperation]:
    """Learn how to call the tested operations, and return those that accept a call."""
    tested = list(tester.graph.tested.values())
    await tester.learner.learn(tester.world.roles.with_support(tested))
    made = [each for each in tester.graph.resources.values() if tester.world.maker_of(each)]
    reads = [each.read for each in made if each.read and tester.graph.may_call(each.read)]
    if reads and not any(map(tester.is_reached, reads)):
        why = tester.learner.unreached.get(reads[0].id, "")
        message = f"No object could be read back, so the model was not checked. `{reads[0].id}`: {why}"
        tester.recorder.add_diagnostic("doubt", "unread", message)
    for operation in filter(tester.is_reached, tested):
        tester.record_case(operation, "input", "a valid call")
    return list(filter(tester.is_reached, tested))


async def _run_case(tester: ApiTester, case: PlannedCase) -> None:
    with suppress(ObjectUnavailable):
        await case.run(tester)
    await tester.finish_case()


@dataclass
class _Stream:
    """One kind of case, with its share of the requests. `run_next` returns false when it has no case left."""

    share: float
    run_next: Callable[[], Awaitable[bool]]
    requests: int = 0
    may_start: Callable[[], bool] = field(default=lambda: True)


class _RobustnessTests:
    """Takes turns among the kinds of case, so that a run which is cut off has tried some of each."""

    def __init__(self, tester: ApiTester, plan: ApiPlan) -> None:
        self._tester, self._plan = tester, plan
        phases = list(plan.phases)
        tester.random.shuffle(phases)
        self._states = deque([*plan.lifecycles, *phases])
        self._races = deque(plan.races * (tester.limits.attempts or _USUAL_RACE_ATTEMPTS))
        self._edges = EdgeTests(tester, plan.edges)
        self._walks = _WALKS_PER_RESOURCE * len(plan.lifecycles) if tester.limits.mode == "state" else 0
        self._reached: list[ApiOperation] = []

    def cases_left(self) -> int:
        return len(self._states) + len(set(self._races)) + len(self._edges)

    async def run(self) -> None:
        tester = self._tester
        self._reached = await _learn(tester)
        if not self._reached:
            return
        streams = [
            _Stream(0.45, self._next_edge),
            _Stream(0.30, partial(self._next_of, self._races), may_start=self._have_lifecycles_run),
            _Stream(0.25, partial(self._next_of, self._states)),
            _Stream(0.02, self._next_walk, requests=30),
        ]
        while streams:
            if tester.limits.cases and tester.cases >= tester.limits.cases:
                raise LimitReached("steps")
            ready = [each for each in streams if each.may_start()]
            stream, before = min(ready, key=lambda each: each.requests / each.share), tester.sender.count
            if not await stream.run_next():
                streams.remove(stream)
            stream.requests += tester.sender.count - before

    async def _next_of(self, cases: deque[PlannedCase]) -> bool:
        if not cases:
            return False
        await _run_case(self._tester, cases.popleft())
        return True

    def _have_lifecycles_run(self) -> bool:
        """Races of updates need the fields that the lifecycles find."""
        return len(self._states) <= len(self._plan.phases)

    async def _next_edge(self) -> bool:
        has_run = await self._edges.run_next()
        await self._tester.finish_case()
        return has_run

    async def _next_walk(self) -> bool:
        if not self._walks:
            return False
        self._walks -= 1
        await _walk_once(self._tester, self._reached, SESSION_STEPS)
        return True


async def _walk(tester: ApiTester) -> None:
    limits = tester.limits
    reached = await _learn(tester)
    most_steps = limits.steps or (None if limits.requests or limits.duration_s else _USUAL_STEPS)
    lifecycles = deque(lifecycle_cases(tester.graph))
    while reached:
        if len(tester.triage.causes) >= (limits.max_findings or _USUAL_MOST_FINDINGS):
            raise LimitReached("findings")
        steps = SESSION_STEPS if most_steps is None else min(SESSION_STEPS, most_steps - tester.cases)
        if steps <= 0:
            raise LimitReached("steps")
        before = tester.cases
        if lifecycles:
            await _run_case(tester, lifecycles.popleft())
        else:
            await _walk_once(tester, reached, steps)
            if tester.cases == before and not await _can_still_call(tester, reached):
                raise ServiceDown("The service no longer accepts the calls that make the walk's objects.")


async def _can_still_call(tester: ApiTester, operations: list[ApiOperation]) -> bool:
    for operation in operations:
        with suppress(ObjectUnavailable):
            await tester.learner.prepare(operation, {})
            return True
    return False


async def _walk_once(tester: ApiTester, operations: list[ApiOperation], steps: int) -> None:
    session = ApiWalk(tester, operations)
    for _ in range(steps):
        await session.step()
        await tester.server_errors.take_all()
        if tester.server_errors.has_restarted:
            break
    else:
        await session.finish()
    await tester.finish_case()


async def _replay(tester: ApiTester, repeats: Sequence[tuple[int, ApiFailed, int]]) -> None:
    recorder = tester.recorder
    for number, failed, times in repeats:
        assert failed.proof
        proof = proof_from_text(failed.proof)
        attempts = reproduced = 0
        for tried in range(max(times, proof.tries)):
            if tried >= times and reproduced:
                break
            again = await rerun(tester.world, proof)
            attempts += again.is_conclusive or again.shows_symptoms
            reproduced += again.shows_symptoms
        recorder.record(Replayed(recorder.now(), number, attempts, reproduced))
        if reproduced:
            recorder.record(structs.replace(failed, t=recorder.now(), attempts=attempts, reproduced=reproduced))
        elif not attempts:
            message = f"Finding {number} was not repeated, because the objects that it needs could not be made."
            recorder.add_diagnostic("doubt", "not-repeated", message)
