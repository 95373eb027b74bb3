"""Groups spans of time into a bounded number of bars that are wide enough to see."""

from collections.abc import Iterable
from dataclasses import dataclass

_WIDEST_CROWD = 4  # In slots.
Span = tuple[float, float]


@dataclass
class Band:
    """One or more spans of time that are drawn as one bar. `covered` is the time that they really cover."""

    start: float
    end: float
    covered: float
    spans: int = 1

    @property
    def strength(self) -> float:
        """How opaque to draw it. A crowd of short outages is paler, so that it does not look like one long one."""
        return 1.0 if self.spans == 1 else (2 + round(3 * self.covered / (self.end - self.start))) / 5


def bands(spans: Iterable[Span], slot_s: float) -> list[Band]:
    """Group (start, end) spans into bands that are wide enough to see. There are at most a few for each slot."""
    found: list[Band] = []
    reached = float("-inf")
    for start, end in sorted(spans):
        if end <= reached:
            continue
        start, reached = max(start, reached), end
        drawn_end = max(end, start + slot_s / 2)
        if not found or start - found[-1].end >= slot_s / 4:
            found.append(Band(start, drawn_end, end - start))
        elif drawn_end - (last := found[-1]).start <= _WIDEST_CROWD * slot_s:
            last.end, last.covered, last.spans = drawn_end, last.covered + end - start, last.spans + 1
        else:
            last.end = start
            found.append(Band(start, drawn_end, end - start))
    return found
