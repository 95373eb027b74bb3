"""Runs commands on this machine, each in a session of its own."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

from shaketable.core.description.hosts import LOCAL, Completed
from shaketable.engine.hosts.command_log import LoggedCommand
from shaketable.engine.hosts.deadline import deadline
from shaketable.engine.hosts.processes import TAG_VARIABLE

LONGEST_REPLY = 2**20
_DRAIN_S = 0.1


class _Capture(asyncio.SubprocessProtocol):
    """Collects the output of a command, up to a limit, and signals when it has exited and when its pipes close."""

    def __init__(self) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if len(self.output[fd]) < LONGEST_REPLY and isinstance(data, bytes):
            self.output[fd] += data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class LocalHost:
    """Runs commands on this machine. With a `tag`, they belong to that run.

    `watch` is told when each command starts and ends, so that the watchdog can kill it if the run dies.
    """

    def __init__(self, tag: str | None = None, watch: Callable[[int, bool], None] | None = None) -> None:
        self._environment = {name: value for name, value in os.environ.items() if name != TAG_VARIABLE}
        if tag:
            self._environment[TAG_VARIABLE] = tag
        self._watch = watch or (lambda pid, running: None)

    async def run(
        self,
        arguments: Sequence[str],
        *,
        timeout_s: float,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
    ) -> Completed:
        """Run a command. If it takes too long, its process group is killed and its status is None."""
        logged = LoggedCommand(LOCAL, arguments)
        starting = asyncio.get_running_loop().subprocess_exec(
            _Capture,
            *arguments,
            stdin=DEVNULL,
            cwd=directory,
            env={**self._environment, **(variables or {})},
            start_new_session=True,
        )
        transport, capture = await _started(asyncio.ensure_future(starting))
        pid = transport.get_pid()
        self._watch(pid, True)
        try:
            with suppress(TimeoutError):
                async with deadline(timeout_s):
                    await capture.exited.wait()
                # A child left in the background may hold the pipes open for good.
                async with deadline(_DRAIN_S):
                    await capture.drained.wait()
            stdout, stderr = (capture.output[fd].decode(errors="replace") for fd in (1, 2))
            return logged.ended(Completed(transport.get_returncode(), stdout, stderr))
        finally:
            try:
                await _kill_if_running(pid, capture)
            finally:
                transport.close()
                self._watch(pid, False)


async def _started(
    starting: asyncio.Future[tuple[asyncio.SubprocessTransport, _Capture]],
) -> tuple[asyncio.SubprocessTransport, _Capture]:
    """Wait for a command to start. If this is cancelled, it kills the command's whole process group.

    asyncio itself would kill only the first process, and then wait for as long as a child of it holds the pipes.
    """
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            transport, capture = await starting
            try:
                await _kill_if_running(transport.get_pid(), capture)
            finally:
                transport.close()
        raise


async def _kill_if_running(pid: int, capture: _Capture) -> None:
    if not capture.exited.is_set():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        with suppress(TimeoutError):
            await asyncio.wait_for(capture.exited.wait(), 1)
