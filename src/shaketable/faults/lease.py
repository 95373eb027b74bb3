"""A fault's lease: a folder that holds all that is needed to undo it, its own protocol script included.

Because each lease brings its own lease.sh, any later release can heal it with `sh lease.sh heal`.
"""

import json
import math
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from shaketable.faults.shell import hundredths, library, secrets_in
from shaketable.hosts.local import LocalHost
from shaketable.system.faults import Scripts
from shaketable.system.hosts import Need, program

TOOLS = ("sh", "awk", "flock", "grep", "setsid", "stat", "timeout")
_GRACE_S = 2.0
LEASE_NEEDS = [
    *(program(tool) for tool in TOOLS),
    Need("setsid -f true && flock -w 1 / true", "util-linux's setsid and flock (BusyBox's will not do)"),
]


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


def record_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "lease.json").read_bytes()))
    return {}


class Lease:
    """Each verb returns None when it worked, or else what went wrong."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._host = LocalHost()  # Untagged: what an undo starts must outlive the run.

    @staticmethod
    def write(folder: Path, name: str, scripts: Scripts, lasts_s: float, boot: str, **where: Any) -> None:
        """`where` says how to reach it, if it is for another host."""
        timeout_s = math.ceil(scripts.timeout_s)
        undo_timeout_s = timeout_s + (math.ceil(lasts_s) if scripts.over else 0)
        grace = _GRACE_S if scripts.grace_s is None else scripts.grace_s
        terms = f"lasts={hundredths(lasts_s)} grace={hundredths(grace)} nap={5 if scripts.is_presence else 0.2}"
        terms += f" timeout_s={timeout_s} undo_timeout_s={undo_timeout_s}"
        record = {
            "fault": name,
            "by_hand": scripts.by_hand,
            "limit_s": 2 * undo_timeout_s + 3 * timeout_s + 10,
            "is_presence": scripts.is_presence,
            "holds": scripts.holds,
            "secrets": secrets_in(f"{scripts.inject}{scripts.undo}{scripts.confirm}"),
            **where,
        }
        contents = {
            "lease.json": json.dumps(record),
            "lease.sh": f"{library('common')}\n{terms}\n{library('lease')}",
            "inject.sh": scripts.inject,
            "undo.sh": scripts.undo,
            "confirm.sh": scripts.confirm,
            "over.sh": scripts.over,
            "boot": f"{boot}\n",
            "lock": "",
            "armed": "",
            "open": "",  # Last: only a whole lease counts.
        }
        folder.mkdir()
        for file, text in contents.items():
            if text is not None:
                write_durably(folder / file, text)
        sync_folder(folder)
        sync_folder(folder.parent)

    @property
    def is_open(self) -> bool:
        return (self.folder / "open").exists()

    @property
    def name(self) -> str:
        return str(self._record().get("fault", self.folder.name))

    @property
    def is_presence(self) -> bool:
        return bool(self._record().get("is_presence"))

    @property
    def holds(self) -> list[str]:
        return list(self._record().get("holds", ()))

    @property
    def host(self) -> str | None:
        return dict(self._record().get("route", {})).get("name")

    @property
    def title(self) -> str:
        return self.name if self.is_presence else f"the fault '{self.name}'"

    @property
    def place(self) -> str:
        return "this machine"

    @property
    def far(self) -> str:
        """The folder in which it runs."""
        return str(self._record().get("far", self.folder))

    def stuck_message(self, reason: str) -> str:
        return (
            f"T{self.title[1:]} could not be undone on {self.place}: {reason.rstrip('.')}. "
            f"To undo it by hand, {self._record().get('by_hand', 'see undo.sh in its lease')}\n"
            f"Then run `shaketable heal`. The lease is {shlex.quote(str(self.folder))}"
        )

    async def arm(self) -> str | None:
        return await self._verb("arm")

    async def inject(self) -> str | None:
        return await self._verb("inject")

    async def renew(self) -> str | None:
        return await self._verb("renew", limit_s=10)

    async def is_over(self) -> bool:
        return await self._verb("over", limit_s=2) is None

    async def undo(self, *, late: bool = False) -> str | None:
        """`late` allows for someone having undone it by hand in the meantime."""
        problem = await self._verb("heal" if late else "undo")
        return (problem or "its lease is still open") if self.is_open else None

    def forget(self) -> None:
        (self.folder / "open").unlink(missing_ok=True)

    def _record(self) -> dict[str, Any]:
        return record_in(self.folder)

    async def _verb(self, verb: str, limit_s: float | None = None) -> str | None:
        limit_s = limit_s or float(self._record().get("limit_s", 600))
        try:
            done = await self._host.run(
                ["sh", str(self.folder / "lease.sh"), verb], timeout_s=limit_s, directory=Path("/")
            )
        except OSError as error:
            return f"cannot run sh: {error.strerror}"
        return None if done.status == 0 else " ".join(done.said.split()) or f"{verb} did not finish"
