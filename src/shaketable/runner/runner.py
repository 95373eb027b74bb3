"""The runner: what a method is given to work with, and the clearing up that follows it whatever happens."""

import asyncio
import os
import shutil
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from shaketable._version import __version__
from shaketable.faults.healing import Healed, end_processes, refuse_over_leftovers
from shaketable.faults.lease import TOOLS
from shaketable.faults.ledger import Entry
from shaketable.history.events import FORMAT, FaultStuck, PlannedScenario, RunEnded, RunStarted
from shaketable.history.folder import History, HistoryWriter, make_folder
from shaketable.history.secrets import Redactor, secret_values
from shaketable.hosts.local import LocalHost
from shaketable.hosts.processes import TAG_VARIABLE
from shaketable.runner.caller import Caller
from shaketable.runner.holding import FaultHolder
from shaketable.runner.operations import Operator
from shaketable.runner.pool import SessionPool
from shaketable.runner.recorder import Listener, Recorder
from shaketable.runner.services import Services
from shaketable.runner.sessions import new_user
from shaketable.runner.stopping import Signals, Stop
from shaketable.runner.values import run_values
from shaketable.runner.watchdog import Watchdog
from shaketable.system.campaign import Campaign, FaultPlan
from shaketable.system.errors import input_error
from shaketable.system.system import Env
from shaketable.system.templates import fill

_HURRIED_CLEAN_UP_S = 10.0


@dataclass(frozen=True)
class Job:
    method: str
    campaign: Campaign
    seed: int
    plan: list[PlannedScenario]
    work: Callable[["Runner"], Awaitable[None]]
    listeners: Sequence[Listener] = ()
    # The process exists for this run alone, so whatever the user's Python starts belongs to the run.
    owns_process: bool = False


@dataclass(frozen=True)
class Finished:
    folder: Path
    history: History
    stuck: list[str]
    defect: BaseException | None


class Runner:
    def __init__(self, job: Job, entry: Entry, watchdog: Watchdog, writer: HistoryWriter, folder: Path) -> None:
        self.campaign, self.seed = job.campaign, job.seed
        self._entry, self._writer = entry, writer
        self._holding: set[asyncio.Task[bool]] = set()
        values = run_values(job.campaign, entry)
        secrets = secret_values(os.environ, job.campaign.secrets)
        self.host = host = LocalHost(entry.tag, watchdog.watch)
        self._env = Env(settings=fill(dict(job.campaign.settings), values), workdir=entry.workdir, tag=entry.tag)
        self.stop = Stop()
        self.recorder = Recorder(writer, Redactor(secrets), [*job.listeners, self._watch_history])
        self.caller = Caller(host, values)
        self.operator = Operator(self.caller, self.recorder)
        self.services = Services(
            job.campaign.services,
            entry=entry,
            host=host,
            caller=self.caller,
            recorder=self.recorder,
            values=values,
            secrets=secrets,
            logs=folder / "services",
        )
        self.faults = FaultHolder(entry, self.services, self.recorder, self.stop)

    def pool(self, phases: Sequence[str], size: int, *, as_one_user: bool = False) -> SessionPool:
        env = replace(self._env, user=new_user(self._env.tag)) if as_one_user else self._env
        return SessionPool(self.campaign.system, env, phases, size)

    async def close_pool(self, pool: SessionPool) -> str | None:
        """Returns what went wrong in a session's clean-up."""
        await (pool.close(_HURRIED_CLEAN_UP_S) if self.stop.requested else pool.close())
        return pool.clean_up_error

    async def hold(self, plan: FaultPlan, *, due: float, latest: float) -> bool:
        """Hold a fault. Cancelling the caller does not cut off the undo."""
        task = asyncio.create_task(self.faults.hold(plan, due=due, latest=latest))
        self._holding.add(task)
        task.add_done_callback(self._holding.discard)
        return await asyncio.shield(task)

    async def clear_up(self) -> None:
        self.stop.request()
        await asyncio.gather(*self._holding, return_exceptions=True)
        healed = Healed()
        for lease in self._entry.open_leases():
            if lease.folder.name not in self.faults.stuck and (problem := await lease.undo()):
                healed.stuck.append(lease.stuck_message(problem))
        await self.services.end_all()
        await self.caller.close()
        end_processes(self._entry, healed)
        for message in healed.stuck:
            self.recorder.record(FaultStuck(self.recorder.now(), 0, self.recorder.message(message)))
        if not healed.stuck and not self._entry.open_leases():
            self._entry.remove()

    def _watch_history(self, _event: object) -> None:
        if self._writer.error and not self.stop.requested:
            self.stop.request()
            message = f"The history could not be written ({self._writer.error.strerror}), so the run was stopped."
            self.recorder.remark("doubt", "history-lost", message)


def check_machine() -> None:
    if sys.platform != "linux":
        raise input_error("Runs need Linux.", "Run it on a Linux machine or in a container.")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise input_error(f"This machine lacks {', '.join(missing)}.", "Install coreutils, util-linux and awk.")


def conduct(job: Job, out: Path | None, signals: Signals) -> Finished:
    """Do the job. The loop has its own thread, so that this also works from async code."""
    check_machine()
    refuse_over_leftovers()
    entry = Entry.create(job.campaign.name)
    try:
        folder = make_folder(out, job.campaign.name)
    except BaseException:
        entry.remove()
        entry.release()
        raise
    writer = HistoryWriter(folder)
    defects: list[BaseException] = []
    said: list[str] = []
    job = replace(
        job,
        listeners=[*job.listeners, lambda e: said.append(e.message) if isinstance(e, FaultStuck) else None],
    )
    thread = threading.Thread(target=_thread, args=(job, entry, writer, folder, signals, defects), daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)  # In steps, because a signal that lands on another thread does not wake this one.
    # The ledger has the last word on what is still in place, whatever became of the history.
    stuck = [lease.stuck_message("its lease is still open") for lease in entry.open_leases()]
    return Finished(folder, History(folder, writer.unwritten), said or stuck, defects[0] if defects else None)


def _thread(
    job: Job,
    entry: Entry,
    writer: HistoryWriter,
    folder: Path,
    signals: Signals,
    defects: list[BaseException],
) -> None:
    loop = asyncio.new_event_loop()
    watchdog, cleared = None, False
    try:
        watchdog = Watchdog(entry)
        if not watchdog.wait_until_ready():
            raise RuntimeError("the watchdog did not start")
        if job.owns_process:
            os.environ[TAG_VARIABLE] = entry.tag
        defects += loop.run_until_complete(_main(job, entry, watchdog, writer, folder, signals))
        cleared = True
    except BaseException as defect:
        defects.append(defect)
    finally:
        signals.on_signal = lambda: None
        if job.owns_process:
            os.environ.pop(TAG_VARIABLE, None)
        writer.close()
        entry.release()
        if watchdog:
            watchdog.dismiss(cleared=cleared)
        _close_loop(loop)


async def _main(
    job: Job, entry: Entry, watchdog: Watchdog, writer: HistoryWriter, folder: Path, signals: Signals
) -> list[BaseException]:
    runner = Runner(job, entry, watchdog, writer, folder)
    recorder, loop = runner.recorder, asyncio.get_running_loop()
    recorder.record(_header(job, entry, recorder))
    signals.on_signal = lambda: loop.call_soon_threadsafe(_interrupt, runner, signals)
    if signals.received:
        _interrupt(runner, signals)
    defects: list[BaseException] = []
    try:
        await job.work(runner)
    except Exception as defect:
        defects.append(defect)
        text = traceback.format_exception_only(defect)[-1].strip()
        recorder.remark("doubt", "defect", f"A defect in Shaketable ended the run: {text}")
    await runner.clear_up()
    recorder.record(RunEnded(recorder.now(), signals.received.name if signals.received else None))
    return defects


def _header(job: Job, entry: Entry, recorder: Recorder) -> RunStarted:
    for scenario in job.plan:
        for load in scenario.operations.values():
            load.action = recorder.message(load.action)
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    return RunStarted(
        0.0, FORMAT, job.method, job.campaign.name, job.seed, entry.tag, started_at, __version__, job.plan
    )


def _interrupt(runner: Runner, signals: Signals) -> None:
    assert signals.received
    if not runner.stop.requested:
        runner.recorder.remark("doubt", "interrupted", f"{signals.received.name} ended the run early.")
    runner.stop.request()


def _close_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Unlike asyncio.run, this does not wait for a name lookup that hangs."""
    tasks: set[asyncio.Task[Any]] = asyncio.all_tasks(loop)
    for task in tasks:
        task.cancel()
    with suppress(Exception):
        loop.run_until_complete(asyncio.wait(tasks, timeout=1) if tasks else asyncio.sleep(0))
    loop.close()
