"""The method `walk`. Every command loads this module, so each hook imports what it needs late."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from shaketable.config.reading import ReadContext, ReadsCampaign
from shaketable.launch.arguments import Commands
from shaketable.launch.method import ReplayingMethod, Review
from shaketable.methods.walk import arguments

if TYPE_CHECKING:
    from shaketable.config.calls import CallReader
    from shaketable.core.description.campaign import Campaign
    from shaketable.core.description.system import System
    from shaketable.core.history.events import Event, Source
    from shaketable.core.history.folder import History
    from shaketable.engine.runner import Runner
    from shaketable.engine.workers.agent import WorkerRole
    from shaketable.launch.execution import Task
    from shaketable.launch.replay import ReplayRequest
    from shaketable.methods.walk.options import WalkOptions
    from shaketable.methods.walk.schema import WalkSection
    from shaketable.reporting.report import Report


class WalkMethod(ReplayingMethod, ReadsCampaign):
    """Tries operations in many orders against a model, and shrinks what fails."""

    reads_when_absent = True
    takes_steps = True

    def options_type(self) -> Any:
        from shaketable.methods.walk.schema import WalkSection

        return WalkSection

    def import_options(self, section: WalkSection | None, calls: CallReader) -> dict[str, Any]:
        if section is None:
            return {}
        bind = calls.path(section.bind, ("walk", "bind")) if section.bind else None
        return {"scenario": section.scenario, "bind": bind, "generator": section.generator}

    def read(self, section: WalkSection | None, context: ReadContext) -> WalkOptions:
        from shaketable.methods.walk.reader import read_walk

        return read_walk(section or self.options_type()(), context)

    def event_types(self) -> Any:
        from shaketable.methods.walk.events import WalkEvent

        return WalkEvent

    def add_commands(self, commands: Commands) -> None:
        arguments.add_commands(commands)

    def report(self, history: History) -> Report:
        from shaketable.openapi.histories import start_of

        if start_of(history):
            from shaketable.openapi.findings.report import report
        else:
            from shaketable.methods.walk.report import report
        return report(history)

    def review(self, campaign: Campaign) -> Review:
        from shaketable.methods.walk import mapping
        from shaketable.methods.walk.options import WalkOptions
        from shaketable.methods.walk.setup import THOROUGH, map_model

        system, operations = campaign.system, campaign.system.operations.values()
        is_walkable = not system.environment or any(operation.weight for operation in operations)
        has_model = system.state or any(operation.model for operation in operations)
        if not (is_walkable and has_model):
            return Review(has_work=bool(system.order), json={"model": None})
        walk = map_model(system, WalkOptions.of(campaign), THOROUGH)
        size = mapping.size_in_words(walk)
        return Review(
            has_work=True, lines=[f"The model has {size}."], json={"model": size}, warnings=list(mapping.flaws(walk))
        )

    def worker_role(self, campaign: Campaign, options: WalkOptions) -> tuple[Campaign, Callable[[Runner], WorkerRole]]:
        from shaketable.methods.walk.options import WalkOptions
        from shaketable.methods.walk.setup import prepare
        from shaketable.methods.walk.workers import WalkPart

        return campaign, partial(WalkPart, prepare(campaign.system, options.over(WalkOptions.of(campaign))))

    def is_start(self, event: Event) -> bool:
        from shaketable.methods.walk.events import WalkStarted
        from shaketable.openapi.events import ApiStarted

        return isinstance(event, WalkStarted) or (isinstance(event, ApiStarted) and event.method == self.name)

    def replay_task(self, request: ReplayRequest) -> Task:
        from shaketable.methods.walk.api import replay_task

        return replay_task(request)

    def steps_task(self, source: Source, system: System | None, steps: Any, times: int) -> Task:
        from shaketable.methods.walk.api import steps_task

        return steps_task(source, system, [(1, steps, times, None)])
