"""The practice cloud's database, which is also how its processes talk to each other."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HOST_RAM_MB = 262_144
RESERVABLE_MB = 100_000
_TABLES = """
CREATE TABLE IF NOT EXISTS tokens (token TEXT PRIMARY KEY, user TEXT);
CREATE TABLE IF NOT EXISTS hosts (name TEXT PRIMARY KEY, used_mb INTEGER);
CREATE TABLE IF NOT EXISTS heartbeats (role TEXT PRIMARY KEY, at REAL, pid INTEGER);
CREATE TABLE IF NOT EXISTS servers (
    id TEXT PRIMARY KEY, user TEXT, name TEXT, ram_mb INTEGER, zone TEXT, image TEXT,
    status TEXT, host TEXT, claimed INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS metadata (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS reservation (id INTEGER PRIMARY KEY, ram_mb INTEGER);
INSERT OR IGNORE INTO reservation VALUES (1, 0);
CREATE INDEX IF NOT EXISTS by_status ON servers (status);
INSERT OR IGNORE INTO hosts VALUES ('host-1', 0), ('host-2', 0);
"""


class Store:
    """One process's connection to the database. It also says which defects are switched on."""

    def __init__(self, path: Path, *, defects: bool, combined: bool) -> None:
        # `defects` are those that one method finds alone. `combined` are those that take two methods together.
        self.defects, self.combined = defects, combined
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        self._connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; {_TABLES}")

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection
