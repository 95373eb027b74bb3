"""The keys of a campaign that say what can be broken, and how: hosts, services and faults."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import WithJsonSchema, model_validator

from shaketable.config.fault_types import fault_type_names, is_named
from shaketable.config.fields import (
    Arrivals,
    CommandLine,
    Count,
    Duration,
    Flag,
    Name,
    Offsets,
    Section,
    Size,
    SmallCount,
    Text,
    Texts,
    at_key,
    word,
    written,
)
from shaketable.config.kind_sections import KindSection, keys_of, options_class
from shaketable.config.schema_calls import CallSection, ReadySection
from shaketable.core.description.services import DEFAULT_DISK_BYTES
from shaketable.core.errors import nearest
from shaketable.core.kinds.fault_type import FaultType
from shaketable.core.kinds.kind import Kind
from shaketable.core.kinds.runtime import Runtime
from shaketable.core.registry import all_kinds, find_kind, kind_names, plugin_error

PICKS = ("one", "minority", "majority", "all", "leader", "follower", "new_leader", "previous")
# What other tools call some of the fault types.
_OTHER_NAMES = {"kill": "crash", "pause": "freeze", "latency": "delay", "packet_loss": "loss"}


class PowerSection(Section):
    """The commands that switch a host off and on. They run on this machine."""

    off: CommandLine | None = None
    on: CommandLine | None = None
    """Must be safe to repeat."""
    reboot: CommandLine | None = None
    """By default off, and then on."""
    openstack: Text | None = None
    """The id of its server, for the `openstack` command to stop and start."""
    within: Duration = 300.0
    """How long it may take to boot."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("off", "openstack")
        self.one_of("on", "openstack")
        return self


class HostSection(Section):
    """Another machine or a container, and how to run commands on it."""

    ssh: Text | None = None
    """[USER@]HOST[:PORT], or a name from your ssh config."""
    port: Count | None = None
    key: Text | None = None
    jump: Text | None = None
    """Jump hosts, as ssh's -J takes them."""
    known_hosts: Text | None = None
    config: Text | None = None
    """An ssh config to read before your own."""
    password: Text | None = None
    """{{env.NAME}}"""
    exec: Texts = []
    """A prefix that leads into a container, a pod or a namespace, and passes its input on."""
    sudo: Flag = False
    sudo_password: Text | None = None
    """{{env.NAME}}. By default the password."""
    address: Text | None = None
    """For {{address}}. By default the one that SSH reaches, or its first."""
    power: PowerSection | None = None
    clone_of: Name | None = None
    """The production host that it is a copy of. If the two turn out to be one machine, the run is refused."""
    production: Flag = False
    """It is never given a fault."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"ssh": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if not (self.ssh or self.exec):
            raise ValueError("Nothing says how to reach it. Give `ssh` or `exec`.")
        self.only_with(self.ssh is not None, "'ssh'", "port", "key", "jump", "known_hosts", "config", "password")
        self.only_with(not self.production, "a host that is not in production", "clone_of")
        self.only_with(self.sudo, "'sudo: true'", "sudo_password")
        return self


class DiskSection(Section):
    """Where a service keeps its data, for disk faults."""

    folder: Text | None = None
    """The folder over which the run mounts a disk for a service that it starts. By default the work folder."""
    size: Size = DEFAULT_DISK_BYTES
    """The size of that disk."""
    mount: Text | None = None
    """The mount point of a file system of yours that may be cut."""
    ignore: Texts = []
    """Globs of the files that the service writes, but that are not its data."""
    data: Texts = []
    """Globs of the files that are named like logs, but that are the service's data."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"folder": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _made_or_named(self) -> Self:
        self.only_with(self.mount is None, "a disk without 'mount'", "folder", "size")
        return self


class ServiceSection(KindSection):
    """Something that runs, and that faults can break. The key of one runtime, such as `unit`, says how it is found."""

    contract = Runtime
    yielding_keys = frozenset({"log", "version", "version_from"})

    ready: ReadySection | None = None
    """A probe that succeeds once it can serve."""
    host: Name | None = None
    hosts: Texts = []
    """It runs on each of these."""
    leader: CallSection | None = None
    """A probe that succeeds only for the host that leads now."""
    disk: DiskSection | None = None
    """Where it keeps its data, for disk faults."""
    version: Text | None = None
    """Its version, for the header of the report."""
    version_from: CallSection | None = None
    """A probe whose reply starts with a line that gives its version."""
    log: Text | None = None
    """Its log file on each of its hosts. The report shows the lines around each fault."""

    @classmethod
    def choose_kind(cls, given: Mapping[str, Any]) -> Kind | None:
        names = [name for name in kind_names(Runtime) if name in given]
        named = [runtime for name in names if (runtime := find_kind(Runtime, name)) and _has_own_key(runtime)]
        # The key of one runtime may also be an option of another, as `start` is of `pidfile`.
        options = {key for runtime in named for key in keys_of(options_class(runtime)) if key != runtime.name}
        chosen = [runtime for runtime in named if runtime.name not in options] or named
        if len(chosen) > 1:
            raise at_key(chosen[1].name, f"'{chosen[0].name}' and '{chosen[1].name}' do not go together. Keep one.")
        return chosen[0] if chosen else None

    @classmethod
    def misplaced_key(cls, key: str, given: Mapping[str, Any], owners: list[str]) -> str:
        return f"'{key}' goes only with '{owners[0]}'. Remove it."

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if self.chosen_kind is None:
            names = [name for name, runtime in all_kinds(Runtime).items() if runtime.options]
            raise ValueError(f"Nothing says how to find this service. Give one of: {', '.join(names)}.")
        self.only_with(self.host is None, "a service without 'host'", "hosts")
        if self.common("version_from"):
            self.only_with(self.common("version") is None, "a service without 'version'", "version_from")
        return self


def _has_own_key(runtime: Runtime) -> bool:
    """False for the built-in runtime that stands for those of plug-ins. Any other without the key is broken."""
    if runtime.name == "from_plugin":
        return False
    if runtime.name not in keys_of(options_class(runtime)):
        raise plugin_error(runtime, f"registers the runtime '{runtime.name}', whose options lack a key of that name.")
    return True


class FaultSection(KindSection):
    """One fault. These keys say when and where it is injected, and its type brings keys of its own."""

    contract = FaultType

    type: Text
    """A fault type, or the path of a Python file that defines fault()."""
    name: Name | None = None
    at: Offsets | None = None
    """The times of the injections, from the start of the cycle."""
    count: SmallCount | None = None
    """This many injections in each cycle."""
    arrivals: Arrivals = "constant"
    lasts: Duration | None = None
    """How long it stays in place. With `restart: supervisor`, the supervisor's deadline. A search needs none."""
    service: Name | None = None
    host: Name | None = None
    hosts: Texts = []
    """The group to pick from. By default the service's."""
    pick: Annotated[str, word(*PICKS), WithJsonSchema({"enum": list(PICKS)})] | None = None
    overlap: Flag = False
    """It waits only for the hosts that it picks, and the next fault may hit them while they recover."""
    timeout: Duration | None = None
    """How long injecting or undoing may take."""

    @classmethod
    def choose_kind(cls, given: Mapping[str, Any]) -> Kind | None:
        try:
            spelling = written(given.get("type"))
        except ValueError:
            return None
        if spelling.lower().endswith(".py"):
            return find_kind(FaultType, "python_file")
        name = spelling.lower().replace("-", "_")
        fault_type = find_kind(FaultType, name)
        if fault_type is None or not is_named(fault_type):
            remedy = nearest(_OTHER_NAMES.get(name, name), fault_type_names())
            raise at_key("type", f"Unknown type of fault '{spelling}'. {remedy}")
        return fault_type

    @classmethod
    def misplaced_key(cls, key: str, given: Mapping[str, Any], owners: list[str]) -> str:
        return f"A fault of type {given['type']} takes no '{key}'. Remove it."

    @classmethod
    def add_keys_to_schema(cls, definitions: dict[str, Any]) -> None:
        super().add_keys_to_schema(definitions)
        properties = definitions[cls.__name__]["properties"]
        forms = [{"enum": fault_type_names()}, {"type": "string", "pattern": r"\.py$"}]
        properties["type"] = {"anyOf": forms, "description": properties["type"]["description"]}

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.at is not None:  # A fault that only walks and robustness tests use needs neither key.
            self.one_of("at", "count")
        self.only_with(self.count is not None, "'count'", "arrivals")
        return self
