"""What came of each injection: when it was detected, when it was over, and whether that took our help."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from shaketable.analysis.summary import Injection
from shaketable.analysis.survey import Cycle, FaultSpan


def injection(fault: FaultSpan, cycle: Cycle) -> Injection:
    def since(origin: float, moment: float | None) -> float | None:
        return None if moment is None else round(max(0.0, moment - origin), 6)

    outages = [each for own in fault.outages.values() for each in own]
    is_known = bool(fault.outages) and all(each.end is not None for each in outages)
    over = max((each.end or 0 for each in outages), default=fault.start) if is_known else None
    down, up = _heartbeat(fault, cycle)
    return Injection(
        name=fault.name,
        cycle=cycle.number,
        start_s=round(fault.start - cycle.start, 6),
        end_s=since(cycle.start, fault.ended),
        took_hold=fault.held is not None,
        ended_by=fault.ended_by,
        restart_s=since(fault.start, fault.ended) if fault.ended_by == "supervisor" else None,
        ready_s=since(fault.start, fault.ready),
        hosts=fault.hosts,
        failover_s=since(fault.start, fault.failed_over.t if fault.failed_over else None),
        new_leader=fault.failed_over.host if fault.failed_over else None,
        detected_s=since(fault.start, min((each.noticed for each in outages), default=None)),
        heartbeat_detected_s=since(fault.start, down),
        heartbeat_recovered_s=since(fault.start, up),
        recovered_s=since(fault.start, over),
        automatic=None
        if not fault.outages
        else over is not None and (fault.ended_by == "supervisor" or over < fault.undone_from),
        downtime_s=_length_s((each.start, each.end or 0) for each in outages) if is_known else None,
        downtime_by_operation_s={
            name: _length_s((each.start, each.end or 0) for each in own) if all(each.end for each in own) else None
            for name, own in fault.outages.items()
        },
    )


def _length_s(spans: Iterable[tuple[float, float]]) -> float:
    """Of their union."""
    total = covered = 0.0
    for start, end in sorted(spans):
        total, covered = total + max(0, end - max(start, covered)), max(covered, end)
    return round(total, 6)


def _heartbeat(fault: FaultSpan, cycle: Cycle) -> tuple[float | None, float | None]:
    """When a heartbeat first said down, before any later fault began, and when all that did said alive again."""
    later = bisect_right(cycle.faults, fault.held or fault.start, key=lambda each: each.start)
    until = cycle.faults[later].start if later < len(cycle.faults) else float("inf")
    first: dict[str, float] = {}
    back: dict[str, float | None] = {}
    for index in range(bisect_left(cycle.heartbeats, fault.start, key=lambda each: each.t), len(cycle.heartbeats)):
        beat = cycle.heartbeats[index]
        if beat.t >= until and None not in back.values():
            break
        if beat.alive is False and beat.t < until:
            first.setdefault(beat.name, beat.t)
            back[beat.name] = None
        elif beat.alive and beat.name in back and back[beat.name] is None:
            back[beat.name] = beat.t
    times = [each for each in back.values() if each is not None]
    return min(first.values(), default=None), max(times) if times and len(times) == len(back) else None
