"""Meters of a container or pod, which read the figures that its runtime shows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from shaketable.config.fields import Name
from shaketable.config.meter_reading import MeterContext
from shaketable.core.description.meters import MeterSpec
from shaketable.core.errors import nearest
from shaketable.meters.process import cpu_tolerance_at, one_host
from shaketable.meters.reader import BuiltInMeter, Counter, MeterReader

if TYPE_CHECKING:
    from shaketable.core.description.campaign import Campaign
    from shaketable.meters.cgroups import GroupUsage
    from shaketable.meters.sources import MeterSources


class _ContainerMeter(BuiltInMeter):
    """A kind of meter whose key names a service that runs in containers."""

    options: ClassVar[Any] = Name
    subject_hint = "NAME"
    # The control group's controller, and the meter to use where there is no figure from it.
    controller: ClassVar[str]
    alternative: ClassVar[str]

    def describe(self, meter: MeterSpec, subject: str, context: MeterContext) -> MeterSpec:
        error, where = context.calls.document.error, (*context.where, self.name)
        if subject not in context.services:
            raise error(where, f"Unknown service '{subject}'.", nearest(subject, context.services))
        service = context.services[subject]
        if not service.control.is_containerised:
            raise error(where, f"'{subject}' is not a container or a pod.", f"Use `{self.alternative}`.")
        return replace(meter, service=subject, host=one_host(meter.host, service.hosts, subject, context))

    def likely_subjects(self, campaign: Campaign) -> list[str]:
        return [name for name, service in campaign.services.items() if service.control.is_containerised]

    def open(self, meter: MeterSpec, sources: MeterSources) -> MeterReader:
        return _GroupReader(self, meter, sources)

    def figure(self, usage: GroupUsage) -> float | None:
        raise NotImplementedError


class ContainerMemoryMeter(_ContainerMeter):
    """The memory of this service's container, as `docker stats` and `kubectl top` count it."""

    unit = "bytes"
    is_stock = True
    can_leak = True
    has_capacity = True
    controller, alternative = "memory", "pss"

    def figure(self, usage: GroupUsage) -> float | None:
        return usage.working_set


class ContainerCpuMeter(_ContainerMeter):
    """The CPU that this service's container uses, as `docker stats` and `kubectl top` count it. 100% is one core."""

    unit = "cpu"
    tolerance = 0.05
    controller, alternative = "CPU", "cpu"

    def figure(self, usage: GroupUsage) -> float | None:
        return usage.cpu_s

    def tolerance_at(self, setpoint: float) -> float:
        return cpu_tolerance_at(setpoint, self.tolerance)


class _GroupReader(MeterReader):
    """Reads one figure of a container's control groups, and records a doubt if the kernel never gave it."""

    def __init__(self, kind: _ContainerMeter, meter: MeterSpec, sources: MeterSources) -> None:
        from shaketable.meters.cgroups import ContainerGroups  # Imported late, because it loads the engine.

        assert meter.service
        assert meter.host
        self._kind, self._meter, self._recorder = kind, meter, sources.runner.recorder
        self._groups = ContainerGroups(sources.runner, meter.service, meter.host)
        self._counter = Counter()
        self._is_first_answer = True

    async def read(self) -> float | None:
        usage = await self._groups.usage()
        if usage is None:
            return self._counter.growth(None)
        figure = self._kind.figure(usage)
        if figure is None and self._is_first_answer:
            self._doubt()
        self._is_first_answer = False
        return figure if self._kind.is_stock else self._counter.growth(figure, usage.at)

    async def capacity(self) -> float | None:
        usage = await self._groups.usage() if self._kind.has_capacity else None
        return usage.memory_limit if usage and usage.working_set is not None else None

    def _doubt(self) -> None:
        message = (
            f"The meter '{self._meter.name}' has no readings: the runtime does not account for the "
            f"{self._kind.controller} of '{self._meter.host}', which has no control group of its own for that. "
            f"Use `{self._kind.alternative}`, which measures its processes."
        )
        self._recorder.add_diagnostic("doubt", "meter-unread", message)
