"""The function `shaketable.verify`, and the work that it shares with the command `verify`."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

from shaketable._version import __version__
from shaketable.checkers.consistency.judging import judge_calls, judge_workload, with_fewer_times
from shaketable.checkers.consistency.recorded import RecordedWorkload
from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.core.errors import InputError, input_error
from shaketable.core.history.events import FORMAT, DiagnosticRecorded, Event, RunEnded, RunStarted
from shaketable.core.history.folder import HISTORY, HistoryWriter, make_folder
from shaketable.launch.options import PathLike
from shaketable.methods.verify.drains import expand_drains
from shaketable.methods.verify.events import CallsJudged
from shaketable.methods.verify.export import check_export_name, export_calls
from shaketable.methods.verify.options import GivenClaim, given_claim
from shaketable.methods.verify.report import report
from shaketable.methods.verify.sources import CallSource, read_calls
from shaketable.reporting.files import write_reports
from shaketable.reporting.report import Report


def verify(
    history: PathLike,
    *,
    model: str | None = None,
    level: str | None = None,
    ordered: bool = False,
    at_least_once: bool = False,
    within: str | None = None,
    owned_locks: bool = False,
    search_time: str | None = None,
    search_memory: str | None = None,
    export: PathLike | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Check a Jepsen history, or the calls in a run folder, against a consistency model, and return the summary.

    The options are written as on the command line: `model="list-append", level="serializable"`. For a run folder,
    they default to what its campaign claimed. Raises InputError if the history is malformed.
    """
    if not isinstance(history, str | os.PathLike):
        raise input_error("`history` is not a path.", "Give the path of a Jepsen history or of a run folder.")
    given = given_claim(
        model=model,
        level=level,
        ordered=ordered,
        at_least_once=at_least_once,
        within=within,
        owned_locks=owned_locks,
        search_time=search_time,
        search_memory=search_memory,
    )
    export, out = (None if path is None else Path(path) for path in (export, out))
    made, _ = verify_history(Path(history), given, export=export, seed=seed, out=out, settings=settings)
    return made.summary.plain()


def verify_history(
    path: Path,
    given: GivenClaim,
    *,
    export: Path | None,
    seed: int | None,
    out: Path | None,
    settings: Mapping[str, Any] | None,
) -> tuple[Report, Path]:
    """Judge a history, and return the report with the run folder. No choice is random, so the seed is only recorded."""
    if settings:
        raise input_error("A history has no settings.", "Leave --set out.")
    if seed is not None and (not isinstance(seed, int) or abs(seed) >= 2**63):
        raise input_error(f"{seed!r} cannot be a seed.", "Use a whole number below 2^63.")
    if export:
        check_export_name(export)
    began, started_at = monotonic(), datetime.now(UTC).isoformat(timespec="seconds")
    with _garbage_collector_paused():
        source = read_calls(path, given)
        folder = _folder_with_export(source, out, export)
        tag = f"st-{os.urandom(5).hex()}"
        header = RunStarted(0, FORMAT, "verify", source.name, seed or 0, tag, started_at, __version__, [])
        events: list[Event] = [header]
        try:
            events += _judged(source, began)
        finally:  # An interrupted check also leaves a report.
            events.append(RunEnded(round(monotonic() - began, 6)))
            made = _write_run(header, events, folder)
    return made, folder


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """A history is millions of objects without cycles. The collector would visit them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _folder_with_export(source: CallSource, out: Path | None, export: Path | None) -> Path:
    """Make the run folder first, because the export may go into it. An export that is refused leaves no folder."""
    existed = out is not None and os.path.lexists(out)
    folder = make_folder(out, Path(source.name).stem)
    try:
        if export:
            export_calls(source, export, folder)
    except InputError:
        with suppress(OSError):
            (folder / HISTORY).unlink()
            if not existed:
                folder.rmdir()
        raise
    return folder


def _judged(source: CallSource, began: float) -> list[Event]:
    results = [
        with_fewer_times(judge_workload(each)) if source.is_run else _judge_file(each) for each in source.workloads
    ]
    now = round(monotonic() - began, 6)
    return [
        *(CallsJudged(now, str(source.path), result) for result in results),
        *(DiagnosticRecorded(now, "doubt", "incomplete-history", doubt) for doubt in source.doubts),
        *(DiagnosticRecorded(now, "note", "how-read", note) for note in source.notes),
    ]


def _judge_file(workload: RecordedWorkload) -> ConsistencySummary:
    calls, doubts = expand_drains(workload.calls) if workload.claim.model == "queue" else (workload.calls, [])
    result = judge_calls(calls, workload.claim, strict=False)
    result.doubts += doubts
    return result


def _write_run(header: RunStarted, events: list[Event], folder: Path) -> Report:
    writer = HistoryWriter(folder)
    for event in events:
        writer.append(event)
    writer.close()
    made = report(header, events)
    if writer.error:
        made.summary.doubt("history-lost", f"The history could not be written: {writer.error.strerror}.")
    try:
        write_reports(made, folder)
    except OSError as error:
        made.summary.doubt("report-lost", f"The reports could not be written: {error.strerror}.")
    return made
