"""Cleans up after a run. The runner, its watchdog and `shaketable heal` all use these functions."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from shaketable.core.errors import input_error
from shaketable.core.units import plural
from shaketable.engine.errors import errors_of
from shaketable.engine.hosts import processes
from shaketable.engine.leases.labs import is_on_a_dead_lab
from shaketable.engine.leases.lease import REMARK, Lease
from shaketable.engine.leases.ledger import Entry, entries

_GRACE_S = 1.0
_WATCHDOG_PATIENCE_S = 8.0


@dataclass
class Healed:
    """The outcome of a clean-up, in messages for the user: what was done, and what is still in place."""

    done: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)


def owned_processes(entry: Entry) -> list[processes.Process]:
    """List the processes that the run started. Supervisor processes are left out, because they must end last.

    An orphan is adopted by its supervisor process, and could not be found once that had ended.
    """
    supervised = processes.descendants(process.pid for process in entry.living("keeper"))
    services = entry.living("service")
    return list({*supervised, *processes.tagged(entry.tag, sessions=(service.pid for service in services))})


def end_strays(entry: Entry) -> None:
    """End the processes that the run started on this machine, apart from its services."""

    def strays() -> list[processes.Process]:
        supervised = processes.descendants(process.pid for process in entry.living("keeper"))
        return list(set(processes.tagged(entry.tag)) - set(supervised))

    processes.end(strays, _GRACE_S)


def leftovers(entry: Entry) -> list[str]:
    """Describe the open leases and the running processes of a run."""
    found = [lease.title for lease in entry.open_leases() if not is_on_a_dead_lab(lease, entry)]
    owned = owned_processes(entry)
    if owned:
        found.append(f"{plural(len(owned), 'running program')} (pid {', '.join(str(p.pid) for p in owned[:8])})")
    return found


def end_processes(entry: Entry, healed: Healed) -> None:
    """End all the run's processes on this machine, and add the outcome to `healed`."""
    count = len(owned_processes(entry))
    survivors = processes.end(lambda: owned_processes(entry), _GRACE_S) if count else []
    processes.end(lambda: entry.living("keeper"))
    if survivors:
        pids = " ".join(str(process.pid) for process in survivors)
        healed.stuck.append(f"Processes that the run started could not be ended. End them by hand: kill -9 {pids}")
    elif count:
        healed.done.append(f"ended {plural(count, 'program')}")


async def undo_all(leases: list[Lease], healed: Healed, *, late: bool) -> None:
    """Undo the leases in parallel, and add the outcome of each to `healed`."""
    errors = await errors_of(lease.undo(late=late) for lease in leases)
    for lease, error in zip(leases, errors, strict=True):
        if error:
            healed.stuck.append(lease.stuck_message(str(error)))
        elif remark := lease.state.get(REMARK):
            healed.done.append(f"removed what it could of {lease.title}. {remark.strip()}")
        else:
            evidence = "" if lease.is_observed else " (its command's exit status is the only evidence)"
            healed.done.append(f"{'removed' if lease.is_presence else 'undid'} {lease.title}{evidence}")


async def _undo_faults(leases: list[Lease], healed: Healed, *, late: bool) -> None:
    """A container is started again only after its station has finished with its processes."""
    stopped = {lease.host for lease in leases if lease.is_on_client}

    async def in_order(host: str | None) -> None:
        for is_on_client in (False, True):
            chosen = [lease for lease in leases if lease.host == host and lease.is_on_client == is_on_client]
            await undo_all(chosen, healed, late=late)

    others = [lease for lease in leases if lease.host not in stopped]
    await asyncio.gather(undo_all(others, healed, late=late), *map(in_order, stopped))


async def leave_hosts(entry: Entry, healed: Healed, tried: Sequence[Lease] = ()) -> None:
    """Undo the leases on hosts and environments, apart from those that were already `tried`.

    Hosts that the run made are deleted last. That removes all that was on them, so their leases are just closed.
    """
    tried_folders = {lease.folder for lease in tried}
    leases = [lease for lease in entry.open_leases() if lease.is_presence and lease.folder not in tried_folders]
    with_hosts = [lease for lease in leases if lease.holds]
    made = {name for lease in with_hosts for name in lease.holds}
    others = [lease for lease in leases if not lease.holds and lease.host not in made]
    await undo_all([lease for lease in others if lease.is_mount], healed, late=True)
    await undo_all([lease for lease in others if not lease.is_mount], healed, late=True)
    await entry.connections.close()
    await undo_all(with_hosts, healed, late=True)
    if any(lease.is_open for lease in with_hosts):
        return
    for lease in entry.open_leases():
        if lease.host in made:
            lease.forget()


async def clear(entry: Entry, *, late: bool) -> Healed:
    """Undo the run's open leases and end its processes. Its ledger entry stays while anything is stuck."""
    healed = Healed()
    for lease in entry.open_leases():
        if is_on_a_dead_lab(lease, entry):
            lease.forget()
            healed.done.append(f"dropped {lease.title}, because its lab is gone")
    # They are undone in parallel, so that one slow undo does not keep another fault in place.
    faults = [each for each in entry.open_leases() if not each.is_presence]
    for lease in faults:
        lease.is_orphaned = True
    undoing = asyncio.create_task(_undo_faults(faults, healed, late=late))
    await asyncio.wait([undoing], timeout=2)
    await asyncio.to_thread(end_processes, entry, healed)
    await undoing
    await leave_hosts(entry, healed)
    if healed.stuck:
        entry.keep()
    else:
        entry.remove()
    return healed


def dead_runs() -> list[Entry]:
    return [entry for entry in entries() if not entry.is_alive]


def refuse_over_leftovers() -> None:
    """Raise InputError if a dead run left something behind, once its watchdog has had time to clean up.

    Measuring on top of an old fault would be wrong, and could make the fault worse.
    """
    for entry in dead_runs():
        give_up = time.monotonic() + _WATCHDOG_PATIENCE_S
        while entry.living("watchdog") and time.monotonic() < give_up:
            time.sleep(0.05)
        left = leftovers(entry)
        if left:
            raise input_error(
                f"The dead run '{entry.name}' ({entry.tag}) left {' and '.join(left)} behind.",
                "Run `shaketable heal` first.",
            )
        for lease in entry.open_leases():  # Their lab is gone.
            lease.forget()
        processes.end(lambda: entry.living("keeper"))  # noqa: B023 - called at once
        entry.remove()
