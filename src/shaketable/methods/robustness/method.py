"""The method `robustness`. Every command loads this module, so each hook imports what it needs late."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from shaketable.config.reading import ReadContext, ReadsCampaign
from shaketable.launch.arguments import Commands
from shaketable.launch.method import PlanningMethod, PlanTable, ReplayingMethod, Review
from shaketable.methods.robustness import arguments

if TYPE_CHECKING:
    from shaketable.config.yaml_document import Document
    from shaketable.core.description.campaign import Campaign
    from shaketable.core.history.events import Event
    from shaketable.core.history.folder import History
    from shaketable.engine.runner import Runner
    from shaketable.engine.workers.agent import WorkerRole
    from shaketable.launch.execution import Task
    from shaketable.launch.replay import ReplayRequest
    from shaketable.methods.robustness.options import RobustnessOptions
    from shaketable.methods.robustness.schema import RobustnessSection
    from shaketable.reporting.report import Report


class RobustnessMethod(PlanningMethod, ReplayingMethod, ReadsCampaign):
    """Tries bad input in every phase and under concurrency."""

    reads_when_absent = True

    def options_type(self) -> Any:
        from shaketable.methods.robustness.schema import RobustnessSection

        return RobustnessSection

    def read(self, section: RobustnessSection | None, context: ReadContext) -> RobustnessOptions:
        from shaketable.methods.robustness.reader import read_robustness

        return read_robustness(section or self.options_type()(), context)

    def after_reading(self, section: RobustnessSection | None, campaign: Campaign, document: Document) -> Campaign:
        from shaketable.methods.robustness.reader import with_stress_factor

        return with_stress_factor(document, campaign) if section and section.hold else campaign

    def event_types(self) -> Any:
        from shaketable.methods.robustness.events import RobustnessEvent

        return RobustnessEvent

    def add_commands(self, commands: Commands) -> None:
        arguments.add_commands(commands)

    def report(self, history: History) -> Report:
        from shaketable.openapi.histories import start_of

        if start_of(history):
            from shaketable.openapi.findings.report import report
        else:
            from shaketable.methods.robustness.report import report
        return report(history)

    def review(self, campaign: Campaign) -> Review:
        if "openapi" in campaign.options:
            from shaketable.openapi.review import review

            return review(campaign)
        return Review(has_work=any(operation.parameters for operation in campaign.system.operations.values()))

    def add_plan_arguments(self, command: ArgumentParser) -> None:
        arguments.add_frame_options(command)

    def plan(self, options: Namespace) -> PlanTable:
        from shaketable.methods.robustness.table import frame_table

        return frame_table(options)

    def worker_role(
        self, campaign: Campaign, options: RobustnessOptions
    ) -> tuple[Campaign, Callable[[Runner], WorkerRole]]:
        from shaketable.core.options import overlaid
        from shaketable.methods.robustness.options import RobustnessOptions
        from shaketable.methods.robustness.plan import bare_plan
        from shaketable.methods.robustness.workers import CasePart

        return campaign, partial(
            CasePart, bare_plan(campaign.system, overlaid(options, RobustnessOptions.of(campaign)))
        )

    def is_start(self, event: Event) -> bool:
        from shaketable.methods.robustness.events import RobustnessStarted
        from shaketable.openapi.events import ApiStarted

        return isinstance(event, RobustnessStarted) or (isinstance(event, ApiStarted) and event.method == self.name)

    def replay_task(self, request: ReplayRequest) -> Task:
        from shaketable.methods.robustness.api import replay_task

        return replay_task(request)
