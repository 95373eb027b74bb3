"""One cycle of a scenario: confirm health, load the system, inject, heal, and confirm health again."""

import asyncio
from typing import Literal

from shaketable.history.events import CycleEnded, CycleStarted
from shaketable.methods.campaign.aborts import AbortWatch
from shaketable.methods.campaign.checks import failed_checks
from shaketable.methods.campaign.health import HealthGate
from shaketable.methods.campaign.lanes import Lane
from shaketable.planning.arrivals import fault_times, lane_random
from shaketable.runner.pool import SessionPool
from shaketable.runner.recorder import Listener
from shaketable.runner.runner import Runner
from shaketable.system.actions import needs_session
from shaketable.system.campaign import FaultPlan, Load, Scenario

# Time to look at the system's health and arm the lease, so that the injection itself is punctual.
_PREPARATION_S = 0.2
_DEFAULT_SESSIONS = 8
_THREADS_WITHOUT_SESSIONS = 64
_HURRIED_CLEAN_UP_S = 10.0


async def run_campaign(runner: Runner) -> None:
    runner.caller.prepare_http()
    if problem := await runner.stop.unless(runner.services.start_all()):
        _unhealthy(runner, problem)
    for scenario in runner.campaign.scenarios:
        for number in range(1, scenario.cycles + 1):
            if runner.stop.requested:
                return
            await _Cycle(runner, scenario, number).run()


def _unhealthy(runner: Runner, problem: str) -> None:
    if not runner.stop.requested:
        runner.stop.request()
        runner.recorder.remark("doubt", "unhealthy", f"The system was unhealthy before the first fault. {problem}")


class _Cycle:
    def __init__(self, runner: Runner, scenario: Scenario, number: int) -> None:
        self._runner, self._scenario, self._number = runner, scenario, number
        self._pools: dict[tuple[str, ...], SessionPool] = {}
        self._lanes = [Lane(runner, load, self._pool(load), (scenario.name, number)) for load in scenario.loads]
        self._gate = HealthGate(runner, self._lanes)
        self._gate_passed: asyncio.Task[None] | None = None
        self._held_before = runner.faults.held
        self._service_exited = False

    async def run(self) -> None:
        runner = self._runner
        try:
            if problem := await runner.stop.unless(self._prepare()):
                _unhealthy(runner, problem)
            if not runner.stop.requested:
                await self._measure()
        finally:
            await asyncio.gather(*(self._close(pool) for pool in self._pools.values()))

    def _pool(self, load: Load) -> SessionPool | None:
        """Operations of the same phase share a pool, whose sessions have been through the earlier phases."""
        campaign = self._runner.campaign
        if not needs_session(load.operation.probe.action):
            return None
        phases = campaign.system.phases_before(load.operation)
        if phases not in self._pools:
            default = _DEFAULT_SESSIONS if campaign.system.session else _THREADS_WITHOUT_SESSIONS
            self._pools[phases] = self._runner.pool(phases, campaign.sessions or default)
        return self._pools[phases]

    async def _close(self, pool: SessionPool) -> None:
        await (pool.close(_HURRIED_CLEAN_UP_S) if self._runner.stop.requested else pool.close())
        if pool.clean_up_error:
            self._runner.recorder.remark("note", "clean-up", f"A session's clean-up failed: {pool.clean_up_error}")

    async def _prepare(self) -> str | None:
        if absent := await self._runner.services.first_absent():
            return absent
        for pool in self._pools.values():
            if problem := await pool.fill():
                return f"Before any load, {problem}"
        for name, answer in (await failed_checks(self._runner, self._pools.values())).items():
            return f"The check '{name}' failed: {self._runner.recorder.detail(answer.detail or '')}"
        return None

    async def _measure(self) -> None:
        runner, recorder = self._runner, self._runner.recorder
        start = recorder.now()
        end = start + self._scenario.duration_s
        watches = [AbortWatch(runner, condition, start) for condition in runner.campaign.aborts]
        listeners: list[Listener] = [self._gate, *watches]
        recorder.record(CycleStarted(start, self._scenario.name, self._number))
        recorder.listeners += listeners
        runner.services.on_exit = self._on_exit
        async with asyncio.TaskGroup() as group:
            polls = [group.create_task(watch.poll()) for watch in watches]
            faults = [group.create_task(self._inject(plan, start, end)) for plan in self._scenario.faults]
            await runner.stop.unless(self._load(start))
            loaded_until = min(recorder.now(), end)
            await asyncio.gather(*faults)
            for poll in polls:
                poll.cancel()
        recorder.listeners = [listener for listener in recorder.listeners if listener not in listeners]
        complete = not runner.stop.requested
        await runner.stop.unless(self._confirm_health())
        runner.services.on_exit = lambda name, how: None
        recorder.record(CycleEnded(recorder.now(), loaded_until, complete))

    async def _load(self, start: float) -> None:
        async with asyncio.TaskGroup() as group:
            for lane in self._lanes:
                group.create_task(lane.run(start, self._scenario.duration_s))
            await asyncio.sleep(self._scenario.duration_s)

    async def _inject(self, plan: FaultPlan, start: float, end: float) -> None:
        runner = self._runner
        random = lane_random(runner.seed, self._scenario.name, self._number, "fault", plan.name)
        for time_s in fault_times(plan, self._scenario.duration_s, random):
            if not await runner.stop.sleep(max(0.001, start + time_s - _PREPARATION_S - runner.recorder.now())):
                return
            self._gate_passed = self._gate_passed or asyncio.create_task(self._pass_gate())
            await self._gate_passed
            if not await runner.hold(plan, due=start + time_s, latest=end) and not runner.stop.requested:
                message = f"The cycle ended before '{plan.name}' had its turn. Raise `duration`."
                runner.recorder.remark("doubt", "fault-skipped", message)
                return

    async def _pass_gate(self) -> None:
        if problem := await self._runner.stop.unless(self._gate.problem()):
            _unhealthy(self._runner, problem)

    @property
    def _before_first_fault(self) -> bool:
        return bool(self._scenario.faults) and self._runner.faults.held == self._held_before

    def _on_exit(self, name: str, how: str) -> None:
        self._service_exited = True
        message = f"The service '{name}' ended by itself: {how}"
        if self._before_first_fault and not self._runner.faults.injecting:
            _unhealthy(self._runner, message)
        elif not self._runner.stop.requested:
            self._runner.recorder.remark("finding", "service-exited", message)

    async def _confirm_health(self) -> None:
        runner, recorder = self._runner, self._runner.recorder
        if self._service_exited:
            runner.stop.request()
            return
        if problem := await runner.services.first_unready():
            level: Literal["doubt", "finding"] = "doubt" if self._before_first_fault else "finding"
            recorder.remark(level, "not-recovered", f"The system was unhealthy at the end of the cycle. {problem}")
            runner.stop.request()
            return
        failed = await failed_checks(runner, self._pools.values())
        for name, answer in failed.items():
            detail = recorder.detail(answer.detail or "")
            if answer.outcome in ("unknown", "dropped"):
                recorder.remark("doubt", "check", f"The check '{name}' gave no answer after the cycle: {detail}")
            else:
                recorder.remark("finding", "check", f"The check '{name}' failed after the cycle: {detail}")
        if failed:
            runner.stop.request()
