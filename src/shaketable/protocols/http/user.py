"""One user of an HTTP service, who sends requests that are made up while the run goes on."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.auth import RequestAddress, RequestCredentials
from shaketable.core.description.logins import LoginSpec
from shaketable.core.description.operations import DEFAULT_TIMEOUT_S
from shaketable.core.templates import MissingValue, Template, Values
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.renewal import LoginFailed
from shaketable.engine.calls.user_session import UserSession
from shaketable.engine.errors import RunError
from shaketable.protocols.http.action import Http
from shaketable.protocols.http.client import HttpClient
from shaketable.protocols.http.requests import Built, checked, curl_command, with_query
from shaketable.protocols.http.wire import encode, request_head

_LONGEST_BODY = 4 * 2**20
_WARM_TIMEOUT_S = 2.0
# Any other start could change the URL's host, and a space would end the request line.
_IS_TARGET = re.compile(r"([/?][^\x00-\x20\x7f]*)?").fullmatch


@dataclass(frozen=True)
class HttpReply:
    """What came back. Without a `status` nothing did, and `failure` says why."""

    status: int | None
    headers: Mapping[str, str] = field(default_factory=dict)  # By names in lower case. Commas join a repeated one.
    text: str = ""
    failure: str | None = None
    never_arrived: bool = False  # The request certainly had no effect.
    retry_after_s: float | None = None
    unsent: bool = False  # HTTP cannot carry the request, so the failure says nothing about the server.


class HttpUser:
    """Sends requests to one base URL, and follows no redirects. It must be made on the loop that uses it.

    In a run, `login` is a session from `runner.caller.logins.user`. Outside one it is a LoginSpec, whose steps must be
    HTTP requests, and whose placeholders are filled from `values`. A header that is a Template may use its captures.
    """

    def __init__(
        self,
        base_url: str,
        headers: Mapping[str, str | Template] | None = None,
        *,
        verify: bool | Path = True,
        cert: Path | None = None,
        key: Path | None = None,
        server_name: str | None = None,
        unix_socket: str | None = None,
        login: UserSession | LoginSpec | None = None,
        values: Values | None = None,
    ) -> None:
        self.base_url = base_url.rstrip("/")
        self._headers = {name.title(): value for name, value in (headers or {}).items()}
        self._server_name, self._unix_socket = server_name, unix_socket
        self._client = HttpClient()
        if not isinstance(login, UserSession):
            login = UserSession(login or LoginSpec(), values or {}, self._send_for_login)
        self._session, spec = login, login.login
        is_for_any = not (spec.origins or spec.same_origin_as)
        is_meant = is_for_any or login.is_meant_for(RequestAddress(self.base_url, unix_socket or ""))
        self._http = Http(
            Template.literal(self.base_url),
            verify=verify,
            cert=cert,
            key=key,
            server_name=Template.literal(server_name) if server_name else None,
            unix_socket=Template.literal(unix_socket) if unix_socket else None,
            own_auth=spec.auth if is_meant else None,
        )
        self._call_spec = CallSpec(self._http, DEFAULT_TIMEOUT_S, longest_reply=_LONGEST_BODY, keeps_headers=True)

    async def log_in(self) -> None:
        """Log in now, and not at the first request. Raises RunError."""
        try:
            await self._session.log_in(self._call_spec)
        except LoginFailed as failure:
            raise RunError(failure.sentence) from None

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, *, timeout_s: float
    ) -> HttpReply:
        """Send a request, whose `target` is an encoded path and query. Its headers replace the user's own."""
        return reply_of(await self.answer(method, target, headers, body, timeout_s=timeout_s))

    async def answer(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, *, timeout_s: float
    ) -> Answer:
        """The same as `send`, but the reply is judged as that of an `http` probe is."""

        async def send(call_spec: CallSpec, credentials: RequestCredentials) -> Answer:
            try:
                built = checked(self._built(method, target, headers, body, credentials))
                wire = encode(built, self._http)
            except ValueError as error:
                return Answer("failed", f"cannot send the request: {error}", unsent=True)
            answer = await self._client.send(wire, call_spec, {})
            if answer.status is not None and answer.status >= 500:
                # Some servers close the connection after an error without saying so, and the next call would be reset.
                self._client.close_idle(wire.origin)
            return answer

        if not _IS_TARGET(target):
            return Answer("failed", f"cannot send the request: {target[:80]!r} is not an encoded path", unsent=True)
        call_spec = replace(self._call_spec, timeout_s=timeout_s)
        if self._session.login.is_empty:
            return await send(call_spec, RequestCredentials())
        return await self._session.call(call_spec, self._session.values, send, target)

    async def warm(self, connections: int) -> None:
        """Open connections for the next requests, so that they leave together. They are kept for under a second."""
        origin, _, _ = request_head(self._built("GET", "", {}, None, RequestCredentials()), self._http)
        await self._client.warm(origin, connections, _WARM_TIMEOUT_S)

    def curl(self, method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> str:
        """A shell command that sends the same request. Whoever shows it must mask its secrets."""
        built = self._built(method, target, headers, body, self._credentials(target))
        if body is not None:
            built.headers.setdefault("Content-Type", "application/octet-stream")
        return curl_command(built, self._http)

    async def close(self) -> None:
        await self._client.close()

    def _credentials(self, target: str) -> RequestCredentials:
        session, call_spec = self._session, self._call_spec
        access = session.access_for(call_spec, call_spec.request_address({}, target))
        return session.credentials(call_spec, session.values, target, access, access.session_grant)

    def _built(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, credentials: RequestCredentials
    ) -> Built:
        own = {}
        for name, value in self._headers.items():
            with suppress(MissingValue):  # Before the login, a header that uses a capture is left out.
                own[name] = (
                    value if isinstance(value, str) else value.text({**self._session.values, **credentials.captured})
                )
        own |= {name.title(): value for name, value in headers.items()}
        url = with_query(self.base_url + target, credentials.query)
        return Built(method, url, credentials.under(own), body, self._server_name, self._unix_socket)

    async def _send_for_login(self, call_spec: CallSpec, credentials: RequestCredentials) -> Answer:
        http = call_spec.action
        if not isinstance(http, Http):
            return Answer("failed", "outside a run, a login can only send HTTP requests")
        values = {**self._session.values, **credentials.captured}
        return await self._client.call(http.with_credentials(credentials), call_spec, values, None)


def reply_of(answer: Answer) -> HttpReply:
    if answer.status is None:
        never_arrived = answer.never_arrived or answer.unsent
        return HttpReply(None, failure=answer.detail or "no answer", never_arrived=never_arrived, unsent=answer.unsent)
    headers: dict[str, str] = {}
    for name, value in answer.headers:
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return HttpReply(answer.status, headers, answer.reply, retry_after_s=_retry_after_s(headers))


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    """A date is compared with the reply's own date, because the server's clock may differ from ours."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value):
        return float(value)
    until = _time_of(value)
    if until is None:
        return None
    return max(0.0, until - (_time_of(headers.get("date", "")) or time.time()))


def _time_of(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return None if parts is None else float(mktime_tz(parts))
    except (ValueError, OverflowError):
        return None
