"""Makes one call with the client of its protocol, and waits for a condition by repeating a call."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from shaketable.core.description.actions import CallSpec, Wait
from shaketable.core.description.auth import RequestCredentials
from shaketable.core.description.campaign import Campaign, LoggedRequest
from shaketable.core.description.operations import Operation
from shaketable.core.failures import ENDED_BADLY, FORBIDDEN, STUCK
from shaketable.core.kinds.protocol import Protocol
from shaketable.core.registry import find_kind, kind_names
from shaketable.core.templates import MissingValue
from shaketable.core.units import show_duration
from shaketable.engine.calls.answers import Answer, no_answer
from shaketable.engine.calls.clients import BuiltInProtocol, InFlight, LoopClient, PreparedCall, Sender
from shaketable.engine.calls.credentials import Send
from shaketable.engine.calls.logged_in_sender import LoggedInSender
from shaketable.engine.calls.logins import Logins
from shaketable.engine.calls.sessions import Session
from shaketable.engine.calls.threaded_client import ThreadedClient
from shaketable.engine.calls.user_session import UserSession
from shaketable.engine.hosts.deadline import deadline
from shaketable.engine.hosts.fleet import Fleet


class Caller:
    """Makes the calls of a run, without recording them. It opens a protocol's client when that is first needed."""

    def __init__(self, fleet: Fleet, campaign: Campaign, on_resend: Callable[[], object]) -> None:
        """`on_resend` is told of each call that got through only after a new login."""
        self._fleet, self.values = fleet, fleet.common
        self.logins = Logins(campaign, fleet.common, self._send, on_resend)
        self._clients: dict[str, LoopClient] = {}

    def client(self, protocol: str) -> LoopClient:
        if protocol not in self._clients:
            kind = find_kind(Protocol, protocol, with_plugins=False)
            if isinstance(kind, BuiltInProtocol):
                self._clients[protocol] = kind.open()
            else:
                self._clients[protocol] = ThreadedClient(self._fleet.handles)
        return self._clients[protocol]

    def open_clients(self, operations: Iterable[Operation] | None = None) -> None:
        """Open the clients of these operations, or all the built-in ones, so that no timed call waits for that."""
        if operations is None:
            protocols = kind_names(Protocol, with_plugins=False)
        else:
            protocols = [each.call_spec.action.protocol for each in operations]
        for protocol in protocols:
            self.client(protocol)

    def sender(self, call_spec: CallSpec, client: LoopClient) -> Sender | None:
        """A way for a load generator to make this call without a task, if there is one."""
        send, fleet = self._sender(call_spec, client), self._fleet
        if send is None or not fleet.replicas.described:
            return send
        senders = {fleet.address_changes: send}

        def send_to_present_address(
            arguments: Mapping[str, Any], request: LoggedRequest | None, done: Callable[[Answer], None]
        ) -> InFlight:
            """A sender encodes its request in advance, so another is needed when a replica's address changes."""
            if fleet.address_changes not in senders:
                senders[fleet.address_changes] = self._sender(call_spec, client) or send
            return senders[fleet.address_changes](arguments, request, done)

        return send_to_present_address

    def _sender(self, call_spec: CallSpec, client: LoopClient) -> Sender | None:
        if self._fleet.host(call_spec.host) is not self._fleet.local:
            return None
        values = self._fleet.values(call_spec.host)
        send = client.sender(call_spec, values)
        if send is None or not self.logins.apply_to(call_spec):
            return send

        def slow(arguments: Mapping[str, Any], request: LoggedRequest | None) -> Send:
            return partial(self._send, arguments=arguments, request=request, client=client)

        return LoggedInSender(call_spec, values, client, self.logins, slow)

    async def close(self) -> None:
        for client in list(self._clients.values()):
            await client.close()

    async def call(
        self,
        call_spec: CallSpec,
        arguments: Mapping[str, Any] | None = None,
        *,
        session: Session | None = None,
        request: LoggedRequest | None = None,
        extra: Sequence[Any] = (),
        about: str | None = None,
        client: LoopClient | None = None,
        user: UserSession | None = None,
    ) -> Answer:
        """Make the call once. Only one that gets a 401 from an expired login is sent again.

        `extra` goes to a Python function, after the session. `about` is the host whose service the call asks about.
        A load generator passes its own `client`. `user` is the login to use in place of the session's.
        """
        send = partial(
            self._send, arguments=arguments, session=session, request=request, extra=extra, about=about, client=client
        )
        if not self.logins.apply_to(call_spec):
            return await send(call_spec, None)
        values = {**self._fleet.values(about or call_spec.host), **(arguments or {})}
        return await (user or self.logins.of(session)).call(call_spec, values, send, (request and request.path) or "")

    async def _send(
        self,
        call_spec: CallSpec,
        credentials: RequestCredentials | None,
        *,
        arguments: Mapping[str, Any] | None = None,
        session: Session | None = None,
        request: LoggedRequest | None = None,
        extra: Sequence[Any] = (),
        about: str | None = None,
        client: LoopClient | None = None,
    ) -> Answer:
        arguments = arguments or {}
        if credentials:
            arguments = {**credentials.captured, **arguments}
            call_spec = replace(call_spec, action=call_spec.action.with_credentials(credentials))
        place = call_spec.runs_on(about) if about else call_spec.host
        host, values = self._fleet.host(place), {**self._fleet.values(about or place), **arguments}
        client = client or self.client(call_spec.action.protocol)
        try:
            answer = await client.call(PreparedCall(call_spec, host, place, values, arguments, session, request, extra))
        except MissingValue as missing:
            return Answer("failed", str(missing))
        return structs.replace(answer, curl=partial(call_spec.action.curl_line, values)) if credentials else answer

    async def wait(
        self,
        wait: Wait,
        arguments: Mapping[str, Any] | None = None,
        *,
        session: Session | None = None,
        extra: Sequence[Any] = (),
        hopeless: Callable[[], bool] = lambda: False,
        about: str | None = None,
        user: UserSession | None = None,
    ) -> Answer:
        """Repeat the call until it is `ok`. The wait fails at its deadline, or earlier if `hopeless` returns True."""
        ends = time.monotonic() + wait.within_s
        last = no_answer(wait.within_s)
        try:
            async with deadline(wait.within_s):
                while not hopeless():
                    last = await self.call(
                        wait.call_spec, arguments, session=session, extra=extra, about=about, user=user
                    )
                    if last.ok or last.cause in (ENDED_BADLY, STUCK, FORBIDDEN):
                        return last
                    if self._should_give_up(wait, last, arguments or {}):
                        return Answer("failed", f"it ended badly: {last.detail}")
                    if session and last.outcome == "unknown" and session.worker.busy:
                        await session.worker.run(bool)  # A session makes one call at a time, so wait for the late one.
                    await asyncio.sleep(min(wait.every_s, max(0.001, (ends - time.monotonic()) / 2)))
        except TimeoutError:
            pass
        detail = f"not reached in {show_duration(wait.within_s)}; last: {last.detail}"
        return Answer("failed", detail, spoils_session=True)

    def _should_give_up(self, wait: Wait, last: Answer, arguments: Mapping[str, Any]) -> bool:
        if wait.give_up is None or last.reply is None:
            return False
        return wait.give_up.mismatch(last.status, last.text, {**self.values, **arguments}) is None
