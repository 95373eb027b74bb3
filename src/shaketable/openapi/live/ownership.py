"""Keeps the list of what the run has made, in memory and in the journal that outlives a crash."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from shaketable.openapi.live.drafting import Drafter
from shaketable.openapi.live.identity import Identities, fresh_name_pattern, keys_of
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, Role
from shaketable.openapi.live.recipes import Recipe
from shaketable.openapi.live.roles import Roles
from shaketable.openapi.live.sender import Draft, Sent, replies_of
from shaketable.openapi.live.trees import dotted, is_unguessable
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import MISSING, Unfilled, value_at
from shaketable.openapi.values.encoding import encode


class Ownership:
    """`standing` has the objects that need a delete of their own, the oldest first."""

    def __init__(
        self, service: ApiService, roles: Roles, drafter: Drafter, identities: Identities, recipes: Mapping[str, Recipe]
    ) -> None:
        self._recipes = recipes
        self._graph, self._journal = service.graph, service.leftovers
        self._roles, self._drafter, self._identities = roles, drafter, identities
        self._fresh_name = fresh_name_pattern(service.token)
        self._token = service.token
        self._watched: set[str] = set()
        self._do_children_go_first = False
        # The creates whose objects have been deleted again, and those that must not be called since theirs were not.
        self._removed: set[str] = set()
        self._littering: set[str] = set()
        # The latest ids that a delete has freed, and the resources that have given such an id to a new object.
        self._freed: deque[tuple[object, ...]] = deque(maxlen=100)
        self.reuses_ids: set[ApiResource] = set()
        self.unremovable: list[Sent] = []
        self.standing: dict[ApiObject, None] = {}

    def call_about(self, target: ApiObject, operation: ApiOperation, role: Role, recipe: Recipe) -> ObjectCall | None:
        """A call about an object and its relatives, or None if its path needs other objects too."""
        scene = target.scene()
        bindings = self._roles.path_bindings(operation, role).values()
        if not all(each.resource in scene and each.key in scene[each.resource].keys for each in bindings):
            return None
        return self._drafter.about(self._drafter.blank(operation, recipe), role, recipe, scene)

    def addresses(self, sent: Sent, target: ApiObject) -> bool:
        """Whether a request's path still holds the keys of the object, as an edge case's may not."""
        return not sent.draft.tampered.startswith("path.") and bool(target.keys)

    def refuse_to_overwrite(self, call: ObjectCall) -> None:
        """Raise ObjectUnavailable for a create that chooses a key which an existing object may have."""
        if call.role != "create" or call.subject or call.resource is None:
            return
        request, key = call.draft.request, call.resource.keys[-1]
        parts = {"path": request.path_values, "request": request.body}
        for source in call.resource.id_sources.get(key, ()):
            value = value_at(parts.get(source.place), source.pointer)
            field = dotted(source.pointer)
            if value is not MISSING and not is_unguessable(value, self._token) and field not in self._graph.values:
                cause = f"`{field}` has no room for a new name, so the call might replace an object"
                raise ObjectUnavailable(f"{cause}. Give an unused one under `values`")

    def refuse_to_litter(self, call: ObjectCall) -> None:
        """Raise ObjectUnavailable for a create whose earlier objects could not be removed."""
        if call.role == "create" and call.operation.id in self._littering:
            raise ObjectUnavailable(f"what `{call.operation.id}` makes could not be deleted again")

    def note_unremovable(self, create: Sent) -> None:
        """Note an object whose address is not known, or that its delete does not remove."""
        self.unremovable.append(create)
        operation = create.request.operation
        if not create.draft.tampered and operation not in self._removed:
            self._littering.add(operation)

    def note_create(self, call: ObjectCall, sent: Sent) -> None:
        """Say how to remove what a create makes if it is repeated, whatever came of it this time."""
        guess = self._identities.known(call.operation.id)
        if call.role != "create" or call.resource is None or guess is None or sent.undo:
            return
        if sent.reply.ok and call.subject is None and not self._identities.is_new(sent):
            return
        keys = keys_of(call.resource, guess, sent)
        is_literal = guess[-1].place in ("request", "path")
        if is_literal and not self._fresh_name.search(str(list(keys.values())[-1])):
            return
        possible = ApiObject(call.resource, call.subject, sent, keys, sent, call.refers_to, is_certain=False)
        removal = self._removal(possible)
        sent.undo = removal.request if removal else None
        if sent.is_failure and is_literal and not sent.never_arrived and not self._is_standing(possible):
            self._write_down(possible)

    def _is_standing(self, target: ApiObject) -> bool:
        """Whether an object at the same address is known, or may be made by a rival in a race."""
        is_namesake = any(each.resource is target.resource and each.keys == target.keys for each in self.standing)
        return is_namesake or any(
            each.reply.ok and each.request == target.made_by.request for each in target.made_by.rivals
        )

    def note_possible_return(self, target: ApiObject) -> None:
        """Note that a call about a deleted object succeeded, and so may have brought it back."""
        if target not in self.standing:
            self._write_down(target)

    def note_possible_upsert(self, call: ObjectCall, sent: Sent) -> None:
        """Note that an update of an unknown id succeeded, and so may have made an object."""
        assert call.subject
        bindings = self._roles.path_bindings(call.operation, call.role).items()
        keys = {each.key: sent.request.path_values[name] for name, each in bindings if each.resource is call.resource}
        if keys and keys != call.subject.keys:
            self._write_down(ApiObject(call.subject.resource, call.subject.parent, sent, keys, sent))

    def note_that_children_go_first(self) -> None:
        """Note that the service refuses to delete an object that has children."""
        self._do_children_go_first = True
        for each in list(self.standing):
            for child in reversed(list(each.descendants())):
                if child.is_alive and child not in self.standing:
                    self._write_down(child)

    def adopt(self, made: ApiObject, call: ObjectCall) -> None:
        if made.parent:
            made.history = made.parent.history
            made.parent.children.append(made)
        else:
            made.history.append(made.made_by)
        self._write_down(made)
        if made in self.standing and (made.resource, *made.address()) in self._freed:
            self.reuses_ids.add(made.resource)
        if made in self.standing and call.operation.id not in self._watched:
            self._watched.add(call.operation.id)
            self._watch_list(made)

    def note_rename(self, target: ApiObject) -> None:
        for each in (target, *target.descendants()):
            if each in self.standing:
                self._strike_out(each)
                self._write_down(each)

    def note_delete(self, target: ApiObject, sent: Sent) -> None:
        target.deleted_by = target.deleted_by or sent
        self._removed.add(target.made_by.request.operation)
        if target in self.standing and not is_unguessable(target.address()[-1], self._token):
            self._freed.append((target.resource, *target.address()))
        self._strike_out(target)

    def note_orphan(self, child: ApiObject) -> None:
        """Note that an object has outlived its parent, so that it and its like need deletes of their own."""
        self.note_that_children_go_first()
        self.note_possible_return(child)

    def note_survival(self, target: ApiObject) -> None:
        """Note that an object is still there after a delete that seemed to succeed."""
        target.deleted_by = None
        self.note_possible_return(target)

    def note_gone(self, target: ApiObject) -> None:
        """Note that a delete found nothing. If no read has ever found such an object, its address may be wrong."""
        is_unproven = target.view is None and target.made_by.request.operation not in self._removed
        if is_unproven and target in self.standing and target.must_exist:
            self.note_unremovable(target.made_by)
        self._strike_out(target)

    def note_refusal(self, target: ApiObject) -> None:
        """Note that the service keeps an object. It stays in the journal, but is not tried after every case."""
        self.standing.pop(target, None)
        if target.made_by.request.operation not in self._removed:
            self._littering.add(target.made_by.request.operation)

    def journal_entry(self, removal: Draft) -> int | None:
        """Write a delete into the journal, if the replies have revealed its path."""
        with suppress(Unfilled, ValueError):
            return self._journal.made(encode(removal.request, replies_of(removal.needs)).target, removal.request.user)
        return None

    def _removal(self, target: ApiObject) -> Draft | None:
        resource = target.resource
        if resource.delete is None or not self._graph.may_call(resource.delete) or not target.keys:
            return None
        call = self.call_about(
            replace(target, view=None), resource.delete, "delete", self._plain_recipe(resource.delete)
        )
        return call.draft if call else None

    def _plain_recipe(self, operation: ApiOperation) -> Recipe:
        return replace(self._recipes.get(operation.id, Recipe()), attribute=None)

    def _write_down(self, target: ApiObject) -> None:
        removal, parent = self._removal(target), target.parent
        if removal is None:
            return
        target.named_by.undo = removal.request
        if parent is None or self._do_children_go_first or not self._roles.dies_with(target.resource, parent.resource):
            self.standing[target] = None
            target.journal_entry = self.journal_entry(removal)

    def _strike_out(self, target: ApiObject) -> None:
        self.standing.pop(target, None)
        if target.journal_entry is not None:
            self._journal.gone(target.journal_entry)
            target.journal_entry = None

    def _watch_list(self, made: ApiObject) -> None:
        """Have the last clean-up search the list, for objects whose creation failed or whose name was lost."""
        resource = made.resource
        guess = self._identities.known(made.made_by.request.operation)
        if made.parent or not guess or not resource.listing or not self._graph.may_call(resource.listing):
            return
        assert resource.delete
        listing = self.call_about(made, resource.listing, "list", self._plain_recipe(resource.listing))
        bindings = self._roles.path_bindings(resource.delete, "delete")
        if listing is None or any(each.resource is not resource for each in bindings.values()):
            return
        keys = {}
        for name, binding in bindings.items():
            pointer = self._identities.place_in_list(made, binding.key)
            if pointer is None:
                return
            keys[name] = pointer
        with suppress(Unfilled, ValueError):
            target = encode(listing.draft.request, replies_of(listing.draft.needs)).target
            path = resource.delete.path
            for name in self._graph.values.keys() - keys.keys():
                path = path.replace(f"{{{name}}}", quote(str(self._graph.values[name]), safe=""))
            self._journal.watch(target, path, keys, "first")
