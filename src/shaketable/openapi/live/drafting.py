"""Writes a valid call about objects that exist."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import Any

from shaketable.openapi.live.objects import ApiObject, ObjectCall, Role, Scene
from shaketable.openapi.live.recipes import Recipe
from shaketable.openapi.live.roles import Roles
from shaketable.openapi.live.sender import Draft, Sent
from shaketable.openapi.live.trees import field_named, is_unguessable, with_value
from shaketable.openapi.resources.graph import FieldReference
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import MISSING, Request, reply_placeholder, value_at
from shaketable.openapi.values.names import FreshNames, may_identify
from shaketable.openapi.values.valid import valid_request

_IS_VERSION = re.compile(r"(?i)version$|revision|^_?rev$|sha$|etag|checksum|^hash$").search


class Drafter:
    """Fills in requests from a recipe and a scene. It sends nothing."""

    def __init__(self, service: ApiService, roles: Roles, random: Random) -> None:
        self._api, self._graph, self._roles = service.api, service.graph, roles
        self.random, self.names = random, FreshNames(service.token)

    def blank(self, operation: ApiOperation, recipe: Recipe) -> Request:
        """A valid request that is about no object yet, with the values that the user gave."""
        given = self._graph.values
        request = valid_request(
            operation,
            self.random,
            self.names,
            optional=recipe.optional | given.keys(),
            style=recipe.style,
            credentials=self._api.credentials,
        )
        body = _with_given(request.body, given) if isinstance(request.body, dict) else request.body
        return replace(
            request,
            path=f"{request.path}/" if recipe.adds_slash else request.path,
            path_values=_with_given(request.path_values, given),
            query=_with_given(request.query, given),
            body=body,
        )

    def references_in(self, request: Request) -> Iterator[FieldReference]:
        """The references that the request has fields for, other than those that the user gave."""
        for each in self._graph.references.get(request.operation, ()):
            is_given = bool(each.pointer) and each.pointer[-1] in self._graph.values
            if not is_given and value_at(_part(request, each), each.pointer) is not MISSING:
                yield each

    def repeated_fields(self, request: Request, role: Role, recipe: Recipe) -> list[str]:
        """The fields that must repeat what the object has now, such as its version or its id."""
        fields = [*request.query, *(request.body if isinstance(request.body, dict) else ())]
        fields = [name for name in fields if name not in self._graph.values]
        if recipe.echoes:
            return fields
        if role == "create" or request.method == "GET":
            return []
        return [name for name in fields if _IS_VERSION(name) or (may_identify(name) and name not in recipe.optional)]

    def about(self, request: Request, role: Role, recipe: Recipe, scene: Scene) -> ObjectCall:
        """Make the request address the scene's objects. Each one that its path needs must be there."""
        operation = self._api.operations[request.operation]
        bindings = self._roles.path_bindings(operation, role)
        in_path = [scene[each.resource] for each in bindings.values()]
        keys = {name: scene[each.resource].keys[each.key] for name, each in bindings.items()}
        subject = in_path[-1] if in_path else None
        if subject and recipe.takes_other_key:
            last = list(keys)[-1]
            keys[last] = self._other_key(subject) or keys[last]
        request = replace(request, path_values={**request.path_values, **keys})
        needs = [sent for each in in_path for sent in each.needs]
        needs += [scene[each].made_by for each in recipe.prerequisites if each in scene]
        if subject and subject.view:
            repeating = self._repeating(request, role, recipe, subject.view)
            if repeating != request:
                request = repeating
                needs.append(subject.view)
        referred = []
        for reference in self.references_in(request) if recipe.attribute is not None else ():
            target = scene.get(reference.resource)
            if target:
                request, sources = referring(request, reference, target, recipe.attribute or 0)
                needs += sources
                referred.append(target)
            elif not reference.is_required:
                request = with_reference(request, reference, MISSING)
        histories = {id(each.history): each.history for each in (*in_path, *referred)}
        draft = Draft(request, tuple(dict.fromkeys(needs)), tuple(histories.values()))
        return ObjectCall(operation, role, self._roles.of(operation)[1], draft, subject, tuple(referred))

    def _other_key(self, target: ApiObject) -> str | None:
        """Another field by which the service might know an object, and which cannot mean any other object."""
        made, usual = target.made_by, target.address()[-1:]
        for pointer in filter(None, (field_named(made.reply.json, name) for name in ("id", "uuid", "name", "slug"))):
            value = value_at(made.reply.json, pointer)
            if str(value) not in usual and is_unguessable(value, self.names.token):
                return reply_placeholder(made.number, pointer)
        return None

    def _repeating(self, request: Request, role: Role, recipe: Recipe, view: Sent) -> Request:
        for name in self.repeated_fields(request, role, recipe):
            pointer = field_named(view.reply.json, name)
            if pointer and name in request.query:
                request = replace(request, query={**request.query, name: reply_placeholder(view.number, pointer)})
            elif pointer:
                request = replace(request, body={**request.body, name: reply_placeholder(view.number, pointer)})
        asks_for_match = any(name.lower() == "if-match" for name in request.headers)
        if (recipe.sends_if_match or asks_for_match) and "etag" in view.reply.headers:
            headers = {name: value for name, value in request.headers.items() if name.lower() != "if-match"}
            request = replace(request, headers={**headers, "If-Match": f"${{header:{view.number}:etag}}"})
        return request


def referring(
    request: Request, reference: FieldReference, target: ApiObject, attribute: int
) -> tuple[Request, list[Sent]]:
    """The request with a reference to an object, and the earlier requests that it then needs."""
    is_in_create = any(field_named(target.named_by.reply.json, name) for name in reference.attributes[:1])
    source = target.named_by if is_in_create else target.view or target.named_by
    places = [pointer for name in reference.attributes if (pointer := field_named(source.reply.json, name))]
    keys = [target.keys[name] for name in reference.attributes[:1] if name in target.keys]
    if keys and not attribute:
        value = keys[0]
    elif places:
        value = reply_placeholder(source.number, places[attribute % len(places)])
    elif target.keys:
        value = list(target.keys.values())[-1]
    else:
        return request, []
    return with_reference(request, reference, [value] if reference.is_list else value), [source, *target.needs]


def with_reference(request: Request, reference: FieldReference, value: Any) -> Request:
    changed = with_value(_part(request, reference), reference.pointer, value)
    return replace(request, query=changed) if reference.place == "query" else replace(request, body=changed)


def changed(call: ObjectCall, request: Request | None = None, **fields: Any) -> ObjectCall:
    """A call with another request, or with other fields in its draft."""
    return replace(call, draft=replace(call.draft, request=request or call.draft.request, **fields))


def _part(request: Request, reference: FieldReference) -> Any:
    return request.query if reference.place == "query" else request.body


def _with_given(fields: Mapping[str, Any], given: Mapping[str, object]) -> dict[str, Any]:
    return {name: given.get(name, value) for name, value in fields.items()}
