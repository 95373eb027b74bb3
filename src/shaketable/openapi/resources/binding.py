"""Decides which object each parameter of a path stands for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shaketable.openapi.resources.fields import path_schema, type_of
from shaketable.openapi.resources.graph import ApiResource, PathBinding
from shaketable.openapi.resources.names import ID_WORDS, NAME_WORDS, NUMBER_WORDS, ROLES, split_name
from shaketable.openapi.resources.paths import parsed
from shaketable.openapi.spec.api import ApiOperation


class Binder:
    """Binds a parameter by its position below a resource's path, or else by its name."""

    def __init__(self, resources: Sequence[ApiResource]) -> None:
        self._resources = list(resources)
        self._by_shape = {shape: resource for resource in resources for shape in resource.shapes}
        self._by_noun: dict[str, list[ApiResource]] = defaultdict(list)
        for resource in resources:
            self._by_noun[resource.noun].append(resource)

    def set_parents(self) -> None:
        """Make each resource's parent the last object in the path of its first create."""
        for resource in self._resources:
            resource.parent = None
        # Mentions depend on parents, so the parents that positions give come first.
        for bind in (self._by_position, self.bindings_of):
            for resource in self._resources:
                above = [each.resource for each in bind(resource.creates[0]).values()]
                above = [each for each in above if resource not in each.lineage()]
                if above and resource.parent is None:
                    resource.parent = above[-1]

    def bindings_of(self, operation: ApiOperation) -> dict[str, PathBinding]:
        """The bindings of a call, in the order of its path."""
        path = parsed(operation.path)
        found = self._by_position(operation)
        for run in path.runs():
            names = [path.texts[at] for at in run if path.texts[at] not in found]
            if not names:
                continue
            before = [found[name].resource for name in path.texts[: run.stop] if name in found]
            segment = ""
            if run.start > 0 and len(names) == len(run):
                segment = path.shape[run.start - 1]
            mentioned = self._by_name(names, segment, before)
            if before or operation.is_safe or not _may_be_another_table(mentioned, segment, operation):
                found.update(mentioned)
        return {name: found[name] for name in path.texts if name in found}

    def called(self, noun: str, around: Iterable[ApiResource]) -> ApiResource | None:
        """The resource with this noun whose parent is the nearest among the objects around, or that needs none."""
        known = {ancestor for resource in around for ancestor in resource.lineage()}
        namesakes = self._by_noun.get(noun) or self._by_noun.get(ROLES.get(noun, ""), [])
        fitting = [each for each in namesakes if each.parent is None or each.parent in known]
        return max(fitting, key=lambda each: len(each.lineage()), default=None)

    def only_one_called(self, noun: str) -> ApiResource | None:
        namesakes = self._by_noun.get(noun, [])
        return namesakes[0] if len(namesakes) == 1 else None

    def _by_position(self, operation: ApiOperation) -> dict[str, PathBinding]:
        path = parsed(operation.path)
        found: dict[str, PathBinding] = {}
        for end in range(1, len(path.shape) + 1):
            resource = self._by_shape.get(path.shape[:end])
            if resource is not None:
                for name, key in zip(path.names_before(end, len(resource.keys)), resource.keys, strict=True):
                    found.setdefault(name, PathBinding(resource, key))
        return found

    def _by_name(self, names: list[str], segment: str, before: list[ApiResource]) -> dict[str, PathBinding]:
        """Bind neighbouring parameters. `segment` is the noun before them."""
        for count in range(len(names), 0, -1):
            thing = split_name(names[count - 1])[0]
            resource = self.called(thing, before)
            if resource is None and thing in ("", "target"):
                resource = self.called(segment, before)
            if resource is None or resource.item_path is None or len(resource.keys) != count:
                continue
            if not _are_other_keys(names[count - 1], resource.keys[-1]):
                pairs = zip(names, resource.keys, strict=False)
                return {name: PathBinding(resource, key, is_mention=True) for name, key in pairs}
        return {}


def _may_be_another_table(mentioned: Mapping[str, PathBinding], segment: str, operation: ApiOperation) -> bool:
    """Whether the path is like `/mongo/instances/{id}`, where the id of a `/mysql/instances/{id}` is someone else's."""
    for name, binding in mentioned.items():
        is_counted = split_name(name)[1] in ID_WORDS or type_of(path_schema(operation, name)) == "integer"
        if is_counted and binding.resource.noun in (segment, ROLES.get(segment)):
            return True
    return False


def _are_other_keys(name: str, key: str) -> bool:
    """Whether two parameters take different keys. An object's number, sent as an id, names some other object."""
    attributes = {split_name(name)[1], split_name(key)[1]}
    return "id" in attributes and bool(attributes & {*NUMBER_WORDS, *NAME_WORDS})
