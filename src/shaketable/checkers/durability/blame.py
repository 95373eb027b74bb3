"""Blames the values that a read-back missed, or should not have found, on the injections of their cycle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import inf

from shaketable.checkers.durability.events import Loss, LossPart
from shaketable.checkers.harm import LOST, Harm, Inspection, Suspects, blame_series
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.summary import ScenarioSummary


def inspect(cycle: Cycle, scenario: ScenarioSummary, totals: dict[str, int], losses: Sequence[Loss]) -> Inspection:
    """`totals` counts the values by what is wrong with them. What has no time may be due to any fault of the cycle."""
    is_settled = not any(doubt.kind == "durability" for doubt in scenario.doubts)
    harms = [harm for loss in losses for harm in _harms_of(loss, cycle)]
    untimed = {**totals, LOST: totals[LOST] - sum(loss.count for loss in losses)}
    injected = [fault for fault in cycle.faults if fault.held is not None]
    harms += [Harm(kind, count, injected) for kind, count in untimed.items() if count]
    _join_older_losses(harms, cycle)
    return Inspection(cycle, sees_losses=True, sees_anomalies=False, is_settled=is_settled, harms=harms)


def _harms_of(loss: Loss, cycle: Cycle) -> Iterator[Harm]:
    """The run has already named the faults. This finds the injections."""
    named = [fault for fault in cycle.faults if fault.name in loss.faults and fault.held is not None]
    if loss.after_cycle:  # The values were still there when the cycle's faults were over.
        named = []
    if loss.first_s is None or loss.last_s is None:
        yield Harm(LOST, loss.count, named)
        return
    suspects = Suspects(named)
    parts = loss.parts or [LossPart(loss.count, loss.first_s, loss.last_s, loss.last_s)]
    for next_kept_s, series in groupby(parts, key=lambda part: part.next_kept_s):
        spans = [(part.count, (cycle.start + part.first_s, cycle.start + part.last_s)) for part in series]
        for harm in blame_series(spans, inf if next_kept_s is None else cycle.start + next_kept_s, suspects):
            names = {fault.name for fault in harm.suspects}
            # If the loss has several parts, the other faults that it names belong to other parts.
            others = [fault for fault in named if fault.name not in names and len(parts) < 2]
            yield replace(harm, suspects=[*harm.suspects, *others])


def _join_older_losses(harms: Sequence[Harm], cycle: Cycle) -> None:
    """Count the values from before the cycle for the fault that lost the cycle's earliest writes, if there is one."""
    losses = [harm for harm in harms if harm.kind == LOST and harm.suspects]
    own = [harm for harm in losses if harm.written and harm.written[1] >= cycle.start]
    if not own:
        return
    culprit = min(own, key=lambda harm: harm.written or ()).suspects[0]
    for harm in losses:
        if not harm.written or harm.written[1] < cycle.start:
            harm.suspects = sorted(harm.suspects, key=lambda fault: fault is not culprit)
