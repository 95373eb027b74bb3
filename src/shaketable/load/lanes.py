"""A lane sends one operation's load on its schedule, whatever the replies do."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing, suppress

from shaketable.load.dials import Dial
from shaketable.load.durability import WriteLog
from shaketable.planning.arguments import NoValue, draw_arguments
from shaketable.planning.arrivals import call_times, lane_random
from shaketable.runner.answers import Answer
from shaketable.runner.operations import Attempt
from shaketable.runner.pool import SessionPool
from shaketable.runner.runner import Runner
from shaketable.system.campaign import Count, Load, Rate, Recording, Request, Timeline
from shaketable.system.errors import InputError
from shaketable.system.units import plural

_FOLLOW_EVERY_S = 0.01
_MOST_OVERRUN_S = 1.0
_LOOK_AGAIN_S = 0.05


class Lane:
    def __init__(
        self,
        runner: Runner,
        load: Load,
        pool: SessionPool | None,
        cycle: tuple[str, int],
        dial: Dial | None,
        writes: WriteLog | None,
    ) -> None:
        self._writes = writes
        self._runner, self._load, self._pool, self._dial = runner, load, pool, dial or Dial()
        self._sending: asyncio.Task[None] | None = None
        self._call_ended = asyncio.Event()
        self._name = load.operation.name
        self._timing = lane_random(runner.seed, *cycle, "arrivals", self._name)
        self._choices = lane_random(runner.seed, *cycle, "arguments", self._name)
        self._numbers = itertools.count()
        self._under_way: dict[int, tuple[Attempt, asyncio.Task[None]]] = {}
        self.slowest_s = 0.0  # Of its good calls.
        self.next_due = float("inf")

    @property
    def in_flight(self) -> int:
        return len(self._under_way)

    def cut_off(self) -> None:
        for attempt, task in self._under_way.values():
            attempt.is_cut_off = True
            task.cancel()

    async def run(self, start: float, duration_s: float) -> None:
        """Returns once the last call has ended."""
        async with asyncio.TaskGroup() as calls:
            self._sending = calls.create_task(self._send_all(calls, start, duration_s))

    def end(self) -> None:
        """Send no more, and let the calls under way finish."""
        if self._sending:
            self._sending.cancel()

    async def _send_all(self, calls: asyncio.TaskGroup, start: float, duration_s: float) -> None:
        schedule = self._load.schedule
        try:
            if self._dial.concurrency is not None:
                await self._keep_busy(calls, start + duration_s)
            elif self._dial.rate is not None:
                await self._keep_rate(calls, start, start + duration_s)
            elif isinstance(schedule, Timeline | Count | Rate):
                times = call_times(schedule, duration_s, self._timing)
                await self._keep_schedule(calls, ((time_s, None) for time_s in times), start, duration_s)
            elif schedule.live:
                await self._follow(calls, schedule, start + duration_s)
            else:
                await self._keep_schedule(calls, schedule.requests(), start, duration_s)
        except (InputError, NoValue) as error:
            self._runner.recorder.remark("doubt", "load-ended", f"The load of '{self._name}' ended early: {error}")
        finally:
            self.next_due = float("inf")

    async def _keep_busy(self, calls: asyncio.TaskGroup, end: float) -> None:
        """The one closed loop: a call is due when another ends."""
        while (now := self._runner.recorder.now()) < end:
            self._call_ended.clear()
            for _ in range((self._dial.concurrency or 0) - self.in_flight):
                self._send(calls, now, None)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._call_ended.wait(), _LOOK_AGAIN_S)

    async def _keep_rate(self, calls: asyncio.TaskGroup, due: float, end: float) -> None:
        """The arrivals of one a second, on a clock that runs as fast as the dial says."""
        schedule, now = self._load.schedule, self._runner.recorder.now
        unit = Rate(1, schedule.arrivals if isinstance(schedule, Rate | Count) else "constant")
        for before, after in itertools.pairwise(itertools.chain([0.0], call_times(unit, float("inf"), self._timing))):
            left = after - before
            while left > 0 and due < end:
                rate = self._dial.rate or 1.0
                step_s = min(left / rate, _LOOK_AGAIN_S)
                left, due = 0 if step_s < _LOOK_AGAIN_S else left - step_s * rate, due + step_s
                self.next_due = due + left / rate
                await asyncio.sleep(max(0, due - now()))
            if due >= end or self._fell_behind(end):
                return
            self._send(calls, due, None)

    def _fell_behind(self, end: float) -> bool:
        recorder = self._runner.recorder
        if recorder.now() > end + _MOST_OVERRUN_S:
            message = f"The tester fell behind, and never sent the last calls of '{self._name}'. Lower the rate."
            recorder.remark("doubt", "saturated", message)
            return True
        return False

    async def _keep_schedule(
        self,
        calls: asyncio.TaskGroup,
        arrivals: Iterator[tuple[float, Request | None]],
        start: float,
        duration_s: float,
    ) -> None:
        recorder = self._runner.recorder
        for time_s, request in arrivals:
            if time_s > duration_s:
                return
            self.next_due = due = start + time_s
            await asyncio.sleep(max(0, due - recorder.now()))
            if self._fell_behind(start + duration_s):
                return
            self._send(calls, due, request)

    async def _follow(self, calls: asyncio.TaskGroup, recording: Recording, end: float) -> None:
        recorder = self._runner.recorder
        with closing(recording.follow()) as follower:
            while (seen := recorder.now()) < end:
                for request in follower.poll():
                    self._send(calls, seen, request)
                await asyncio.sleep(_FOLLOW_EVERY_S)
        if follower.unreadable:
            message = f"'{self._name}' skipped {plural(follower.unreadable, 'line')} of its log that held no request."
            recorder.remark("note", "lines-skipped", message)

    def _send(self, calls: asyncio.TaskGroup, due: float, request: Request | None) -> None:
        operation, runner = self._load.operation, self._runner
        arguments = draw_arguments(operation, runner.campaign.system.state, self._choices)
        unique = {self._writes.described.parameter: self._writes.fresh()} if self._writes else {}
        attempt = Attempt(
            operation,
            next(self._numbers),
            due,
            {**arguments, **(request.arguments if request else {}), **self._dial.arguments, **unique},
            request,
            self._dial.shown,
        )
        if self.in_flight >= max(self._load.max_in_flight, self._dial.concurrency or 0):
            runner.operator.record(attempt, Answer("dropped", "too many calls were in flight (raise `max_in_flight`)"))
            return
        self._under_way[attempt.number] = (attempt, calls.create_task(self._perform(attempt)))

    async def _perform(self, attempt: Attempt) -> None:
        try:
            if await self._runner.operator.perform(attempt, self._pool):
                self.slowest_s = max(self.slowest_s, self._runner.recorder.now() - attempt.due)
        finally:
            del self._under_way[attempt.number]
            self._call_ended.set()
