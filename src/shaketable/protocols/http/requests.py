"""Fills in the placeholders of an HTTP request, and writes a request as a curl command."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from shaketable.core.description.auth import Auth, RequestCredentials
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.description.parameters import ABSENT
from shaketable.core.templates import Template, Values, fill
from shaketable.protocols.http.mix import ConnectionMode

_URL_SYNTAX = "%/:?#[]@!$&'()*+,;="
_IS_QUOTED = re.compile(rf"[\w.~{re.escape(_URL_SYNTAX)}-]*", re.ASCII).fullmatch
_IS_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII).fullmatch
_HAS_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]").search
_HOST_IN_URL = re.compile(r"https?://(?:[^/?#]*@)?(\[[^]]*]|[^:/?#]*)", re.IGNORECASE)
_GAP = re.escape(quote(repr(ABSENT), safe=""))


@dataclass(frozen=True)
class RequestSpec:
    """The parts of a request before its placeholders are filled in. `HttpSection` documents each field."""

    url: Template
    method: str = "GET"
    headers: Mapping[str, Template] = field(default_factory=dict)
    body: Template | None = None
    json: Any = None
    verify: bool | Path = True
    cert: Path | None = None
    key: Path | None = None
    server_name: Template | None = None
    unix_socket: Template | None = None
    connections: ConnectionMode = "mixed"
    own_auth: Auth | None = None
    credentials: RequestCredentials | None = None


class Built(NamedTuple):
    """A request whose placeholders have been filled in."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None
    server_name: str | None
    unix_socket: str | None


def build_request(http: RequestSpec, values: Values, request: LoggedRequest) -> Built:
    """Fill in a request. Raises ValueError if a value would change its structure, such as by adding a header."""
    return checked(_build(http, values, request))


def checked(built: Built) -> Built:
    """Raises ValueError if the method or a header would change the request's structure."""
    if not _IS_TOKEN(built.method):
        raise ValueError(f"{built.method!r} is not a method")
    for name, value in built.headers.items():
        if not _IS_TOKEN(name):
            raise ValueError(f"{name!r} cannot name a header")
        header_text(value)
    return built


def _build(http: RequestSpec, values: Values, request: LoggedRequest) -> Built:
    """A query field, a header or a JSON member whose value is absent is left out."""
    url = http.url.text(values, url_text)
    if _lacks(http.url, values):
        url = re.sub(rf"(?<=[?&])[^&=]*=[^&]*{_GAP}[^&]*&?", "", url).rstrip("?&")
    if request.path is not None:
        url = url.rstrip("/") + request.path
    headers = {name.title(): value for name, value in request.headers.items()}
    own = {name.title(): text.text(values) for name, text in http.headers.items() if not _lacks(text, values)}
    if http.credentials:
        url, own = with_query(url, http.credentials.query), http.credentials.under(own)
    headers |= own
    body = request.body if request.path is not None else _body(http, values, headers)
    return Built(
        request.method or http.method,
        url if _IS_QUOTED(url) else quote(url, safe=_URL_SYNTAX, errors="surrogatepass"),
        headers,
        None if body is None else body.encode(errors="surrogatepass"),
        http.server_name.text(values) if http.server_name else None,
        http.unix_socket.text(values) if http.unix_socket else None,
    )


def with_query(url: str, fields: Mapping[str, str]) -> str:
    if not fields:
        return url
    url = url.partition("#")[0]
    return f"{url}{'&' if '?' in url else '?'}{urlencode(fields, errors='surrogateescape')}"


def url_text(text: str) -> str:
    return text if text.isascii() and text.isalnum() else quote(text, safe="", errors="surrogatepass")


def header_text(text: str) -> str:
    if _HAS_CONTROL(text):
        raise ValueError("a header would hold a control character")
    return text


def _lacks(template: Template, values: Values) -> bool:
    return any(values.get(each.name) is ABSENT for each in template.placeholders)


def _body(http: RequestSpec, values: Values, headers: dict[str, str]) -> str | None:
    if http.json is not None:
        headers.setdefault("Content-Type", "application/json")
        tree = fill(http.json, values)
        return None if tree is ABSENT else json.dumps(_present(tree))
    return http.body.text(values) if http.body else None


def _present(tree: Any) -> Any:
    """A JSON tree without its absent values."""
    if isinstance(tree, dict):
        return {key: _present(item) for key, item in tree.items() if item is not ABSENT}
    return [_present(item) for item in tree if item is not ABSENT] if isinstance(tree, list) else tree


def curl_route(url: str, server_name: str | None, unix_socket: str | None) -> tuple[str, list[tuple[str, str]]]:
    """The URL and the options with which curl reaches the same server under the same name."""
    options = [("unix-socket", unix_socket)] if unix_socket else []
    host = _HOST_IN_URL.match(url)
    if server_name and host:
        url = url[: host.start(1)] + server_name + url[host.end(1) :]
        if not unix_socket:
            options.append(("connect-to", f"::{host[1]}:"))
    return url, options


def curl_files(http: RequestSpec) -> list[tuple[str, Path]]:
    """The options of curl that name the certificates and the key."""
    files = {"cacert": http.verify, "cert": http.cert, "key": http.key}
    return [(option, path) for option, path in files.items() if isinstance(path, Path)]


def curl_line(http: RequestSpec, values: Values) -> str:
    return curl_command(_build(http, values, LoggedRequest()), http)


def curl_command(built: Built, http: RequestSpec) -> str:
    """A shell command that sends the same request. A body that is not printable ASCII is piped from printf."""
    method, url, headers, body, server_name, unix_socket = built
    url, route = curl_route(url, server_name, unix_socket)
    words = ["curl", "-sS", "-g", *(["-I"] if method == "HEAD" else ["-X", method]), url]
    if re.search(r"/\.\.?(?:[/?]|$)", url):
        words.append("--path-as-is")
    if http.verify is False:
        words.append("-k")
    words += [word for option, value in [*route, *curl_files(http)] for word in (f"--{option}", str(value))]
    words += [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
    if body is None:
        return shlex.join(words)
    if re.fullmatch(rb"[ -~]*", body):
        return shlex.join([*words, "--data-raw", body.decode()])
    escaped = re.sub(rb"[^ -$&-\[\]-~]", lambda found: b"\\%03o" % found[0][0], body).decode()
    return f"{shlex.join(['printf', '--', escaped])} | {shlex.join([*words, '--data-binary', '@-'])}"
