"""Deadlines that do not blame the system for the tester's own stall."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_STALL_S = 0.02


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but if the loop itself ran late, an answer gets a moment to be read."""
    loop = asyncio.get_running_loop()
    due = loop.time() + seconds
    async with asyncio.timeout(None) as timeout:

        def expire() -> None:
            late_s = loop.time() - due
            timeout.reschedule(loop.time() + (min(late_s, seconds) if late_s > _STALL_S else 0))

        timer = loop.call_at(due, expire)
        try:
            yield
        finally:
            timer.cancel()
