"""A service that is a tree of processes, as one run sees it on this machine or on another host."""

import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from shaketable.core.description.actions import Command
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.hosts import Completed
from shaketable.core.description.services import Service
from shaketable.core.templates import Template
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.hosts.processes import TAG_VARIABLE
from shaketable.engine.leases.shell import script
from shaketable.engine.service_instance import (
    JournalOfUnit,
    LaunchContext,
    LogExcerpt,
    ServiceInstance,
    ServiceStartError,
)
from shaketable.runtimes.control import ProcessControl, control_of, remote_stem, service_script
from shaketable.runtimes.supervised import SupervisedProcess, last_lines

_SCRIPT_TIMEOUT_S = 10.0
_LONGEST_LOG = 2**20
# It sets the marks that `launched` in process_tree.sh looks for. Once the work folder is gone it fails, so that a late
# undo starts nothing that no one would end.
_LAUNCHER = """echo $$ >"$1.pid" && echo "$2" >"$1.mark" || exit 1
prlimit --pid $$ "--locks=$2:" 2>/dev/null
export SHAKETABLE_SERVICE="$2"
log=$1.log
shift 2
exec "$@" >>"$log" 2>&1"""


@dataclass(frozen=True, kw_only=True)
class HostProcessControl(ProcessControl):
    """The control of a service that the two classes below can run. Every built-in runtime derives its own from it."""

    def local_instance(self, service: Service, fleet: Fleet, launch: LaunchContext) -> ServiceInstance:
        return LocalService(service, fleet, launch)

    def remote_instance(self, service: Service, host: str, fleet: Fleet, secrets: Mapping[str, str]) -> ServiceInstance:
        return RemoteService(service, host, fleet, secrets)


class LocalService(ServiceInstance):
    """A service on this machine. If the run starts it, a supervisor process is its parent and ends it with the run."""

    def __init__(self, service: Service, fleet: Fleet, launch: LaunchContext) -> None:
        self._service, self._fleet, self._launch = service, fleet, launch
        self._process: SupervisedProcess | None = None

    @property
    def target(self) -> FaultTarget:
        return FaultTarget(self._fleet.values(None), self._service, self._process.pin if self._process else None)

    @property
    def has_exited(self) -> bool:
        return self._process is not None and not self._process.running

    async def ask(self, script: str) -> Completed:
        arguments = ["sh", "-c", service_script(self.target, script)]
        return await self._fleet.local.run(arguments, timeout_s=_SCRIPT_TIMEOUT_S)

    async def absence(self) -> str | None:
        if self._process and not self._process.running:
            return self._process.how_it_ended()
        if not self._service.control.is_discoverable:
            return None
        done = await self.ask("running")
        return None if done.status == 0 else _why_not_running(done)

    async def start_unless_running(self, *, owns: bool) -> None:
        start = self._service.control.start
        if start is None or await self._is_found_running():
            return
        self._process, self.is_owned = self._supervised(start), True
        await self._process.start()

    async def revive(self) -> None:
        if self._process and not await self._is_found_running():
            await self.restart()

    async def restart(self) -> None:
        assert self._process
        await self._process.start()

    async def end(self) -> None:
        if self._process:
            await self._process.end()

    def log_place(self) -> Path | JournalOfUnit | None:
        if self.is_owned:
            return self._launch.logs / log_name(self._service.name)
        return control_of(self._service).journal

    async def _is_found_running(self) -> bool:
        return self._service.control.is_discoverable and not await self.absence()

    def _supervised(self, start: Command) -> SupervisedProcess:
        launch, name, values = self._launch, self._service.name, self._fleet.common
        with suppress(OSError):
            launch.logs.mkdir(exist_ok=True)
        order = {
            "arguments": start.arguments(values),
            "directory": str(start.directory),
            "environment": {**os.environ, **start.environment(values), TAG_VARIABLE: launch.entry.tag},
            "log": str(launch.logs.absolute() / log_name(name)),
            "secrets": launch.secrets,
        }
        return SupervisedProcess(launch.entry, order, lambda how: launch.on_exit(name, how))


class RemoteService(ServiceInstance):
    """A service on another host. If the run starts it, it marks all its processes, and ends them when it leaves."""

    host: str

    def __init__(self, described: Service, host: str, fleet: Fleet, secrets: Mapping[str, str]) -> None:
        self._described, self.host, self._fleet, self._secrets = described, host, fleet, secrets

    @property
    def target(self) -> FaultTarget:
        values, facts = self._fleet.values(self.host), self._fleet.facts(self.host)
        service = replace(self._described, control=self._control())
        return FaultTarget(values, service=service, facts=facts, owns_service=self.is_owned)

    async def ask(self, script: str) -> Completed:
        return await self._sh(service_script(self.target, script))

    async def absence(self) -> str | None:
        done = await self.ask("running")
        if done.status == 0:
            return None
        if last := last_lines(await self._log(400)):
            return f"{_why_not_running(done)}; its last output was: {last}"
        return _why_not_running(done)

    async def start_unless_running(self, *, owns: bool) -> None:
        # With no answer from the host, the service may well be running.
        if self._control().start is None or (await self.ask("running")).status in (0, None):
            return
        if owns and not self.is_owned:
            self.is_owned = True
            pidfile = self._control().pidfile_path(self._fleet.values(self.host)) or f"{self._stem}.pid"
            with suppress(OSError):
                await self._fleet.own(self.host, str(Path(self._described.directory, pidfile)))
        start = self._control().start
        assert start
        done = await self._sh(
            f"export SHAKETABLE_SERVICE=1\n{script(start, self.target, 'exec setsid -f')} >/dev/null 2>&1",
            detached=not self.is_owned,
        )
        if done.status != 0:
            raise ServiceStartError(done.said or "no answer")

    async def revive(self) -> None:
        """On another host, the lease's undo has already done this."""

    async def end(self) -> LogExcerpt:
        return LogExcerpt(f"{Path(self._stem).name}.log", await self._log(_LONGEST_LOG))

    def log_place(self) -> Path | JournalOfUnit | None:
        return Path(f"{self._stem}.log") if self.is_owned else self._control().journal

    @property
    def _stem(self) -> str:
        return remote_stem(self._described, self._fleet.values(self.host))

    def _control(self) -> ProcessControl:
        """The control for this host. Once the run owns the service, its start command goes through the launcher."""
        facts = self._fleet.facts(self.host)
        control = control_of(self._described).on_host(has_systemd=bool(facts and facts.has_systemd))
        if control.start is None or not self.is_owned:
            return control
        mark = str(3 * 10**9 + zlib.crc32(self._stem.encode()) % 10**9)  # It fits a limit of 32 bits.
        words = (*map(Template.literal, ("sh", "-c", _LAUNCHER, "-", self._stem, mark)), *control.start.words)
        return replace(control, start=replace(control.start, words=words))

    async def _log(self, most_bytes: int) -> str:
        if not self.is_owned:
            return ""
        return (await self._sh(f"tail -c {most_bytes} '{self._stem}.log'", 3)).stdout

    async def _sh(self, text: str, timeout_s: float = _SCRIPT_TIMEOUT_S, *, detached: bool = False) -> Completed:
        try:
            return await self._fleet.remotes[self.host].run(
                ["sh", "-c", text], timeout_s=timeout_s, variables=self._secrets, detached=detached
            )
        except OSError as error:
            return Completed(None, "", f"its host is out of reach: {error.strerror}")


def _why_not_running(done: Completed) -> str:
    return " ".join(done.said.split()) or "it has no process"


def log_name(service: str) -> str:
    """The file in the run folder's `services` that has the output of a service which the run starts on this machine."""
    return re.sub(r"[^\w-]", "_", service)[:60] + ".log"
