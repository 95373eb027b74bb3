"""Describes how an HTTP request proves who sends it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from shaketable.core.templates import Template

AuthScheme = Literal["none", "basic", "bearer", "header", "query", "cookie", "oauth2"]
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class TokenEndpoint:
    """Where and how an OAuth2 client asks for an access token."""

    url: Template
    scope: Template | None = None
    audience: Template | None = None
    credentials_in: Literal["header", "body"] = "header"
    verify: bool | Path = True
    renew_every_s: float | None = None


@dataclass(frozen=True)
class Auth:
    """Credentials. `name` is the user, the client's id, or the header, query field or cookie that holds an API key."""

    scheme: AuthScheme
    name: Template = field(default_factory=lambda: Template(()))
    secret: Template = field(default_factory=lambda: Template(()))
    token_endpoint: TokenEndpoint | None = None

    @classmethod
    def basic(cls, user: Template, password: Template) -> "Auth":
        return cls("basic", user, password)

    @classmethod
    def bearer(cls, token: Template) -> "Auth":
        return cls("bearer", secret=token)

    def captures_used(self) -> Iterator[str]:
        templates = (self.name, self.secret)
        return (each.name for template in templates for each in template.placeholders if each.source == "call")


@dataclass(frozen=True)
class RequestCredentials:
    """What a login adds to one call: headers, query fields, and the values of the captures that the call may name."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    captured: Mapping[str, object] = field(default_factory=dict)

    def under(self, own: Mapping[str, str]) -> dict[str, str]:
        """These headers with a request's own, which win. Cookies are joined. All names must be in title case."""
        headers = {**self.headers, **own}
        if "Cookie" in own and "Cookie" in self.headers:
            headers["Cookie"] = f"{own['Cookie']}; {self.headers['Cookie']}"
        return headers


class RequestAddress(NamedTuple):
    """Where a request goes. `route` tells apart servers that share a URL, such as those on two Unix sockets."""

    url: str
    route: str = ""
    # The name by which the request calls the server, if that is not the URL's host.
    server_name: str | None = None

    @property
    def origin(self) -> tuple[str, str, int] | None:
        """The scheme, the host and the port, or None if the URL is not an HTTP address."""
        try:
            parts = urlsplit(self.url)
            if parts.scheme in _PORTS and parts.hostname:
                return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
        except ValueError:
            pass
        return None
