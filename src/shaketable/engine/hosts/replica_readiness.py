"""Finds out whether a campaign's containers and pods exist, and can be given their faults."""

from collections.abc import Collection, Iterator

from shaketable.core.description.campaign import Campaign, FaultPlan
from shaketable.core.description.replicas import PlatformError, ReplicaState
from shaketable.engine.hosts.fleet import Fleet


async def replica_problems(campaign: Campaign, fleet: Fleet, calling_hosts: Collection[str | None]) -> list[str]:
    """Resolve each replica, and open the stations that its faults need. Returns the problems, in words."""
    problems: list[str] = []
    for name in fleet.replicas.described:
        plans = [plan for plan in campaign.fault_plans() if name in plan.hosts]
        try:
            replica = await fleet.replicas.resolve(name)
            state, needs_station = replica.state, any(plan.kind.needs_station for plan in plans)
            if not state.is_running:
                raise PlatformError(f"'{state.name}' is not running: its status is {state.status}. Start it first.")
            problems += [problem for plan in plans for problem in refusals(plan, state)]
            faults, is_entered = [plan.kind for plan in plans], name in calling_hosts
            problems += await replica.platform.problems(state, faults, is_entered=is_entered)
            is_only_checked = not fleet.has_ledger and replica.platform.is_checked_without_helper
            if needs_station and not problems and not (is_only_checked and replica.platform.helper_image):
                await fleet.replicas.station(name)
        except PlatformError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems)) or await _omissions(fleet)


async def _omissions(fleet: Fleet) -> list[str]:
    found: list[str] = []
    replicas = fleet.replicas.latest.values()
    for platform in dict.fromkeys(replica.platform for replica in replicas):
        keys = {replica.key for replica in replicas if replica.platform == platform}
        try:
            found += await platform.omissions(fleet.host(platform.host), keys)
        except PlatformError as error:
            found.append(str(error))
    return found


def refusals(plan: FaultPlan, state: ReplicaState) -> Iterator[str]:
    """The reasons why this container must not be given this fault."""
    if plan.kind.changes_network and state.borrowed_network:
        cause = f"'{state.name}' uses the network of {state.borrowed_network}, which '{plan.name}' would hit too."
        yield f"{cause} Give it a network of its own, or put a `proxy` service in the way."
    if plan.kind.ends_service and state.is_removed_on_exit:
        yield f"'{state.name}' is removed when it ends, so nothing could undo '{plan.name}'. Start it without --rm."
