"""A pool of sessions. Each serves one call at a time, and one that a call may have broken is replaced."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from shaketable.core.description.env import Env
from shaketable.core.description.system import Description
from shaketable.engine.calls.sessions import Session

_MOST_STUCK = 256
_CLEAN_UP_LIMIT_S = 60.0
_STUCK_PATIENCE_S = 0.5


class SessionPool:
    """Keeps `size` sessions open, each of which has been taken through `phases`."""

    def __init__(
        self,
        system: Description,
        env: Callable[[], Env],
        phases: Sequence[str],
        size: int,
        log_in: Callable[[Session], Awaitable[str | None]] | None = None,
    ) -> None:
        self._log_in = log_in
        self._system, self._env, self._phases, self._size = system, env, phases, size
        self._idle: asyncio.Queue[Session] = asyncio.Queue()
        self._open: set[Session] = set()
        self._replacing: set[asyncio.Task[None]] = set()
        self._closing: dict[Session, asyncio.Task[None]] = {}
        self.trouble: str | None = None  # Why the last attempt to open a session failed.
        self.clean_up_error: str | None = None

    async def fill(self) -> str | None:
        """Open all the sessions, and return the reason if one did not open."""
        problems = await asyncio.gather(*(self._add() for _ in range(self._size)))
        return next((problem for problem in problems if problem), None)

    async def take(self, within_s: float) -> Session | None:
        """Wait for an idle session. Return None if none is free in time."""
        try:
            async with asyncio.timeout(within_s):
                return await self._idle.get()
        except TimeoutError:
            return None

    def idle(self) -> list[Session]:
        """Return the sessions that are not in a call, without taking them. Use this only while no load runs."""
        sessions = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        for session in sessions:
            self._idle.put_nowait(session)
        return sessions

    def give_back(self, session: Session, *, spoilt: bool) -> None:
        """Return a session to the pool. If it is `spoilt`, it is closed and a new one is opened."""
        if not spoilt:
            self._idle.put_nowait(session)
            return
        self._retire(session)
        task = asyncio.create_task(self._replace())
        self._replacing.add(task)
        task.add_done_callback(self._replacing.discard)

    async def close(self, limit_s: float = _CLEAN_UP_LIMIT_S) -> None:
        """Close every session. If a clean-up fails or takes too long, `clean_up_error` says so."""
        for task in list(self._replacing):
            task.cancel()
        await asyncio.gather(*self._replacing, return_exceptions=True)
        stuck = {session for session in (*self._open, *self._closing) if session.worker.busy}
        for session in list(self._open):
            self._retire(session)
        await self._wait_for_closing(_STUCK_PATIENCE_S)
        for session in stuck & set(self._closing):
            if not session.closing:
                self._closing[session].cancel()
                self._closing[session] = asyncio.create_task(self._close(session, behind_stuck_call=False))
        await self._wait_for_closing(min(limit_s, 2) if stuck else limit_s)
        for task in list(self._closing.values()):
            self.clean_up_error = "it did not finish in time"
            task.cancel()

    async def _wait_for_closing(self, limit_s: float) -> None:
        if self._closing:
            await asyncio.wait(list(self._closing.values()), timeout=limit_s)

    async def _add(self) -> str | None:
        session = Session(self._env())
        self._open.add(session)
        trouble = await session.open(self._system, self._phases)
        if self._log_in and not trouble:
            trouble = await self._log_in(session)
        self.trouble = trouble
        if self.trouble:
            self._retire(session)
        else:
            self._idle.put_nowait(session)
        return self.trouble

    async def _replace(self) -> None:
        """Open one more session, and keep trying until that works."""
        while True:
            started = time.monotonic()
            if len(self._closing) < _MOST_STUCK and await self._add() is None:
                return
            await asyncio.sleep(min(5, max(0.02, time.monotonic() - started)))

    def _retire(self, session: Session) -> None:
        self._open.discard(session)
        self._closing[session] = asyncio.create_task(self._close(session, behind_stuck_call=True))

    async def _close(self, session: Session, *, behind_stuck_call: bool) -> None:
        self.clean_up_error = await session.close(behind_stuck_call=behind_stuck_call) or self.clean_up_error
        self._closing.pop(session, None)
