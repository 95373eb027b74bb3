"""The internal side of the runtime contract, which built-in runtimes use to read their keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shaketable.config.calls import CallReader
from shaketable.config.hosts import known_now
from shaketable.config.schema_faults import ServiceSection
from shaketable.config.victims import named_hosts
from shaketable.config.yaml_document import Where
from shaketable.core.description.campaign import DEFAULT_READY_WITHIN_S
from shaketable.core.description.hosts import Machine
from shaketable.core.description.replicas import Replica
from shaketable.core.description.services import Service, ServiceControl
from shaketable.core.errors import InputError
from shaketable.core.kinds.runtime import Runtime

READY_EVERY_S = 0.05


@dataclass(frozen=True)
class ServiceContext:
    """What a built-in runtime knows about one service, besides its own options."""

    reader: CallReader
    name: str
    section: ServiceSection
    machines: Mapping[str, Machine] = field(default_factory=dict)  # For `replicas`: the campaign's own hosts.
    replica_names: tuple[str, ...] = ()  # The hosts that its runtime's `replicas` has brought.

    @property
    def where(self) -> Where:
        return ("services", self.name)

    def at(self, key: str) -> Where:
        """The place of one of the service's keys in the campaign."""
        return (*self.where, key)

    def error(self, cause: str, remedy: str, *, key: str) -> InputError:
        return self.reader.document.error(self.at(key), cause, remedy)

    def text(self, value: str, key: str) -> str:
        """The value of a key with its settings and variables filled in. It must not depend on the run."""
        return known_now(self.reader, value, self.at(key))

    def client_host(self) -> str | None:
        """For a service in containers, the host on which its platform's client runs. None is this machine."""
        return next(iter(named_hosts(self.reader, self.section.host, [], self.where)), None)

    def _directory(self) -> Path:
        """Where the service's own paths start. If several files describe it, this is the one that says how it runs."""
        key = next((key for key in ("pidfile", "start") if key in self.section.model_fields_set), None)
        return self.reader.directory(self.at(key) if key else self.where)

    def service(self, control: ServiceControl) -> Service:
        """The service with this control, and with the keys that every service has."""
        reader, section = self.reader, self.section
        ready = leader = None
        if section.ready:
            within_s = control.ready_within_s or DEFAULT_READY_WITHIN_S
            ready = reader.wait(section.ready, self.at("ready"), within_s, READY_EVERY_S)
        hosts = named_hosts(reader, section.host, section.hosts, self.where)
        if section.leader:
            leader = reader.probe(section.leader, self.at("leader"))
        probe, log_file = section.common("version_from"), section.common("log")
        version_from = reader.probe(probe, self.at("version_from")) if probe else None
        log = reader.names.template(log_file, self.at("log")) if log_file else None
        return Service(self.name, control, ready, self._directory(), hosts, leader, log=log, version_from=version_from)


class BuiltInRuntime(Runtime):
    """A runtime that brings its own shell functions, where a plug-in's only returns commands."""

    def replicas(self, options: Any, context: ServiceContext) -> Mapping[str, Replica]:
        """The containers or pods of the service, by their names as hosts. This is called once, before `read`."""
        return {}

    def read(self, options: Any, context: ServiceContext) -> Service:
        """Check the options, and return the service. The engine needs its control to be a `RunnableControl`."""
        raise NotImplementedError
