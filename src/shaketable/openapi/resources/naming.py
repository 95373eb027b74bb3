"""Gives each resource its own name, its path and the names of its keys."""

from collections import Counter, defaultdict

from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.resources.paths import SLOT, parsed, starts_with
from shaketable.openapi.spec.api import ApiOperation


def address_by(resource: ApiResource, operation: ApiOperation) -> None:
    """Take the resource's path and the names of its keys from a call at or below one of its objects."""
    path = parsed(operation.path)
    end = max(len(shape) for shape in resource.shapes if starts_with(path.shape, shape))
    resource.keys = path.names_before(end, len(resource.keys))
    resource.item_path = operation.path
    if end < len(path.shape):
        last = f"{{{resource.keys[-1]}}}"
        resource.item_path = operation.path[: operation.path.rindex(last)] + last


def name_apart(resources: list[ApiResource]) -> None:
    """Put words from their paths before the names of resources that share a noun."""
    by_noun = defaultdict(list)
    for resource in resources:
        by_noun[resource.noun].append(resource)
    for noun, namesakes in by_noun.items():
        common = set.intersection(*(set(each.shapes[0]) for each in namesakes))
        for resource in namesakes:
            own = [word for word in resource.shapes[0] if word not in common and word != SLOT]
            resource.name = "_".join([*own[-2:], noun])
    seen: Counter[str] = Counter()
    for resource in resources:
        seen[resource.name] += 1
        if seen[resource.name] > 1:
            resource.name += f"-{seen[resource.name]}"
