"""Opens the sessions that a workload needs, and checks the system's health before and after the load."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from shaketable.core.description.campaign import Count, FixedTimes, Load
from shaketable.core.description.operations import Operation
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.environments import call_on_a_thread
from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner
from shaketable.engine.workload.checks import failed_checks
from shaketable.engine.workload.control_input import ControlInput
from shaketable.engine.workload.generator import LoadGenerator
from shaketable.engine.workload.observers import NO_OBSERVERS, NotObservable, Observers

ENDLESS_S = 366 * 86_400.0
_LAST_CALLS_S = 10.5
_DEFAULT_SESSIONS = 8
_THREADS_WITHOUT_SESSIONS = 64


class Workload:
    """The session pools of a set of operations. It makes their load generators for each cycle."""

    def __init__(
        self,
        runner: Runner,
        operations: Iterable[Operation],
        *,
        concurrency: int = 0,
        sessions: int | None = None,
        observers: Observers = NO_OBSERVERS,
        among: int = 1,
        loads: Iterable[Load] = (),
    ) -> None:
        """The sessions are divided `among` this many workers. No pool gets more sessions than `loads` has calls.

        `concurrency` is the most calls in flight that a controller may ask for.
        """
        self._runner, self._observers, campaign = runner, observers, runner.campaign
        usual = _DEFAULT_SESSIONS if campaign.system.session else _THREADS_WITHOUT_SESSIONS
        size = math.ceil((sessions or campaign.sessions or max(usual, concurrency)) / among)
        # Operations of the same phase share a pool, whose sessions have been through the earlier phases.
        counts = {load.operation.name: _most_calls(load, size) for load in loads}
        wanted: Counter[tuple[str, ...]] = Counter()
        self._operations = list(operations)
        for operation in self._operations:
            if self._needs_pool(operation):
                wanted[campaign.system.phases_before(operation)] += counts.get(operation.name, size)
        self._pools = {phases: runner.pool(phases, min(size, count), logs_in=False) for phases, count in wanted.items()}

    def pool(self, operation: Operation) -> SessionPool | None:
        phases = self._runner.campaign.system.phases_before(operation)
        return self._pools[phases] if self._needs_pool(operation) else None

    def _needs_pool(self, operation: Operation) -> bool:
        return operation.call_spec.action.needs_session and not self._observers.performer_for(operation.name)

    async def open_sessions_for(self, operation: Operation) -> None:
        """Opens one session for an operation that has none here, because workers carried its load."""
        phases = self._runner.campaign.system.phases_before(operation)
        if self._needs_pool(operation) and phases not in self._pools:
            self._pools[phases] = self._runner.pool(phases, 1, logs_in=False)
            await self._pools[phases].fill()

    def generators(
        self,
        loads: Iterable[Load],
        label: tuple[str, int],
        control_inputs: defaultdict[str, ControlInput] | None = None,
    ) -> list[LoadGenerator]:
        """Make a generator for each load. A controller changes them through `control_inputs`, by operation."""
        generators = []
        for load in loads:
            name = load.operation.name
            control_input = ControlInput() if control_inputs is None else control_inputs[name]
            steered = replace(load, operation=control_input.with_variables(load.operation))
            unique, performer = self._observers.unique_arguments_for(name), self._observers.performer_for(name)
            generators.append(
                LoadGenerator(self._runner, steered, self.pool(load.operation), label, control_input, unique, performer)
            )
        return generators

    async def prepare(self) -> None:
        """Open the sessions and check the system's health. Raises RunError if the load cannot start."""
        absent = await self._runner.services.first_absent()
        if absent:
            raise RunError(absent)
        await self._runner.invoker.begin_cycle(self._operations)
        for pool in self._pools.values():
            problem = await pool.fill()
            if problem:
                raise RunError(f"Before any load, {problem}")
        failed = await failed_checks(self._runner, self._pools.values())
        if failed:
            name, answer = next(iter(failed.items()))
            raise RunError(f"The check '{name}' failed: {self._runner.recorder.detail(answer.detail or '')}")
        try:
            await self._observers.before_cycle()
        except NotObservable as error:
            raise RunError(str(error)) from None

    async def confirm_health(self, after: str, level: Literal["doubt", "finding"] = "finding") -> None:
        """Stops the run unless the services are ready and the checks pass. `level` is for an unready service."""
        runner, recorder = self._runner, self._runner.recorder
        problem = await runner.services.first_unready()
        if problem:
            recorder.add_diagnostic(
                level, "not-recovered", f"The system was unhealthy at the end of {after}. {problem}"
            )
            runner.stop.request(final=False)
            return
        if environment := runner.campaign.system.environment:
            await call_on_a_thread(environment.examine_again)
        await self._observers.after_cycle()
        failed = await failed_checks(runner, self._pools.values())
        for name, answer in failed.items():
            detail = recorder.detail(answer.detail or "")
            if answer.outcome in ("unknown", "dropped"):
                recorder.add_diagnostic("doubt", "check", f"The check '{name}' gave no answer after {after}: {detail}")
            else:
                recorder.add_diagnostic("finding", "check", f"The check '{name}' failed after {after}: {detail}")
        if failed:
            runner.stop.request(final=False)

    async def close(self) -> None:
        await self._observers.close_cycle()
        await self._runner.close_pools(self._pools.values())


def _most_calls(load: Load, otherwise: int) -> int:
    if isinstance(load.schedule, FixedTimes):
        return len(load.schedule.times_s)
    return load.schedule.count if isinstance(load.schedule, Count) else otherwise


async def send(
    generators: Sequence[LoadGenerator], start: float, duration_s: float, until: asyncio.Event | None = None
) -> None:
    """Run the generators until the time is up or `until` is set, and then wait for their last calls."""
    async with asyncio.TaskGroup() as group:
        for generator in generators:
            group.create_task(generator.run(start, duration_s))
        try:
            await asyncio.wait_for((until or asyncio.Event()).wait(), duration_s)
        except TimeoutError:
            return
        for generator in generators:
            generator.end()


async def cut_off_if_hung(generator: LoadGenerator, duration_s: float) -> None:
    """After the cycle, cut off calls that take far longer than the others did, rather than wait for their timeout."""
    await asyncio.sleep(duration_s)
    await asyncio.sleep(max(_LAST_CALLS_S, 3 * generator.slowest_s))
    generator.cut_off()
