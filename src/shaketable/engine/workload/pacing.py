"""Runs the steps of a load at their times, straight from the loop's timers. To resume a task for each costs more."""

import asyncio
from collections.abc import Callable, Iterator


async def pace(steps: Iterator[float], now: Callable[[], float]) -> None:
    """Run `steps`, which yields the time at which to resume it. It is never resumed early, nor after a cancellation.

    The loop has a turn between two steps even if the time has passed.
    """
    loop = asyncio.get_running_loop()
    finished: asyncio.Future[None] = loop.create_future()
    timer: asyncio.Handle | None = None

    def resume(due: float) -> None:
        nonlocal timer
        if finished.cancelled():
            return
        try:
            # The loop's clock and ours round differently, so a timer may fire a moment too soon.
            next_due = due if now() < due else next(steps, None)
        except Exception as error:
            if not finished.cancelled():
                finished.set_exception(error)
            return
        if next_due is not None:
            timer = loop.call_later(next_due - now(), resume, next_due)
        elif not finished.cancelled():
            finished.set_result(None)

    try:
        resume(now())
        await finished
    finally:
        if timer:
            timer.cancel()
