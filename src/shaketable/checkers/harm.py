"""What the checkers found wrong with a system's data in each cycle, and which injections are to blame for it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from shaketable.checkers.outages.history_index import Cycle, FaultSpan
from shaketable.checkers.outages.spans import Span

# The kind of every harm in which an acknowledged write is gone, whatever its checker calls it.
LOST = "lost"


@dataclass
class Harm:
    """Some lost writes, or some anomalies of one kind, that have the same suspects.

    They count for the first suspect alone, so that nothing is counted twice. No suspect means that no fault explains
    them. `written` is when the first and the last of the lost writes were made, on the run's clock.
    """

    kind: str
    count: int
    suspects: Sequence[FaultSpan]
    written: Span | None = None


@dataclass
class Inspection:
    """One check of one cycle. Unless it `is_settled`, the harm that it did not find may have happened all the same."""

    cycle: Cycle
    sees_losses: bool
    sees_anomalies: bool
    is_settled: bool
    harms: list[Harm] = field(default_factory=list)


class Suspects:
    """Finds the injections that may have caused a harm, with the likeliest first. Times are on the run's clock."""

    def __init__(self, faults: Iterable[FaultSpan]) -> None:
        self._faults = [fault for fault in faults if fault.held is not None]
        self._starts = [fault.start for fault in self._faults]
        self._edges = sorted([*self._starts, *(fault.ended or inf for fault in self._faults)])
        self._begun_by_edge: dict[int, list[FaultSpan]] = {}

    def are_all_after(self, moment: float) -> bool:
        return not self._starts or moment < self._starts[0]

    def of_anomaly(self, shown: float) -> list[FaultSpan]:
        """The faults that were in place when it showed, or else the last one to end before that."""
        edge = bisect_right(self._edges, shown)
        if edge not in self._begun_by_edge:
            begun = self._faults[: bisect_right(self._starts, shown)][::-1]
            in_place = [fault for fault in begun if shown < (fault.ended or inf)]
            self._begun_by_edge[edge] = in_place or sorted(begun, key=lambda fault: -(fault.ended or inf))[:1]
        return self._begun_by_edge[edge]

    def of_loss(self, written: float, next_kept: float) -> list[FaultSpan]:
        """The fault that came before any later write survived, and those that were in place. Or else the nearest."""
        position = bisect_right(self._starts, written)
        following, recent = self._faults[position : position + 1], self.of_anomaly(written)
        found = [fault for fault in following if fault.start <= next_kept]
        found += [fault for fault in recent if written < (fault.ended or inf)]
        if found:
            return found
        distances_s = [(fault.start - written, fault) for fault in following]
        distances_s += [(written - (fault.ended or inf), fault) for fault in recent]
        return [fault for _, fault in sorted(distances_s, key=lambda each: each[0])[:1]]


def blame_anomalies(kind: str, times: Sequence[float], suspects: Suspects) -> list[Harm]:
    """Group anomalies by their suspects. If one showed before the first fault, the kind needs no fault to occur."""
    if suspects.are_all_after(min(times)):
        return [Harm(kind, len(times), ())]
    return [Harm(kind, len(own), faults) for faults, own in _grouped((t, suspects.of_anomaly(t)) for t in times)]


def blame_losses(lost: Sequence[float], kept: Sequence[float], suspects: Suspects) -> list[Harm]:
    """Group lost writes by their suspects. `kept` has the times of the writes that survived, in order."""
    kept = [*kept, inf]
    blamed = ((time, suspects.of_loss(time, kept[bisect_left(kept, time)])) for time in lost)
    return [Harm(LOST, len(own), faults, (min(own), max(own))) for faults, own in _grouped(blamed)]


def _grouped(blamed: Iterable[tuple[float, list[FaultSpan]]]) -> Iterator[tuple[list[FaultSpan], list[float]]]:
    times: defaultdict[tuple[int, ...], list[float]] = defaultdict(list)
    suspects = {}
    for time, faults in blamed:
        key = tuple(map(id, faults))
        times[key].append(time)
        suspects[key] = faults
    return ((suspects[key], own) for key, own in times.items())
