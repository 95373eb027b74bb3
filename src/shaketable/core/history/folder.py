"""Creates the run folder, appends to its history, and reads a history that may be cut off or damaged."""

import asyncio
import json
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec

from shaketable.core.errors import input_error
from shaketable.core.history.events import FORMAT, AnyEvent, Call, DiagnosticRecorded, Event, RunStarted
from shaketable.core.kinds.checker import Checker
from shaketable.core.kinds.method import Method
from shaketable.core.registry import all_kinds
from shaketable.core.text import NARROW_ENCODINGS, stream_encoding

HISTORY = "history.jsonl"
_PRODUCTS = (HISTORY, "summary.json", "report.html", "junit.xml", "services")
_LONGEST_LINE = 16 * 2**20
_MOST_UNWRITTEN = 10_000
_CALLS_WAIT_S = 0.01
_BLOCK = 2**16
_encoder = msgspec.json.Encoder(enc_hook=repr)


@cache
def _decoder() -> msgspec.json.Decoder[Any]:
    """Decodes the core's events and those of the built-in methods and checkers. Plug-ins have none of their own."""
    any_event: Any = AnyEvent
    for contract in (Method, Checker):
        for kind in all_kinds(contract, with_plugins=False).values():
            if kind.event_types() is not None:
                any_event |= kind.event_types()
    return msgspec.json.Decoder(any_event)


def new_folder(out: Path | None, name: str) -> Path:
    """The path for a run's results, which is not created yet. Raises InputError if it holds those of another run."""
    if out is None:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:40] or "run"
        return Path("shaketable-runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    for product in _PRODUCTS:
        if os.path.exists(out / product):  # noqa: PTH110 - Path.exists raises for a folder that cannot be read.
            raise input_error(f"It already holds {product}.", "Give --out a new folder.", file=out)
    return out


def make_folder(out: Path | None, name: str) -> Path:
    """Create a run folder with an empty history. Raises InputError if it would overwrite the results of another run."""
    out = new_folder(out, name)
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / HISTORY).touch(exist_ok=False)
    except OSError as error:
        raise input_error(
            f"Cannot make the run folder: {error.strerror}.",
            "Give --out a folder you can write to.",
            file=out,
        ) from None
    return out


def run_folder(path: Path) -> Path:
    """The run folder, given either itself or its history file."""
    return path.parent if path.name == HISTORY else path


def run_folders(paths: Iterable[Path]) -> list[Path]:
    """The run folders at these paths. A folder that contains run folders stands for all of them."""
    folders = []
    for folder in map(run_folder, paths):
        inside = [] if (folder / HISTORY).exists() else sorted(folder.glob(f"*/{HISTORY}"))
        folders += [each.parent for each in inside if each.stat().st_size] or [folder]
    return folders


def write_whole(path: Path, text: str) -> None:
    """Replace a file all at once, so that a full disk leaves the old one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class HistoryWriter:
    """Appends each event at once, except that calls on an event loop wait 10 ms to share a write.

    After a write fails, it keeps the important events in memory.
    """

    def __init__(self, folder: Path) -> None:
        self._file = (folder / HISTORY).open("ab", buffering=0)
        self._lock = threading.Lock()  # A script records its steps from a thread of its own.
        self._calls: list[Event] = []
        self._is_write_due = False
        self.error: OSError | None = None
        self.unwritten: list[Event] = []
        self.header: RunStarted | None = None

    def append(self, event: Event) -> None:
        if type(event) is Call:
            self._calls.append(event)
            if not self._is_write_due:
                self._write_soon()
            return
        self._write(_line(event))
        if isinstance(event, RunStarted):
            self.header = event
        if self.error and not event.is_frequent and len(self.unwritten) < _MOST_UNWRITTEN:
            self.unwritten.append(event)

    def close(self) -> None:
        self._write()
        with suppress(OSError):
            self._file.close()

    def _write_soon(self) -> None:
        try:
            asyncio.get_running_loop().call_later(_CALLS_WAIT_S, self._write)
            self._is_write_due = True
        except RuntimeError:
            self._write()

    def _write(self, data: bytes = b"") -> None:
        """The calls that wait go first, so the file keeps the order of events."""
        with self._lock:
            self._is_write_due = False
            if calls := self._calls[:]:
                del self._calls[: len(calls)]
                data = _lines(calls) + data
            try:
                while data and self.error is None:
                    data = data[self._file.write(data) :]
            except OSError as error:
                self.error = error


def _lines(events: list[Event]) -> bytes:
    try:
        return _encoder.encode_lines(events)
    except UnicodeEncodeError:
        return b"".join(map(_line, events))


def _line(event: Event) -> bytes:
    """Encode one event as a line of JSON."""
    try:
        return _encoder.encode(event) + b"\n"
    except UnicodeEncodeError:  # A lone surrogate, which JSON can carry only as an escape.
        return json.dumps(msgspec.to_builtins(event, enc_hook=repr)).encode() + b"\n"


def _event(line: str) -> Event:
    """Decode one line. Python's own parser is the fallback, because it accepts lone surrogates."""
    try:
        event: Event = _decoder().decode(line)
    except msgspec.DecodeError:
        event = msgspec.convert(json.loads(line), _decoder().type)
    return event


def _events(block: str, whole_lines: int, first_number: int, damaged: list[int]) -> list[Event]:
    """Decode a block of whole lines, and append the numbers of the first few damaged ones to `damaged`.

    The whole block is tried first, because that is much faster than one line at a time.
    """
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        events: list[Event] = list(_decoder().decode_lines(block))
        if len(events) == whole_lines:
            return events
    events, lines = [], block.split("\n")
    for index, line in enumerate(lines):
        try:
            events.append(_event(line))
        except (ValueError, RecursionError, msgspec.ValidationError):
            # A last line with no end is where the run was cut off, not damage.
            if index < len(lines) - 1 and line.strip() and len(damaged) < 5:
                damaged.append(first_number + index)
    return events


class History:
    """The events of a run, streamed from its folder each time they are iterated."""

    def __init__(self, folder: Path, unwritten: list[Event] | None = None) -> None:
        self.path = folder / HISTORY
        self._unwritten = unwritten or []

    def __iter__(self) -> Iterator[Event]:
        return chain(chain.from_iterable(self._written()), self._unwritten)

    def header(self) -> RunStarted:
        """The first event. Raises InputError if the history does not start with one."""
        first = next(iter(self), None)
        if not isinstance(first, RunStarted):
            raise input_error(
                "It does not begin with a run-started event, so there is nothing to report.",
                "Give the folder of a run that got under way.",
                file=self.path,
                line=1,
            )
        return first

    def _open(self) -> IO[str]:
        try:
            with self.path.open("rb") as file:
                encoding = stream_encoding(file)
            # We write UTF-8, so a damaged start must not pass for a legacy encoding.
            return self.path.open(encoding="utf-8-sig" if encoding in NARROW_ENCODINGS else encoding, errors="replace")
        except OSError as error:
            raise input_error(
                f"Cannot read it: {error.strerror}.", "Give the folder that a run wrote.", file=self.path
            ) from None

    def _written(self) -> Iterator[list[Event]]:
        """Yield the events of the file in blocks, followed by a doubt if any line was damaged."""
        now, number = 0.0, 1
        damaged: list[int] = []
        with self._open() as file:
            block = file.readline(_LONGEST_LINE)
            self._check_format(block)
            while block:
                whole_lines = block.count("\n")
                if events := _events(block, whole_lines, number, damaged):
                    now = events[-1].t
                    yield events
                number += whole_lines
                block = file.read(_BLOCK) + file.readline(_LONGEST_LINE)
        if damaged:
            message = f"The history is damaged at line {', '.join(map(str, damaged))}, so the figures may be wrong."
            yield [DiagnosticRecorded(now, "doubt", "damaged-history", message)]

    def _check_format(self, line: str) -> None:
        found = re.search(r'"format":\s*(\d{1,9})', line[:200])
        if found and int(found[1]) > FORMAT:
            raise input_error(
                f"It has format {found[1]}, and this release reads up to format {FORMAT}.",
                "Upgrade Shaketable.",
                file=self.path,
                line=1,
            )


class DeletedHistory(History):
    """Stands in for a history whose folder was deleted during the run. It has nothing but the doubt that says so."""

    def __init__(self, folder: Path, header: RunStarted) -> None:
        message = f"The run folder {folder} was deleted during the run, so its results are lost."
        super().__init__(folder, [header, DiagnosticRecorded(0.0, "doubt", "history-lost", message)])

    def _written(self) -> Iterator[list[Event]]:
        return iter(())
