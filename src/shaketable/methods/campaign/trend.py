"""Shows several runs side by side, in the order in which they began."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from shaketable.core.printable import one_line
from shaketable.core.units import plural, show_duration
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.reporting import words
from shaketable.reporting.drawing import DOWN, GOOD, RULE, label, render_svg
from shaketable.reporting.html import render_page
from shaketable.reporting.summary import Summary
from shaketable.reporting.text import table

TREND = "trend.html"
_MOST_SERIES, _MOST_ROWS = 24, 200
_Series = dict[str, list[float | None]]


class TrendReport:
    """The verdict of each run and, for fault campaigns, each operation's downtime per cycle."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._runs = sorted(summaries, key=lambda each: each.started_at)
        self._series: _Series = {}
        self._lower_bounds: set[tuple[str, int]] = set()  # By series and place.
        for place, run in enumerate(self._runs):
            if not isinstance(run, CampaignSummary):
                continue
            for scenario in run.scenarios:
                for name, found in scenario.operations.items():
                    column = self._series.setdefault(f"{scenario.name}: {name}", [None] * len(self._runs))
                    # A cycle that was cut short counts as a fraction of one.
                    cycles = found.observed_s / scenario.duration_s
                    column[place] = None if found.downtime_s is None or not cycles else found.downtime_s / cycles
                    if any(outage.open for outage in found.outages):
                        self._lower_bounds.add((f"{scenario.name}: {name}", place))
        self._series = dict(list(self._series.items())[:_MOST_SERIES])

    def _rows(self) -> list[Sequence[str]]:
        is_mixed = len({run.method for run in self._runs}) > 1
        rows: list[Sequence[str]] = [
            (
                f"{place + 1}. {run.started_at.replace('T', ' ').removesuffix('+00:00')}",
                (run.label or run.name) + (f" ({run.method})" if is_mixed else ""),
                run.verdict + (", regression" if any(each.kind == "regression" for each in run.findings) else ""),
                *(
                    ("at least " if (name, place) in self._lower_bounds else "") + words.duration(column[place])
                    for name, column in self._series.items()
                ),
            )
            for place, run in enumerate(self._runs)
        ]
        return [("run (UTC)", "of", "verdict", *self._series), *rows[-_MOST_ROWS:]]

    def text(self) -> str:
        title = f"The trend over {plural(len(self._runs), 'run')}{', as downtime a cycle' if self._series else ''}"
        return "\n".join([title, *table([list(map(one_line, row)) for row in self._rows()])])

    def html(self) -> str:
        last = self._runs[-1]
        return render_page(
            "methods/campaign/templates/trend.html",
            summary=last,
            title=f"The last of {plural(len(self._runs), 'run')}",
            headline=words.headline(last, "The last run passed."),
            chart=Markup(render_svg("trend", self._figure)) if self._series else None,
            tables={"Runs": self._rows()},
        )

    def _figure(self) -> Any:
        from matplotlib.figure import Figure
        from matplotlib.ticker import FuncFormatter, MaxNLocator

        figure = Figure(figsize=(11, 0.5 + 1.5 * len(self._series)), layout="constrained")
        places = range(1, len(self._runs) + 1)
        rows = figure.subplots(len(self._series), sharex=True, squeeze=False)[:, 0]
        for axes, (name, column) in zip(rows, self._series.items(), strict=True):
            values = [float("nan") if each is None else each for each in column]
            failed = [place for place in places if self._runs[place - 1].verdict == "fail"]
            axes.plot(places, values, ".-", color=GOOD)
            axes.plot(failed, [values[place - 1] for place in failed], "o", color=DOWN)
            axes.set_title(label(name))
            axes.set_ylim(0, 1.15 * max(each or 0 for each in column) or 1)
            axes.yaxis.set_major_formatter(FuncFormatter(lambda seconds, _: show_duration(seconds)))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(axis="y", color=RULE, linewidth=0.5)
        rows[-1].set_xlabel("run")
        return figure
