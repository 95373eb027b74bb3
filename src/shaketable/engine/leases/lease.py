"""A lease stores all that is needed to undo a fault, and has a timer that undoes it if the run cannot.

A lease runs in a working folder on the fault's host. The ledger keeps a copy, and so does the Lease object, so a
working folder that has been deleted is put back before the undo. Because each lease includes its own lease.sh, any
later release can heal it.
"""

import json
import math
import os
import shlex
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shaketable.core.description.faults import Scripts
from shaketable.core.description.hosts import Completed, Need, program
from shaketable.engine.errors import RunError
from shaketable.engine.hosts import processes
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.leases import variables
from shaketable.engine.leases.shell import hundredths, library, secrets_in

TOOLS = ("sh", "awk", "flock", "grep", "setsid", "stat", "timeout")
# An undo that succeeds may write this file of its lease, to say what it had to leave in place.
REMARK = "remark"
_GRACE_S = 2.0
_REPLICA_LEAD_S = 10.0  # A helper on a busy node may take seconds from arming a lease to injecting it.
LEASE_NEEDS = [
    *(program(tool) for tool in TOOLS),
    Need(
        "setsid -f true && flock -w 1 / true",
        "util-linux's setsid and flock (those of BusyBox lack the needed options)",
    ),
]
# This is read on import, because an undo may come after a clean-up has deleted this package.
_WORKING_FOLDER_SH = library("engine/leases/working_folder")
_INCOMPLETE = 99  # The status with which working_folder.sh says that files are missing.
# A working folder is complete without these files.
_OPTIONAL = ("lease.json", "sent", "armed", "injector")


def write_durably(path: Path, text: str) -> None:
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def files_in(copies: Sequence[Path]) -> dict[str, str]:
    """Read the files of a lease, each from the first copy that has it."""
    files: dict[str, str] = {}
    for path in (path for copy in copies for path in copy.glob("*")):
        if path.name not in files and path.suffix != ".log":
            with suppress(OSError):
                files[path.name] = path.read_text(encoding="utf-8", errors="surrogateescape")
    return files


def record_in(files: Mapping[str, str]) -> dict[str, Any]:
    """Parse lease.json among a lease's files. The result is empty if it is missing or damaged."""
    with suppress(KeyError, ValueError, TypeError):
        return dict(json.loads(files["lease.json"]))
    return {}


class Lease:
    """A lease on this machine. `arm`, `inject` and `undo` raise RunError if they fail.

    `folder` is its copy in the ledger, and `spares` are further copies. `state` holds the text of each file that its
    scripts have written, as of the last injection or undo.
    """

    def __init__(self, folder: Path, *spares: Path) -> None:
        self.folder, self._copies = folder, (folder, *spares)
        self._files = files_in(self._copies)
        self._record = record_in(self._files)
        self.state: dict[str, str] = {}
        self.is_orphaned = False  # Its run is dead, and so cannot check that the service comes back.

    @staticmethod
    def write(
        folder: Path, name: str, scripts: Scripts, lasts_s: float, boot: str, spares: Sequence[Path] = (), **where: Any
    ) -> None:
        """Write a new lease to the ledger, durably, and to its spare copies.

        `where` goes into lease.json. It has the working folder under the key `far`, and for another host its `route`.
        """
        is_local = "route" not in where
        timeout_s = math.ceil(scripts.timeout_s)
        undo_timeout_s = timeout_s + (math.ceil(lasts_s) if scripts.over else 0)
        grace = _GRACE_S if scripts.grace_s is None else scripts.grace_s
        open_marks = shlex.join(str(copy / "open") for copy in (folder, *spares) if is_local)
        terms = [
            f"lasts={hundredths(lasts_s)} grace={hundredths(grace)} nap={5 if scripts.is_presence else 0.2}",
            f"lead={hundredths(_REPLICA_LEAD_S) if where.get('replica') else 0}",
            f"is_renewed={'yes' if scripts.is_presence else ''} timeout_s={timeout_s} undo_timeout_s={undo_timeout_s}",
            f"close_copies() {{ rm -f {open_marks}; }}",
            f"unset {' '.join(variables.JOB_MARKERS)}",
        ]
        secrets = secrets_in(f"{scripts.inject}{scripts.undo}{scripts.confirm}")
        record = {
            "fault": name,
            "by_hand": scripts.by_hand,
            "limit_s": 2 * undo_timeout_s + 3 * timeout_s + 10,
            "is_presence": scripts.is_presence,
            "is_mount": scripts.is_mount,
            "is_observed": scripts.is_observed,
            "holds": scripts.holds,
            "takes_down": scripts.takes_down,
            "secrets": secrets,
            "variables": variables.fingerprints(each for each in scripts.reads if is_local or each in secrets),
            "marks_healed": True,
            **where,
        }
        contents = {
            "lease.json": json.dumps(record),
            "lease.sh": "\n".join([library("engine/leases/common"), *terms, library("engine/leases/lease")]),
            "inject.sh": scripts.inject,
            "undo.sh": scripts.undo,
            "confirm.sh": scripts.confirm,
            "over.sh": scripts.over,
            "boot": f"{boot}\n",
            "lock": "",
            "armed": "",
            "open": "",  # This is written last, so that a lease is open only once it is complete.
        }
        files = {file: text for file, text in contents.items() if text is not None}
        folder.mkdir()
        for file, text in files.items():
            write_durably(folder / file, text)
        sync_folder(folder)
        sync_folder(folder.parent)
        for spare in spares:
            with suppress(OSError):
                _add_to(spare, files)

    @property
    def is_open(self) -> bool:
        """Whether the lease may still have something to undo."""
        return any((copy / "open").exists() for copy in self._copies)

    @property
    def name(self) -> str:
        return str(self._record.get("fault", self.folder.name))

    @property
    def is_presence(self) -> bool:
        """Whether it removes what the run itself put on a host or in a cloud, and not a fault."""
        return bool(self._record.get("is_presence"))

    @property
    def is_mount(self) -> bool:
        """Whether it removes a disk that the run has mounted."""
        return bool(self._record.get("is_mount"))

    @property
    def is_observed(self) -> bool:
        """Whether the undo's effect is checked. If not, its exit status is the only evidence."""
        return bool(self._record.get("is_observed", True))

    @property
    def holds(self) -> list[str]:
        """The names of the hosts that its undo deletes."""
        return list(self._record.get("holds", ()))

    @property
    def takes_down(self) -> str | None:
        """The identity of the pidfile whose service this fault has ended."""
        return self._record.get("takes_down")

    @property
    def host(self) -> str | None:
        """The host that it is about. For a replica, that is not where the lease runs."""
        return self._record.get("replica") or dict(self._record.get("route", {})).get("name")

    @property
    def is_on_client(self) -> bool:
        """Whether it runs on the client of a replica's platform, and is undone after the lease on the station."""
        return bool(self._record.get("is_on_client"))

    @property
    def title(self) -> str:
        return self.name if self.is_presence else f"the fault '{self.name}'"

    @property
    def place(self) -> str:
        return "this machine"

    @property
    def working_folder(self) -> str:
        """The folder on the fault's host in which the lease's scripts run."""
        return str(self._record.get("far", self.folder))

    @property
    def secrets(self) -> list[str]:
        """The names of the variables that its scripts take from the environment."""
        return list(self._record.get("secrets", ()))

    @property
    def undo_script(self) -> str:
        return self._files.get("undo.sh", "")

    @property
    def checks_s(self) -> float:
        """How long the inject script says that it spent on checks before it touched anything."""
        return int(self.state.get("checked-for") or 0) / 100

    def stuck_message(self, reason: str) -> str:
        """Tell the user that the undo failed, and how to do it by hand."""
        return (
            f"T{self.title[1:]} could not be undone on {self.place}: {reason.rstrip('.')}. "
            f"Undo it by hand, and then run `shaketable heal`. The lease is {shlex.quote(str(self.folder))}.\n"
            f"To undo it by hand, {self._record.get('by_hand', 'see undo.sh in its lease')}"
        )

    async def arm(self) -> None:
        """Make the working folder, and start the timer that undoes the fault if the run cannot."""
        _require_success(await self._call("restore", "arm", *_pairs(self._files)))

    async def inject(self) -> None:
        """Run the inject script, and copy what it recorded, such as its victims, to the ledger."""
        self._store({"sent": ""})
        done = await self._call("run", "inject")
        self.state = _parse_state(done.stdout)
        self._store({name: text for name, text in self.state.items() if name not in self._files})
        _require_success(done)

    async def renew(self) -> None:
        """Put off the timer's deadline. A failure is ignored, because many renewals come before the deadline."""
        await self._call("run", "renew", limit_s=10)

    async def is_over(self) -> bool:
        """Whether the system has ended the fault itself, as when a supervisor restarts a service."""
        return "over.sh" in self._files and (await self._call("run", "over", limit_s=2)).status == 0

    async def undo(self, *, late: bool = False) -> None:
        """Undo the fault and close the lease. `late` allows for someone having undone it by hand in the meantime."""
        await self._finish(await self._undo_once(late))

    def forget(self) -> None:
        """Close the lease without its undo."""
        if "route" not in self._record:
            with suppress(OSError, ValueError, IndexError):  # Or the timer would put its working folder back.
                if timer := processes.pinned(Path(self.working_folder, "timer").read_text().strip()):
                    processes.send([timer], signal.SIGKILL)
        self._close()

    def remove(self) -> None:
        """Remove the copies of a closed lease."""
        for copy in self._copies:
            shutil.rmtree(copy, ignore_errors=True)

    def _close(self) -> None:
        self._files.pop("open", None)
        for copy in self._copies:
            (copy / "open").unlink(missing_ok=True)

    async def _undo_once(self, late: bool) -> Completed:
        """Run the undo. If files are missing from the working folder, put them back and run it again."""
        if "open" not in self._files:
            return Completed(0, "", "")
        needed = dict.fromkeys(secrets_in(self.undo_script + self._files.get("confirm.sh", "")))
        lack = variables.what_differs({**needed, **self._record.get("variables", {})})
        if lack:  # The undo cannot run here, but the timer may have run it already.
            done = await self._call("is_healed", limit_s=10)
            return Completed(1, "", lack) if done.status else done
        verb, files = "heal" if late else "undo", dict(self._files)
        if verb == "undo" and self.is_orphaned and "takes_down" in self._record:  # Earlier releases lack the verb.
            verb = "rescue"
        if not self._record.get("marks_healed"):
            expected = ["lease.sh"]  # In a lease of an earlier release, a missing file is part of the state.
        else:
            expected = [name for name in files if name not in _OPTIONAL]
        if "sent" in files and "ends" not in files:  # The injection never reported what it had hit.
            files |= {"touched": "", "lost": ""}
        done = await self._call("run", verb, *expected)
        return await self._call("restore", verb, *_pairs(files)) if done.status == _INCOMPLETE else done

    async def _finish(self, done: Completed) -> None:
        """Close the lease if its undo succeeded. If not, keep it open and raise RunError."""
        self.state |= _parse_state(done.stdout)
        if done.status != 0 and "open" in self._files and not self.is_open:
            self._store(self._files)
        _require_success(done)
        self._close()
        if self.working_folder != str(self.folder):
            await self._call("remove", limit_s=5)

    def _store(self, files: Mapping[str, str]) -> None:
        """Add files to each copy of the lease, as far as its disk allows."""
        self._files |= files
        for copy in self._copies:
            if str(copy) != self.working_folder and "open" in self._files:
                with suppress(OSError):
                    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    _add_to(copy, files if (copy / "open").exists() else self._files)

    async def _call(self, *arguments: str, limit_s: float | None = None) -> Completed:
        """Call a function of working_folder.sh on the lease's host."""
        words = ["sh", "-c", _WORKING_FOLDER_SH, "lease", self.working_folder, *arguments]
        return await self._run(words, limit_s or float(self._record.get("limit_s", 600)))

    async def _run(self, words: list[str], limit_s: float) -> Completed:
        owner = {}
        with suppress(OSError):  # Root may heal the ledger of another user.
            owner["SHAKETABLE_OWNER"] = str(self.folder.stat().st_uid)
        try:
            # The host has no tag, because what an undo starts must outlive the run.
            return await LocalHost().run(words, timeout_s=limit_s, variables=owner, directory=Path("/"))
        except OSError as error:
            return Completed(126, "", f"cannot run sh: {error.strerror}")


def _add_to(copy: Path, files: Mapping[str, str]) -> None:
    copy.mkdir(exist_ok=True)
    for name in sorted(files, key=lambda name: name == "open"):
        (copy / name).write_text(files[name], encoding="utf-8", errors="surrogateescape")


def _pairs(files: Mapping[str, str]) -> list[str]:
    """List each file's name and text as arguments. lease.sh is last, because it marks a working folder as complete."""
    names = sorted(files.keys() - {"lease.json", "sent"}, key=lambda name: name == "lease.sh")
    return [word for name in names for word in (name, files[name])]


def _parse_state(output: str) -> dict[str, str]:
    """Parse the files that `print_state` in working_folder.sh has printed."""
    state: dict[str, str] = {}
    name = ""
    for line in output.split("\n"):
        kind, _, text = line.partition(" ")
        if kind == "file":
            name = Path(text).name
            state[name] = ""
        elif kind == "line" and name:
            state[name] += f"{text}\n"
    return state


def _require_success(done: Completed) -> None:
    if done.status != 0:
        raise RunError(" ".join(done.stderr.split()) or "it did not finish")
