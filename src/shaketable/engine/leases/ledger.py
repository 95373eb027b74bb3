"""The ledger has a folder for each run, which records the leases to undo and the processes to end.

A run holds a lock on its folder for as long as it lives. That is how others tell it from a dead one.

A CI job's clean-up may delete the ledger during a run, so each entry has a spare copy in /tmp until the run has been
cleaned up. Whatever is in either copy counts.
"""

import fcntl
import glob
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from shaketable.core.description.faults import Scripts
from shaketable.core.description.hosts import Route
from shaketable.core.errors import input_error
from shaketable.engine.hosts import processes
from shaketable.engine.hosts.remote import Connections
from shaketable.engine.leases.lease import Lease, files_in, record_in, sync_folder, write_durably
from shaketable.engine.leases.remote_lease import RemoteLease

FORMAT = 1
# TMPDIR is not among them, because CI jobs often point it into the workspace that they delete.
_SCRATCH_FOLDERS = (Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"))
_locks: set[int] = set()


def _drop_locks() -> None:
    """Close the locks in a forked child, which would otherwise make a dead run look alive."""
    while _locks:
        os.close(_locks.pop())


os.register_at_fork(after_in_child=_drop_locks)


def ledger_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state.absolute() / "shaketable" / "ledger"


def _spare_prefix(ledger: Path) -> str:
    return f"shaketable-spare-{hashlib.sha256(os.fsencode(os.path.realpath(ledger))).hexdigest()[:12]}-"


def _own_scratch_paths(pattern: str) -> list[Path]:
    """Find matching paths in the scratch folders. Anyone may write there, so only this user's are trusted."""
    found = []
    for path in (path for top in _SCRATCH_FOLDERS for path in top.glob(pattern)):
        with suppress(OSError):
            if path.lstat().st_uid == os.geteuid():
                found.append(path)
    return found


def entries() -> list["Entry"]:
    """List the entries of all runs, alive or dead, including those of which only the spare copy is left."""
    try:
        tags = {path.name for path in ledger_folder().iterdir() if path.is_dir() and not path.name.startswith(".")}
    except (FileNotFoundError, NotADirectoryError):
        tags = set()
    except OSError as error:
        raise input_error(
            f"Cannot read the fault ledger: {error.strerror}.", "Check its permissions.", file=ledger_folder()
        ) from None
    prefix = _spare_prefix(ledger_folder())
    tags |= {path.name.removeprefix(prefix) for path in _own_scratch_paths(f"{prefix}st-*")}
    return [Entry(ledger_folder() / tag) for tag in sorted(tags)]


class Entry:
    """One run's folder in the ledger, together with its spare copy."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tag = folder.name
        self.connections = Connections(folder, self.tag)
        self._locks: list[int] = []
        self._spares = _own_scratch_paths(f"{_spare_prefix(folder.parent)}{glob.escape(self.tag)}")

    @classmethod
    def create(cls, name: str) -> "Entry":
        """Make and lock the entry of a new run, and make its work folder. Raises InputError."""
        entry = cls(ledger_folder() / f"st-{os.urandom(5).hex()}")
        try:
            workdir = Path(tempfile.gettempdir(), f"shaketable-{entry.tag}")
            entry._record = {"format": FORMAT, "name": name, "boot": processes.boot_id(), "workdir": str(workdir)}
            entry._record["lab"] = os.environ.get("SHAKETABLE_LAB")
            entry.folder.parent.mkdir(parents=True, exist_ok=True)
            entry._make(entry.folder)
            sync_folder(entry.folder.parent)
            workdir.mkdir(mode=0o711)  # Servers that drop root must still reach their files.
        except OSError as error:
            entry.release()
            raise input_error(
                f"Cannot write the fault ledger or the work folder: {error.strerror}.",
                "Point XDG_STATE_HOME and TMPDIR at folders with room that you can write to.",
                file=error.filename or ledger_folder(),
            ) from None
        for top in _SCRATCH_FOLDERS:
            with suppress(OSError):
                entry._spares = [entry._make(top / f"{_spare_prefix(entry.folder.parent)}{entry.tag}")]
                break
        return entry

    def _make(self, folder: Path) -> Path:
        draft = folder.with_name(f".{folder.name}")  # It is hidden until it is locked, or the run would look dead.
        draft.mkdir(mode=0o700)
        try:
            lock = os.open(draft / "alive", os.O_CREAT | os.O_RDWR, 0o600)
            self._locks.append(lock)
            _locks.add(lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
            write_durably(draft / "run.json", json.dumps(self._record))
            return draft.rename(folder)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            raise

    @property
    def _copies(self) -> list[Path]:
        return [self.folder, *self._spares]

    @cached_property
    def _record(self) -> dict[str, Any]:
        try:
            record = dict(json.loads(self._children("run.json")[0].read_bytes()))
        except (OSError, IndexError, ValueError, TypeError):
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
    def sessions_folder(self) -> Path:
        """Where the sessions have their folders if a service's disk may cover the work folder."""
        return Path(f"{self.workdir}.sessions")

    @property
    def lab(self) -> str | None:
        """The folder of the lab that the run was started in."""
        return self._record.get("lab")

    @property
    def is_alive(self) -> bool:
        for copy in self._copies:
            with suppress(FileNotFoundError), (copy / "alive").open("rb") as file:
                if is_locked(file):
                    return True
        return False

    def open_lock(self) -> BinaryIO:
        """Open the file that the run has locked. While it is open, `is_locked` works even if it is deleted."""
        return self._children("alive")[0].open("rb")

    def release(self) -> None:
        """Drop the locks, after which the run counts as dead."""
        for lock in _locks.intersection(self._locks):
            _locks.remove(lock)
            os.close(lock)
        self._locks = []

    def write_lease(
        self,
        number: int,
        name: str,
        scripts: Scripts,
        lasts_s: float,
        host: str | None = None,
        part: int | str = 0,
        *,
        label: str | None = None,
        **about: Any,
    ) -> Lease:
        """Write a lease for this machine or another host. `part` tells apart local leases with the same number.

        A `label` tells apart those on any host. `about` is added to the lease's record.
        """
        folder = self.folder / f"lease-{number:06d}-{label or host or part}"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        spares = [spare / folder.name for spare in self._spares if spare.exists()]
        if host is None:
            working = folder
            if self._spares and not scripts.fills_a_disk:
                working = self._spares[0].with_name(f"shaketable-local-{self.tag}-{folder.name}")
            Lease.write(folder, name, scripts, lasts_s, processes.boot_id(), spares, far=str(working), **about)
        else:
            remote = self.connections.known[host]
            assert remote.facts
            remote_folder = f"{remote.facts.state_folder}/shaketable-{self.tag}-{folder.name}"
            where = {"route": asdict(remote.route), "far": remote_folder, **about}
            Lease.write(folder, name, scripts, lasts_s, remote.facts.boot, spares, **where)
        return self._lease(folder.name)

    def open_leases(self) -> list[Lease]:
        """List the leases that are not yet undone. The newest is first, which is the order to undo them in."""
        names = sorted({path.name for path in self._children("lease-") if (path / "open").exists()}, reverse=True)
        return [self._lease(name) for name in names]

    def _lease(self, name: str) -> Lease:
        copies = [copy / name for copy in self._copies]
        route = record_in(files_in(copies)).get("route")
        return RemoteLease(self.connections.to(Route(**route)), *copies) if route else Lease(*copies)

    def remember(self, role: str, pin: str) -> None:
        """Record a process of this run. Its pin is in the name of an empty file, which takes no room on the disk."""
        for copy in self._copies:
            with suppress(FileNotFoundError):
                (copy / f"{role}-{pin.replace(' ', '-')}").touch()

    def pins(self, role: str) -> Iterator[str]:
        """The pins of the recorded processes with this role. After a reboot there are none."""
        if self._record.get("boot") == processes.boot_id():
            for name in sorted({path.name for path in self._children(f"{role}-")}):
                yield name.removeprefix(f"{role}-").replace("-", " ")

    def living(self, role: str) -> list[processes.Process]:
        return [process for pin in self.pins(role) if (process := processes.pinned(pin))]

    def _children(self, prefix: str) -> list[Path]:
        found: list[Path] = []
        for copy in self._copies:
            with suppress(FileNotFoundError):
                found += [path for path in copy.iterdir() if path.name.startswith(prefix)]
        return found

    def keep(self) -> None:
        """Merge the spare copy into the ledger, where `heal` will find what could not be cleaned up."""
        for spare in self._spares:
            with suppress(OSError):
                shutil.copytree(spare, self.folder, dirs_exist_ok=True, copy_function=_copy_if_missing)
                shutil.rmtree(spare)

    def remove(self) -> None:
        """Remove the entry, its spare copy and the run's work folder."""
        with suppress(KeyError):
            if self.workdir.name == f"shaketable-{self.tag}":
                remove_tree(self.workdir)
                remove_tree(self.sessions_folder)
        for folder in (*_own_scratch_paths(f"shaketable-local-{glob.escape(self.tag)}-*"), *reversed(self._copies)):
            shutil.rmtree(folder, ignore_errors=True)


def is_locked(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _copy_if_missing(source: str, destination: str) -> None:
    if not Path(destination).exists():
        shutil.copy(source, destination)


def remove_tree(folder: Path) -> None:
    """Remove a scratch folder, unless something is mounted in it, because those files are not the run's."""
    with suppress(OSError):
        folder.rmdir()
        return
    name = str(folder.resolve()).replace(" ", "\\040")
    mounts = Path("/proc/self/mountinfo").read_text(errors="surrogateescape")
    if f" {name}/" not in mounts and f" {name} " not in mounts:
        shutil.rmtree(folder, ignore_errors=True)
