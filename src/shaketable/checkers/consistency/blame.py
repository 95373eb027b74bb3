"""Blames the anomalies of one model in one cycle on that cycle's injections."""

from collections.abc import Sequence

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.results import LOSSES, WRITES
from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.checkers.harm import LOST, Harm, Inspection, Suspects, blame_anomalies, blame_losses
from shaketable.checkers.outages.history_index import Cycle

# The other models keep no data, or allow a history in which the last writes vanish.
_MODELS_THAT_SEE_LOSSES = ("set", "queue", "register")


def inspect(summary: ConsistencySummary, calls: Sequence[ClientCall], cycle: Cycle) -> Inspection:
    """`summary` must still have all its times. The calls are on the run's clock."""
    sees_losses = summary.model in _MODELS_THAT_SEE_LOSSES
    inspection = Inspection(cycle, sees_losses, sees_anomalies=True, is_settled=not summary.doubts)
    suspects = Suspects(cycle.faults)
    for kind, count in summary.counts.items():
        times = [cycle.start + start_s for start_s, _ in summary.times.get(kind, ())]
        shown = [cycle.start + example.at for example in summary.anomalies if example.kind == kind]
        if not times:
            harms = []
        elif kind not in LOSSES:
            harms = blame_anomalies(kind, times, suspects)
        elif any(map(suspects.are_all_after, shown)):
            harms = [Harm(LOST, len(times), (), (min(times), max(times)))]
        else:
            harms = blame_losses(times, _kept(summary, kind, calls, cycle), suspects)
        if count > len(times):
            # A few checks count what they cannot place in time. That is the doing of a fault only if all the rest is.
            has_one_cause = len({id(harm.suspects[0]) if harm.suspects else None for harm in harms}) == 1
            name = LOST if kind in LOSSES else kind
            harms.append(Harm(name, count - len(times), harms[0].suspects if has_one_cause else ()))
        inspection.harms += harms
    return inspection


def _kept(summary: ConsistencySummary, kind: str, calls: Sequence[ClientCall], cycle: Cycle) -> list[float]:
    """When each acknowledged write that was not lost began, in order."""
    lost = {start_s for start_s, _ in summary.times[kind]}
    writes = (call for call in calls if call.function in WRITES and call.outcome == "ok")
    return sorted(call.start for call in writes if call.start - cycle.start not in lost)
