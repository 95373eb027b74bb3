"""Decides which differences between configurations are more than noise."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import permutations
from math import comb
from pathlib import Path

from shaketable.maths.small_samples import FEWEST, is_smaller
from shaketable.methods.campaign.side_by_side.configurations import (
    Configuration,
    Run,
    configurations_of,
    lengths_differ,
    may_differ_unseen,
    workloads_differ,
    worst,
)
from shaketable.methods.campaign.side_by_side.rows import rows_of
from shaketable.methods.campaign.side_by_side.summary import (
    LATENCIES,
    METHOD,
    ComparisonSummary,
    Conclusion,
    ConfigurationSummary,
    Figure,
    Row,
)
from shaketable.reporting.summary import FORMAT, Diagnostic

# The chance that a page names any winner among configurations that are the same. All its tests share this.
_SIGNIFICANCE = 0.05
# A folder of nightly runs, each with its own label, would have hundreds. The trend is the page for those.
_MOST_CONFIGURATIONS = 16
# These doubts mean only that the true downtime may be longer than the figure, so such a run can still lose.
_UNDERSTATING = {"open-outage", "recovery-not-seen"}


def compare_runs(
    runs: Sequence[Run], folder: Path, names: Sequence[str] = (), not_run: Sequence[str] = ()
) -> ComparisonSummary:
    """Compare runs, for a report in `folder`."""
    every = configurations_of(runs, names)
    configurations = every if names else _newest(every)
    columns = {each.name: each.summarise(folder) for each in configurations}
    rows = rows_of(configurations)
    tests = sum(comb(len(row.measured), 2) for row in rows if _is_tested(row))
    for row in rows:
        if len(row.measured) > 1:
            row.conclusion = _conclude(row, configurations, columns, _SIGNIFICANCE / max(tests, 1))
    summaries = [run for each in configurations for run in each.summaries]
    first = min(summaries, key=lambda run: run.started_at)
    ended = max(datetime.fromisoformat(run.started_at) + timedelta(seconds=run.elapsed_s) for run in summaries)
    summary = ComparisonSummary(
        format=FORMAT,
        method=METHOD,
        name=" and ".join(dict.fromkeys(run.name for run in summaries)),
        verdict=worst([run.verdict for run in summaries]),
        seed=first.seed,
        tag=first.tag,
        version=first.version,
        label=None,
        settings=_in_common([run.settings for run in summaries]),
        hosts=list(dict.fromkeys(host for run in summaries for host in run.hosts)),
        versions=_in_common([run.versions for run in summaries]),
        started_at=first.started_at,
        elapsed_s=(ended - datetime.fromisoformat(first.started_at)).total_seconds(),
        complete=not not_run and all(run.complete for run in summaries),
        findings=_named(configurations, "findings"),
        causes=[],  # Each run groups its own findings.
        doubts=_named(configurations, "doubts"),
        notes=list(dict.fromkeys(_cautions(configurations, rows))),
        workers=[],
        configurations=list(columns.values()),
        rows=rows,
        is_matrix=bool(names),
        not_run=list(not_run),
    )
    if len(configurations) < len(every):
        message = f"Only the newest {len(configurations)} of {len(every):,} configurations are shown."
        summary.notes.append(Diagnostic("left-out", message))
    if not names and sum(map(may_differ_unseen, summaries)) > len({str(run.settings) for run in summaries}):
        message = "A setting is masked as a secret and may differ, so only runs with the same --label are pooled."
        summary.notes.append(Diagnostic("not-pooled", message))
    if not_run:
        summary.doubt("incomplete", f"These configurations did not run: {'; '.join(not_run)}.")
    return summary


def _newest(configurations: Sequence[Configuration]) -> list[Configuration]:
    by_age = sorted(configurations, key=lambda each: max(run.started_at for run in each.summaries))
    kept = {each.name for each in by_age[-_MOST_CONFIGURATIONS:]}
    return [each for each in configurations if each.name in kept]


def _in_common(mappings: Sequence[dict[str, str]]) -> dict[str, str]:
    return {key: value for key, value in mappings[0].items() if all(each.get(key) == value for each in mappings)}


def _named(configurations: Sequence[Configuration], level: str) -> list[Diagnostic]:
    found = (
        Diagnostic(diagnostic.kind, f"{each.name}: {diagnostic.message}")
        for each in configurations
        for run in each.summaries
        for diagnostic in getattr(run, level)
    )
    return list(dict.fromkeys(found))


def _is_tested(row: Row) -> bool:
    """Whether the row takes a share of the significance."""
    has_enough = sum(len(figure.values) >= FEWEST for figure in row.measured.values()) > 1
    return has_enough and any(any(figure.values) for figure in row.measured.values())


def _conclude(
    row: Row, configurations: Sequence[Configuration], columns: dict[str, ConfigurationSummary], significance: float
) -> Conclusion:
    """Test each pair of configurations, and note on each figure which others it beats."""
    by_name = {each.name: each for each in configurations}
    found: set[Conclusion] = set()
    for (name, figure), (rival, other) in permutations(row.measured.items(), 2):
        if _are_unlike(row, [by_name[name], by_name[rival]]):
            found.add("unlike")
        elif not _can_win(row, figure, columns[name]) or not _can_lose(columns[rival]):
            found.add("in-doubt")
        elif _beats(row, figure, other, significance):
            figure.better_than.append(rival)
            found.add("differs")
        else:
            found.add("noise" if _has_spread(row, figure) and _has_spread(row, other) else "too-few")
    order: tuple[Conclusion, ...] = ("differs", "unlike", "in-doubt", "too-few", "noise")
    return next(conclusion for conclusion in order if conclusion in found)


def _are_unlike(row: Row, pair: Sequence[Configuration]) -> bool:
    if row.scenario is None:  # A forecast rests on all the faults.
        results = [result for run in pair[0].summaries for result in run.by_fault]
        return any(workloads_differ(pair, x.scenario) or lengths_differ(pair, x.scenario, x.fault) for x in results)
    if workloads_differ(pair, row.scenario):
        return True
    return row.measure not in LATENCIES and lengths_differ(pair, row.scenario, row.subject)


def _can_win(row: Row, figure: Figure, column: ConfigurationSummary) -> bool:
    if column.doubt_kinds or not column.complete or figure.lower_bounds:
        return False
    if row.measure == "lost_writes" and figure.shared_with:
        return False  # Some of its losses may be counted for the other fault.
    return not (figure.unmeasured and row.measure not in LATENCIES)


def _can_lose(column: ConfigurationSummary) -> bool:
    return set(column.doubt_kinds) <= _UNDERSTATING


def _has_spread(row: Row, figure: Figure) -> bool:
    return figure.low is not None if row.measure == "downtime_s_per_year" else len(figure.values) >= FEWEST


def _beats(row: Row, figure: Figure, other: Figure, significance: float) -> bool:
    if row.measure == "downtime_s_per_year":
        return figure.high is not None and other.low is not None and figure.high < other.low
    if row.measure in LATENCIES:
        if _has_spread(row, figure) and _has_spread(row, other):
            # Several runs show the jitter themselves, so only a tenth of the allowance for it remains.
            return is_smaller(figure.values, other.values, row.resolution / 10, significance)
        return min(other.values) > 2 * max(figure.values) + row.resolution  # The rule for a baseline.
    return is_smaller(figure.values, other.values, row.resolution, significance)


def _cautions(configurations: Sequence[Configuration], rows: Sequence[Row]) -> Iterator[Diagnostic]:
    """Say where the runs differ in how they were tested, and not only in what was tested."""
    if len({run.name for each in configurations for run in each.summaries}) > 1:
        yield Diagnostic("campaigns-differ", "These are runs of different campaigns.")
    for row in rows:
        if workloads_differ(configurations, row.scenario):
            yield Diagnostic("workloads-differ", f"The workloads of the scenario '{row.scenario}' differ.")
        if row.measure == "downtime_s" and lengths_differ(configurations, row.scenario, row.subject):
            yield Diagnostic("faults-differ", f"The fault '{row.subject}' was set to last for different times.")
