"""The functions behind the commands. Only `run` is public, and only as `shaketable.run`."""

import os
import random
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaketable.analysis.campaign import analyse
from shaketable.analysis.summary import Statement, Summary
from shaketable.history.folder import HISTORY, History
from shaketable.methods.campaign.cycle import run_campaign
from shaketable.methods.campaign.plan import plan
from shaketable.readers.campaign import read_campaign
from shaketable.reports.files import write_reports
from shaketable.runner.recorder import Listener
from shaketable.runner.runner import Job, conduct
from shaketable.runner.stopping import Signals
from shaketable.system.campaign import Campaign
from shaketable.system.errors import HealError, input_error


@dataclass(frozen=True)
class _Result:
    summary: Summary
    folder: Path
    reported: bool
    not_healed: list[str]
    defect: BaseException | None


def run(
    file: str | os.PathLike[str],
    *,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Run a fault campaign, and return its summary as in summary.json.

    Raises InputError if nothing was touched, and HealError if a fault could not be undone.
    A signal that arrives meanwhile is passed on after healing and reporting.
    """
    if not isinstance(file, str | os.PathLike):
        raise input_error(f"run() was given a {type(file).__name__}.", "Give it the path of a campaign.")
    campaign = _load(Path(file), settings or {})
    with Signals() as signals:
        result = _run(campaign, signals, seed=seed, out=None if out is None else Path(out))
    if result.not_healed:
        raise HealError("\n".join(result.not_healed))
    if result.defect:
        raise result.defect
    if signals.received:
        signal.raise_signal(signals.received)
    return result.summary.plain()


def _load(file: Path, settings: Mapping[str, Any]) -> Campaign:
    campaign = read_campaign(file, settings)
    if not campaign.scenarios:
        remedy = "Add `workload:`, as in `workload: {NAME: {rate: 10/s}}`."
        if file.suffix.lower() == ".py":
            remedy = f"Write a campaign with `system: {file.name}`, `workload:` and `duration:`, and run that."
        raise input_error("It has no workload, so there is nothing to measure.", remedy, file=file, line=1)
    return campaign


def _run(
    campaign: Campaign,
    signals: Signals,
    *,
    seed: int | None,
    out: Path | None,
    listeners: Sequence[Listener] = (),
    owns_process: bool = False,
) -> _Result:
    if seed is None:
        seed = random.SystemRandom().randrange(10**9) if campaign.seed is None else campaign.seed
    if not isinstance(seed, int) or abs(seed) >= 2**63:
        raise input_error(f"{seed!r} cannot be a seed.", "Use a whole number below 2^63.")
    finished = conduct(Job("run", campaign, seed, plan(campaign), run_campaign, listeners, owns_process), out, signals)
    try:
        analysis = analyse(finished.history)
    except Exception as error:
        if finished.stuck:
            raise HealError("\n".join(finished.stuck)) from error
        raise finished.defect or error from None
    summary, defect, reported = analysis.summary, finished.defect, False
    try:
        write_reports(analysis, finished.folder)
        reported = True
    except OSError as error:
        summary.doubts.append(Statement("report-lost", f"The reports could not be written: {error.strerror}."))
        summary.verdict = "fail" if summary.findings else "inconclusive"
    except Exception as error:
        defect = defect or error
    return _Result(summary, finished.folder, reported, finished.stuck, defect)


def _report(paths: Sequence[Path]) -> list[tuple[Summary, Path]]:
    folders = [path.parent if path.name == HISTORY else path for path in paths]
    analyses = [analyse(History(folder)) for folder in folders]  # All first, so that bad input changes nothing.
    for analysis, folder in zip(analyses, folders, strict=True):
        try:
            write_reports(analysis, folder)
        except OSError as error:
            raise input_error(
                f"Cannot write the reports: {error.strerror}.", "Copy the folder elsewhere.", file=folder
            ) from None
    return [(analysis.summary, folder) for analysis, folder in zip(analyses, folders, strict=True)]
