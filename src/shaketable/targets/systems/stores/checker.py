"""The checker `stores`, as the registry knows it. Every campaign imports this module, so it imports the rest late."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker
from shaketable.config.reading import ReadContext, ReadsCampaign

if TYPE_CHECKING:
    from markupsafe import Markup

    from shaketable.checkers.analysis import Analysis
    from shaketable.config.yaml_document import Document
    from shaketable.core.description.campaign import Campaign
    from shaketable.engine.runner import Runner
    from shaketable.engine.workload.observers import WorkloadObserver
    from shaketable.targets.systems.stores.reading import CheckedStore
    from shaketable.targets.systems.stores.schema import StoreSection


class StoresChecker(BuiltInChecker, ReadsCampaign):
    """Checks that the databases of a Compose project lose no acknowledged write."""

    methods = ("run",)

    def options_type(self) -> Any:
        from shaketable.targets.systems.stores.schema import StoreSection

        return dict[str, StoreSection]

    def event_types(self) -> Any:
        from shaketable.targets.systems.stores.events import StoreReadBack

        return StoreReadBack

    def named_operations(self, section: Mapping[str, StoreSection]) -> Mapping[tuple[str, ...], str]:
        return {("stores", name): name for name in section}

    def read(self, section: Mapping[str, StoreSection], context: ReadContext) -> list[CheckedStore]:
        from shaketable.targets.systems.stores.reading import read_store

        return [read_store(name, each, context) for name, each in section.items()]

    def after_reading(self, section: Any, campaign: Campaign, document: Document) -> Campaign:
        from shaketable.targets.systems.stores.reading import with_writes

        return with_writes(campaign, campaign.options[self.name], document)

    def start(self, runner: Runner, options: list[CheckedStore]) -> WorkloadObserver:
        from shaketable.targets.systems.stores.watching import StoresObserver

        return StoresObserver(runner, options)

    def note_if_left_out(self, method: str) -> str:
        return f"`{method}` does not check `stores`. Use `run` to look for lost writes."

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        from shaketable.targets.systems.stores.report import inspect_stores, summarise_stores

        analysis.inspections += inspect_stores(analysis.index.cycles, analysis.scenarios)
        return {"stores": summarise_stores(analysis.index.cycles)}

    def text_lines(self, analysis: Analysis) -> list[str]:
        from shaketable.targets.systems.stores.report import store_lines

        return store_lines(analysis.summary_keys["stores"])

    def html(self, analysis: Analysis) -> Markup | None:
        from shaketable.targets.systems.stores.report import store_section

        return store_section(analysis.summary_keys["stores"])
