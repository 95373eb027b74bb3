"""Runs the user's Python away from the runner's event loop, on daemon threads that never delay the exit."""

import asyncio
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

_NETWORK = Path("/proc/thread-self/ns/net")
# The session thread for which the user's code is running. The tasks of an async function inherit it.
_serving: ContextVar["SessionThread | None"] = ContextVar("serving", default=None)


class Returned(NamedTuple):
    """What a function returned, or else what it raised."""

    value: Any = None
    error: BaseException | None = None


@cache
def _user_loop(_network: int) -> asyncio.AbstractEventLoop:
    """Return the event loop that all of the user's async code shares. If it blocks, the runner can still heal.

    A thread stays in the network namespace in which it started, so a run inside a lab needs a loop of its own.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="shaketable-async", daemon=True).start()
    return loop


def user_loop() -> asyncio.AbstractEventLoop:
    return _user_loop(_NETWORK.stat().st_ino)


def note_request(curl: Callable[[], str]) -> None:
    """Tell the session whose call is running that it is sending a request, which `curl` can write as a command."""
    if thread := _serving.get():
        thread.last_request = curl


async def _caught(start: Callable[[], Awaitable[Any]]) -> Returned:
    try:
        return Returned(await start())
    except BaseException as error:
        return Returned(error=error)


async def on_user_loop(start: Callable[[], Awaitable[Any]]) -> Returned:
    """Call `start` on the event loop for the user's async code, and await its result there."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_caught(start), user_loop()))


class SessionThread:
    """A thread that makes calls one after another. Clients such as sqlite3 must stay on the thread that opened them.

    `busy` is true while a call is running, even if its caller has stopped waiting for it.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self.busy = False
        self.last_request: Callable[[], str] | None = None

    async def run(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Returned:
        """Call the function on this thread. If it is async or returns an awaitable, that runs on the user's loop."""
        call = partial(function, *arguments, **keywords)
        if inspect.iscoroutinefunction(function):
            return await self._await(call)
        future: Future[Returned] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                future.set_result(self._call(call))

        self._queue(job)
        returned = await asyncio.wrap_future(future)
        if inspect.isawaitable(returned.value):
            return await self._await(lambda: returned.value)
        return returned

    def run_blocking(self, call: Callable[[], Any], timeout_s: float) -> Returned:
        """Make the call on this thread, and block until it returns. Raises TimeoutError, and leaves it running."""
        # A walk does this for every step and every check, and a queue costs about half as much as a Future.
        reply: queue.SimpleQueue[Returned] = queue.SimpleQueue()
        self._queue(lambda: reply.put(self._call(call)))
        try:
            return reply.get(timeout=min(max(timeout_s, 0), threading.TIMEOUT_MAX))
        except queue.Empty:
            raise TimeoutError from None

    def finish(self) -> None:
        """Let the thread end after the calls that it already has."""
        self._jobs.put(None)

    async def _await(self, start: Callable[[], Awaitable[Any]]) -> Returned:
        def start_for_session() -> Awaitable[Any]:
            _serving.set(self)
            return start()

        return await on_user_loop(start_for_session)

    def _queue(self, job: Callable[[], None]) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="shaketable-session", daemon=True)
            self._thread.start()
        self._jobs.put(job)

    def _serve(self) -> None:
        _serving.set(self)
        while job := self._jobs.get():
            job()

    def _call(self, call: Callable[[], Any]) -> Returned:
        self.busy = True
        try:
            return Returned(call())
        except BaseException as error:
            return Returned(error=error)
        finally:
            self.busy = False
