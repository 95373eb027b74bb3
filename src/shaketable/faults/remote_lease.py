"""A lease whose timer and undo run on another host. The ledger keeps a copy, and the way to get there."""

import asyncio
import os
import shlex
import time
from contextlib import suppress
from pathlib import Path

from shaketable.faults.lease import Lease
from shaketable.hosts.remote import RemoteHost

_PATIENCE_S = 30.0
_LOOK_EVERY_S = 1.0
_NO_ANSWER = "the host did not answer"


class RemoteLease(Lease):
    def __init__(self, folder: Path, host: RemoteHost) -> None:
        super().__init__(folder)
        self._remote = host

    @property
    def place(self) -> str:
        return f"the host '{self._remote.route.name}' (in {self.far})"

    async def arm(self) -> str | None:
        return await self._send(f"{self._upload()} && exec sh {self._script} arm")

    async def inject(self) -> str | None:
        with suppress(OSError):
            (self.folder / "touched").touch()
        return await super().inject()

    async def undo(self, *, late: bool = False) -> str | None:
        """An undo is safe to repeat, so it alone is sent again while the host is out of reach."""
        # A host that was rebooted may have lost the lease, and still have the fault.
        restore = f"[ -e {self._script} ] || {{ {self._upload()}; }}"
        script = f"{restore} && sh {self._script} {'heal' if late else 'undo'}"
        give_up = time.monotonic() + _PATIENCE_S / (3 if self.is_presence else 1)
        while not await self._remote.answers(_LOOK_EVERY_S) or (problem := await self._send(script)) is _NO_ANSWER:
            if time.monotonic() > give_up:
                return f"{await self._why_not()} Its timer there should have undone it, but that is not confirmed"
            await asyncio.sleep(0.1)
        if problem is None:
            self.forget()
            await self._send(f"rm -rf {shlex.quote(self.far)}", limit_s=5)
        return problem

    @property
    def _script(self) -> str:
        return shlex.quote(f"{self.far}/lease.sh")

    def _upload(self) -> str:
        files = [path for path in self.folder.iterdir() if path.name != "lease.json"]
        steps = [f"(umask 077 && mkdir -p {shlex.quote(self.far)}", f"test -O {shlex.quote(self.far)}"]
        for path in sorted(files, key=lambda path: path.name == "lease.sh"):  # Last: only a whole lease counts.
            text = path.read_text(encoding="utf-8", errors="surrogateescape")
            steps.append(f"printf %s {shlex.quote(text)} >{shlex.quote(f'{self.far}/{path.name}')}")
        return " && ".join(steps) + ")"

    async def _verb(self, verb: str, limit_s: float | None = None) -> str | None:
        return await self._send(f"exec sh {self._script} {verb}", limit_s)

    async def _send(self, script: str, limit_s: float | None = None) -> str | None:
        record = self._record()
        secrets = {name: os.environ[name] for name in record.get("secrets", ()) if name in os.environ}
        try:
            done = await self._remote.run(
                ["sh", "-c", script], timeout_s=limit_s or record["limit_s"], variables=secrets, detached=True
            )
        except OSError:
            return _NO_ANSWER
        if done.status is None:
            return _NO_ANSWER
        return None if done.status == 0 else " ".join(done.said.split()) or "it did not finish"

    async def _why_not(self) -> str:
        try:
            await asyncio.wait_for(self._remote.connect(), 10)
        except OSError as error:
            return error.strerror or "It is unreachable."
        return "It does not answer."
