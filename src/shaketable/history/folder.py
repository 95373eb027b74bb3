"""The run folder: making it, appending to its history, and reading a history that may be torn."""

import codecs
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec

from shaketable.history.events import FORMAT, AnyEvent, Call, Event, Remark, RobustnessStarted, RunStarted, Step
from shaketable.history.forecasts import ForecastEvent
from shaketable.history.stress import Reading, StressEvent
from shaketable.system.errors import input_error

HISTORY = "history.jsonl"
_PRODUCTS = (HISTORY, "summary.json", "report.html", "junit.xml", "services")
_LONGEST_LINE = 16 * 2**20
_MOST_UNWRITTEN = 10_000
_AnyEvent = AnyEvent | StressEvent | ForecastEvent
_encode = msgspec.json.Encoder(enc_hook=repr).encode
_decode = msgspec.json.Decoder(_AnyEvent).decode


def make_folder(out: Path | None, name: str) -> Path:
    """A folder with an empty history. It never takes over the results of another run."""
    if out is None:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:40] or "run"
        out = Path("shaketable-runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    try:
        for product in _PRODUCTS:
            if (out / product).exists():
                raise input_error(f"It already holds {product}.", "Give --out a new folder.", file=out)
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
    return path.parent if path.name == HISTORY else path


def run_folders(paths: Iterable[Path]) -> list[Path]:
    """A folder that holds runs stands for them all."""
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
    """Appends each event at once. After a write fails, it keeps the important ones in memory."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / HISTORY).open("ab", buffering=0)
        self.error: OSError | None = None
        self.unwritten: list[Event] = []

    def append(self, event: Event) -> None:
        if self.error is None:
            try:
                line = _line(event)
                while line:
                    line = line[self._file.write(line) :]
                return
            except OSError as error:
                self.error = error
        if not isinstance(event, Call | Step | Reading) and len(self.unwritten) < _MOST_UNWRITTEN:
            self.unwritten.append(event)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def _line(event: Event) -> bytes:
    try:
        return _encode(event) + b"\n"
    except UnicodeEncodeError:  # A lone surrogate, which JSON can carry only as an escape.
        return json.dumps(msgspec.to_builtins(event, enc_hook=repr)).encode() + b"\n"


def _event(line: str) -> Event:
    try:
        event: Event = _decode(line)
    except msgspec.DecodeError:
        event = msgspec.convert(json.loads(line), _AnyEvent)
    return event


class History:
    """The events of a run, streamed from its folder each time they are iterated."""

    def __init__(self, folder: Path, unwritten: list[Event] | None = None) -> None:
        self.path = folder / HISTORY
        self._unwritten = unwritten or []

    def __iter__(self) -> Iterator[Event]:
        yield from self._written()
        yield from self._unwritten

    def header(self) -> RunStarted:
        first = next(iter(self), None)
        if not isinstance(first, RunStarted):
            raise input_error(
                "It does not begin with a run-started event, so there is nothing to report.",
                "Give the folder of a run that got under way.",
                file=self.path,
                line=1,
            )
        return first

    def first_method(self) -> str:
        """For a replay, the method whose findings it repeats."""
        if (method := self.header().method) != "replay":
            return method
        return "robustness" if any(isinstance(each, RobustnessStarted) for each in islice(self, 10)) else "walk"

    def _open(self) -> IO[str]:
        try:
            with self.path.open("rb") as file:
                wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            return self.path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace")
        except OSError as error:
            raise input_error(
                f"Cannot read it: {error.strerror}.", "Give the folder that a run wrote.", file=self.path
            ) from None

    def _written(self) -> Iterator[Event]:
        now = 0.0
        damaged: list[str] = []
        with self._open() as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
                if number == 1:
                    self._check_format(line)
                try:
                    event = _event(line)
                except (ValueError, RecursionError, msgspec.ValidationError):
                    # A last line with no end is where the run was cut off, not damage.
                    if line.endswith("\n") and line.strip() and len(damaged) < 5:
                        damaged.append(str(number))
                    continue
                now = event.t
                yield event
        if damaged:
            message = f"The history is damaged at line {', '.join(damaged)}, so the figures may be wrong."
            yield Remark(now, "doubt", "damaged-history", message)

    def _check_format(self, line: str) -> None:
        found = re.search(r'"format":\s*(\d{1,9})', line[:200])
        if found and int(found[1]) > FORMAT:
            raise input_error(
                f"It has format {found[1]}, and this release reads up to format {FORMAT}.",
                "Upgrade Shaketable.",
                file=self.path,
                line=1,
            )
