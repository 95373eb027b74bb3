"""Decides which calls a run makes: those that the user selected and that can harm nothing that was there before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from shaketable.core.errors import input_error, nearest
from shaketable.openapi.resources.graph import ApiResource, FieldReference, PathBinding
from shaketable.openapi.resources.hazards import (
    hands_out_secret,
    hazard_of,
    is_about_the_caller,
    is_webhook,
    may_move,
    may_multiply,
    touches_credentials,
)
from shaketable.openapi.resources.ids import is_at_own_path
from shaketable.openapi.resources.names import ID_WORDS, split_name
from shaketable.openapi.resources.paths import parameter_names
from shaketable.openapi.spec.api import ApiOperation, ApiSpec

_BY_NAME = "To call it anyway, include it by its exact id."
_BY_VALUE = "To work inside an object of your own, give its id under `values` in a campaign."
_UNGIVE = "To test it on the run's own objects, remove the value."


def matching(api: ApiSpec, globs: Sequence[str], verb: str) -> set[str]:
    """The ids of the operations whose id or path matches a glob."""
    found: set[str] = set()
    for glob in globs:
        ids = {
            each.id
            for each in api.operations.values()
            if any(name == glob or fnmatchcase(name, glob) for name in (each.id, each.path))
        }
        if not ids and not any(fnmatchcase(name, glob) for name in api.unreadable):
            names = [*api.operations, *(each.path for each in api.operations.values())]
            raise input_error(
                f"No operation has an id or a path that matches '{glob}' to {verb}.", nearest(glob, names)
            )
        found |= ids
    return found


def _is_worth_making(reference: FieldReference) -> bool:
    """A made-up name is harmless, so an optional one needs no new user, say. A made-up id might be somebody's."""
    return reference.is_required or reference.resource.parent is not None or reference.attributes[0] in ID_WORDS


@dataclass(frozen=True)
class Objection:
    """A reason not to make a call, and what the user can do about it."""

    reason: str
    remedy: str = _BY_NAME

    @property
    def is_final(self) -> bool:
        """Whether it holds even if the user names the call."""
        return self.remedy not in (_BY_NAME, _BY_VALUE)

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}"


@dataclass
class CallScope:
    """Works out which resources can be made and removed again, and from that which calls are safe."""

    resources: Sequence[ApiResource]
    bindings: Mapping[str, Mapping[str, PathBinding]]
    references: Mapping[str, Sequence[FieldReference]]
    values: Mapping[str, object]
    named: set[str]
    excluded: set[str]
    skipped: set[ApiResource]
    makeable: set[ApiResource] = field(init=False, default_factory=set)
    # The resources for which the user gave an object of their own.
    given: set[ApiResource] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self._made_by = {create.id: resource for resource in self.resources for create in resource.creates}
        for bound in self.bindings.values():
            for resource in {each.resource for each in bound.values() if not each.is_mention}:
                if all(name in self.values for name, each in bound.items() if each.resource is resource):
                    self.given.add(resource)
        count = -1
        while count < len(self.makeable):
            count = len(self.makeable)
            for resource in self.resources:
                if resource not in self.makeable and resource not in self.given and self.allows(resource.creates[0]):
                    self.makeable.add(resource)

    def allows(self, operation: ApiOperation) -> bool:
        return operation.id not in self.excluded and self.objection_to(operation) is None

    def objection_to(self, operation: ApiOperation) -> Objection | None:
        objections = self._objections(operation)
        if operation.id in self.named:
            objections = [each for each in objections if each.is_final]
        return max(objections, key=lambda each: each.is_final, default=None)

    def needs_of(self, operations: Sequence[ApiOperation]) -> tuple[set[ApiResource], dict[str, ApiOperation]]:
        """The resources that some calls need, and the calls that make, read and remove those."""
        needed: set[ApiResource] = set()
        calls: dict[str, ApiOperation] = {}
        waiting = list(operations)
        while waiting:
            operation = waiting.pop()
            wanted = [each.resource for each in self.bindings[operation.id].values()]
            wanted += [each.resource for each in self.references[operation.id] if _is_worth_making(each)]
            if operation.id in self._made_by:
                wanted.append(self._made_by[operation.id])
            wanted += [each for each in self.resources if each.listing is operation]
            for resource in wanted:
                if resource in self.makeable and resource not in needed:
                    needed.add(resource)
                    own = (resource.creates[0], resource.read, resource.listing, resource.delete)
                    allowed = [each for each in own if each is not None and self.allows(each)]
                    calls.update({each.id: each for each in allowed})
                    waiting += allowed
        return needed, calls

    def _objections(self, operation: ApiOperation) -> list[Objection]:
        made = self._made_by.get(operation.id)
        bound = self.bindings[operation.id]
        own = {name: each for name, each in bound.items() if each.resource in self.makeable}
        found = []
        is_about_own = bool(own) or (made is not None and made.delete is not None)
        if touches_credentials(operation) and (not is_about_own or is_about_the_caller(operation)):
            found.append(Objection("It may change or revoke the credentials in use.", "It is never called."))
        if hazard_of(operation):
            found.append(Objection(hazard_of(operation)))
        if operation.is_safe:
            if not own and hands_out_secret(operation):
                found.append(Objection("It hands out a secret, and may make a new one to do so."))
            return found
        found += self._to_its_path(operation, made)
        if made is not None:
            found += self._to_making(operation, made, own)
        elif not own:
            found.append(Objection("It acts on something that the run did not make."))
        elif (may_move(operation) or may_multiply(operation)) and not self._has_own_parent(own):
            found.append(Objection("It may move or copy an object to where the run cannot remove it."))
        for reference in self.references[operation.id]:
            name = str(reference.pointer[-1])
            is_supplied = reference.resource in self.makeable or reference.resource is made or name in self.values
            if reference.is_required and not is_supplied:
                found.append(Objection(f"It needs a {reference.resource.name}, which the run cannot make."))
        return found

    def _to_its_path(self, operation: ApiOperation, made: ApiResource | None) -> list[Objection]:
        bound = self.bindings[operation.id]
        names = parameter_names(operation.path)
        new_names = []
        if made is not None and is_at_own_path(operation, made, self.bindings):
            new_names = names[-len(made.keys) :]
        found = []
        is_inside_own = has_given = False
        for name in names:
            binding = bound.get(name)
            if binding is not None and binding.resource in self.makeable:
                is_inside_own = is_inside_own or not (binding.is_mention and has_given)
            elif name in self.values:
                # A given object stays the user's even where its path has one of the run's objects before it.
                has_given, is_inside_own = True, False
            elif binding is not None and binding.resource in self.given:
                cause = f"Its {{{name}}} is the {binding.resource.name} that you gave under another name."
                found.append(Objection(cause, f"Give a value for '{name}' too."))
            elif name in new_names or name == "format":
                continue
            elif not is_inside_own or self._is_outside(name, binding):
                # A value helps only a create, since the run never changes a given object.
                remedy = _BY_NAME if made is None else _BY_VALUE
                found.append(Objection(f"The run makes nothing that its {{{name}}} could name.", remedy))
        is_replacing = any(name in self.values for name in new_names[-1:])
        if is_replacing or (has_given and not is_inside_own and made is None):
            found.append(Objection("It would change an object that you gave.", _UNGIVE))
        return found

    def _has_own_parent(self, own: Mapping[str, PathBinding]) -> bool:
        return any(each.resource.parent in self.makeable for each in own.values())

    def _is_outside(self, name: str, binding: PathBinding | None) -> bool:
        """Whether a parameter names a kind of object that is below no other, wherever in a path it stands."""
        if binding is not None:
            return binding.resource.parent is None
        return any(each.parent is None and each.noun == split_name(name)[0] for each in self.resources)

    def _to_making(self, create: ApiOperation, made: ApiResource, own: Mapping[str, PathBinding]) -> list[Objection]:
        if made in self.skipped:
            return [Objection(f"The resource '{made.name}' is skipped.", "Remove its 'skip'.")]
        if made in self.given:
            return [Objection(f"The run uses the {made.name} that you gave, and makes no other.", _UNGIVE)]
        if create is not made.creates[0] and made not in self.makeable:
            cause = f"The run cannot make a {made.name} with {made.creates[0].id}, which comes first."
            return [Objection(cause, "See why that call is left out, or change the order in the resource's 'create'.")]
        for binding in self.bindings[create.id].values():
            if binding.resource not in {made, *self.makeable, *self.given}:
                return [Objection(f"It needs a {binding.resource.name}, which the run cannot make.")]
        above = [each.resource for each in own.values() if each.resource is not made and not each.is_mention]
        if not self._can_delete(made) and not any(self._can_delete(each) for up in above for each in up.lineage()):
            return [Objection(f"No call that the run may make removes the {made.name} that it makes.")]
        if is_webhook(create) and not above:
            return [Objection("It would make the server send news of objects that are not the run's to another host.")]
        return []

    def _can_delete(self, resource: ApiResource) -> bool:
        delete = resource.delete
        if delete is None or delete.id in self.excluded or resource in self.given:
            return False
        if hazard_of(delete) and delete.id not in self.named:
            return False
        bound = self.bindings[delete.id]
        suppliers = {resource, *self.makeable}
        names = [name for name in parameter_names(delete.path) if name not in self.values and name != "format"]
        return all(name in bound and bound[name].resource in suppliers for name in names)
