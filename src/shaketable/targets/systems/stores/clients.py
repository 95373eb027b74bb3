"""Adds a value to each kind of store, and reads all the values back.

A store may come back from a fault with nothing at all. So a write creates its table, queue or stream if that is
missing, and a read takes a missing one for empty. Nothing is removed afterwards, because the whole copy is.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shaketable.core.description.explanations import Explanation
from shaketable.targets.systems import logins
from shaketable.targets.systems.base import Cluster
from shaketable.targets.systems.ping import PingSection
from shaketable.targets.systems.target import ready_system

_NAME = "shaketable_writes"


@dataclass(frozen=True)
class StoreClient:
    """Each method opens a connection of its own, and raises its driver's exception if it fails."""

    server: PingSection
    timeout_s: float

    def write(self, value: str) -> None:
        """Return once the server has acknowledged the value."""
        raise NotImplementedError

    def read(self) -> list[str]:
        """All the values. They stay in the store."""
        raise NotImplementedError

    def explanations(self) -> Sequence[Explanation]:
        """The ready system's rules for why a write was lost, given the server's live settings."""
        return ()

    def _rules_for(self, settings: Any) -> Sequence[Explanation]:
        system = ready_system(str(self.server.system))
        return system.explanations(settings, system.survey(Cluster(settings, {"server": self.server.address})))


class _PostgresqlStore(StoreClient):
    """The table has its own schema, because a migration may refuse one that holds an unknown table."""

    def write(self, value: str) -> None:
        from psycopg.errors import UndefinedTable

        insert = f"INSERT INTO shaketable.{_NAME} VALUES (%s)"
        with logins.postgresql(self.server, self.timeout_s) as connection:
            try:
                connection.execute(insert, (value,))
            except UndefinedTable:
                with connection.transaction():
                    connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", (_NAME,))  # Other calls race.
                    connection.execute("CREATE SCHEMA IF NOT EXISTS shaketable")
                    connection.execute(f"CREATE TABLE IF NOT EXISTS shaketable.{_NAME} (value text)")
                connection.execute(insert, (value,))

    def read(self) -> list[str]:
        from psycopg.errors import UndefinedTable

        with logins.postgresql(self.server, self.timeout_s) as connection:
            try:
                return [value for (value,) in connection.execute(f"TABLE shaketable.{_NAME}")]
            except UndefinedTable:
                return []

    def explanations(self) -> Sequence[Explanation]:
        return self._rules_for(logins.postgresql_settings(self.server))


class _RedisStore(StoreClient):
    """The values are in one list."""

    def write(self, value: str) -> None:
        with logins.redis(self.server, self.timeout_s) as link:
            link.call("RPUSH", _NAME, value)

    def read(self) -> list[str]:
        with logins.redis(self.server, self.timeout_s) as link:
            return list(link.call("LRANGE", _NAME, 0, -1))

    def explanations(self) -> Sequence[Explanation]:
        return self._rules_for(logins.redis_settings(self.server))


class _MariadbStore(StoreClient):
    """The table is in the account's database, because the image gives that account no other."""

    def write(self, value: str) -> None:
        with logins.mariadb(self.server, self.timeout_s) as connection:
            cursor = connection.cursor()
            if not self._has_table(cursor):
                if not self.server.database:
                    cursor.execute("CREATE DATABASE IF NOT EXISTS shaketable")
                cursor.execute(f"CREATE TABLE IF NOT EXISTS {self._table} (value varchar(100) PRIMARY KEY)")
            cursor.execute(f"INSERT INTO {self._table} VALUES (%s)", (value,))
            connection.commit()

    def read(self) -> list[str]:
        with logins.mariadb(self.server, self.timeout_s) as connection:
            cursor = connection.cursor()
            if not self._has_table(cursor):
                return []
            cursor.execute(f"SELECT value FROM {self._table}")
            return [value for (value,) in cursor.fetchall()]

    @property
    def _table(self) -> str:
        return _NAME if self.server.database else f"shaketable.{_NAME}"

    def _has_table(self, cursor: Any) -> bool:
        query = "SELECT 1 FROM information_schema.tables WHERE table_schema = %s AND table_name = %s"
        return bool(cursor.execute(query, (self.server.database or "shaketable", _NAME)))


class _RabbitmqStore(StoreClient):
    """The values are persistent messages in a durable classic queue, and the broker confirms each."""

    def write(self, value: str) -> None:
        async def publish() -> None:
            async with logins.rabbitmq(self.server, self.timeout_s) as connection:
                await connection.declare(_NAME, {"x-queue-type": "classic"})
                await connection.publish(_NAME, value.encode())

        asyncio.run(publish())

    def read(self) -> list[str]:
        async def get_all() -> list[str]:
            values = []
            async with logins.rabbitmq(self.server, self.timeout_s) as connection:
                await connection.declare(_NAME, {"x-queue-type": "classic"})
                while delivery := await connection.get(_NAME):
                    values.append(delivery[1].decode())
                await connection.replace_channel()  # No message was acknowledged, so all go back to the queue.
            return values

        return asyncio.run(get_all())


class _NatsStore(StoreClient):
    """The values are in a JetStream stream that is kept in files."""

    def write(self, value: str) -> None:
        async def publish() -> None:
            async with logins.nats(self.server, self.timeout_s) as connection:
                jetstream = connection.jetstream(timeout=self.timeout_s)
                await jetstream.add_stream(name=_NAME, subjects=[_NAME])
                await jetstream.publish(_NAME, value.encode())

        asyncio.run(publish())

    def read(self) -> list[str]:
        async def get_all() -> list[str]:
            async with logins.nats(self.server, self.timeout_s) as connection:
                jetstream = connection.jetstream(timeout=self.timeout_s)
                state = (await jetstream.add_stream(name=_NAME, subjects=[_NAME])).state
                numbers = range(state.first_seq, state.last_seq + 1) if state.messages else ()
                return [((await jetstream.get_msg(_NAME, number)).data or b"").decode() for number in numbers]

        return asyncio.run(get_all())


class _EtcdStore(StoreClient):
    """Each value has a key of its own."""

    def write(self, value: str) -> None:
        from shaketable.targets.systems.etcd.gateway import encoded

        with logins.etcd(self.server, self.timeout_s) as gateway:
            gateway.ask("kv/put", key=encoded(f"{_NAME}/{value}"), value=encoded(value))

    def read(self) -> list[str]:
        from shaketable.targets.systems.etcd.gateway import decoded, keys_under

        with logins.etcd(self.server, self.timeout_s) as gateway:
            reply = gateway.ask("kv/range", **keys_under(f"{_NAME}/"))
        return [decoded(each["value"]) for each in reply.get("kvs", [])]


_BY_SYSTEM: dict[str | None, type[StoreClient]] = {
    "postgresql": _PostgresqlStore,
    "redis": _RedisStore,
    "mariadb": _MariadbStore,
    "rabbitmq": _RabbitmqStore,
    "nats": _NatsStore,
    "etcd": _EtcdStore,
}


def client_of(server: PingSection, timeout_s: float) -> StoreClient:
    return _BY_SYSTEM[server.system](server, timeout_s)
