"""Shows a forecast in sentences, tables and diagrams, for its own report and for a campaign's."""

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

from shaketable.checkers.forecast.events import Diagram, Estimate, Forecast, Value
from shaketable.checkers.forecast.model import YEAR_S
from shaketable.core.printable import one_line
from shaketable.core.units import plural, show_duration
from shaketable.reporting import words
from shaketable.reporting.html import render_page
from shaketable.reporting.text import table

_Table = list[Sequence[str]]


def _share(up: float | None, down: float | None) -> str:
    """Show an availability with two significant digits of its unavailability, however many nines come first."""
    if up is None or down is None:
        return "-"
    if 0 < down < 1e-9:
        return f"1 - {down:.2g}"
    exponent = int(f"{down:e}".partition("e")[2])
    return f"{up * 100:.{max(2, -exponent - 1)}f}%"


def _row(name: str, found: Estimate) -> Sequence[str]:
    low, high, over = found.unavailability_low, found.unavailability_high, found.interval_availability
    return (
        name,
        _share(found.availability, found.unavailability),
        "-" if found.nines is None else f"{found.nines:.1f}",
        words.duration(found.downtime_s_per_year),
        "-" if low is None or high is None else f"{show_duration(low * YEAR_S)} to {show_duration(high * YEAR_S)}",
        words.duration(found.mttf_s),
        words.duration(found.mttr_s),
        _share(over, None if over is None else 1 - over),
    )


def _value(each: Value) -> str:
    return {"time": show_duration, "share": words.share}.get(each.kind, "{:.4g}".format)(each.value)


def tables(forecast: Forecast) -> dict[str, _Table]:
    """The forecast's tables by title. The first row of each is its heading."""
    head = (
        "of",
        "availability",
        "nines",
        "down a year",
        "95% interval",
        "MTTF",
        "MTTR",
        f"first {show_duration(forecast.interval_s)}",
    )
    found = {
        "Forecast": [
            head,
            _row("the whole system", forecast.system),
            *(_row(*each) for each in forecast.operations.items()),
        ]
    }
    if forecast.parameters:
        found["Parameters"] = [
            ("parameter", "value", "from", "saved a year, if 10% better"),
            *(
                (
                    x.name,
                    _value(x),
                    plural(x.measurements, "injection") if x.measurements else "the model",
                    show_duration(x.saves_s_per_year),
                )
                for x in forecast.parameters[:20]
            ),
        ]
    return found


def best_to_improve(forecast: Forecast) -> list[str]:
    """The parameter whose improvement would save the most downtime, or several if they tie."""
    most = max((each.saves_s_per_year for each in forecast.parameters), default=0)
    return [each.name for each in forecast.parameters if each.saves_s_per_year > 0.999 * most]


def story(forecast: Forecast) -> Iterator[str]:
    """Yield the sentences that sum up the forecast."""
    system = forecast.system
    share, down = _share(system.availability, system.unavailability), words.duration(system.downtime_s_per_year)
    yield f"By the model '{forecast.model}' the availability is {share}, which is {down} down a year."
    if forecast.lost_data:
        yield "The system also lost acknowledged writes under these faults. The forecast counts only downtime."
    yield "The forecast is only as good as the model's failure rates, which no campaign can measure."
    best = best_to_improve(forecast)
    if best:
        yield f"Most worth improving: {', or '.join(best[:4])}."


def text_lines(forecast: Forecast) -> list[str]:
    lines = [
        line for rows in tables(forecast).values() for line in ("", *table([list(map(one_line, row)) for row in rows]))
    ]
    return [*lines, "", *map(one_line, story(forecast))]


def for_page(forecast: Forecast | None) -> dict[str, Any]:
    """The variables that forecast.html needs."""
    return {
        "tables": tables(forecast) if forecast else {},
        "forecast_story": list(story(forecast)) if forecast else [],
        "diagrams": [(each.title, _draw(each)) for each in forecast.diagrams] if forecast else [],
    }


def html_section(forecast: Forecast) -> Markup:
    """The forecast's section of a campaign's report."""
    return Markup(render_page("checkers/forecast/forecast.html", **for_page(forecast)))


def _draw(diagram: Diagram) -> Markup:
    from shaketable.reporting.graph import Graph, Mark, render_svg  # Only a diagram needs this.

    marks: dict[bool | None, Mark] = {True: "covered", False: "failing", None: "plain"}
    graph = Graph({f"b{index}": (label, marks[up]) for index, (label, up) in enumerate(diagram.boxes)})
    for source, target, label in diagram.arrows:
        graph.arrows[f"b{source}", f"b{target}", "plain"].append(label)
    return Markup(render_svg(graph))
