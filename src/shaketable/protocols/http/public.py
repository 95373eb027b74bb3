"""`st.Http`, with which Python operations use the HTTP client of `http` probes."""

import asyncio
import json as json_module
import os
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass, field
from functools import partial, partialmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote, urlencode

from msgspec import structs

from shaketable.config.auth import literal_auth
from shaketable.core.description.auth import RequestAddress
from shaketable.core.description.logins import LoginSpec
from shaketable.core.description.operations import DEFAULT_TIMEOUT_S
from shaketable.core.description.validation import duration_option
from shaketable.core.errors import Refused, Unknown, input_error
from shaketable.core.history.learned_secrets import learn_secret_fields
from shaketable.core.templates import as_text
from shaketable.engine.calls.answers import Answer, AnsweredError
from shaketable.engine.calls.threads import note_request, user_loop
from shaketable.protocols.http.action import FORM
from shaketable.protocols.http.user import HttpUser, reply_of

_KEPT_IN_A_PATH = "%/:?[]@!$&'()*+,;="


@dataclass(frozen=True)
class HttpResponse:
    """A reply. The names of its `headers` are in lower case."""

    status: int
    text: str
    headers: Mapping[str, str] = field(repr=False, compare=False)

    def json(self) -> Any:
        return json_module.loads(self.text)

    if TYPE_CHECKING:  # In an async operation, a request is awaited.

        def __await__(self) -> Generator[Any, None, "HttpResponse"]: ...


class HttpFailed(AnsweredError):
    """A request did not succeed. Without a `status`, it got no reply."""

    @property
    def status(self) -> int | None:
        return self.answer.status


class HttpRefused(HttpFailed, Refused):
    """The reply had a 4xx status."""


class HttpUnanswered(HttpFailed, Unknown):
    """The request may or may not have taken effect."""


class HttpService:
    """A client for one HTTP service, whose requests have the outcomes of `http` probes and appear in findings.

        @system.session
        def api(env):
            return st.Http(env.settings["url"], auth=("alice", os.environ["PASSWORD"]))

        @system.operation(params={"title": st.Text(1, 20)})
        def add(api, title):
            return api.post("/notes", json={"title": title}).json()["id"]

    In an `async def`, await each request. A 4xx reply raises `Refused`, and no answer raises `Unknown`. A 5xx reply or
    a failure to connect raises another exception, so that the call fails.

    `auth` is a user and a password, or a mapping with the keys of a campaign's `auth`. The client keeps cookies.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        auth: tuple[str, str] | Mapping[str, Any] | None = None,
        timeout: str | None = None,
        verify: bool | str | os.PathLike[str] = True,
        cert: str | os.PathLike[str] | None = None,
        key: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(base_url, str) or RequestAddress(base_url).origin is None:
            raise input_error(f"{base_url!r} is not an HTTP address.", "Write one such as http://127.0.0.1:8080.")
        if isinstance(auth, tuple) and len(auth) == 2:
            auth = {"basic": {"user": auth[0], "password": auth[1]}}
        if auth is not None and not isinstance(auth, Mapping):
            raise input_error("`auth` is not valid.", 'Write (user, password), or a mapping such as {"bearer": token}.')
        # It is public, so that an operation can add the token of its own login.
        self.headers = dict(headers or {})
        self._timeout_s = duration_option("timeout", timeout, DEFAULT_TIMEOUT_S)
        self._new_user = partial(
            HttpUser,
            base_url,
            verify=verify if isinstance(verify, bool) else Path(verify),
            cert=Path(cert) if cert else None,
            key=Path(key) if key else None,
            login=LoginSpec(None if auth is None else literal_auth(auth), keeps_cookies=True),
        )
        self._users: dict[asyncio.AbstractEventLoop, HttpUser] = {}

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        form: Mapping[str, Any] | None = None,
        body: str | bytes | None = None,
        allow: Collection[int] = (),
        timeout: str | None = None,
    ) -> HttpResponse:
        """Send a request to the base URL plus `path`. A status in `allow` is returned, and raises nothing."""
        if sum(each is not None for each in (json, form, body)) > 1:
            raise TypeError("Give only one of json, form and body.")
        if "://" in path.partition("?")[0] and not path.startswith("/"):
            raise TypeError("Give a path, which is added to the base URL.")
        all_headers = {}
        if json is not None:
            all_headers["Content-Type"], body = "application/json", _as_json(json)
        elif form is not None:
            all_headers["Content-Type"], body = FORM, _encoded(form)
        for given in (self.headers, headers or {}):
            all_headers |= {name.title(): as_text(value) for name, value in given.items()}
        learn_secret_fields(all_headers)
        data = body.encode(errors="surrogatepass") if isinstance(body, str) else body
        timeout_s = duration_option("timeout", timeout, self._timeout_s)
        sending = self._send(method.upper(), _target(path, query), all_headers, data, allow, timeout_s)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return cast(HttpResponse, sending)
        return asyncio.run_coroutine_threadsafe(sending, user_loop()).result()

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")

    async def _send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
        allow: Collection[int],
        timeout_s: float,
    ) -> HttpResponse:
        loop = asyncio.get_running_loop()
        user = self._users.get(loop) or self._users.setdefault(loop, self._new_user())
        note_request(partial(user.curl, method, target, headers, body))
        answer = await user.answer(method, target, headers, body, timeout_s=timeout_s)
        if answer.status is None or not (answer.ok or answer.status in allow):
            raise _error_of(answer)
        return HttpResponse(answer.status, answer.reply, reply_of(answer).headers)


Http = HttpService


def _error_of(answer: Answer) -> HttpFailed:
    kind = {"refused": HttpRefused, "unknown": HttpUnanswered}.get(answer.outcome, HttpFailed)
    return kind(structs.replace(answer, headers=()))


def _as_json(tree: Any) -> str:
    try:
        return json_module.dumps(tree)
    except (TypeError, ValueError) as error:  # Such as bytes, which a robustness test may pass.
        raise HttpFailed(Answer("failed", f"cannot send the request: {error}", unsent=True)) from None


def _target(path: str, query: Mapping[str, Any] | None) -> str:
    target = quote(path, safe=_KEPT_IN_A_PATH, errors="surrogatepass")
    if target and not target.startswith(("/", "?")):
        target = f"/{target}"
    if fields := _encoded(query or {}):
        return f"{target}{'&' if '?' in target else '?'}{fields}"
    return target


def _encoded(fields: Mapping[str, Any]) -> str:
    """A list repeats its field, and None leaves it out."""
    pairs = []
    for name, value in fields.items():
        items = value if isinstance(value, list | tuple) else [value]
        pairs += [(name, as_text(item)) for item in items if item is not None]
    return urlencode(pairs, errors="surrogatepass")
