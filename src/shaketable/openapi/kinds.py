"""The key `openapi` and the protocol of its operations, as the registry knows them.

Every command that reads a campaign or a history loads this module, so each hook imports what it needs late.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker
from shaketable.config.reading import ReadContext, ReadsCampaign, SuppliedOperations

if TYPE_CHECKING:
    from shaketable.checkers.analysis import Analysis
    from shaketable.config.calls import CallReader
    from shaketable.config.schema import CampaignSection
    from shaketable.engine.runner import Runner
    from shaketable.engine.workload.observers import WorkloadObserver
    from shaketable.openapi.options import ApiOptions
    from shaketable.openapi.schema import OpenApiSection

_DEFAULT_DURATION_S = 30.0


class ApiChecker(BuiltInChecker, ReadsCampaign):
    """Takes an HTTP service's operations from its OpenAPI file.

    Under a workload it also reads back what the calls made and deleted. It records its findings as it makes them.
    """

    def options_type(self) -> Any:
        from shaketable.openapi.schema import OpenApiKey

        return OpenApiKey

    def event_types(self) -> Any:
        from shaketable.openapi.events import ApiEvent

        return ApiEvent

    def default_duration_s(self, section: OpenApiSection) -> float:
        return _DEFAULT_DURATION_S

    def supply(self, section: OpenApiSection, top: CampaignSection, calls: CallReader) -> SuppliedOperations:
        from shaketable.openapi.operations import supplied_by
        from shaketable.openapi.reader import read_openapi

        return supplied_by(read_openapi(section, top, calls), top, calls.document)

    def read(self, section: OpenApiSection, context: ReadContext) -> ApiOptions:
        options: ApiOptions = context.base.options[self.name]
        loads = [load for scenario in context.campaign.scenarios for load in scenario.loads]
        return replace(options, loaded=tuple(load.operation.name for load in loads))

    def start(self, runner: Runner, options: ApiOptions) -> WorkloadObserver:
        from shaketable.openapi.workload import ApiWorkload

        return ApiWorkload(runner, options)

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        return {}
