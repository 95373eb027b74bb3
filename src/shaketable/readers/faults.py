"""The `services:` and `faults:` of a campaign."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from shaketable.faults.cap import RESOURCES, Cap
from shaketable.faults.commands import CommandFault
from shaketable.faults.crash import Crash, Stop
from shaketable.faults.fill import Fill
from shaketable.faults.freeze import Freeze
from shaketable.readers import schema
from shaketable.readers.probes import ProbeReader
from shaketable.readers.python_file import blaming, load_module
from shaketable.readers.yaml_document import Where
from shaketable.system.actions import Command
from shaketable.system.campaign import DEFAULT_READY_WITHIN_S, Count, FaultPlan, Service, Timeline
from shaketable.system.errors import input_error, nearest
from shaketable.system.faults import DEFAULT_FAULT_TIMEOUT_S, Fault, FaultKind
from shaketable.system.templates import Placeholder, Template, as_text, variable_name

_READY_EVERY_S = 0.05
# The keys that only some types of fault take.
_KEYS = {
    "crash": {"restart"},
    "stop": {"restart", "signal", "grace"},
    "freeze": set(),
    "cap": set(RESOURCES),
    "fill": {"disk", "leave"},
    "command": {"inject", "undo", "confirm"},
    "file": {"with_"},
}


def read_service(reader: ProbeReader, name: str, section: schema.ServiceSection) -> Service:
    where = ("services", name)
    unit = section.unit and reader.names.template(section.unit, (*where, "unit"))
    if unit is not None and not re.fullmatch(r"[\w:@\\][\w:@\\.-]*", str(unit)):
        raise reader.document.error(
            (*where, "unit"), f"'{unit}' is not one unit.", "Give its exact name, with no pattern."
        )
    return Service(
        name=name,
        start=reader.command(section.start, (*where, "start")) if section.start else None,
        pidfile=reader.names.template(section.pidfile, (*where, "pidfile")) if section.pidfile else None,
        unit=f"{str(unit).removesuffix('.service')}.service" if unit else None,
        user_unit=section.user_unit,
        ready=reader.wait(section.ready, (*where, "ready"), DEFAULT_READY_WITHIN_S, _READY_EVERY_S)
        if section.ready
        else None,
        directory=reader.directory,
    )


class FaultReader:
    def __init__(self, reader: ProbeReader, services: Mapping[str, Service]) -> None:
        self._reader, self._services, self._error = reader, services, reader.document.error

    def plans(self, sections: Sequence[schema.FaultSection], where: Where) -> list[FaultPlan]:
        plans: list[FaultPlan] = []
        for index, section in enumerate(sections):
            plans.append(self.plan(section, (*where, index), taken=[plan.name for plan in plans]))
        return plans

    def plan(self, section: schema.FaultSection, where: Where, taken: list[str]) -> FaultPlan:
        family = "file" if section.type.lower().endswith(".py") else section.type.lower()
        if family not in _KEYS or section.type == "file":
            remedy = nearest({"kill": "crash", "pause": "freeze"}.get(family, family), schema.FAULT_TYPES)
            raise self._error((*where, "type"), f"Unknown type of fault '{section.type}'.", remedy)
        for key in section.model_fields_set & set().union(*_KEYS.values()) - _KEYS[family]:
            key = key.rstrip("_")
            raise self._error((*where, key), f"A fault of type {section.type} takes no '{key}'.", "Remove it.")
        if section.service is not None and section.service not in self._services:
            remedy = nearest(section.service, self._services) if self._services else "Describe it under `services:`."
            raise self._error((*where, "service"), f"Unknown service '{section.service}'.", remedy)
        if section.at == []:
            raise self._error((*where, "at"), "'at' has no times.", "Give one, as in [2s].")
        kind = self._kind(family, section, where)
        undo = kind.undo if isinstance(kind, CommandFault) else None
        if undo and (program := undo.missing_program()):
            cause = f"The undo needs '{program}', which is not here or cannot be run."
            raise self._error((*where, "undo"), cause, "Install it, or mend its path or its mode.")
        label = section.type.rpartition("/")[2][:-3] if family == "file" else family
        label = f"cap {kind.resource.replace('_', ' ')} of" if isinstance(kind, Cap) else label
        name = section.name or f"{label} {section.disk or section.service or ''}".strip()
        if name in taken:
            name = next(
                f"{name} ({number})" for number in range(2, len(taken) + 3) if f"{name} ({number})" not in taken
            )
        schedule = Timeline(tuple(sorted(section.at))) if section.at else Count(section.count or 1, section.arrivals)
        victim = f"service {section.service}" if section.service else f"undo {undo or section.disk}"
        return FaultPlan(name, kind, schedule, section.lasts, section.service, victim)

    def _kind(self, family: str, section: schema.FaultSection, where: Where) -> FaultKind:
        timeout_s = section.timeout or DEFAULT_FAULT_TIMEOUT_S
        if family == "file":
            return self._from_file(section, where, timeout_s)
        if family == "command":
            return self._from_commands(section, where, timeout_s)
        if family == "fill":
            if not (section.disk or "").startswith(("/", "{{")) or not (section.disk or "").strip("/"):
                raise self._error(
                    (*where, "disk"), "A fill needs a 'disk'.", "Give the mount point of a file system, not /."
                )
            return Fill(self._reader.names.template(section.disk or "", (*where, "disk")), section.leave, timeout_s)
        if section.service is None:
            raise self._error(where, f"A {family} needs a 'service'.", nearest("", self._services))
        service, supervised = self._services[section.service], section.restart == "supervisor"
        if family == "freeze":
            return Freeze(service, timeout_s)
        if family == "cap":
            given = [(key, limit) for key in RESOURCES if (limit := getattr(section, key)) is not None]
            if len(given) != 1:
                raise self._error(where, "A cap limits one resource.", f"Give one of: {', '.join(RESOURCES)}.")
            return Cap(service, *given[0], timeout_s)
        if not (service.start or service.unit or supervised):
            raise self._error(
                where,
                f"Nothing could restart '{service.name}' after this {family}.",
                "Give the service a `start` command, or write `restart: supervisor`.",
            )
        if family == "crash":
            return Crash(service, timeout_s, supervised)
        if service.unit and (supervised or {"signal", "grace"} & section.model_fields_set):
            cause = "systemd stops a unit in its own way, and does not restart it."
            raise self._error(where, cause, "Remove restart, signal and grace, or use a crash.")
        return Stop(service, timeout_s, supervised, section.signal, section.grace)

    def _from_commands(self, section: schema.FaultSection, where: Where, timeout_s: float) -> CommandFault:
        if section.inject is None or section.undo is None:
            raise self._error(where, "A command fault needs both 'inject' and 'undo'.", "Add the one that is missing.")
        command = self._reader.command
        confirm = command(section.confirm, (*where, "confirm")) if section.confirm else None
        return CommandFault(
            command(section.inject, (*where, "inject")),
            command(section.undo, (*where, "undo")),
            confirm,
            timeout_s,
        )

    def _from_file(self, section: schema.FaultSection, where: Where, timeout_s: float) -> CommandFault:
        path = self._reader.path(section.type, (*where, "type"))
        if not path.is_file():
            raise self._error((*where, "type"), f"There is no file {path}.", "Paths are relative to the campaign.")
        function = getattr(load_module(path), "fault", None)
        if not callable(function):
            raise input_error("It defines no fault().", "Write: def fault(...) -> st.Fault", file=path)
        marks = _Marks()
        options = {
            key: marks.hide(self._reader.names.tree(value, (*where, "with", key)))
            for key, value in section.with_.items()
        }
        self._check_options(inspect.signature(function), options, where)
        variables = self._reader.names.variables() | {
            variable_name(k): marks.show(as_text(v)) for k, v in options.items()
        }
        with blaming(path):
            fault = function(**options)
            if not isinstance(fault, Fault):
                raise input_error("fault() did not return a fault.", "Return st.Fault(inject=..., undo=...).")
            inject, undo = (self._own_command(line, marks, variables) for line in (fault.inject, fault.undo))
            confirm = None if fault.confirm is None else self._own_command(fault.confirm, marks, variables)
        return CommandFault(inject, undo, confirm, timeout_s)

    def _check_options(self, signature: inspect.Signature, options: Mapping[str, Any], where: Where) -> None:
        for key, value in options.items():
            try:
                signature.bind_partial(**{key: value})
            except TypeError:
                raise self._error(
                    (*where, "with", key), f"fault() takes no '{key}'.", nearest(key, signature.parameters)
                ) from None
        try:
            signature.bind(**options)
        except TypeError as error:
            raise self._error(where, f"fault() is {error}.", "Give it under `with:`.") from None

    def _own_command(self, line: object, marks: "_Marks", variables: Mapping[str, Template]) -> Command:
        if not line or not isinstance(line, str | list | tuple):
            raise input_error(f"{line!r} is not a command.", "Give a list of arguments, or a string for sh.")
        if isinstance(line, str) and any(marks.show(line).placeholders):
            raise input_error("A value from the run was put into shell text.", 'Use a list, or "$ST_NAME".')
        words = (
            ["sh", "-c", line]
            if isinstance(line, str)
            else [os.fspath(w) if isinstance(w, os.PathLike) else str(w) for w in line]
        )
        return Command(tuple(map(marks.show, words)), self._reader.directory, variables)


class _Marks:
    """Carries values that are unknown until the run, or secret, through the user's function as marked text."""

    def __init__(self) -> None:
        self._placeholders: dict[str, Placeholder] = {}

    def hide(self, tree: Any) -> Any:
        if isinstance(tree, Template):
            self._placeholders |= {placeholder.name: placeholder for placeholder in tree.placeholders}
            return "".join(part if isinstance(part, str) else f"\ue000{part.name}\ue000" for part in tree.parts)
        if isinstance(tree, dict):
            return {self.hide(key): self.hide(item) for key, item in tree.items()}
        return [self.hide(item) for item in tree] if isinstance(tree, list) else tree

    def show(self, text: str) -> Template:
        pieces = enumerate(text.split("\ue000"))
        return Template(tuple(self._placeholders.get(piece, piece) if index % 2 else piece for index, piece in pieces))
