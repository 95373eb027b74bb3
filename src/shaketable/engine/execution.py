"""Sets up a run, gives its testing method a Runner, and makes sure that it is cleaned up whatever happens."""

import asyncio
import os
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import structs

from shaketable._version import __version__
from shaketable.core.debug_log import DEBUG_LOG, RunLog, log, logging_a_run
from shaketable.core.errors import InputError, input_error
from shaketable.core.history.events import FORMAT, Event, FaultStuck, RunEnded, RunStarted
from shaketable.core.history.folder import HISTORY, DeletedHistory, History, HistoryWriter, make_folder
from shaketable.core.history.secrets import Redactor, secrets_of
from shaketable.core.history.shown_settings import shown_settings
from shaketable.engine.calls.user_code import watching_user_code
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.hosts.processes import TAG_VARIABLE
from shaketable.engine.hosts.readiness import lacks
from shaketable.engine.leases.healing import Healed, leave_hosts, refuse_over_leftovers
from shaketable.engine.leases.lease import TOOLS
from shaketable.engine.leases.ledger import Entry
from shaketable.engine.leases.watchdog import Watchdog
from shaketable.engine.loop import punctual_loop
from shaketable.engine.recorder import Recorder
from shaketable.engine.runner import Job, Runner
from shaketable.engine.stopping import Signals
from shaketable.engine.values import run_values


@dataclass(frozen=True)
class Finished:
    """The result of a run. `stuck` has a message for each fault or process that could not be cleaned up."""

    folder: Path
    history: History
    stuck: list[str]
    defect: BaseException | None


def check_machine() -> None:
    """Raise InputError unless this machine runs Linux and has the programs that leases need."""
    if sys.platform != "linux":
        raise input_error("Runs need Linux.", "Run it on a Linux machine or in a container.")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise input_error(f"This machine lacks {', '.join(missing)}.", "Install coreutils, util-linux and awk.")


def execute(job: Job, out: Path | None, signals: Signals) -> Finished:
    """Carry out a run. Its event loop has a thread of its own, so this can also be called from async code."""
    with logging_a_run(Redactor(secrets_of(job.campaign).values())) as run_log:
        return _execute(job, out, signals, run_log)


def _execute(job: Job, out: Path | None, signals: Signals, run_log: RunLog) -> Finished:
    check_machine()
    if not job.part_of:  # A worker has made this check before it said that it was ready.
        refuse_over_leftovers()
    entry = Entry.create(job.campaign.name)
    loop = punctual_loop()
    reached: list[Fleet | Exception] = []
    try:
        _on_a_thread(lambda: reached.append(loop.run_until_complete(_reach_hosts(job, entry, out))))
        fleet = reached[0]
        if isinstance(fleet, Exception):
            raise fleet
        folder = _folder_without_history(entry) if job.part_of else make_folder(out, job.campaign.name)
    except BaseException:
        _on_a_thread(lambda: loop.run_until_complete(leave_hosts(entry, Healed())))
        loop.close()
        entry.remove()
        entry.release()
        raise
    run_log.write_to(folder / DEBUG_LOG)
    writer = HistoryWriter(folder)
    defects: list[BaseException] = []
    stuck_messages: list[str] = []

    def note_if_stuck(event: Event) -> None:
        if isinstance(event, FaultStuck):
            stuck_messages.append(event.message)

    job = replace(job, listeners=[*job.listeners, note_if_stuck])
    _on_a_thread(lambda: defects.extend(_run_under_watchdog(loop, job, entry, fleet, writer, folder, signals)))
    # The ledger has the last word on what is still in place, whatever became of the history.
    stuck = [lease.stuck_message("its lease is still open") for lease in entry.open_leases()]
    history = History(folder, writer.unwritten)
    if writer.header and not history.path.exists():
        history = DeletedHistory(folder, writer.header)
    return Finished(folder, history, stuck_messages or stuck, defects[0] if defects else None)


def _on_a_thread(work: Callable[[], object]) -> None:
    """Do the work on a new thread and wait for it, while this thread stays free to handle signals."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)  # It waits in steps, because a signal that lands on another thread does not wake this one.


def _folder_without_history(entry: Entry) -> Path:
    """Make the run folder of a worker. Its history is discarded, because the coordinator records its events."""
    (entry.workdir / HISTORY).symlink_to(os.devnull)
    return entry.workdir


async def _reach_hosts(job: Job, entry: Entry, out: Path | None) -> Fleet | Exception:
    """Connect to the hosts. Nothing has been touched yet, so an unusable host is bad input.

    An exception is returned and not raised, because it must be carried to another thread.
    """
    campaign = job.campaign
    try:
        fleet = Fleet(campaign.hosts, entry.connections, run_values(campaign, entry.tag, str(entry.workdir)), entry)
        if job.part_of:
            fleet.share(job.part_of)
            return fleet
        problems = await fleet.reach()
        if not problems and not campaign.is_set_up_by_the_run:
            problems = await lacks(campaign, fleet, out)
    except Exception as error:
        return error
    return InputError(Redactor(secrets_of(campaign).values())("\n".join(problems))) if problems else fleet


def _run_under_watchdog(
    loop: asyncio.AbstractEventLoop,
    job: Job,
    entry: Entry,
    fleet: Fleet,
    writer: HistoryWriter,
    folder: Path,
    signals: Signals,
) -> list[BaseException]:
    """Run the job on this thread, and return its defects. If the runner cannot clean up, the watchdog does."""
    defects: list[BaseException] = []
    watchdog, cleared = None, False
    try:
        watchdog = Watchdog(entry)
        if not watchdog.wait_until_ready():
            raise RuntimeError("the watchdog did not start")
        if job.owns_process:
            os.environ[TAG_VARIABLE] = entry.tag
        fleet.local = LocalHost(entry.tag, watchdog.watch)
        defects += loop.run_until_complete(_main(job, entry, fleet, writer, folder, signals))
        cleared = True
    except BaseException as defect:
        defects.append(defect)
    finally:
        if job.owns_process:
            os.environ.pop(TAG_VARIABLE, None)
        writer.close()
        entry.release()
        if watchdog:
            watchdog.dismiss(cleared=cleared)
        _close_loop(loop)
    return defects


async def _main(
    job: Job, entry: Entry, fleet: Fleet, writer: HistoryWriter, folder: Path, signals: Signals
) -> list[BaseException]:
    """Do the method's work, and clean up after it. Returns the defect that ended the work, if one did."""
    loop = asyncio.get_running_loop()
    with Runner(job, entry, fleet, writer, folder) as runner:
        recorder = runner.recorder
        recorder.record(_header(job, entry, recorder, fleet))

        def interrupt_soon() -> None:
            with suppress(RuntimeError):  # The loop's thread may have closed it since the handler began.
                loop.call_soon_threadsafe(_interrupt, runner, signals)

        runner.subscriptions.enter_context(signals.listeners.subscribed(interrupt_soon))
        if signals.received:
            _interrupt(runner, signals)
        defects: list[BaseException] = []
        try:
            with watching_user_code(job.campaign.system, recorder):
                await job.work(runner)
        except Exception as defect:
            defects.append(defect)
            log.error("%s", "".join(traceback.format_exception(defect)))
            text = traceback.format_exception_only(defect)[-1].strip()
            recorder.add_diagnostic("doubt", "defect", f"A defect in Shaketable ended the run: {text}")
        await runner.clear_up()
        recorder.record(RunEnded(recorder.now(), signals.received.name if signals.received else None))
        return defects


def _header(job: Job, entry: Entry, recorder: Recorder, fleet: Fleet) -> RunStarted:
    for scenario in job.plan:
        for load in scenario.operations.values():
            load.action = recorder.message(load.action)
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    header = RunStarted(
        0.0, FORMAT, job.method, job.campaign.name, job.seed, entry.tag, started_at, __version__, job.plan, job.label
    )
    platforms = dict.fromkeys(recorder.message(str(each)) for each in fleet.replicas.platforms.values())
    settings = shown_settings(job.campaign.settings, recorder.masked)
    return structs.replace(header, platforms=list(platforms), settings=settings, hosts=list(job.campaign.hosts))


def _interrupt(runner: Runner, signals: Signals) -> None:
    """Stop the run because a signal arrived, which makes it inconclusive."""
    assert signals.received
    if not runner.stop.requested:
        runner.recorder.add_diagnostic("doubt", "interrupted", f"{signals.received.name} ended the run early.")
    runner.stop.request()


def _close_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Cancel what is left and close the loop. Unlike asyncio.run, this does not wait for a name lookup that hangs."""
    tasks: set[asyncio.Task[Any]] = asyncio.all_tasks(loop)
    for task in tasks:
        task.cancel()
    with suppress(Exception):
        loop.run_until_complete(asyncio.wait(tasks, timeout=1) if tasks else asyncio.sleep(0))
    loop.close()
