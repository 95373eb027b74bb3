"""Turns the history of a stress test into its summary."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.leaks.growth import Growth
from shaketable.checkers.outages.summary import OperationSummary
from shaketable.checkers.readings import Readings
from shaketable.checkers.restarts.summary import ReplicaSummary
from shaketable.control.analysis import summarise_holds
from shaketable.control.summary import HoldSummary
from shaketable.core.history.events import FaultMissed
from shaketable.core.history.folder import History
from shaketable.core.quantities import Unit, show_quantity
from shaketable.maths.screening import effects
from shaketable.meters.events import StressEnded
from shaketable.methods.stress.events import Broke, LoadTried, Shocked
from shaketable.methods.stress.words import about_holds
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.findings import FindingOrigin
from shaketable.reporting.summary import Diagnostic, Summary

# An effect counts if it is at least this share of the mean reading.
_LEAST_EFFECT = 0.03
_OVER_A_CEILING = 0.01


class Breakage(Diagnostic, frozen=True):
    """A finding that the system broke, with the sizes of the inputs at that time."""

    inputs: dict[str, float]


class Influence(msgspec.Struct):
    """How much a meter changes as one input, or a pair together, goes from low to high."""

    inputs: list[str]
    effect: float


class Screening(msgspec.Struct):
    """What a screening experiment found for one meter. `matter` names the inputs that move it."""

    meter: str
    unit: Unit
    runs: int
    matter: list[str]
    effects: list[Influence]


class HighestLoad(msgspec.Struct):
    """The highest load that met the requirements.

    `bounded_by` says what ended the search: `requirements`, the top of the `range`, or the `tester` itself. The
    system's limit lies between `low`, which it handled, and `high`, which it did not. If no load failed, that is None.
    """

    input: str
    load: float
    held_s: float
    bounded_by: str
    trials: int
    low: float
    high: float | None


class Shock(msgspec.Struct):
    """An overload or a denial: whether it hurt the calls, and how long the system took to recover."""

    name: str
    felt: bool
    recovered: bool
    recovery_s: float | None


class Tester(msgspec.Struct):
    """Shaketable's own mean CPU and peak memory during the test."""

    cpu: float | None
    peak_rss: float | None


class StressSummary(Summary):
    """The contents of summary.json for a stress test."""

    settled: bool | None
    leak: bool | None
    cases: int | None
    holds: list[HoldSummary]
    leaks: list[Growth]
    trends: list[Growth]
    screening: list[Screening]
    highest_load: HighestLoad | None
    trials: list[dict[str, Any]]
    shocks: list[Shock]
    operations: dict[str, OperationSummary]
    tester: Tester
    replicas: list[ReplicaSummary]


@dataclass(frozen=True)
class StressAnalysis:
    """The summary, with the readings that the report draws."""

    summary: StressSummary
    readings: Readings


def analyse_stress(history: History) -> StressAnalysis:
    analysis = Analysis(history)
    header, readings, diagnostics = analysis.header, analysis.readings, analysis.diagnostics
    ended, elapsed_s = analysis.index.ending is not None, analysis.index.elapsed_s
    _take_recorded_diagnostics(analysis)
    origin = FindingOrigin(evidence="meters" if readings.started and readings.count else None)
    diagnostics.add_own_findings(
        (Breakage(each.kind, each.message, each.inputs), origin) for each in readings.milestones(Broke)
    )
    analysis.run_checkers()
    complete, started = bool(readings.milestones(StressEnded)) and ended, readings.started
    operations = analysis.scenarios[0].operations if analysis.scenarios and analysis.scenarios[0].cycles else {}
    holds, is_screening = summarise_holds(readings), readings.during("screen").any()
    _judge_holds(diagnostics, holds, readings, explained=not complete or diagnostics.verdict == "fail")
    screening = []
    if started and is_screening and complete:
        screening = [_screening(readings, name, diagnostics) for name in started.meters]
    highest, shocks = _highest_load(readings, diagnostics), readings.milestones(Shocked)
    for shock in (each for each in shocks if not each.felt):
        diagnostics.add(
            "note",
            "not-felt",
            f"The system met its requirements throughout '{shock.name}', so there was nothing to recover from.",
        )
    diagnostics.account_for_ending(ended=ended, complete=complete, what="all of the stress was applied")
    own = readings.column("own", "rss")
    summary = StressSummary(
        **diagnostics.head(header, elapsed_s, complete=complete),
        **analysis.summary_keys,
        settled=all(each.settled for each in holds) if holds else None,
        cases=readings.count if started and started.by_case else None,
        holds=holds,
        screening=screening,
        highest_load=highest,
        trials=[
            {k: v for k, v in msgspec.structs.asdict(each).items() if k != "t"}
            for each in readings.milestones(LoadTried)
        ],
        shocks=[Shock(each.name, each.felt, each.recovered_s is not None, each.recovered_s) for each in shocks],
        operations=operations,
        tester=Tester(_own_cpu(readings), None if np.isnan(own).all() else float(np.nanmax(own))),
    )
    return StressAnalysis(summary, readings)


def _take_recorded_diagnostics(analysis: Analysis) -> None:
    for event in analysis.index.kept_events:
        if isinstance(event, FaultMissed):
            analysis.diagnostics.add("doubt", "fault-missed", f"A resource could not be denied: {event.reason}")
        else:
            analysis.diagnostics.take(event)


def _judge_holds(diagnostics: Diagnostics, holds: list[HoldSummary], readings: Readings, *, explained: bool) -> None:
    """Add a doubt if a hold did not settle. That is only a note if it is `explained` by a failure or an early end."""
    if readings.started is None:
        return
    if unmet := [each for each in holds if not each.settled]:
        diagnostics.add("note" if explained else "doubt", unmet[0].reason or "", about_holds(holds, readings.started))
    for planned, hold in zip(readings.started.holds, holds, strict=True):
        highest = float(np.nanmax(readings.column("value", hold.meter), initial=0))
        if planned.ceiling and highest > max(hold.levels) * (1 + _OVER_A_CEILING):
            diagnostics.add(
                "note",
                "ceiling-passed",
                f"'{hold.meter}' passed its ceiling, and read {show_quantity(highest, hold.unit)}.",
            )


def _screening(readings: Readings, name: str, diagnostics: Diagnostics) -> Screening:
    assert readings.started
    inputs, rows, runs = readings.started.inputs, readings.read(name, "screen"), readings.count
    rows = rows[rows > 0]  # The first run is only a warm-up.
    found = Screening(name, readings.started.meters[name].unit, runs, [], [])
    if len(rows) < 0.9 * (runs - 1):
        diagnostics.add(
            "doubt", "no-data", f"Only {len(rows)} of {runs - 1} runs gave a reading of '{name}'. Narrow the ranges."
        )
        return found
    table = np.array(
        [readings.column("input", key)[rows] > (each.low + each.high) / 2 for key, each in inputs.items()]
    ).T
    values, names = readings.column("value", name)[rows], list(inputs)
    least = _LEAST_EFFECT * float(np.abs(values).mean()) or 1e-12
    found.effects = [
        Influence([names[index] for index in each.inputs], each.size) for each in effects(table, values, least)
    ]
    found.matter = list(dict.fromkeys(key for each in found.effects for key in each.inputs))
    return found


def _highest_load(readings: Readings, diagnostics: Diagnostics) -> HighestLoad | None:
    """Return the load that was confirmed, or None if the trials ended without confirming one."""
    trials = [each for each in readings.milestones(LoadTried) if each.purpose in ("search", "confirm")]
    if not (trials and trials[-1].purpose == "confirm" and trials[-1].met and readings.started):
        return None
    name = list(readings.started.inputs)[-1]
    load = trials[-1].inputs[name]
    confirmations = [each.met for each in trials if each.purpose == "confirm" and each.inputs[name] == load]
    if not all(confirmations[-2:]):
        return None  # After a failure it takes two good trials, and the run ended before the second.
    last_at = {each.inputs[name]: each for each in trials}  # The last trial of a load decides it.
    failed = [each for size, each in last_at.items() if size > load and not each.met]
    above = min(failed, key=lambda each: each.inputs[name], default=None)
    if above is None:
        bound, high = "range", None
    elif above.met is None:
        bound, high = "tester", None
        diagnostics.add("doubt", "saturated", f"The system may handle a higher load than was found: {above.shortfall}.")
    else:
        bound, high = "requirements", above.inputs[name]
    return HighestLoad(name, load, trials[-1].lasts_s, bound, len(trials), load, high)


def _own_cpu(readings: Readings) -> float | None:
    """Return the mean share of a core that Shaketable used, weighted by time."""
    shares, spans = readings.column("own", "cpu"), np.diff(readings.times, prepend=0)
    known = ~np.isnan(shares)
    return float(shares[known] @ spans[known] / spans[known].sum()) if spans[known].sum() > 0 else None
