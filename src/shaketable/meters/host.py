"""Meters of a host: the space that is used in a file system, and the traffic of a network interface."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from shaketable.config.fields import Text
from shaketable.config.meter_reading import MeterContext
from shaketable.core.description.hosts import Host
from shaketable.core.description.meters import MeterSpec
from shaketable.core.quantities import show_quantity
from shaketable.meters.machine import Capacity
from shaketable.meters.reader import READ_TIMEOUT_S, BuiltInMeter, Counter, MeterReader

if TYPE_CHECKING:
    from shaketable.meters.sources import MeterSources

# The load stops when a file system has less free space than both of these.
_LEAST_FREE_SHARE = 0.03
_LEAST_FREE_BYTES = 2**30


class _HostMeter(BuiltInMeter):
    """A kind of meter whose key names something on a host, and may have placeholders."""

    options: ClassVar[Any] = Text

    def describe(self, meter: MeterSpec, subject: str, context: MeterContext) -> MeterSpec:
        template = context.calls.names.template(subject, (*context.where, self.name))
        return replace(meter, about=f"{self.name} of {template}", options=template)

    def open(self, meter: MeterSpec, sources: "MeterSources") -> MeterReader:
        fleet = sources.runner.fleet
        return self._open_on(fleet.host(meter.host), meter.options.text(fleet.values(meter.host)))

    def _open_on(self, host: Host, subject: str) -> MeterReader:
        raise NotImplementedError


class DiskMeter(_HostMeter):
    """The space used in the file system that holds this path."""

    unit = "bytes"
    is_stock = True
    has_capacity = True
    subject_hint = "PATH"

    def describe(self, meter: MeterSpec, subject: str, context: MeterContext) -> MeterSpec:
        path = subject if subject.startswith(("/", "{{")) else f"{context.calls.directory(context.where)}/{subject}"
        return super().describe(meter, path, context)

    def _open_on(self, host: Host, subject: str) -> MeterReader:
        return _DiskReader(host, subject)


class NetworkMeter(_HostMeter):
    """The traffic of this network interface, in both directions together."""

    unit = "bytes/s"
    tolerance = 0.05
    subject_hint = "INTERFACE"

    def _open_on(self, host: Host, subject: str) -> MeterReader:
        return _NetworkReader(host, subject)


class _DiskReader(MeterReader):
    """Reads a file system with `stat`. Its capacity leaves out the blocks that are reserved for root."""

    def __init__(self, host: Host, path: str) -> None:
        self._host, self._path = host, path
        self._space: Capacity | None = None

    async def read(self) -> float | None:
        numbers = (await _output(self._host, "stat", "-f", "-c", "%S %b %f %a", "--", self._path)).split()
        if len(numbers) != 4:
            return None
        block_bytes, total, free, available = map(int, numbers)
        self._space = Capacity((total - free + available) * block_bytes, available * block_bytes)
        return (total - free) * block_bytes

    async def capacity(self) -> float | None:
        await self.read()
        return self._space.total if self._space else None

    def danger(self) -> str | None:
        if self._space and self._space.free < min(_LEAST_FREE_SHARE * self._space.total, _LEAST_FREE_BYTES):
            return f"{self._path} had only {show_quantity(self._space.free, 'bytes')} left"
        return None


class _NetworkReader(MeterReader):
    """Reads an interface's counters from /proc/net/dev."""

    def __init__(self, host: Host, interface: str) -> None:
        self._host, self._interface, self._counter = host, interface, Counter()

    async def read(self) -> float | None:
        return self._counter.growth(await self._total_bytes())

    async def _total_bytes(self) -> int | None:
        for line in (await _output(self._host, "cat", "/proc/net/dev")).splitlines():
            row = line.replace(":", " ").split()
            if row[0] == self._interface:
                received, sent = int(row[1]), int(row[9])
                # Loopback receives all that it sends, and that counts once.
                return sent if self._interface == "lo" else sent + received
        return None


async def _output(host: Host, *words: str) -> str:
    """Return what a command prints, or nothing if it fails."""
    try:
        done = await host.run(words, timeout_s=READ_TIMEOUT_S)
    except OSError:
        return ""
    return done.stdout if done.status == 0 else ""
