"""Puts what a run makes in a cloud under a lease, so that it is deleted even if the run is killed."""

import json
import os
import shlex
from pathlib import Path

from shaketable.core.description.environments import Sweep
from shaketable.core.description.faults import Scripts
from shaketable.engine.hosts.helpers import helper_command
from shaketable.engine.leases.lease import REMARK

_LIMIT_S = 1800.0
# `shaketable heal` sets this variable.
HEALING_VARIABLE = "SHAKETABLE_HEALING"


def sweeping(sweep: Sweep, holds: tuple[str, ...] = ()) -> Scripts:
    """The scripts of a lease whose undo runs the sweep. `holds` names the hosts that the sweep deletes."""
    command = helper_command(sweep.module.removeprefix("shaketable."), json.dumps(sweep.order), bare=False)
    return Scripts(
        inject="true",
        undo=f"cd {shlex.quote(str(Path.cwd()))} 2>/dev/null\nexec {shlex.join(command)}",
        timeout_s=_LIMIT_S,
        by_hand=sweep.by_hand,
        is_presence=True,
        holds=holds,
    )


def is_user_healing() -> bool:
    """In a sweep, whether a user will see what it passes to `tell_user`."""
    return HEALING_VARIABLE in os.environ


def tell_user(remark: str) -> None:
    """In a sweep that is about to succeed, say what it had to leave in place."""
    Path(os.environ["SHAKETABLE_LEASE"], REMARK).write_text(remark, encoding="utf-8", errors="replace")
