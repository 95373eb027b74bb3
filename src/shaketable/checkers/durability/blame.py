"""Blames the values that a read-back missed, or should not have found, on the injections of their cycle."""

from collections.abc import Iterator, Sequence
from math import inf

from shaketable.checkers.durability.events import Loss, LossPart
from shaketable.checkers.harm import LOST, Harm, Inspection, Suspects
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.summary import ScenarioSummary


def inspect(cycle: Cycle, scenario: ScenarioSummary, totals: dict[str, int], losses: Sequence[Loss]) -> Inspection:
    """`totals` counts the values by what is wrong with them. What has no time may be due to any fault of the cycle."""
    is_settled = not any(doubt.kind == "durability" for doubt in scenario.doubts)
    harms = [harm for loss in losses for harm in _harms_of(loss, cycle)]
    untimed = {**totals, LOST: totals[LOST] - sum(loss.count for loss in losses)}
    injected = [fault for fault in cycle.faults if fault.held is not None]
    harms += [Harm(kind, count, injected) for kind, count in untimed.items() if count]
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
    for part in loss.parts or [LossPart(loss.count, loss.first_s, loss.last_s, loss.last_s)]:
        next_kept = inf if part.next_kept_s is None else cycle.start + part.next_kept_s
        likeliest = suspects.of_loss(cycle.start + part.last_s, next_kept)
        names = {fault.name for fault in likeliest}
        # If the loss has several parts, the other faults that it names have parts of their own.
        others = [fault for fault in named if fault.name not in names and len(loss.parts) < 2]
        yield Harm(LOST, part.count, likeliest + others, (cycle.start + part.first_s, cycle.start + part.last_s))
