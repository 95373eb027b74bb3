"""Adds up what each store acknowledged and lost, for the summary, the terminal and the HTML report."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from shaketable.checkers.durability.blame import inspect
from shaketable.checkers.harm import Inspection
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.summary import ScenarioSummary
from shaketable.core.printable import one_line
from shaketable.methods.campaign.summary import StoreSummary
from shaketable.reporting.html import render_page
from shaketable.reporting.text import table
from shaketable.targets.systems.stores.events import StoreReadBack

_TITLE = "Which store loses writes"
_COLUMNS = ("store", "acknowledged", "lost", "may lose writes", "lost in")


def summarise_stores(cycles: Sequence[Cycle]) -> list[StoreSummary]:
    """One summary for each store that was read back."""
    stores: dict[str, StoreSummary] = {}
    for cycle in cycles:
        for event in cycle.checker_events:
            if isinstance(event, StoreReadBack):
                store = stores.setdefault(event.store, StoreSummary(event.store, event.may_lose_writes))
                store.acknowledged += event.acknowledged
                store.lost += event.lost
                if event.lost and cycle.scenario not in store.lost_in:
                    store.lost_in.append(cycle.scenario)
    return list(stores.values())


def inspect_stores(cycles: Sequence[Cycle], scenarios: Sequence[ScenarioSummary]) -> Iterator[Inspection]:
    """What each read-back found, with the injections that are to blame."""
    by_name = {scenario.name: scenario for scenario in scenarios}
    for cycle in cycles:
        for event in cycle.checker_events:
            if isinstance(event, StoreReadBack):
                totals = {"lost": event.lost, "duplicated": event.duplicated, "unexpected": event.unexpected}
                yield inspect(cycle, by_name[cycle.scenario], totals, event.losses)


def _row(store: StoreSummary) -> list[str]:
    may_lose = "yes" if store.may_lose_writes else "no"
    cells = (store.name, f"{store.acknowledged:,}", f"{store.lost:,}", may_lose, ", ".join(store.lost_in))
    return list(map(one_line, cells))


def store_lines(stores: Sequence[StoreSummary]) -> list[str]:
    return ["", _TITLE, *table([_COLUMNS, *map(_row, stores)])] if stores else []


def store_section(stores: Sequence[StoreSummary]) -> Markup | None:
    if not stores:
        return None
    return Markup(render_page("reporting/templates/tables.html", tables={_TITLE: [_COLUMNS, *map(_row, stores)]}))
