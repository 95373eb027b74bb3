"""Connects to the server that a `ping` describes, with its ready system's client.

Each function returns a context manager. It imports the driver late, because that is optional.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING

from shaketable.targets.systems.ping import PingSection
from shaketable.targets.systems.postgresql.settings import PostgresqlSettings
from shaketable.targets.systems.redis.settings import RedisSettings

if TYPE_CHECKING:
    import pymysql
    from nats.aio.client import Client
    from pymysql.cursors import Cursor

    from shaketable.targets.systems.etcd.gateway import Gateway
    from shaketable.targets.systems.postgresql.connecting import Connection
    from shaketable.targets.systems.rabbitmq.amqp import AmqpConnection
    from shaketable.targets.systems.redis.connecting import RedisLink


def postgresql_settings(server: PingSection) -> PostgresqlSettings:
    user = server.user or "postgres"
    return PostgresqlSettings.model_construct(
        patroni=False, port=int(server.port), user=user, password=server.password, database=server.database or user
    )


def postgresql(server: PingSection, timeout_s: float) -> Connection:
    from shaketable.targets.systems.postgresql.connecting import connect

    return connect(postgresql_settings(server), server.address, timeout_s=math.ceil(timeout_s))


def redis_settings(server: PingSection) -> RedisSettings:
    return RedisSettings.model_construct(port=int(server.port), user=server.user or "default", password=server.password)


def redis(server: PingSection, timeout_s: float) -> RedisLink:
    from shaketable.targets.systems.redis.connecting import to_server

    return to_server(redis_settings(server), server.address, timeout_s)


def mariadb(server: PingSection, timeout_s: float) -> pymysql.Connection[Cursor]:
    from shaketable.targets.systems.mariadb.connection import connect
    from shaketable.targets.systems.mariadb.settings import ServerSettings

    settings = ServerSettings.model_construct(
        port=int(server.port), user=server.user or "root", password=server.password, database=server.database
    )
    return connect(settings, server.address, timeout_s)


@asynccontextmanager
async def rabbitmq(server: PingSection, timeout_s: float) -> AsyncIterator[AmqpConnection]:
    from shaketable.targets.systems.rabbitmq.amqp import AmqpConnection
    from shaketable.targets.systems.rabbitmq.settings import RabbitMQSettings

    settings = RabbitMQSettings.model_construct(
        port=int(server.port),
        user=server.user or "guest",
        password=server.password or "guest",
        vhost=server.database or "/",
    )
    connection = AmqpConnection(settings, server.address)
    try:
        async with asyncio.timeout(timeout_s):
            await connection.open()
            yield connection
            await connection.close()
    finally:
        connection.abort()


@asynccontextmanager
async def nats(server: PingSection, timeout_s: float) -> AsyncIterator[Client]:
    from shaketable.targets.systems.nats.connecting import connect, disconnect
    from shaketable.targets.systems.nats.settings import NatsSettings

    password, token = (server.password, "") if server.user else ("", server.password)
    settings = NatsSettings.model_construct(port=int(server.port), user=server.user, password=password, token=token)
    connection = await connect(settings, server.address, timeout_s)
    try:
        yield connection
    finally:
        await disconnect(connection)


def etcd(server: PingSection, timeout_s: float) -> closing[Gateway]:
    from shaketable.targets.systems.etcd.gateway import Gateway
    from shaketable.targets.systems.etcd.settings import EtcdSettings

    settings = EtcdSettings.model_construct(port=int(server.port), user=server.user or None, password=server.password)
    return closing(Gateway(settings, server.address, timeout_s))
