"""Draws the readings, setpoints and inputs over time, above the CPU and memory that Shaketable itself used."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from shaketable.checkers.readings import Readings, Vector
from shaketable.core.quantities import Unit, show_quantity
from shaketable.reporting.drawing import DOWN, FAULT, GOOD, INK, RULE, SOFT, label, render_svg
from shaketable.reporting.html import render_page

_WIDTH, _LEFT, _RIGHT = 11.0, 1.1, 0.2
_TITLE, _METER, _SMALL, _AXIS = 0.36, 1.7, 0.8, 0.5
_MOST_POINTS, _MOST_DOTS, _MOST_SHADES = 1200, 200, 200


class ShadedSpan(NamedTuple):
    """A part of the chart to shade, in seconds since the header of the readings."""

    start: float
    end: float
    colour: str


def render_meters(readings: Readings, spans: Sequence[ShadedSpan] = ()) -> str:
    """Return the chart and its legend as HTML. It shades `spans`, and the times when a fault paused the controller."""
    started = readings.started
    assert started
    chart = _ReadingsChart(readings, spans)
    return render_page(
        "control/chart.html",
        svg=Markup(render_svg("meters", chart.draw)),
        has_setpoint=any(hold.meter in started.meters for hold in started.holds),
        has_input=bool(chart.inputs),
        has_fault=any(span.colour == FAULT for span in chart.spans),
        has_failure=any(span.colour == DOWN for span in chart.spans),
        has_gap=any(np.isnan(readings.column("value", name)).any() for name in started.meters),
    )


class _ReadingsChart:
    """A figure with one row for each meter and input, drawn from the top down. Sizes are in inches."""

    def __init__(self, readings: Readings, spans: Sequence[ShadedSpan]) -> None:
        started = readings.started
        assert started
        self._readings, self._started = readings, started
        self._x = np.arange(1.0, readings.count + 1) if started.by_case else readings.times
        self.spans = [*self._paused_spans(), *spans][:_MOST_SHADES]
        self._is_screening = readings.during("screen").any()
        self.inputs = [] if self._is_screening else readings.names("input")

    def draw(self) -> Any:
        from matplotlib.figure import Figure

        readings, started, inputs = self._readings, self._started, self.inputs
        held = {hold.meter for hold in started.holds}
        heights = {name: _METER if name in held or not held else _SMALL for name in started.meters}
        self._height = self._top = (
            sum(heights.values()) + (len(inputs) + 2) * (_SMALL + _TITLE) + len(heights) * _TITLE + _AXIS
        )
        self.figure = Figure(figsize=(_WIDTH, self._height))
        for name in sorted(started.meters, key=lambda name: name not in held):
            self._meter(name, heights[name])
        for name in inputs:
            self._input(name)
        self._row("The tester's own CPU", readings.column("own", "cpu"), "cpu", _SMALL, SOFT)
        last = self._row("The tester's own memory", readings.column("own", "rss"), "bytes", _SMALL, SOFT)
        last.tick_params(labelbottom=True, bottom=True)
        last.set_xlabel("test case" if started.by_case else "seconds", color=INK)
        return self.figure

    def _meter(self, name: str, height: float) -> None:
        meter, readings = self._started.meters[name], self._readings
        index = next((index for index, hold in enumerate(self._started.holds) if hold.meter == name), None)
        setpoints = None if index is None else readings.column("setpoint", index)
        title = name if name.replace("-", " ") in meter.about else f"{name}: {meter.about}"
        axes = self._row(title, readings.column("value", name), meter.unit, height, GOOD, setpoints)
        if index is not None and setpoints is not None:
            (x, levels), tolerance = self._thinned(setpoints), self._started.holds[index].tolerance
            axes.plot(x, levels, "--", color=DOWN, linewidth=1.1)
            axes.fill_between(
                x, levels * (1 - tolerance), levels * (1 + tolerance), color=DOWN, alpha=0.12, linewidth=0
            )

    def _input(self, name: str) -> None:
        planned = self._started.inputs.get(name)
        axes = self._row(
            f"Input {name}", self._readings.column("input", name), planned.unit if planned else "rate", _SMALL, INK
        )
        if planned and planned.choices:
            places = sorted({1, (len(planned.choices) + 1) // 2, len(planned.choices)})
            axes.set_yticks(places, [label(planned.choices[place - 1])[:12] for place in places])

    def _row(
        self, title: str, values: Vector, unit: Unit, height: float, colour: str, also: Vector | None = None
    ) -> Any:
        from matplotlib.ticker import MaxNLocator

        self._top -= _TITLE + height
        axes = self.figure.add_axes(
            (_LEFT / _WIDTH, self._top / self._height, 1 - (_LEFT + _RIGHT) / _WIDTH, height / self._height)
        )
        axes.set_title(label(title), pad=4)
        axes.plot(*self._thinned(values), self._line_style(), color=colour, linewidth=1.3, markersize=4.5)
        both = values if also is None else np.append(values, also)
        low, high = float(np.nanmin(both, initial=0)), float(np.nanmax(both, initial=0)) * 1.08 or 1
        scale = 1024.0 ** int(np.log(max(high, 1)) / np.log(1024)) if unit.startswith("bytes") else 1
        ticks = np.array(MaxNLocator(4 if height > 1 else 2).tick_values(low / scale, high / scale)) * scale
        axes.set_yticks(ticks, [show_quantity(float(tick), unit) for tick in ticks])
        axes.set_ylim(low, high)
        axes.set_xlim(0, max(float(self._x[-1]), 0.001) * 1.01)
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))
        axes.tick_params(labelbottom=False, bottom=False, left=False)
        axes.grid(axis="y", color=RULE, linewidth=0.5)
        for start, end, shade in self.spans:
            axes.axvspan(start, end, color=shade, alpha=0.16, linewidth=0)
            if shade == DOWN:
                axes.axvspan(start, end, fill=False, hatch="//", edgecolor=DOWN, alpha=0.35, linewidth=0)
        return axes

    def _line_style(self) -> str:
        if self._is_screening:
            return "."  # The cases of a screening experiment come in random order.
        return ".-" if self._readings.count <= _MOST_DOTS else "-"

    def _paused_spans(self) -> list[ShadedSpan]:
        edges = np.flatnonzero(np.diff(self._readings.during("paused"), prepend=False, append=False))
        return [
            ShadedSpan(self._x[max(first - 1, 0)], self._x[after - 1], FAULT)
            for first, after in zip(edges[::2], edges[1::2], strict=True)
        ]

    def _thinned(self, values: Vector) -> tuple[Vector, Vector]:
        """Return the points to draw. Of many, it keeps the lowest and highest of each stretch, so no peak is lost."""
        if len(values) <= _MOST_POINTS:
            return self._x, values
        parts = np.array_split(np.arange(len(values)), _MOST_POINTS // 2)
        order = np.nan_to_num(values, nan=-np.inf)
        rows = sorted({part[pick(order[part])] for part in parts for pick in (np.argmin, np.argmax)})
        return self._x[rows], values[rows]
