"""Keeps track of the containers and pods behind a run's replicas, and runs the user's commands in them."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shaketable.core.description.hosts import Completed, Host
from shaketable.core.description.replicas import Platform, PlatformError, Replica, ResolvedReplica
from shaketable.engine.hosts.remote import RemoteHost, Unreachable
from shaketable.engine.hosts.stations import Stations

_INPUT = "SHAKETABLE_INPUT"
_RESOLVE_EVERY_S = 0.5


class Replicas:
    """All the replicas of a run, by their names as hosts. Its coroutines raise PlatformError.

    `client` gives the host with a name, and `on_resolved` is told of each replica's new state.
    """

    def __init__(
        self,
        described: Mapping[str, Replica],
        tag: str,
        stations: Stations,
        client: Callable[[str | None], Host],
        on_resolved: Callable[[str, ResolvedReplica], None],
    ) -> None:
        self.described, self.stations = described, stations
        self._tag, self._client, self._on_resolved = tag, client, on_resolved
        self.platforms: dict[Platform, Platform] = {}  # The pinned form of each described platform.
        self.latest: dict[str, ResolvedReplica] = {}
        self.latest_stations: dict[str, RemoteHost] = {}
        self.insides = {name: ReplicaHost(name, self) for name in described}

    def __contains__(self, name: object) -> bool:
        return name in self.described

    def client(self, name: str) -> Host:
        """Where the commands of the replica's platform run."""
        return self._client(self.described[name].platform.host)

    async def platform(self, name: str) -> Platform:
        """The replica's platform, in the context that was current when the run first used it."""
        described = self.described[name].platform
        if described not in self.platforms:
            self.platforms.setdefault(described, await described.pinned(self.client(name), self._tag))
        return self.platforms[described]

    async def resolve(self, name: str) -> ResolvedReplica:
        """Ask the platform what stands behind the replica now."""
        platform, key = await self.platform(name), self.described[name].key
        resolved = ResolvedReplica(platform, key, await platform.resolve(self.client(name), key))
        self.latest[name] = resolved
        self._on_resolved(name, resolved)
        return resolved

    async def station(self, name: str) -> RemoteHost:
        """The station of the replica, as it was last resolved."""
        replica = self.latest.get(name) or await self.resolve(name)
        self.latest_stations[name] = await self.stations.of(replica, self.client(name))
        return self.latest_stations[name]


class ReplicaHost:
    """The inside of a replica, where commands need no shell. They start in the container's own working directory."""

    def __init__(self, name: str, replicas: Replicas) -> None:
        self._name, self._replicas = name, replicas
        self._may_be_replaced = False
        self._resolved_at = 0.0

    async def run(
        self,
        arguments: Sequence[str],
        *,
        timeout_s: float,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
        input_text: str | None = None,
    ) -> Completed:
        """Run a command, which reads `input_text` if there is one. Raises OSError if it cannot start."""
        try:
            replica = await asyncio.wait_for(self._replica(), timeout_s)
        except (PlatformError, TimeoutError) as error:
            raise Unreachable(str(error) or f"'{self._name}' was not found in time") from None
        variables = dict(variables or {})
        words = replica.platform.exec_command(replica.state, arguments, list(variables))
        if input_text is not None:
            variables[_INPUT] = input_text
            words = ["sh", "-c", f'printf "%s\\n" "${_INPUT}" | "$@"', "-", *words]
        done = await self._replicas.client(self._name).run(words, timeout_s=timeout_s, variables=variables)
        self._may_be_replaced = done.status != 0
        return done

    async def _replica(self) -> ResolvedReplica:
        """The replica's latest state. After a failed command, it is resolved again."""
        known = self._replicas.latest.get(self._name)
        if known and not (self._may_be_replaced and time.monotonic() > self._resolved_at + _RESOLVE_EVERY_S):
            return known
        self._resolved_at = time.monotonic()
        return await self._replicas.resolve(self._name)
