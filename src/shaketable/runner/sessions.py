"""A session of a Python system: opening it, driving it through its phases, and closing it."""

import asyncio
import inspect
import tempfile
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.faults.ledger import remove_tree
from shaketable.runner.threads import Returned, Worker, on_user_loop
from shaketable.system.system import Description, Env, accepts
from shaketable.system.units import show_duration

OPENING_LIMIT_S = 600.0


def explain(error: BaseException) -> str:
    """The exception in a line. A bare `assert` has no message, so its source stands in."""
    text = traceback.format_exception_only(error)[0].strip()
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AssertionError) and not error.args and frames:
        return f"{frames[-1].line} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return text


class Session:
    def __init__(self) -> None:
        self.value: Any = None
        self.worker = Worker()
        self.closing = False  # Its own clean-up has begun.
        self._workdir: Path | None = None
        self._generator: object = None

    async def open(self, system: Description, env: Env, phases: Sequence[str]) -> str | None:
        """What went wrong, if anything. Either way the session must be closed."""
        try:
            async with asyncio.timeout(OPENING_LIMIT_S):
                if error := (await self._enter(system, env)).error:
                    return f"the session did not open: {explain(error)}"
                for phase in phases:
                    if error := (await self.worker.run(system.phases[phase], self.value, succeed=True)).error:
                        return f"the phase '{phase}' failed: {explain(error)}"
        except TimeoutError:
            return f"the session did not open in {show_duration(OPENING_LIMIT_S)}"
        return None

    async def _enter(self, system: Description, env: Env) -> Returned:
        if system.session is None:
            return Returned()
        try:
            self._workdir = Path(tempfile.mkdtemp(prefix="session-", dir=env.workdir))
        except OSError as error:
            return Returned(error=error)
        arguments = [replace(env, workdir=self._workdir)] if accepts(system.session, 1) else []
        returned = await self.worker.run(system.session, *arguments)
        made = returned.value
        if inspect.isgenerator(made):
            self._generator = made
            returned = await self.worker.run(next, made)
        elif inspect.isasyncgen(made):
            self._generator = made
            returned = await on_user_loop(lambda: anext(made))
        self.value = returned.value
        return returned

    async def close(self, *, behind_stuck_call: bool = True) -> str | None:
        """Run the session's clean-up: after a call that is stuck, or else beside it on a new thread."""
        worker = self.worker if behind_stuck_call else Worker()
        generator = self._generator
        returned = Returned()
        if self.worker.busy or inspect.isgenerator(generator):
            returned = await worker.run(self._resume)
        if inspect.isasyncgen(generator) and not generator.ag_running:
            self.closing = True
            returned = await on_user_loop(lambda: anext(generator, None))
        worker.finish()
        self.worker.finish()
        if self._workdir:
            remove_tree(self._workdir)
        return explain(returned.error) if returned.error else None

    def _resume(self) -> None:
        generator = self._generator
        if inspect.isgenerator(generator) and inspect.getgeneratorstate(generator) == inspect.GEN_SUSPENDED:
            self.closing = True
            next(generator, None)
