"""Accounts for the messages of a queue, whatever their order."""

from collections import defaultdict
from collections.abc import Hashable
from math import inf
from typing import NamedTuple

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.models.breaches import add_breach, add_example, count_breach
from shaketable.checkers.consistency.models.values import identity
from shaketable.checkers.consistency.results import Claim, ModelResult
from shaketable.checkers.consistency.words import shown, who
from shaketable.core.units import plural


class QueueHistory:
    """The calls on one queue. Deliveries are in the order of their ends, and the rest in the order of their starts."""

    def __init__(self, calls: list[ClientCall]) -> None:
        self.enqueues: defaultdict[Hashable, list[ClientCall]] = defaultdict(list)
        self.failed_enqueues: dict[Hashable, ClientCall] = {}
        self.deliveries: defaultdict[Hashable, list[ClientCall]] = defaultdict(list)
        self.empty_dequeues: list[ClientCall] = []
        self.unknown_dequeues: list[ClientCall] = []
        for call in sorted(calls, key=lambda call: call.start):
            if call.function == "enqueue" and call.outcome == "fail":
                self.failed_enqueues.setdefault(identity(call.input), call)
            elif call.function == "enqueue":
                self.enqueues[identity(call.input)].append(call)
            elif call.outcome == "info":
                self.unknown_dequeues.append(call)
            elif call.outcome == "ok" and call.output is None:
                self.empty_dequeues.append(call)
            elif call.outcome == "ok":
                self.deliveries[identity(call.output)].append(call)
        for deliveries in self.deliveries.values():
            deliveries.sort(key=lambda call: call.end)


class MissingMessages(NamedTuple):
    """How many acknowledged messages no client received, for each reason."""

    lost: int
    # Dequeues with unknown outcomes may have taken them.
    excused: int
    # No later dequeue found the queue empty.
    undrained: int


def check_deliveries(history: QueueHistory, claim: Claim, result: ModelResult) -> None:
    """Report the messages that were delivered more often than they had been enqueued."""
    for value, deliveries in history.deliveries.items():
        enqueues = history.enqueues.get(value, [])
        if not enqueues or deliveries[0].end < enqueues[0].start:
            _report_phantom(deliveries[0], enqueues, history.failed_enqueues.get(value), result)
            continue
        for number in range(1, len(deliveries)):
            if number >= len(enqueues) or deliveries[number].end < enqueues[number].start:
                if claim.at_least_once:
                    result.allowed["duplicated"] = result.allowed.get("duplicated", 0) + 1
                else:
                    _report_duplicate(deliveries[: number + 1], enqueues[:number], result)
                break


def _report_phantom(
    delivery: ClientCall, enqueues: list[ClientCall], failed: ClientCall | None, result: ModelResult
) -> None:
    got = f"{who(delivery)} dequeued {shown(delivery.output)}"
    if enqueues:
        add_breach(result, "phantom", f"{got} before {who(enqueues[0])} began to enqueue it", [delivery, enqueues[0]])
    elif failed:
        add_breach(result, "phantom", f"{got}, although its enqueue by {who(failed)} failed", [failed, delivery])
    else:
        add_breach(result, "phantom", f"{got}, but no client ever enqueued it", [delivery])


def _report_duplicate(deliveries: list[ClientCall], enqueues: list[ClientCall], result: ModelResult) -> None:
    value = shown(deliveries[0].output)
    if len(enqueues) == 1:
        text = f"{who(deliveries[0])} and {who(deliveries[1])} both dequeued {value}, which had been enqueued once"
    else:
        text = (
            f"{value} had been enqueued at most {len(enqueues):,} times when {who(deliveries[-1])} dequeued it, "
            f"which made {len(deliveries):,} deliveries"
        )
    add_breach(result, "duplicated", text, enqueues + deliveries)


def check_losses(history: QueueHistory, result: ModelResult) -> MissingMessages:
    """Report the messages that were never delivered although the queue was later empty."""
    drained_at = history.empty_dequeues[-1].start if history.empty_dequeues else -inf
    gone: list[ClientCall] = []
    undelivered = 0
    for value, enqueues in history.enqueues.items():
        deliveries = history.deliveries.get(value, [])
        acknowledged = [call for call in enqueues if call.outcome == "ok"]
        if unmatched := _without_delivery(acknowledged, deliveries):
            undelivered += len(unmatched)
            gone += _without_delivery([call for call in acknowledged if call.end < drained_at], deliveries)
    gone.sort(key=lambda call: call.end)

    excuses = len(history.unknown_dequeues)
    lost = max(0, len(gone) - excuses)
    if lost and not excuses:
        for enqueue in gone:
            if count_breach(result, "lost"):
                _show_loss([enqueue], 1, history, result)
            else:
                result.more_times.setdefault("lost", []).append(enqueue.start)
    elif lost and count_breach(result, "lost", lost):
        _show_loss(gone[: excuses + 1], len(gone), history, result)
        for enqueue in gone[excuses + 1 :]:
            result.more_times.setdefault("lost", []).append(enqueue.start)
    return MissingMessages(lost, len(gone) - lost, undelivered - len(gone))


def _without_delivery(enqueues: list[ClientCall], deliveries: list[ClientCall]) -> list[ClientCall]:
    """The enqueues of one value that are left over when each delivery accounts for one that had begun."""
    matched = 0
    for delivery in deliveries:
        if matched < len(enqueues) and enqueues[matched].start <= delivery.end:
            matched += 1
    return enqueues[matched:]


def _show_loss(gone: list[ClientCall], total: int, history: QueueHistory, result: ModelResult) -> None:
    """`gone` is just enough of the `total` missing messages to prove a loss."""
    empty = history.empty_dequeues[-1]
    proof = [*gone, empty]
    for value in dict.fromkeys(identity(call.input) for call in gone):
        # Where a value repeats, only the count of its calls shows that one of them is missing.
        if value in history.deliveries:
            proof += history.enqueues[value] + history.deliveries[value]
    if len(gone) == 1:
        text = (
            f"{who(gone[0])} enqueued {shown(gone[0].input)}, but that message was never delivered, "
            f"and {who(empty)} later found the queue empty"
        )
    else:
        text = (
            f"{total:,} acknowledged messages, starting with {shown(gone[0].input)} from {who(gone[0])}, were "
            f"never delivered although {who(empty)} later found the queue empty, and the "
            f"{plural(len(gone) - 1, 'dequeue')} with an unknown outcome can explain at most {len(gone) - 1:,}"
        )
    add_example(result, "lost", text, proof)
