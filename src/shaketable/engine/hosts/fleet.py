"""Connects to the run's hosts, keeps the placeholder values of each, and makes the run's work folder on each."""

import asyncio
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from shaketable.core.description.faults import FaultTarget, Scripts
from shaketable.core.description.hosts import LOCAL, Facts, Host, Machine, host_tag
from shaketable.core.description.replicas import PlatformError, ResolvedReplica
from shaketable.core.errors import Unknown
from shaketable.core.templates import Values
from shaketable.core.units import parse_duration
from shaketable.engine.errors import RunError, error_of, finish_all
from shaketable.engine.hosts.addresses import routable
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.hosts.remote import Connections, RemoteHost
from shaketable.engine.hosts.replicas import Replicas
from shaketable.engine.hosts.stations import Stations
from shaketable.engine.leases import presence
from shaketable.engine.leases.lease import Lease
from shaketable.engine.leases.ledger import Entry

_BOOT_LIMIT_S = 300.0


@dataclass(frozen=True)
class HostHandle:
    """A host as the user's Python sees it. Its methods block, so they must be called from a session's thread."""

    name: str
    _fleet: "Fleet"
    _loop: asyncio.AbstractEventLoop

    @property
    def address(self) -> str:
        return str(self._fleet.values(self.name)["address"])

    def run(self, arguments: Sequence[object], *, timeout: str = "10s") -> subprocess.CompletedProcess[str]:
        """Run a command. Raises Unknown if there is no answer in time, and OSError if the host cannot be reached."""
        words = list(map(str, arguments))
        call = self._fleet.host(self.name).run(words, timeout_s=parse_duration(timeout))
        done = asyncio.run_coroutine_threadsafe(call, self._loop).result()
        if done.status is None:
            raise Unknown(done.stderr or f"no answer in {timeout}")
        return subprocess.CompletedProcess(words, done.status, done.stdout, done.stderr)


class Fleet:
    """All the hosts of a run. A name of None means this machine, whose placeholder values are in `common`.

    The hosts that are containers or pods are in `replicas`, and not in `machines` or `remotes`. With an `entry`, their
    helpers are under leases.
    """

    def __init__(
        self, machines: Mapping[str, Machine], connections: Connections, values: Values, entry: Entry | None = None
    ) -> None:
        self.machines = {name: machine for name, machine in machines.items() if machine.replica is None}
        self._connections, self._tag, self._entry = connections, connections.tag, entry
        replicas = {name: machine.replica for name, machine in machines.items() if machine.replica}
        stations = Stations(connections, self._keep_presence if entry else None)
        self.replicas = Replicas(replicas, self._tag, stations, self.host, self._note_address)
        self.local: Host = LocalHost()
        self.remotes = {name: connections.to(machine.route) for name, machine in self.machines.items()}
        self.handles = {name: HostHandle(name, self, asyncio.get_running_loop()) for name in machines}
        self.common = {**values, "host": LOCAL, "address": "127.0.0.1", "hostname": "localhost"}
        self.common |= {f"address.{name}": "127.0.0.1" for name in replicas}  # One on the host's network keeps this.
        self._values: dict[str, dict[str, Any]] = {}
        self.address_changes = 0  # How often a replica has got another address.
        self._not_yet_booted = {name for name, machine in machines.items() if machine.is_made}
        self._presences: dict[str, Lease] = {}
        self._renewing: asyncio.Task[None] | None = None

    @property
    def has_ledger(self) -> bool:
        """False for `check`, which writes no lease."""
        return self._entry is not None

    def host(self, name: str | None) -> Host:
        """Where the user's commands for this host run."""
        if name in self.replicas:
            return self.replicas.insides[name or LOCAL]
        return self.remotes.get(name or LOCAL, self.local)

    def outside_of(self, name: str) -> RemoteHost:
        """The machine on which a host's `exec` prefix runs."""
        return self._connections.to(replace(self.remotes[name].route, name=f"{name}+outside", prefix=()))

    def target(self, name: str | None) -> FaultTarget:
        """What a fault needs to know in order to hit this host."""
        return FaultTarget(self.values(name), facts=self.facts(name), replica=self.replicas.latest.get(name or LOCAL))

    def facts(self, name: str | None) -> Facts | None:
        station = self.replicas.latest_stations.get(name or LOCAL)
        if name and station and station.facts:
            addresses = self.replicas.latest[name].state.addresses
            return replace(station.facts, addresses=addresses, shares_our_network=False, control=None)
        return self.remotes[name].facts if name in self.remotes else None

    def values(self, name: str | None) -> Values:
        return self._values.get(name or LOCAL, self.common)

    async def addresses_now(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Look up the current addresses of each host. A host that does not answer keeps its last known ones."""
        hosts = list(dict.fromkeys(names))
        addresses = dict(zip(hosts, await asyncio.gather(*map(self._addresses_of, hosts)), strict=True))
        replicas = {name: self.replicas.latest[name] for name in hosts if name in self.replicas and addresses[name]}
        if len(hosts) > 1:  # A victim sees only the virtual address of a replica that it calls through one.
            ids = [replica.state.id for replica in replicas.values()]
            for platform in {replica.platform for replica in replicas.values()}:
                fronts = await platform.front_addresses(ids)
                for name, replica in replicas.items():
                    addresses[name] = routable([*addresses[name], *fronts.get(replica.state.id, ())])
        return addresses

    async def _addresses_of(self, name: str) -> list[str]:
        if name in self.replicas:
            with suppress(PlatformError):
                return routable((await self.replicas.resolve(name)).state.addresses)
            return []  # Its last address may have gone to another container.
        await self.remotes[name].look_up_addresses()
        return routable([self._values[name]["address"], *self.remotes[name].addresses])

    def _note_address(self, name: str, replica: ResolvedReplica) -> None:
        """Bring the placeholders up to date, because a container that restarts may get another address."""
        for address in replica.state.addresses[:1]:
            if address != self._values[name]["address"]:
                self.address_changes += 1
            self._values[name]["address"] = address
            for values in (self.common, *self._values.values()):
                values[f"address.{name}"] = address

    def shared_values(self) -> dict[str, Values]:
        """The placeholder values to send to a worker. Secrets are left out, because a worker reads its own."""
        every = {**self._values, LOCAL: self.common}
        return {host: {k: v for k, v in own.items() if not k.startswith("env.")} for host, own in every.items()}

    def share(self, shared: Mapping[str, Values]) -> None:
        """On a worker, take the coordinator's values in place of calling `reach`. Hosts are connected on first use."""
        has_same_workdir = Path(shared[LOCAL]["workdir"]).is_dir()
        self.common |= {k: v for k, v in shared[LOCAL].items() if has_same_workdir or k != "workdir"}
        self._values = {host: {**self.common, **own} for host, own in shared.items() if host != LOCAL}

    async def reach(self) -> list[str]:
        """Connect to each host and learn its values, which changes nothing on it. Returns the problems, in words."""
        existing = [host for name, host in self.remotes.items() if name not in self._not_yet_booted]
        problems = await asyncio.gather(*map(_connection_problem, existing))
        reached = {name: facts for name in self.machines if (facts := self.facts(name))}
        for name, facts in reached.items():
            self.common[f"address.{name}"] = self.machines[name].address or self._likeliest_address(name, facts)
        for name, facts in reached.items():
            self._values[name] = {
                **self.common,
                "host": name,
                "address": self.common[f"address.{name}"],
                "hostname": facts.hostname.partition(".")[0],
                "workdir": f"{facts.state_folder}/shaketable-{host_tag(self._tag, name)}",
            }
        for name in self.replicas.described:
            self._values[name] = {**self.common, "host": name, "hostname": name}
        found = [*filter(None, problems), *self._aliases_of_protected_hosts()]
        if found or self._not_yet_booted:
            return found
        try:
            for name in self.replicas.described:
                await self.replicas.platform(name)
        except PlatformError as error:
            return [str(error)]
        return []

    def _likeliest_address(self, name: str, facts: Facts) -> str:
        """The address at which SSH reached the host, or else the first that the host reports."""
        if facts.control:
            return facts.control[1]
        others = [each for each in self.remotes[name].addresses if not each.startswith("fe80:")]
        return next(iter([*facts.addresses, *others]), "127.0.0.1")

    async def adopt(self, addresses: Mapping[str, str], known_hosts: Path) -> None:
        """Connect to the hosts that the run has just booted. Raises RunError.

        Nobody knows their host keys yet, so the first key that each one shows is trusted.
        """
        self.common |= {f"server.{name}": address for name, address in addresses.items()}
        for name in self._not_yet_booted:
            host, trust = self.remotes[name], {"StrictHostKeyChecking": "accept-new", "GlobalKnownHostsFile": "none"}
            options = {**dict(host.route.options), **trust, "UserKnownHostsFile": f'"{known_hosts}"'}
            host.route = replace(host.route, options=tuple({**options, "HostName": addresses[name]}.items()))
        ends, self._not_yet_booted = asyncio.get_running_loop().time() + _BOOT_LIMIT_S, set()
        while any(await asyncio.gather(*map(_connection_problem, self.remotes.values()))):
            if asyncio.get_running_loop().time() > ends:
                break
            await asyncio.sleep(1)
        problems = await self.reach()
        if problems:
            raise RunError(" ".join(problems))

    def _aliases_of_protected_hosts(self) -> Iterator[str]:
        """Describe each host that is really a production host, or the original of a clone.

        A clone keeps its names and addresses, so it is easy to reach the original by mistake.
        """
        seen = {name: facts.identity for name in self.machines if (facts := self.facts(name))}
        protected = {machine.clone_of for machine in self.machines.values()}
        protected |= {name for name, machine in self.machines.items() if machine.is_production}
        for name, other in product(seen.keys() - protected, seen.keys() & protected):
            if seen[name] == seen[other]:
                yield f"'{name}' is the same machine as '{other}', which must get no fault. Check how it is reached."

    async def move_in(self, entry: Entry) -> None:
        """Make the run's work folder on each host, under a lease that removes it. Raises RunError."""
        error = await error_of(finish_all(self._move_in(name, entry) for name in self.machines))
        if self.handles:  # Even if one host failed, the leases on the others need renewing.
            self._renewing = asyncio.create_task(self._renew())
        if error:
            raise error

    async def _keep_presence(self, title: str, scripts: Scripts, host: str | None) -> None:
        """Inject a lease that the run keeps renewing, and undoes when it ends. Raises RunError."""
        assert self._entry
        part = f"containers+{len(self._presences)}"  # No host has such a name.
        try:
            lease = self._entry.write_lease(0, title, scripts, presence.LASTS_S, host, label=part)
        except OSError as error:
            raise RunError(f"The ledger could not be written: {error.strerror}.") from None
        self._presences[part] = lease
        await lease.arm()
        await lease.inject()

    async def own(self, name: str, pidfile: str) -> None:
        """Arrange for the process tree of this pidfile to be ended with the run."""
        line = f"printf '%s\\n' {shlex.quote(pidfile)} >>{shlex.quote(self._presences[name].working_folder)}/pidfiles"
        await self.remotes[name].run(["sh", "-c", line], timeout_s=10, detached=True)

    async def wait_until_back(self, name: str) -> None:
        """Wait for a host after a power cut, and restart the timer of the run's lease on it. Raises RunError."""
        power = self.machines[name].power
        ends = asyncio.get_running_loop().time() + (power.within_s if power else _BOOT_LIMIT_S)
        while not await self.remotes[name].answers(2):
            if asyncio.get_running_loop().time() > ends:
                raise RunError(f"The host '{name}' did not come back.")
            await asyncio.sleep(0.1)
        workdir = self._values[name]["workdir"]
        with suppress(OSError):
            await self.remotes[name].run(["mkdir", "-p", "-m", "711", workdir, f"{workdir}.services"], timeout_s=10)
        await self._presences[name].arm()

    async def end_strays(self) -> None:
        """On each host, end the processes that the run's commands have left running, apart from its services."""
        scripts = {name: presence.end_strays(host_tag(self._tag, name)) for name in self.remotes}
        ending = (
            self.remotes[name].run(["sh", "-c", each], timeout_s=10, detached=True) for name, each in scripts.items()
        )
        await asyncio.gather(*ending, return_exceptions=True)

    def leave(self) -> None:
        """Stop renewing the leases on the hosts. The clean-up undoes them next."""
        if self._renewing:
            self._renewing.cancel()

    async def _move_in(self, name: str, entry: Entry) -> None:
        scripts = presence.presence(host_tag(self._tag, name), self._values[name]["workdir"])
        try:
            lease = entry.write_lease(0, f"the run's services and files on {name}", scripts, presence.LASTS_S, name)
        except OSError as error:
            raise RunError(f"The ledger could not be written: {error.strerror}.") from None
        self._presences[name] = lease
        try:
            await lease.arm()
            await lease.inject()
        except RunError as error:
            raise RunError(f"The host '{name}' could not make the run's work folder: {error}") from None

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(presence.RENEW_EVERY_S)
            await asyncio.gather(*(lease.renew() for lease in self._presences.values()))
            await self.replicas.stations.renew_helpers()


async def _connection_problem(host: RemoteHost) -> str | None:
    """Try to connect, and describe the failure if there is one."""
    try:
        await host.connect()
    except OSError as error:
        return f"Cannot use the host '{host.route.name}'. {error.strerror}"
    return None
