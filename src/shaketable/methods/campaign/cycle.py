"""Runs the cycles of a fault campaign.

Each one confirms health, loads the system, injects, heals, and confirms health again.
"""

import asyncio
import math
from contextlib import nullcontext
from typing import TYPE_CHECKING

from shaketable.checkers.logs.watch import LogWatch
from shaketable.checkers.outages.aborts import AbortWatch
from shaketable.checkers.regression.events import BaselineNamed, Sample
from shaketable.checkers.running import start_checkers
from shaketable.control.options import StressOptions, highest_concurrency
from shaketable.control.steered import steady_loads
from shaketable.core.description.campaign import FaultPlan, Rate, Scenario
from shaketable.core.history.events import CycleEnded, CycleStarted
from shaketable.engine.errors import RunError, error_of
from shaketable.engine.recorder import Listener
from shaketable.engine.runner import Runner
from shaketable.engine.workers.pool import WorkerPool
from shaketable.engine.workload.arrivals import fault_times, random_stream
from shaketable.engine.workload.observers import Observers
from shaketable.engine.workload.shards import SpreadLoad
from shaketable.engine.workload.workload import ENDLESS_S, Workload, cut_off_if_hung, send
from shaketable.methods.campaign.cleaner import clean, ill_health
from shaketable.methods.campaign.final_calls import FinalCalls
from shaketable.methods.campaign.health import HealthGate
from shaketable.methods.campaign.heartbeats import listen
from shaketable.methods.campaign.recovering import RecoveryWatch

if TYPE_CHECKING:
    from shaketable.control.feedback import Feedback

# Time to look at the system's health and arm the lease, so that the injection itself is punctual.
_PREPARATION_S = 0.2
_REPLICA_PREPARATION_S = 1.0  # Its platform must first be asked which container it is now.


async def run_campaign(
    runner: Runner,
    baseline: list[Sample] | None = None,
    worker_pool: WorkerPool | None = None,
    *,
    is_followed: bool = False,
) -> None:
    """Start the system, and run every cycle of every scenario with a clean-up after each.

    With `is_followed`, the last cycle is cleaned up as if another came after it.
    """
    if baseline is not None:
        runner.recorder.record(BaselineNamed(runner.recorder.now(), baseline))
    observers = start_checkers(runner, "run")
    logs = LogWatch(runner)
    runner.caller.open_clients()
    options = StressOptions.of(runner.campaign)
    feedback = _feedback(runner) if options.holds else None
    try:
        try:
            await runner.stop.unless(runner.start())
            if feedback:
                await runner.stop.unless(feedback.begin())
        except RunError as error:
            _unhealthy(runner, str(error))
        cycles = [(each, number) for each in runner.campaign.scenarios for number in range(1, each.cycles + 1)]
        for done, (scenario, number) in enumerate(cycles, 1):
            if runner.stop.requested:
                return
            await _Cycle(runner, scenario, number, feedback, observers, worker_pool).run(logs)
            if runner.stop.requested and (is_followed or done < len(cycles)) and runner.stop.resume():
                await _go_on_if_healthy(runner, observers)
            else:
                await clean(runner, observers)
    finally:
        observers.finish()
        if feedback:
            await feedback.close()


async def _go_on_if_healthy(runner: Runner, observers: Observers) -> None:
    """After a cycle that left the system unhealthy: restart what died, clean up, and stop unless that helped."""
    error = await error_of(runner.stop.unless(runner.services.revive_dead()))
    if error:
        runner.stop.request()
    await clean(runner, observers)
    problem = str(error) if error else await runner.stop.unless(ill_health(runner))
    if problem:
        runner.recorder.add_diagnostic("note", "skipped", f"The system did not become healthy again. {problem}")
        runner.stop.request()


def _feedback(runner: Runner) -> "Feedback":
    from shaketable.control.feedback import Feedback  # Late: it loads NumPy.

    return Feedback(runner, StressOptions.of(runner.campaign).inputs, by_case=False)


def _unhealthy(runner: Runner, problem: str) -> None:
    """Stop the run as inconclusive, unless it is already stopping."""
    if not runner.stop.requested:
        runner.stop.request()
        message = f"The system was unhealthy before the first fault. {problem}"
        for advice in {platform.advice for platform in runner.fleet.replicas.platforms.values()} - {""}:
            message = f"{message.rstrip('.')}. {advice}"
        runner.recorder.add_diagnostic("doubt", "unhealthy", message)


class _Cycle:
    """One cycle of one scenario. It is used once."""

    def __init__(
        self,
        runner: Runner,
        scenario: Scenario,
        number: int,
        feedback: "Feedback | None",
        observers: Observers,
        worker_pool: WorkerPool | None,
    ) -> None:
        self._runner, self._scenario, self._number, self._feedback = runner, scenario, number, feedback
        inputs = StressOptions.of(runner.campaign).inputs
        steered = {each.operation for each in inputs}
        # Workers are told the length of a cycle beforehand, and one that waits for recovery has none.
        workers = worker_pool.living if worker_pool and not scenario.recover_within_s else []
        self._spread = SpreadLoad(runner, workers, scenario, number, observers, steered)
        own = [load for load in scenario.loads if load not in self._spread.loads]
        operations = [load.operation for load in (scenario.loads if feedback else own)]  # Settling needs them all.
        self._workload = Workload(
            runner,
            operations,
            concurrency=highest_concurrency(inputs),
            observers=observers,
            loads=() if feedback else own,
        )
        self._generators = self._workload.generators(
            own, (scenario.name, number), feedback.control_inputs.by_operation if feedback else None
        )
        self._at_a_rate = [
            generator for generator, load in zip(self._generators, own, strict=True) if isinstance(load.schedule, Rate)
        ]
        self._gate = HealthGate(runner, [*self._generators, self._spread])
        if worker_pool and worker_pool.living:
            for load in own:
                why = "a controller steers it or a log gives it" if workers else "the scenario has `recover_within`"
                message = f"The load of '{load.operation.name}' was not spread, since {why}."
                runner.recorder.add_diagnostic("note", "not-spread", message)
        self._gate_passed: asyncio.Task[None] | None = None
        self._injected_before = runner.faults.injected
        self._service_exited = False

    async def run(self, logs: LogWatch) -> None:
        runner = self._runner
        try:
            try:
                await runner.stop.unless(self._prepare())
            except RunError as error:
                _unhealthy(runner, str(error))
            if not runner.stop.requested:
                async with logs.following() if self._scenario.faults else nullcontext():
                    await self._measure()
        finally:
            await asyncio.gather(self._workload.close(), self._spread.close())

    async def _prepare(self) -> None:
        """Open the sessions, run the checks and settle the holds. Raises RunError."""
        await self._workload.prepare()
        await self._spread.prepare()
        await self._settle()

    async def _settle(self) -> None:
        """Bring the holds to their setpoints, before the cycle's clock starts."""
        feedback, level, over = self._feedback, self._scenario.level, asyncio.Event()
        if feedback is None:
            return
        generators = self._workload.generators(
            steady_loads(self._scenario), (self._scenario.name, 0), feedback.control_inputs.by_operation
        )
        async with asyncio.TaskGroup() as group:
            ticking = group.create_task(feedback.tick(feedback.every_s))
            group.create_task(send(generators, self._runner.recorder.now(), ENDLESS_S, over))
            is_settled = await feedback.settle(level.index if level else 0)
            over.set()
            ticking.cancel()
        if not is_settled:
            raise RunError(f"It did not settle with {level.name}." if level else "It did not settle at its setpoints.")

    async def _measure(self) -> None:
        """Send the load and inject the faults, then make any final calls and confirm health."""
        runner, recorder = self._runner, self._runner.recorder
        start = await self._spread.begin()
        runner.faults.picker.forget()
        watches = [AbortWatch(runner, condition, start) for condition in runner.campaign.aborts]
        final_calls = FinalCalls(runner)
        listeners: list[Listener] = [self._gate, final_calls, *watches] if self._scenario.faults else [*watches]
        recorder.record(CycleStarted(start, self._scenario.name, self._number))
        with runner.services.exits.subscribed(self._on_exit):
            with recorder.listeners.subscribed(*listeners):
                loaded_until = await self._load_and_inject(start, watches)
            if untried := final_calls.untried(self._scenario.loads):
                label = (f"{self._scenario.name}, final calls", self._number)
                await runner.stop.unless(final_calls.make(self._workload, untried, label))
            complete = not runner.stop.requested
            await runner.stop.unless(self._confirm_health())
        recorder.record(CycleEnded(recorder.now(), loaded_until, complete))

    async def _load_and_inject(self, start: float, watches: list[AbortWatch]) -> float:
        """Send the load and inject the faults. Returns the time at which the load ended."""
        runner, within_s = self._runner, self._scenario.recover_within_s
        async with asyncio.TaskGroup() as group:
            polls = [group.create_task(watch.poll()) for watch in watches]
            if self._feedback:
                polls.append(group.create_task(self._feedback.tick(self._feedback.every_s)))
            polls += [group.create_task(listen(runner, *each)) for each in runner.campaign.heartbeats.items()]
            loaded_until = await (self._until_recovered(start, within_s) if within_s else self._for_the_duration(start))
            for poll in polls:
                poll.cancel()
        return loaded_until

    async def _for_the_duration(self, start: float) -> float:
        runner, duration_s = self._runner, self._scenario.duration_s
        async with asyncio.TaskGroup() as group:
            timed = self._generators if self._scenario.is_timed else []
            cut_offs = [group.create_task(cut_off_if_hung(generator, duration_s)) for generator in timed]
            faults = [
                group.create_task(self._inject(plan, start, start + duration_s)) for plan in self._scenario.faults
            ]
            await runner.stop.unless(send(self._generators, start, duration_s))
            loaded_until = min(runner.recorder.now(), start + duration_s)
            await asyncio.gather(self._spread.sent(), *faults)
            for cut_off in cut_offs:
                cut_off.cancel()
        return loaded_until

    async def _until_recovered(self, start: float, within_s: float) -> float:
        """Keep the loads that have a rate going past the duration, until the system has recovered from every fault."""
        runner, duration_s = self._runner, self._scenario.duration_s
        recovery, over = RecoveryWatch(runner, self._scenario), asyncio.Event()
        others = [generator for generator in self._generators if generator not in self._at_a_rate]
        with runner.recorder.listeners.subscribed(recovery):
            async with asyncio.TaskGroup() as group:
                sending = [
                    group.create_task(runner.stop.unless(send(self._at_a_rate, start, ENDLESS_S, over))),
                    group.create_task(runner.stop.unless(send(others, start, duration_s))),
                ]
                faults = [group.create_task(self._inject(plan, start, math.inf)) for plan in self._scenario.faults]
                await asyncio.gather(runner.stop.sleep(start + duration_s - runner.recorder.now()), *faults)
                if not self._service_exited:
                    await recovery.wait(within_s)
                over.set()
                loaded_until = runner.recorder.now()
                cut_offs = [group.create_task(cut_off_if_hung(generator, 0)) for generator in self._generators]
                await asyncio.gather(*sending)
                for cut_off in cut_offs:
                    cut_off.cancel()
        return loaded_until

    async def _inject(self, plan: FaultPlan, start: float, end: float) -> None:
        """Inject one fault at each of its times. The first injection of the cycle waits for the health gate."""
        runner = self._runner
        random = random_stream(runner.seed, self._scenario.name, self._number, "fault", plan.name)
        victims = random_stream(runner.seed, self._scenario.name, self._number, "victims", plan.name)
        for time_s in fault_times(plan, self._scenario.duration_s, random):
            is_on_replica = any(host in runner.fleet.replicas for host in plan.hosts)
            preparation_s = _REPLICA_PREPARATION_S if is_on_replica else _PREPARATION_S
            if not await runner.stop.sleep(max(0.001, start + time_s - preparation_s - runner.recorder.now())):
                return
            self._gate_passed = self._gate_passed or asyncio.create_task(self._pass_gate())
            await self._gate_passed
            had_its_turn = await runner.inject_and_undo(plan, due=start + time_s, latest=end, random=victims)
            if not had_its_turn and not runner.stop.requested:
                message = f"The cycle ended before '{plan.name}' had its turn. Raise `duration`."
                runner.recorder.add_diagnostic("doubt", "fault-skipped", message)
                return

    async def _pass_gate(self) -> None:
        if problem := await self._runner.stop.unless(self._gate.problem()):
            _unhealthy(self._runner, problem)

    @property
    def _before_first_fault(self) -> bool:
        return bool(self._scenario.faults) and self._runner.faults.injected == self._injected_before

    def _on_exit(self, name: str, how: str) -> None:
        self._service_exited = True
        message = f"The service '{name}' ended by itself: {how}"
        if self._before_first_fault and not self._runner.faults.injecting:
            _unhealthy(self._runner, message)
        elif not self._runner.stop.requested:
            self._runner.recorder.add_diagnostic("finding", "service-exited", message)

    async def _confirm_health(self) -> None:
        if self._service_exited:
            self._runner.stop.request(final=False)
        else:
            await self._workload.confirm_health("the cycle", "doubt" if self._before_first_fault else "finding")
            await self._spread.confirm_health()
