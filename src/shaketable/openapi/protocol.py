"""The protocol that makes the calls of a spec's operations for a workload."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from shaketable.engine.calls.answers import Answer, no_answer
from shaketable.engine.calls.clients import BuiltInProtocol, LoopClient, PreparedCall

if TYPE_CHECKING:
    from shaketable.core.description.actions import Action


class ApiClient(LoopClient):
    """Hands each call to the workload's objects, which exist only during a cycle."""

    def __init__(self) -> None:
        self.make_call: Callable[[Action], Awaitable[Answer]] | None = None

    async def call(self, call: PreparedCall, /) -> Answer:
        if self.make_call is None:
            return Answer("dropped", "an operation of a spec can be called only by a workload", unsent=True)
        try:
            async with asyncio.timeout(call.call_spec.timeout_s):
                return await self.make_call(call.call_spec.action)
        except TimeoutError:
            return no_answer(call.call_spec.timeout_s)


class ApiProtocol(BuiltInProtocol):
    """A call of an operation of a spec. It has no key of its own, since `openapi:` supplies the operations."""

    def open(self) -> LoopClient:
        return ApiClient()
