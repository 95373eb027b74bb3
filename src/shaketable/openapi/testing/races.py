"""Races, judged by the model. A result counts only if the same calls do not give it when they take turns."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from shaketable.openapi.live.deletion import is_still_there
from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ApiObject, ObjectUnavailable, Performed
from shaketable.openapi.live.roles import Roles
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import field_named
from shaketable.openapi.live.wording import with_article
from shaketable.openapi.resources.graph import ApiResource, ResourceGraph
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import HasStatus, HasValue, Symptom, value_at
from shaketable.openapi.testing.arena import Arena, arena_of
from shaketable.openapi.testing.cases import ApiTester, PlannedCase
from shaketable.openapi.testing.triage import SuspectedDefect

_SHARE_OF_LATE_DELETES = 0.8
_LONGEST_DELAY_S = 0.3
_DELETES_A_ROUND = 3
_ATTEMPTS_AT_COUNTERS = 4
_Attempt = Callable[[Arena, ApiOperation], Awaitable[None]]


def race_cases(graph: ResourceGraph) -> Iterator[PlannedCase]:
    """One round of attempts at the races."""
    roles = Roles(graph)
    deletes: list[PlannedCase] = []
    others: list[PlannedCase] = []

    def case(operation: ApiOperation, resource: ApiResource, label: str, attempt: _Attempt) -> PlannedCase:
        return PlannedCase(operation, "concurrency", label, partial(_run, resource, operation, label, attempt))

    for operation in graph.tested.values():
        role, resource = roles.of(operation)
        if resource is None:
            continue
        if role == "create":
            others.append(case(operation, resource, "the same create is made several times at once", _same_creates))
            others.append(case(operation, resource, "several creates are made at once", _different_creates))
        elif role == "delete":
            deletes.append(case(operation, resource, "one object is deleted several times at once", _same_deletes))
        elif not operation.is_safe:
            others.append(case(operation, resource, "the same call is made several times at once", _same_calls))
        if operation in resource.updates:
            others.append(case(operation, resource, "updates with one If-Match are made at once", _conditional_updates))
            others.append(case(operation, resource, "different fields are updated at once", _different_updates))
        subject = roles.subject_of(operation, role)
        if subject and role != "delete" and not operation.is_safe and graph.may_call(subject.delete):
            others.append(case(operation, subject, f"it races with the delete of its {subject.name}", _with_delete))
        for each in graph.references.get(operation.id, ()) if role == "create" else ():
            if each.is_required and each.resource is not resource and graph.may_call(each.resource.delete):
                label = f"it races with the delete of the {each.resource.name} that it names"
                others.append(case(operation, each.resource, label, _with_delete))
    # Deletes come several times a round: a second winner is rare, and it is the usual way to spoil a counter.
    for part in range(_DELETES_A_ROUND):
        yield from (*deletes, *others[part::_DELETES_A_ROUND])


async def _run(
    resource: ApiResource, operation: ApiOperation, label: str, attempt: _Attempt, tester: ApiTester
) -> None:
    for _ in range(_ATTEMPTS_AT_COUNTERS):
        if not tester.is_reached(operation) or (operation.id, label) in tester.settled_races:
            return
        arena = await arena_of(tester, resource)
        arena.begin(operation, label)
        try:
            await attempt(arena, operation)
        except ObjectUnavailable:
            arena.is_spoiled = True
        # A spoiled counter gives no error, and is the worst of what a race can do.
        if not (arena.has_counters and attempt in (_same_deletes, _different_creates)):
            return


async def _same_creates(arena: Arena, create: ApiOperation) -> None:
    call = await arena.prepare(create)
    results = await arena.race([call] * arena.rivals)
    winners = [each for each in results if each.ok]
    if len(winners) > 1 and not await _judge_winners(arena, results, "A second create with the same name is accepted."):
        arena.settle()
    await arena.clear(results, is_judged=len(winners) == 1)


async def _different_creates(arena: Arena, create: ApiOperation) -> None:
    results = await arena.race([await arena.prepare(create) for _ in range(arena.rivals)])
    made = [each.made for each in results if each.made and each.made.keys]
    addresses = [each.address() for each in made]
    for at, target in enumerate(made):
        if addresses[at] in addresses[:at]:
            await _judge_shared_id(arena, made[addresses.index(addresses[at])], target)
            break
    await arena.clear(results, is_judged=len(made) == len(results))


async def _same_deletes(arena: Arena, delete: ApiOperation) -> None:
    if not arena.has_counters and arena.turn % _DELETES_A_ROUND:
        return
    target = await arena.make()
    await arena.tester.world.guard(target)
    call = await arena.tester.world.prepare(delete, target.scene())
    results = await arena.race([call] * arena.rivals)
    await arena.clear(results, target)
    if sum(each.ok for each in results) > 1:
        is_a_defect = await _judge_winners(arena, results, "A second delete succeeds too.")
        if not is_a_defect and not arena.has_counters:
            arena.settle()


async def _same_calls(arena: Arena, operation: ApiOperation) -> None:
    if not arena.has_counters and arena.turn % 2:  # Only an error can show anything, so it gets half the attempts.
        return
    target = await arena.make()
    call = await arena.prepare(operation, target)
    await arena.clear(await arena.race([call] * arena.rivals), target)


async def _conditional_updates(arena: Arena, update: ApiOperation) -> None:
    tester = arena.tester
    fields = tester.model.writable.get(update.id)
    sample = tester.learner.scene.get(arena.resource)
    if not fields or (sample and sample.view and "etag" not in sample.view.reply.headers):
        arena.settle()
        return
    target = await arena.make()
    view = await arena.read(target)
    if view is None or "etag" not in view.reply.headers:
        arena.settle()
        await arena.clear([], target)
        return
    calls = []
    for _ in range(arena.rivals):
        call = await tester.writing(update, target, fields[0])
        headers = {**call.draft.request.headers, "If-Match": f"${{header:{view.number}:etag}}"}
        calls.append(changed(call, replace(call.draft.request, headers=headers), needs=(*call.draft.needs, view)))
    results = await arena.race(calls)
    if sum(each.ok for each in results) > 1 and not await _judge_winners(arena, results, "It ignores If-Match."):
        arena.settle()
    await arena.clear(results, target)


async def _different_updates(arena: Arena, update: ApiOperation) -> None:
    tester = arena.tester
    fields = tester.model.writable.get(update.id, [])[:3]
    if len(fields) < 2 or update.method == "PUT":
        arena.settle()
        return
    target = await arena.make()
    results = await arena.race([await tester.writing(update, target, field) for field in fields])
    read = await arena.read(target)
    for field, result in zip(fields, results, strict=True):
        place = field_named(read.reply.json, field) if read else None
        place = place or (field,)
        text = result.sent.request.body[field]
        if read and result.ok and text not in str(value_at(read.reply.json, place)):
            sent = result.sent
            symptoms: list[Symptom] = [
                HasStatus((sent.number,), "2xx"),
                HasValue(read.number, place, text, equals=False),
            ]
            detail = f"`{field}` was acknowledged as {text!r}, but is {value_at(read.reply.json, place)!r}"
            cause = f"a change by {update.id} is lost in a race"
            suspicion = SuspectedDefect(
                "lost", cause, arena.label, detail, [sent, read], symptoms, sent, is_certain=False, rests_on_read=True
            )
            if not await arena.accuse(suspicion, "An update resets the fields that it leaves out."):
                arena.settle()
            break
    await arena.clear(results, target)


async def _with_delete(arena: Arena, operation: ApiOperation) -> None:
    tester, world = arena.tester, arena.tester.world
    delete = arena.resource.delete
    if delete is None or not tester.is_reached(delete):
        return
    target = await arena.make()
    await world.guard(target)
    calls = [await arena.prepare(operation, target), await world.prepare(delete, target.scene())]
    # One call starts at a random moment of the other. Mostly that is the delete, or the other would just be refused.
    early, late = (0, 1) if tester.random.random() < _SHARE_OF_LATE_DELETES else (1, 0)
    took_s = min(tester.sender.took_s.get(calls[early].operation.id, 0.0), _LONGEST_DELAY_S)
    calls[late] = changed(calls[late], delay_s=round(tester.random.uniform(0.1, 0.6) * took_s, 4))
    call, deletion = results = await arena.race(calls)
    if deletion.ok and call.made and call.made.parent is not target:
        await _judge_dangling(arena, call.made, deletion.sent)
    elif deletion.ok and call.made:
        await arena.check_no_orphan(call.made, deletion.sent)
    elif deletion.ok and call.ok and operation.method == "PATCH":
        await tester.model.check_read(target, arena.label)
    await arena.clear(results, target, is_judged=call.made is None)


async def _judge_dangling(arena: Arena, child: ApiObject, delete: Sent) -> None:
    """An object that must name another counts as its child, if the service otherwise never lets it outlive that one."""
    made, read = child.made_by, await arena.read(child)
    if read and is_still_there(arena.tester.world, child, made, read):
        name = child.resource.name
        symptoms = [HasStatus((each.number,), "2xx") for each in (made, delete, read)]
        detail = f"the {arena.resource.name} is deleted, but the {name} that names it can still be read"
        cause = f"{with_article(name)} outlives {delete.request.operation}"
        suspicion = SuspectedDefect(
            "not-deleted",
            cause,
            arena.label,
            detail,
            [made, read],
            symptoms,
            made,
            is_certain=False,
            rests_on_read=True,
        )
        await arena.accuse(suspicion, f"{with_article(name).capitalize()} may outlive the one that it names.")


async def _judge_winners(arena: Arena, results: Sequence[Performed], habit: str) -> bool:
    sent = [each.sent for each in results]
    winners = [each for each in sent if each.reply.ok]
    detail = f"{len(winners)} of {len(sent)} calls succeeded, but only one does when they take turns"
    symptoms = [HasStatus(tuple(each.number for each in sent), "2xx", at_least=2)]
    cause = f"two winners of {sent[0].request.operation} when {arena.label}"
    return await arena.accuse(
        SuspectedDefect("no-order", cause, arena.label, detail, sent, symptoms, winners[1], likeness=arena.likeness),
        habit,
    )


async def _judge_shared_id(arena: Arena, first: ApiObject, second: ApiObject) -> None:
    key, sent = first.resource.keys[-1], second.made_by
    guess = arena.tester.world.identities.known(sent.request.operation)
    if guess and guess[-1].place == "reply":
        symptoms = [HasValue(sent.number, guess[-1].pointer, first.keys[key], equals=True)]
        detail = f"two different objects were both given the {key} {first.key_value(key)!r}"
        cause = f"one id for two objects of {sent.request.operation}"
        suspicion = SuspectedDefect("lost", cause, arena.label, detail, [first.made_by, sent], symptoms, sent)
        await arena.accuse(suspicion, "Different creates give one object.")
