"""Opens connections to PostgreSQL."""

from typing import Any

import psycopg

from shaketable.targets.systems.postgresql.settings import PostgresqlSettings

Connection = psycopg.Connection[tuple[Any, ...]]


def connect(settings: PostgresqlSettings, address: str, *, name: str = "shaketable", timeout_s: int = 2) -> Connection:
    """A connection in autocommit mode. libpq's own variables, such as PGSSLMODE, apply to it."""
    options = "-c statement_timeout=10s"
    if settings.synchronous_commit:
        options += f" -c synchronous_commit={settings.synchronous_commit}"
    return psycopg.connect(
        host=address,
        port=settings.port,
        dbname=settings.database,
        user=settings.user,
        password=settings.password or None,
        application_name=name,
        options=options,
        target_session_attrs="any",
        connect_timeout=timeout_s,
        tcp_user_timeout=10_000,
        keepalives_idle=5,
        autocommit=True,
    )


def one_row(connection: Connection, query: str, parameters: tuple[Any, ...] | None = None) -> tuple[Any, ...]:
    """The result of a query that always returns a row."""
    row = connection.execute(query, parameters).fetchone()
    assert row is not None
    return row


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
