"""Estimates the percentiles of a stream of values in constant memory."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, exp2, floor, log2

_STEP = log2(1.01)
_SMALLEST = 1e-6


class Histogram:
    """Counts positive values in buckets 1% wide, so a percentile is within 0.5% of the true one."""

    def __init__(self) -> None:
        self._buckets: Counter[int] = Counter()
        self.count = 0
        self.largest = 0.0

    def add(self, value: float) -> None:
        self._buckets[floor(log2(value if value > _SMALLEST else _SMALLEST) / _STEP + 0.5)] += 1
        self.count += 1
        if value > self.largest:
            self.largest = value

    def add_all(self, values: Sequence[float]) -> None:
        """The same as `add` for each value, but quicker."""
        self._buckets.update([floor(log2(each if each > _SMALLEST else _SMALLEST) / _STEP + 0.5) for each in values])
        self.count += len(values)
        self.largest = max(self.largest, max(values, default=0.0))

    def percentile(self, fraction: float) -> float | None:
        """Return the nearest-rank percentile, or None if there are no values."""
        remaining = max(1, ceil(fraction * self.count))
        for bucket in sorted(self._buckets):
            remaining -= self._buckets[bucket]
            if remaining <= 0:
                return min(exp2(bucket * _STEP), self.largest)
        return None
