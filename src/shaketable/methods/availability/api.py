"""Solves an availability model. This touches no system, so it writes its own short history without the engine."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

from shaketable._version import __version__
from shaketable.checkers.analysis import campaign_summary
from shaketable.checkers.forecast.analysis import MOST_DRAWN, USUAL_INTERVAL_S, chain_diagram, forecast
from shaketable.checkers.forecast.events import Forecast, Solved
from shaketable.checkers.forecast.measures import Unmeasured
from shaketable.checkers.forecast.structures import Structure
from shaketable.core.errors import input_error
from shaketable.core.history.events import FORMAT, DiagnosticRecorded, Event, RunEnded, RunStarted
from shaketable.core.history.folder import HistoryWriter, make_folder, run_folders
from shaketable.maths.markov.chains import NotConverged
from shaketable.methods.availability.prism import read_prism
from shaketable.reporting.diagnostics import Diagnostics


def solve(
    path: Path,
    *,
    runs: Sequence[Path],
    labels: Sequence[str],
    interval_s: float | None,
    unit_s: float | None,
    settings: Mapping[str, Any],
    out: Path | None,
) -> Path:
    """Solve the model in a file, and return the run folder. `runs` give its measured parameters."""
    began, started_at = monotonic(), datetime.now(UTC).isoformat(timespec="seconds")
    diagnostics = Diagnostics()
    is_prism = path.suffix.lower() in (".tra", ".lab")
    if is_prism and (runs or settings):
        raise input_error("--from and --set go only with a model in YAML.", "Leave them out.", file=path)
    if not is_prism and (labels or unit_s):
        raise input_error("--label and --unit go only with PRISM's files.", "Leave them out.", file=path)
    interval_s = interval_s or USUAL_INTERVAL_S
    found = None
    try:
        if is_prism:
            found = _of_prism(path, labels, interval_s, unit_s or 3600)
        else:
            found = _of_model(path, runs, settings, interval_s, diagnostics)
    except NotConverged as why:
        diagnostics.add("doubt", "not-converged", f"{why}, so there is no answer. Lump states that are alike.")
    name, now = found.model if found else path.stem, round(monotonic() - began, 6)
    events: list[Event] = [
        RunStarted(0, FORMAT, "availability", name, 0, f"st-{os.urandom(5).hex()}", started_at, __version__, [])
    ]
    events += [Solved(now, found)] if found else []
    events += [
        DiagnosticRecorded(now, level, each.kind, each.message)
        for level in ("doubt", "note")
        for each in diagnostics.by_level[level]
    ]
    folder = make_folder(out, name)
    writer = HistoryWriter(folder)
    for event in [*events, RunEnded(now)]:
        writer.append(event)
    writer.close()
    return folder


def _of_prism(path: Path, labels: Sequence[str], interval_s: float, unit_s: float) -> Forecast:
    """The forecast for a Markov chain in PRISM's files."""
    chain = read_prism(path, labels)
    found = Forecast(path.stem, len(chain.up), interval_s, Structure("", {}, {"": chain}, unit_s).estimate(interval_s))
    if found.states <= MOST_DRAWN:
        found.diagrams = [chain_diagram(path.stem, list(map(str, range(found.states))), chain, unit_s)]
    return found


def _of_model(
    path: Path, runs: Sequence[Path], settings: Mapping[str, Any], interval_s: float, diagnostics: Diagnostics
) -> Forecast:
    """The forecast for a model in YAML."""
    from shaketable.checkers.forecast.model_reader import read_model  # Late: PRISM's files need none of what it loads.

    model = read_model(path, settings)
    wanted = [name for name, each in model.parameters.items() if each.value is None]
    if wanted and not runs:
        raise input_error(f"'{wanted[0]}' is measured, and no run is given.", "Give --from RUN.", file=path)
    if runs and not wanted:
        cause = "Nothing in it is measured, so --from has no use."
        raise input_error(cause, "Write `mttr: measured`, for example.", file=path)
    summaries = [campaign_summary(folder) for folder in run_folders(runs)]
    for summary in summaries:
        if summary.doubts:
            message = f"The run '{summary.name}' of {summary.started_at} is in doubt: {summary.doubts[0].message}"
            diagnostics.add("doubt", "doubtful-run", message)
    try:
        return forecast(model, [scenario for each in summaries for scenario in each.scenarios], diagnostics, interval_s)
    except Unmeasured as why:
        raise input_error(str(why), file=path) from None
