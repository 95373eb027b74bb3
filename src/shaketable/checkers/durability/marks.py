"""Marks lost writes on the timeline, at the times when they were acknowledged."""

from collections.abc import Iterator

from shaketable.checkers.base import Mark
from shaketable.checkers.durability.events import ReadBack, WritesLost
from shaketable.checkers.outages.history_index import Cycle

_EARLIER = "Lost values from before the cycle"


def loss_marks(cycle: Cycle) -> Iterator[Mark]:
    """Values from before the cycle are marked at its start, so that the cycle which lost them shows it."""
    events = [event for event in cycle.checker_events if isinstance(event, WritesLost)]
    if not events:
        yield from _marks_of_an_older_history(cycle)
    for event in events:
        for first, last, count in event.spans:
            title, first_s, last_s = f"{event.operation}: lost writes", first - cycle.start, last - cycle.start
            yield Mark(title, cycle.number, first_s, last_s, "loss", event.operation, count)
        if event.earlier:
            yield Mark(_EARLIER, cycle.number, 0, 0, "loss", writes=event.earlier)


def _marks_of_an_older_history(cycle: Cycle) -> Iterator[Mark]:
    """It has only the first and the last time of each loss, and does not name the operation."""
    for event in cycle.checker_events:
        for loss in event.losses if isinstance(event, ReadBack) else ():
            if loss.written == "in-cycle" and loss.first_s is not None and loss.last_s is not None:
                yield Mark("Lost writes", cycle.number, loss.first_s, loss.last_s, "loss", writes=loss.count)
            else:
                yield Mark(_EARLIER, cycle.number, 0, 0, "loss", writes=loss.count)
