"""Says in words what happened to a replica."""

from collections.abc import Iterable

from shaketable.core.units import in_a_list, plural
from shaketable.engine.replicas.events import Change, ReplicaChanged

_VERBS: dict[Change, str] = {
    "out-of-memory": "had a process killed for lack of memory",
    "exited": "exited",
    "restarted": "was restarted",
    "replaced": "was replaced",
}


def changes_in_words(events: Iterable[ReplicaChanged]) -> str:
    """A predicate such as "exited with status 1 and was restarted 2 times"."""
    events, parts = list(events), []
    for change, verb in _VERBS.items():
        alike = [event for event in events if event.change == change]
        if not alike:
            continue
        count = sum(event.count for event in alike)
        codes = sorted({event.exit_code for event in alike if event.exit_code is not None})
        words = [verb]
        if count > 1:
            words.append(plural(count, "time"))
        if codes:
            words.append(f"with status {' or '.join(map(str, codes))}")
        parts.append(" ".join(words))
    return in_a_list(parts)


def replica_in_words(service: str, host: str) -> str:
    return f"'{host}'" if host.startswith(service) else f"'{host}' of '{service}'"
