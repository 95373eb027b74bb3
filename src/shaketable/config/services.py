"""Reads the `services:` of a campaign. Each service's runtime reads its own keys."""

import re
from collections.abc import Mapping
from dataclasses import replace

from shaketable.config.calls import CallReader
from shaketable.config.disks import read_disk
from shaketable.config.hosts import HOST_NAME
from shaketable.config.runtimes import BuiltInRuntime, ServiceContext
from shaketable.config.schema_faults import ServiceSection
from shaketable.config.yaml_document import Where
from shaketable.core.description.actions import CallSpec
from shaketable.core.description.hosts import LOCAL, Machine, Route
from shaketable.core.description.services import Service
from shaketable.core.registry import find_kind


def read_replicas(
    reader: CallReader, sections: Mapping[str, ServiceSection], hosts: Mapping[str, Machine]
) -> dict[str, dict[str, Machine]]:
    """The hosts that each service brings, which are its containers or pods. Their names become known to the reader."""
    found: dict[str, dict[str, Machine]] = {}
    for name, section in sections.items():
        context = ServiceContext(reader, name, section, hosts)
        replicas = _runtime_that_reads(section).replicas(section.kind_options(), context)
        for host in replicas:
            if host in reader.names.hosts or host == LOCAL or not re.fullmatch(HOST_NAME, host):
                cause = f"Each container of '{name}' counts as a host, but '{host}' is taken, or cannot name a host."
                raise reader.document.error(context.where, cause, "Rename the service or the other host.")
        is_production = any(machine.is_production for host, machine in hosts.items() if host == section.host)
        found[name] = {
            host: Machine(Route(host), is_production=is_production, replica=each) for host, each in replicas.items()
        }
        reader.names.add_hosts(list(replicas))
    in_containers = {host for each in found.values() for host in each}
    for name, section in sections.items():
        for host in in_containers.intersection([section.host, *section.hosts]):
            cause = f"'{host}' is a container, so it cannot be the host of another service."
            raise reader.document.error(
                ("services", name), cause, "To hit one of its processes, give a fault `process`."
            )
        if section.leader and not (section.hosts or found[name]):
            raise reader.document.error(("services", name, "leader"), "'leader' goes only with 'hosts'. Remove it.")
    return found


def read_service(reader: CallReader, name: str, section: ServiceSection, replicas: tuple[str, ...] = ()) -> Service:
    context = ServiceContext(reader, name, section, replica_names=replicas)
    service = _runtime_that_reads(section).read(section.kind_options(), context)
    if version := section.common("version"):
        service = replace(service, version=context.text(version, "version"))
    if any(host != LOCAL for host in service.hosts):
        _require_host_support(reader, ("services", name, "ready"), service.ready.call_spec if service.ready else None)
        _require_host_support(reader, ("services", name, "leader"), service.leader)
        _require_host_support(reader, ("services", name, "version_from"), service.version_from)
    if section.common("log") and service.control.is_containerised:
        cause = "The log of a container is what it prints, and Shaketable already saves that."
        raise context.error(cause, "Remove 'log'.", key="log")
    if section.disk:
        return replace(service, disk=read_disk(reader, section.disk, ("services", name, "disk")))
    return service


def _require_host_support(reader: CallReader, where: Where, call_spec: CallSpec | None) -> None:
    """A call about a remote service must not end up asking this machine by accident."""
    if call_spec and call_spec.host is None and not call_spec.action.supports_host:
        cause = f"The protocol '{call_spec.action.protocol}' cannot make a call from the service's host."
        remedy = f"Use 'run', or add `host: {LOCAL}` to call the service from this machine at its {{{{address}}}}."
        raise reader.document.error(where, cause, remedy)


def _runtime_that_reads(section: ServiceSection) -> BuiltInRuntime:
    """A plug-in's runtime only returns commands, so the built-in runtime `from_plugin` reads on its behalf."""
    if isinstance(section.chosen_kind, BuiltInRuntime):
        return section.chosen_kind
    adapter = find_kind(BuiltInRuntime, "from_plugin")
    assert adapter
    return adapter
