"""Writes credentials as headers and query fields, and gets the tokens of OAuth2 clients."""

import base64
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import quote_plus, urlencode

from shaketable.core.description.actions import Action, CallSpec
from shaketable.core.description.auth import Auth, RequestCredentials
from shaketable.core.description.captures import Capture
from shaketable.core.description.operations import DEFAULT_TIMEOUT_S
from shaketable.core.history.learned_secrets import learn_secret
from shaketable.core.templates import MissingValue, Values
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.capturing import captured_from, is_usable, learn_secrets_of, lifetime_s
from shaketable.engine.calls.renewal import Grant, LoginFailed, Renewer

# Makes a call with these credentials.
Send = Callable[[CallSpec, RequestCredentials], Awaitable[Answer]]
_ACCESS_TOKEN = Capture("access_token", "reply", "access_token")


def credentials_of(auth: Auth, values: Values, token: Grant | None) -> tuple[dict[str, str], dict[str, str]]:
    """The headers and the query fields. An OAuth2 client needs its `token`."""
    if token:
        return {"Authorization": f"Bearer {token.captured[_ACCESS_TOKEN.name]}"}, {}
    name, secret = auth.name.text(values), auth.secret.text(values)
    learn_secret(secret)
    if auth.scheme == "basic":
        return {"Authorization": _basic(name, secret)}, {}
    if auth.scheme == "bearer":
        return {"Authorization": f"Bearer {secret}"}, {}
    if auth.scheme == "cookie":
        return {"Cookie": f"{name}={secret}"}, {}
    if auth.scheme == "query":
        return {}, {name: secret}
    return {name.title(): secret}, {}


def _basic(user: str, password: str) -> str:
    encoded = base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
    learn_secret(encoded)
    return f"Basic {encoded}"


def add_to_grant(what: str, answer: Answer, captures: tuple[Capture, ...], grant: Grant) -> None:
    """Add what a call of a login captured to the grant. Raises LoginFailed."""
    learn_secrets_of(answer)
    if not answer.ok:
        raise LoginFailed(f"the login failed at {what}: {answer.detail}", answer)
    try:
        captured = captured_from(answer, captures, is_login=True)
        for name, value in captured.items():
            if not is_usable(value):
                raise MissingValue(f"the value of '{name}' is {value!r}")
    except MissingValue as missing:
        raise LoginFailed(f"the login failed at {what}: {missing}", Answer("refused")) from None
    grant.captured |= captured
    grant.lasts(lifetime_s(answer, captured.values()))


class AccessTokens:
    """One token for each OAuth2 client, which all sessions share."""

    def __init__(self, values: Values, send: Send) -> None:
        self._values, self._send = values, send
        self._renewers: dict[Auth, Renewer] = {}

    def renewer_for(self, auth: Auth, request: Action) -> Renewer:
        """`request` is the HTTP request that needs the token."""
        if auth not in self._renewers:
            self._renewers[auth] = Renewer(partial(self._fetch, auth, request))
        return self._renewers[auth]

    async def _fetch(self, auth: Auth, request: Action) -> Grant:
        endpoint, values = auth.token_endpoint, self._values
        assert endpoint
        client, secret = auth.name.text(values), auth.secret.text(values)
        learn_secret(secret)
        optional = {"scope": endpoint.scope, "audience": endpoint.audience}
        form = {"grant_type": "client_credentials"} | {key: each.text(values) for key, each in optional.items() if each}
        headers = {"Accept": "application/json"}
        if endpoint.credentials_in == "body":
            form |= {"client_id": client, "client_secret": secret}
        else:  # RFC 6749, section 2.3.1, has both encoded first.
            headers["Authorization"] = _basic(quote_plus(client), quote_plus(secret))
        call_spec = CallSpec(request.token_request(endpoint, urlencode(form)), DEFAULT_TIMEOUT_S)
        grant = Grant()
        answer = await self._send(call_spec, RequestCredentials(headers))
        add_to_grant(str(call_spec.action), answer, (_ACCESS_TOKEN,), grant)
        grant.lasts(float("inf"), endpoint.renew_every_s)
        return grant
