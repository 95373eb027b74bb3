"""The run's services: starting those it owns, and telling whether any of them is well."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shaketable.faults.ledger import Entry
from shaketable.faults.victims import about
from shaketable.history.events import ServiceReady
from shaketable.hosts.processes import TAG_VARIABLE
from shaketable.runner.caller import Caller
from shaketable.runner.owned import OwnedService
from shaketable.runner.recorder import Recorder
from shaketable.system.campaign import DEFAULT_READY_WITHIN_S, Service
from shaketable.system.faults import Target
from shaketable.system.hosts import Completed, Host
from shaketable.system.templates import Values

# An attached service should be up already, so there is little to wait for.
_ATTACHED_PATIENCE_S = 2.0


class Services:
    def __init__(
        self,
        described: Mapping[str, Service],
        *,
        entry: Entry,
        host: Host,
        caller: Caller,
        recorder: Recorder,
        values: Values,
        secrets: list[str],
        logs: Path,
    ) -> None:
        self._described, self._entry, self._host, self._caller = described, entry, host, caller
        self._recorder, self._values, self._secrets, self._logs = recorder, values, secrets, logs
        self._owned: dict[str, OwnedService] = {}
        self.meant_to_be_down: set[str] = set()
        self.on_exit: Callable[[str, str], None] = lambda name, how: None

    def target(self, name: str | None) -> Target:
        owned = self._owned.get(name or "")
        return Target(self._values, owned.pin if owned else None)

    def keeper_of_all(self, name: str) -> int | None:
        """The process whose descendants are exactly the service, unless a pidfile picks some of them."""
        pin = self.target(name).keeper
        return int(pin.split()[0]) if pin and not self._described[name].pidfile else None

    async def ask(self, name: str, script: str) -> Completed:
        """Run sh in which the functions of process.sh act on the service."""
        return await self._host.run(["sh", "-c", about(self._described[name], self.target(name), script)], timeout_s=10)

    async def start_all(self) -> str | None:
        """In the order written, each ready before the next. Returns what went wrong."""
        for name, service in self._described.items():
            attached = not service.start or service.unit or (service.pidfile and not await self._absence(name))
            if not attached and (problem := await self._own(service)):
                return f"The service '{name}' did not start: {problem}"
            if problem := await self.wait_until_ready(name, _ATTACHED_PATIENCE_S if attached else None):
                return problem
            self._recorder.record(ServiceReady(self._recorder.now(), name))
        return None

    async def first_absent(self) -> str | None:
        for name in self._described:
            if why := await self._absence(name):
                return f"The service '{name}' is not running: {why}"
        return None

    async def first_unready(self) -> str | None:
        for name in self._described:
            if problem := await self.wait_until_ready(name):
                return problem
        return None

    async def wait_until_ready(self, name: str, patience_s: float | None = None) -> str | None:
        ready, owned = self._described[name].ready, self._owned.get(name)
        within_s = ready.within_s if ready else DEFAULT_READY_WITHIN_S
        within_s = min(within_s, patience_s or within_s)
        ends = time.monotonic() + within_s

        def exited() -> bool:
            return owned is not None and not owned.running

        while why := await self._absence(name):
            if exited() or time.monotonic() > ends:
                return f"The service '{name}' is not running: {why}"
            await asyncio.sleep(0.05)
        answer = await self._caller.wait(replace(ready, within_s=within_s), hopeless=exited) if ready else None
        if owned and exited():
            return f"The service '{name}' is not running: {owned.how_it_ended()}"
        return None if answer is None or answer.ok else f"The service '{name}' is not ready: {answer.detail}"

    async def revive(self, name: str) -> str | None:
        """Start an owned service again. A lease's undo does that for an attached one."""
        owned = self._owned.get(name)
        if owned is None or (self._described[name].pidfile and not await self._absence(name)):
            return None
        problem = await owned.start()
        return problem and f"The service '{name}' did not start: {problem}"

    async def revive_dead(self) -> str | None:
        """Start again each owned service that has ended, and wait until it is ready."""
        for name, owned in self._owned.items():
            if not owned.running and (problem := await self.revive(name) or await self.wait_until_ready(name)):
                return problem
        return None

    async def end_all(self) -> None:
        await asyncio.gather(*(owned.end() for owned in self._owned.values()))

    async def _own(self, service: Service) -> str | None:
        assert service.start
        with suppress(OSError):
            self._logs.mkdir(exist_ok=True)
        stem = re.sub(r"[^\w-]", "_", service.name)[:60]
        order = {
            "arguments": service.start.arguments(self._values),
            "directory": str(service.start.directory),
            "environment": {
                **os.environ,
                **service.start.environment(self._values),
                TAG_VARIABLE: self._entry.tag,
            },
            "log": str(self._logs.absolute() / f"{stem}.log"),
            "secrets": self._secrets,
        }
        self._owned[service.name] = OwnedService(self._entry, order, lambda: self._exited(service.name))
        return await self._owned[service.name].start()

    def _exited(self, name: str) -> None:
        if name not in self.meant_to_be_down:
            self.on_exit(name, self._owned[name].how_it_ended())

    async def _absence(self, name: str) -> str | None:
        """Why the service is not running, or None if it is."""
        service, owned = self._described[name], self._owned.get(name)
        if owned and not owned.running:
            return owned.how_it_ended()
        if not service.pidfile and not service.unit:
            return None
        done = await self.ask(name, "running")
        return None if done.status == 0 else " ".join(done.said.split()) or "it has no process"
