"""Gathers a history's calls into batches, because to take each call on its own would be slower."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from shaketable.core.history.events import Call, Event

Batch = dict[str, list[Call]]  # The calls of each operation, in the order of the history.
_MOST_CALLS = 1000


def in_batches(history: Iterable[Event]) -> Iterator[Event | Batch]:
    """Yield the events in their order, with a batch in place of each series of calls.

    Another frequent event, such as a checker's record of a write, does not end a series, and may overtake its calls.
    """
    batch: Batch = defaultdict(list)
    room = _MOST_CALLS
    for event in history:
        if type(event) is Call:
            batch[event.operation].append(event)
            room -= 1
            if not room:
                yield batch
                batch, room = defaultdict(list), _MOST_CALLS
            continue
        if batch and not event.is_frequent:
            yield batch
            batch, room = defaultdict(list), _MOST_CALLS
        yield event
    if batch:
        yield batch
