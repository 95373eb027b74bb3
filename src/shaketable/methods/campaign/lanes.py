"""A lane sends one operation's load on its schedule, whatever the replies do."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing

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


class Lane:
    def __init__(self, runner: Runner, load: Load, pool: SessionPool | None, cycle: tuple[str, int]) -> None:
        self._runner, self._load, self._pool = runner, load, pool
        self._name = load.operation.name
        self._timing = lane_random(runner.seed, *cycle, "arrivals", self._name)
        self._choices = lane_random(runner.seed, *cycle, "arguments", self._name)
        self._numbers = itertools.count()
        self.in_flight = 0
        self.next_due = float("inf")

    async def run(self, start: float, duration_s: float) -> None:
        """Returns once the last call has ended."""
        schedule = self._load.schedule
        async with asyncio.TaskGroup() as calls:
            try:
                if isinstance(schedule, Timeline | Count | Rate):
                    times = call_times(schedule, duration_s, self._timing)
                    await self._keep_schedule(calls, ((time_s, None) for time_s in times), start, duration_s)
                elif schedule.live:
                    await self._follow(calls, schedule, start + duration_s)
                else:
                    await self._keep_schedule(calls, schedule.requests(), start, duration_s)
            except (InputError, NoValue) as error:
                self._runner.recorder.remark("doubt", "load-ended", f"The load of '{self._name}' ended early: {error}")
            self.next_due = float("inf")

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
            if recorder.now() > start + duration_s + _MOST_OVERRUN_S:
                message = f"The tester fell behind, and never sent the last calls of '{self._name}'. Lower the rate."
                recorder.remark("doubt", "saturated", message)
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
        attempt = Attempt(
            operation,
            next(self._numbers),
            due,
            {**arguments, **(request.arguments if request else {})},
            request,
        )
        if self.in_flight >= self._load.max_in_flight:
            runner.operator.record(attempt, Answer("dropped", "too many calls were in flight (raise `max_in_flight`)"))
            return
        self.in_flight += 1
        calls.create_task(self._perform(attempt))

    async def _perform(self, attempt: Attempt) -> None:
        try:
            await self._runner.operator.perform(attempt, self._pool)
        finally:
            self.in_flight -= 1
