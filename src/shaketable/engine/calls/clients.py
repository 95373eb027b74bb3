"""The engine's side of a protocol: a client that runs on the event loop and judges its own answers.

Built-in protocols implement this directly. A plug-in's client may block, so `ThreadedClient` adapts it.
"""

import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

import msgspec

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.description.hosts import Host
from shaketable.core.kinds.protocol import Protocol
from shaketable.core.templates import Values
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.sessions import Session
from shaketable.engine.hosts.remote import RemoteHost
from shaketable.engine.hosts.replicas import ReplicaHost


class PreparedCall(msgspec.Struct):
    """A call with all that a client needs to make it."""

    call_spec: CallSpec
    # The host that makes the call, and its name in the campaign.
    host: Host
    host_name: str | None
    # The value of each placeholder, which includes the call's own `arguments`.
    values: Values
    arguments: Mapping[str, Any]
    session: Session | None
    # The request from a log that the call replays.
    request: LoggedRequest | None
    # Positional arguments for a Python function, which come after the session.
    extra: Sequence[Any]

    @property
    def remote(self) -> RemoteHost | ReplicaHost | None:
        return self.host if isinstance(self.host, RemoteHost | ReplicaHost) else None


class InFlight(typing.Protocol):
    """A call that has started."""

    def cancel(self) -> object: ...


# Starts a call, given its arguments, its logged request and a callback. The callback gets the answer exactly once, and
# never before the sender has returned. If the call is cancelled, the answer's outcome is `abandoned`.
Sender = Callable[[Mapping[str, Any], LoggedRequest | None, Callable[[Answer], None]], InFlight]


class LoopClient(ABC):
    """Makes the calls of one protocol for one run, many at a time. It must never block."""

    @abstractmethod
    async def call(self, call: PreparedCall, /) -> Answer:
        """Make the call once, within its timeout. May raise MissingValue."""

    def for_load(self, call_spec: CallSpec, choices: Random) -> "LoopClient":
        """The client for one load generator's calls, which may keep state for them. It is not closed separately."""
        return self

    def sender(self, call_spec: CallSpec, values: Values) -> Sender | None:
        """A way to make this call from this machine without a task, which costs much less CPU, if there is one."""
        return None

    async def close(self) -> None:  # noqa: B027  (most clients hold nothing)
        """Release what the client holds, at the end of the run."""


class BuiltInProtocol(Protocol, ABC):
    """A protocol whose client runs on the event loop. Its action, not the class, answers questions about a call."""

    @abstractmethod
    def open(self) -> LoopClient:
        """The one client of a run."""
