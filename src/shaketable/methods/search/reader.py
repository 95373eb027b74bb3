"""Reads a campaign's `search:` section, and works out which roles each of its faults can be given."""

from pathlib import Path
from typing import Any

from shaketable.config.reading import ReadContext
from shaketable.config.schema_faults import FaultSection
from shaketable.config.steps import read_steps
from shaketable.config.yaml_document import Where
from shaketable.core.description.campaign import FaultPlan
from shaketable.core.description.deployment import DeploymentStep
from shaketable.core.errors import InputError
from shaketable.methods.search.options import SearchOptions
from shaketable.methods.search.schedules.space import Role, SearchFault, SearchSpace
from shaketable.methods.search.schema import SearchSection

_SHORTEST_S, _LONGEST_S = 0.2, 30.0
_LEAST_PATIENCE_S = 10.0
# The roles that a fault may get, by its own `pick`. It never hits more hosts than that allows.
_ROLES: dict[str | None, tuple[Role, ...]] = {
    None: ("leader", "follower", "one", "minority", "majority", "all", "previous", "new_leader"),
    "one": ("leader", "follower", "one", "new_leader"),
    "leader": ("leader", "new_leader"),
    "follower": ("follower",),
    "minority": ("minority",),
    "majority": ("majority",),
    "all": ("all",),
}


def read_search(section: SearchSection, context: ReadContext) -> SearchOptions:
    unscheduled = [plan.name for plan, _ in context.chooser.faults if not plan.is_scheduled]
    plans = context.chooser.choose(("search", "faults"), unscheduled)
    if section.faults:  # The others count as used, so that the list can change while the faults stay in the file.
        plans = context.chooser.choose(("search", "faults"), section.faults)
    places: dict[str, Where] = {}
    for plan, where in context.chooser.faults:
        places.setdefault(plan.name, where)
    sections = [_section_at(places[plan.name], context) for plan in plans]
    faults = tuple(
        SearchFault(plan.name, _roles(plan, own, places[plan.name], context), plan.victim, own.type.lower())
        for plan, own in zip(plans, sections, strict=True)
    )
    shortest_s, longest_s = section.lasts or _default_lasts_s(sections)
    return SearchOptions(
        space=SearchSpace(faults, shortest_s, longest_s, section.max_faults),
        plans=plans,
        written={plan.name: _written_at(places[plan.name], context.document.data) for plan in plans},
        faults_directory=_directory_of([places[plan.name] for plan in plans], context),
        warm_up_s=section.warm_up,
        recover_within_s=section.recover_within or _default_patience_s(longest_s, context),
        reset=_reset(section, context),
        logs=tuple(context.calls.names.template(path, ("search", "logs")) for path in section.logs),
    )


def _directory_of(places: list[Where], context: ReadContext) -> Path | None:
    """The folder of the faults. A trial lists them all under `faults`, so they must have the same one."""
    folders = [context.calls.directory(where) for where in places]
    for where, folder in zip(places, folders, strict=True):
        if folder != folders[0]:
            cause = "The faults of a search come from files in different folders."
            raise context.document.error(where, cause, "Move them into one file.")
    return folders[0] if folders else None


def _section_at(where: Where, context: ReadContext) -> FaultSection:
    scenario = context.top.scenarios[str(where[1])] if where[0] == "scenarios" else context.top
    return scenario.faults[int(where[-1])]


def _written_at(where: Where, node: Any) -> dict[str, Any]:
    """The keys of a fault as they were written. Keys match in any case, and a lone fault stands for a list of one."""
    for step in where:
        if isinstance(step, str):
            node = node[step] if step in node else {key.lower(): value for key, value in node.items()}[step]
        elif isinstance(node, list):
            node = node[step]
    return {key.lower(): value for key, value in node.items()}


def _roles(plan: FaultPlan, section: FaultSection, where: Where, context: ReadContext) -> tuple[Role | None, ...]:
    """The roles with which the fault is valid. For example, a partition cannot hit all hosts."""
    if len(plan.hosts) < 2:
        return (None,)
    if section.pick not in _ROLES:
        cause = f"A search decides which fault comes first, so `pick: {section.pick}` has nothing to refer to."
        raise context.document.error((*where, "pick"), cause, "Remove it. The search tries that role by itself.")
    roles: list[Role] = []
    for role in _ROLES[section.pick]:
        try:
            context.faults.plans([section.model_copy(update={"pick": role})], where[:-1])
        except InputError:
            continue
        roles.append(role)
    if "one" in roles and "minority" in roles and len(plan.hosts) < 5:
        roles.remove("minority")  # It is one host too.
    return tuple(roles)


def _default_lasts_s(sections: list[FaultSection]) -> tuple[float, float]:
    """Without a range, a search stays within the lengths that the faults give, if they all give one."""
    longest_s = max((section.lasts or _LONGEST_S for section in sections), default=_LONGEST_S)
    return min(_SHORTEST_S, longest_s), longest_s


def _default_patience_s(longest_s: float, context: ReadContext) -> float:
    """The system is not said to stay down before its own deadlines have passed."""
    campaign = context.campaign
    deadlines_s = [service.ready.within_s for service in campaign.services.values() if service.ready]
    deadlines_s += [load.require.recovery_s or 0 for scenario in campaign.scenarios for load in scenario.loads]
    return max(_LEAST_PATIENCE_S, 2 * longest_s, *deadlines_s)


def _reset(section: SearchSection, context: ReadContext) -> tuple[DeploymentStep, ...]:
    hosts = context.campaign.hosts
    steps = read_steps(context.calls, section.reset, ("search", "reset"), hosts)
    for index, step in enumerate(steps):
        limit = section.reset[index].hosts or [name for name in hosts if section.reset[index].host in (None, name)]
        for host in limit if step.needs_inventory else step.hosts:
            if hosts[host].is_production:
                cause = f"'{host}' is marked as production, so it is never reset."
                raise context.document.error(("search", "reset", index), cause, "Leave it out of `hosts`.")
    return steps
