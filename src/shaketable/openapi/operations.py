"""A spec's operations as operations of the system, which a workload can name."""

from dataclasses import dataclass

from shaketable.config.reading import SuppliedOperations
from shaketable.config.schema import CampaignSection, LoadSection, ScenarioSection
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description.actions import Action, CallSpec
from shaketable.core.description.operations import Operation
from shaketable.core.units import plural
from shaketable.openapi.options import KEY, MIX, ApiOptions
from shaketable.openapi.spec.api import ApiOperation
from shaketable.protocols.http.action import Http

DEFAULT_RATE = "20/s"


@dataclass(frozen=True)
class ApiCall(Action):
    """A valid call of one of these operations, on objects that the run has made."""

    operations: tuple[ApiOperation, ...]
    is_mix: bool = False

    protocol = KEY
    has_status = True

    @property
    def is_safe_to_repeat(self) -> bool:
        return all(each.is_safe for each in self.operations)

    @property
    def is_read(self) -> bool:
        return self.is_safe_to_repeat

    def __str__(self) -> str:
        if self.is_mix:
            return f"a mix of {plural(len(self.operations), 'operation')} of the spec"
        return f"{self.operations[0].method} {self.operations[0].path}"


def supplied_by(options: ApiOptions, top: CampaignSection, document: Document) -> SuppliedOperations:
    tested = options.graph.tested
    _refuse_untested(options, top, document)
    actions = {name: ApiCall((operation,)) for name, operation in tested.items()}
    actions[MIX] = ApiCall(tuple(tested.values()), is_mix=True)
    # A weight of 0 keeps them out of what other methods choose by themselves.
    operations = {name: Operation(name, CallSpec(each, options.timeout_s), weight=0) for name, each in actions.items()}
    request = None
    if options.url and options.users["first"].is_campaigns:
        request = CallSpec(Http(options.url), options.timeout_s)
    return SuppliedOperations(options, operations, {MIX: LoadSection.model_validate({"rate": DEFAULT_RATE})}, request)


def _refuse_untested(options: ApiOptions, top: CampaignSection, document: Document) -> None:
    """Say why a workload cannot name an operation that the spec does have."""
    api, graph = options.api, options.graph
    scenarios: dict[Where, ScenarioSection] = {(): top}
    scenarios |= {("scenarios", name): each for name, each in top.scenarios.items()}
    for where, scenario in scenarios.items():
        for name in scenario.workload or {}:
            if name in graph.tested or name in top.operations:
                continue
            if name in api.operations or name in api.unreadable:
                why = graph.left_out.get(name) or api.unreadable.get(name) or "`include` or `exclude` leaves it out."
                raise document.error((*where, "workload", name), f"'{name}' is not called.", why)
