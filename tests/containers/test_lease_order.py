"""The lease that starts a container again stays in force for as long as the station takes to end the container."""

import asyncio

from shaketable.core.description.faults import Scripts
from shaketable.engine.leases.injecting import inject_all
from shaketable.engine.leases.ledger import Entry


def test_the_timer_on_the_client_waits_for_a_slow_station(bench):
    down = bench.folder / "down"
    entry = Entry.create("slow")
    starting = Scripts(inject="true", undo=f"rm -f {down}", timeout_s=60, grace_s=2, by_hand="")
    ending = Scripts(inject=f"sleep 3; touch {down}", undo="true", timeout_s=60, by_hand="")
    client = entry.write_lease(1, "crash", starting, 0.1, label="client", replica="web", is_on_client=True)
    station = entry.write_lease(1, "crash", ending, 0.1, label="station", replica="web")

    async def inject_and_undo():
        await asyncio.gather(client.arm(), station.arm())
        await inject_all([station, client])
        await station.undo()
        await client.undo()

    try:
        asyncio.run(inject_and_undo())
    finally:
        entry.remove()
        entry.release()
    assert not down.exists()
