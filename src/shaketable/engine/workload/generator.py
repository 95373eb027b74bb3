"""Sends one operation's calls on their schedule, without waiting for the replies."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from shaketable.core.description.arguments import NoValue, draw_arguments
from shaketable.core.description.campaign import Count, FixedTimes, Load, LoggedRequest, Rate, Recording
from shaketable.core.errors import InputError
from shaketable.core.units import plural
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.clients import InFlight
from shaketable.engine.calls.invoker import Attempt
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.runner import Runner
from shaketable.engine.workload.arrivals import call_times, random_stream
from shaketable.engine.workload.control_input import ControlInput
from shaketable.engine.workload.observers import Performer, UniqueArguments
from shaketable.engine.workload.pacing import pace

_FOLLOW_EVERY_S = 0.01
_MOST_OVERRUN_S = 1.0
_LOOK_AGAIN_S = 0.05
# Calls that are due go out together, but no more than this before the loop reads replies and heals.
_MOST_AT_ONCE = 32
# To wake for a call costs more than the call. So a load this fast wakes this late, and sends what is due by then.
_FAST_PER_S = 5000
_GATHER_S = 0.001
_TOO_MANY = Answer("dropped", "too many calls were in flight (raise `max_in_flight`)")


class LoadGenerator:
    """Sends the load of one operation for one cycle.

    The load is open-loop: a slow system gets its calls on time all the same, so its latency is not hidden. `_send` and
    `_ended` run for every call, so they avoid a task where the protocol allows it, and read the clock seldom.
    """

    def __init__(
        self,
        runner: Runner,
        load: Load,
        pool: SessionPool | None,
        cycle: tuple[str, int],
        control_input: ControlInput | None,
        unique_arguments: UniqueArguments | None,
        performer: Performer | None,
    ) -> None:
        self._is_supplied = performer is not None
        self._performer = performer or partial(runner.invoker.perform, pool=pool)
        self._unique_arguments = unique_arguments
        self._runner, self._load, self._control_input = runner, load, control_input or ControlInput()
        self._sending: asyncio.Task[None] | None = None
        self._call_ended = asyncio.Event()
        self._name = load.operation.name
        self._timing = random_stream(runner.seed, *cycle, "arrivals", self._name)
        self._choices = random_stream(runner.seed, *cycle, "arguments", self._name)
        self._numbers = itertools.count()
        self._in_flight: dict[int, tuple[Attempt, InFlight]] = {}
        call_spec = load.operation.call_spec
        self._client = runner.caller.client(call_spec.action.protocol).for_load(
            call_spec, random_stream(runner.seed, *cycle, "connections", self._name)
        )
        self._start = None if pool or performer else runner.invoker.starter(load.operation, self._client, self._ended)
        self._defect: Exception | None = None
        self._at_once = 0
        self.slowest_s = 0.0  # The latency of the slowest call that was ok.
        self.next_due = float("inf")

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    def cut_off(self) -> None:
        """Cancel the calls in flight, and record them as `unknown`."""
        for attempt, call in list(self._in_flight.values()):
            attempt.is_cut_off = True
            call.cancel()

    async def run(self, start: float, duration_s: float) -> None:
        """Send the load from the time `start`, and return once the last call has ended."""
        try:
            async with asyncio.TaskGroup() as calls:
                self._sending = calls.create_task(self._send_all(calls, start, duration_s))
            while self._start and self._in_flight and not self._defect:
                self._call_ended.clear()
                await self._call_ended.wait()
        finally:
            for _, call in list(self._in_flight.values()):
                call.cancel()
        if self._defect:
            raise self._defect

    def end(self) -> None:
        """Send no more, and let the calls in flight finish."""
        if self._sending:
            self._sending.cancel()

    async def _send_all(self, calls: asyncio.TaskGroup, start: float, duration_s: float) -> None:
        schedule, now = self._load.schedule, self._runner.recorder.now
        try:
            if self._control_input.concurrency is not None:
                await self._keep_concurrency(calls, start + duration_s)
            elif self._control_input.rate is not None:
                await pace(self._at_changing_rate(calls, start, start + duration_s), now)
            elif isinstance(schedule, FixedTimes | Count | Rate):
                arrivals = zip(call_times(schedule, duration_s, self._timing), itertools.repeat(None))
                gather_s = _GATHER_S if _is_fast(schedule, duration_s) else 0.0
                await pace(self._on_schedule(calls, arrivals, start, duration_s, gather_s), now)
            elif schedule.live:
                await self._follow(calls, schedule, start + duration_s)
            else:
                await pace(self._on_schedule(calls, schedule.requests(), start, duration_s), now)
        except (InputError, NoValue) as error:
            self._runner.recorder.add_diagnostic(
                "doubt", "load-ended", f"The load of '{self._name}' ended early: {error}"
            )
        finally:
            self.next_due = float("inf")

    async def _keep_concurrency(self, calls: asyncio.TaskGroup, end: float) -> None:
        """Keep a controller's number of calls in flight. This load is closed-loop: a call starts when one ends."""
        while (now := self._runner.recorder.now()) < end:
            self._call_ended.clear()
            for _ in range((self._control_input.concurrency or 0) - self.in_flight):
                self._send(calls, now, None)
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_AGAIN_S):
                    await self._call_ended.wait()

    def _at_changing_rate(self, calls: asyncio.TaskGroup, due: float, end: float) -> Iterator[float]:
        """Send at a controller's changing rate: arrivals of one a second run on a clock that the rate speeds up."""
        schedule, now = self._load.schedule, self._runner.recorder.now
        arrivals = schedule.arrivals if isinstance(schedule, Rate | Count) else "constant"
        unit = Rate(1, "constant" if arrivals == "bursts" else arrivals)
        for before, after in itertools.pairwise(itertools.chain([0.0], call_times(unit, float("inf"), self._timing))):
            left = after - before
            while left > 0 and due < end:
                rate = self._control_input.rate or 1.0
                step_s = min(left / rate, _LOOK_AGAIN_S)
                left = 0 if step_s < _LOOK_AGAIN_S else left - step_s * rate
                due += step_s
                self.next_due = due + left / rate
                if due > now() or self._at_once >= _MOST_AT_ONCE:
                    self._at_once = 0
                    yield due
            if due >= end or self._fell_behind(end):
                return
            self._send(calls, due, None)

    def _fell_behind(self, end: float) -> bool:
        recorder = self._runner.recorder
        if recorder.now() > end + _MOST_OVERRUN_S:
            message = f"The tester fell behind, and never sent the last calls of '{self._name}'. Lower the rate."
            recorder.add_diagnostic("doubt", "saturated", message)
            return True
        return False

    def _on_schedule(
        self,
        calls: asyncio.TaskGroup,
        arrivals: Iterator[tuple[float, LoggedRequest | None]],
        start: float,
        duration_s: float,
        gather_s: float = 0.0,
    ) -> Iterator[float]:
        """Send each call that is due, and yield the time at which to go on."""
        now = self._runner.recorder.now
        seen = now()  # The clock is read again only for a call that was not yet due at the last reading.
        for time_s, request in arrivals:
            if time_s > duration_s:
                return
            self.next_due = due = start + time_s
            if self._at_once >= _MOST_AT_ONCE or (due > seen and due > (seen := now())):
                yield due if self._at_once >= _MOST_AT_ONCE else due + gather_s
                self._at_once = 0
                if self._fell_behind(start + duration_s):
                    return
            self._send(calls, due, request)

    async def _follow(self, calls: asyncio.TaskGroup, recording: Recording, end: float) -> None:
        """Send each request that is added to a live log, as soon as it appears."""
        recorder = self._runner.recorder
        with closing(recording.follow()) as follower:
            while (seen := recorder.now()) < end:
                for request in follower.poll():
                    self._send(calls, seen, request)
                await asyncio.sleep(_FOLLOW_EVERY_S)
        if follower.unreadable:
            message = f"'{self._name}' skipped {plural(follower.unreadable, 'line')} of its log that held no request."
            recorder.add_diagnostic("note", "lines-skipped", message)

    def _send(self, calls: asyncio.TaskGroup, due: float, request: LoggedRequest | None) -> None:
        load, control_input, number = self._load, self._control_input, next(self._numbers)
        has_arguments = load.operation.parameters or request or control_input.arguments or self._unique_arguments
        arguments = self._arguments(request) if has_arguments else {}
        attempt = Attempt(load.operation, number, due, arguments, request, control_input.shown, self._client)
        self._at_once += 1
        in_flight = len(self._in_flight)
        if in_flight >= load.max_in_flight and in_flight >= (control_input.concurrency or 0):
            self._runner.invoker.record(attempt, _TOO_MANY)
        elif call := self._start(attempt) if self._start else calls.create_task(self._perform(attempt)):
            self._in_flight[number] = (attempt, call)

    def _arguments(self, request: LoggedRequest | None) -> dict[str, Any]:
        new_state = self._runner.campaign.system.state
        drawn = draw_arguments(self._load.operation, new_state, self._choices, leaves_supplied=self._is_supplied)
        unique = self._unique_arguments() if self._unique_arguments else {}
        return {**drawn, **(request.arguments if request else {}), **self._control_input.arguments, **unique}

    async def _perform(self, attempt: Attempt) -> None:
        ok = False
        try:
            ok = await self._performer(attempt)
        finally:
            self._ended(attempt, ok)

    def _ended(self, attempt: Attempt, ok: bool | Exception) -> None:
        """Note the end of a call. An exception is a defect in the tester, which `run` raises."""
        del self._in_flight[attempt.number]
        self._call_ended.set()
        if ok is True:
            took_s = (attempt.ended or self._runner.recorder.now()) - attempt.due
            if took_s > self.slowest_s:
                self.slowest_s = took_s
        elif ok:
            self._defect = ok
            self.end()


def _is_fast(schedule: FixedTimes | Count | Rate, duration_s: float) -> bool:
    """Fixed times and bursts never count as fast, because their exact spacing is their purpose."""
    if isinstance(schedule, FixedTimes) or schedule.arrivals == "bursts":
        return False
    return schedule.per_s >= _FAST_PER_S if isinstance(schedule, Rate) else schedule.count >= _FAST_PER_S * duration_s
