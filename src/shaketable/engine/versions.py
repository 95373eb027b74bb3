"""Finds out which versions of the system a run tests, for the header of its reports."""

import asyncio
from collections import defaultdict

from shaketable.core.description.campaign import Campaign
from shaketable.core.description.services import Service
from shaketable.core.history.events import VersionsFound
from shaketable.core.printable import cut
from shaketable.engine.calls.caller import Caller
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.recorder import Recorder

_LONGEST_VERSION = 120


async def record_versions(campaign: Campaign, fleet: Fleet, caller: Caller, recorder: Recorder) -> None:
    """Record the versions, once the services are ready. Where hosts differ, all of their versions are listed."""
    environment = campaign.system.environment
    found: defaultdict[str, list[str]] = defaultdict(list)
    for name, version in environment.versions if environment else ():
        found[name].append(version)
    for name, service in campaign.services.items():
        found[name] += await _versions_of(service, fleet, caller, recorder)
    versions = {
        name: ", ".join(dict.fromkeys(cut(recorder.masked(each), _LONGEST_VERSION) for each in own))
        for name, own in found.items()
        if own
    }
    if versions:
        recorder.record(VersionsFound(recorder.now(), versions))


async def _versions_of(service: Service, fleet: Fleet, caller: Caller, recorder: Recorder) -> list[str]:
    if service.version:
        return [service.version]
    if not service.version_from:
        replicas = [fleet.replicas.latest[host] for host in service.hosts if host in fleet.replicas.latest]
        return [replica.state.image for replica in replicas if replica.state.image]
    versions = []
    hosts = service.hosts or (None,)
    for answer in await asyncio.gather(*(caller.call(service.version_from, about=host) for host in hosts)):
        text = answer.text.strip() if answer.ok else ""
        if text:
            versions.append(text.splitlines()[0])
        else:
            reason = recorder.detail(answer.detail or "its reply was empty")
            recorder.note_once("version", f"The `version_from` of '{service.name}' gave no version: {reason}")
    return versions
