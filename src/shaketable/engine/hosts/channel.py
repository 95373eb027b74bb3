"""Keeps one connection to a host open. Its remote end is a sh that runs channel.sh.

Commands and variables travel on that shell's input. So a command needs no SSH session of its own, and no secret becomes
a command-line argument.
"""

import asyncio
import itertools
import os
import shlex
import signal
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from subprocess import PIPE, STDOUT

from shaketable.core.description.hosts import Completed
from shaketable.engine.hosts.local import LONGEST_REPLY
from shaketable.engine.hosts.routes import Launch

_OPENING_LIMIT_S = 20.0
# This is read on import, because the watchdog may have to connect after a clean-up has deleted this package.
_SCRIPT = files("shaketable.engine.hosts").joinpath("channel.sh").read_text(encoding="utf-8")
_LOST = Completed(None, "", "the connection to its host broke", broke=True)


class Refusal(Exception):
    """The channel did not open. The message is the output of ssh, sudo or the remote shell."""


class Channel:
    """A connection that runs many commands at once. `greeting` is the output that came before the shell started."""

    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        self._process, self._mark = process, mark.encode()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Completed]] = {}
        self._reader: asyncio.Task[None] | None = None
        self.greeting = ""
        self.is_open = False

    @classmethod
    async def open(cls, launch: Launch) -> "Channel":
        """Connect to the host. Raises Refusal, or OSError if the program that connects cannot be started."""
        process = await asyncio.create_subprocess_exec(
            *launch.words,
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=launch.directory,
            env=launch.environment,
            start_new_session=True,
            limit=3 * LONGEST_REPLY,
        )
        channel = cls(process, launch.mark)
        try:
            await asyncio.wait_for(channel._handshake(launch), _OPENING_LIMIT_S)
        except BaseException as error:
            await channel.close(patience_s=0)
            if isinstance(error, TimeoutError):
                raise Refusal(f"no answer in {_OPENING_LIMIT_S:g} s") from None
            raise
        return channel

    def start(
        self, words: Sequence[str], setup: str, limit_s: float, *, keep: bool
    ) -> tuple[int, asyncio.Future[Completed]]:
        """Start a command after the sh in `setup`. Returns its number, and a future for its result.

        With `keep`, the command is not killed when it is abandoned or the connection ends.
        """
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        if not self.is_open:
            answer.set_result(_LOST)
            return number, answer
        self._waiting[number] = answer
        self._send(shlex.join(["st_run", str(number), f"{limit_s:.3f}", "keep" if keep else "pid", setup, *words]))
        return number, answer

    def give_up(self, number: int) -> None:
        """Stop waiting for a command. If it still runs, it is killed, unless it was started with `keep`."""
        if self._waiting.pop(number, None):
            self._send(f'st_kill "$st_folder/{number}.pid"')

    async def close(self, patience_s: float = 2) -> None:
        assert self._process.stdin
        self.is_open = False
        self._process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), patience_s)
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 1)

    def _send(self, line: str) -> None:
        """Send a line of sh. It goes in braces, so that a line that is cut short is never run."""
        self._write(f"{{ {line}\n}}\n")

    def _write(self, text: str) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(text.encode(errors="surrogateescape"))

    async def _handshake(self, launch: Launch) -> None:
        """Give sudo its password if it asks, and then send channel.sh to the remote shell."""
        word, self.greeting = await self._read_until_marker("ready", "password")
        if word == "password" and launch.sudo_password is not None:
            self._write(f"{launch.sudo_password}\n")
            word, _ = await self._read_until_marker("ready", "password")
        if word == "password":
            raise Refusal("sudo: the password is wrong" if launch.sudo_password else "sudo: a password is required")
        self._write(f"st_mark={launch.mark} st_most={LONGEST_REPLY}\n{_SCRIPT}")
        _, complaint = await self._read_until_marker("open")
        if complaint.strip():
            raise Refusal(complaint.strip())
        self.is_open, self._reader = True, asyncio.create_task(self._read_results())

    async def _read_until_marker(self, *words: str) -> tuple[str, str]:
        """Read until one of these markers arrives. Returns that marker, and the output before it."""
        assert self._process.stdout
        output = b""
        while data := await self._process.stdout.read(4096):
            output = (output + data)[-65536:]
            for word in words:
                before, found, _ = output.partition(self._mark + b"-" + word.encode())
                if found:
                    return word, before.decode(errors="replace")
        lines = [line for line in output.decode(errors="replace").splitlines() if self._mark.decode() not in line]
        raise Refusal("\n".join(lines).strip() or "it ended with no output, as a command that takes no input does")

    async def _read_results(self) -> None:
        """Pass each result to the command that awaits it. If the connection breaks, all that still wait are told."""
        assert self._process.stdout
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError, ValueError):
            while True:
                frame = (await self._process.stdout.readuntil(self._mark + b">")).removesuffix(self._mark + b">")
                head, _, body = frame.rpartition(self._mark + b"<")[2].partition(b"\n")
                number, status = map(int, head.split())
                stdout, _, stderr = body.partition(self._mark + b"|")
                answer = self._waiting.pop(number, None)
                if answer and not answer.done():
                    answer.set_result(
                        Completed(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
                    )
        self.is_open = False
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(_LOST)
        self._waiting.clear()
