"""Injects one fault under a lease: it writes and arms the lease, injects, waits, undoes, and awaits the recovery.

A task that has injected a fault is never cancelled. It watches for a stop request, and always goes on to the undo.
"""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from shaketable.core.description.campaign import FaultPlan
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.hosts import LOCAL
from shaketable.core.description.replicas import PlatformError
from shaketable.core.history.events import (
    FailedOver,
    FaultEnded,
    FaultHeld,
    FaultMissed,
    FaultStarted,
    FaultStuck,
    HitProcess,
    ServiceReady,
)
from shaketable.core.units import show_duration
from shaketable.engine.calls.caller import Caller
from shaketable.engine.effects import Effects
from shaketable.engine.errors import RunError, error_of, errors_of, finish_all
from shaketable.engine.hosts.addresses import routable
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.hosts.picking import NoVictim, Picker, next_leader
from shaketable.engine.hosts.replica_readiness import refusals
from shaketable.engine.leases.injecting import client_first, inject_all
from shaketable.engine.leases.lease import Lease
from shaketable.engine.leases.ledger import Entry
from shaketable.engine.recorder import Recorder
from shaketable.engine.services import Services
from shaketable.engine.stopping import StopRequest
from shaketable.engine.victims.check import Suspicion, VictimCheck

_UNDO_ATTEMPTS = 3
_QUICK_FAILURE_S = 2.0
_POWER_OFF_LIMIT_S = 60.0
_SILENCE_S = 1.0

# Work that is done while a fault is in place. The fault is undone as soon as it finishes.
Meanwhile = Callable[[], Awaitable[None]]


@dataclass
class _Injection:
    """One injection of a fault. Its times are in seconds from the start of the run."""

    plan: FaultPlan
    number: int
    due: float
    latest: float  # When it must be undone.
    hosts: list[str] = field(default_factory=list)  # The victims that were picked.
    addresses: dict[str, list[str]] = field(default_factory=dict)  # Of the hosts that a network fault involves.
    leases: list[Lease] = field(default_factory=list)
    suspicions: list[Suspicion] = field(default_factory=list)
    turns: AsyncExitStack = field(default_factory=AsyncExitStack)  # It holds the victims against other faults.
    can_end_itself: bool = False
    meanwhile: Meanwhile | None = None
    on_effect: Callable[[], object] | None = None


class FaultInjector:
    """Injects the faults of a run, and records what became of each. Faults with the same victim take turns."""

    def __init__(
        self, entry: Entry, fleet: Fleet, services: Services, caller: Caller, recorder: Recorder, stop: StopRequest
    ) -> None:
        self._entry, self._fleet, self._services = entry, fleet, services
        self._caller, self._recorder, self._stop = caller, recorder, stop
        self._victim_check = VictimCheck(fleet, services, caller, recorder)
        self.effects = Effects(recorder)
        self._in_effect: set[int] = set()  # The numbers of the injections that have begun, and are not yet undone.
        self.picker = Picker(caller, lambda: bool(self._in_effect))
        self._numbers = itertools.count(1)
        self._turns: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self.injected = 0  # How many injections have taken effect so far.
        self.last_miss = ""  # Why the latest injection that failed did so.
        self.injecting = 0  # How many inject scripts are running at this moment.
        self.in_place = 0  # How many faults are between their lease and the recovery of their service.
        self.stuck: set[str] = set()  # The names of the leases whose undo failed.

    async def inject_and_undo(
        self,
        plan: FaultPlan,
        *,
        due: float,
        latest: float,
        random: Random,
        meanwhile: Meanwhile | None,
        on_effect: Callable[[], object] | None = None,
    ) -> bool:
        """Inject at `due` or when the victim is free, and undo by `latest`. Returns False if its turn never came.

        With `meanwhile`, the fault is undone as soon as that finishes. `on_effect` is called once it has taken effect.
        """
        async with AsyncExitStack() as turns:
            if not plan.overlaps:
                await self._wait_for_turn(turns, plan, plan.hosts)
            if self._stop.requested or self._recorder.now() >= latest:
                return False
            fault = _Injection(
                plan, next(self._numbers), due, latest, turns=turns, meanwhile=meanwhile, on_effect=on_effect
            )
            self.in_place += 1
            try:
                await self._under_lease(fault, await error_of(self._write_leases(fault, random)))
            finally:
                self.in_place -= 1
            return True

    async def _wait_for_turn(self, turns: AsyncExitStack, plan: FaultPlan, hosts: Sequence[str]) -> None:
        for host in sorted(hosts) or [LOCAL]:
            await turns.enter_async_context(self._turns[plan.victim, host])

    async def _write_leases(self, fault: _Injection, random: Random) -> None:
        """Pick the victims, and write a lease for each. Raises RunError if the fault cannot be injected."""
        plan = fault.plan
        try:
            fault.hosts = await self._stop.unless(self.picker.pick(plan, random)) or []
            if plan.overlaps:
                await self._wait_for_turn(fault.turns, plan, fault.hosts)
            replicas = [host for host in fault.hosts if host in self._fleet.replicas]
            await finish_all(self._pin(host, plan) for host in replicas)
            involved = [*fault.hosts, *plan.kind.apart_from]
            fault.addresses = await self._fleet.addresses_now(involved) if plan.kind.changes_network else {}
            for index, host in enumerate(fault.hosts if plan.hosts else [None]):
                target = self._services.target(plan.service, host)
                target = replace(target, addresses=fault.addresses, victims=tuple(fault.hosts), number=fault.number)
                if target.replica and host:
                    await self._write_replica_leases(fault, host, target)
                    continue
                if plan.kind.cuts_host:
                    target, host = replace(target, facts=None), None
                scripts = plan.kind.scripts(target)
                fault.can_end_itself = scripts.over is not None
                lease = await asyncio.to_thread(
                    self._entry.write_lease, fault.number, plan.name, scripts, plan.lasts_s, host, index
                )
                fault.leases.append(lease)
        except (NoVictim, PlatformError) as why:
            raise RunError(str(why)) from None
        except OSError as error:
            raise RunError(f"its lease could not be written: {error.strerror}") from None

    async def _pin(self, host: str, plan: FaultPlan) -> None:
        """Find the container that stands behind a replica now, and its station. Raises RunError."""
        try:
            state = (await self._fleet.replicas.resolve(host)).state
            if not state.is_running:
                raise RunError(f"the status of '{state.name}' is {state.status}")
            for refusal in refusals(plan, state):
                raise RunError(refusal)
            if plan.kind.needs_station:
                station = await self._fleet.replicas.station(host)
                await station.drop_if_silent()
        except PlatformError as error:
            raise RunError(str(error)) from None

    async def _write_replica_leases(self, fault: _Injection, host: str, target: FaultTarget) -> None:
        """Write the lease on the replica's station, and that on its platform's client, if the fault has them."""
        plan, replicas = fault.plan, self._fleet.replicas
        places = [(plan.kind.client_scripts(target), replicas.described[host].platform.host, True)]
        if plan.kind.needs_station:
            places.insert(0, (plan.kind.scripts(target), replicas.latest_stations[host].route.name, False))
        for scripts, place, is_on_client in places:
            if scripts is None:
                continue
            fault.can_end_itself |= scripts.over is not None
            lease = await asyncio.to_thread(
                partial(self._entry.write_lease, fault.number, plan.name, scripts, plan.lasts_s, place),
                label=f"{host}+client" if is_on_client else host,
                replica=host,
                is_on_client=is_on_client,
            )
            fault.leases.append(lease)

    async def _under_lease(self, fault: _Injection, error: RunError | None) -> None:
        """Go through the life of the injection. Whatever happens, each lease that was written is undone."""
        plan, took_effect, ended_itself, watching = fault.plan, False, False, None
        if plan.service and plan.kind.ends_service:
            self._services.meant_to_be_down.add(plan.service)
        try:
            took_effect = await self._inject(fault, error)
            if took_effect:
                if fault.on_effect:
                    fault.on_effect()
                watching = asyncio.create_task(self._watch_failover(fault))
                with ExitStack() as checks:
                    for suspicion in fault.suspicions:
                        checks.enter_context(self._victim_check.watching(plan, suspicion))
                    ended_itself = await self._wait_out(fault)
                for host in self._moved(fault):
                    message = f"The fault '{plan.name}' was incomplete: '{host}' got a new address while it lasted."
                    self._recorder.add_diagnostic("doubt", "fault-partial", message)
        finally:
            if watching:
                watching.cancel()
            healed = True
            for leases in reversed(client_first(fault.leases)):
                healed &= all(await asyncio.gather(*(self._undo(lease, fault.number) for lease in leases)))
            self._in_effect.discard(fault.number)
        if took_effect:
            self.effects.record(plan, fault.number, fault.hosts, fault.leases, is_whole=not self._stop.requested)
        revival_error = await error_of(self._revive(fault)) if took_effect and healed else None
        self._services.meant_to_be_down.discard(plan.service or "")
        if took_effect and healed:
            if not ended_itself:
                self._recorder.record(FaultEnded(self._recorder.now(), fault.number, "shaketable"))
            if plan.overlaps and not plan.kind.cuts_host:
                await fault.turns.aclose()
            await self._await_recovery(fault, revival_error)

    async def _inject(self, fault: _Injection, error: RunError | None) -> bool:
        """Arm the leases, and inject when the fault is due. Returns whether it took effect.

        If there is already an `error`, the fault is recorded as missed at the time that it was due.
        """
        plan, recorder = fault.plan, self._recorder
        if error is None:
            error, suspicions = await asyncio.gather(
                error_of(finish_all(lease.arm() for lease in fault.leases)),
                self._stop.unless(self._victim_check.suspicions(plan, fault.hosts)),
            )
            fault.suspicions = suspicions or []
        if not await self._stop.sleep(fault.due - recorder.now()):
            return False
        recorder.record(
            FaultStarted(
                recorder.now(), fault.number, plan.name, round(fault.due, 6), plan.lasts_s, fault.hosts, plan.type_name
            )
        )
        self._in_effect.add(fault.number)
        if error is None:
            error = await error_of(self._run_inject_scripts(fault.leases))
        took_effect_at = recorder.now()
        if error is None and plan.kind.cuts_host:
            error = await error_of(finish_all(map(self._wait_until_down, fault.hosts)))
        if error:
            self.last_miss = str(error)
            recorder.record(FaultMissed(recorder.now(), fault.number, recorder.message(str(error))))
            return False
        self.injected += 1
        processes = [each for lease in fault.leases for each in _processes_hit(lease)] if plan.kind.signals else []
        checks_s = min((lease.checks_s for lease in fault.leases), default=0.0)
        recorder.record(FaultHeld(took_effect_at, fault.number, plan.kind.confirmed, processes, checks_s))
        ends = took_effect_at + plan.lasts_s
        fault.latest = ends if plan.kind.supervised else min(ends, fault.latest)
        return True

    async def _run_inject_scripts(self, leases: list[Lease]) -> None:
        """Inject on all the hosts in parallel. Raises RunError once every script has ended."""
        self.injecting += 1
        try:
            scripts = asyncio.create_task(inject_all(leases))
            await self._stop.wait_for(scripts)
            if not scripts.done():
                # This cuts short an injection that hangs. The regular undo follows, and reports any failure.
                await errors_of(lease.undo() for lease in leases)
            await scripts
        finally:
            self.injecting -= 1

    async def _watch_failover(self, fault: _Injection) -> None:
        """If the fault hit the leader, record when another host takes over."""
        if fault.plan.leader and fault.plan.pick != "follower":
            others = [host for host in fault.plan.hosts if host not in fault.hosts]
            host = await next_leader(fault.plan.leader, others, self._caller)
            self._recorder.record(FailedOver(self._recorder.now(), fault.number, host))

    async def _wait_until_down(self, host: str) -> None:
        """Wait until a host stops answering. Raises RunError if it does not."""
        give_up = self._recorder.now() + _POWER_OFF_LIMIT_S
        while not await self._fleet.remotes[host].is_cut_off(_SILENCE_S):
            if self._recorder.now() > give_up or not await self._stop.sleep(0.05):
                raise RunError(f"'{host}' still answers after its power command")

    async def _wait_out(self, fault: _Injection) -> bool:
        """Wait until the fault's time is up. Returns True if the system ended the fault first."""
        if fault.meanwhile:
            await fault.meanwhile()
            return False
        plan, now, ends = fault.plan, self._recorder.now, fault.latest
        while await self._stop.sleep(min(_poll_interval_s(fault), ends - now())):
            last_look = now() >= ends
            if await self._is_over(fault):
                self._recorder.record(FaultEnded(now(), fault.number, "supervisor"))
                return True
            if self._moved(fault):
                break  # The old address may now be that of a container which was not chosen.
            if last_look:
                if plan.kind.supervised:
                    what = "the host did not come back" if plan.kind.cuts_host else "no supervisor restarted it"
                    self._recorder.add_diagnostic(
                        "finding", "not-restarted", f"After '{plan.name}', {what} within {show_duration(plan.lasts_s)}."
                    )
                break
        return False

    def _moved(self, fault: _Injection) -> list[str]:
        """The replicas on the other side of a partition that now have an address which it does not drop."""
        latest = self._fleet.replicas.latest
        return [
            host
            for host in fault.plan.kind.apart_from
            if host in latest and not set(routable(latest[host].state.addresses)) <= set(fault.addresses[host])
        ]

    async def _is_over(self, fault: _Injection) -> bool:
        if fault.plan.kind.cuts_host and fault.plan.kind.supervised:
            return all(await asyncio.gather(*(self._fleet.remotes[host].answers(2) for host in fault.hosts)))
        if not fault.can_end_itself:
            return False
        # Either of a replica's two leases may see that it is back.
        answers = await asyncio.gather(*(lease.is_over() for lease in fault.leases))
        back = {lease.host for lease, is_over in zip(fault.leases, answers, strict=True) if is_over}
        return all(lease.host in back for lease in fault.leases)

    async def _undo(self, lease: Lease, number: int) -> bool:
        """Undo one lease, and try again if it fails quickly. If it stays in place, stop the run and return False."""
        give_up = self._recorder.now() + _QUICK_FAILURE_S
        for attempt in range(1, _UNDO_ATTEMPTS + 1):
            error = await error_of(lease.undo())
            if error is None:
                lease.remove()
                return True
            if attempt == _UNDO_ATTEMPTS or self._recorder.now() > give_up:
                message = self._recorder.message(lease.stuck_message(str(error)))
                self._recorder.record(FaultStuck(self._recorder.now(), number, message))
                break
            await asyncio.sleep(0.2)
        self.stuck.add(lease.folder.name)
        self._stop.request()
        return False

    async def _revive(self, fault: _Injection) -> None:
        plan = fault.plan
        if all("came-back" in lease.state for lease in fault.leases):
            return  # The fault hit only some processes, and the service has replaced them.
        if plan.service and plan.kind.ends_service and not self._stop.requested:
            await self._services.revive(plan.service)

    async def _await_recovery(self, fault: _Injection, error: RunError | None) -> None:
        """Record that the service or the host is ready again. If it is not, record a finding and end the cycle."""
        plan = fault.plan
        if plan.service is None and not plan.kind.cuts_host:
            return
        if error is None:
            was_alone, injected = not self._in_effect, self.injected
            error = await error_of(self._stop.unless(self._wait_until_back(fault)))
            if error and plan.overlaps and not (was_alone and not self._in_effect and injected == self.injected):
                return  # Another fault may have kept it down. The check at the end of the cycle decides.
        if error:
            self._recorder.add_diagnostic("finding", "not-recovered", f"It did not recover from '{plan.name}'. {error}")
            self._stop.request(final=False)
        elif not self._stop.requested:
            self._recorder.record(
                ServiceReady(self._recorder.now(), plan.service or ", ".join(fault.hosts), fault.number)
            )

    async def _wait_until_back(self, fault: _Injection) -> None:
        if fault.plan.kind.cuts_host:
            await finish_all(map(self._fleet.wait_until_back, fault.hosts))
            await self._services.restore(fault.hosts)
        else:
            await self._services.require_ready(fault.plan.service or "", hosts=fault.hosts)


def _poll_interval_s(fault: _Injection) -> float:
    """How often to check whether the system has ended the fault itself."""
    if fault.plan.kind.supervised:
        return 0.02  # The moment of the restart is part of what is measured.
    return 0.25 if fault.can_end_itself or fault.plan.kind.apart_from else fault.plan.lasts_s


def _processes_hit(lease: Lease) -> list[HitProcess]:
    """The victims that the lease wrote down. Only the program's name is kept, because arguments may hold a password."""
    rows = [line.split(" ", 3) for line in lease.state.get("victims", "").split("\n") if line]
    return [HitProcess(int(pid), name, lease.host) for pid, _started, _state, name in rows]
