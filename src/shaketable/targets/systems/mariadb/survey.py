"""Reads a server's state and checks the account, without changing anything."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pymysql

from shaketable.core.errors import input_error
from shaketable.targets.systems.base import ClusterUnhealthy
from shaketable.targets.systems.mariadb.connection import connect, error_number
from shaketable.targets.systems.mariadb.settings import ServerSettings

_NO_DATABASE_RIGHTS, _UNKNOWN_DATABASE, _DENIED_ON_TABLE, _DENIED_ON_COLUMN = 1044, 1049, 1142, 1143
# A wrong password, a host that has no account, an account for the local socket only, and a locked account.
_LOGIN_REFUSED = (1045, 1130, 1698, 4151)
_VARIABLES = (
    "innodb_flush_log_at_trx_commit",
    "innodb_snapshot_isolation",
    "log_bin",
    "read_only",
    "sync_binlog",
    "wsrep_on",
    "wsrep_provider_options",
    "wsrep_sync_wait",
)
# The server checks the rights before it looks for the table, which does not exist. It prepares a DROP without a check,
# and Galera sends even a failing one to every node. CREATE OR REPLACE needs the same right.
_STATEMENT_THAT_NEEDS = {
    "CREATE": "PREPARE rights FROM 'CREATE TABLE {} (item INT PRIMARY KEY)'",
    "DROP": "PREPARE rights FROM 'CREATE OR REPLACE TABLE {} (item INT PRIMARY KEY)'",
    "SELECT": "SELECT item FROM {}",
    "INSERT": "PREPARE rights FROM 'INSERT INTO {} VALUES (1)'",
    "UPDATE": "PREPARE rights FROM 'UPDATE {} SET item = 1'",
}
ALL_RIGHTS = tuple(_STATEMENT_THAT_NEEDS)


def _grant(settings: ServerSettings) -> str:
    return f"GRANT {', '.join(ALL_RIGHTS)} ON `{settings.database}`.* TO '{settings.user}'"


@contextmanager
def account_checked(settings: ServerSettings, host: str) -> Iterator[None]:
    """Turn the errors that no wait will cure into an InputError."""
    try:
        yield
    except pymysql.Error as error:
        if error_number(error) in _LOGIN_REFUSED:
            remedy = "Correct the settings `user` and `password`, and let that account connect from this machine."
        elif error_number(error) in (_NO_DATABASE_RIGHTS, _UNKNOWN_DATABASE):
            remedy = f"Correct the setting `database`, or create that database and run: {_grant(settings)}"
        else:
            raise
        raise input_error(f"MariaDB on {host} refused the connection: {error.args[1]}.", remedy) from None


def status_of(settings: ServerSettings, host: str, address: str, names: Sequence[str]) -> dict[str, str]:
    """These status variables of a server, by their names in lower case."""
    try:
        with account_checked(settings, host), connect(settings, address) as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW GLOBAL STATUS WHERE Variable_name IN %s", [names])
            return {name.lower(): value for name, value in cursor.fetchall()}
    except pymysql.Error as error:
        raise ClusterUnhealthy(f"{host} does not answer: {error}") from None


def variables_of(settings: ServerSettings, host: str, address: str) -> dict[str, str]:
    """The server's variables that bear on its guarantees. An older server lacks some of them."""
    try:
        with account_checked(settings, host), connect(settings, address) as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [_VARIABLES])
            return dict(cursor.fetchall())
    except (pymysql.Error, OSError) as error:
        remedy = "Start it, let it listen on that address, and check the settings `port` and `ca`."
        raise input_error(f"MariaDB on {host} ({address}:{settings.port}) does not answer: {error}.", remedy) from None


def versions(settings: ServerSettings, address: str) -> dict[str, str]:
    with connect(settings, address) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT VERSION()")
        return {"MariaDB": cursor.fetchall()[0][0].partition("-")[0]}


def check_rights(settings: ServerSettings, host: str, address: str, rights: Sequence[str]) -> None:
    missing, no_table = [], f"shaketable_{uuid.uuid4().hex}"
    with connect(settings, address) as connection:
        for right in rights:
            try:
                connection.cursor().execute(_STATEMENT_THAT_NEEDS[right].format(no_table))
            except pymysql.Error as error:
                if error_number(error) in (_DENIED_ON_TABLE, _DENIED_ON_COLUMN) and right in error.args[1]:
                    missing.append(right)
    if missing:
        cause = f"On {host}, the account '{settings.user}' lacks {', '.join(missing)} in '{settings.database}'."
        raise input_error(cause, f"Run: {_grant(settings)}")
