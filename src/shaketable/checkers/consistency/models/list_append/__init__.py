"""Checks transactions that append unique values to lists and read the lists, against an isolation level.

The method is that of Elle (Kingsbury and Alvaro, VLDB 2020), and the anomalies are those of Adya's thesis (MIT, 1999).
A read shows the order of all the appends in it. Those orders give the dependencies between transactions, and each
level forbids certain cycles of dependencies.
"""

from collections.abc import Sequence
from operator import attrgetter

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.models.list_append.conflicts import check_write_conflicts
from shaketable.checkers.consistency.models.list_append.cycles import CycleSearch
from shaketable.checkers.consistency.models.list_append.explain import cycle_anomaly, kind_of, links_of, shortened
from shaketable.checkers.consistency.models.list_append.graph import dependency_edges
from shaketable.checkers.consistency.models.list_append.levels import LevelTally
from shaketable.checkers.consistency.models.list_append.lists import Transactions
from shaketable.checkers.consistency.models.list_append.reads import check_lost_updates, check_reads
from shaketable.checkers.consistency.results import Claim, ModelResult
from shaketable.checkers.consistency.words import shown


def check(calls: Sequence[ClientCall], claim: Claim) -> ModelResult:
    """Find the anomalies. The verdict is exact, but the counts of cycles are lower bounds."""
    history = Transactions(sorted(calls, key=attrgetter("start")))
    tally = LevelTally(claim.level)
    if history.repeats:
        key, value = history.repeats[0]
        tally.result.doubts.append(
            f"The value {shown(value)} was appended to key {shown(key)} more than once, so the reads of that key "
            "cannot be judged. Give each append to a key its own value, even in a retry."
        )
    lost_updates: set[frozenset[int]] = set()
    for log in history.logs:
        check_reads(history, log, tally)
        lost_updates.update(check_lost_updates(history, log, tally))
    edges = dependency_edges(history)
    search = CycleSearch(history, edges)
    _count_cycles(history, search, lost_updates, tally)
    if claim.level == "snapshot-isolation" and not tally.result.anomalies:
        check_write_conflicts(history, search, claim, tally)
    if search.stopped_early:
        tally.result.notes.append(
            "The history has too many cycles to count them all. This does not affect the verdict."
        )
    return tally.result


def _count_cycles(
    history: Transactions, search: CycleSearch, lost_updates: set[frozenset[int]], tally: LevelTally
) -> None:
    """Count each set of transactions once for each kind, and explain the shortest cycles."""
    cycles = {}
    for members in search.cycles():
        links = shortened(history, links_of(history, members))
        kind = kind_of(links)
        involved = frozenset(link.source for link in links)
        if not (kind in ("G-single", "G2-item") and involved in lost_updates):
            cycles[kind, involved] = links
    for (kind, _), links in sorted(cycles.items(), key=lambda item: (len(item[1]), min(item[0][1]))):
        if tally.count(kind, (history.calls[link.source] for link in links)):
            tally.result.anomalies.append(cycle_anomaly(history, kind, links))
