"""Lays out a part of a scenario's timeline: its faults and marks, above each operation's latency and failures.

Nearly every run draws one, and loading Matplotlib would be a third of a short run's CPU time. So a template draws it.
A place across is in thousandths of the width, so that the chart fits any screen while its text keeps its size.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from shaketable.checkers.base import MarkKind
from shaketable.checkers.outages.timeline import TimeSlot
from shaketable.core.units import plural, show_duration
from shaketable.methods.campaign.bands import Span, bands
from shaketable.methods.campaign.tracks import Injected, Marked, Tracks
from shaketable.reporting.drawing import label

_ACROSS = 1000
_NARROW_ROW, _LATENCY, _OUTAGES, _FAILURES = 16, 60, 14, 20  # Heights in pixels.
_SYMBOLS_APART = 8  # In thousandths of the width.
_MOST_CYCLE_MARKS = 30
_MOST_TICKS = 8
_CROWDED = "pale where several are too close to tell apart"


class TimelineBar(NamedTuple):
    """A rectangle. `kind` is its class in timeline.css."""

    kind: str
    left: float
    width: float
    top: float
    height: float
    strength: float


@dataclass
class TimelineRow:
    """One row of a chart. Its heights are in pixels from its top."""

    title: str
    height: int
    note: str = ""
    labels: list[tuple[float, str]] = field(default_factory=list)  # They stand on the left, each at a height.
    levels: list[float] = field(default_factory=list)  # The heights of the grid's lines.
    bars: list[TimelineBar] = field(default_factory=list)
    paths: dict[str, str] = field(default_factory=dict)  # By their classes in timeline.css.
    symbols: list[tuple[MarkKind, float, float]] = field(default_factory=list)


class TimelineChart:
    """The rows from the top down: one for each fault, one for each title of mark, and one for each operation.

    It shows the times in `window`, in at most `columns` steps. Its axis counts from `origin`.
    """

    def __init__(
        self, tracks: Tracks, window: Span, columns: int, operations: Sequence[str], origin: float = 0.0
    ) -> None:
        self._tracks, self._start, self._end = tracks, window[0], max(window[1], window[0] + 0.001)
        self._column_s = (self._end - self._start) / columns
        self._injections = [each for each in tracks.injections if self._shows(each.start, each.end)]
        self._marks = [each for each in tracks.marks if self._shows(each.start, each.end)]
        self._under_faults = self._bars("under-fault", [(each.held, each.end) for each in self._injections], 0, 0)
        self.rows = [*self._fault_rows(), *self._mark_rows(), *map(self._operation_row, operations)]
        self.ticks = self._ticks(origin)
        starts = list(tracks.timeline.offsets_s.values())[1:]
        inside = [self._x(start) for start in starts if self._start < start < self._end]
        self.cycle_starts = inside if len(inside) <= _MOST_CYCLE_MARKS else []

    @property
    def kinds(self) -> set[str]:
        """The kinds of thing that it draws, for the legend."""
        found = {"cycle"} if self.cycle_starts else set()
        for row in self.rows:
            found.update((bar.kind for bar in row.bars), row.paths, (kind for kind, _, _ in row.symbols))
        return found

    def _shows(self, start: float, end: float) -> bool:
        return start <= self._end and end >= self._start

    def _x(self, time_s: float) -> float:
        return round(_ACROSS * min(max((time_s - self._start) / (self._end - self._start), 0), 1), 1)

    def _ticks(self, origin: float) -> list[tuple[float, str]]:
        """The places and the texts of evenly spaced round times."""
        length_s = self._end - self._start
        unit_s, unit = (3600, "h") if length_s > 8 * 3600 else (60, "min") if length_s > 480 else (1, "s")
        least = length_s / unit_s / _MOST_TICKS
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        first, last = ((time_s - origin) / unit_s / step for time_s in (self._start, self._end))
        times = [number * step for number in range(math.ceil(first - 1e-6), math.floor(last + 1e-6) + 1)]
        return [(self._x(origin + time * unit_s), f"{time:g} {unit}") for time in times]

    def _bars(self, kind: str, spans: Iterable[Span], top: float, height: float) -> list[TimelineBar]:
        shown = [(max(start, self._start), min(end, self._end)) for start, end in spans if self._shows(start, end)]
        joined: list[tuple[float, float, float]] = []
        for band in bands(shown, self._column_s):
            touches = joined and joined[-1][1:] == (band.start, band.strength)  # A seam would show between two bars.
            joined.append((joined.pop()[0] if touches else band.start, band.end, band.strength))
        return [
            TimelineBar(kind, self._x(start), round(self._x(end) - self._x(start), 1), top, height, strength)
            for start, end, strength in joined
        ]

    def _row(self, title: str, height: int) -> TimelineRow:
        return TimelineRow(label(title), height, bars=[bar._replace(height=height) for bar in self._under_faults])

    def _fault_rows(self) -> Iterable[TimelineRow]:
        by_name: defaultdict[str, list[Injected]] = defaultdict(list)
        for each in self._injections:
            by_name[each.injection.name].append(each)
        for name, own in by_name.items():
            row = TimelineRow(label(name), _NARROW_ROW, labels=[(_NARROW_ROW / 2, "fault")])
            row.bars = self._bars("fault", [(each.held, each.end) for each in own], 2, _NARROW_ROW - 4)
            row.note = _note_if_crowded(row.bars, plural(len(own), "injection"))
            slow = [(each.start, each.held) for each in own if each.held - each.start > self._column_s]
            row.bars += self._bars("injecting", slow, 2, _NARROW_ROW - 4)
            yield row

    def _mark_rows(self) -> Iterable[TimelineRow]:
        by_title: defaultdict[tuple[int, str], list[Marked]] = defaultdict(list)
        for each in self._marks:
            by_title[get_args(MarkKind).index(each.mark.kind), each.mark.title].append(each)
        for (_, title), marks in sorted(by_title.items()):
            row, kind, middle = self._row(title, _NARROW_ROW), marks[0].mark.kind, _NARROW_ROW / 2
            row.labels = [(middle, kind)]
            row.bars += self._bars("lasting", [each[:2] for each in marks if each.end > each.start], middle - 1, 2)
            row.symbols = [(kind, x, middle) for x in self._places(marks)]
            if writes := sum(each.mark.writes for each in marks):
                row.note = f"({writes:,})"
            yield row

    def _places(self, marks: Iterable[Marked]) -> list[float]:
        """Where symbols stand: at each mark's start, and along a loss, with at most one for each write."""
        places: dict[int, float] = {}
        for start, end, mark in marks:
            left = self._x(start)
            length = self._x(end) - left if mark.kind == "loss" else 0
            count = min(mark.writes or 1, int(length // _SYMBOLS_APART) + 1)
            for number in range(count):
                place = round(left + length * number / max(count - 1, 1), 1)
                places.setdefault(int(place // _SYMBOLS_APART), place)
        return list(places.values())

    def _operation_row(self, name: str) -> TimelineRow:
        """Its latencies, above a strip of outages and a strip of failures if it had any."""
        columns = self._columns(name)
        outages = [span for span in self._tracks.outages[name] if self._shows(*span)]
        failing = {x: column for x, column in columns.items() if column.bad}
        row = self._row(name, _LATENCY + _OUTAGES * bool(outages) + _FAILURES * bool(failing))
        self._draw_latencies(row, name, {x: column for x, column in columns.items() if column.good})
        if not columns:
            row.note = "no calls"
        if outages:
            bars = self._bars("outage", outages, _LATENCY + 4, _OUTAGES - 6)
            row.bars += bars
            row.labels.append((_LATENCY + 8, "down"))
            row.note = _note_if_crowded(bars, plural(len(outages), "outage"))
        if failing:
            row.labels.append((row.height - _FAILURES / 2 + 1, "not ok"))
            # One failure among thousands of calls must still show.
            heights = {x: max(2, (_FAILURES - 2) * each.bad // (each.bad + each.good)) for x, each in failing.items()}
            row.paths["failures"] = "".join(f"M{x:g} {row.height}v-{height}" for x, height in heights.items())
        return row

    def _columns(self, name: str) -> dict[float, TimeSlot]:
        """The operation's slots, added up so that they fit the columns, by their places."""
        timeline = self._tracks.timeline
        each_column = math.ceil(self._column_s / timeline.slot_s - 1e-6) or 1
        columns: defaultdict[int, TimeSlot] = defaultdict(TimeSlot)
        for number, slot in timeline.between(name, self._start, self._end).items():
            column = columns[number // each_column]
            column.good += slot.good
            column.bad += slot.bad
            column.total_latency_s += slot.total_latency_s
            column.worst_latency_s = max(column.worst_latency_s, slot.worst_latency_s)
        return {self._x((number + 0.5) * each_column * timeline.slot_s): each for number, each in columns.items()}

    def _draw_latencies(self, row: TimelineRow, name: str, good: dict[float, TimeSlot]) -> None:
        means_s = {x: max(column.total_latency_s / column.good, 1e-5) for x, column in good.items()}
        worst_s = {x: max(column.worst_latency_s, 1e-5) for x, column in good.items()}
        low_s = min(means_s.values(), default=0.001) / 2
        high_s = max(max(worst_s.values(), default=0) * 2, low_s * 12)

        def y(latency_s: float) -> int:
            return round(_LATENCY * math.log(high_s / latency_s) / math.log(high_s / low_s))

        for tick_s in _round_latencies(low_s, high_s) if good else ():
            row.levels.append(y(tick_s))
            row.labels.append((min(y(tick_s), _LATENCY - 7), show_duration(tick_s)))  # Clear of the strip's label.
        # A write that was lost must not pass for a healthy call, so crosses take the place of its dots.
        losses = [each for each in self._marks if each.mark.kind == "loss" and each.mark.operation == name]
        for x in self._places(losses):
            nearest = min(means_s, key=lambda place: abs(place - x), default=None)
            row.symbols.append(("loss", x, _LATENCY / 2 if nearest is None else y(means_s[nearest])))
        # A dot stands where its calls were due, and a cross as much as their latency later.
        reach = {x: x + _ACROSS * mean_s / (self._end - self._start) + _SYMBOLS_APART for x, mean_s in means_s.items()}
        lost = {(self._x(start), self._x(end) + _SYMBOLS_APART) for start, end, _ in losses}
        kept = [x for x in good if not any(x <= right and left <= reach[x] for left, right in lost)]
        if kept:
            row.paths["spread"] = "".join(f"M{x:g} {y(means_s[x])}V{y(worst_s[x])}" for x in kept)
            # A very short line with round ends is a dot. A browser may leave out a line of no length at all.
            row.paths["latency"] = "".join(f"M{x:g} {y(means_s[x])}h.1" for x in kept)


def _round_latencies(low_s: float, high_s: float) -> list[float]:
    """At most four round values for a logarithmic scale."""
    steps = (1, 3) if high_s < 40 * low_s else (1,)
    ticks_s = [step * 10.0**power for power in range(-5, 6) for step in steps if low_s <= step * 10.0**power <= high_s]
    return ticks_s[:: math.ceil(len(ticks_s) / 4) or 1]


def _note_if_crowded(bars: Iterable[TimelineBar], count: str) -> str:
    return f"{count}, {_CROWDED}" if any(bar.strength < 1 for bar in bars) else ""
