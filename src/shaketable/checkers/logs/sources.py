"""Reads what a service has logged since the last look, from a file or from systemd's journal."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import SEEK_END
from pathlib import Path, PurePath

from shaketable.core.description.services import Service
from shaketable.engine.replicas.logs import seconds_since_1970
from shaketable.engine.replicas.watching import ReplicaWatcher
from shaketable.engine.runner import Runner
from shaketable.engine.service_instance import JournalOfUnit

_MOST_BYTES = 32 * 1024  # Of one read. The newest are kept, because a service's last words say the most.
_MOST_ENTRIES = 200
_COMMAND_S = 2.0
# A container's log is fetched some seconds late. A stamp that is further off shows that its node has another clock.
_OLDEST_STAMP_S = 30.0
# It prints the first and the last offset, and then the bytes between them. A file that has shrunk was rotated.
_NEW_BYTES = f"""[ -f "$1" ] && [ -r "$1" ] || {{ echo "$1 is not a file that can be read" >&2; exit 1; }}
size=$(stat -L -c %s -- "$1") || exit 1
from=${{2:-$size}}
[ "$from" -le "$size" ] || from=0
[ $((size - from)) -le {_MOST_BYTES} ] || from=$((size - {_MOST_BYTES}))
echo "$from $size"
[ "$from" -eq "$size" ] || tail -c +$((from + 1)) -- "$1" | head -c $((size - from))"""


@dataclass
class NewLines:
    """Whole lines with their times on the run's clock, and whether others before them were skipped."""

    lines: list[tuple[float, str]] = field(default_factory=list)
    has_gap: bool = False


class LogSource(ABC):
    """The log of one service on one host. The first read only finds the log's end."""

    runs_a_command = True

    def __init__(self, runner: Runner, service: Service, host: str | None) -> None:
        self._runner, self.service, self.host = runner, service, host
        self.was_read = False
        self.complaint = ""  # Why the latest read that the host answered has failed.

    @abstractmethod
    async def read(self) -> NewLines:
        """The lines since the last read. There are none if the log cannot be read now."""

    async def read_to_the_end(self) -> NewLines:
        return await self.read()

    async def _output_of(self, command: Sequence[str]) -> str | None:
        fleet = self._runner.fleet
        remote = fleet.remotes.get(self.host or "")
        if remote and not remote.is_connected:
            return None  # An undo would have to wait for an attempt to connect that began here.
        try:
            done = await fleet.host(self.host).run(command, timeout_s=_COMMAND_S)
        except OSError:
            return None
        if done.status != 0:
            self.complaint = done.stderr.strip() if done.status else self.complaint
            return None
        self.was_read = True
        return done.stdout


class _FileLog(LogSource, ABC):
    """A file that grows. Only whole lines are returned, because a part of a secret would not be masked."""

    _offset: int | None = None
    _unfinished: str | None = ""  # The start of the line at the offset. None if that start was skipped.

    def _new_lines(self, start: int, end: int, text: str) -> NewLines:
        has_gap = self._offset is not None and start > self._offset
        if start != self._offset:
            self._unfinished = None if has_gap else ""
        self._offset = end
        *lines, rest = ((self._unfinished or "") + text).split("\n")
        if self._unfinished is None and not lines:
            return NewLines([], has_gap)
        whole = lines[1:] if self._unfinished is None else lines
        self._unfinished = rest if len(rest) <= _MOST_BYTES else None
        now = self._runner.recorder.now()
        return NewLines([(now, line) for line in whole], has_gap)


class _HostFile(_FileLog):
    """A file of the service's host. A command reads it even on this machine, since a fault may make its disk hang."""

    def __init__(self, runner: Runner, service: Service, host: str | None, path: str) -> None:
        super().__init__(runner, service, host)
        self._path = path
        disk = service.disk.folder.text(runner.fleet.values(host)) if service.disk else None
        self._is_on_its_disk = disk is not None and PurePath(path).is_relative_to(service.directory.absolute() / disk)

    async def read(self) -> NewLines:
        if self._is_on_its_disk and self._runner.faults.in_place:
            return NewLines()  # An open file would keep a fault or its undo from unmounting the disk.
        offset = "" if self._offset is None else str(self._offset)
        output = await self._output_of(["sh", "-c", _NEW_BYTES, "-", self._path, offset])
        if output is None:
            if self.complaint and self._offset is None:
                self._offset = 0  # If the file appears later, all of it is new.
            return NewLines()
        offsets, _, text = output.partition("\n")
        try:
            start, end = map(int, offsets.split())
        except ValueError:
            return NewLines()
        return self._new_lines(start, end, text)


class _SavedFile(_FileLog):
    """A file of the run folder, into which the run already copies the service's output."""

    runs_a_command = False

    def __init__(self, runner: Runner, service: Service, host: str | None, path: Path) -> None:
        super().__init__(runner, service, host)
        self._path = path

    async def read(self) -> NewLines:
        try:
            with self._path.open("rb") as file:
                size = file.seek(0, SEEK_END)
                start = file.seek(size if self._offset is None else max(self._offset, size - _MOST_BYTES))
                data = file.read(_MOST_BYTES)
        except OSError:
            self._offset = self._offset or 0
            return NewLines()
        return self._new_lines(start, start + len(data), data.decode(errors="replace"))


class _ReplicaFile(_SavedFile):
    """The saved log of a container or a pod. Its runtime has stamped each line."""

    def __init__(self, runner: Runner, service: Service, host: str, watcher: ReplicaWatcher) -> None:
        super().__init__(runner, service, host, watcher.log_path)
        self._watcher = watcher

    async def read(self) -> NewLines:
        new, stamped = await super().read(), []
        for read_at, line in new.lines:
            if logged_at := seconds_since_1970(line):  # The other lines are Shaketable's own remarks.
                age_s = time.time() - logged_at
                at = read_at - age_s if 0 <= age_s <= _OLDEST_STAMP_S else read_at
                stamped.append((round(at, 6), line.partition(" ")[2]))
        return NewLines(stamped, new.has_gap)

    async def read_to_the_end(self) -> NewLines:
        await self._watcher.save_log_so_far()
        return await self.read()


class Journal(LogSource):
    """The entries of a systemd unit."""

    def __init__(self, runner: Runner, service: Service, host: str | None, unit: JournalOfUnit) -> None:
        super().__init__(runner, service, host)
        self._unit = unit
        self._cursor: str | None = None

    async def read(self) -> NewLines:
        is_first = not self.was_read
        unit = f"{'--user-unit' if self._unit.is_of_user else '--unit'}={self._unit.name}"
        command = ["journalctl", unit, "--quiet", "--no-pager", "--output=cat", "--show-cursor"]
        command.append(f"--lines={1 if is_first else _MOST_ENTRIES}")
        if self._cursor:
            command.append(f"--after-cursor={self._cursor}")
        text, found, cursor = (await self._output_of(command) or "").rpartition("-- cursor: ")
        if not found:
            return NewLines()
        self._cursor, now = cursor.strip(), self._runner.recorder.now()
        lines = [] if is_first else text.splitlines()
        return NewLines([(now, line) for line in lines[-_MOST_ENTRIES:]], has_gap=len(lines) >= _MOST_ENTRIES)


def log_sources(runner: Runner) -> Iterator[LogSource]:
    """A source for each service on each of its hosts, where its log is known. The services must have started."""
    for name, service in runner.campaign.services.items():
        hosts: Sequence[str | None] = service.hosts or [None]
        for host in hosts:
            watcher = runner.services.replicas.watchers.get((name, host or ""))
            place = runner.services.log_place(name, host)
            if host and watcher:
                yield _ReplicaFile(runner, service, host, watcher)
            elif service.log:
                path = service.directory.absolute() / service.log.text(runner.fleet.values(host))
                yield _HostFile(runner, service, host, str(path))
            elif isinstance(place, JournalOfUnit):
                yield Journal(runner, service, host, place)
            elif place and host:
                yield _HostFile(runner, service, host, str(place))
            elif place:
                yield _SavedFile(runner, service, host, place)
