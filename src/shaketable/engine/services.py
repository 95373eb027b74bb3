"""The services of a run. It starts those that the run owns, and tells whether each is running and ready."""

import asyncio
import os
import time
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shaketable.core.description.campaign import DEFAULT_READY_WITHIN_S, Campaign
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.hosts import Completed
from shaketable.core.history.events import ServiceReady
from shaketable.core.subscribers import Subscribers
from shaketable.engine.calls.caller import Caller
from shaketable.engine.disks.disks import ServiceDisks
from shaketable.engine.errors import RunError, finish_all
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.leases.ledger import Entry, entries
from shaketable.engine.recorder import Recorder
from shaketable.engine.replicas.watching import ReplicaWatchers
from shaketable.engine.service_instance import (
    JournalOfUnit,
    LaunchContext,
    ServiceInstance,
    ServiceStartError,
    runnable,
)

# A service that the run only attaches to should be up already, so there is little to wait for.
_ATTACHED_PATIENCE_S = 2.0


class Services:
    """All services of a campaign, on all their hosts. A host of None is this machine.

    The methods that start services raise RunError. A service that is found down is an observation about the system
    under test, so the methods that only examine services return a sentence for the report, or None if all is well.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        entry: Entry,
        fleet: Fleet,
        caller: Caller,
        recorder: Recorder,
        secrets: list[str],
        logs: Path,
    ) -> None:
        self.campaign = campaign
        self._described, self._fleet, self._caller = campaign.services, fleet, caller
        self._recorder, self._logs = recorder, logs
        launch = LaunchContext(entry, logs, secrets, self._exited)
        variables = {name: os.environ[name] for name in campaign.secrets}
        self._local: dict[str, ServiceInstance] = {}
        self._remote: dict[str, dict[str, ServiceInstance]] = {}
        for name, service in campaign.services.items():
            control = runnable(service)
            self._local[name] = control.local_instance(service, fleet, launch)
            self._remote[name] = {
                host: control.remote_instance(service, host, fleet, variables) for host in service.hosts
            }
        self.disks = ServiceDisks(campaign, entry, fleet, self.target)
        self.replicas = ReplicaWatchers(recorder, logs, secrets)
        # A fault has ended these services on purpose, so their exits are not reported.
        self.meant_to_be_down: set[str] = set()
        self.exits: Subscribers[[str, str]] = Subscribers()  # Each is told the service's name, and how it ended.

    def target(self, name: str | None, host: str | None = None) -> FaultTarget:
        """What a fault needs to know in order to hit that service, or just that host."""
        if name:
            return replace(
                self._instance(name, host).target, disk_synced_at=self.disks.synced_at.get((name, host), "0")
            )
        return self._fleet.target(host)

    def owns(self, name: str, host: str | None) -> bool:
        """Whether the run started the service on that host."""
        return self._instance(name, host).is_owned

    def log_place(self, name: str, host: str | None) -> Path | JournalOfUnit | None:
        """Where on that host the service's output goes, if its runtime knows."""
        return self._instance(name, host).log_place()

    def supervisor_of_all(self, name: str) -> int | None:
        """The pid of the supervisor process, if the service is exactly that process's descendants."""
        pin = self.target(name).supervisor
        if pin is None or self._described[name].control.is_discoverable:
            return None
        return int(pin.split()[0])

    async def ask(self, name: str, script: str, host: str | None = None) -> Completed:
        """Run sh in which the functions of process.sh act on the service."""
        return await self._instance(name, host).ask(script)

    async def start_all(self) -> None:
        """Start the services in the order of the campaign. Each is ready before the next one starts."""
        await self.disks.make_all()
        for name, service in self._described.items():
            self._refuse_if_taken_down_by_another_run(name)
            try:
                await self._start(name, service.hosts)
            finally:  # The log of a replica that does not start says why.
                await self.replicas.start(name, self._remote[name])
            self._recorder.record(ServiceReady(self._recorder.now(), name))
        await self.disks.sync_all()

    async def restore(self, hosts: Sequence[str]) -> None:
        """Bring back the services of hosts that were powered off, unless something else has."""
        await self.disks.mount_again(hosts)
        for name, service in self._described.items():
            affected = [host for host in hosts if host in service.hosts]
            if affected:
                await self._start(name, affected, after_reboot=True)

    async def first_absent(self) -> str | None:
        """Describe the first service that is not running."""
        return await _first_problem(
            _not_running(name, instance) for name in self._described for instance in self._instances(name)
        )

    async def first_unready(self) -> str | None:
        """Wait for each service in turn, and describe the first that does not become ready."""
        for name in self._described:
            if problem := await self.wait_until_ready(name):
                return problem
        return None

    async def wait_until_ready(
        self, name: str, patience_s: float | None = None, hosts: Sequence[str] = ()
    ) -> str | None:
        """Wait for the service on those hosts, or on all of its own. `patience_s` can only shorten the wait."""
        return await _first_problem(self._wait_for(name, each, patience_s) for each in self._instances(name, hosts))

    async def require_ready(self, name: str, patience_s: float | None = None, hosts: Sequence[str] = ()) -> None:
        """Wait as `wait_until_ready` does, but raise RunError if the service does not become ready."""
        problem = await self.wait_until_ready(name, patience_s, hosts)
        if problem:
            raise RunError(problem)

    async def revive(self, name: str) -> None:
        """Start an owned service of this machine again. A lease's undo does that for any other."""
        instance = self._local[name]
        await _await_start(name, instance, instance.revive())

    async def revive_dead(self) -> None:
        """Start each owned service that has ended again, and wait until it is ready."""
        for name, instance in self._local.items():
            if instance.has_exited:
                await self.revive(name)
                await self.require_ready(name)
        for name, by_host in self._remote.items():
            dead = [host for host, instance in by_host.items() if instance.is_owned and await instance.absence()]
            if dead:
                await self._start(name, dead)

    @property
    def owns_any(self) -> bool:
        """Whether the run started a service on this machine."""
        return any(instance.is_owned for instance in self._local.values())

    async def restart_owned(self) -> None:
        """End the services that the run started on this machine, and start them again."""
        for name, instance in self._local.items():
            if not instance.is_owned:
                continue
            self.meant_to_be_down.add(name)
            try:
                await _await_start(name, instance, instance.restart())
                await self.require_ready(name)
            finally:
                self.meant_to_be_down.discard(name)

    async def end_all(self) -> None:
        """End the owned services of this machine, and fetch the logs of the others, which end when the run leaves."""
        self.disks.leave()
        await asyncio.gather(*(self._end(instance) for name in self._described for instance in self._instances(name)))

    def _instance(self, name: str, host: str | None) -> ServiceInstance:
        return self._remote[name][host] if host else self._local[name]

    def _instances(self, name: str, hosts: Sequence[str] = ()) -> list[ServiceInstance]:
        """The service on those hosts, or else wherever it runs."""
        return [self._remote[name][host] for host in hosts or self._described[name].hosts] or [self._local[name]]

    def _refuse_if_taken_down_by_another_run(self, name: str) -> None:
        """Starting such a service would end the other run's fault, and this run would then end the service for good."""
        targets = [instance.target for instance in self._instances(name)]
        ours = {runnable(each.service).identity(each) for each in targets if each.service} - {None}
        if not ours:
            return
        for entry in entries():
            for lease in entry.open_leases():
                if lease.takes_down in ours:
                    cause = f"The run '{entry.name}' ({entry.tag}) is injecting '{lease.name}' into '{name}'."
                    raise RunError(f"{cause} Wait until that run has ended.")

    async def _start(self, name: str, hosts: Sequence[str], *, after_reboot: bool = False) -> None:
        """Start on all the hosts at once, because a cluster may need a quorum to become ready."""
        instances = self._instances(name, hosts)
        starts = (_await_start(name, each, each.start_unless_running(owns=not after_reboot)) for each in instances)
        await finish_all(starts)
        is_attached = not after_reboot and not any(each.is_owned for each in instances)
        await self.require_ready(name, _ATTACHED_PATIENCE_S if is_attached else None, hosts)

    async def _wait_for(self, name: str, instance: ServiceInstance, patience_s: float | None) -> str | None:
        ready = self._described[name].ready
        within_s = ready.within_s if ready else self._described[name].control.ready_within_s or DEFAULT_READY_WITHIN_S
        within_s = min(within_s, patience_s or within_s)
        deadline = time.monotonic() + within_s
        while problem := await _not_running(name, instance) or (None if ready else _unhealthy(name, instance)):
            if instance.has_exited or time.monotonic() > deadline:
                return problem
            await asyncio.sleep(0.05)
        if ready is None:
            return None
        wait = replace(ready, within_s=within_s)
        answer = await self._caller.wait(wait, hopeless=lambda: instance.has_exited, about=instance.host)
        if answer.ok and not instance.has_exited:
            return None
        not_ready = f"The service '{name}'{_on(instance)} is not ready: {answer.detail}"
        return await _not_running(name, instance) or not_ready

    async def _end(self, instance: ServiceInstance) -> None:
        log = await instance.end()
        if log and log.text:
            with suppress(OSError):
                self._logs.mkdir(exist_ok=True)
                (self._logs / log.file_name).write_text(self._recorder.masked(log.text), encoding="utf-8")

    def _exited(self, name: str, how: str) -> None:
        if name not in self.meant_to_be_down:
            self.exits.notify(name, how)


async def _first_problem(checks: Iterable[Awaitable[str | None]]) -> str | None:
    """Make all the checks in parallel, and return the first problem in their order."""
    return next(filter(None, await asyncio.gather(*checks)), None)


async def _await_start(name: str, instance: ServiceInstance, starting: Awaitable[None]) -> None:
    try:
        await starting
    except ServiceStartError as error:
        raise RunError(f"The service '{name}' did not start{_on(instance)}: {error}") from None


async def _not_running(name: str, instance: ServiceInstance) -> str | None:
    reason = await instance.absence()
    return f"The service '{name}'{_on(instance)} is not running: {reason}" if reason else None


def _unhealthy(name: str, instance: ServiceInstance) -> str | None:
    if instance.reports_ready:
        return None
    return f"The service '{name}'{_on(instance)} is not ready: it does not pass its health check."


def _on(instance: ServiceInstance) -> str:
    return f" on '{instance.host}'" if instance.host else ""
