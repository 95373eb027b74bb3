"""A service whose hosts are containers or pods, whichever platform runs them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaketable.config.runtimes import BuiltInRuntime, ServiceContext
from shaketable.core.description.actions import CallSpec
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.hosts import LOCAL, Completed, Host
from shaketable.core.description.replicas import PlatformError
from shaketable.core.description.services import Service
from shaketable.core.description.sightings import ReplicaSource
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.leases.shell import library
from shaketable.engine.service_instance import LaunchContext, LogExcerpt, ServiceInstance
from shaketable.runtimes.control import ProcessControl, service_script
from shaketable.runtimes.instances import LocalService

_LIMIT_S = 20.0


class ReplicaRuntime(BuiltInRuntime):
    """A runtime whose services bring their own hosts. A subclass defines `replicas` and `describe`."""

    def describe(self, options: Any) -> str:
        """What `check` prints about the service."""
        raise NotImplementedError

    def control(self, options: Any, context: ServiceContext) -> "ReplicaControl":
        return ReplicaControl(description=self.describe(options))

    def read(self, options: Any, context: ServiceContext) -> Service:
        if context.section.hosts:
            remedy = "Give one `host`, and describe a service for each of the others."
            raise context.error("The hosts of this service are its containers.", remedy, key="hosts")
        if context.section.disk:
            raise context.error("Disk faults on a container need no `disk`.", "Remove it.", key="disk")
        service = context.service(self.control(options, context))
        client = context.client_host() or LOCAL
        ready = service.ready and replace(service.ready, call_spec=_from_outside(service.ready.call_spec, client))
        leader = service.leader and _from_outside(service.leader, client)
        version_from = service.version_from and _from_outside(service.version_from, client)
        return replace(service, hosts=context.replica_names, ready=ready, leader=leader, version_from=version_from)


def _from_outside(call_spec: CallSpec, client: str) -> CallSpec:
    """Only a command runs in the container. Any other probe is made from the client, so the image needs no tools."""
    if call_spec.host or call_spec.action.command:
        return call_spec
    return replace(call_spec, host=client)


@dataclass(frozen=True, kw_only=True)
class ReplicaControl(ProcessControl):
    """The service is every process in its container's cgroups, as the station sees them."""

    description: str
    is_discoverable = is_containerised = True

    @property
    def can_restart(self) -> bool:
        return True

    def functions(self, target: FaultTarget) -> str:
        assert target.replica
        container = f"container={shlex.quote(target.replica.state.container_id)}"
        finders = "roots() { container_pids; }\ndetached() { container_pids; }"
        return "\n".join([library("engine/hosts/container"), container, finders])

    def revival(self, target: FaultTarget, *, supervised: bool, within_s: float) -> str:
        return ""  # A station cannot start a container. A second lease, on the client, does that.

    def how_to_start(self, name: str) -> str:
        return f"send SIGCONT to the pids in the lease's file `victims`, and start the container of '{name}'"

    def local_instance(self, service: Service, fleet: Fleet, launch: LaunchContext) -> ServiceInstance:
        return LocalService(service, fleet, launch)  # It is never used, because the service always has hosts.

    def remote_instance(self, service: Service, host: str, fleet: Fleet, secrets: Mapping[str, str]) -> ServiceInstance:
        return ReplicaService(service, host, fleet)

    def __str__(self) -> str:
        return self.description


class ReplicaService(ServiceInstance):
    """One replica of a service. The run only attaches to it."""

    host: str

    def __init__(self, service: Service, host: str, fleet: Fleet) -> None:
        self._service, self.host, self._fleet = service, host, fleet

    @property
    def target(self) -> FaultTarget:
        return replace(self._fleet.target(self.host), service=self._service)

    async def ask(self, script: str) -> Completed:
        try:
            station = await self._fleet.replicas.station(self.host)
            return await station.run(["sh", "-c", service_script(self.target, script)], timeout_s=_LIMIT_S)
        except (OSError, PlatformError) as error:
            return Completed(None, "", str(error))

    async def absence(self) -> str | None:
        try:
            state = (await self._fleet.replicas.resolve(self.host)).state
        except PlatformError as error:
            return str(error)
        return None if state.is_running else f"the status of '{state.name}' is {state.status}"

    @property
    def reports_ready(self) -> bool:
        return self._fleet.replicas.latest[self.host].state.is_ready

    def watch_source(self) -> ReplicaSource | None:
        replica = self._fleet.replicas.latest.get(self.host)
        if replica is None:
            return None
        return replica.platform.watch_source(self._fleet.replicas.client(self.host), replica.key)

    async def start_unless_running(self, *, owns: bool) -> None:
        """The run starts a container only to undo a fault."""

    async def revive(self) -> None:
        """The fault's lease has already done this."""

    async def end(self) -> LogExcerpt | None:
        return None


async def ask_platform(client: Host, words: Sequence[str]) -> Completed:
    """Run a command of a platform's client. Raises PlatformError if it cannot start, or does not answer."""
    try:
        done = await client.run(words, timeout_s=_LIMIT_S)
    except OSError as error:
        raise PlatformError(f"Cannot run {words[0]}: {error.strerror}. Install it, or check PATH.") from None
    if done.status is None:
        raise PlatformError(f"`{shlex.join(words)}` did not answer. Check its context.")
    return done
