"""Meters of a tree of processes: that of a service, or that of a test case's command."""

from __future__ import annotations

import resource
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from shaketable.config.fields import Name
from shaketable.config.meter_reading import MeterContext
from shaketable.core.description.hosts import LOCAL
from shaketable.core.description.meters import MeterSpec
from shaketable.core.errors import nearest
from shaketable.core.kinds.meter import Meter
from shaketable.core.registry import all_kinds
from shaketable.meters.machine import memory
from shaketable.meters.reader import BuiltInMeter, Counter, MeterReader
from shaketable.meters.usage import Usage

if TYPE_CHECKING:
    from shaketable.core.description.campaign import Campaign
    from shaketable.meters.service_usage import ServiceUsage
    from shaketable.meters.sources import MeterSources

# CPU readings scatter by about this many cores, however low the setpoint is.
_CPU_NOISE = 0.02
_WIDEST_CPU_TOLERANCE = 0.2


class ProcessMeter(BuiltInMeter):
    """A kind of meter whose key names a service, or an operation that is a command."""

    options: ClassVar[Any] = Name
    subject_hint = "NAME"
    # The field of `Usage` that it reads.
    field: ClassVar[str]
    # The field of `Usage` that the resource monitor must watch to end a command at this meter's limit, if it can.
    limited_field: ClassVar[str | None] = None

    def describe(self, meter: MeterSpec, subject: str, context: MeterContext) -> MeterSpec:
        error, operations = context.calls.document.error, context.system.operations
        if subject in context.services:
            host = one_host(meter.host, context.services[subject].hosts, subject, context)
            return replace(meter, service=subject, host=host)
        commands = [name for name, each in operations.items() if each.call_spec.action.command]
        if subject not in commands:
            cause = f"'{subject}' is neither a service nor an operation that is a command."
            raise error((*context.where, self.name), cause, nearest(subject, [*context.services, *commands]))
        one_host(meter.host, (), subject, context)
        if operations[subject].call_spec.host not in (None, LOCAL):
            remedy = "Run it on this machine, or have it print its own use and read that with `output`."
            raise error(context.where, "The processes of a command on another host cannot be metered.", remedy)
        return replace(meter, operation=subject, leak=False, needs_cases=True, measures_command=True)

    def likely_subjects(self, campaign: Campaign) -> list[str]:
        return list(campaign.services or campaign.system.operations)

    def open(self, meter: MeterSpec, sources: MeterSources) -> MeterReader:
        if meter.service:
            return _ServiceReader(self, sources.service_usage(meter.service, meter.host))
        return CommandUsageReader(self)

    async def read_service(self, service: ServiceUsage, counter: Counter) -> float | None:
        raise NotImplementedError

    def read_command(self, usage: Usage) -> float | None:
        """Return the reading for a command that has ended. Its stocks are their peaks, and `at` is how long it took."""
        raise NotImplementedError

    async def service_capacity(self, service: ServiceUsage) -> float | None:
        return self.command_capacity()

    def command_capacity(self) -> float | None:
        return None

    def new_counter(self) -> Counter:
        return Counter()


def one_host(host: str | None, hosts: tuple[str, ...], subject: str, context: MeterContext) -> str | None:
    """Return the host to read on, given the meter's `host` and the hosts that its subject runs on."""
    if host is None and len(hosts) <= 1:
        return next(iter(hosts), None)
    if host in hosts:
        return host
    remedy = f"Give it a `host` among: {', '.join(hosts)}." if hosts else "Remove `host`."
    raise context.calls.document.error(context.where, f"The meter does not name one host of '{subject}'.", remedy)


class _HeldResourceMeter(ProcessMeter):
    """Something that processes hold, and so can leak and run out of."""

    is_stock = True
    can_leak = True
    has_capacity = True

    async def read_service(self, service: ServiceUsage, counter: Counter) -> float | None:
        usage = await service.usage(reset_peak=self.field == "peak_rss", with_pss=self.field == "pss")
        return getattr(usage, self.field) if usage else None

    def read_command(self, usage: Usage) -> float | None:
        return getattr(usage, self.field) or None  # Zero means that it ended before it was seen.


class _MemoryMeter(_HeldResourceMeter):
    """A measure of memory. Its capacity is the memory of the host."""

    unit = "bytes"

    async def service_capacity(self, service: ServiceUsage) -> float | None:
        host_memory = await service.memory()
        return host_memory.total if host_memory else None

    def command_capacity(self) -> float | None:
        return memory().total


class RssMeter(_MemoryMeter):
    """The resident memory of this service, or of this operation's command."""

    field = limited_field = "rss"


class PeakRssMeter(_MemoryMeter):
    """The highest resident memory since the last reading, of this service or of this operation's command."""

    is_stock = False
    field = "peak_rss"
    limited_field = "rss"


class PssMeter(_MemoryMeter):
    """The memory of this service or command, with each shared page divided among the processes that share it."""

    field = limited_field = "pss"


class OpenFilesMeter(_HeldResourceMeter):
    """The number of files and sockets that this service, or this operation's command, has open."""

    unit = "count"
    field = limited_field = "open_files"

    async def service_capacity(self, service: ServiceUsage) -> float | None:
        usage = await service.usage()
        return usage.file_limit if usage else None

    def command_capacity(self) -> float | None:
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class ThreadsMeter(_HeldResourceMeter):
    """The number of threads of this service, or of this operation's command."""

    unit = "count"
    field = limited_field = "threads"

    def command_capacity(self) -> float | None:
        limits = [resource.getrlimit(resource.RLIMIT_NPROC)[0]]
        with suppress(OSError, ValueError):
            limits += [int(Path(f"/proc/sys/kernel/{name}").read_text()) for name in ("threads-max", "pid_max")]
        return min((limit for limit in limits if limit > 0), default=None)


class _ConsumedResourceMeter(ProcessMeter):
    """Something of which the kernel keeps a running total for each process."""

    tolerance = 0.05

    async def read_service(self, service: ServiceUsage, counter: Counter) -> float | None:
        usage = await service.usage()
        if usage is None:
            return counter.growth(None)
        return counter.growth(getattr(usage, self.field), usage.at)

    def read_command(self, usage: Usage) -> float | None:
        return (getattr(usage, self.field) or 0) / usage.at


class CpuMeter(_ConsumedResourceMeter):
    """The CPU that this service, or this operation's command, uses. 100% is one core."""

    unit = "cpu"
    field = "cpu_s"

    def tolerance_at(self, setpoint: float) -> float:
        return cpu_tolerance_at(setpoint, self.tolerance)


def cpu_tolerance_at(setpoint: float, least: float) -> float:
    return min(_WIDEST_CPU_TOLERANCE, max(least, _CPU_NOISE / setpoint))


class CpuTimeMeter(_ConsumedResourceMeter):
    """The CPU time that this service, or this operation's command, has used since the last reading."""

    unit = "seconds"
    field = "cpu_s"

    def read_command(self, usage: Usage) -> float | None:
        return usage.cpu_s

    def new_counter(self) -> Counter:
        return Counter(per_second=False)


class DiskIoMeter(_ConsumedResourceMeter):
    """The bytes per second that this service, or this operation's command, reads from and writes to disks."""

    unit = "bytes/s"
    field = "io_bytes"


def leak_meters(services: Iterable[str]) -> list[MeterSpec]:
    """Describe a meter for each thing that each service could leak. They are used when a campaign has no meters."""
    kinds, meters = all_kinds(Meter, with_plugins=False), []
    for service in services:
        for kind in (kinds["rss"], kinds["open_files"], kinds["threads"]):
            what = kind.name.replace("_", " ")
            about = f"{what} of {service}"
            meters.append(MeterSpec(f"{service} {what}", kind, kind.unit, about, service=service, leak=True))
    return meters


class _ServiceReader(MeterReader):
    """Reads the processes of a service."""

    def __init__(self, kind: ProcessMeter, service: ServiceUsage) -> None:
        self._kind, self._service, self._counter = kind, service, kind.new_counter()

    async def read(self) -> float | None:
        return await self._kind.read_service(self._service, self._counter)

    async def capacity(self) -> float | None:
        return await self._kind.service_capacity(self._service)


class CommandUsageReader(MeterReader):
    """Reads what the command of the last test case used. `usage` is set when a case ends, and is read once."""

    def __init__(self, kind: ProcessMeter) -> None:
        self.kind = kind
        self.usage: Usage | None = None

    async def read(self) -> float | None:
        usage, self.usage = self.usage, None
        return self.kind.read_command(usage) if usage else None

    async def capacity(self) -> float | None:
        return self.kind.command_capacity()
