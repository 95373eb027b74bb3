"""Refuses the faults that cannot work from inside a container, on a host that a command prefix leads into."""

from contextlib import suppress
from pathlib import Path

from shaketable.core.description.campaign import Campaign, FaultPlan
from shaketable.core.description.hosts import Facts, Route
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.service_instance import runnable

_REMEDY = "Describe the service with `container`, `compose` or `pods`, so that its faults come from outside it."
_POD_CLIENTS = {"kubectl", "oc", "crictl"}
_IS_FIRST_PROCESS = 'running 2>/dev/null || exit 0; for pid in $found; do [ "$pid" != 1 ] || echo first; done'
# It runs outside the host, and prints the pid namespace of each contained process in the network $1.
_CONTAINERS_IN_NETWORK = """ours=$(readlink /proc/self/ns/pid)
for pid in $(stat -L -c 'net:[%i] %n' /proc/[0-9]*/ns/net 2>/dev/null | grep -F "$1 " | cut -d/ -f3); do
    readlink "/proc/$pid/ns/pid" | grep -vxF "$ours"
done"""


async def problems_inside_containers(campaign: Campaign, fleet: Fleet, plan: FaultPlan, host: str) -> list[str]:
    """Describe why this fault could not take effect on the host, or could not be undone there."""
    facts = fleet.facts(host)
    if facts is None or facts.shares_our_processes or not fleet.machines[host].route.prefix:
        return []
    if plan.kind.changes_network and (
        _network_outlives_processes(fleet.machines[host].route, facts) or await _shares_network(fleet, host, facts)
    ):
        cause = f"The network of the host '{host}' outlives its container"
        return [f"{cause}, so '{plan.name}' would stay in place if the container ended. {_REMEDY}"]
    service = campaign.services.get(plan.service or "")
    if service and plan.kind.signals and not plan.kind.process:
        instance = runnable(service).remote_instance(service, host, fleet, secrets={})
        if (await instance.ask(_IS_FIRST_PROCESS)).stdout.strip() == "first":
            cause = f"The service '{service.name}' is PID 1 on the host '{host}'"
            return [f"{cause}, so '{plan.name}' cannot signal it from there. {_REMEDY}"]
    return []


async def _shares_network(fleet: Fleet, host: str, facts: Facts) -> bool:
    """Whether another container is seen to use the host's network, as with `--network container:NAME`."""
    _boot, network, pids = facts.identity.split(" ")
    with suppress(OSError):
        done = await fleet.outside_of(host).run(["sh", "-c", _CONTAINERS_IN_NETWORK, "-", network], timeout_s=20)
        return set(done.stdout.split()) > {pids}
    return False


def _network_outlives_processes(route: Route, facts: Facts) -> bool:
    """Whether the host is in a pod, or is entered by nsenter and has a network that `ip netns` keeps."""
    programs = {Path(word).name for word in route.prefix}
    if programs & _POD_CLIENTS:
        return True
    if route.ssh or "nsenter" not in programs:
        return False
    network = facts.identity.split(" ")[1]
    return f" {network} /run/netns/" in Path("/proc/self/mountinfo").read_text(errors="replace")
