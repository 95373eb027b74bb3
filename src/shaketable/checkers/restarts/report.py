"""Puts the changes of containers and pods into the summary, the timeline and the reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from shaketable.checkers.analysis import Analysis
from shaketable.checkers.base import Mark
from shaketable.checkers.restarts.summary import ReplicaSummary
from shaketable.core.printable import one_line
from shaketable.engine.replicas.events import ReplicaChanged
from shaketable.reporting.html import render_page
from shaketable.reporting.text import table

_COLUMNS = ("replica", "exits", "restarts", "replacements", "kills for memory", "with no fault on it")
_SEQUELS = {("out-of-memory", "exited"), ("exited", "restarted"), ("exited", "replaced")}


def _by_replica(analysis: Analysis) -> dict[tuple[str, str], list[ReplicaChanged]]:
    changes = defaultdict(list)
    for event in analysis.index.kept_events:
        if isinstance(event, ReplicaChanged):
            changes[event.service, event.host].append(event)
    return dict(sorted(changes.items()))


def summarise_replicas(analysis: Analysis) -> list[ReplicaSummary]:
    """A summary of each replica to which anything happened."""
    summaries = []
    for (service, host), events in _by_replica(analysis).items():
        counts: Counter[str] = Counter()
        for event in events:
            counts[event.change] += event.count
        summaries.append(
            ReplicaSummary(
                service,
                host,
                exits=max(counts["exited"], counts["restarted"]),  # Not every exit of a crash loop is seen.
                restarts=counts["restarted"],
                replacements=counts["replaced"],
                memory_kills=counts["out-of-memory"],
                unexpected=sum(_unexpected_incidents(events)),
            )
        )
    return summaries


def _unexpected_incidents(events: list[ReplicaChanged]) -> Iterator[int]:
    """Count a kill for memory, the exit that it causes and the restart that follows as one incident."""
    previous = None
    for event in events:
        is_sequel = (previous, event.change) in _SEQUELS
        if event.fault is None:
            yield event.count - 1 if is_sequel else event.count
        previous = event.change


def _spans(events: list[ReplicaChanged]) -> Iterator[tuple[str, float, float]]:
    """The title, start and end of each mark. A restart or a replacement spans the time since the exit."""
    exit_event = None
    for event in events:
        suffix = "" if event.fault else ", with no fault on it"
        if event.change == "out-of-memory":
            yield f"killed for memory{suffix}", event.t, event.t
        elif event.change == "exited":
            exit_event = exit_event or event
        else:
            yield f"{event.change}{suffix}", (exit_event or event).t, event.t
            exit_event = None
    if exit_event:
        yield "exited" if exit_event.fault else "exited, with no fault on it", exit_event.t, float("inf")


def replica_marks(analysis: Analysis, scenario: str) -> Iterator[Mark]:
    """An event is recorded late, so its time says which cycle it belongs to, and its place in the history does not."""
    cycles = [cycle for cycle in analysis.index.cycles if cycle.scenario == scenario]
    for (_, host), events in _by_replica(analysis).items():
        for title, start, end in _spans(events):
            for cycle in cycles:
                if start <= cycle.end and cycle.start <= end:
                    start_s, end_s = max(start, cycle.start) - cycle.start, min(end, cycle.end) - cycle.start
                    yield Mark(f"{host} {title}", cycle.number, start_s, end_s, kind="replica")


def _rows(analysis: Analysis) -> list[Sequence[str]]:
    return [
        (
            one_line(each.host),
            *map(str, (each.exits, each.restarts, each.replacements, each.memory_kills, each.unexpected)),
        )
        for each in analysis.summary_keys["replicas"]
    ]


def replica_lines(analysis: Analysis) -> list[str]:
    rows = _rows(analysis)
    return ["", *table([_COLUMNS, *rows])] if rows else []


def replica_section(analysis: Analysis) -> Markup | None:
    rows = _rows(analysis)
    if not rows:
        return None
    return Markup(render_page("reporting/templates/tables.html", tables={"Containers and pods": [_COLUMNS, *rows]}))
