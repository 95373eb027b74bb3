"""Runs the inject scripts of one fault's leases, in an order that leaves no victim without its undo."""

import asyncio

from shaketable.engine.errors import RunError, finish_all
from shaketable.engine.leases.lease import Lease

_RENEW_EVERY_S = 0.5


def client_first(leases: list[Lease]) -> list[list[Lease]]:
    """The leases in the order of injection. The one that starts a container again must be in force before it ends."""
    return [[lease for lease in leases if lease.is_on_client], [lease for lease in leases if not lease.is_on_client]]


async def inject_all(leases: list[Lease]) -> None:
    on_clients, others = client_first(leases)
    await finish_all(map(_inject_one, on_clients))
    if not (on_clients and others):
        await finish_all(map(_inject_one, others))
        return
    # If a client's timer went off before a slow station had ended the container, nothing would start it again.
    injecting = asyncio.create_task(finish_all(map(_inject_one, others)))
    while (await asyncio.wait([injecting], timeout=_RENEW_EVERY_S))[1]:
        await asyncio.gather(*(lease.renew() for lease in on_clients))
    await injecting


async def _inject_one(lease: Lease) -> None:
    try:
        await lease.inject()
    except RunError as error:
        if lease.host:
            raise RunError(f"on '{lease.host}', {error}") from None
        raise
