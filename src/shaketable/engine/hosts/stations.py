"""Provides stations: the root shells that see containers from outside, and in which their faults and leases run."""

import asyncio
import shlex
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from shaketable.core.description.faults import Scripts
from shaketable.core.description.hosts import Host, Route
from shaketable.core.description.replicas import Helper, Platform, PlatformError, ReplicaState, ResolvedReplica
from shaketable.engine.errors import RunError
from shaketable.engine.hosts.remote import Connections, RemoteHost
from shaketable.engine.leases.shell import library

HELPER_DEADLINE_S = 180
_MAKE_LIMIT_S = 300.0  # The engine may have to pull the image.
_LIMIT_S = 20.0

# Injects a lease, with a title, on a client. It is undone when the run ends. Raises RunError.
KeepPresence = Callable[[str, Scripts, str | None], Awaitable[None]]


def container_script(state: ReplicaState, body: str) -> str:
    """A script for the station, in which the functions of container.sh act on this container."""
    libraries = map(library, ("engine/leases/common", "engine/hosts/container"))
    return "\n".join([*libraries, f"container={shlex.quote(state.container_id)}", body])


class Stations:
    """The stations of one run, each made when it is first needed.

    Without `keep_presence`, no lease removes the helpers, and the caller must call `remove_helpers`.
    """

    def __init__(self, connections: Connections, keep_presence: KeepPresence | None) -> None:
        self._connections, self._keep_presence = connections, keep_presence
        self._known: dict[str, RemoteHost] = {}
        self._helpers: dict[str, tuple[Host, Helper]] = {}
        self._lock = asyncio.Lock()

    async def of(self, replica: ResolvedReplica, client: Host) -> RemoteHost:
        """The station of the replica's node. Raises PlatformError."""
        platform = replica.platform
        place = f"{platform.host} {platform} {platform.helper_image} {replica.state.node}"
        name = f"shaketable-{self._connections.tag}-{zlib.crc32(place.encode()):08x}"
        async with self._lock:
            if name not in self._known:
                route = replace(client.route, name=name) if isinstance(client, RemoteHost) else Route(name)
                if platform.helper_image:
                    route = await self._make_helper(platform, replica.state.node, route, client)
                station = self._connections.to(route)
                await _require_view_of(replica, station)
                self._known[name] = station
        return self._known[name]

    async def renew_helpers(self) -> None:
        words = ["sh", "-c", f"{library('engine/hosts/helper')}\nrenew_helper"]
        for name in self._helpers.keys() & self._known.keys():
            with suppress(OSError):
                await self._known[name].run(words, timeout_s=_LIMIT_S, detached=True)

    async def remove_helpers(self) -> None:
        for client, helper in self._helpers.values():
            with suppress(OSError):
                await client.run(["sh", "-c", helper.remove], timeout_s=_LIMIT_S)

    async def _make_helper(self, platform: Platform, node: str, route: Route, client: Host) -> Route:
        """Start a helper, and return the route into it."""
        functions = library("engine/hosts/helper")
        command = ["sh", "-c", f"{functions}\nlive {HELPER_DEADLINE_S}"]
        helper = platform.helper(node, route.name, self._connections.tag, command)
        try:
            if self._keep_presence and route.name not in self._helpers:
                await self._keep_presence(f"the helper {route.name}", _removal(helper, route.name), platform.host)
            self._helpers[route.name] = client, helper
            done = await client.run(["sh", "-c", helper.make], timeout_s=_MAKE_LIMIT_S)
        except (OSError, RunError) as error:
            raise PlatformError(f"The helper could not be started: {error}.") from None
        if done.status != 0:
            reason = " ".join(done.said.split()).rstrip(".") or "no answer"
            cause = f"A privileged helper of the image {platform.helper_image} did not start in {platform}"
            raise PlatformError(f"{cause}: {reason}.")
        # The route itself makes the helper again, so that a fault can be healed after its helper has gone.
        enter = f'(\n{helper.make}\n) </dev/null >/dev/null || exit 1\nexec {shlex.join(helper.enter)} "$@"'
        return replace(route, prefix=(*route.prefix, "sh", "-c", enter, "helper"))


def _removal(helper: Helper, name: str) -> Scripts:
    """The lease that removes a helper, unless it still holds the timer of a fault."""
    has_timer = shlex.join([*helper.enter, "sh", "-c", f"{library('engine/hosts/helper')}\nhas_timer"])
    refusal = "echo 'it still holds the timer of a fault' >&2; exit 1"
    return Scripts(
        inject="true",
        undo=f"if {has_timer} 2>/dev/null; then {refusal}; fi\n{helper.remove}",
        timeout_s=60,
        by_hand=f"remove the container or the pod {name}",
        is_presence=True,
    )


async def _require_view_of(replica: ResolvedReplica, station: RemoteHost) -> None:
    """Raise PlatformError unless the station is root, on the machine that runs the container."""
    platform, state = replica.platform, replica.state
    script = container_script(state, '[ "$(id -u)" = 0 ] || exit 3\n[ -n "$(container_pids)" ] || exit 4')
    place = f"the host '{platform.host}'" if platform.host else "this machine"
    remedy = "Give the service a `helper_image`, or a `host` with `sudo: true` on which the container runs."
    if platform.helper_image:
        place, remedy = f"the helper of the image {platform.helper_image}", "It needs a rootful engine with cgroups."
    try:
        await station.connect()
        done = await station.run(["sh", "-c", script], timeout_s=_LIMIT_S, detached=True)
    except OSError as error:
        raise PlatformError(f"Cannot use {place}. {error.strerror}") from None
    if done.status == 3:
        raise PlatformError(f"Faults on '{state.name}' need root, which Shaketable lacks on {place}. {remedy}")
    if done.status != 0:
        raise PlatformError(f"No process of '{state.name}' of {platform} can be seen from {place}. {remedy}")
