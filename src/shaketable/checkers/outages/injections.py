"""Summarises each injection: when it was detected, when the system recovered, and whether it did so by itself."""

from bisect import bisect_left, bisect_right

from shaketable.checkers.outages.history_index import Caused, Cycle, FaultSpan
from shaketable.checkers.outages.spans import total_s
from shaketable.checkers.outages.summary import Injection


def injection(fault: FaultSpan, cycle: Cycle) -> Injection:
    """Summarise one injection over all the operations that met it."""

    def since(origin: float, moment: float | None) -> float | None:
        return None if moment is None else round(max(0.0, moment - origin), 6)

    effects = list(fault.effects.values())
    outages = [outage for effect in effects for outage in effect.outages]
    recovered_s = _recovered_s(fault)
    noticed = min((each.noticed for each in outages if each.noticed is not None), default=None)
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
        detected_s=since(fault.start, noticed),
        heartbeat_detected_s=since(fault.start, down),
        heartbeat_recovered_s=since(fault.start, up),
        recovered_s=recovered_s,
        automatic=_is_automatic(fault, recovered_s),
        downtime_s=_downtime_s(outages) if effects else None,
        downtime_by_operation_s={name: _downtime_s(effect.outages) for name, effect in fault.effects.items()},
        shared_with=list(dict.fromkeys(name for effect in effects for name in effect.shared_with)),
        processes=fault.processes,
        packets=fault.packets,
        lasts_s=fault.lasts_s,
    )


def _recovered_s(fault: FaultSpan) -> float | None:
    effects = fault.effects.values()
    if not effects or any(effect.is_open or effect.unsettled for effect in effects):
        return None
    return round(max(effect.recovery_s for effect in effects), 6)


def _is_automatic(fault: FaultSpan, recovered_s: float | None) -> bool | None:
    """Whether the system recovered before Shaketable began to undo the fault. None if that is not known."""
    effects = fault.effects.values()
    if recovered_s is None:
        return False if any(effect.is_open or effect.unsettled == "flapping" for effect in effects) else None
    last_outage_end = max((outage.end or 0 for effect in effects for outage in effect.outages), default=0)
    return fault.ended_by == "supervisor" or max(last_outage_end, fault.start + recovered_s) < fault.undone_from


def _downtime_s(outages: list[Caused]) -> float | None:
    """The time for which any operation was down. None if an outage had not ended."""
    spans = [(outage.start, outage.end) for outage in outages if outage.end is not None]
    return round(total_s(spans), 6) if len(spans) == len(outages) else None


def _heartbeat(fault: FaultSpan, cycle: Cycle) -> tuple[float | None, float | None]:
    """Return when a heartbeat first reported a failure, and when all those that did were alive again.

    A failure counts only if it was reported before the next fault began.
    """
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
    all_back = max(times) if times and len(times) == len(back) else None
    return min(first.values(), default=None), all_back
