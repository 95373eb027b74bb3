"""Reads the `meters:` of a campaign."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from shaketable.config.calls import CallReader
from shaketable.config.kind_keys import given_kinds
from shaketable.config.meter_reading import MeterContext, ReadsMeterSection
from shaketable.config.plugin_options import read_options
from shaketable.config.schema_meters import MeterSection
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description.hosts import LOCAL
from shaketable.core.description.meters import MeterSpec
from shaketable.core.description.services import Service
from shaketable.core.description.system import Description
from shaketable.core.kinds.meter import Meter
from shaketable.core.quantities import UNITS, Level, parse_level
from shaketable.core.registry import plugin_error

_T = TypeVar("_T")


def at(document: Document, where: Where, parse: Callable[[], _T]) -> _T:
    """Return what `parse` returns. If it raises ValueError, raise InputError with the file and line of `where`."""
    try:
        return parse()
    except ValueError as error:
        raise document.error(where, f"{where[-1]}: {error}" if isinstance(where[-1], str) else str(error)) from None


def level_of(meter: MeterSpec, text: str, capacity: float | None = None) -> Level:
    """Parse a setpoint or a limit in the meter's unit. Raises ValueError."""
    return parse_level(text, meter.unit, has_capacity=bool(capacity or meter.capacity) or meter.kind.has_capacity)


def capacity_of(meter: MeterSpec, text: str) -> float:
    """Parse a capacity in the meter's unit. For CPU, a plain number counts cores. Raises ValueError."""
    is_cores = meter.unit == "cpu" and text.replace(".", "").isdecimal()
    return parse_level(f"{text} cores" if is_cores else text, meter.unit, has_capacity=False).value


def read_meter(
    reader: CallReader, name: str, section: MeterSection, system: Description, services: Mapping[str, Service]
) -> MeterSpec:
    """Describe the meter of that name. Raises InputError."""
    where, document = ("meters", name), reader.document
    ((kind, subject),) = given_kinds(section, Meter)
    host = None if reader.host(section.host, (*where, "host")) == LOCAL else section.host
    unit = section.unit if "unit" in section.model_fields_set else kind.unit
    about = kind.name.replace("_", " ")
    if isinstance(subject, str | Path):
        about += f" of {subject}"
    meter = MeterSpec(name, kind, unit, about, host=host, leak=kind.can_leak)
    context = MeterContext(reader, where, section, system, services)
    if isinstance(kind, ReadsMeterSection):
        meter = kind.describe(meter, subject, context)
    else:
        meter = _describe_plugin_meter(meter, subject, context)
    if capacity := section.capacity:
        meter = replace(meter, capacity=at(document, (*where, "capacity"), lambda: capacity_of(meter, capacity)))
    if limit := section.limit:
        meter = replace(meter, limit=at(document, (*where, "limit"), lambda: level_of(meter, limit)))
    return meter if section.leak is None else replace(meter, leak=section.leak)


def _describe_plugin_meter(meter: MeterSpec, options: Any, context: MeterContext) -> MeterSpec:
    calls, kind = context.calls, meter.kind
    where = (*context.where, kind.name)
    if kind.unit not in UNITS:
        raise plugin_error(kind, f"gives the meter '{kind.name}' the unknown unit {kind.unit!r}.")
    if meter.host:
        cause = f"The meter '{kind.name}' can be read only on this machine."
        raise calls.document.error((*context.where, "host"), cause, "Remove `host`, or use `run` with that host.")
    return replace(meter, options=read_options(options, calls.names, calls.directory(where), where))
