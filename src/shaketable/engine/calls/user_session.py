"""One session of a user who logs in. It adds credentials to calls, and renews them."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec import structs

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.auth import Auth, RequestAddress, RequestCredentials
from shaketable.core.description.logins import LoginSpec, SessionStep
from shaketable.core.templates import Values
from shaketable.engine.calls.answers import Answer, no_answer
from shaketable.engine.calls.capture_stock import CaptureStock
from shaketable.engine.calls.cookies import SessionCookies
from shaketable.engine.calls.credentials import AccessTokens, Send, add_to_grant, credentials_of
from shaketable.engine.calls.renewal import Grant, LoginFailed, Renewer

_LONGEST_THROTTLED_WAIT_S = 10.0


class CallAccess(NamedTuple):
    """What one call needs in order to be let in: its `auth`, and the logins that it depends on."""

    auth: Auth | None
    session: Renewer | None
    token: Renewer | None

    @property
    def renewers(self) -> list[Renewer]:
        return [each for each in (self.session, self.token) if each]

    @property
    def session_grant(self) -> Grant | None:
        return self.session.grant if self.session else None


class UserSession:
    """`values` are those of the run's placeholders, and `send` makes the calls of the login itself."""

    def __init__(
        self,
        login: LoginSpec,
        values: Values,
        send: Send,
        tokens: AccessTokens | None = None,
        on_resend: Callable[[], object] = lambda: None,
    ) -> None:
        self.login, self.values, self._send, self._on_resend = login, values, send, on_resend
        self._tokens = tokens or AccessTokens(values, send)
        self._renewer = Renewer(self._take_steps) if login.steps or login.keeps_cookies else None
        self._origins = {RequestAddress(each.text(values)).origin for each in login.origins}
        self._home = login.same_origin_as and login.same_origin_as.request_address(values)
        self.stock = CaptureStock()
        self._steps_to_renew: int | None = None

    def is_meant_for(self, address: RequestAddress | None) -> bool:
        """Whether the login's `auth` may go to this address."""
        if address is None or address.origin is None:
            return False
        if self._home:
            return (address.origin, address.route) == (self._home.origin, self._home.route)
        return address.origin in self._origins

    def access_for(self, call_spec: CallSpec, address: RequestAddress | None) -> CallAccess:
        action, auth = call_spec.action, call_spec.action.auth
        if auth is None and self.login.auth and self.is_meant_for(address):
            needs_login = self.login.auth.token_endpoint or any(self.login.auth.captures_used())
            if call_spec.joins_session or not needs_login:
                auth = self.login.auth
        uses_session = call_spec.uses_captures or (call_spec.joins_session and address is not None)
        if auth and auth.scheme == "none":
            auth, uses_session = None, call_spec.uses_captures
        token = self._tokens.renewer_for(auth, action) if auth and auth.token_endpoint else None
        return CallAccess(auth, self._renewer if uses_session else None, token)

    async def log_in(self, call_spec: CallSpec | None = None) -> None:
        """Take the steps, unless they have been taken, and get the token that a call needs. Raises LoginFailed."""
        token = self.access_for(call_spec, call_spec.request_address(self.values)).token if call_spec else None
        for renewer in filter(None, (self._renewer, token)):
            try:
                await renewer.current(None)
            except LoginFailed as failure:
                wait_s = failure.answer.retry_after_s
                if wait_s is None or wait_s > _LONGEST_THROTTLED_WAIT_S:
                    raise
                await asyncio.sleep(wait_s)
                await renewer.current(None)

    async def call(self, call_spec: CallSpec, values: Values, send: Send, path: str = "") -> Answer:
        """Make a call with the credentials. `path` is added to its URL."""
        ends = monotonic() + call_spec.timeout_s
        access = self.access_for(call_spec, call_spec.request_address(values, path))
        try:
            grants = [await each.current(call_spec.timeout_s / 2) for each in access.renewers]
        except LoginFailed as failure:
            return Answer("failed", str(failure), never_arrived=True, retry_after_s=failure.answer.retry_after_s)
        answer = await self._send_by(ends, call_spec, values, send, path, access)
        if is_rejection(call_spec, answer):
            return await self.after_rejection(answer, grants, ends, call_spec, values, send, path)
        return answer

    async def after_rejection(
        self,
        answer: Answer,
        grants: list[Grant],
        ends: float,
        call_spec: CallSpec,
        values: Values,
        send: Send,
        path: str,
    ) -> Answer:
        """A call that got a 401 had no effect. It is sent once more, within its timeout, if there is a newer login."""
        access = self.access_for(call_spec, call_spec.request_address(values, path))
        pairs = zip(access.renewers, grants, strict=True)
        # Without steps, a new session would only lose its cookies.
        renewable = [(each, grant) for each, grant in pairs if self.login.steps or each is access.token]
        renewed = [each for each, grant in renewable if await each.replace(grant, max(0.0, ends - monotonic()))]
        if not renewed or monotonic() >= ends:
            failures = [str(each.failure) for each in access.renewers if each.failure]
            return structs.replace(answer, detail=", and ".join([answer.detail or "", *failures]))
        answer = await self._send_by(ends, call_spec, values, send, path, access)
        if is_rejection(call_spec, answer):
            for each in renewed:
                each.did_not_help()
        else:
            self._on_resend()
        return answer

    def credentials(
        self, call_spec: CallSpec, values: Values, path: str, access: CallAccess, grant: Grant | None
    ) -> RequestCredentials:
        """What a call gets with this grant of the session's steps."""
        captured = dict(grant.captured) if grant else {}
        values = {**captured, **values}
        headers: dict[str, str] = {}
        query: dict[str, str] = {}
        auth, token = access.auth, access.token.grant if access.token else None
        # An early step of a session comes before the capture that `auth` is made of.
        if auth and all(name in captured for name in auth.captures_used()) and (token or not access.token):
            headers, query = credentials_of(auth, {**values, **captured}, token)
        address = call_spec.request_address(values, path)
        is_anonymous = call_spec.action.auth is not None and auth is None
        if grant and grant.cookies and address and not is_anonymous and (cookies := grant.cookies.header_for(address)):
            headers = RequestCredentials({"Cookie": cookies}).under(headers)
        return RequestCredentials(headers, query, captured)

    async def _send_by(
        self, ends: float, call_spec: CallSpec, values: Values, send: Send, path: str, access: CallAccess
    ) -> Answer:
        grants = [each.grant for each in access.renewers if each.grant]
        shorter = replace(call_spec, timeout_s=max(ends - monotonic(), 0.001))
        answer = await self._send_with(shorter, values, send, path, access, access.session_grant)
        for grant in grants:
            grant.has_worked |= answer.ok
        if answer.is_late:
            return structs.replace(answer, detail=no_answer(call_spec.timeout_s).detail)
        return answer

    async def _send_with(
        self, call_spec: CallSpec, values: Values, send: Send, path: str, access: CallAccess, grant: Grant | None
    ) -> Answer:
        credentials = self.credentials(call_spec, values, path, access, grant)
        address = call_spec.request_address({**credentials.captured, **values}, path)
        if grant is None or grant.cookies is None or address is None:
            return await send(call_spec, credentials)
        answer = await send(replace(call_spec, keeps_headers=True), credentials)
        grant.cookies.take_from(address, answer.headers)
        return answer

    async def _take_steps(self) -> Grant:
        """The steps start with no cookies, and calls go on with the old grant until they have all succeeded."""
        old = self._renewer.grant if self._renewer else None
        cookies, before = SessionCookies(), old.captured if old else {}
        grant = Grant({**before, "session": f"{self.values.get('tag', 'st')}-{secrets.token_hex(4)}"}, cookies)
        steps, last_login = self.login.steps[: self._steps_to_renew], None
        for step in steps:
            for capture in step.captures:
                grant.captured.pop(capture.name, None)
        for number, step in enumerate(steps, 1):
            version = cookies.version
            answer = await self._take_step(step.call_spec, grant)
            add_to_grant(f"step {number} of `session` ({step.call_spec.action})", answer, step.captures, grant)
            grant.lasts(cookies.lifetime_s(), step.renew_every_s)
            if cookies.version != version or self._gives_a_login(step, grant):
                last_login = number
        # A later step makes something for the session to work on, which must not change under the calls.
        self._steps_to_renew = self._steps_to_renew or last_login
        return grant

    async def _take_step(self, call_spec: CallSpec, grant: Grant) -> Answer:
        call_spec.action.learn_secrets()
        access = self.access_for(call_spec, call_spec.request_address(self.values))
        send = partial(self._send_with, call_spec, self.values, self._send, "", access, grant)
        if access.token is None:
            return await send()
        token = await access.token.current(None)
        answer = await send()
        if is_rejection(call_spec, answer) and await access.token.replace(token, call_spec.timeout_s):
            return await send()
        return answer

    def _gives_a_login(self, step: SessionStep, grant: Grant) -> bool:
        in_auth = set(self.login.auth.captures_used()) if self.login.auth else set()
        captures = (each.name in in_auth or each.may_be_a_login(grant.captured[each.name]) for each in step.captures)
        return step.renew_every_s is not None or any(captures)


def is_rejection(call_spec: CallSpec, answer: Answer) -> bool:
    """Whether the answer is an HTTP 401 that the campaign does not ask for."""
    return answer.status == 401 and answer.outcome == "refused" and 401 not in call_spec.outcomes
