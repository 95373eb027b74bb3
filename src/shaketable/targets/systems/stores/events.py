"""The event of the checker `stores`. The rules in core/history/events.py hold here too."""

from shaketable.checkers.durability.events import Loss
from shaketable.core.history.events import Event


class StoreReadBack(Event, tag="store-read-back"):
    """A store's values were compared with its writes. `lost` also counts the values of earlier cycles."""

    store: str
    may_lose_writes: bool
    acknowledged: int
    lost: int
    losses: list[Loss] = []
    duplicated: int = 0
    unexpected: int = 0
