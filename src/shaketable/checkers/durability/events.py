"""The events of the durability check. The rules in core/history/events.py hold here too."""

from typing import Literal

import msgspec

from shaketable.core.history.events import Event

MOST_VALUES = 1000
Written = Literal["in-cycle", "earlier", "by-others"]


class LossPart(msgspec.Struct):
    """The lost writes between one start or end of a fault and the next.

    `next_kept_s` is when the next write that survived was acknowledged, if there was one.
    """

    count: int
    first_s: float
    last_s: float
    next_kept_s: float | None


class Loss(msgspec.Struct):
    """Values that went missing together.

    `first_s` and `last_s` are when the first and the last of them were acknowledged, counted from the start of the
    cycle. They are negative for earlier writes, and None for values that the run did not write.
    `faults` are those that may have caused the loss. `hosts` is empty if they acted on this machine.
    """

    count: int
    written: Written
    first_s: float | None
    last_s: float | None
    faults: list[str]
    hosts: list[str]
    after_cycle: bool = False
    parts: list[LossPart] = []  # Only for the writes of this cycle.


class ReadBack(Event, tag="read-back"):
    """The result of reading the values back and comparing them with the writes.

    `totals` counts the lost, duplicated and unexpected values, and `values` lists the first of each. `earlier` counts
    the values from before the cycle that had to survive it.
    """

    acknowledged: int
    uncertain: int
    uncertain_kept: int
    totals: dict[str, int]
    values: dict[str, list[str]]
    earlier: int = 0
    losses: list[Loss] = []

    def added_to(self, before: "ReadBack | None") -> "ReadBack":
        """The sum of two read-backs of one cycle, such as those before and after its clean-up."""
        if before is None:
            return self
        return ReadBack(
            t=self.t,
            acknowledged=before.acknowledged + self.acknowledged,
            uncertain=before.uncertain + self.uncertain,
            uncertain_kept=before.uncertain_kept + self.uncertain_kept,
            totals={kind: before.totals[kind] + count for kind, count in self.totals.items()},
            values={kind: (before.values[kind] + values)[:MOST_VALUES] for kind, values in self.values.items()},
            earlier=before.earlier,
            losses=before.losses + self.losses,
        )


class WritesLost(Event, tag="writes-lost"):
    """When the writes of an operation that a read-back missed were acknowledged.

    Each span has the first time, the last time and the number of its writes. `earlier` counts the lost values from
    before the cycle.
    """

    operation: str
    spans: list[tuple[float, float, int]]
    earlier: int = 0
