"""Words the cells of the comparison's table, in the same way for the page, the terminal and Markdown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from shaketable.core.units import in_a_list, plural, show_duration
from shaketable.methods.campaign.side_by_side.summary import ComparisonSummary, ConfigurationSummary, Figure, Row

_MEASURES = {
    "downtime_s": "Downtime",
    "lost_writes": "Data lost",
    "other_downtime_s": "Downtime a cycle",
    "usual_latency_s": "Usual latency",
    "p99_latency_s": "99th percentile",
    "downtime_s_per_year": "Downtime a year",
}
_KINDS = {"downtime_s": "fault", "lost_writes": "fault", "usual_latency_s": "operation", "p99_latency_s": "operation"}
_WINS = {
    "downtime_s": "Shorter",
    "other_downtime_s": "Shorter",
    "lost_writes": "Less loss",
    "downtime_s_per_year": "Less downtime",
}
_CONCLUSIONS = {
    "noise": "Within the noise",
    "too-few": "Too few trials to tell",
    "in-doubt": "Not ranked: a result is in doubt",
    "unlike": "Not ranked: the tests differ",
    "unmeasured": "Nothing to compare",
}
_MOST_MARKS = 30


@dataclass(frozen=True)
class Cell:
    """A figure in words. Each of `marks` is a trial's value as a share of the row's largest."""

    text: str
    detail: str = ""
    is_harm: bool = False
    is_absent: bool = False
    marks: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Line:
    """A row in words."""

    subject: str
    kind: str  # What the subject is.
    measure: str
    cells: list[Cell]
    conclusion: str
    has_winner: bool


def lines_of(summary: ComparisonSummary, rows: Sequence[Row]) -> list[Line]:
    return [
        Line(
            subject_of(row, summary),
            _KINDS.get(row.measure, ""),
            _MEASURES[row.measure],
            [_cell(row, column) for column in summary.configurations],
            _conclusion(row) + (", but it lost data" if winners_that_lost_data(row, summary) else ""),
            row.conclusion == "differs" and not winners_that_lost_data(row, summary),
        )
        for row in rows
    ]


def subject_of(row: Row, summary: ComparisonSummary) -> str:
    """The row's fault or operation, with its scenario if that is needed to tell it from another."""
    alike = [each for each in summary.rows if _KINDS.get(each.measure) == _KINDS.get(row.measure)]
    scenarios = {each.scenario for each in alike if each.subject == row.subject}
    return f"{row.subject} ({row.scenario})" if len(scenarios) > 1 else row.subject


def winners_that_lost_data(row: Row, summary: ComparisonSummary) -> list[str]:
    """The configurations that win a row of downtime, but lost writes under the same fault.

    A write that is lost later still counts as a good call, so losing data can make the downtime look shorter.
    """
    if row.measure != "downtime_s":
        return []
    place = ("lost_writes", row.scenario, row.subject)
    losses = next(each for each in summary.rows if (each.measure, each.scenario, each.subject) == place)
    losers = [name for name, figure in losses.measured.items() if any(figure.values)]
    return [name for name, figure in row.measured.items() if figure.better_than and name in losers]


def verdict_of(column: ConfigurationSummary) -> str:
    """The verdict, with what else a reader must know before trusting the column."""
    marks = [str(column.verdict)]
    if not column.complete:
        marks.append("partial")
    elif column.doubt_kinds and column.verdict == "fail":
        marks.append("in doubt")
    return ", ".join(marks)


def typical_time(figure: Figure) -> str:
    return ("at least " if figure.lower_bounds else "") + show_duration(figure.median)


def losses_of(figure: Figure) -> list[int]:
    """The number of lost writes in each trial that lost any."""
    return sorted(round(value) for value in figure.values if value)


def trials_with_losses(figure: Figure) -> str:
    return f"{len(losses_of(figure))} of {len(figure.values)} trials" if len(figure.values) > 1 else "its only trial"


def _cell(row: Row, column: ConfigurationSummary) -> Cell:
    if column.name not in row.figures:
        return Cell("not run", is_absent=True)
    figure = row.figures[column.name]
    if figure is None:
        return Cell("not checked" if row.measure == "lost_writes" else "not measured", is_absent=True)
    if row.measure == "downtime_s_per_year":
        interval = "too few trials for an interval" if figure.low is None else f"95%: {_range(figure)}"
        return Cell(show_duration(figure.median), interval + ("; leaves out the lost data" if column.lost_data else ""))
    if row.measure == "lost_writes":
        return _loss_cell(row, figure)
    if row.measure == "downtime_s":
        return _downtime_cell(row, figure)
    return Cell(typical_time(figure), _spread(figure, "run"))


def _quoted(names: Sequence[str]) -> str:
    return in_a_list([f"'{name}'" for name in names])


def _range(figure: Figure) -> str:
    return " to ".join(dict.fromkeys(show_duration(end or 0) for end in (figure.low, figure.high)))


def _spread(figure: Figure, noun: str) -> str:
    count = plural(len(figure.values), noun)
    return f"{_range(figure)} in {count}" if len(figure.values) > 1 else count


def _marks(row: Row, figure: Figure) -> list[float]:
    largest = max(max(each.values) for each in row.measured.values())
    if not largest:
        return []
    ordered = sorted(figure.values, reverse=True)
    return [value / largest for value in ordered[:: 1 + (len(ordered) - 1) // _MOST_MARKS]]


def _downtime_cell(row: Row, figure: Figure) -> Cell:
    details = [_spread(figure, "trial")]
    if figure.lower_bounds:
        details.append(f"{figure.lower_bounds} never seen to recover")
    if figure.not_automatic:
        details.append(f"{figure.not_automatic} outlasted the fault")
    if figure.unmeasured:
        details.append(f"{figure.unmeasured} more not measured")
    if figure.shared_with:
        details.append(f"together with {_quoted(figure.shared_with)}")
    return Cell(typical_time(figure), "; ".join(details), marks=_marks(row, figure))


def _loss_cell(row: Row, figure: Figure) -> Cell:
    losses, trials = losses_of(figure), plural(len(figure.values), "trial")
    unchecked = f"; {figure.unmeasured} more not checked" if figure.unmeasured else ""
    if not losses and figure.shared_with:
        return Cell("shares the blame", f"counted for {_quoted(figure.shared_with)}", is_harm=True)
    if not losses:
        return Cell("none seen", f"in {trials}{unchecked}")
    text = plural(round(statistics.median(losses)), "write")
    if figure.lost_s:
        text += f", {show_duration(figure.lost_s)}"
    extent = f"{losses[0]:,} to {losses[-1]:,} " if losses[0] != losses[-1] else ""
    return Cell(text, f"{extent}in {trials_with_losses(figure)}{unchecked}", is_harm=True, marks=_marks(row, figure))


def _conclusion(row: Row) -> str:
    figures = row.measured
    if row.conclusion == "differs":
        wins = [
            name if len(x.better_than) == len(figures) - 1 else f"{name} than with {in_a_list(x.better_than)}"
            for name, x in figures.items()
            if x.better_than
        ]
        return f"{_WINS.get(row.measure, 'Faster')} with {'; with '.join(wins)}"
    if row.measure == "lost_writes" and row.conclusion in ("noise", "too-few"):
        losers = [name for name, figure in figures.items() if any(figure.values)]
        if not losers:
            return "No loss seen"
        if len(losers) < len(figures):
            return f"Loss seen only with {in_a_list(losers)}"
    if row.conclusion == "too-few" and row.measure in ("other_downtime_s", "usual_latency_s", "p99_latency_s"):
        return "Too few runs to tell"
    return _CONCLUSIONS[row.conclusion]
