"""Reads the `faults:` of a campaign. Each fault's type reads its own keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from shaketable.config.calls import CallReader
from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.schema_faults import FaultSection
from shaketable.config.victims import read_victims
from shaketable.config.yaml_document import Where
from shaketable.core.description.campaign import Count, FaultPlan, FixedTimes
from shaketable.core.description.hosts import Machine
from shaketable.core.description.services import Service
from shaketable.core.errors import nearest
from shaketable.core.kinds.fault_type import FaultType
from shaketable.core.registry import find_kind

# What a method other than `search` uses for a fault that gives no `lasts`.
_LASTS_IF_VARIED_S = 5.0


class FaultReader:
    """Turns the sections of faults into plans, and checks them against the campaign's services and hosts."""

    def __init__(
        self,
        reader: CallReader,
        services: Mapping[str, Service],
        hosts: Mapping[str, Machine],
        networks: Mapping[str, Sequence[str]],
        *,
        are_varied: bool = False,
    ) -> None:
        """With `are_varied`, a search chooses the length and the victims of the faults that have no schedule."""
        self._are_varied = are_varied
        self._reader, self._error = reader, reader.document.error
        self._services, self._hosts, self._networks = services, hosts, networks

    def plans(self, sections: Sequence[FaultSection], where: Where) -> list[FaultPlan]:
        """Read a list of faults, and give each a name of its own."""
        plans: list[FaultPlan] = []
        names = _UniqueNames()
        for index, section in enumerate(sections):
            plans.append(self._plan(section, (*where, index), names))
        return plans

    def implied(self, type_name: str, where: Where, **keys: Any) -> FaultPlan:
        """Plan a fault that another section stands for, such as a restart under `clean:`. The keys are already valid.

        A fault that names a service and no host hits the service on all its hosts.
        """
        fault_type = find_kind(FaultType, type_name)
        assert fault_type
        section = FaultSection.of_kind(fault_type)
        for key in keys:
            if key not in section.model_fields:
                raise self._error((*where, key), section.misplaced_key(key, {"type": type_name}, []))
        service = self._services.get(keys.get("service", ""))
        if service and service.hosts and "host" not in keys:
            keys["pick"] = "all"
        return self._plan(section.model_construct(None, type=type_name, at=[0.0], **keys), where, _UniqueNames())

    def _plan(self, section: FaultSection, where: Where, names: "_UniqueNames") -> FaultPlan:
        if section.service is not None and section.service not in self._services:
            remedy = nearest(section.service, self._services) if self._services else "Describe it under `services:`."
            raise self._error((*where, "service"), f"Unknown service '{section.service}'.", remedy)
        if section.at == []:
            raise self._error((*where, "at"), "'at' has no times.", "Give one, as in [2s].")
        service = self._services.get(section.service or "")
        is_varied = self._are_varied and section.at is None and section.count is None
        if section.lasts is None and not is_varied:
            raise self._error(where, "The key 'lasts' is missing here.", "Add it.")
        victims = read_victims(self._reader, section, where, service, self._hosts, is_varied=is_varied)
        context = FaultContext(
            self._reader, section, where, service, victims, self._services, self._hosts, self._networks
        )
        fault_type, options = _type_that_reads(section), section.kind_options()
        action = fault_type.read(options, context)
        for host in victims.hosts:
            if self._hosts[host].replica and not action.suits_replicas:
                cause = f"'{host}' is a container, which a fault of type {section.type} cannot hit."
                raise context.error(cause, "See docs/containers.md for the types that can.", key="type")
        title = [*fault_type.title(options, context), section.host or section.pick]
        name = names.take(section.name or " ".join(filter(None, title)))
        victim = action.victim(name, section.service)
        lasts_s = section.lasts or _LASTS_IF_VARIED_S
        return FaultPlan(
            name,
            action,
            _schedule(section),
            lasts_s,
            section.service,
            victim,
            *victims,
            overlaps=section.overlap,
            type_name=fault_type.name,
        )


def _type_that_reads(section: FaultSection) -> BuiltInFaultType:
    """A plug-in's type only returns commands, so the built-in type `from_plugin` reads on its behalf."""
    if isinstance(section.chosen_kind, BuiltInFaultType):
        return section.chosen_kind
    adapter = find_kind(BuiltInFaultType, "from_plugin")
    assert adapter
    return adapter


def _schedule(section: FaultSection) -> Count | FixedTimes:
    if section.count:
        return Count(section.count, section.arrivals)
    return FixedTimes(tuple(sorted(section.at or ())))


class _UniqueNames:
    """Numbers a name that is taken, as in "crash web (2)"."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_numbers: dict[str, int] = {}

    def take(self, name: str) -> str:
        candidate, number = name, self._last_numbers.get(name, 1)
        while candidate in self._taken:
            number += 1
            candidate = f"{name} ({number})"
        self._taken.add(candidate)
        self._last_numbers[name] = number
        return candidate
