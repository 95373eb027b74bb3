"""Applies the user's corrections to the resources that were inferred."""

from collections.abc import Mapping, Sequence

from shaketable.core.errors import nearest
from shaketable.openapi.resources.graph import ApiResource, FieldReference, IdSource
from shaketable.openapi.resources.names import noun_of
from shaketable.openapi.resources.naming import address_by
from shaketable.openapi.resources.overrides import NONE, OverrideError, ResourceSection
from shaketable.openapi.resources.paths import SLOT, Shape, collection_of, owner_of, parsed, starts_with
from shaketable.openapi.resources.references import attributes_for, inputs_of
from shaketable.openapi.spec.api import ApiOperation, ApiSpec

_METHODS = {"read": ("GET", "HEAD"), "list": ("GET",)}
_CHANGING = ("POST", "PUT", "PATCH", "DELETE")


class Corrections:
    """The corrections, applied in steps, because later guesses build on earlier ones."""

    def __init__(self, api: ApiSpec, sections: Mapping[str, ResourceSection], found: Sequence[ApiResource]) -> None:
        self._api = api
        self._sections = sections
        self.resources = {resource.name: resource for resource in found}

    def correct_calls(self) -> None:
        for name, section in self._sections.items():
            if name not in self.resources and not section.create:
                remedy = f"{nearest(name, self.resources)} To add a resource, give its 'create'."
                raise OverrideError((name,), f"The spec has no resource '{name}'.", remedy)
            resource = self.resources.setdefault(name, ApiResource(name, None, ("id",), noun=noun_of(name)))
            resource.ignore_fields = tuple(section.ignore_fields)
            resource.is_deleted_softly = section.soft_delete
            if section.create is not None:
                self._set_creates(resource, self._operations(name, "create", section.create))
            self._set_item_calls(resource, section)
        for name, resource in list(self.resources.items()):
            if not resource.creates and name in self._sections:
                raise OverrideError((name,), f"No operation makes a '{name}'.", "Give it a 'create', or 'skip: true'.")
            if not resource.creates:
                del self.resources[name]
        for name, section in self._sections.items():
            if section.parent not in (None, NONE):
                self._put_below(self.resources[name], self._resource((name, "parent"), str(section.parent)))

    def correct_relatives(self) -> None:
        for name, section in self._sections.items():
            resource = self.resources[name]
            if section.list_ is not None:
                resource.listing = next(iter(self._operations(name, "list", [section.list_])), None)
            if section.parent == NONE:
                resource.parent = None
            elif section.parent is not None:
                parent = self.resources[section.parent]
                if resource in parent.lineage():
                    raise OverrideError((name, "parent"), f"'{name}' would be its own ancestor.", "Name another.")
                resource.parent = parent

    def correct_ids(self) -> None:
        for name, section in self._sections.items():
            resource = self.resources[name]
            for key, texts in section.id.items():
                if key not in resource.keys:
                    raise OverrideError((name, "id", key), f"'{name}' has no key '{key}'.", nearest(key, resource.keys))
                position = resource.keys.index(key) - len(resource.keys)
                sources = [_id_source(text, position, (name, "id", key)) for text in texts or [""]]
                # What `init` wrote and nobody changed is still a guess, so the later guesses stay.
                if sources != resource.id_sources[key][:1]:
                    resource.id_sources[key] = sources

    def correct_references(self, references: Mapping[str, list[FieldReference]]) -> None:
        for name, section in self._sections.items():
            resource = self.resources[name]
            inputs = [(call, each) for call in (*resource.creates, *resource.updates) for each in inputs_of(call)]
            for dotted, text in section.references.items():
                keys = (name, "references", dotted)
                meant = [(call, each) for call, each in inputs if ".".join(each.pointer) == dotted]
                if not meant:
                    remedy = nearest(dotted, (".".join(each.pointer) for _, each in inputs))
                    raise OverrideError(keys, f"No create or update of '{name}' has a field '{dotted}'.", remedy)
                for call, field in meant:
                    kept = [each for each in references[call.id] if each.pointer != field.pointer]
                    if text != NONE:
                        target_name, _, attribute = text.partition(".")
                        target = self._resource(keys, target_name)
                        attributes = (attribute,) if attribute else attributes_for(field, target)
                        kept.append(field.referring_to(target, attributes))
                    references[call.id][:] = kept

    def _resource(self, keys: tuple[str, ...], name: str) -> ApiResource:
        if name not in self.resources:
            raise OverrideError(keys, f"The spec has no resource '{name}'.", nearest(name, self.resources))
        return self.resources[name]

    def _operations(self, name: str, key: str, ids: Sequence[str]) -> list[ApiOperation]:
        found = []
        for each in (each for each in ids if each != NONE):
            if each not in self._api.operations:
                remedy = nearest(each, self._api.operations)
                raise OverrideError((name, key), f"The spec has no operation '{each}'.", remedy)
            operation = self._api.operations[each]
            methods = _METHODS.get(key, _CHANGING)
            if operation.method not in methods or (operation.method == "DELETE" and key != "delete"):
                cause = f"'{each}' is a {operation.method}, so it cannot {key} anything."
                raise OverrideError((name, key), cause, "Name another operation.")
            found.append(operation)
        return found

    def _set_creates(self, resource: ApiResource, creates: list[ApiOperation]) -> None:
        for other in self.resources.values():
            other.creates = [each for each in other.creates if each not in creates]
        resource.creates = creates
        if creates and not resource.shapes and parsed(creates[0].path).shape[-1:] == (SLOT,):
            self._claim(resource, parsed(creates[0].path).shape)
            address_by(resource, creates[0])

    def _set_item_calls(self, resource: ApiResource, section: ResourceSection) -> None:
        before = (resource.read, resource.delete, resource.updates)
        if section.update is not None:
            resource.updates = self._item_calls(resource, "update", section.update)
        if section.delete is not None:
            resource.delete = next(iter(self._item_calls(resource, "delete", [section.delete])), None)
        if section.read is not None:
            resource.read = next(iter(self._item_calls(resource, "read", [section.read])), None)
        addressing = resource.read or resource.delete or next(iter(resource.updates), None)
        if addressing is not None and before != (resource.read, resource.delete, resource.updates):
            address_by(resource, addressing)

    def _item_calls(self, resource: ApiResource, key: str, ids: Sequence[str]) -> list[ApiOperation]:
        operations = self._operations(resource.name, key, ids)
        for operation in operations:
            shape = owner_of(parsed(operation.path).shape)
            if shape in resource.shapes:
                continue
            key_count = len(shape) - len(collection_of(shape))
            if not resource.shapes:
                resource.keys = ("id",) * key_count
            is_above = any(starts_with(parsed(each.path).shape[:-1], shape) for each in resource.creates[:1])
            if not shape or is_above or key_count < len(resource.keys):
                cause = f"The path of '{operation.id}' does not address one {resource.name}."
                raise OverrideError((resource.name, key), cause, "Name an operation whose path has the object's key.")
            self._claim(resource, shape)
        return operations

    def _claim(self, resource: ApiResource, shape: Shape) -> None:
        for other in self.resources.values():
            if shape in other.shapes and other is not resource:
                other.shapes.remove(shape)
                _forget_calls_at(other, shape)
        resource.shapes.append(shape)

    def _put_below(self, resource: ApiResource, parent: ApiResource) -> None:
        """Let the parent supply the last parameters before the resource's own, if its path is not there already."""
        create = parsed(resource.creates[0].path).shape
        if create in resource.shapes:
            create = create[: -len(resource.keys)]
        if any(starts_with(create, shape) for shape in parent.shapes):
            return
        shape = owner_of(create)
        is_taken = any(shape in each.shapes for each in self.resources.values())
        if is_taken or len(shape) - len(collection_of(shape)) < len(parent.keys):
            cause = f"The path of '{resource.creates[0].id}' has no parameter for a {parent.name}."
            raise OverrideError((resource.name, "parent"), cause, "If a field names it, use 'references'.")
        parent.shapes.append(shape)


def _forget_calls_at(resource: ApiResource, shape: Shape) -> None:
    def is_there(operation: ApiOperation | None) -> bool:
        return operation is not None and owner_of(parsed(operation.path).shape) == shape

    resource.updates = [each for each in resource.updates if not is_there(each)]
    if is_there(resource.read):
        resource.read = None
    if is_there(resource.delete):
        resource.delete = None


def _id_source(text: str, position: int, keys: tuple[str, ...]) -> IdSource:
    place, *pointer = text.split(".")
    if place == "reply":
        return IdSource("reply", tuple(pointer))
    if place == "request" and pointer:
        return IdSource("request", tuple(pointer))
    if place == "path" and pointer:
        return IdSource("path", (".".join(pointer),))
    if text == "location":
        return IdSource("location", (position,))
    remedy = "Write reply.FIELD, request.FIELD, path.NAME or location."
    raise OverrideError(keys, f"'{text}' does not say where an id comes from.", remedy)
