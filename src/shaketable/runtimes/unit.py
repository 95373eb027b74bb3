"""The runtime of a service that is a systemd `unit`. Its shell functions are in unit.sh."""

import re
import shlex
from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from shaketable.config.fields import Flag, Section, Text
from shaketable.config.runtimes import BuiltInRuntime, ServiceContext
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.services import Service
from shaketable.engine.leases.shell import hundredths, library
from shaketable.engine.service_instance import JournalOfUnit
from shaketable.runtimes.instances import HostProcessControl


class UnitOptions(Section):
    """The keys of a service that systemd runs."""

    unit: Text | None = None
    """Its systemd service."""
    user_unit: Flag = False
    """Whether the unit belongs to `systemctl --user`."""

    @model_validator(mode="after")
    def _names_a_unit(self) -> Self:
        self.only_with(self.unit is not None, "'unit'", "user_unit")
        return self


class UnitRuntime(BuiltInRuntime):
    """Finds, stops and starts a service through systemd."""

    options = UnitOptions

    def read(self, options: UnitOptions, context: ServiceContext) -> Service:
        return context.service(read_unit(options, context))


def read_unit(options: UnitOptions, context: ServiceContext) -> "UnitControl":
    unit = str(context.reader.names.template(options.unit or "", context.at("unit")))
    if not re.fullmatch(r"[\w:@\\][\w:@\\.-]*", unit):
        raise context.error(f"'{unit}' is not one unit.", "Give its exact name, with no pattern.", key="unit")
    systemctl = "systemctl --user" if options.user_unit else "systemctl"
    return UnitControl(unit=f"{unit.removesuffix('.service')}.service", systemctl=systemctl)


@dataclass(frozen=True, kw_only=True)
class UnitControl(HostProcessControl):
    """The service is the unit's control group. An undo also starts the units that went down with it."""

    unit: str
    systemctl: str = "systemctl"
    is_discoverable = True
    manager = "systemd"

    @property
    def can_restart(self) -> bool:
        return True

    @property
    def journal(self) -> JournalOfUnit:
        return JournalOfUnit(self.unit, is_of_user=self.systemctl != "systemctl")

    def functions(self, target: FaultTarget) -> str:
        manager = f'manager() {{ {self.systemctl} --no-ask-password "$@"; }}'
        return f"{library('runtimes/unit')}\nunit={shlex.quote(self.unit)}\n{manager}\nroots() {{ unit_roots; }}"

    def before_ending(self, target: FaultTarget) -> str:
        return "record_dependents"

    def stop(self, signal: str, grace_s: float) -> str:
        return "stop_unit"

    def stay_down(self) -> str:
        return 'manager stop "$unit" || exit 1'

    def start_again(self, target: FaultTarget) -> str:
        return 'start_unit "$unit" || exit 1'

    def revival(self, target: FaultTarget, *, supervised: bool, within_s: float) -> str:
        own = super().revival(target, supervised=supervised, within_s=within_s)
        return f"{own}\nrestore_dependents {hundredths(within_s)}"

    def how_to_start(self, name: str) -> str:
        return f"run: {self.systemctl} start {self.unit}, and start the units in the lease's file `dependents`"

    def __str__(self) -> str:
        return f"attached by the unit {self.unit}"
