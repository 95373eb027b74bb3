"""What each operation does to which resource, and which objects its path needs."""

from collections.abc import Iterable

from shaketable.openapi.live.objects import Role
from shaketable.openapi.resources.graph import ApiResource, PathBinding, ResourceGraph
from shaketable.openapi.spec.api import ApiOperation


class Roles:
    """Looks up operations in the graph. An upsert is a create, unless the caller says that it means the update."""

    def __init__(self, graph: ResourceGraph) -> None:
        self._graph = graph
        self._roles: dict[str, tuple[Role, ApiResource]] = {}
        for resource in graph.resources.values():
            by_role: dict[Role, list[ApiOperation | None]] = {
                "list": [resource.listing],
                "read": [resource.read],
                "delete": [resource.delete],
                "update": [*resource.updates],
                "create": [*resource.creates],
            }
            for role, operations in by_role.items():
                self._roles |= {each.id: (role, resource) for each in operations if each}

    def of(self, operation: ApiOperation) -> tuple[Role, ApiResource | None]:
        return self._roles.get(operation.id) or ("other", self.subject_of(operation, "other"))

    def path_bindings(self, operation: ApiOperation, role: Role) -> dict[str, PathBinding]:
        """The path's parameters that existing objects supply, in the order of the path."""
        bindings = self._graph.bindings.get(operation.id, {})
        names = sorted(bindings, key=lambda name: operation.path.find(f"{{{name}}}"))
        if role == "create":
            _, made = self._roles[operation.id]
            if any(source.place == "path" for sources in made.id_sources.values() for source in sources):
                names = [name for name in names if bindings[name].resource is not made]
        return {name: bindings[name] for name in names}

    def subject_of(self, operation: ApiOperation, role: Role) -> ApiResource | None:
        """The resource of the last object in the operation's path."""
        bindings = list(self.path_bindings(operation, role).values())
        return bindings[-1].resource if bindings else None

    def create_of(self, resource: ApiResource) -> list[ApiOperation]:
        return [each for each in resource.creates if self._graph.may_call(each)]

    def children_of(self, parent: ApiResource | None) -> list[ApiResource]:
        return [each for each in self._graph.resources.values() if each.parent is parent and self.create_of(each)]

    def dies_with(self, resource: ApiResource, parent: ApiResource) -> bool:
        """Whether an object needs no delete of its own, since it has no address without its parent."""
        if not self._graph.may_call(resource.delete):
            return True
        assert resource.delete
        return any(each.resource is parent for each in self.path_bindings(resource.delete, "delete").values())

    def with_support(self, operations: Iterable[ApiOperation]) -> list[ApiOperation]:
        """The operations, and the calls that make, read, list and delete the objects that they need."""
        found = dict.fromkeys(operations)
        waiting = list(found)
        while waiting:
            operation = waiting.pop()
            resources = [each.resource for each in self._graph.bindings.get(operation.id, {}).values()]
            resources += [each.resource for each in self._graph.references.get(operation.id, ())]
            for resource in filter(None, (*resources, self.of(operation)[1])):
                helpers = (*resource.creates[:1], resource.read, resource.listing, resource.delete)
                new = [each for each in helpers if each and self._graph.may_call(each) and each not in found]
                found |= dict.fromkeys(new)
                waiting += new
        return list(found)
