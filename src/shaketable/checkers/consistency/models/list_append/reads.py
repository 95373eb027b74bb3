"""Finds the anomalies that the reads of a single key show, with no search for cycles."""

from collections import defaultdict
from collections.abc import Iterator

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.models.list_append.explain import TransactionLink, cycle_anomaly
from shaketable.checkers.consistency.models.list_append.levels import LevelTally
from shaketable.checkers.consistency.models.list_append.lists import ListLog, Transactions, Values
from shaketable.checkers.consistency.results import Anomaly
from shaketable.checkers.consistency.words import shown, who

# A flaw is a kind, the rest of a sentence that starts "Client 1 read key 7", and the other transactions in it.
_Flaw = tuple[str, str, tuple[int, ...]]


def check_reads(history: Transactions, log: ListLog, tally: LevelTally) -> None:
    """Report each read that no isolation level allows, and mark its key as unsound."""
    longest = log.longest
    longest_reader = next((reader for reader, values, _ in log.reads if values is longest), 0)
    # Nearly every read is a prefix of the longest, so the elements are examined only once.
    flaws_of_longest = _element_flaws(history, log, longest)
    for reader, values, own_count in log.reads:
        is_prefix = values == longest[: len(values)]
        element_flaws = flaws_of_longest if is_prefix else _element_flaws(history, log, values)
        flaws = [flaw for position, flaw in element_flaws if position < len(values)]
        if flaw := _own_flaw(log, reader, values, own_count) or _intermediate_flaw(history, log, reader, values):
            flaws.append(flaw)
        if not is_prefix and not flaws:
            at = next(position for position, value in enumerate(values) if value != longest[position])
            rest = (
                f"with {shown(values[at])} as element {at + 1}, "
                f"but {who(history.calls[longest_reader])} read it with {shown(longest[at])} there"
            )
            flaws.append(("incompatible-order", rest, (longest_reader,)))
        for flaw in flaws:
            log.is_sound = False
            if tally.count(flaw[0], (history.calls[index] for index in (reader, *flaw[2]))):
                tally.result.anomalies.append(_anomaly(history.calls, log, reader, flaw))


def _anomaly(calls: list[ClientCall], log: ListLog, reader: int, flaw: _Flaw) -> Anomaly:
    kind, rest, others = flaw
    name = who(calls[reader])
    message = f"{name[0].upper()}{name[1:]} read key {shown(log.key)} {rest}."
    proof = tuple(calls[index] for index in sorted({reader, *others}))
    # Two reads contradict each other only once the later one has answered.
    shown_by = [call for call in proof if call.outcome == "ok"] if kind == "incompatible-order" else []
    return Anomaly(kind, message, proof, max(call.end for call in (calls[reader], *shown_by)))


def _element_flaws(history: Transactions, log: ListLog, values: Values) -> list[tuple[int, _Flaw]]:
    """The first flaw of each kind in a list, with its position."""
    calls = history.calls
    found: dict[str, tuple[int, _Flaw]] = {}

    def note(position: int, kind: str, rest: str, *others: int) -> None:
        found.setdefault(kind, (position, (kind, f"with {shown(values[position])}{rest}", others)))

    seen = set()
    seen_counts: defaultdict[int, int] = defaultdict(int)
    aborted = None
    for position, value in enumerate(values):
        writer = log.writers.get(value)
        if writer is None:
            note(position, "unknown-element", ", which nobody appended")
        elif value in seen:
            note(position, "duplicate-element", f" twice, though {who(calls[writer])} appended it once", writer)
        elif calls[writer].outcome == "fail":
            aborted = writer
            note(position, "G1a", f", which {who(calls[writer])} appended in a transaction that failed", writer)
        else:
            if aborted is not None:
                rest = f", which {who(calls[writer])} committed on top of a failed append by {who(calls[aborted])}"
                note(position, "dirty-update", rest, writer, aborted)
                aborted = None
            expected = log.appends[writer][seen_counts[writer]]
            if value != expected:
                rest = f" and no {shown(expected)} before it, though {who(calls[writer])} appended that first"
                note(position, "incompatible-order", rest, writer)
            seen_counts[writer] += 1
        seen.add(value)
    return list(found.values())


def _own_flaw(log: ListLog, reader: int, values: Values, own_count: int) -> _Flaw | None:
    """A read must end with the reader's own appends so far, and must not have its later ones."""
    own = log.appends.get(reader)
    if own is None:
        return None
    if own_count and list(values[-own_count:]) != own[:own_count]:
        return "internal", f"as a list that does not end with {shown(own[:own_count])}, which it had just appended", ()
    if own_count < len(own) and own[own_count] in values:
        return "internal", f"with {shown(own[own_count])}, which it appended only later", ()
    return None


def _intermediate_flaw(history: Transactions, log: ListLog, reader: int, values: Values) -> _Flaw | None:
    writer = log.writers.get(values[-1]) if values else None
    if writer is None or writer == reader:
        return None
    last = log.appends[writer][-1]
    if last == values[-1] or last in values:
        return None
    rest = (
        f"with {shown(values[-1])} but without {shown(last)}, "
        f"though {who(history.calls[writer])} appended both in one transaction"
    )
    return "G1b", rest, (writer,)


def check_lost_updates(history: Transactions, log: ListLog, tally: LevelTally) -> Iterator[frozenset[int]]:
    """Report transactions that read the same list and then each appended to it. Yield each such pair."""
    updaters: defaultdict[Values, dict[int, None]] = defaultdict(dict)
    for reader, values, own_count in log.reads:
        if not own_count and reader in log.appends and log.appends[reader][0] not in values:
            updaters[values][reader] = None
    for group in updaters.values():
        if len(group) < 2:
            continue
        first, *others = sorted(group, key=lambda writer: log.position(log.appends[writer][0]))
        value = log.appends[first][0]
        for other in others:
            if tally.count("lost-update", (history.calls[first], history.calls[other])):
                other_value = log.appends[other][0]
                is_ordered = log.is_sound and value in log.positions
                links = [
                    TransactionLink(first, other, "ww" if is_ordered else "rw", log.key, value, other_value),
                    TransactionLink(other, first, "rw", log.key, other_value, value),
                ]
                tally.result.anomalies.append(cycle_anomaly(history, "lost-update", links))
            yield frozenset((first, other))
