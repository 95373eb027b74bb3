"""Reads the key `stores:`, and turns the `ping` that each entry names into a write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shaketable.config.kind_keys import options_of
from shaketable.config.reading import ReadContext
from shaketable.config.yaml_document import Document
from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import Campaign, Load
from shaketable.core.description.operations import CHECK_TIMEOUT_S
from shaketable.core.description.plugin_action import PluginAction
from shaketable.core.kinds.protocol import CallRequest, Protocol
from shaketable.core.registry import all_kinds
from shaketable.targets.systems.ping import PingClient, PingSection, has_driver
from shaketable.targets.systems.stores.clients import client_of
from shaketable.targets.systems.stores.schema import StoreSection

PARAMETER = "value"


@dataclass(frozen=True)
class CheckedStore:
    """A database that the run writes to. `name` is that of its operation, and `server` is as the campaign has it."""

    name: str
    server: PingSection
    may_lose_writes: bool

    @property
    def has_driver(self) -> bool:
        return has_driver(str(self.server.system))


class _StoreWrite(Protocol):
    """Writes the value that the checker supplies. Another method than `run` supplies none, and gets a plain ping."""

    name = "write"

    def open(self) -> "_StoreWrite":
        return self

    def call(self, request: CallRequest, /) -> None:
        if PARAMETER in request.arguments:
            client_of(request.options, request.timeout_s).write(request.arguments[PARAMETER])
        else:
            PingClient().call(request)


class _StoreRead(Protocol):
    """Reads all the values."""

    name = "read"

    def open(self) -> "_StoreRead":
        return self

    def call(self, request: CallRequest, /) -> list[str]:
        return client_of(request.options, request.timeout_s).read()


def read_store(name: str, section: StoreSection, context: ReadContext) -> CheckedStore:
    """Raises InputError unless the operation is a `ping` that logs in."""
    operation = context.top.operations.get(name)
    server = options_of(operation, all_kinds(Protocol)["ping"]) if operation else None
    if not isinstance(server, PingSection) or not server.system or not server.login:
        cause = f"The operation '{name}' is not a `ping` that logs in to a `system`."
        raise context.document.error(("stores", name), cause, "Name such a `ping`, or use `durability`.")
    return CheckedStore(name, server, section.may_lose_writes)


def with_writes(campaign: Campaign, stores: Sequence[CheckedStore], document: Document) -> Campaign:
    """The campaign in whose workloads each store's operation writes. Everywhere else it stays a plain ping."""
    names_by_server: dict[tuple[str, str], str] = {}
    for store in stores:
        other = names_by_server.setdefault((store.server.port, store.server.database), store.name)
        if other != store.name:
            raise document.error(("stores", store.name), f"'{other}' writes to the same server.", "Keep one of them.")
        if not _is_in_the_copy(store, campaign):
            cause = f"'{store.name}' is not in the run's own copy of a Compose project, so the run may not write to it."
            remedy = "Its `port` must be a placeholder for a port of its `service`, and it must have no `address`."
            remedy += " For any other server, use `durability` or a ready system."
            raise document.error(("stores", store.name), cause, remedy)
    written = [store.name for store in stores if store.has_driver]
    scenarios = [
        replace(
            scenario, loads=tuple(_writing(each) if each.operation.name in written else each for each in scenario.loads)
        )
        for scenario in campaign.scenarios
    ]
    return replace(campaign, scenarios=tuple(scenarios))


def ping_of(call_spec: CallSpec) -> PluginAction:
    """The action of a store's operation. Its options have the credentials of the service."""
    assert isinstance(call_spec.action, PluginAction)
    return call_spec.action


def reading_call(ping: CallSpec) -> CallSpec:
    return CallSpec(replace(ping_of(ping), kind=_StoreRead()), max(ping.timeout_s, CHECK_TIMEOUT_S))


def _writing(load: Load) -> Load:
    ping = load.operation.call_spec
    write = replace(ping, action=replace(ping_of(ping), kind=_StoreWrite()))
    return replace(load, operation=replace(load.operation, call_spec=write))


def _is_in_the_copy(store: CheckedStore, campaign: Campaign) -> bool:
    provision, service = campaign.provision, campaign.system.operations[store.name].service
    is_published = provision and service and provision.publishes(service, store.server.port)
    return bool(is_published) and store.server.address == "127.0.0.1"
