"""One service on another host. If the run starts it, it is found by a pidfile all the same, and ends with the run."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shaketable.faults.shell import script
from shaketable.faults.victims import about
from shaketable.runner.fleet import Fleet
from shaketable.system.campaign import Service
from shaketable.system.faults import Target
from shaketable.system.hosts import Completed
from shaketable.system.templates import Template

_LIMIT_S = 10.0
_LONGEST_LOG = 2**20


class FarService:
    def __init__(self, described: Service, host: str, fleet: Fleet, secrets: dict[str, str]) -> None:
        self._described, self.host, self._fleet, self._secrets = described, host, fleet, secrets
        self.is_owned = False
        self.stem = re.sub(r"[^\w-]", "_", f"{described.name}-{host}")[:100]

    @property
    def service(self) -> Service:
        """As it is on this host: by its unit where systemd runs, and else by a pidfile."""
        service, facts, values = self._described, self._fleet.facts(self.host), self._fleet.values(self.host)
        service = service.under(has_systemd=bool(facts and facts.has_systemd))
        if service.start is None:
            return service
        own_pidfile, log = f"{values['workdir']}/{self.stem}.pid", f"{values['workdir']}/{self.stem}.log"
        # Once the work folder is gone this fails, so that a late undo starts nothing that no one would end.
        wrapper = 'echo $$ >"$1" && log=$2 && shift 2 && exec "$@" >>"$log" 2>&1'
        words = (*map(Template.literal, ("sh", "-c", wrapper, "-", own_pidfile, log)), *service.start.words)
        start = replace(service.start, words=words) if self.is_owned else service.start
        return replace(service, start=start, pidfile=service.pidfile or Template.literal(own_pidfile))

    @property
    def target(self) -> Target:
        return Target(self._fleet.values(self.host), service=self.service, facts=self._fleet.facts(self.host))

    async def ask(self, body: str) -> Completed:
        return await self._sh(about(self.target, body))

    async def absence(self) -> str | None:
        """Why it is not running, or None if it is."""
        done = await self.ask("running")
        if done.status == 0:
            return None
        last = " ".join(" ".join((await self._log(400)).splitlines()[-3:]).split())
        return (" ".join(done.said.split()) or "it has no process") + (f"; its last output was: {last}" if last else "")

    async def start_unless_running(self, *, owns: bool) -> str | None:
        service = self.service
        if service.start is None or service.unit or (await self.ask("running")).status in (0, None):
            return None
        if owns and not self.is_owned:
            self.is_owned = True
            assert service.pidfile
            with suppress(OSError):
                await self._fleet.own(self.host, str(Path(service.directory, service.pidfile.text(self.target.values))))
        start = self.service.start
        assert start
        done = await self._sh(
            f"export SHAKETABLE_SERVICE=1\n{script(start, self.target, 'exec setsid -f')} >/dev/null 2>&1",
            detached=not self.is_owned,
        )
        return None if done.status == 0 else done.said or "no answer"

    async def log(self) -> str:
        return await self._log(_LONGEST_LOG)

    async def _log(self, most: int) -> str:
        path = f"{self._fleet.values(self.host)['workdir']}/{self.stem}.log"
        return (await self._sh(f"tail -c {most} '{path}'", 3)).stdout if self.is_owned else ""

    async def _sh(self, text: str, limit_s: float = _LIMIT_S, *, detached: bool = False) -> Completed:
        try:
            return await self._fleet.remotes[self.host].run(
                ["sh", "-c", text], timeout_s=limit_s, variables=self._secrets, detached=detached
            )
        except OSError as error:
            return Completed(None, "", f"its host is out of reach: {error.strerror}")
