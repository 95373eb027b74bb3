"""Checks that the processes which a fault is about to hit are the ones that do the service's work.

An inspection before the fault raises suspicions. What happens during the fault may dismiss them. The rest are doubts.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import FaultPlan
from shaketable.core.description.services import Service
from shaketable.core.history.events import Call, Event
from shaketable.engine.calls.caller import Caller
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.leases.shell import library
from shaketable.engine.recorder import Recorder
from shaketable.engine.services import Services
from shaketable.engine.victims.endpoints import endpoints_on
from shaketable.engine.victims.inspection import ProcessInventory, read_inventory

_HANGS_AFTER_S = 0.5
# Names as /proc/PID/comm has them.
_LONGEST_NAME = 15
_ACTIVATORS = {"systemd", "inetd", "xinetd", "systemd-socket-"}
_PROXIES = {
    *("apache2", "caddy", "envoy", "haproxy", "httpd", "nginx", "socat", "stunnel", "stunnel4", "traefik", "varnishd"),
    *("maxscale", "pgbouncer", "pgpool", "proxysql", "conmon", "docker-proxy", "rootlesskit", "rootlessport"),
}
_CONTAINER_CLIENTS = {"crictl", "ctr", "docker", "docker-compose", "kubectl", "nerdctl", "podman", "podman-remote"}


@dataclass(frozen=True)
class Suspicion:
    """A reason to think that a fault misses, and what would show that it hit after all."""

    host: str | None
    reason: str
    ends_if_unready: bool = True  # It is dismissed if the service's `ready` probe fails or hangs during the fault.
    ends_if_calls_fail: bool = False  # It is dismissed if any call to the system fails during the fault.


class VictimCheck:
    """Guards against a false pass in which a fault hit a wrapper or a client, and the real server kept serving."""

    def __init__(self, fleet: Fleet, services: Services, caller: Caller, recorder: Recorder) -> None:
        self._campaign, self._fleet, self._services = services.campaign, fleet, services
        self._caller, self._recorder = caller, recorder

    async def suspicions(self, plan: FaultPlan, hosts: Sequence[str]) -> list[Suspicion]:
        """Inspect the service on each host. Call this before the injection, while its processes are alive."""
        if not (plan.service and plan.kind.signals):
            return []
        places: Sequence[str | None] = hosts or [None]
        found = await asyncio.gather(*(self._suspicion(plan, plan.service, host) for host in places))
        return [each for each in found if each]

    @contextmanager
    def watching(self, plan: FaultPlan, suspicion: Suspicion) -> Iterator[None]:
        """Enter this while the fault is in place. On leaving, it records a doubt unless the suspicion was dismissed."""
        ready = self._campaign.services[plan.service or ""].ready
        began, probing, has_failed = self._recorder.now(), None, False

        def notice(event: Event) -> None:
            nonlocal has_failed
            has_failed |= isinstance(event, Call) and event.is_of_the_system and event.outcome != "ok"

        if ready and suspicion.ends_if_unready:
            probing = asyncio.create_task(self._caller.call(ready.call_spec, about=suspicion.host))
        try:
            with self._recorder.listeners.subscribed(notice):
                yield
        finally:
            is_dismissed = suspicion.ends_if_calls_fail and has_failed
            if probing and probing.done():
                is_dismissed |= not probing.result().ok
            elif probing:
                probing.cancel()
                is_dismissed |= self._recorder.now() - began > _HANGS_AFTER_S
            if not is_dismissed:
                where = f" on '{suspicion.host}'" if suspicion.host else ""
                message = f"The fault '{plan.name}' may have missed its service{where}. {suspicion.reason}"
                self._recorder.add_diagnostic("doubt", "wrong-victim", message)

    async def _suspicion(self, plan: FaultPlan, name: str, host: str | None) -> Suspicion | None:
        service = self._services.target(name, host).service
        assert service
        if host and host in self._fleet.replicas:
            return await self._port_not_published(service, host) or self._container_was_guessed(host)
        # A service manager knows all of a service's processes, and so does a run that started them.
        may_have_strays = (
            service.control.is_discoverable and not service.control.manager and not self._services.owns(name, host)
        )
        inventory = await self._inspect(name, host, "survey; likely_detached" if may_have_strays else "survey")
        if not inventory.members:
            return None  # The injection will say why.
        strays = await self._undescribed(inventory.likely_detached, host) if inventory.likely_detached else {}
        if strays and plan.kind.process:
            # The fault is meant to spare processes with other names, whether or not they hold the port.
            strays = {pid: each for pid, each in strays.items() if each == plan.kind.process[:_LONGEST_NAME]}
            if not strays:
                return None
        if strays:
            reason = (
                f"It does not reach {_listed(strays)}, which shares the output of {_listed(inventory.members)} "
                "and seems to have detached from it. Name the service's `unit`, let the run `start` it, or describe "
                "that process as a service of its own."
            )
            return Suspicion(host, reason, ends_if_unready=False)
        if not inventory.is_readable:
            return None
        if suspicion := await self._port_held_by_another(service, inventory, host):
            return suspicion
        if (
            inventory.own_listeners
            or inventory.is_contained
            or (service.control.manager and plan.kind.stops_gracefully)
        ):
            return None  # To stop a unit, systemd runs its ExecStop, which does reach a container.
        return await self._only_a_wrapper(service, inventory, host)

    async def _port_not_published(self, service: Service, host: str) -> Suspicion | None:
        """Suspect a container whose `ready` probe goes to a port of the engine's host that does not lead to it."""
        replica = self._fleet.replicas.latest[host]
        state = replica.state
        if service.ready is None or state.borrowed_network:
            return None
        for _, port in await endpoints_on(replica.platform.host, service.ready.call_spec, self._fleet, host):
            if port not in state.published_ports:
                reason = (
                    f"It hits '{state.name}', which does not publish the port {port} of its `ready` probe. "
                    "Name the container that does, or point `ready` at {{address}}."
                )
                return Suspicion(host, reason)
        return None

    def _container_was_guessed(self, host: str) -> Suspicion | None:
        """Suspect that the first of a pod's containers is a sidecar."""
        state = self._fleet.replicas.latest[host].state
        if not state.guessed_container:
            return None
        reason = (
            f"It hits only '{state.guessed_container}', the first of the containers of '{state.name}', and no call "
            "failed. Give the service a `container`."
        )
        return Suspicion(host, reason, ends_if_calls_fail=True)

    async def _port_held_by_another(
        self, service: Service, inventory: ProcessInventory, host: str | None
    ) -> Suspicion | None:
        """Suspect a service whose `ready` probe is answered by a process outside it."""
        if service.ready is None:
            return None
        stranger = await self._stranger_at(service.ready.call_spec, service.name, inventory, host, about=host)
        if stranger is None:
            return None
        port, holders = stranger
        names = set(holders.values()) - set(inventory.members.values())
        if names & _ACTIVATORS or (names & _PROXIES and inventory.own_listeners):
            return None
        reason = (
            f"It hits {_listed(inventory.members)}, but the port {port} of its `ready` probe belongs to "
            f"{_listed(holders)}. Name the right `pidfile` or `unit`. If that process is a proxy, describe it as a "
            "service, or point `ready` at the service's own port."
        )
        return Suspicion(host, reason)

    async def _only_a_wrapper(
        self, service: Service, inventory: ProcessInventory, host: str | None
    ) -> Suspicion | None:
        """Suspect a service that listens on no socket of being only a wrapper, such as a container's client."""
        remedy = "If the server is in a container, describe it with `container`, `compose` or `pods`."
        if _CONTAINER_CLIENTS & set(inventory.members.values()):
            return Suspicion(host, f"It hits only a container's client: {_listed(inventory.members)}. {remedy}")
        if inventory.is_connected or not service.control.manager:
            return None
        for name, operation in self._campaign.system.operations.items():
            if stranger := await self._stranger_at(operation.call_spec, service.name, inventory, host):
                port, holders = stranger
                reason = (
                    f"The unit has only {_listed(inventory.members)}, with no network socket, and no call failed. "
                    f"'{name}' goes to the port {port} of {_listed(holders)}, which no service describes. {remedy}"
                )
                return Suspicion(host, reason, ends_if_calls_fail=True)
        return None

    async def _stranger_at(
        self, call_spec: CallSpec, name: str, inventory: ProcessInventory, host: str | None, about: str | None = None
    ) -> tuple[int, dict[int, str]] | None:
        """The port that a call goes to and the processes that hold it, if they belong to no service of the campaign."""
        for address, port in await endpoints_on(host, call_spec, self._fleet, about):
            listeners = inventory.listeners_at(address, port)
            for listener in listeners:
                if listener.inode not in inventory.own_listeners:
                    holders = (await self._inspect(name, host, f"holders {listener.inode}")).holders
                    if await self._undescribed(holders, host) == holders:
                        return port, holders
            if listeners:
                break  # A client uses the first address that accepts.
        return None

    async def _undescribed(self, processes: Mapping[int, str], host: str | None) -> dict[int, str]:
        """The processes among these that belong to no service of the campaign."""
        names = [name for name, each in self._campaign.services.items() if host in (each.hosts or (None,))]
        script = f"{library('engine/victims/inspection')}\nlist_members"
        answers = await asyncio.gather(*(self._services.ask(name, script, host) for name in names))
        described = {pid for answer in answers for pid in answer.stdout.split()}
        return {pid: name for pid, name in processes.items() if str(pid) not in described}

    async def _inspect(self, name: str, host: str | None, script: str) -> ProcessInventory:
        """Run functions of inspection.sh on the service. If they fail, the inventory is empty."""
        done = await self._services.ask(name, f"{library('engine/victims/inspection')}\n{script}", host)
        return read_inventory(done.stdout if done.status == 0 else "")


def _listed(processes: Mapping[int, str]) -> str:
    """The first few processes, for a message."""
    shown = [f"{name} (pid {pid})" for pid, name in list(processes.items())[:3]]
    if len(processes) > len(shown):
        shown.append(f"{len(processes) - len(shown)} more")
    return ", ".join(shown) or "a process that Shaketable may not inspect"
