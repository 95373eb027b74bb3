"""Runs a script: a coroutine, such as a walk, that makes one call at a time, in one session after another.

The script has a thread of its own. It calls plain Python functions from there, and hands everything else, such
as HTTP calls, faults and the opening of sessions, to the runner's event loop.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any, TypeVar

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import FaultPlan
from shaketable.core.description.operations import Operation
from shaketable.core.description.resources import Resource
from shaketable.core.history.events import Event, FaultEnded, FaultHeld
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.functions import call_function
from shaketable.engine.calls.invoker import Attempt
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.calls.script_thread import ScriptThread
from shaketable.engine.calls.sessions import Session
from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner

_LONGEST_MODEL_CALL_S = 30.0
_WATCH_EVERY_S = 0.02
_WAIT_AFTER_STOP_S = 1.0
_WAIT_FOR_LATE_CALL_S = 10.0
_READY_WITHIN_S = 10.0
_T = TypeVar("_T")

Script = Coroutine[Any, Any, _T]


class CannotOpen(Exception):
    """A new session could not be opened, or the system was not in its initial state."""


class Executor:
    """What a script can do to the system. This base class, for offline walks, does nothing and always succeeds."""

    async def open(self) -> None:
        """Close the session, if one is open, and open the next. Raises CannotOpen."""

    async def call(self, operation: Operation, arguments: Mapping[str, Any]) -> Answer:
        """Call an operation in the session, and wait until it is done."""
        await asyncio.sleep(0)  # The script can be cancelled here.
        return Answer("ok")

    async def check(self, call_spec: CallSpec, extra: Sequence[Any], arguments: Mapping[str, Any]) -> Answer:
        """Make the call of a check. A Python function gets `extra` after the session."""
        return Answer("ok")

    async def inject(self, plan: FaultPlan) -> Answer:
        """Inject a fault, and return as soon as it is in place or has failed."""
        return Answer("ok")

    async def heal(self) -> bool:
        """Wait until the faults are healed. Return False if a call that timed out is still using the session."""
        return True

    def is_fault_in_place(self) -> bool:
        """Return whether the fault that was injected last is still in place."""
        return False

    async def close_and_probe_services(self) -> Answer:
        """Close the session. The answer is ok if every service is running and ready."""
        return Answer("ok")


class Driver(Executor):
    """Runs one script, and carries out its requests on the real system.

    `model_calls` counts the calls of the user's model, which tells a long computation from an endless loop.
    """

    def __init__(self, runner: Runner, model_calls: Callable[[], int]) -> None:
        self._runner = runner
        self._model_calls = model_calls
        self._runner_loop = asyncio.get_running_loop()
        self._request_lock = asyncio.Lock()  # Held while the runner's loop works for the script.
        self._follows_faults = False
        self._pool: SessionPool | None = None
        self._session: Session | None = None
        self._is_in_function = False
        self._is_over = False
        self._victims = Random(runner.seed)
        self._fault_lasts_s = 0.0
        self._fault_ends = 0.0

    async def run(self, script: Script[None]) -> None:
        """Run the script until it ends or the run is stopped. Its last session is closed either way."""
        thread = ScriptThread(script)
        try:
            await self._watch(thread)
            if self._runner.stop.requested:
                await self._interrupt(thread)
            thread.raise_its_error()
        finally:
            self._is_over = True
            thread.cancel()
            await asyncio.shield(self._close_after_last_request())

    # The script calls these, on its own thread.

    async def open(self) -> None:
        await self._on_runner_loop(self._reopen)

    async def call(self, operation: Operation, arguments: Mapping[str, Any]) -> Answer:
        is_one_call = operation.until is None and not operation.passes_values
        if is_one_call and not any(isinstance(each, Resource) for each in arguments.values()):
            return await self._call_once(operation.call_spec, (), arguments)
        attempt = Attempt(operation, 0, 0.0, arguments)
        return await self._on_runner_loop(partial(self._runner.invoker.call_in, self._session, attempt))

    async def check(self, call_spec: CallSpec, extra: Sequence[Any], arguments: Mapping[str, Any]) -> Answer:
        return await self._call_once(call_spec, extra, arguments)

    async def inject(self, plan: FaultPlan) -> Answer:
        return await self._on_runner_loop(partial(self._inject, plan))

    async def heal(self) -> bool:
        return await self._on_runner_loop(self._heal)

    def is_fault_in_place(self) -> bool:
        return self._runner.recorder.now() < self._fault_ends

    async def close_and_probe_services(self) -> Answer:
        return await self._on_runner_loop(self._close_and_probe_services)

    async def _call_once(self, call_spec: CallSpec, extra: Sequence[Any], arguments: Mapping[str, Any]) -> Answer:
        session, function = self._session, call_spec.action.python_function
        if function is None or call_spec.is_async:
            call = partial(self._runner.caller.call, call_spec, arguments, session=session, extra=extra)
            return await self._on_runner_loop(call)
        # A detour through the runner's loop would cost more than the rest of a step.
        self._end_script_if_stopped()
        assert session
        self._is_in_function = True
        try:
            answer = await call_function(function, call_spec, session, extra, arguments, may_block=True)
        finally:
            self._is_in_function = False
        if self._is_over:  # The run did not wait for this call, and its history is closed.
            raise asyncio.CancelledError
        return answer

    async def _on_runner_loop(self, request: Callable[[], Awaitable[_T]]) -> _T:
        self._end_script_if_stopped()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._serve(request), self._runner_loop))

    def _end_script_if_stopped(self) -> None:
        if self._is_over or self._runner.stop.requested:
            raise asyncio.CancelledError

    # These run on the runner's loop.

    async def _watch(self, thread: ScriptThread) -> None:
        """Return when the script has ended, the run is stopped, or the model is stuck."""
        model_calls, progressed_at = self._model_calls(), time.monotonic()
        while not thread.is_done and await self._runner.stop.sleep(_WATCH_EVERY_S):
            now = time.monotonic()
            if self._is_in_function or self._model_calls() != model_calls:
                model_calls, progressed_at = self._model_calls(), now
            if now - max(progressed_at, thread.ping()) > _LONGEST_MODEL_CALL_S:
                message = f"The model gave no answer in {_LONGEST_MODEL_CALL_S:.0f} s. Look for a loop that never ends."
                self._runner.recorder.add_diagnostic("doubt", "model-error", message)
                return

    async def _interrupt(self, thread: ScriptThread) -> None:
        """Cancel the script. A plain Python function cannot be cancelled, so it first gets a moment to return."""
        ends = time.monotonic() + _WAIT_AFTER_STOP_S
        while self._is_in_function and time.monotonic() < ends:
            await asyncio.sleep(_WATCH_EVERY_S)
        thread.cancel()
        while not thread.is_done and time.monotonic() < ends:
            await asyncio.sleep(_WATCH_EVERY_S)

    async def _serve(self, request: Callable[[], Awaitable[_T]]) -> _T:
        async with self._request_lock:
            self._end_script_if_stopped()  # Nothing may be injected or opened once the clean-up has begun.
            return await request()

    async def _inject(self, plan: FaultPlan) -> Answer:
        self._fault_lasts_s = plan.lasts_s
        if not self._follows_faults:  # A walk without faults is spared a listener on each step.
            self._follows_faults = True
            self._runner.listen_until_the_end(self._follow_fault)
        try:
            await self._runner.inject_in_background(plan, self._victims)
        except RunError as error:
            return Answer("failed", str(error), excuse="unresolved")
        return Answer("ok")

    def _follow_fault(self, event: Event) -> None:
        if isinstance(event, FaultHeld):
            self._fault_ends = event.t + self._fault_lasts_s
        elif isinstance(event, FaultEnded) and event.by == "supervisor":
            self._fault_ends = 0.0

    async def _heal(self) -> bool:
        await self._runner.healed()
        assert self._session
        ends = time.monotonic() + _WAIT_FOR_LATE_CALL_S
        while self._session.worker.busy and time.monotonic() < ends:
            await asyncio.sleep(0.005)
        return not self._session.worker.busy

    async def _reopen(self) -> None:
        runner = self._runner
        await self._close()
        try:
            await runner.services.revive_dead()
        except RunError as error:
            raise CannotOpen(str(error)) from None
        self._pool = runner.pool((), 1)
        if problem := await self._pool.fill():
            raise CannotOpen(problem)
        self._session = self._pool.idle()[0]
        setup = runner.campaign.system.setup
        if setup:
            answer = await runner.caller.call(setup, session=self._session)
            if not answer.ok:
                raise CannotOpen(f"the setup failed: {answer.detail}")

    async def _close_and_probe_services(self) -> Answer:
        await self._close()
        for name in self._runner.campaign.services:
            if problem := await self._runner.services.wait_until_ready(name, _READY_WITHIN_S):
                return Answer("failed", problem)
        return Answer("ok")

    async def _close_after_last_request(self) -> None:
        async with self._request_lock:
            await self._close()

    async def _close(self) -> None:
        runner, pool, session = self._runner, self._pool, self._session
        if pool is None:
            return
        await runner.healed()  # The session's clean-up needs a system that works.
        problem, teardown = None, runner.campaign.system.teardown
        if session and teardown:
            problem = await session.detach() or (await runner.caller.call(teardown, session=session)).detail
        self._session = None
        await runner.close_pool(pool)
        self._pool = None
        problem = problem or pool.clean_up_error
        if problem:
            message = f"A session's clean-up failed, so it may have left something behind: {problem}"
            runner.recorder.add_diagnostic("doubt", "clean-up", message)
