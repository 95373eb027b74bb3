"""Runs a lease's timer and undo on another host. The ledger keeps a copy of the lease, and the route to the host."""

import asyncio
import os
import time
from pathlib import Path

from shaketable.core.description.hosts import Completed
from shaketable.engine.errors import RunError
from shaketable.engine.hosts.remote import RemoteHost
from shaketable.engine.leases.lease import Lease

_PATIENCE_S = 30.0
_LOOK_EVERY_S = 1.0
_NO_ANSWER = Completed(None, "", "the host did not answer")


class RemoteLease(Lease):
    """A lease on another host. Its scripts get the secrets that they need from this process's environment."""

    def __init__(self, host: RemoteHost, folder: Path, *spares: Path) -> None:
        super().__init__(folder, *spares)
        self.remote = host

    @property
    def place(self) -> str:
        return f"the host '{self.remote.route.name}' (in {self.working_folder})"

    async def undo(self, *, late: bool = False) -> None:
        """Undo the fault. Unlike other commands, an undo is safe to repeat, so it is retried if no answer comes."""
        give_up = time.monotonic() + _PATIENCE_S / (3 if self.is_presence else 1)
        while True:
            done = await self._undo_once(late) if await self.remote.answers(_LOOK_EVERY_S) else _NO_ANSWER
            if done is not _NO_ANSWER:
                await self._finish(done)
                return
            if time.monotonic() > give_up:
                cause = await self._why_not()
                raise RunError(f"{cause} Its timer there should have undone it, but that is not confirmed")
            if "replica" in self._record:
                await self.remote.drop_if_silent()
            await asyncio.sleep(0.1)

    async def _run(self, words: list[str], limit_s: float) -> Completed:
        secrets = {name: os.environ[name] for name in self.secrets if name in os.environ}
        try:
            done = await self.remote.run(words, timeout_s=limit_s, variables=secrets, detached=True)
        except OSError:
            return _NO_ANSWER
        return _NO_ANSWER if done.status is None else done

    async def _why_not(self) -> str:
        """Say why the host does not answer."""
        try:
            await asyncio.wait_for(self.remote.connect(), 10)
        except OSError as error:
            return error.strerror or "It is unreachable."
        return "It does not answer."
