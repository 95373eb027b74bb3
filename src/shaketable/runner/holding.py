"""Holds one fault under a lease: write, arm, inject, wait, undo, and see the service back.

A task that holds a fault is never cancelled. It watches for a stop, and always goes on to the undo.
"""

import asyncio
import itertools
import shutil
from collections import defaultdict

from shaketable.faults.lease import Lease
from shaketable.faults.ledger import Entry
from shaketable.history.events import (
    FaultEnded,
    FaultHeld,
    FaultMissed,
    FaultStarted,
    FaultStuck,
    ServiceReady,
)
from shaketable.runner.recorder import Recorder
from shaketable.runner.services import Services
from shaketable.runner.stopping import Stop
from shaketable.system.campaign import FaultPlan
from shaketable.system.units import show_duration

_UNDO_ATTEMPTS = 3
_QUICK_FAILURE_S = 2.0


class FaultHolder:
    def __init__(self, entry: Entry, services: Services, recorder: Recorder, stop: Stop) -> None:
        self._entry, self._services, self._recorder, self._stop = entry, services, recorder, stop
        self._numbers = itertools.count(1)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.held = 0
        self.injecting = 0
        self.in_place = 0  # From the injection until its service is back.
        self.stuck: set[str] = set()

    async def hold(self, plan: FaultPlan, *, due: float, latest: float) -> bool:
        """Inject at `due` or when the victim is free, and undo by `latest`. False if its turn never came."""
        async with self._turns[plan.victim]:
            if self._stop.requested or self._recorder.now() >= latest:
                return False
            number = next(self._numbers)
            scripts = plan.kind.scripts(self._services.target(plan.service))
            try:
                lease = await asyncio.to_thread(self._entry.write_lease, number, plan.name, scripts, plan.lasts_s)
            except OSError as error:
                self._recorder.record(FaultStarted(self._recorder.now(), number, plan.name, due, plan.lasts_s))
                self._missed(number, f"its lease could not be written: {error.strerror}")
                return True
            self.in_place += 1
            try:
                await self._under_lease(plan, lease, number, due, latest, can_end_itself=scripts.over is not None)
            finally:
                self.in_place -= 1
            return True

    async def _under_lease(
        self, plan: FaultPlan, lease: Lease, number: int, due: float, latest: float, *, can_end_itself: bool
    ) -> None:
        held = ended_itself = False
        if plan.service and plan.kind.ends_service:
            self._services.meant_to_be_down.add(plan.service)
        try:
            held = await self._inject(plan, lease, number, due)
            if held:
                ended_itself = await self._last(plan, lease, number, latest, can_end_itself)
        finally:
            healed = await self._undo(lease, number)
        problem = await self._revive(plan) if held and healed else None
        self._services.meant_to_be_down.discard(plan.service or "")
        if held and healed:
            if not ended_itself:
                self._recorder.record(FaultEnded(self._recorder.now(), number, "shaketable"))
            await self._see_it_back(plan, number, problem)

    async def _inject(self, plan: FaultPlan, lease: Lease, number: int, due: float) -> bool:
        problem = await lease.arm()
        if not await self._stop.sleep(due - self._recorder.now()):
            return False
        self._recorder.record(FaultStarted(self._recorder.now(), number, plan.name, round(due, 6), plan.lasts_s))
        if problem is None:
            self.injecting += 1
            injecting = asyncio.create_task(lease.inject())
            await self._stop.wait_for(injecting)
            if not injecting.done():
                await lease.undo()  # It cuts short an injection that hangs.
            problem = await injecting
            self.injecting -= 1
        if problem:
            self._missed(number, problem)
            return False
        self.held += 1
        self._recorder.record(FaultHeld(self._recorder.now(), number, plan.kind.confirmed))
        return True

    def _missed(self, number: int, reason: str) -> None:
        self._recorder.record(FaultMissed(self._recorder.now(), number, self._recorder.message(reason)))

    async def _last(self, plan: FaultPlan, lease: Lease, number: int, latest: float, can_end_itself: bool) -> bool:
        """Wait out the fault. True if the system ended it first."""
        supervised, now = plan.kind.supervised, self._recorder.now
        ends = now() + plan.lasts_s if supervised else min(now() + plan.lasts_s, latest)
        poll_s = 0.02 if supervised else 0.25 if can_end_itself else plan.lasts_s
        while await self._stop.sleep(min(poll_s, ends - now())):
            last_look = now() >= ends
            if can_end_itself and await lease.is_over():
                self._recorder.record(FaultEnded(now(), number, "supervisor"))
                return True
            if last_look:
                if supervised:
                    message = f"After '{plan.name}', no supervisor restarted it within {show_duration(plan.lasts_s)}."
                    self._recorder.remark("finding", "not-restarted", message)
                break
        return False

    async def _undo(self, lease: Lease, number: int) -> bool:
        give_up = self._recorder.now() + _QUICK_FAILURE_S
        for attempt in range(1, _UNDO_ATTEMPTS + 1):
            problem = await lease.undo()
            if problem is None:
                shutil.rmtree(lease.folder, ignore_errors=True)
                return True
            if attempt == _UNDO_ATTEMPTS or self._recorder.now() > give_up:
                message = self._recorder.message(lease.stuck_message(problem))
                self._recorder.record(FaultStuck(self._recorder.now(), number, message))
                break
            await asyncio.sleep(0.2)
        self.stuck.add(lease.folder.name)
        self._stop.request()
        return False

    async def _revive(self, plan: FaultPlan) -> str | None:
        if plan.service and plan.kind.ends_service and not self._stop.requested:
            return await self._services.revive(plan.service)
        return None

    async def _see_it_back(self, plan: FaultPlan, number: int, problem: str | None) -> None:
        if plan.service is None:
            return
        problem = problem or await self._stop.unless(self._services.wait_until_ready(plan.service))
        if problem:
            self._recorder.remark("finding", "not-recovered", f"It did not recover from '{plan.name}'. {problem}")
            self._stop.request()
        elif not self._stop.requested:
            self._recorder.record(ServiceReady(self._recorder.now(), plan.service, number))
