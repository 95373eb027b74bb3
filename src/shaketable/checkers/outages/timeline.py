"""Counts a scenario's calls in a bounded number of time slots, for the report's timeline and its close-ups."""

from dataclasses import dataclass, field
from functools import cached_property

from shaketable.checkers.outages.history_index import Cycle
from shaketable.core.history.events import Call

# A chart draws about 400 slots. A close-up shows a small part of the run, so it needs finer ones.
_FEWEST_SLOTS, _MOST_SLOTS, _MOST_SLOTS_OF_A_RUN = 400, 10_000, 100_000
_SHORTEST_SLOT_S = 0.02
_MOST_MESSAGES_IN_A_SLOT = 4


@dataclass(slots=True)
class TimeSlot:
    """The calls of one operation that were due in one slot. The latencies are those of the good calls."""

    good: int = 0
    bad: int = 0
    total_latency_s: float = 0.0
    worst_latency_s: float = 0.0
    # How many bad calls got each message. The key None counts those whose messages found no room.
    errors: dict[str | None, int] | None = None

    def add_error(self, call: Call) -> None:
        self.bad += 1
        if self.errors is None:
            self.errors = {}
        message: str | None = call.detail or call.outcome
        if message not in self.errors and len(self.errors) >= _MOST_MESSAGES_IN_A_SLOT:
            message = None
        self.errors[message] = self.errors.get(message, 0) + 1


@dataclass
class Timeline:
    """The time slots of each operation in a scenario, with the cycles laid end to end."""

    offsets_s: dict[int, float]  # Where each cycle starts, by its number.
    length_s: float
    most_slots: int
    slots: dict[str, dict[int, TimeSlot]] = field(default_factory=dict)

    @classmethod
    def of(cls, cycles: list[Cycle], rows: int = 1) -> "Timeline":
        """An empty timeline that is as long as these cycles together. `rows` counts the operations of all scenarios."""
        timeline = cls({}, 0.0, min(_MOST_SLOTS, _MOST_SLOTS_OF_A_RUN // max(rows, 1)))
        for cycle in cycles:
            timeline.offsets_s[cycle.number] = timeline.length_s
            timeline.length_s += cycle.end - cycle.start
        return timeline

    @cached_property
    def slot_s(self) -> float:
        slots = max(_FEWEST_SLOTS, min(self.most_slots, self.length_s // _SHORTEST_SLOT_S))
        return max(self.length_s, 0.001) / slots

    def span(self, cycle: int, start_s: float, end_s: float | None) -> tuple[float, float]:
        """A span within a cycle, as times on the timeline. A span with no end lasts until the cycle ends."""
        cycle_end = self.offsets_s.get(cycle + 1, self.length_s)
        start = min(self.offsets_s[cycle] + start_s, cycle_end)
        end = cycle_end if end_s is None else min(self.offsets_s[cycle] + end_s, cycle_end)
        return start, max(start, end)

    def between(self, operation: str, start: float, end: float) -> dict[int, TimeSlot]:
        """The slots of an operation that have calls and that overlap these times, by their numbers."""
        slots = self.slots.get(operation, {})
        numbers = range(int(start / self.slot_s), int(end / self.slot_s) + 1)
        return {number: slots[number] for number in numbers if number in slots}

    def add(self, cycle: Cycle, operation: str, calls: list[Call]) -> None:
        slots, offset_s, slot_s = self.slots.setdefault(operation, {}), self.offsets_s[cycle.number], self.slot_s
        for call in calls:
            index = int((offset_s + call.due - cycle.start) / slot_s)
            slot = slots.get(index) or slots.setdefault(index, TimeSlot())
            if call.outcome == "ok":
                latency_s = call.t - call.due
                slot.good += 1
                slot.total_latency_s += latency_s
                if latency_s > slot.worst_latency_s:
                    slot.worst_latency_s = latency_s
            elif call.outcome != "abandoned" and not call.lost:
                slot.add_error(call)
