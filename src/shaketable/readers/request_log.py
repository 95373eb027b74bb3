"""A log of real requests, to replay at its own pace or to follow as it grows. It is streamed, never held."""

import gzip
import heapq
import io
import itertools
import os
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from shaketable.readers.request_lines import parse_line
from shaketable.system.campaign import Request
from shaketable.system.errors import input_error
from shaketable.system.text import decode, unreadable, wide_encoding
from shaketable.system.units import plural, show_duration

LARGEST_BYTES = 256 * 2**20
LONGEST_LINE = 2**20
# A server logs a request when it ends, so lines are a little out of order.
_REORDER_LINES = 2000
_POLL_BYTES = 2**16


@dataclass
class RequestLog:
    path: Path
    speed: float
    live: bool
    methods: Collection[str]
    parameters: Collection[str]
    is_http: bool
    length_s: float = 0.0
    skipped: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    _whole_seconds: bool = True

    def survey(self) -> None:
        """Read it all once, so that a bad line is refused before anything is touched."""
        if self.live:
            self.follow().close()
            return
        for time_s, request in self.requests():
            self.counts[request.method or "call"] += 1
            self.length_s = time_s
        if not self.counts:
            raise input_error("It holds no request to replay.", "Check the file, and `methods`.", file=self.path)

    def requests(self) -> Iterator[tuple[float, Request]]:
        origin = None
        for time_s, group in itertools.groupby(self._in_order(), key=lambda pair: pair[0]):
            origin = time_s if origin is None else origin
            together = [request for _, request in group]
            # A log that counts in whole seconds does not mean that a second's requests came at once.
            step_s = 1 / len(together) if self._whole_seconds else 0
            for index, request in enumerate(together):
                yield (time_s - origin + index * step_s) / self.speed, request

    def follow(self) -> "_Follower":
        return _Follower(self)

    def wants(self, request: Request) -> bool:
        """Raises ValueError if the request does not fit the operation."""
        if request.path is not None and not self.is_http:
            raise ValueError("it is an HTTP request, and the operation is not")
        for name in request.arguments:
            if name not in self.parameters:
                raise ValueError(f"the operation has no parameter '{name}'")
        return not self.methods or request.method in self.methods

    def __str__(self) -> str:
        if self.live:
            return f"following {self.path.name}"
        kinds = ", ".join(f"{count:,} {method}" for method, count in self.counts.most_common(8))
        pace = "" if self.speed == 1 else f" at {self.speed:g} times its pace"
        skipped = f", skipping {plural(self.skipped, 'line')} with no request" if self.skipped else ""
        return f"replaying {self.path.name}{pace} ({kinds} in {show_duration(self.length_s)}{skipped})"

    def _in_order(self) -> Iterator[tuple[float, Request]]:
        waiting: list[tuple[float, int, Request]] = []
        latest = float("-inf")
        for entry in itertools.chain(self._entries(), [None]):
            if entry:
                heapq.heappush(waiting, entry)
            while len(waiting) > (_REORDER_LINES if entry else 0):
                time_s, _, request = heapq.heappop(waiting)
                latest = max(latest, time_s)
                yield latest, request

    def _entries(self) -> Iterator[tuple[float, int, Request]]:
        self.skipped = 0
        for number, line in self._lines():
            try:
                logged = parse_line(line)
                wanted = logged.request is not None and self.wants(logged.request)
            except ValueError as error:
                raise input_error(
                    f"Cannot replay this line: {error}.", "Mend or remove it.", file=self.path, line=number
                ) from None
            self.skipped += logged.request is None
            self._whole_seconds &= logged.time_s.is_integer()
            if logged.request and wanted:
                yield logged.time_s, number, logged.request

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self._open() as raw:
                size = LARGEST_BYTES if self.path.stat().st_size > LARGEST_BYTES else 0
                encoding = wide_encoding(raw.read(4))
                raw.seek(0)
                text = io.TextIOWrapper(raw, encoding=encoding or "latin-1", errors="replace")
                for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), start=1):
                    size += len(line)
                    if len(line) > LONGEST_LINE or size > LARGEST_BYTES:
                        cause = "It is past the limit of 1 MiB a line or 256 MiB in all."
                        raise input_error(cause, "Replay a part of it.", file=self.path, line=number)
                    line = (line if encoding else decode(line.encode("latin-1"))).strip("\ufeff\x1a \t\n")
                    if line and not line.startswith("#"):
                        yield number, line
        except OSError as error:
            raise unreadable(self.path, error) from None
        except (EOFError, zlib.error):
            raise input_error("The gzip file is cut short or damaged.", "Copy it again.", file=self.path) from None

    def _open(self) -> IO[bytes]:
        with self.path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        return io.BufferedReader(gzip.GzipFile(self.path)) if zipped else self.path.open("rb")


class _Follower:
    """Starts at the end, and goes on through rotation and truncation."""

    def __init__(self, log: RequestLog) -> None:
        self._log = log
        self._partial = b""
        self.unreadable = 0
        try:
            self._file = log.path.open("rb", buffering=0)
            self._file.seek(0, os.SEEK_END)
        except OSError as error:
            raise unreadable(log.path, error) from None

    def poll(self) -> list[Request]:
        data = self._file.read(_POLL_BYTES)
        if not data:
            self._look_for_a_new_file()
            return []
        *lines, self._partial = (self._partial[-LONGEST_LINE:] + data).split(b"\n")
        return [request for line in lines if line.strip() and (request := self._request(decode(line).strip()))]

    def close(self) -> None:
        self._file.close()

    def _request(self, line: str) -> Request | None:
        try:
            logged = parse_line(line, timed=False)
            if logged.request:
                return logged.request if not logged.ours and self._log.wants(logged.request) else None
        except ValueError:
            pass
        self.unreadable += 1
        return None

    def _look_for_a_new_file(self) -> None:
        try:
            named = self._log.path.stat()
            if os.path.samestat(named, os.fstat(self._file.fileno())) and named.st_size >= self._file.tell():
                return
            fresh = self._log.path.open("rb", buffering=0)
        except OSError:
            return  # Rotated away, and not yet made again.
        self._file.close()
        self._file, self._partial = fresh, b""
