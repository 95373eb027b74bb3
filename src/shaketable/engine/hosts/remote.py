"""Runs commands on another host. It reconnects after a break, and never sends a command twice."""

import asyncio
import errno
import os
import re
import secrets
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from shaketable.core.debug_log import log
from shaketable.core.description.hosts import Completed, Facts, Route, host_tag
from shaketable.engine.hosts import processes
from shaketable.engine.hosts.addresses import LIST_ADDRESSES, routable
from shaketable.engine.hosts.channel import Channel, Refusal
from shaketable.engine.hosts.command_log import LoggedCommand
from shaketable.engine.hosts.deadline import deadline
from shaketable.engine.hosts.routes import explain_refusal, launch, ssh_config

# The host enforces each deadline too, this much later, in case the request to kill the command cannot reach it.
_MARGIN_S = 0.5
_LOOK_UP_S = 1.0
_SILENCE_S = 5.0
_FACTS = r"""
cat /proc/sys/kernel/random/boot_id || echo; uname -n
[ -d /run/systemd/system ] && echo systemd || echo
for top in /var/tmp /tmp /dev/shm ''; do [ ! -w "$top" ] || break; done; echo "$top"
readlink /proc/self/ns/net || echo; readlink /proc/self/ns/pid || echo
PATH=$PATH:/usr/sbin:/sbin ip -o address show scope global | awk '!/secondary|\/32 / { sub("/.*", "", $4); print $4 }'
"""


class Unreachable(OSError):
    """No connection to the host could be made, so the command was not sent."""

    def __init__(self, message: str) -> None:
        super().__init__(errno.EHOSTUNREACH, message)


class RemoteHost:
    """A host that is reached through SSH or a command prefix.

    `tag` marks the processes that its commands start. `folder` is a private folder on this machine, for SSH's files.
    """

    def __init__(self, route: Route, folder: Path, tag: str) -> None:
        self.route, self._folder, self._tag = route, folder, tag
        self._channel: Channel | None = None
        self._connecting: asyncio.Task[Channel] | None = None
        self.facts: Facts | None = None
        self.addresses: list[str] = []  # Unlike those in `facts`, these include the floating and the secondary ones.

    @property
    def config(self) -> Path:
        """The path of the SSH configuration that is used for this host."""
        return ssh_config(self.route, self._folder)

    @property
    def is_connected(self) -> bool:
        return self._channel is not None and self._channel.is_open

    async def connect(self) -> Channel:
        """Return the open channel, or open one. Concurrent callers share one attempt. Raises Unreachable."""
        if self._channel and self._channel.is_open:
            return self._channel
        if self._connecting is None or self._connecting.done():
            self._connecting = asyncio.create_task(self._connect())
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._connecting)

    async def run(
        self,
        arguments: Sequence[str],
        *,
        timeout_s: float,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
        detached: bool = False,
        input_text: str | None = None,
    ) -> Completed:
        """Run a command, in `directory` if the host has it. Its status is None if no answer came in time.

        A `detached` command does not carry the run's tag, and outlives the connection. The command reads `input_text`
        and a line break on its standard input. Unlike a variable, that text may be of any size.
        """
        tag = {} if detached else {processes.TAG_VARIABLE: self._tag}
        variables = {**tag, **(variables or {})}
        if any("\0" in text for text in (*arguments, *variables.values(), input_text or "")):
            raise ValueError("embedded null byte")
        setup = [f"cd {shlex.quote(str(directory))} 2>/dev/null"] if directory else []
        setup += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        if input_text is not None:
            end = secrets.token_hex()
            setup.append(f"exec <<'{end}'\n{input_text}\n{end}")
        script, loop = "\n".join([*setup, 'PATH="$PATH:/usr/sbin:/sbin"']), asyncio.get_running_loop()
        logged = LoggedCommand(self.route.name, arguments)
        ends, channel, number = loop.time() + timeout_s, None, 0
        try:
            async with deadline(timeout_s):
                channel = await self.connect()
                number, answer = channel.start(arguments, script, max(ends - loop.time(), 0) + _MARGIN_S, keep=detached)
                return logged.ended(await answer)
        except TimeoutError:
            if channel is None:
                raise Unreachable(f"no connection to '{self.route.name}' in time") from None
            return logged.ended(Completed(None, "", ""))
        finally:
            if channel:
                channel.give_up(number)

    async def answers(self, within_s: float) -> bool:
        try:
            return (await self.run(["true"], timeout_s=within_s, detached=True)).status == 0
        except OSError:
            return False

    async def look_up_addresses(self) -> None:
        """Bring `addresses` up to date, if the host answers quickly."""
        with suppress(OSError):
            done = await self.run(["sh", "-c", LIST_ADDRESSES], timeout_s=_LOOK_UP_S, detached=True)
            if done.status == 0:
                self.addresses = routable(done.stdout.split())

    async def is_cut_off(self, within_s: float) -> bool:
        """Whether the connection is dead. If so, it is dropped, so that the next command need not wait for it."""
        channel = self._channel
        if channel and channel.is_open and await self.answers(within_s) and channel is self._channel:
            return False
        await self.close(patience_s=0)
        return True

    async def drop_if_silent(self) -> None:
        """Drop a connection that is open but dead, as `docker exec` may leave it when its container has ended."""
        channel = self._channel
        if channel and channel.is_open and not await self.answers(_SILENCE_S):
            await channel.close(patience_s=0)

    async def close(self, patience_s: float = 2) -> None:
        if self._connecting:
            self._connecting.cancel()
            await asyncio.wait([self._connecting])
        if self._channel:
            await self._channel.close(patience_s)

    async def _connect(self) -> Channel:
        if self._channel:
            await self._channel.close(patience_s=0)
        try:
            plan = launch(self.route, self._folder)
            log.debug("Connecting to %s", self.route.name)
            channel = await Channel.open(plan)
        except Refusal as refusal:
            raise Unreachable(explain_refusal(str(refusal))) from None
        except OSError as error:
            raise Unreachable(f"Cannot run {error.filename}: {error.strerror}. Install it on this machine.") from None
        try:
            asked = [channel.start(["sh", "-c", each], "", 10, keep=False)[1] for each in (_FACTS, LIST_ADDRESSES)]
            facts, addresses = await asyncio.wait_for(asyncio.gather(*asked), 10)
            if facts.broke or addresses.broke:
                raise Unreachable("The connection broke as soon as it was made. Check that a shell stays open there.")
            self.facts, self.addresses = _facts(facts.stdout, channel.greeting), routable(addresses.stdout.split())
        except BaseException as error:
            await channel.close(patience_s=0)
            if isinstance(error, TimeoutError | ValueError):
                raise Unreachable("It answers, but cannot run commands. It needs Linux, with coreutils.") from None
            raise
        self._channel = channel
        return channel


class Connections:
    """The remote hosts of one run or one healing, with a single connection to each."""

    def __init__(self, folder: Path, tag: str) -> None:
        self._folder, self.tag = folder, tag
        self.known: dict[str, RemoteHost] = {}

    def to(self, route: Route) -> RemoteHost:
        if route.name not in self.known:
            self.known[route.name] = RemoteHost(route, self._folder, host_tag(self.tag, route.name))
        return self.known[route.name]

    async def close(self) -> None:
        await asyncio.gather(*(host.close() for host in self.known.values()))


def _facts(output: str, greeting: str) -> Facts:
    """Parse the output of the `_FACTS` script. The greeting says which addresses the SSH connection uses."""
    boot, hostname, systemd, folder, network, pids, *addresses = output.splitlines()
    is_here = boot == processes.boot_id()
    control = re.search(r"-from (\S+) \d+ (\S+) (\d+)", greeting)
    return Facts(
        boot=boot,
        identity=f"{boot} {network} {pids}",
        hostname=hostname,
        has_systemd=bool(systemd),
        state_folder=folder,
        addresses=tuple(addresses),
        shares_our_network=is_here and network == os.readlink("/proc/thread-self/ns/net"),  # noqa: PTH115 - no path
        shares_our_processes=is_here and pids == os.readlink("/proc/self/ns/pid"),  # noqa: PTH115 - no path
        control=(control[1].partition("%")[0], control[2].partition("%")[0], control[3]) if control else None,
    )
