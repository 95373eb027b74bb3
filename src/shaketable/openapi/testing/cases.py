"""What the cases share: the form of a case, and the parts of a run that they work with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING

from shaketable.engine.runner import Runner
from shaketable.openapi.events import ApiCase, ApiLearned, DependsOn
from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.live.cleaning import remove_all, with_relatives
from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.learning import Learner
from shaketable.openapi.live.objects import ApiObject, ObjectCall, Performed, Scene
from shaketable.openapi.live.sender import Sender
from shaketable.openapi.live.world import World
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.service import ApiService
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.testing.model import ResourceModel
from shaketable.openapi.testing.server_errors import ServerErrors
from shaketable.openapi.testing.triage import ApiTriage
from shaketable.openapi.values.edges import RequestEdge, edge_cases
from shaketable.openapi.values.names import may_identify
from shaketable.openapi.values.valid import optional_names

if TYPE_CHECKING:
    from shaketable.openapi.testing.arena import Arena


@dataclass(frozen=True)
class PlannedCase:
    """A test that is planned from the spec alone. Its `run` may raise ObjectUnavailable."""

    operation: ApiOperation
    depends_on: DependsOn
    label: str
    run: Callable[[ApiTester], Awaitable[None]]


class ApiTester:
    """The parts of one run. `kept` has the scenes whose objects must outlast the current case, by their owners."""

    def __init__(self, runner: Runner, service: ApiService, limits: ApiLimits, most_requests: int | None) -> None:
        self.recorder, self.limits, self.graph = runner.recorder, limits, service.graph
        self.random = Random(runner.seed)
        self.sender = Sender(service, runner.recorder, most_requests, limits.duration_s)
        self.world = World(service, self.sender, self.random, self._tell, limits.settle_s)
        self.triage = ApiTriage(self.world, runner.recorder)
        self.server_errors = ServerErrors(runner, self.world, self.triage)
        self.model = ResourceModel(self.world, self.triage)
        self.learner = Learner(self.world, self.server_errors.check_liveness)
        self.kept: dict[object, Scene] = {self.learner: self.learner.scene}
        self.cases = 0
        # For races: each resource's arena, the cases that need no more attempts, and the causes that proved harmless.
        self.arenas: dict[ApiResource, Arena] = {}
        self.settled_races: set[tuple[str, str]] = set()
        self.habits: set[str] = set()
        self._told: set[tuple[str, str]] = set()

    def is_reached(self, operation: ApiOperation | None) -> bool:
        return operation is not None and operation.id in self.world.recipes

    async def attempt(self, call: ObjectCall, label: str, depends_on: DependsOn, tampered: str = "") -> Performed:
        """Make a call as a case of its own."""
        result = await self.world.perform(changed(call, label=label, tampered=tampered))
        if result.sent.encoded:
            self.record_case(call.operation, depends_on, label, failed=result.sent.is_failure)
        return result

    def record_case(
        self,
        operation: ApiOperation,
        depends_on: DependsOn,
        label: str,
        *,
        failed: bool = False,
        overlapped: bool | None = None,
    ) -> None:
        self.cases += 1
        self.recorder.record(ApiCase(self.recorder.now(), operation.id, depends_on, label, failed, overlapped))

    async def finish_case(self) -> None:
        """Judge the server errors so far, and delete the objects that no later case needs."""
        await self.server_errors.take_all()
        if self.server_errors.has_restarted:  # The service may have lost its data, as one that keeps it in memory does.
            self.server_errors.has_restarted = False
            self.arenas.clear()
            for scene in self.kept.values():
                scene.clear()
        await remove_all(self.world, keep=with_relatives(each for own in self.kept.values() for each in own.values()))

    def edges_of(self, operation: ApiOperation) -> list[RequestEdge]:
        edges = edge_cases(operation, credentials=self.world.service.api.credentials)
        return [each for each in edges if self.may_send(operation, each)]

    def may_send(self, operation: ApiOperation, edge: RequestEdge) -> bool:
        """An object with an empty name would have no address, and could not be deleted."""
        resource = self.world.roles.of(operation)[1]
        maker = resource and self.world.maker_of(resource)
        guess = maker and self.world.identities.known(maker.id)
        if operation.is_safe or edge.family != "empty" or not guess:
            return True
        return edge.pointer[-1:] != guess[-1].pointer[-1:]

    def text_fields(self, update: ApiOperation, target: ApiObject) -> list[str]:
        """The fields of an update that take free text, and that cannot be the object's name."""
        world = self.world
        request = world.drafter.blank(update, world.recipe(update).with_fields(*optional_names(update)))
        if not isinstance(request.body, dict):
            return []
        is_named = any(world.fresh_name.search(str(target.key_value(key)).lower()) for key in target.resource.keys[-1:])
        referring = {each.pointer[0] for each in world.drafter.references_in(request) if each.pointer}
        return [
            name
            for name, value in request.body.items()
            if isinstance(value, str) and world.fresh_name.fullmatch(value) and name not in referring
            if not may_identify(name) or (name.lower() in ("name", "display_name", "full_name") and not is_named)
        ]

    async def writing(self, update: ApiOperation, target: ApiObject, field: str) -> ObjectCall:
        """The call that writes a new text to one field of an object."""
        call = await self.world.prepare(update, target.scene(), self.world.recipe(update).with_fields(field), "update")
        request = call.draft.request
        return changed(call, replace(request, body={**request.body, field: self.world.drafter.names.next()}))

    def _tell(self, resource: ApiResource | None, fact: str) -> None:
        name = resource.name if resource else "The service"
        if (name, fact) not in self._told:
            self._told.add((name, fact))
            self.recorder.record(ApiLearned(self.recorder.now(), name, fact))
