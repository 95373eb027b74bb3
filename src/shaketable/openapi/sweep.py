"""Removes what a run made on a spec's service, even after the run was killed.

Leases in users' ledgers call `main`, so this module's name and the keys of its order must not change.
"""

import asyncio
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import msgspec

from shaketable.config import lab
from shaketable.core.description.environments import Sweep
from shaketable.core.errors import InputError
from shaketable.core.history.secrets import known_redactor, remember_variables
from shaketable.engine.leases.sweeping import is_user_healing, tell_user
from shaketable.openapi.leftovers import Leftovers

VARIABLE = re.compile(r"\{\{env\.(\w+)\}\}")
_PAUSE_S = 1.0
# After this long, another copy of the service may be at the same address, with other objects under the same ids.
_TRUSTED_FOR_S = 120.0


class Access(msgspec.Struct, frozen=True):
    """How to reach a service. `{{env.NAME}}` stands for each secret."""

    url: str
    # For each user, the keys `headers`, `auth` and `session` of a campaign.
    users: dict[str, dict[str, Any]]
    directory: str
    verify: bool | str = True
    cert: str | None = None
    key: str | None = None


class SweepOrder(msgspec.Struct, frozen=True):
    """What a lease tells the sweep. `lab` is the folder of the lab that the run is in."""

    access: Access
    journal: str
    token: str
    timeout_s: float
    lab: str | None
    # How long to wait for a service that is down.
    within_s: float = 10.0
    format: int = 1


def sweep_for(order: SweepOrder) -> Sweep:
    by_hand = f"delete the objects that {order.journal} lists, and any others with {order.token} in their names"
    return Sweep(__name__, msgspec.to_builtins(order), f"the run's objects at {order.access.url}", by_hand)


async def _execute(order: SweepOrder, leftovers: Leftovers) -> None:
    # These are imported late, because most sweeps have nothing to do.
    from shaketable.openapi.access import open_users
    from shaketable.openapi.removal import LeftoverRemover, ServiceUnreachable

    if os.environ.get(lab.VARIABLE) != order.lab:  # On another network, the same address would be another machine.
        place = f"inside the lab {order.lab}" if order.lab else "outside a lab"
        raise InputError(f"The service can be reached only from {place}.")
    users = open_users(order.access)
    is_old = time.time() - leftovers.written_at > _TRUSTED_FOR_S
    remover = LeftoverRemover(users, leftovers, order.token, order.timeout_s, needs_proof=is_old)
    ends = time.monotonic() + order.within_s
    try:
        while True:
            try:
                remains = await remover.remove_all()
                break
            except ServiceUnreachable as down:
                if time.monotonic() > ends:
                    raise InputError(f"The service does not answer: {down}. Start it again.") from None
                await asyncio.sleep(_PAUSE_S)
    finally:
        await asyncio.gather(*(user.close() for user in users.values()))
    if not remains:
        return
    # The lease stays open until a user has been told, and no longer.
    if not is_user_healing():
        raise InputError(remover.describe(remains))
    tell_user(known_redactor()(remover.describe(remains)))


def main() -> None:
    """Carry out the order in the first argument. It exits with a message if the lease must stay open."""
    order = msgspec.json.decode(sys.argv[1], type=SweepOrder)
    remember_variables(VARIABLE.findall(sys.argv[1]))
    try:
        leftovers = Leftovers.read(Path(order.journal))
        if leftovers.objects or leftovers.lists:
            asyncio.run(_execute(order, leftovers))
    except InputError as error:
        sys.exit(known_redactor()(str(error)))
