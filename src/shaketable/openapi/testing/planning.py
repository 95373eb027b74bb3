"""Lists the cases of robustness tests, from the spec alone."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.resources.graph import ResourceGraph
from shaketable.openapi.spec.api import ApiSpec
from shaketable.openapi.testing.cases import PlannedCase
from shaketable.openapi.testing.edge_queue import QueuedEdge
from shaketable.openapi.testing.edges import queued_edges
from shaketable.openapi.testing.lifecycle import lifecycle_cases
from shaketable.openapi.testing.phases import phase_cases
from shaketable.openapi.testing.races import race_cases


@dataclass(frozen=True)
class ApiPlan:
    """The cases of a run, by kind."""

    lifecycles: list[PlannedCase]
    phases: list[PlannedCase]
    races: list[PlannedCase]
    edges: list[QueuedEdge]


def narrowed(graph: ResourceGraph, limits: ApiLimits) -> ResourceGraph:
    """The graph in which the operations that `only` does not name merely support the others."""
    if not limits.only:
        return graph
    tested = {name: each for name, each in graph.tested.items() if any(fnmatchcase(name, glob) for glob in limits.only)}
    others = {name: each for name, each in graph.tested.items() if name not in tested}
    return replace(graph, tested=tested, supporting={**graph.supporting, **others})


def make_api_plan(api: ApiSpec, graph: ResourceGraph, limits: ApiLimits) -> ApiPlan:
    """Each mode includes those before it. Races need what the lifecycles learn."""
    return ApiPlan(
        lifecycles=[] if limits.mode == "input" else list(lifecycle_cases(graph)),
        phases=list(phase_cases(graph)) if limits.mode == "state" else [],
        races=[] if limits.mode == "input" else list(race_cases(graph)),
        edges=list(queued_edges(api, graph)),
    )


def planned_cases(api: ApiSpec, graph: ResourceGraph, limits: ApiLimits) -> list[tuple[str, str, str]]:
    """Each case's operation, what a failure of it would depend on, and its label."""
    plan = make_api_plan(api, narrowed(graph, limits), limits)
    rows = [
        (each.operation.id, each.depends_on, each.label)
        for each in (*plan.lifecycles, *plan.phases, *dict.fromkeys(plan.races))
    ]
    return [*rows, *((each.operation.id, "input", each.edge.label) for each in plan.edges)]
