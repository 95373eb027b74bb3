"""Groups lost values into spans of time, and finds the faults that may have caused each span."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from shaketable.checkers.durability.events import Loss, LossPart, Written
from shaketable.core.units import plural

_MOST_DESCRIBED = 5
_MOST_SPANS = 200


@dataclass(eq=False)
class Suspect:
    """An injection of a fault since the values were last read, which may have caused a loss."""

    name: str
    hosts: list[str]
    start: float
    end: float = math.inf
    type: str = ""


def find_losses(
    lost: Collection[str],
    acknowledged: Mapping[str, float],
    earlier: Mapping[str, float | None],
    faults: Sequence[Suspect],
    cycle_start: float,
) -> list[Loss]:
    """Group the lost values by when they were written and by the faults that may have caused the loss.

    `acknowledged` has the time of each write of this cycle. `earlier` has that of each older value, if it is known.
    """

    def loss(written: Written, count: int, times: Sequence[float], suspects: Sequence[Suspect]) -> Loss:
        first_s = round(min(times) - cycle_start, 6) if times else None
        last_s = round(max(times) - cycle_start, 6) if times else None
        names = list(dict.fromkeys(fault.name for fault in suspects))
        hosts = list(dict.fromkeys(host for fault in suspects for host in fault.hosts))
        return Loss(count, written, first_s, last_s, names, hosts)

    times_by_suspects: defaultdict[tuple[Suspect, ...], list[float]] = defaultdict(list)
    next_kept_after: dict[float, float] = {}
    for times, next_kept in _gaps(lost, acknowledged):
        times_by_suspects[_suspects(faults, times[0], next_kept)] += times
        next_kept_after |= dict.fromkeys(times, next_kept)
    losses = []
    for suspects, times in times_by_suspects.items():
        losses.append(loss("in-cycle", len(times), times, suspects))
        losses[-1].parts = list(_parts(times, next_kept_after, faults, cycle_start))

    older = [earlier[value] for value in lost if value in earlier]
    ours = [time for time in older if time is not None]
    if ours:
        losses.append(loss("earlier", len(ours), ours, faults))
    if len(older) > len(ours):
        losses.append(loss("by-others", len(older) - len(ours), [], faults))
    return losses


def _parts(
    times: Sequence[float], next_kept_after: Mapping[float, float], faults: Sequence[Suspect], cycle_start: float
) -> Iterator[LossPart]:
    """Split the times of lost writes wherever a fault starts or ends, so that each part has one injection to blame."""
    edges = sorted(edge for fault in faults for edge in (fault.start, fault.end))
    for _, group in groupby(times, key=lambda time: bisect_right(edges, time)):
        own = list(group)
        first_s, last_s, next_s = (round(each - cycle_start, 6) for each in (own[0], own[-1], next_kept_after[own[-1]]))
        yield LossPart(len(own), first_s, last_s, next_s if next_s < math.inf else None)


def lost_spans(lost: Collection[str], acknowledged: Mapping[str, float]) -> list[tuple[float, float, int]]:
    """The first time, the last time and the size of each series of lost writes. Of too many, the closest are joined."""
    spans = [(times[0], times[-1], len(times)) for times, _ in _gaps(lost, acknowledged)]
    pauses_s = sorted((after[0] - before[1] for before, after in pairwise(spans)), reverse=True)
    if len(spans) <= _MOST_SPANS:
        return spans
    joined = spans[:1]
    for first, last, count in spans[1:]:
        if first - joined[-1][1] > pauses_s[_MOST_SPANS - 1]:
            joined.append((first, last, count))
        else:
            joined[-1] = (joined[-1][0], last, joined[-1][2] + count)
    return joined


def _gaps(lost: Collection[str], acknowledged: Mapping[str, float]) -> Iterator[tuple[list[float], float]]:
    """Yield the times of each unbroken series of lost writes, with the time of the surviving write that follows it."""
    in_order = sorted(acknowledged, key=acknowledged.__getitem__)  # The calls of workers arrive out of order.
    gap: list[float] = []
    for is_lost, values in groupby(in_order, key=lost.__contains__):
        times = [acknowledged[value] for value in values]
        if gap:
            yield gap, times[0]
        gap = times if is_lost else []
    if gap:
        yield gap, math.inf


def _suspects(faults: Sequence[Suspect], gap_start: float, gap_end: float) -> tuple[Suspect, ...]:
    """The faults that were in place during the gap, or else those that came after it, or else the last before it."""
    later = [fault for fault in faults if fault.end >= gap_start]
    during = [fault for fault in later if fault.start <= gap_end]
    return tuple(during or later or faults[-1:])


def losses_in_words(losses: Sequence[Loss]) -> str:
    """A sentence for each of the first few losses."""
    sentences = [f"Of these, {_when_written(loss)}, and {_cause(loss)}." for loss in losses[:_MOST_DESCRIBED]]
    if len(losses) > _MOST_DESCRIBED:
        sentences.append(f"The summary has {plural(len(losses) - _MOST_DESCRIBED, 'more span')}.")
    return " ".join(sentences)


def _when_written(loss: Loss) -> str:
    verb = "was" if loss.count == 1 else "were"
    if loss.first_s is None or loss.last_s is None:
        return f"{plural(loss.count, 'value')} {verb} there before the cycle"
    first, last = f"{abs(loss.first_s):.3f} s", f"{abs(loss.last_s):.3f} s"
    if loss.first_s < 0 <= loss.last_s:
        span = f"from {first} before the cycle to {last} into it"
    else:
        span = f"at {first}" if first == last else f"from {first} to {last}"
        span += " before the cycle" if loss.first_s < 0 else " into the cycle"
    return f"{plural(loss.count, 'write')} {verb} acknowledged {span}"


def _cause(loss: Loss) -> str:
    if not loss.faults:
        return "went missing with no fault to blame"
    faults = " or ".join(f"'{name}'" for name in loss.faults)
    return f"went missing around {faults} on {', '.join(loss.hosts) or 'this machine'}"
