"""The ledger: a folder for each run, which says what that run must undo and end.

A run holds a lock on its folder for as long as it lives. That is how others tell it from a dead one.
"""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from shaketable.faults.lease import Lease, record_in, sync_folder, write_durably
from shaketable.faults.remote_lease import RemoteLease
from shaketable.hosts import processes
from shaketable.hosts.remote import Connections
from shaketable.system.errors import input_error
from shaketable.system.faults import Scripts
from shaketable.system.hosts import Route

FORMAT = 1
_locks: set[int] = set()


def _drop_locks() -> None:
    """A forked child must not make a dead run look alive."""
    while _locks:
        os.close(_locks.pop())


os.register_at_fork(after_in_child=_drop_locks)


def ledger_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state.absolute() / "shaketable" / "ledger"


def entries() -> list["Entry"]:
    try:
        folders = sorted(ledger_folder().iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise input_error(
            f"Cannot read the fault ledger: {error.strerror}.", "Check its permissions.", file=ledger_folder()
        ) from None
    return [Entry(folder) for folder in folders if folder.is_dir() and not folder.name.startswith(".")]


class Entry:
    """One run's part of the ledger."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tag = folder.name
        self.connections = Connections(folder, self.tag)
        self._lock: int | None = None

    @classmethod
    def create(cls, name: str) -> "Entry":
        entry = cls(ledger_folder() / f"st-{os.urandom(5).hex()}")
        draft = entry.folder.with_name(f".{entry.tag}")  # Hidden until locked, or it would pass for dead.
        try:
            entry.folder.parent.mkdir(parents=True, exist_ok=True)
            draft.mkdir(mode=0o700)
            entry._lock = os.open(draft / "alive", os.O_CREAT | os.O_RDWR, 0o600)
            _locks.add(entry._lock)
            fcntl.flock(entry._lock, fcntl.LOCK_EX)
            workdir = Path(tempfile.gettempdir(), f"shaketable-{entry.tag}")
            record = {"format": FORMAT, "name": name, "boot": processes.boot_id(), "workdir": str(workdir)}
            write_durably(draft / "run.json", json.dumps(record))
            draft.rename(entry.folder)
            sync_folder(entry.folder.parent)
            workdir.mkdir(mode=0o711)  # Servers that drop root must still reach their files.
        except OSError as error:
            entry.release()
            shutil.rmtree(draft, ignore_errors=True)
            raise input_error(
                f"Cannot write the fault ledger or the work folder: {error.strerror}.",
                "Point XDG_STATE_HOME and TMPDIR at folders with room that you can write to.",
                file=error.filename or ledger_folder(),
            ) from None
        return entry

    @cached_property
    def _record(self) -> dict[str, Any]:
        try:
            record = dict(json.loads((self.folder / "run.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}  # Its leases stand alone, and can still be healed.
        if isinstance(record.get("format"), int) and record["format"] > FORMAT:
            raise input_error(
                f"A later release wrote this ledger entry (format {record['format']}).",
                "Run `shaketable heal` with that release.",
                file=self.folder,
            )
        return record

    @property
    def name(self) -> str:
        return str(self._record.get("name", self.tag))

    @property
    def workdir(self) -> Path:
        return Path(self._record["workdir"])

    @property
    def is_alive(self) -> bool:
        try:
            with (self.folder / "alive").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def release(self) -> None:
        if self._lock in _locks:
            _locks.remove(self._lock)
            os.close(self._lock)
        self._lock = None

    def write_lease(
        self, number: int, name: str, scripts: Scripts, lasts_s: float, host: str | None = None, part: int | str = 0
    ) -> Lease:
        """A fault on several hosts has a lease, its `part`, for each."""
        folder = self.folder / f"lease-{number:06d}-{host or part}"
        if host is None:
            Lease.write(folder, name, scripts, lasts_s, processes.boot_id())
        else:
            remote = self.connections.known[host]
            assert remote.facts
            far = f"{remote.facts.state_folder}/shaketable-{self.tag}-{folder.name}"
            Lease.write(folder, name, scripts, lasts_s, remote.facts.boot, route=asdict(remote.route), far=far)
        return self._lease(folder)

    def open_leases(self) -> list[Lease]:
        """Newest first, which is the order to undo them in."""
        return [lease for lease in map(self._lease, reversed(self._children("lease-"))) if lease.is_open]

    def _lease(self, folder: Path) -> Lease:
        route = record_in(folder).get("route")
        return RemoteLease(folder, self.connections.to(Route(**route))) if route else Lease(folder)

    def remember(self, role: str, pin: str) -> None:
        """Note a process of this run. The pin is in the name, so it takes no room on the disk."""
        (self.folder / f"{role}-{pin.replace(' ', '-')}").touch()

    def pins(self, role: str) -> Iterator[str]:
        if self._record.get("boot") == processes.boot_id():
            for path in self._children(f"{role}-"):
                yield path.name.removeprefix(f"{role}-").replace("-", " ")

    def living(self, role: str) -> list[processes.Process]:
        return [process for pin in self.pins(role) if (process := processes.pinned(pin))]

    def _children(self, prefix: str) -> list[Path]:
        try:
            return sorted(path for path in self.folder.iterdir() if path.name.startswith(prefix))
        except FileNotFoundError:
            return []  # Someone else has just cleared it.

    def remove(self) -> None:
        with suppress(KeyError):
            if self.workdir.name == f"shaketable-{self.tag}":
                remove_tree(self.workdir)
        shutil.rmtree(self.folder, ignore_errors=True)


def remove_tree(folder: Path) -> None:
    """Remove a scratch folder, unless something is mounted in it: those files are not ours."""
    with suppress(OSError):
        folder.rmdir()
        return
    name = str(folder.resolve()).replace(" ", "\\040")
    mounts = Path("/proc/self/mountinfo").read_text(errors="surrogateescape")
    if f" {name}/" not in mounts and f" {name} " not in mounts:
        shutil.rmtree(folder, ignore_errors=True)
