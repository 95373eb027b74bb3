"""The platform of pods: it finds the pod behind each host of one service, and says how to reach it."""

import asyncio
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

from shaketable.core.description.faults import FaultAction
from shaketable.core.description.hosts import Host
from shaketable.core.description.replicas import Helper, Platform, ReplicaState
from shaketable.engine.hosts.remote import RemoteHost
from shaketable.runtimes.kubernetes import scripts
from shaketable.runtimes.kubernetes.clients import ConnectedClient
from shaketable.runtimes.kubernetes.helper import Owner, find_owner, helper_commands, helper_manifest
from shaketable.runtimes.kubernetes.pods import Pod, PodState, Selection
from shaketable.runtimes.kubernetes.rights import Preflight
from shaketable.runtimes.kubernetes.roster import Roster
from shaketable.runtimes.kubernetes.services import addresses_only_for
from shaketable.runtimes.kubernetes.watching import PodSource

_LIST_EVERY_S = 0.2


class PodPlatform(Platform):
    """The pods of one service. Its context was pinned when the campaign was read."""

    is_checked_without_helper = True
    advice = (
        "If this machine cannot reach the addresses of pods and Services, call a LoadBalancer, a NodePort or an "
        "Ingress, or give the call a pod as its `host`, or run Shaketable as a Job in the cluster."
    )

    def __init__(self, selection: Selection, roster: Roster, container: str | None, helper_image: str | None) -> None:
        self.selection, self.kubectl, self.roster = selection, selection.kubectl, roster
        self._container, self.helper_image = container, helper_image
        self.host = self.kubectl.client.host
        self._owner: Owner | None = None
        self._listing: asyncio.Task[None] | None = None
        self._is_listing_sent = False
        self._listed_at = 0.0
        self._pods: list[Pod] = []
        self._preflight = Preflight(self.kubectl, helper_image)

    def __str__(self) -> str:
        return self.kubectl.place

    def container_of(self, pod: Pod) -> str:
        """The name of the container that faults hit, and in which commands run."""
        return self._container or pod.default_container

    async def pinned(self, client: Host, tag: str) -> Self:
        """A copy for one run. On another host, it uses the run's connection."""
        selection = self.selection
        if isinstance(client, RemoteHost):
            selection = replace(selection, kubectl=replace(self.kubectl, client=ConnectedClient(client)))
        platform = type(self)(selection, self.roster, self._container, self.helper_image)
        if self.helper_image:
            platform._owner = await find_owner(platform.kubectl)
        return platform

    async def pod_now(self, host: str) -> Pod | None:
        """The pod behind a host, or None while it has none. Raises PlatformError."""
        # Callers share a request, but only one that is yet to be sent, so that nobody gets an old answer.
        if self._listing is None or self._is_listing_sent or self._listing.done():
            self._listing, self._is_listing_sent = asyncio.create_task(self._list(self._listing)), False
            self._listing.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._listing)
        return self.roster.pod(host)

    async def _list(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        await asyncio.sleep(self._listed_at + _LIST_EVERY_S - time.monotonic())
        self._is_listing_sent, self._listed_at = True, time.monotonic()
        self._pods = await asyncio.to_thread(self.selection.pods_now)
        self.roster.update(self._pods)

    async def resolve(self, client: Host, key: str) -> ReplicaState:
        exists = await self.pod_now(key) is not None
        pod = self.roster.last_pod(key)
        container = self.container_of(pod)
        container_id = pod.container_id(container) if exists else None
        if not exists:
            status = "Deleted" if self.selection.workload else "Deleted, or no longer matched by the selector"
        elif pod.is_ending:
            status = "Terminating"
        else:
            status = "Running" if container_id else pod.waiting_reason(container)
        is_running = bool(container_id) and not pod.is_ending
        siblings = [each for each in self._pods if each.workload == pod.workload and not each.is_ending]
        return PodState(
            name=pod.name,
            id=pod.uid,
            container_id=container_id or "",
            started=container_id or "",
            status=status,
            is_running=is_running,
            is_ready=is_running and pod.is_ready,
            addresses=pod.addresses if exists else (),
            node=pod.node,
            borrowed_network="its node" if pod.has_host_network else "",
            guessed_container="" if self._container or pod.main_container else container,
            image=pod.image(container),
            pod=pod,
            running_replicas=sum(1 for each in siblings if each.container_id(container)),
        )

    async def problems(self, state: ReplicaState, faults: Sequence[FaultAction], *, is_entered: bool) -> list[str]:
        assert isinstance(state, PodState)
        return await self._preflight.problems(state.pod, faults, is_entered=is_entered)

    def watch_source(self, client: Host, key: str) -> PodSource:
        return PodSource(client, self, key)

    async def front_addresses(self, ids: Collection[str]) -> dict[str, list[str]]:
        return await asyncio.to_thread(addresses_only_for, self.kubectl, ids)

    def exec_command(self, state: ReplicaState, arguments: Sequence[str], variables: Sequence[str]) -> list[str]:
        assert isinstance(state, PodState)
        return scripts.exec_command(self.kubectl, state.name, self.container_of(state.pod), arguments, variables)

    def has_restarted(self, state: ReplicaState) -> str:
        assert isinstance(state, PodState)
        return scripts.is_back(self.selection, state.pod, self.container_of(state.pod), state.running_replicas)

    def start_again(self, state: ReplicaState) -> str:
        """Only the kubelet can do that. This waits until it has noticed the end, or the pod would still look ready."""
        return scripts.await_kubelet(self.kubectl, state.name, state.container_id)

    def helper(self, node: str, name: str, tag: str, command: Sequence[str]) -> Helper:
        assert self.helper_image
        return helper_commands(self.kubectl, helper_manifest(self.helper_image, node, name, tag, command), self._owner)
