"""Logs in to a server with its ready system's client, and makes one query that changes nothing.

Each function raises its driver's exception if that fails. It imports the driver late, because that is optional.
"""

import asyncio

from shaketable.targets.systems import logins
from shaketable.targets.systems.ping import PingSection

_KEY = "shaketable-ping"


def _postgresql(server: PingSection, timeout_s: float) -> None:
    with logins.postgresql(server, timeout_s) as connection:
        connection.execute("SELECT 1")


def _redis(server: PingSection, timeout_s: float) -> None:
    with logins.redis(server, timeout_s) as link:
        link.call("DBSIZE")  # Unlike a read of a key, it is never redirected to another node of a cluster.


def _mariadb(server: PingSection, timeout_s: float) -> None:
    with logins.mariadb(server, timeout_s) as connection:
        connection.cursor().execute("SELECT 1")


def _rabbitmq(server: PingSection, timeout_s: float) -> None:
    async def open_a_channel() -> None:
        async with logins.rabbitmq(server, timeout_s):
            pass

    asyncio.run(open_a_channel())


def _nats(server: PingSection, timeout_s: float) -> None:
    async def exchange_a_ping() -> None:
        async with logins.nats(server, timeout_s):  # The client connects with a PING.
            pass

    asyncio.run(exchange_a_ping())


def _etcd(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.etcd.gateway import encoded

    with logins.etcd(server, timeout_s) as gateway:
        gateway.ask("kv/range", key=encoded(_KEY))  # The read is linearizable, so it needs a quorum.


BY_SYSTEM = {
    "postgresql": _postgresql,
    "redis": _redis,
    "mariadb": _mariadb,
    "rabbitmq": _rabbitmq,
    "nats": _nats,
    "etcd": _etcd,
}
