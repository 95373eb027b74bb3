"""The internal side of the fault type contract, which built-in types use to read their keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from shaketable.config.yaml_document import Where
from shaketable.core.description.faults import DEFAULT_FAULT_TIMEOUT_S, FaultAction
from shaketable.core.description.hosts import Machine
from shaketable.core.description.replicas import Platform
from shaketable.core.description.services import Service
from shaketable.core.errors import InputError, nearest
from shaketable.core.kinds.fault_type import FaultType
from shaketable.core.registry import all_kinds

if TYPE_CHECKING:
    from shaketable.config.calls import CallReader
    from shaketable.config.schema_faults import FaultSection
    from shaketable.config.victims import Victims


@dataclass(frozen=True)
class FaultContext:
    """What a built-in fault type knows about one fault, besides its own options."""

    reader: "CallReader"
    section: "FaultSection"
    where: Where
    service: Service | None
    victims: "Victims"
    services: Mapping[str, Service]
    machines: Mapping[str, Machine]
    networks: Mapping[str, Sequence[str]]

    @property
    def timeout_s(self) -> float:
        return self.section.timeout or DEFAULT_FAULT_TIMEOUT_S

    @property
    def platform(self) -> Platform | None:
        """The platform that runs the fault's service, if that is in containers."""
        hosts = self.service.hosts if self.service else ()
        replica = self.machines[hosts[0]].replica if hosts else None
        return replica.platform if replica else None

    def at(self, key: str) -> Where:
        """The place of one of the fault's keys in the campaign."""
        return (*self.where, key)

    def error(self, cause: str, remedy: str, *, key: str | None = None) -> InputError:
        """An error on the line of that key, or else on the fault's first line."""
        return self.reader.document.error(self.at(key) if key else self.where, cause, remedy)

    def required_service(self) -> Service:
        """The fault's service. Raises InputError if it names none."""
        if self.service is None:
            raise self.error(f"A {self.section.type.lower()} needs a 'service'.", nearest("", self.services))
        return self.service


class BuiltInFaultType(FaultType):
    """A fault type that writes its own scripts, where a plug-in's only returns commands."""

    # False if `type:` never gives its name, as for the type that stands for every Python file.
    is_named: ClassVar[bool] = True

    def read(self, options: Any, context: FaultContext) -> FaultAction:
        """Check the options against the rest of the campaign, and return what the fault does."""
        raise NotImplementedError

    def title(self, options: Any, context: FaultContext) -> list[str | None]:
        """The words that start the name of a fault that the user has not named. None is left out."""
        return [self.name.replace("_", " "), context.section.service]


def is_named(fault_type: FaultType) -> bool:
    """Whether `type:` may give this type's name."""
    return not isinstance(fault_type, BuiltInFaultType) or fault_type.is_named


def fault_type_names() -> list[str]:
    """All that `type:` may give, apart from a Python file. This imports every fault type."""
    return [name for name, fault_type in all_kinds(FaultType).items() if is_named(fault_type)]
