"""Learns how far the service's reads lag behind its writes, so that eventual consistency is not taken for a defect."""

import asyncio
from collections.abc import Iterator

_USUAL_LIMIT_S = 5.0
_FIRST_PAUSE_S = 0.05
_GROWTH = 2.5
_QUICK_LIMIT_S = 1.1


class ReadLag:
    """`limit_s` is how long a wrong read may last before it counts. `lag_s` is the longest that one did last."""

    def __init__(self, limit_s: float | None) -> None:
        self._least_limit_s = _USUAL_LIMIT_S if limit_s is None else limit_s
        self.lag_s = 0.0

    @property
    def limit_s(self) -> float:
        return max(self._least_limit_s, 2 * self.lag_s)

    @property
    def settling_s(self) -> float:
        """How long after a write a read is expected to show it."""
        return self.lag_s

    def note_lag(self, lag_s: float) -> None:
        self.lag_s = min(max(self.lag_s, lag_s), max(self._least_limit_s, _USUAL_LIMIT_S))

    async def settle(self) -> None:
        await asyncio.sleep(self.settling_s)

    def pauses(self, limit_s: float | None = None) -> Iterator[float]:
        """The pauses between repeated reads. They grow, and add up to the limit."""
        pause_s, left_s = _FIRST_PAUSE_S, self.limit_s if limit_s is None else limit_s
        while left_s > 0:
            yield min(pause_s, left_s)
            left_s -= pause_s
            pause_s = min(pause_s * _GROWTH, pause_s + 1.5)

    def first_pauses(self) -> Iterator[float]:
        """The pauses for a read whose address is only a guess, and so is not worth the whole limit."""
        return self.pauses(min(self.limit_s, max(_QUICK_LIMIT_S, 2 * self.lag_s)))
