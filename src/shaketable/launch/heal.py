"""Undoes the faults and ends the processes that dead runs left behind. It never loads a plug-in."""

import asyncio
import os
from pathlib import Path

from shaketable.core.errors import HealError, input_error
from shaketable.core.history.folder import History
from shaketable.core.history.secrets import remember_variables
from shaketable.engine.leases.healing import Healed, clear, leftovers
from shaketable.engine.leases.ledger import Entry, entries
from shaketable.engine.leases.sweeping import HEALING_VARIABLE
from shaketable.launch.terminal import show


def heal_runs(run: str | None, *, dry_run: bool = False, forget: bool = False) -> None:
    """Heal the run with this folder or tag, or all runs. Raises HealError for whatever cannot be undone."""
    if forget and run is None:
        raise input_error("--forget needs a run.", "Give its tag, which `shaketable heal --dry-run` shows.")
    stuck: list[str] = []
    lines: list[str] = []
    for entry in _chosen(run):
        title = f"{entry.name} ({entry.tag})"
        remember_variables(name for lease in entry.open_leases() for name in lease.secrets)
        if entry.is_alive:
            lines.append(f"{title}: still running, so left alone")
        elif dry_run:
            lines += [f"{title}: would clear {left}" for left in leftovers(entry)]
        else:
            if forget:
                for lease in entry.open_leases():
                    lease.forget()
                    lines.append(f"{title}: forgot {lease.title}")
            healed = _clear_for_a_user(entry)
            lines += [f"{title}: {done}" for done in healed.done]
            stuck += [f"{title}: {message}" for message in healed.stuck]
    if lines or not stuck:
        show("\n".join(lines) or "Nothing to heal.")
    if stuck:
        raise HealError("\n".join([*stuck, "If you have undone it by hand, run `shaketable heal --forget TAG`."]))


def _clear_for_a_user(entry: Entry) -> Healed:
    os.environ[HEALING_VARIABLE] = "yes"
    try:
        return asyncio.run(clear(entry, late=True))
    finally:
        del os.environ[HEALING_VARIABLE]


def _chosen(run: str | None) -> list[Entry]:
    """The ledger's entries for the run with this tag or folder, or all entries."""
    known = entries()
    if run is None:
        return known
    if any(entry.tag == run for entry in known):
        tag = run
    elif Path(run).is_dir():
        tag = History(Path(run)).header().tag
    else:
        raise input_error(
            f"'{run}' is neither a run folder nor a tag in the ledger.", "See `shaketable heal --dry-run`."
        )
    return [entry for entry in known if entry.tag == tag]
