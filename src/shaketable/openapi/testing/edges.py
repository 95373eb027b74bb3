"""Sends edge cases. Each operation keeps its objects from one to the next, since new ones would cost requests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ApiObject, ObjectUnavailable, Performed, Scene, without
from shaketable.openapi.live.trees import dotted
from shaketable.openapi.resources.graph import ResourceGraph
from shaketable.openapi.spec.api import ApiOperation, ApiSpec
from shaketable.openapi.steps import HasStatus
from shaketable.openapi.testing.cases import ApiTester
from shaketable.openapi.testing.edge_queue import EdgeQueue, QueuedEdge
from shaketable.openapi.testing.triage import SuspectedDefect
from shaketable.openapi.values.edges import RequestEdge, edge_cases

# After this many refusals in a row, a valid call must show that the objects still take one.
_MOST_BAD_INPUTS = 12
_MOST_OTHER_REFUSALS = 3
_BAD_INPUT = (400, 413, 414, 415, 422, 431)
_READ_BACK_EVERY = 10
_NEW_OBJECTS_EVERY = 40


def queued_edges(api: ApiSpec, graph: ResourceGraph) -> Iterator[QueuedEdge]:
    for operation in graph.tested.values():
        yield from (QueuedEdge(operation, each) for each in edge_cases(operation, credentials=api.credentials))


@dataclass
class _OperationProgress:
    """Where the edge cases of one operation stand."""

    scene: Scene | None = None
    # The latest refusals. They prove nothing until a call has been accepted after them.
    refused: list[QueuedEdge] = field(default_factory=list)
    other_refusals: int = 0
    calls: int = 0
    last_made: ApiObject | None = None


class EdgeTests:
    """Runs one request's worth of edge cases at a time."""

    def __init__(self, tester: ApiTester, edges: list[QueuedEdge]) -> None:
        self._tester, self._world = tester, tester.world
        self._queue = EdgeQueue(edges, tester.random)
        self._progress: defaultdict[str, _OperationProgress] = defaultdict(_OperationProgress)

    def __len__(self) -> int:
        return len(self._queue)

    async def run_next(self) -> bool:
        """Run the next cases, and return whether there were any."""
        together = self._queue.take()
        if not together:
            return False
        operation = together[0].operation
        together = [each for each in together if self._tester.may_send(operation, each.edge)]
        if not together:
            return True
        try:
            await self._run(together)
            await self._look_after(operation, self._progress[operation.id])
        except ObjectUnavailable:
            if self._progress[operation.id].calls == 0:
                self._queue.drop(operation)
            self._renew(operation)
        return True

    async def _run(self, together: list[QueuedEdge]) -> None:
        operation, tester = together[0].operation, self._tester
        progress = self._progress[operation.id]
        result = await self._send(operation, [each.edge for each in together])
        sent = result.sent
        progress.calls += 1
        progress.last_made = result.made or progress.last_made
        if len(together) > 1 and not result.ok:
            await self._split(together, result)
            return
        for each in together if sent.encoded else ():
            tester.record_case(operation, "input", each.edge.label, failed=sent.is_failure)
        known = len(tester.triage.causes)
        await tester.server_errors.take_all()
        is_new = len(tester.triage.causes) > known
        for each in together:
            self._queue.note(each, is_accepted=result.ok, has_failed=sent.is_failure, is_new=is_new)
        if result.ok:
            progress.refused, progress.other_refusals = [], 0
            await self._judge_acceptance(together[0].edge, result)
        elif sent.reply.is_a("4xx") and together[0].edge.place != "path":
            progress.refused += together
            progress.other_refusals += sent.reply.status not in _BAD_INPUT

    async def _split(self, together: list[QueuedEdge], shared: Performed) -> None:
        """A server error is traced to one edge case at once. After a refusal, each can wait for its turn."""
        if not shared.sent.is_failure:
            self._queue.put_back(together)
            return
        await self._tester.server_errors.check_liveness()
        failures = self._tester.sender.failures
        if shared.sent not in failures:
            return
        failures.remove(shared.sent)
        count = self._tester.sender.failure_count
        try:
            for each in together:
                await self._run([each])
        finally:
            if self._tester.sender.failure_count == count:
                failures.append(shared.sent)

    async def _send(self, operation: ApiOperation, edges: list[RequestEdge]) -> Performed:
        tester, world = self._tester, self._world
        recipe = world.recipe(operation)
        if edges and world.roles.of(operation)[0] == "update":
            # A valid change beside the edge case shows whether a refused call is applied in part.
            recipe = recipe.with_fields(*tester.model.writable.get(operation.id, ()))
        call = await tester.learner.prepare(operation, self._scene(operation), recipe)
        request = call.draft.request
        for edge in edges:
            request = edge.apply(request, tester.random, world.drafter.names)
        label = " and ".join(each.label for each in edges) or call.draft.label
        tampered = " ".join(f"{each.place}.{dotted(each.pointer)}".rstrip(".") for each in edges)
        return await world.perform(changed(call, request, label=label, tampered=tampered), "test" if edges else "check")

    def _scene(self, operation: ApiOperation) -> Scene:
        """A write has its own subject, so that what it spoils hides nothing from the other operations."""
        tester, progress = self._tester, self._progress[operation.id]
        if operation.is_safe:
            return tester.learner.scene
        role, _ = self._world.roles.of(operation)
        subject = self._world.roles.subject_of(operation, role)
        if progress.scene is None:
            progress.scene = without(tester.learner.scene, subject) if subject else dict(tester.learner.scene)
            tester.kept[operation] = progress.scene
        for resource in [each for each, member in progress.scene.items() if not member.is_alive]:
            del progress.scene[resource]
        return progress.scene

    def _renew(self, operation: ApiOperation) -> None:
        self._progress[operation.id] = _OperationProgress()
        self._tester.kept.pop(operation, None)

    async def _look_after(self, operation: ApiOperation, progress: _OperationProgress) -> None:
        is_in_doubt = len(progress.refused) >= _MOST_BAD_INPUTS or progress.other_refusals >= _MOST_OTHER_REFUSALS
        if not operation.is_safe and (is_in_doubt or progress.calls % _READ_BACK_EVERY == 0):
            await self._read_back(operation, progress)
        if is_in_doubt and self._tester.is_reached(operation):
            refused, progress.refused, progress.other_refusals = progress.refused, [], 0
            if not (await self._send(operation, [])).ok:
                self._queue.put_back([each for each in refused if not each.must_go_alone])
                self._renew(operation)
        elif progress.calls >= _NEW_OBJECTS_EVERY:
            self._renew(operation)

    async def _read_back(self, operation: ApiOperation, progress: _OperationProgress) -> None:
        """Read what the calls have touched. That finds a refusal's effect, and a stored value that breaks reading."""
        model, (role, resource) = self._tester.model, self._world.roles.of(operation)
        label = f"it follows edge cases of `{operation.id}`"
        if role == "create" and progress.last_made:
            await model.check_no_refused_item(progress.last_made)
        elif progress.scene and resource in progress.scene:
            await model.check_read(progress.scene[resource], label)

    async def _judge_acceptance(self, edge: RequestEdge, result: Performed) -> None:
        if not edge.is_invalid or edge.place == "path":
            return
        sent = result.sent
        cause = f"accepted a bad {edge.name or edge.place}"
        detail = f"HTTP {sent.reply.status}, although the spec rules that out"
        symptoms = [HasStatus((sent.number,), "2xx")]
        likeness = f"accepted {edge.family} in a {edge.place}"
        await self._tester.triage.take(
            SuspectedDefect("invalid-accepted", cause, edge.label, detail, [sent], symptoms, sent, likeness=likeness)
        )
