"""Percentiles of a stream in constant memory."""

import math
from collections import Counter

_STEP = math.log(1.01)
_SMALLEST = 1e-6


class Histogram:
    """Counts positive values in buckets 1% wide, so a percentile is within 0.5% of the true one."""

    def __init__(self) -> None:
        self._buckets: Counter[int] = Counter()
        self.count = 0
        self.largest = 0.0

    def add(self, value: float) -> None:
        self._buckets[round(math.log(max(value, _SMALLEST)) / _STEP)] += 1
        self.count += 1
        self.largest = max(self.largest, value)

    def percentile(self, fraction: float) -> float | None:
        """The nearest-rank percentile, or None with no values."""
        remaining = max(1, math.ceil(fraction * self.count))
        for bucket in sorted(self._buckets):
            remaining -= self._buckets[bucket]
            if remaining <= 0:
                return min(math.exp(bucket * _STEP), self.largest)
        return None
