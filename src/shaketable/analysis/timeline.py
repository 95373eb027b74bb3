"""A scenario's calls in a fixed number of time slots, its cycles end to end, for drawing."""

from dataclasses import dataclass, field

from shaketable.analysis.survey import Cycle
from shaketable.history.events import Call

_SLOTS = 400


@dataclass
class Slot:
    good: int = 0
    bad: int = 0
    total_latency_s: float = 0.0
    worst_latency_s: float = 0.0


@dataclass
class Timeline:
    offsets_s: dict[int, float]  # Where each cycle starts, by its number.
    length_s: float
    slots: dict[str, dict[int, Slot]] = field(default_factory=dict)

    @classmethod
    def of(cls, cycles: list[Cycle]) -> "Timeline":
        timeline = cls({}, 0.0)
        for cycle in cycles:
            timeline.offsets_s[cycle.number] = timeline.length_s
            timeline.length_s += cycle.end - cycle.start
        return timeline

    @property
    def slot_s(self) -> float:
        return max(self.length_s, 0.001) / _SLOTS

    def add(self, cycle: Cycle, call: Call) -> None:
        index = int((self.offsets_s[cycle.number] + call.due - cycle.start) / self.slot_s)
        slots = self.slots.setdefault(call.operation, {})
        slot = slots.get(index) or slots.setdefault(index, Slot())
        if call.outcome == "ok":
            slot.good += 1
            slot.total_latency_s += call.t - call.due
            slot.worst_latency_s = max(slot.worst_latency_s, call.t - call.due)
        elif call.outcome != "abandoned":
            slot.bad += 1
