"""Examines a PostgreSQL cluster, and creates and removes a run's tables."""

import json
import re
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException
from typing import Any

import psycopg

from shaketable.core.errors import input_error
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy
from shaketable.targets.systems.postgresql.connecting import Connection, connect, first_line, one_row
from shaketable.targets.systems.postgresql.settings import PostgresqlSettings
from shaketable.targets.systems.postgresql.tables import COLUMNS, table

_Cluster = Cluster[PostgresqlSettings]
_PARAMETERS = ("fsync", "synchronous_commit", "synchronous_standby_names")
_REPLAY_WITHIN_S = 3.0
_LONGEST_CONFIG = 2**20
# libpq gives no error code for a failed login, so these match the server's messages.
_LOGIN_REMEDIES = {
    r"authentication failed|no password supplied|role .* does not exist|not permitted to log in": (
        "Check the settings `user` and `password`."
    ),
    r"database .* does not exist": "Create it, or name another in the setting `database`.",
    r"pg_hba\.conf": "Allow this machine in pg_hba.conf on every server.",
    r"permission denied for database": "Grant CONNECT on the database to the user.",
}


def survey(cluster: _Cluster) -> dict[str, Any]:
    """Check the login on every server and the right to create tables. Returns the primary's settings and Patroni's."""
    with _servers(cluster) as servers:
        primary = servers[_primary_among(servers)]
        schema, may_create = one_row(primary, "SELECT current_schema, has_schema_privilege(current_schema, 'CREATE')")
        if not may_create:
            user, schema = cluster.settings.user, schema or "public"
            cause = f"The user '{user}' may not create tables in the database '{cluster.settings.database}'."
            raise input_error(cause, f'Run there: GRANT USAGE, CREATE ON SCHEMA "{schema}" TO "{user}"')
        live = {name: one_row(primary, "SELECT current_setting(%s)", (name,))[0] for name in _PARAMETERS}
    return {**live, "synchronous_mode": _synchronous_mode(cluster) if cluster.settings.patroni else None}


def versions(cluster: _Cluster, host: str) -> dict[str, str]:
    settings, address = cluster.settings, cluster.addresses[host]
    with _login(settings, address) as server:
        found = {"PostgreSQL": one_row(server, "SHOW server_version")[0].split()[0]}
    status = _ask_patroni(settings, address, "patroni") if settings.patroni else None
    if status and "patroni" in status:
        found["Patroni"] = str(status["patroni"]["version"])
    return found


def check_health(cluster: _Cluster) -> None:
    """Raise an exception unless there is one primary, and every other server streams its changes and has caught up."""
    with _servers(cluster) as servers:
        primary = _primary_among(servers)
        if cluster.settings.synchronous or (cluster.settings.patroni and _synchronous_mode(cluster)):
            (standbys,) = one_row(servers[primary], "SHOW synchronous_standby_names")
            if len(servers) > 1 and standbys in ("", "*"):
                raise ClusterUnhealthy(f"{primary} has no synchronous standby")
        _await_replay(servers, primary)


def create(cluster: _Cluster, tag: str) -> None:
    """Create the tables, and wait until the standbys have them, so that an early failover cannot lose them."""
    with _servers(cluster) as servers:
        primary = _primary_among(servers)
        _commit_locally(servers[primary])
        for name, columns in COLUMNS.items():
            servers[primary].execute(f"CREATE TABLE IF NOT EXISTS {table(tag, name)} ({columns})")
        with suppress(ClusterUnhealthy):  # The check of health comes next, and has more patience.
            _await_replay(servers, primary)


def remove(cluster: _Cluster, tag: str) -> None:
    """Drop the tables on every primary that answers. The standbys follow."""
    problem, is_dropped = "no server is a primary", False
    for address in cluster.addresses.values():
        try:
            with _login(cluster.settings, address) as connection:
                if one_row(connection, "SELECT pg_is_in_recovery()")[0]:
                    continue
                _commit_locally(connection)
                # A client of the run that still waits for a standby would keep its locks.
                ours = "FROM pg_stat_activity WHERE application_name = %s AND usename = current_user"
                connection.execute(f"SELECT pg_terminate_backend(pid) {ours}", (tag,))
                connection.execute(f"DROP TABLE IF EXISTS {', '.join(table(tag, name) for name in COLUMNS)}")
                is_dropped = True
        except psycopg.Error as error:
            problem = first_line(error)
    if not is_dropped:
        raise ClusterUnhealthy(problem)


def _login(settings: PostgresqlSettings, address: str) -> Connection:
    """Connect. Raises InputError if the server turns the user away."""
    try:
        return connect(settings, address)
    except psycopg.OperationalError as error:
        for pattern, remedy in _LOGIN_REMEDIES.items():
            if re.search(pattern, str(error)):
                reason = first_line(error).rpartition("failed: ")[2].removeprefix("FATAL:").strip()
                raise input_error(f"PostgreSQL at {address} refused the login: {reason}.", remedy) from None
        raise


@contextmanager
def _servers(cluster: _Cluster) -> Iterator[dict[str, Connection]]:
    """A connection to each host's server."""
    with ExitStack() as stack:
        yield {host: stack.enter_context(_login(cluster.settings, at)) for host, at in cluster.addresses.items()}


def _primary_among(servers: dict[str, Connection]) -> str:
    primaries = [host for host, server in servers.items() if not one_row(server, "SELECT pg_is_in_recovery()")[0]]
    if len(primaries) != 1:
        raise ClusterUnhealthy(f"{' and '.join(primaries)} are each a primary" if primaries else "there is no primary")
    return primaries[0]


def _commit_locally(connection: Connection) -> None:
    """No timeout ends the wait for a synchronous standby, so do not begin it."""
    connection.execute("SET synchronous_commit = local")


def _await_replay(servers: dict[str, Connection], primary: str) -> None:
    """Wait briefly until the standbys have replayed all that the primary has now. Any user may ask these questions."""
    (position,) = one_row(servers[primary], "SELECT pg_current_wal_flush_lsn()::text")
    query = "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver), pg_last_wal_replay_lsn() >= %s::pg_lsn"
    give_up = time.monotonic() + _REPLAY_WITHIN_S
    for host in [each for each in servers if each != primary]:
        while True:
            is_streaming, has_caught_up = one_row(servers[host], query, (position,))
            if not is_streaming:
                raise ClusterUnhealthy(f"{host} does not stream from {primary}")
            if has_caught_up:
                break
            if time.monotonic() > give_up:
                raise ClusterUnhealthy(f"{host} has not caught up with {primary}")
            time.sleep(0.05)


def _synchronous_mode(cluster: _Cluster) -> bool | None:
    """Patroni's own setting, or None if its REST API does not tell it over plain HTTP."""
    for address in cluster.addresses.values():
        config = _ask_patroni(cluster.settings, address, "config")
        if config is not None:
            return str(config.get("synchronous_mode")).lower() in ("true", "on", "yes", "1", "quorum")
    return None


def _ask_patroni(settings: PostgresqlSettings, address: str, path: str) -> dict[str, Any] | None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    host = f"[{address}]" if ":" in address else address
    with (
        suppress(OSError, ValueError, HTTPException),
        direct.open(f"http://{host}:{settings.api_port}/{path}", timeout=2) as reply,
    ):
        answer = json.loads(reply.read(_LONGEST_CONFIG))
        if isinstance(answer, dict):
            return answer
    return None
