"""Logs in to a server with its ready system's client, and makes one query that changes nothing.

Each function raises its driver's exception if that fails. It imports the driver late, because that is optional.
"""

import asyncio
import math
from contextlib import closing

from shaketable.targets.systems.ping import PingSection

_KEY = "shaketable-ping"


def _postgresql(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.postgresql.connecting import connect, one_row
    from shaketable.targets.systems.postgresql.settings import PostgresqlSettings

    user = server.user or "postgres"
    settings = PostgresqlSettings.model_construct(
        port=int(server.port), user=user, password=server.password, database=server.database or user
    )
    with connect(settings, server.address, timeout_s=math.ceil(timeout_s)) as connection:
        one_row(connection, "SELECT 1")


def _redis(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.redis.connecting import RedisLink

    user = server.user or "default"
    with RedisLink(server.address, int(server.port), user=user, password=server.password, timeout_s=timeout_s) as link:
        link.call("DBSIZE")  # Unlike a read of a key, it is never redirected to another node of a cluster.


def _mariadb(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.mariadb.connection import connect
    from shaketable.targets.systems.mariadb.settings import ServerSettings

    settings = ServerSettings.model_construct(
        port=int(server.port), user=server.user or "root", password=server.password, database=server.database
    )
    with connect(settings, server.address, timeout_s) as connection:
        connection.cursor().execute("SELECT 1")


def _rabbitmq(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.rabbitmq.amqp import AmqpConnection
    from shaketable.targets.systems.rabbitmq.settings import RabbitMQSettings

    settings = RabbitMQSettings.model_construct(
        port=int(server.port),
        user=server.user or "guest",
        password=server.password or "guest",
        vhost=server.database or "/",
    )

    async def open_a_channel() -> None:
        connection = AmqpConnection(settings, server.address)
        try:
            async with asyncio.timeout(timeout_s):
                await connection.open()
                await connection.close()
        finally:
            connection.abort()

    asyncio.run(open_a_channel())


def _nats(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.nats.connecting import connect, disconnect
    from shaketable.targets.systems.nats.settings import NatsSettings

    password, token = (server.password, "") if server.user else ("", server.password)
    settings = NatsSettings.model_construct(port=int(server.port), user=server.user, password=password, token=token)

    async def exchange_a_ping() -> None:
        await disconnect(await connect(settings, server.address, timeout_s))  # The client connects with a PING.

    asyncio.run(exchange_a_ping())


def _etcd(server: PingSection, timeout_s: float) -> None:
    from shaketable.targets.systems.etcd.gateway import Gateway, encoded
    from shaketable.targets.systems.etcd.settings import EtcdSettings

    settings = EtcdSettings.model_construct(port=int(server.port), user=server.user or None, password=server.password)
    with closing(Gateway(settings, server.address, timeout_s)) as gateway:
        gateway.ask("kv/range", key=encoded(_KEY))  # The read is linearizable, so it needs a quorum.


BY_SYSTEM = {
    "postgresql": _postgresql,
    "redis": _redis,
    "mariadb": _mariadb,
    "rabbitmq": _rabbitmq,
    "nats": _nats,
    "etcd": _etcd,
}
