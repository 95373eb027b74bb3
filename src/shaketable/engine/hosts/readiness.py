"""Finds out what each host lacks for the faults that it may be given. Asking changes nothing on the host."""

import asyncio
import os
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.hosts import LOCAL, Need
from shaketable.core.description.services import Service
from shaketable.core.errors import InputError
from shaketable.engine.disks.planning import disk_problems, planned_disks
from shaketable.engine.disks.scripts import disk_needs
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.hosts.prefixed import problems_inside_containers
from shaketable.engine.hosts.remote import Connections
from shaketable.engine.hosts.replica_readiness import replica_problems
from shaketable.engine.leases.lease import LEASE_NEEDS
from shaketable.engine.service_instance import runnable
from shaketable.engine.values import run_values

_LIMIT_S = 20.0
_MAY_SIGNAL = (
    'running 2>/dev/null || exit 0; for pid in $found; do kill -s 0 "$pid" || [ ! -e "/proc/$pid" ] || exit 1; done'
)


async def lacks(campaign: Campaign, fleet: Fleet, run_folder: Path | None = None) -> list[str]:
    """Describe each missing program, permission or disk that a lease or a fault of the campaign needs."""
    needs: defaultdict[str, dict[tuple[Need, ...], None]] = defaultdict(dict)
    found = await replica_problems(campaign, fleet, {name for name, _ in _calls_on_hosts(campaign)})
    if found:
        return found
    for name in (*fleet.machines, *fleet.replicas.latest_stations):
        needs[name] |= dict.fromkeys((need,) for need in LEASE_NEEDS)
    for plan in campaign.fault_plans():
        for name in plan.hosts or (LOCAL,):
            if name in fleet.replicas and name not in fleet.replicas.latest_stations and plan.kind.needs_station:
                continue  # `check` has made no helper to ask.
            needs[name][tuple(plan.kind.needs())] = None
            if name in fleet.replicas:
                needs[name][tuple(plan.kind.station_needs())] = None
                continue
            facts = fleet.facts(name)
            if plan.kind.changes_network and facts and facts.shares_our_network:
                cause = f"The host '{name}' shares the network of this machine"
                found.append(f"{cause}, so '{plan.name}' would hit the tester too.")
            found += await problems_inside_containers(campaign, fleet, plan, name)
            service = campaign.services.get(plan.service or "")
            if service and facts and plan.kind.signals and not await _may_signal(service, name, fleet):
                found.append(f"The host '{name}' lacks the right to signal '{plan.service}' (set `sudo: true`).")
    for (_, host), disk in planned_disks(campaign).items():
        needs[host or LOCAL][tuple(disk_needs(disk, is_local=host is None))] = None
    asked = [(name, chain) for name, chains in needs.items() for chain in chains if chain]
    answers = await asyncio.gather(*(_first_lack(fleet, name, chain) for name, chain in asked))
    lacking = list(dict.fromkeys([*found, *filter(None, answers)]))
    lacking = lacking or await disk_problems(campaign, fleet, run_folder or Path.cwd())
    return lacking or await _system_problems(campaign, fleet)


async def _system_problems(campaign: Campaign, fleet: Fleet) -> list[str]:
    """Describe why the run cannot use the system on its hosts, such as a wrong password."""
    if campaign.system.environment:
        addresses = {name: handle.address for name, handle in fleet.handles.items()}
        try:
            await asyncio.to_thread(campaign.system.environment.examine, addresses)
        except InputError as error:
            return [str(error)]
    return []


async def _may_signal(service: Service, host: str, fleet: Fleet) -> bool:
    """Returns False only if the host answers that the service has a process that the run may not signal."""
    instance = runnable(service).remote_instance(service, host, fleet, secrets={})
    return not (await instance.ask(_MAY_SIGNAL)).status


def _calls_on_hosts(campaign: Campaign) -> list[tuple[str | None, CallSpec]]:
    """Each call that an operation, check, meter or service makes on another host, with that host."""
    system = campaign.system
    calls = [each.call_spec for each in system.meters.values()]
    calls += [each.call_spec for each in system.operations.values()]
    calls += [each.call_spec for each in system.checks.values()]
    placed = [(call_spec.host, call_spec) for call_spec in calls if call_spec and call_spec.host in campaign.hosts]
    for service in campaign.services.values():
        own = [service.ready.call_spec if service.ready else None, service.leader]
        own.append(CallSpec(service.control.start, 1) if service.control.start else None)
        placed += [
            (name, call_spec)
            for name in service.hosts
            for call_spec in own
            if call_spec and call_spec.runs_on(name) == name
        ]
    return placed


async def _missing_programs(campaign: Campaign, fleet: Fleet) -> list[str]:
    """Describe each missing program that a call would run on another host."""
    placed = _calls_on_hosts(campaign)
    wanted = {(name, need) for name, call_spec in placed if name in fleet.machines and (need := _program_of(call_spec))}
    answers = await asyncio.gather(*(_first_lack(fleet, name, (need,)) for name, need in wanted))
    return sorted(filter(None, answers))


def _program_of(call_spec: CallSpec) -> Need | None:
    name, command = call_spec.action.remote_program(), call_spec.action.command
    if name is None:
        return None
    change_directory = f"cd {shlex.quote(str(command.directory))}; " if command else ""
    return Need(f"{change_directory}command -v {shlex.quote(name)}", f"the program {name}")


async def _first_lack(fleet: Fleet, name: str, chain: tuple[Need, ...]) -> str | None:
    """Describe the first need that the host does not meet. Later needs depend on it, so they are not tried."""
    host, subject = fleet.host(name), "This machine" if name == LOCAL else f"The host {name!r}"
    if name in fleet.replicas:
        platform = fleet.replicas.described[name].platform
        host = fleet.replicas.latest_stations.get(name) or fleet.replicas.client(name)
        subject = f"The host {platform.host!r}" if platform.host else "This machine"
        if platform.helper_image and name in fleet.replicas.latest_stations:
            subject = f"The helper of the image {platform.helper_image}"
    for need in chain:
        try:
            done = await host.run(["sh", "-c", need.script], timeout_s=_LIMIT_S)
        except OSError as error:
            return f"Cannot use the host '{name}'. {error.strerror}"
        if done.status != 0:
            return f"{subject} lacks {need.what}."
    return None


async def survey(campaign: Campaign) -> tuple[list[str], list[str]]:
    """Examine the hosts for the command `check`. Returns what would stop a run, and what might spoil it."""
    with tempfile.TemporaryDirectory(prefix="shaketable-check-") as folder:
        connections = Connections(Path(folder), f"check-{os.urandom(4).hex()}")
        fleet = Fleet(campaign.hosts, connections, run_values(campaign, "check", folder))
        try:
            problems = await fleet.reach()
            if problems or campaign.provision:
                return problems, []
            lacking, missing = await lacks(campaign, fleet), await _missing_programs(campaign, fleet)
            if campaign.deployment:  # The deployment may install what is lacking.
                return [], [*lacking, *missing]
            return lacking, missing
        finally:
            await fleet.replicas.stations.remove_helpers()
            await connections.close()
