"""The method `run`. Every command loads this module, so each hook imports what it needs late."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from shaketable.launch.arguments import Commands
from shaketable.launch.method import CyclingMethod, Review
from shaketable.methods.campaign import arguments

if TYPE_CHECKING:
    from pathlib import Path

    from shaketable.core.description.campaign import Campaign
    from shaketable.core.history.folder import History
    from shaketable.engine.runner import Runner
    from shaketable.engine.workers.agent import WorkerRole
    from shaketable.launch.execution import Task
    from shaketable.reporting.report import Report


class CampaignMethod(CyclingMethod):
    """Injects faults under load, and measures the downtime. Its options are the top-level keys of a campaign."""

    def add_commands(self, commands: Commands) -> None:
        arguments.add_commands(commands)

    def campaign_task(self, file: Path) -> Task:
        from shaketable.methods.campaign.api import campaign_task

        return campaign_task(file, {}, is_followed=True)

    def preload(self) -> None:
        from shaketable.reporting.html import compile_templates

        for module in ("api", "report"):
            import_module(f"{__package__}.{module}")
        compile_templates("reporting/templates/", "methods/campaign/templates/")

    def report(self, history: History) -> Report:
        from shaketable.methods.campaign.report import report

        return report(history)

    def review(self, campaign: Campaign) -> Review:
        consistency = campaign.options.get("consistency")
        sections = {"Consistency": consistency.in_words()} if consistency else {}
        return Review(has_work=bool(campaign.scenarios), sections=sections)

    def worker_role(self, campaign: Campaign, options: None) -> tuple[Campaign, Callable[[Runner], WorkerRole]]:
        from shaketable.control.steered import at_each_level
        from shaketable.engine.workload.shards import LoadPart

        return at_each_level(campaign), LoadPart
