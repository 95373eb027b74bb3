"""The keys of `http:` in a campaign, and how they become an action."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import BeforeValidator, Field, model_validator

from shaketable.config.action_source import ActionSource, sample_text
from shaketable.config.auth import read_auth
from shaketable.config.fields import Section, Text, word
from shaketable.config.schema_auth import RequestAuth
from shaketable.core.description.auth import Auth
from shaketable.core.errors import nearest
from shaketable.core.templates import Placeholder, Template
from shaketable.protocols.http.action import FORM, Http
from shaketable.protocols.http.client import tls_context
from shaketable.protocols.http.mix import ConnectionMode
from shaketable.protocols.http.urls import encode_environment
from shaketable.protocols.http.wire import Tls

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LONGEST_SOCKET_PATH = 107


class HttpSection(Section):
    """An HTTP request. Text alone stands for `url`."""

    url: Text
    """An http:// or https:// address."""
    method: Text | None = None
    """GET, or POST when there is a body."""
    headers: dict[str, Text] = {}
    body: Text | None = None
    """The body, as text."""
    json_: Any = Field(None, alias="json")
    """The body, as JSON. A value that is one placeholder keeps its type."""
    form: dict[str, Text] | None = None
    """The body, as the fields of an HTML form."""
    auth: RequestAuth | None = None
    """Credentials in place of the campaign's. With `none`, the request has no credentials and no cookies."""
    verify: Text = "true"
    """Whether to verify the server's certificate, or the path of a CA file to verify it with."""
    cert: Text | None = None
    """A PEM file with the client's certificate, and with its key unless `key` is given."""
    key: Text | None = None
    """A PEM file with the private key of `cert`. It must have no passphrase."""
    server_name: Text | None = None
    """The name to ask for in TLS and in the Host header, where the URL has the address of one node."""
    unix_socket: Text | None = None
    """The path of a Unix socket to connect to, in place of the URL's host and port."""
    connections: Annotated[ConnectionMode, word("mixed", "new", "reuse")] = "mixed"
    """Whether a workload's calls open new connections, reuse kept ones, or do both."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        self.only_with(self.json_ is None, "a request without 'json'", "body", "form")
        self.only_with(self.body is None, "a request without 'body'", "form")
        self.only_with(self.cert is not None, "'cert'", "key")
        return self


# The validator changes nothing. It only tells the JSON Schema that a URL alone is valid too.
HttpOptions = Annotated[HttpSection, BeforeValidator(lambda value: value, json_schema_input_type=HttpSection | str)]


def read_http(section: HttpSection, source: ActionSource) -> Http:
    if section.connections == "reuse" and source.is_remote:
        cause = "Each call from another host opens a new connection, so it cannot reuse one."
        raise source.error(cause, "Remove 'connections' or 'host'.", "connections")
    has_body = section.body is not None or section.json_ is not None or section.form is not None
    method = (section.method or ("POST" if has_body else "GET")).upper()
    if not _TOKEN.fullmatch(method):
        raise source.error(f"'{method}' is not a method.", nearest(method, _METHODS), "method")
    for name in section.headers:
        if not _TOKEN.fullmatch(name):
            raise source.error(f"'{name}' is not a valid header name.", "Use letters, digits and -.", "headers", name)
    url = _url(section.url, source)
    _forbid_captures_in_host(url, source)
    tls = _tls(section, url, source)
    headers = {name: source.template(value, "headers", name) for name, value in section.headers.items()}
    body = None if section.body is None else source.template(section.body, "body")
    if section.form is not None:
        headers, body = {"Content-Type": Template.literal(FORM), **headers}, _form(section.form, source)
    return Http(
        url=encode_environment(url),
        method=method,
        headers=headers,
        body=body,
        json=source.tree(section.json_, "json"),
        verify=tls.verify,
        cert=tls.cert,
        key=tls.key,
        server_name=None if section.server_name is None else _server_name(section.server_name, source),
        unix_socket=None if section.unix_socket is None else _unix_socket(section.unix_socket, source),
        connections=section.connections,
        own_auth=_auth(section, source),
    )


def _auth(section: HttpSection, source: ActionSource) -> Auth | None:
    if section.auth is None:
        return None
    if isinstance(section.auth, str):
        return Auth("none")
    return read_auth(section.auth, replace(source, where=(*source.where, "auth")))


def _form(fields: dict[str, str], source: ActionSource) -> Template:
    parts: list[str | Placeholder] = []
    for name, text in fields.items():
        parts.append(f"{'&' if parts else ''}{quote(name, safe='')}=")
        for part in source.template(text, "form", name).parts:
            parts.append(quote(part, safe="") if isinstance(part, str) else replace(part, url_safe=""))
    return Template(tuple(parts))


def _forbid_captures_in_host(url: Template, source: ActionSource) -> None:
    before = ""
    for part in url.parts:
        if isinstance(part, Placeholder) and part.name in source.captures and not re.search(r"[^/:]/|\?", before):
            cause = f"With {{{{{part.name}}}}} here, a reply could choose the server that the request goes to."
            raise source.error(cause, "Use a capture only after the / that begins the path.", "url")
        before += part if isinstance(part, str) else "x"


def _url(text: str, source: ActionSource) -> Template:
    url = source.template(text.strip(), "url")
    if url.parts and isinstance(url.parts[0], Placeholder) and url.parts[0].source == "env":
        return url
    try:
        parts = urlsplit(sample_text(url))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise source.error(f"'{url}' is not an HTTP address.", "Write one such as http://127.0.0.1:8080/.", "url")


def _server_name(text: str, source: ActionSource) -> Template:
    name = source.run_template(text, "server_name")
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", sample_text(name)):
        raise source.error(f"'{name}' is not the name of a host.", "Write one such as shop.example.", "server_name")
    return name


def _unix_socket(text: str, source: ActionSource) -> Template:
    path = source.run_template(text, "unix_socket")
    if not path.parts:
        raise source.error("The path of the socket is empty.", "Write one such as /run/app.sock.", "unix_socket")
    if isinstance(path.parts[0], str) and not path.parts[0].startswith("/"):
        path = Template((f"{source.directory}/", *path.parts))
    if len(sample_text(path).encode()) > _LONGEST_SOCKET_PATH:
        cause = f"The path {path} is longer than the {_LONGEST_SOCKET_PATH} bytes that a Unix socket allows."
        raise source.error(cause, "Use a shorter path.", "unix_socket")
    return path


def _tls(section: HttpSection, url: Template, source: ActionSource) -> Tls:
    verify = _verify(section.verify, source)
    if section.cert is None:
        return Tls(verify)
    if str(url).lower().startswith("http://"):
        raise source.error("A client certificate needs TLS.", "Use an https:// URL.", "cert")
    key = None if section.key is None else source.path(section.key, "key").absolute()
    tls = Tls(verify, source.path(section.cert, "cert").absolute(), key)
    try:
        tls_context(tls)
    except OSError as error:
        files = section.cert if section.key is None else f"{section.cert} with the key {section.key}"
        remedy = "Give a PEM certificate and its own key, which must have no passphrase."
        raise source.error(f"Cannot use {files} as a client certificate: {error.strerror}.", remedy, "cert") from None
    return tls


def _verify(text: str, source: ActionSource) -> bool | Path:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    path = source.path(text, "verify").absolute()
    try:
        tls_context(Tls(path))
    except OSError as error:
        raise source.error(
            f"Cannot use {text} as a CA file: {error}.", "Give a PEM file, or false.", "verify"
        ) from None
    return path
