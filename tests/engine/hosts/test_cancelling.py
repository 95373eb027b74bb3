"""A command that is cancelled ends at once, with all that it has started."""

import asyncio
import time

import pytest

from shaketable.engine.hosts.local import LocalHost


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_command_that_is_cancelled_while_it_starts_does_not_hang(bench, turns):
    async def cancel():
        task = asyncio.create_task(LocalHost().run(["sh", "-c", "sleep 30 & wait"], timeout_s=60))
        for _ in range(turns):
            await asyncio.sleep(0)
        time.sleep(0.2)  # As on a busy machine, the command forks before the loop has connected its pipes.
        task.cancel()
        await asyncio.wait([task], timeout=10)
        return task.cancelled()

    assert asyncio.run(cancel())
