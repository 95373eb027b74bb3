"""Makes valid calls in the wrong phase: about objects that are unknown, deleted or someone else's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from shaketable.openapi.live.drafting import changed, referring, with_reference
from shaketable.openapi.live.objects import ApiObject, ObjectCall, ObjectUnavailable, Scene, without
from shaketable.openapi.live.recipes import Recipe
from shaketable.openapi.live.roles import Roles
from shaketable.openapi.live.trees import dotted, field_named
from shaketable.openapi.live.wording import outcome, with_article
from shaketable.openapi.resources.graph import ApiResource, FieldReference, ResourceGraph
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import HasStatus, HasValue, Symptom, User, holds, value_at
from shaketable.openapi.testing.cases import ApiTester, PlannedCase
from shaketable.openapi.testing.triage import SuspectedDefect


def phase_cases(graph: ResourceGraph) -> Iterator[PlannedCase]:
    roles = Roles(graph)
    users_of: dict[ApiResource, list[ApiOperation]] = {}
    for operation in graph.tested.values():
        in_path = [each.resource for each in roles.path_bindings(operation, roles.of(operation)[0]).values()]
        for resource in dict.fromkeys(in_path):
            users_of.setdefault(resource, []).append(operation)
        if in_path:
            yield PlannedCase(operation, "state", f"its {in_path[-1].name} is unknown", partial(_unknown, operation))
        for reference in graph.references.get(operation.id, ()):
            label = f"{_field(reference)} names {with_article(reference.resource.name)}, in each state"
            yield PlannedCase(operation, "state", label, partial(_references, operation, reference))
    for resource, operations in users_of.items():
        if graph.may_call(resource.delete):
            label = f"each call is made after its {resource.name} was deleted"
            yield PlannedCase(operations[0], "state", label, partial(_after_delete, resource, operations))
        label = f"another user makes each call about {with_article(resource.name)}"
        own = [each for each in operations if roles.subject_of(each, roles.of(each)[0]) is resource]
        if own:
            yield PlannedCase(own[0], "state", label, partial(_as_others, resource, own))


def _field(reference: FieldReference) -> str:
    return f"{reference.place}.{dotted(reference.pointer)}"


async def _unknown(operation: ApiOperation, tester: ApiTester) -> None:
    """An unknown id is also what a caller has whose create failed."""
    world = tester.world
    call = await tester.learner.prepare(operation, tester.learner.scene)
    name, binding = list(world.roles.path_bindings(operation, call.role).items())[-1]
    unknown = world.drafter.blank(operation, Recipe()).path_values[name]
    is_a_choice = any(each.name == name and "enum" in each.schema for each in operation.parameters_in("path"))
    if name in tester.graph.values or is_a_choice:  # The value may name something that exists.
        return
    request = replace(call.draft.request, path_values={**call.draft.request.path_values, name: unknown})
    await tester.attempt(changed(call, request), f"its {binding.resource.name} is unknown", "state", f"path.{name}")


async def _references(operation: ApiOperation, reference: FieldReference, tester: ApiTester) -> None:
    world, field, kind = tester.world, _field(reference), reference.resource
    recipe = world.recipe(operation).with_fields(*map(str, reference.pointer[:1]))
    scene = dict(tester.learner.scene_for(operation))

    async def refer_to(target: ApiObject | None, label: str, *, twice: bool = False) -> None:
        for resource in [each for each, member in scene.items() if not member.is_alive]:
            del scene[resource]
        call = await world.prepare(operation, scene, replace(recipe, attribute=None) if target is None else recipe)
        if target:
            request, sources = referring(call.draft.request, reference, target, recipe.attribute or 0)
            if twice:
                part = request.query if reference.place == "query" else request.body
                request = with_reference(request, reference, value_at(part, reference.pointer) * 2)
            needs = (*call.draft.needs, *sources, *filter(None, [target.deleted_by]))
            call = changed(call, request, needs=needs)
        await tester.attempt(call, f"{field} names {label}", "state", field)

    await refer_to(None, f"an unknown {kind.name}")
    target = await world.make(kind, scene)
    await refer_to(target, f"{with_article(kind.name)}")
    if reference.is_list:
        await refer_to(target, f"{with_article(kind.name)} twice", twice=True)
    await world.guard(target)
    await world.delete(target, "set-up")
    if target.deleted_by:
        await refer_to(target, f"a deleted {kind.name}")
    if kind.parent and not operation.is_safe:
        elsewhere = tester.kept.setdefault(("elsewhere", kind.parent), without(scene, kind.parent))
        await refer_to(await world.get(kind, elsewhere), f"{with_article(kind.name)} of another {kind.parent.name}")


async def _after_delete(resource: ApiResource, operations: list[ApiOperation], tester: ApiTester) -> None:
    """The calls are written first, since their objects cannot be made afterwards."""
    scene = without(tester.learner.scene, resource)
    target = await tester.world.get(resource, scene)
    await _calls_about(tester, operations, scene)  # That makes their objects, which may go with the target.
    for each in [each for each in scene.values() if target in each.related()]:
        await tester.world.guard(each)
    calls = await _calls_about(tester, operations, scene)
    await tester.world.delete(target, "set-up")
    if target.deleted_by is None:
        return
    for call in calls:
        label = f"its {resource.name} was deleted"
        await tester.attempt(changed(call, needs=(*call.draft.needs, target.deleted_by)), label, "state")


async def _calls_about(tester: ApiTester, operations: list[ApiOperation], scene: Scene) -> list[ObjectCall]:
    calls = []
    for operation in filter(tester.is_reached, operations):
        with suppress(ObjectUnavailable):
            calls.append(await tester.learner.prepare(operation, scene))
    return sorted(calls, key=lambda each: (not each.operation.is_safe, each.role == "delete"))


async def _as_others(resource: ApiResource, operations: list[ApiOperation], tester: ApiTester) -> None:
    """Users may share objects. It is a finding only if a user changes or deletes one that they may not even read."""
    world = tester.world
    others: dict[User, str] = {"second": "the second user", "anonymous": "a caller without credentials"}
    for user in filter(world.service.users.__contains__, others):
        scene = without(tester.learner.scene, resource)
        target = await world.get(resource, scene)
        reading = world.reading(target)
        denial = await world.perform(_by(user, reading), "check") if reading else None
        is_hidden = denial is not None and denial.sent.reply.status in (401, 403, 404)
        for call in await _calls_about(tester, operations, scene):
            if call.role == "read" or (user == "anonymous" and call.role not in ("update", "delete")):
                continue
            fields = tester.model.writable.get(call.operation.id) if call.role == "update" else None
            if fields:
                call = await tester.writing(call.operation, target, fields[0])
            label = f"{others[user]} makes the call"
            sent = (await tester.attempt(_by(user, call), label, "state")).sent
            if not (denial and is_hidden and sent.reply.ok and (fields or call.role == "delete")):
                continue
            await world.patience.settle()
            read = await world.read(target)
            if read is None:
                continue
            effect: Symptom = HasStatus((read.number,), "gone")
            if fields:
                place = field_named(read.reply.json, fields[0]) or ()
                effect = HasValue(read.number, place, sent.request.body[fields[0]], equals=True)
            if not holds(effect, {read.number: read.reply}):
                if not fields:  # The service says that it deleted what it could not find.
                    world.ownership.note_survival(target)
                continue
            symptoms = [HasStatus((denial.sent.number,), "4xx"), HasStatus((sent.number,), "2xx"), effect]
            what = "changed" if fields else "deleted"
            detail = f"reading the {resource.name} gave {outcome(denial.sent)[:80]}, and yet the call {what} it"
            cause = f"access by {user} to {call.operation.id}"
            await tester.triage.take(
                SuspectedDefect("access", cause, label, detail, [denial.sent, sent, read], symptoms, sent)
            )


def _by(user: User, call: ObjectCall) -> ObjectCall:
    return changed(call, replace(call.draft.request, user=user))
