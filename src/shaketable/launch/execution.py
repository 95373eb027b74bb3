"""What happens around every method's own work: choosing the seed, executing the run, and writing its reports."""

import os
import random
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from shaketable.checkers.running import note_checkers_left_out
from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import HealError, input_error
from shaketable.core.history.events import Event, PlannedScenario
from shaketable.core.history.exported_secrets import forget_exported
from shaketable.core.history.secrets import Redactor, secrets_of
from shaketable.engine.execution import execute
from shaketable.engine.recorder import Listener
from shaketable.engine.runner import Job, Runner
from shaketable.engine.stopping import Signals
from shaketable.engine.workers.messages import AGENT_VARIABLE
from shaketable.engine.workers.pool import WorkerPool
from shaketable.launch.options import PathLike
from shaketable.launch.reports import build_report
from shaketable.reporting.files import write_reports
from shaketable.reporting.report import Report


class ProgressView(Protocol):
    """A method's own part of the progress display."""

    def take(self, event: Event) -> list[str]:
        """The lines to print for an event. It is given every event but calls, and must not block."""

    def status(self) -> str | None:
        """A line that says where the run is, or None. It is called from another thread."""


@dataclass(frozen=True)
class Task:
    """A method that is ready to run. All bad input has been refused by now."""

    method: str
    campaign: Campaign
    work: Callable[[Runner], Awaitable[None]]
    plan: list[PlannedScenario] = field(default_factory=list)
    seed: int | None = None  # Set if the plan already depends on a seed.
    label: str | None = None
    worker_pool: WorkerPool | None = None
    progress: Sequence[ProgressView] = ()


@dataclass(frozen=True)
class Result:
    """What came of a run. `reported` says whether the reports were written, and `defect` is one of Shaketable's own."""

    report: Report
    folder: Path
    reported: bool
    not_healed: list[str]
    defect: BaseException | None


def choose_seed(campaign: Campaign, seed: int | None) -> int:
    """The given seed, or else the campaign's, or else a new one."""
    if seed is None:
        seed = random.SystemRandom().randrange(10**9) if campaign.seed is None else campaign.seed
    if not isinstance(seed, int) or abs(seed) >= 2**63:
        raise input_error(f"{seed!r} cannot be a seed.", "Use a whole number below 2^63.")
    return seed


def run_and_report(
    task: Task,
    signals: Signals,
    *,
    seed: int | None,
    out: Path | None,
    listeners: Sequence[Listener] = (),
    owns_process: bool = False,
) -> Result:
    """Execute a task and write its reports. `owns_process` means that the process exists for this run alone."""
    redact = Redactor(secrets_of(task.campaign).values())
    # The name also goes into the ledger and the name of the run folder.
    campaign = replace(task.campaign, name=redact.keeping_words(task.campaign.name))
    seed = choose_seed(campaign, seed) if task.seed is None else task.seed
    if AGENT_VARIABLE in os.environ:
        remedy = 'Put that under `if __name__ == "__main__":`.'
        raise input_error("The system's file starts a run when a worker reads it.", remedy)
    work = partial(task.worker_pool.lead, task.work) if task.worker_pool else task.work
    work = partial(_noting_checkers_left_out, task.method, work)
    with task.worker_pool or nullcontext():
        job = Job(task.method, campaign, seed, task.plan, work, listeners, owns_process, task.label)
        finished = execute(job, out, signals)
    stuck = [redact(message) for message in finished.stuck]
    try:
        report = build_report(finished.history)
    except Exception as error:
        if stuck:
            raise HealError("\n".join(stuck)) from error
        raise finished.defect or error from None
    summary, defect, reported = report.summary, finished.defect, False
    try:
        write_reports(report, finished.folder)
        reported = True
    except OSError as error:
        summary.doubt("report-lost", f"The reports could not be written: {error.strerror}.")
    except Exception as error:
        defect = defect or error
    return Result(report, finished.folder, reported, stuck, defect)


async def _noting_checkers_left_out(method: str, work: Callable[[Runner], Awaitable[None]], runner: Runner) -> None:
    await work(runner)
    note_checkers_left_out(runner, method)


def summary_of(task: Task, seed: int | None, out: PathLike | None) -> dict[str, Any]:
    """Run a task for a caller in Python, and return its summary.

    A signal that arrives meanwhile is raised again after healing and reporting.
    """
    with Signals() as signals:
        try:
            result = run_and_report(task, signals, seed=seed, out=None if out is None else Path(out))
        finally:
            forget_exported()
    raise_for_trouble(result, signals)
    return result.report.summary.plain()


def raise_for_trouble(result: Result | None, signals: Signals) -> None:
    """Tell a caller in Python of a fault that is still in place, of a defect, or of a signal."""
    if result and result.not_healed:
        raise HealError("\n".join(result.not_healed))
    if result and result.defect:
        raise result.defect
    if signals.received:
        signal.raise_signal(signals.received)
