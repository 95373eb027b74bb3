"""What the checkers found wrong with a system's data in each cycle, and which injections are to blame for it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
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

    def of_series(self, first: float, last: float, next_kept: float) -> list[FaultSpan]:
        """The faults that may have lost an unbroken series of writes, in order. If none met it, the nearest fault."""
        position, recent = bisect_right(self._starts, first), self.of_anomaly(first)
        met = [fault for fault in reversed(recent) if first < (fault.ended or inf)]
        met += self._faults[position : bisect_right(self._starts, next_kept)]
        if met:
            return met
        distances_s = [(fault.start - last, fault) for fault in self._faults[position : position + 1]]
        distances_s += [(first - (fault.ended or inf), fault) for fault in recent]
        return [fault for _, fault in sorted(distances_s, key=lambda each: each[0])[:1]]

    def split(self, times: Sequence[float]) -> Iterator[list[float]]:
        """Split times that are in order wherever a fault starts or ends."""
        return (list(own) for _, own in groupby(times, key=lambda time: bisect_right(self._edges, time)))


def blame_anomalies(kind: str, times: Sequence[float], suspects: Suspects) -> list[Harm]:
    """Group anomalies by their suspects. If one showed before the first fault, the kind needs no fault to occur."""
    if suspects.are_all_after(min(times)):
        return [Harm(kind, len(times), ())]
    return [Harm(kind, len(own), faults) for faults, own in _grouped((t, suspects.of_anomaly(t)) for t in times)]


def blame_losses(lost: Sequence[float], kept: Sequence[float], suspects: Suspects) -> list[Harm]:
    """Blame each unbroken series of lost writes. `kept` has the times of the writes that survived, in order."""
    kept = [*kept, inf]
    harms: list[Harm] = []
    for next_kept, series in groupby(sorted(lost), key=lambda time: kept[bisect_left(kept, time)]):
        parts = [(len(own), (own[0], own[-1])) for own in suspects.split(list(series))]
        harms += blame_series(parts, next_kept, suspects)
    return harms


def blame_series(parts: Sequence[tuple[int, Span]], next_kept: float, suspects: Suspects) -> Iterator[Harm]:
    """Blame an unbroken series of lost writes on the fault at which it ends, since that fault alone can explain it.

    Each part is a count and a span in which no fault starts or ends. If that fault was injected several times
    during the series, each injection gets the writes that came before it ended.
    """
    (_, (first, _)), (_, (_, last)) = parts[0], parts[-1]
    met = suspects.of_series(first, last, next_kept)
    culprit = _fault_at_end(met, last) if met else None
    for count, written in parts:
        by_name = {culprit.name: culprit} if culprit else {}
        by_name |= {fault.name: fault for fault in reversed(met) if written[1] < (fault.ended or inf)}
        yield Harm(LOST, count, list(by_name.values()), written)


def _fault_at_end(met: Sequence[FaultSpan], last_lost: float) -> FaultSpan:
    """The next fault after the last lost write, unless a fault was in place at that write and was over before it."""
    begun = [fault for fault in met if fault.start <= last_lost]
    in_place = [fault for fault in begun if last_lost < (fault.ended or inf)]
    following = met[len(begun) :]
    if following and not (in_place and (in_place[-1].ended or inf) <= following[0].start):
        return following[0]
    return (in_place or begun)[-1]


def _grouped(blamed: Iterable[tuple[float, list[FaultSpan]]]) -> Iterator[tuple[list[FaultSpan], list[float]]]:
    times: defaultdict[tuple[int, ...], list[float]] = defaultdict(list)
    suspects = {}
    for time, faults in blamed:
        key = tuple(map(id, faults))
        times[key].append(time)
        suspects[key] = faults
    return ((suspects[key], own) for key, own in times.items())
