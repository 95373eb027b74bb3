"""The fault types that change a host's network, and their keys. network.py has the scripts that they share."""

import re
from typing import Annotated, Literal

from pydantic import Field

from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Bandwidth, Duration, Section, Share, Text, Texts, word
from shaketable.config.hosts import is_network
from shaketable.core.description.faults import FaultAction
from shaketable.core.description.hosts import LOCAL
from shaketable.core.errors import nearest
from shaketable.core.templates import Template
from shaketable.faults.network import Direction, DirectionOptions, Effect, NetworkFault
from shaketable.faults.proxy import read_proxy_fault
from shaketable.runtimes.proxy import orders_file


class _ControlKey(Section):
    """The key that every network fault has."""

    control: Annotated[Literal["keep", "cut"], word("keep", "cut")] = "keep"
    """Whether it spares Shaketable's own SSH connection."""


class _NetworkKey(Section):
    """The key that limits a fault to some networks."""

    network: Texts = Field([])
    """Names from `networks:`, subnets or interfaces."""


class _PortKey(Section):
    """The key that limits a fault to one port."""

    port: Text | None = None


class _FromKey(Section):
    """The key that limits a fault to the traffic with some hosts."""

    from_: Texts = Field([], alias="from")
    """The hosts on the other side. For a partition, the rest of the group by default."""


class _TrafficKeys(_ControlKey, _NetworkKey, _PortKey, _FromKey):
    """All the keys that choose which traffic a fault acts on."""


class IsolateOptions(_ControlKey, DirectionOptions):
    """The keys of an `isolate` fault."""


class IsolateType(BuiltInFaultType):
    """Drops all of a host's traffic."""

    options = IsolateOptions

    def read(self, options: IsolateOptions, context: FaultContext) -> FaultAction:
        _require_host(self.name, context)
        return _network_fault("drop", options.direction or "both", options, context)


class PartitionOptions(_ControlKey, _PortKey, _FromKey, DirectionOptions):
    """The keys of a `partition` fault."""


class PartitionType(BuiltInFaultType):
    """Drops the traffic between some hosts and the others."""

    options = PartitionOptions

    def read(self, options: PartitionOptions, context: FaultContext) -> FaultAction:
        _require_host(self.name, context)
        return _network_fault("drop", options.direction or "both", options, context, is_partition=True)


class DisconnectOptions(_ControlKey, _NetworkKey, _PortKey, DirectionOptions):
    """The keys of a `disconnect` fault."""


class DisconnectType(BuiltInFaultType):
    """Drops a host's traffic on one network or one port."""

    options = DisconnectOptions

    def read(self, options: DisconnectOptions, context: FaultContext) -> FaultAction:
        _require_host(self.name, context)
        if not (options.network or options.port):
            raise context.error("Nothing says what to disconnect.", "Give a `network` or a `port`.")
        return _network_fault("drop", options.direction or "both", options, context)


class LossOptions(_TrafficKeys, DirectionOptions):
    """The keys of a `loss` fault."""

    share: Share | None = None
    """The share of the packets to lose."""


class LossType(BuiltInFaultType):
    """Drops a share of a host's packets, at random."""

    options = LossOptions

    def read(self, options: LossOptions, context: FaultContext) -> FaultAction:
        _require_host(self.name, context)
        share = _above_zero(self.name, "share", options.share, context)
        return _network_fault("loss", options.direction or "in", options, context, amount=share)


class BandwidthOptions(_TrafficKeys):
    """The keys of a `bandwidth` fault."""

    rate: Bandwidth | None = None


class BandwidthType(BuiltInFaultType):
    """Limits how fast a host can send."""

    options = BandwidthOptions

    def read(self, options: BandwidthOptions, context: FaultContext) -> FaultAction:
        _require_host(self.name, context)
        rate = _above_zero(self.name, "rate", options.rate, context)
        return _network_fault("bandwidth", "out", options, context, amount=rate)


class DelayOptions(_TrafficKeys, DirectionOptions):
    """The keys of a `delay` fault."""

    by: Duration | None = None
    """The delay."""


class DelayType(BuiltInFaultType):
    """Delays what a host sends, or what passes through a proxy service."""

    options = DelayOptions

    def read(self, options: DelayOptions, context: FaultContext) -> FaultAction:
        if orders_file(context.service):
            return self._of_a_proxy(options, context)
        _require_host(self.name, context)
        delay_s = _above_zero(self.name, "by", options.by, context)
        if options.direction not in (None, "out"):
            remedy = "Remove `direction`, or give the delay to the sender or to a `proxy` service."
            raise context.error("A host can delay only what it sends.", remedy, key="direction")
        return _network_fault("delay", "out", options, context, amount=delay_s)

    def _of_a_proxy(self, options: DelayOptions, context: FaultContext) -> FaultAction:
        for name, field in _TrafficKeys.model_fields.items():
            if name in options.model_fields_set:
                key = field.alias or name
                raise context.error(f"A proxy's delay takes no '{key}'.", "Remove it.", key=key)
        if not options.by:
            raise context.error("A delay needs 'by'.", "Add it, as in `by: 200ms`.")
        return read_proxy_fault(context, "delay", options.direction or "in", options.by)


def _require_host(type_name: str, context: FaultContext) -> None:
    if not context.victims.hosts:
        remedy = "Give it a `host`. On this machine, put a `proxy` service in the way."
        raise context.error(f"A fault of type {type_name} changes the network of another host.", remedy)


def _above_zero(type_name: str, key: str, amount: float | None, context: FaultContext) -> float:
    if amount is None or not amount > 0:
        raise context.error(f"A fault of type {type_name} needs a '{key}' above 0.", "Add it.", key=key)
    return amount


def _network_fault(
    effect: Effect,
    direction: Direction,
    options: _ControlKey,
    context: FaultContext,
    *,
    amount: float = 0,
    is_partition: bool = False,
) -> NetworkFault:
    """Read the keys that choose the traffic. A key that the fault's type lacks has its default."""
    traffic = _TrafficKeys.model_construct(None, **dict(options))
    if traffic.network and traffic.from_:
        raise context.error("'network' and 'from' do not go together.", "Keep one.", key="from")
    victims = context.victims
    parts_victims = is_partition and not traffic.from_ and victims.pick == "all" and len(victims.hosts) > 1
    apart_from = victims.hosts if parts_victims else ()
    if not parts_victims and (traffic.from_ or is_partition):
        apart_from = _other_side(traffic.from_, context)
    return NetworkFault(
        effect,
        context.timeout_s,
        amount,
        direction,
        networks=tuple(each for name in traffic.network for each in _network(name, context)),
        port=_port(traffic.port, context) if traffic.port else None,
        apart_from=apart_from,
        parts_victims=parts_victims,
        cuts_control=traffic.control == "cut",
    )


def _network(name: str, context: FaultContext) -> list[str]:
    """The subnets and interfaces that a name stands for."""
    if name in context.networks:
        return list(context.networks[name])
    # Without the digit, a misspelt name would pass for an interface, and match nothing.
    if is_network(name) and re.search(r"\d", name):
        return [name]
    remedy = nearest(name, context.networks) if context.networks else "Describe it under `networks:`."
    raise context.error(f"Unknown network '{name}'.", remedy, key="network")


def _port(given: str, context: FaultContext) -> Template:
    port = context.reader.names.template(given, context.at("port"))
    text = str(port)
    is_number = text.isdecimal() and 0 < int(text) < 65536
    if not (is_number or re.fullmatch(r"\{\{port\.[\w-]+\}\}", text)):
        raise context.error(f"'{port}' is not a port.", "Give a number from 1 to 65535.", key="port")
    return port


def _other_side(names: list[str], context: FaultContext) -> tuple[str, ...]:
    """The hosts that the victims are cut off from. Raises InputError if they could all be victims themselves."""
    victims = context.victims
    named = tuple(dict.fromkeys(host for name in names for host in _hosts_meant_by(name, context)))
    others = named or _group(context)
    most_picked = {"all": len(victims.hosts), "majority": len(victims.hosts) // 2 + 1}.get(victims.pick, 1)
    may_all_be_victims = set(others) <= set(victims.hosts) and (named or len(others) <= most_picked)
    if LOCAL in others or may_all_be_victims:
        raise context.error("There may be no host on the other side.", "Name some other hosts in `from`.")
    return others


def _hosts_meant_by(name: str, context: FaultContext) -> tuple[str, ...]:
    """The host with this name, or else all the hosts of the service with it."""
    service = context.services.get(name)
    if service and service.hosts and name not in context.machines:
        return service.hosts
    return (context.reader.host(name, context.at("from")) or "",)


def _group(context: FaultContext) -> tuple[str, ...]:
    """The hosts that a partition splits: those that it picks from, or else its service's, or else all."""
    if len(context.victims.hosts) > 1:
        return context.victims.hosts
    return context.service.hosts if context.service else tuple(context.reader.names.hosts)
