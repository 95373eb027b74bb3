"""Tells whether a lease is on a lab that has ended. Its hosts or its cloud ended too, so nothing is left to undo."""

import re
from contextlib import suppress
from pathlib import Path

from shaketable.engine.leases.lease import Lease
from shaketable.engine.leases.ledger import Entry, is_locked
from shaketable.engine.leases.remote_lease import RemoteLease

# The files through which a lab's hosts are reached and powered, and the script that starts an OpenStack lab's services.
_LAB_IN_A_ROUTE = re.compile(r"(/[^\n]*/shaketable-lab-\w+)/(?:ssh_config|lab\.sh)")
_LAB_IN_AN_UNDO = re.compile(
    r"(/[^\s']*/shaketable-lab-\w+)/lab\.sh'? (?:on|exec) |lab\.sh'? (/var/tmp/shaketable-cloud-\w+) start "
)
_LAB_CLOUD = "http://127.0.0.1:5000"
_SWEEPS_OVER_ITS_NETWORK = ("shaketable.targets.systems.sweep", "shaketable.openapi.sweep")


def is_on_a_dead_lab(lease: Lease, entry: Entry) -> bool:
    # A run in a lab with a container engine sees no other engine, process or network.
    if entry.lab and Path(entry.lab).name.startswith("shaketable-engine-"):
        return not _is_held(Path(entry.lab))
    lab = _lab_of(lease, entry)
    return lab is not None and not _is_running(Path(lab))


def _lab_of(lease: Lease, entry: Entry) -> str | None:
    """The folder of the lab that the lease acts on, or None if it acts on anything else."""
    if isinstance(lease, RemoteLease):
        route = lease.remote.route
        if found := _LAB_IN_A_ROUTE.search("\n".join([route.config or "", *route.prefix])):
            return found[1]
        return entry.lab if route.ssh else None  # From inside a lab, SSH reaches no other network.
    if found := _LAB_IN_AN_UNDO.search(lease.undo_script):
        return found[1] or found[2]
    is_sweep_in_lab = any(sign in lease.undo_script for sign in (_LAB_CLOUD, *_SWEEPS_OVER_ITS_NETWORK))
    return entry.lab if lease.is_presence and is_sweep_in_lab else None


def _is_held(lab: Path) -> bool:
    """Whether an engine's lab still holds its lock. Unlike its processes, that can be seen from inside any lab."""
    with suppress(FileNotFoundError), (lab / "alive").open("rb") as file:
        return is_locked(file)
    return False


def _is_running(lab: Path) -> bool:
    """Whether the script that keeps the lab up still runs. A killed lab leaves its folder, so that proves nothing."""
    holders = (bytes(lab / "lab.sh") + b"\0switch\0", bytes(lab) + b"\0keep\0")
    for pid in (path for path in Path("/proc").iterdir() if path.name.isdigit()):
        with suppress(OSError):
            if (pid / "cmdline").read_bytes().endswith(holders):
                return True
    return False
