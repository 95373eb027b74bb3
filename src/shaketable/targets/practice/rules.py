"""What the practice cloud's API does with each request."""

import sqlite3
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from shaketable.targets.practice.store import HOST_RAM_MB, RESERVABLE_MB, Store

PASSWORD = "practice"
QUOTA = 10
LEAST_RAM_MB, MOST_RAM_MB = 64, 16_384
_HEARTBEAT_LIMIT_S = 2.0
_QUOTA_SERVICE_S = 0.02
_METADATA_BATCH = 100
_BATCH_S, _MOST_BATCHES = 0.25, 40

Reply = tuple[int, Any]


class ApiError(Exception):
    """The request is answered with this HTTP status and reason."""

    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


def _require(condition: object, status: int, reason: str) -> None:
    if not condition:
        raise ApiError(status, reason)


def _text(body: dict[str, Any], key: str, shortest: int = 1) -> str:
    value = body.get(key)
    _require(isinstance(value, str) and shortest <= len(value) <= 64 and value.isprintable(), 400, f"bad {key}")
    return str(value)


def _choice(body: dict[str, Any], key: str, *choices: str | None) -> str | None:
    value = body.get(key, choices[0])
    _require(value in choices, 400, f"bad {key}")
    return choices[choices.index(value)]


class PracticeCloud:
    """The logic of the API. Each public method but `recover` and `user_of` answers one kind of request."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listings: list[bytes] = []
        self._unsaved_metadata: dict[str, str] = {}
        self._metadata_lock = threading.Lock()

    def recover(self) -> None:
        """Do what the API does at each start, before it listens."""
        if self._store.combined:
            # Planted defect, restart-starts: it forgets that these were stopped on purpose.
            self._store.query("UPDATE servers SET status = 'ACTIVE' WHERE status = 'STOPPED'")
            # Planted defect, slow-restart: it copies the reservation, in batches that must fit in what is free.
            reserved_mb = self._reserved_mb()
            time.sleep(_BATCH_S * min(reserved_mb / max(1, RESERVABLE_MB - reserved_mb), _MOST_BATCHES))

    def _reserved_mb(self) -> int:
        return int(self._store.query("SELECT ram_mb FROM reservation")[0][0])

    def reserve(self, body: dict[str, Any]) -> Reply:
        """Set this much memory aside for an administrator, in place of any earlier reservation."""
        ram_mb = body.get("ram_mb")
        _require(type(ram_mb) is int and 0 <= ram_mb <= RESERVABLE_MB, 400, "bad ram_mb")
        self._store.query("UPDATE reservation SET ram_mb = ?", ram_mb)
        return 200, {}

    def metrics(self) -> Reply:
        return 200, f"reserved_share {self._reserved_mb() / RESERVABLE_MB}\n"

    def put_metadata(self, key: str, body: dict[str, Any]) -> Reply:
        with self._metadata_lock:
            self._unsaved_metadata[key] = _text(body, "value")
            # Planted defect, early-ack: it acknowledges a write that waits in memory for its batch to fill.
            if not self._store.defects or len(self._unsaved_metadata) >= _METADATA_BATCH:
                with self._store.transaction() as database:
                    database.executemany("REPLACE INTO metadata VALUES (?, ?)", self._unsaved_metadata.items())
                self._unsaved_metadata.clear()
        return 200, {}

    def get_metadata(self, key: str) -> Reply:
        with self._metadata_lock:
            if key in self._unsaved_metadata:
                return 200, self._unsaved_metadata[key]
            rows = self._store.query("SELECT value FROM metadata WHERE key = ?", key)
        _require(rows, 404, "no such key")
        return 200, rows[0]["value"]

    def health(self, role: str | None) -> Reply:
        fresh = self._store.query(
            "SELECT pid FROM heartbeats WHERE role = ? AND at > ?", role, time.time() - _HEARTBEAT_LIMIT_S
        )
        _require(role is None or (fresh and Path(f"/proc/{fresh[0]['pid']}").exists()), 503, "no heartbeat")
        return 200, {}

    def log_in(self, body: dict[str, Any]) -> Reply:
        user, token = _text(body, "user"), uuid.uuid4().hex
        _require(body.get("password") == PASSWORD, 401, "wrong password")
        self._store.query("INSERT INTO tokens VALUES (?, ?)", token, user)
        return 201, {"token": token}

    def user_of(self, token: str) -> str:
        rows = self._store.query("SELECT user FROM tokens WHERE token = ?", token)
        _require(rows, 401, "log in first")
        return str(rows[0]["user"])

    def inventory(self) -> Reply:
        with self._store.transaction() as database:
            tables = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in ("hosts", "servers")}
        return 200, {table: [dict(row) for row in rows] for table, rows in tables.items()}

    def list_servers(self, user: str) -> Reply:
        # Planted defect, listing-leak. It stops at 512 MiB, so as not to hurt the machine.
        if self._store.defects and len(self._listings) < 32_768:
            self._listings.append(b"x" * 16_384)
        return 200, [dict(row) for row in self._store.query("SELECT * FROM servers WHERE user = ?", user)]

    def show(self, user: str, server_id: str) -> Reply:
        rows = self._store.query("SELECT * FROM servers WHERE id = ? AND user = ?", server_id, user)
        _require(rows, 404, "no such server")
        return 200, dict(rows[0])

    def submit(self, user: str, body: dict[str, Any]) -> Reply:
        """Create a server. If it has an image, it goes on through placement and provisioning by itself."""
        defects = self._store.defects
        name = _text(body, "name", shortest=0 if defects else 1)  # Planted defect, empty-name.
        ram_mb, image = self._ram_mb(body), _choice(body, "image", None, "linux", "corrupt")
        count = "SELECT count(*) FROM servers WHERE user = ? AND status != 'DELETING'"
        used = self._store.query(count, user)[0][0]
        time.sleep(_QUOTA_SERVICE_S)
        server = {"id": uuid.uuid4().hex[:12], "status": "PLACING" if image else "SUBMITTED"}
        with self._store.transaction() as database:
            # Planted defect, quota-race: the count is stale by now.
            _require(
                (used if defects else database.execute(count, [user]).fetchone()[0]) < QUOTA,
                403,
                "over quota",
            )
            database.execute(
                "INSERT INTO servers (id, status, user, name, ram_mb, image) VALUES (?, ?, ?, ?, ?, ?)",
                [*server.values(), user, name, ram_mb, image],
            )
        return 202, server

    def act(self, user: str, server_id: str, action: str, body: dict[str, Any]) -> Reply:
        """Apply an action to a server, if its status allows that."""
        moves = {
            "place": (("SUBMITTED",), "PLACING"),
            "provision": (("PLACED",), "BUILD"),
            "stop": (("ACTIVE",), "STOPPED"),
            "start": (("STOPPED",), "ACTIVE"),
            "resize": (("ACTIVE", "STOPPED"), None),
            "delete": (("SUBMITTED", "NO_HOST", "ABANDONED", "PLACED", "ACTIVE", "STOPPED", "ERROR"), "DELETING"),
        }
        _require(action in moves, 404, "no such action")
        allowed, status = moves[action]
        ram_mb = self._ram_mb(body) if action == "resize" else 0
        is_tight = self._store.combined and self._reserved_mb() > 0.8 * RESERVABLE_MB
        with self._store.transaction() as database:
            server = database.execute("SELECT * FROM servers WHERE id = ? AND user = ?", [server_id, user]).fetchone()
            _require(server, 404, "no such server")
            if self._store.defects and action == "provision" and server["status"] == "NO_HOST":
                server["host"].upper()  # Planted defect, no-host: it takes for granted that placement worked.
            if is_tight and action == "provision" and server["status"] == "ABANDONED":
                # Planted defect, tight-reclaim: short of memory, it asks its host to give some back.
                server["host"].upper()
            _require(server["status"] in allowed, 409, f"cannot {action} a server that is {server['status']}")
            if action == "place":
                zone = _choice(body, "zone", "main", "empty")
                database.execute("UPDATE servers SET zone = ? WHERE id = ?", [zone, server_id])
            if action == "provision":
                image = _choice(body, "image", "linux", "corrupt")
                database.execute("UPDATE servers SET image = ? WHERE id = ?", [image, server_id])
            if action == "resize":
                self._resize(database, server, ram_mb)
            database.execute("UPDATE servers SET status = ? WHERE id = ?", [status or server["status"], server_id])
        return 202, {"id": server_id}

    def _ram_mb(self, body: dict[str, Any]) -> int:
        ram_mb: int = body.get("ram_mb", 0)
        _require(type(ram_mb) is int, 400, "bad ram_mb")
        if self._store.defects:
            self._store.query("SELECT ?", ram_mb)  # Planted defect, huge-number: SQLite sees it before the range check.
        _require(LEAST_RAM_MB <= ram_mb <= MOST_RAM_MB, 400, "bad ram_mb")
        return ram_mb

    def _resize(self, database: sqlite3.Connection, server: sqlite3.Row, ram_mb: int) -> None:
        more_mb = ram_mb - server["ram_mb"]
        used_mb = database.execute("SELECT used_mb FROM hosts WHERE name = ?", [server["host"]]).fetchone()[0]
        _require(used_mb + more_mb <= HOST_RAM_MB, 409, "its host is full")
        database.execute("UPDATE servers SET ram_mb = ? WHERE id = ?", [ram_mb, server["id"]])
        # Planted defect, stopped-resize: the host's used memory is not updated for a stopped server.
        if not (self._store.defects and server["status"] == "STOPPED"):
            database.execute("UPDATE hosts SET used_mb = used_mb + ? WHERE name = ?", [more_mb, server["host"]])
