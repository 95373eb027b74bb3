"""Chooses a fault's hosts, at the moment of each injection."""

import asyncio
import time
from random import Random

from shaketable.runner.caller import Caller
from shaketable.system.actions import Probe
from shaketable.system.campaign import FaultPlan

_ELECTION_S = 10.0


class NoVictim(Exception):
    pass


async def pick_hosts(plan: FaultPlan, caller: Caller, random: Random) -> list[str]:
    """Empty for a fault on this machine. Raises NoVictim."""
    hosts = plan.hosts
    if plan.leader:
        return [await _leader(plan.leader, hosts, caller)]
    count = {"one": 1, "minority": (len(hosts) - 1) // 2, "majority": len(hosts) // 2 + 1}.get(plan.pick, len(hosts))
    return sorted(random.sample(hosts, count), key=hosts.index)


async def _leader(probe: Probe, hosts: tuple[str, ...], caller: Caller) -> str:
    give_up = time.monotonic() + _ELECTION_S
    while True:
        answers = await asyncio.gather(*(caller.call(probe, about=host) for host in hosts))
        leaders = [host for host, answer in zip(hosts, answers, strict=True) if answer.ok]
        if len(leaders) == 1:
            return leaders[0]
        if time.monotonic() > give_up:
            found = f"{' and '.join(leaders)} each claim to be the leader" if leaders else "no host is the leader"
            raise NoVictim(found if leaders else f"{found} ({hosts[0]}: {answers[0].detail})")
        await asyncio.sleep(0.2)
