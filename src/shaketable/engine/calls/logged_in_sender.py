"""Sends a load's calls with a login, and still without a task for each.

A request is encoded once for each set of credentials. Only a call that meets a renewal or a 401 takes the slow way.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.auth import RequestAddress
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import Values
from shaketable.engine.calls.answers import Answer, raised
from shaketable.engine.calls.clients import InFlight, LoopClient, Sender
from shaketable.engine.calls.cookies import SessionCookies
from shaketable.engine.calls.credentials import Send
from shaketable.engine.calls.logins import Logins
from shaketable.engine.calls.renewal import Grant
from shaketable.engine.calls.user_session import UserSession, is_rejection

# Gives the slow way to send one call, from its arguments and its logged request.
SlowWay = Callable[[Mapping[str, Any], LoggedRequest | None], Send]


@dataclass(frozen=True)
class _Encoded:
    """A sender that has a session's credentials built in. It is None if they differ from call to call."""

    send: Sender | None
    grants: list[Grant]
    cookies: SessionCookies | None = None
    cookies_version: int = 0
    good_until: float = math.inf
    address: RequestAddress | None = None

    def is_current(self, now: float) -> bool:
        for grant in self.grants:
            if now >= grant.renew_at:
                return False
        return now < self.good_until and (self.cookies is None or self.cookies.version == self.cookies_version)


class _Flight(msgspec.Struct, eq=False):
    """One call. Its `carrier` changes if it has to be sent again."""

    sender: "LoggedInSender"
    user: UserSession
    encoded: _Encoded | None
    arguments: Mapping[str, Any]
    request: LoggedRequest | None
    done: Callable[[Answer], None]
    began: float
    carrier: InFlight | None = None

    def cancel(self) -> None:
        if self.carrier:
            self.carrier.cancel()

    def answered(self, answer: Answer) -> None:
        encoded, self.carrier = self.encoded, None
        assert encoded and encoded.address
        if encoded.cookies and answer.headers:
            self.sender.keep_cookies(self, encoded.cookies, encoded.address, answer)
        if answer.outcome == "ok":
            for grant in encoded.grants:
                grant.has_worked = True
        elif encoded.grants and is_rejection(self.sender.call_spec, answer):
            self.go_on_in_task(self.sender.slowly(self, answer))
            return
        self.done(answer)

    def go_on_in_task(self, work: Coroutine[Any, Any, Answer]) -> None:
        self.carrier = task = asyncio.create_task(work)
        task.add_done_callback(self._task_ended)

    def _task_ended(self, task: asyncio.Task[Answer]) -> None:
        self.carrier = None
        if task.cancelled():
            self.done(Answer("abandoned"))
        elif error := task.exception():
            self.done(Answer("dropped", raised(error).detail))
        else:
            self.done(task.result())


class LoggedInSender:
    """A `Sender` for one operation, whose calls take the run's shared sessions in turn."""

    def __init__(self, call_spec: CallSpec, values: Values, client: LoopClient, logins: Logins, slow: SlowWay) -> None:
        self.call_spec, self._values, self._client, self._logins, self._slow = call_spec, values, client, logins, slow
        self._encoded: WeakKeyDictionary[UserSession, _Encoded] = WeakKeyDictionary()

    def __call__(
        self, arguments: Mapping[str, Any], request: LoggedRequest | None, done: Callable[[Answer], None]
    ) -> InFlight:
        user, now = self._logins.next_for_load(), monotonic()
        encoded = self._encoded.get(user)
        if encoded is None or not encoded.is_current(now):
            encoded = self._encode(user, now)
        flight = _Flight(self, user, encoded, arguments, request, done, now)
        if encoded and encoded.send:
            flight.carrier = encoded.send(arguments, request, flight.answered)
        else:
            flight.go_on_in_task(self.slowly(flight, None))
        return flight

    async def slowly(self, flight: _Flight, rejection: Answer | None) -> Answer:
        call_spec, values = self.call_spec, {**self._values, **flight.arguments}
        send, path = self._slow(flight.arguments, flight.request), _path_of(flight.request)
        if rejection is None or flight.encoded is None:
            return await flight.user.call(call_spec, values, send, path)
        grants, ends = flight.encoded.grants, flight.began + call_spec.timeout_s
        return await flight.user.after_rejection(rejection, grants, ends, call_spec, values, send, path)

    def keep_cookies(self, flight: _Flight, cookies: SessionCookies, start: RequestAddress, answer: Answer) -> None:
        for name, _ in answer.headers:
            if name == "set-cookie":
                whole = None
                if flight.arguments or flight.request:
                    captured = flight.encoded.grants[0].captured if flight.encoded else {}
                    values = {**captured, **self._values, **flight.arguments}
                    whole = self.call_spec.request_address(values, _path_of(flight.request))
                cookies.take_from(whole or start, answer.headers)
                return

    def _encode(self, user: UserSession, now: float) -> _Encoded | None:
        """Returns None while a login is due."""
        call_spec, values = self.call_spec, self._values
        access = user.access_for(call_spec, call_spec.request_address(values))
        grants = [each.grant for each in access.renewers if each.grant and now < each.grant.renew_at]
        if len(grants) < len(access.renewers):
            return None
        grant = access.session_grant
        credentials = user.credentials(call_spec, values, "", access, grant)
        values = {**credentials.captured, **values}
        address, cookies = call_spec.request_address(values), grant and grant.cookies
        send = None
        if address and address.origin and not (cookies and cookies.vary_under(address)):
            action = call_spec.action.with_credentials(credentials)
            send = self._client.sender(replace(call_spec, action=action, keeps_headers=cookies is not None), values)
        if cookies:
            encoded = _Encoded(send, grants, cookies, cookies.version, now + cookies.lifetime_s(), address)
        else:
            encoded = _Encoded(send, grants, address=address)
        self._encoded[user] = encoded
        return encoded


def _path_of(request: LoggedRequest | None) -> str:
    return (request and request.path) or ""
