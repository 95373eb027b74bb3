"""Draws the timeline of a scenario as SVG: its faults, above each operation's latency and failures.

Nearly every run draws one, and loading Matplotlib would be a third of a short run's CPU time. So a template draws it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from shaketable.checkers.base import Mark
from shaketable.checkers.outages.summary import OperationSummary, ScenarioSummary
from shaketable.checkers.outages.timeline import Timeline
from shaketable.core.units import plural, show_duration
from shaketable.reporting.drawing import DOWN, FAULT, GOOD, INK, RULE, label
from shaketable.reporting.html import render_page

# Sizes in pixels.
_WIDTH, _LEFT, _RIGHT = 1100, 100, 20
_TITLE, _NARROW_ROW, _LATENCY, _FAILURES, _AXIS = 32, 22, 100, 30, 50
_MOST_CYCLE_MARKS = 30
_MOST_TICKS = 10
_WIDEST_CROWD = 4  # In slots.
_CROWDED = "pale where several are too close to tell apart"
_Span = tuple[float, float]


@dataclass
class Band:
    """One or more spans of time that are drawn as one bar. `covered` is the time that they really cover."""

    start: float
    end: float
    covered: float
    spans: int = 1

    @property
    def strength(self) -> float:
        """How opaque to draw it. A crowd of short outages is paler, so that it does not look like one long one."""
        return 1.0 if self.spans == 1 else (2 + round(3 * self.covered / (self.end - self.start))) / 5


def bands(spans: Iterable[_Span], slot_s: float) -> list[Band]:
    """Group (start, end) spans into bands that are wide enough to see. There are at most a few for each slot."""
    found: list[Band] = []
    reached = float("-inf")
    for start, end in sorted(spans):
        if end <= reached:
            continue
        start, reached = max(start, reached), end
        drawn_end = max(end, start + slot_s / 2)
        if not found or start - found[-1].end >= slot_s / 4:
            found.append(Band(start, drawn_end, end - start))
        elif drawn_end - (last := found[-1]).start <= _WIDEST_CROWD * slot_s:
            last.end, last.covered, last.spans = drawn_end, last.covered + end - start, last.spans + 1
        else:
            last.end = start
            found.append(Band(start, drawn_end, end - start))
    return found


@dataclass
class _ChartRow:
    """One row of the timeline. Its shapes are in pixels, from the left of the chart and the top of the row."""

    top: float
    height: float
    title: str
    title_colour: str
    note: str = ""
    # The height and the text of each label on the left. A row with several also gets a grid line at each.
    labels: list[tuple[float, str]] = field(default_factory=list)
    # The left, top, width, height, colour and opacity of each rectangle.
    bars: list[tuple[float, float, float, float, str, float]] = field(default_factory=list)
    # The path, colour, width and opacity of each set of lines.
    lines: list[tuple[str, str, float, float]] = field(default_factory=list)


def render_chart(scenario: ScenarioSummary, timeline: Timeline, marks: Sequence[Mark] = ()) -> str:
    chart = _TimelineChart(scenario, timeline, marks)
    offsets_s = list(timeline.offsets_s.values())
    return render_page(
        "methods/campaign/templates/timeline.html",
        rows=chart.rows,
        width=_WIDTH,
        height=chart.bottom + _AXIS,
        left=_LEFT,
        right=_WIDTH - _RIGHT,
        bottom=chart.bottom,
        ticks=[(chart.x(time_s), f"{time_s:g}") for time_s in _round_times(timeline.length_s)],
        cycle_starts=[chart.x(each) for each in offsets_s[1:]] if len(offsets_s) <= _MOST_CYCLE_MARKS else [],
        axis_title="seconds" + (", with the cycles end to end" if scenario.cycles > 1 else ""),
        ink=INK,
        rule=RULE,
    )


def _round_times(length_s: float) -> list[float]:
    """Evenly spaced round times from 0, for the axis."""
    least_step_s = max(length_s, 0.001) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(least_step_s))
    step_s = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step_s)
    return [index * step_s for index in range(int(length_s / step_s + 1e-6) + 1)]


class _TimelineChart:
    """Lays out the rows from the top down: one for each fault and each kind of mark, then two for each operation."""

    def __init__(self, scenario: ScenarioSummary, timeline: Timeline, marks: Sequence[Mark]) -> None:
        self._timeline = timeline
        self.rows: list[_ChartRow] = []
        self.bottom = 0.0
        faults: dict[str, list[_Span]] = {}
        for fault in scenario.faults:
            if fault.took_hold:
                faults.setdefault(fault.name, []).append(self._span(fault.cycle, fault.start_s, fault.end_s))
        self._under_faults = [span for spans in faults.values() for span in spans]
        marked: dict[tuple[str, str], list[_Span]] = {}
        for mark in marks:
            marked.setdefault((mark.title, mark.label), []).append(self._span(mark.cycle, mark.start_s, mark.end_s))
        for name, spans in faults.items():
            self._fault_row(name, spans)
        for (title, kind), spans in marked.items():
            self._mark_row(title, kind, spans)
        for name, found in scenario.operations.items():
            self._latency_row(name, found)
            self._failure_row(name)

    def x(self, time_s: float) -> float:
        share = min(max(time_s / max(self._timeline.length_s, 0.001), 0), 1)
        return round(_LEFT + share * (_WIDTH - _LEFT - _RIGHT), 1)

    def _slot_x(self, index: int) -> float:
        return self.x((index + 0.5) * self._timeline.slot_s)

    def _span(self, cycle: int, start_s: float, end_s: float | None) -> _Span:
        """A span within a cycle, as times on the chart. A span with no end lasts until the cycle ends."""
        offsets = self._timeline.offsets_s
        cycle_end = offsets.get(cycle + 1, self._timeline.length_s)
        start = offsets[cycle] + start_s
        end = cycle_end if end_s is None else min(offsets[cycle] + end_s, cycle_end)
        return start, max(start, end)

    def _add_row(self, height: float, title: str = "", title_colour: str = INK) -> _ChartRow:
        row = _ChartRow(self.bottom + (_TITLE if title else 6), height, label(title), title_colour)
        self.rows.append(row)
        self.bottom = row.top + height
        return row

    def _shade(self, row: _ChartRow, spans: Iterable[_Span], colour: str, opacity: float, part: _Span = (0, 1)) -> bool:
        """Draw spans as bars over a part of the row's height. Returns whether any is pale, as it stands for several."""
        by_strength: dict[float, list[_Span]] = {}
        for band in bands(spans, self._timeline.slot_s):
            alike = by_strength.setdefault(band.strength, [])
            start = alike.pop()[0] if alike and alike[-1][1] == band.start else band.start  # Or a seam would show.
            alike.append((start, band.end))
        top, height = part[0] * row.height, (part[1] - part[0]) * row.height
        for strength, alike in by_strength.items():
            for start, end in alike:
                row.bars.append((self.x(start), top, self.x(end) - self.x(start), height, colour, opacity * strength))
        return min(by_strength, default=1) < 1

    def _fault_row(self, name: str, spans: list[_Span]) -> None:
        row = self._add_row(_NARROW_ROW, name, "#8a5a00")
        row.labels = [(row.height / 2, "fault")]
        if self._shade(row, spans, FAULT, 1):
            row.note = f"{plural(len(spans), 'injection')}, {_CROWDED}"

    def _mark_row(self, title: str, kind: str, marked: list[_Span]) -> None:
        row = self._add_row(_NARROW_ROW, title, DOWN)
        row.labels = [(row.height / 2, kind)]
        self._shade(row, self._under_faults, FAULT, 0.16)
        self._shade(row, (span for span in marked if span[1] > span[0]), DOWN, 0.5, (0.3, 0.7))
        crosses = dict.fromkeys(f"M{self.x(start) - 4:.0f} {row.height / 2 - 4}l8 8m0 -8l-8 8" for start, _ in marked)
        row.lines.append(("".join(crosses), DOWN, 2, 1))

    def _latency_row(self, name: str, found: OperationSummary) -> None:
        row = self._add_row(_LATENCY, name)
        good = {index: slot for index, slot in self._timeline.slots.get(name, {}).items() if slot.good}
        means_s = [max(slot.total_latency_s / slot.good, 1e-5) for slot in good.values()]
        worst_s = [max(slot.worst_latency_s, 1e-5) for slot in good.values()]
        low_s, high_s = min(means_s, default=0.001) / 2, max(worst_s, default=0.01) * 2
        high_s = max(high_s, low_s * 20)

        def y(latency_s: float) -> float:
            return round(row.height * math.log(high_s / latency_s) / math.log(high_s / low_s), 1)

        ticks_s = [step * 10.0**power for power in range(-5, 6) for step in ((1, 3) if high_s < low_s * 150 else (1,))]
        row.labels = [(y(tick_s), show_duration(tick_s)) for tick_s in ticks_s if low_s <= tick_s <= high_s]
        points = [f"M{self._slot_x(index)} {y(mean_s)}" for index, mean_s in zip(good, means_s, strict=True)]
        spreads = [f"{point}V{y(each_s)}" for point, each_s in zip(points, worst_s, strict=True)]
        # A line of no length, with round ends, is a dot.
        row.lines += [("".join(spreads), GOOD, 1.4, 0.35), ("".join(f"{point}h0" for point in points), GOOD, 3.5, 1)]
        self._shade(row, self._under_faults, FAULT, 0.16)
        outages = (self._span(each.cycle, each.start_s, each.end_s) for each in found.outages)
        if self._shade(row, outages, DOWN, 1, (0, 0.07)):
            row.note = f"{plural(len(found.outages), 'outage')}, {_CROWDED}"

    def _failure_row(self, name: str) -> None:
        row = self._add_row(_FAILURES)
        row.labels = [(row.height / 2, "not ok")]
        strokes = [
            f"M{self._slot_x(index)} {row.height}v-{row.height * slot.bad / (slot.bad + slot.good):.1f}"
            for index, slot in self._timeline.slots.get(name, {}).items()
            if slot.bad
        ]
        row.lines.append(("".join(strokes), DOWN, 2, 0.6))
