"""A request as the bytes of HTTP/1.1, and where they go."""

import base64
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import msgspec

from shaketable._version import __version__
from shaketable.runner.requests import Built
from shaketable.system.campaign import AGENT

_SITE = re.compile(r"[^/?#]*//[^/?#]*")
_HOST = re.compile(r"[\w.:%~-]+", re.ASCII)
_PORTS = {"http": 80, "https": 443}
_USUAL = {"User-Agent": f"{AGENT}{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_WITHOUT_BODY = ("GET", "HEAD", "OPTIONS", "TRACE")


class Origin(NamedTuple):
    """Calls to the same one share connections. `verify` is None without TLS."""

    host: str
    port: int
    verify: bool | Path | None


class Wire(msgspec.Struct):
    origin: Origin
    data: bytes
    is_head: bool
    closes: bool


def encode(built: Built, verify: bool | Path) -> Wire:
    """Raises ValueError if it cannot be sent."""
    method, url, own, body = built
    site = site_of(url)
    origin, usual = _settled_by(site, verify)
    path = url[len(site) :].partition("#")[0].removeprefix("/")
    headers = usual | own
    if body is not None or method not in _WITHOUT_BODY or "Transfer-Encoding" in own or "Content-Length" in own:
        body = _frame(body, headers)
    lines = "\r\n".join(map(": ".join, headers.items()))
    head = f"{method} /{path} HTTP/1.1\r\n{lines}\r\n\r\n".encode(errors="surrogatepass")
    return Wire(origin, head + (body or b""), method == "HEAD", "close" in own.get("Connection", "").lower())


def site_of(url: str) -> str:
    """The part before its path."""
    return found[0] if (found := _SITE.match(url)) else ""


@lru_cache(maxsize=256)
def _settled_by(site: str, verify: bool | Path) -> tuple[Origin, dict[str, str]]:
    url = urlsplit(site)
    host = unquote(url.hostname or "").encode("idna").decode()
    if url.scheme not in _PORTS or not _HOST.fullmatch(host):
        raise ValueError("its URL is not an HTTP address")
    port = _PORTS[url.scheme] if url.port is None else url.port
    name = f"[{host.partition('%')[0]}]" if ":" in host else host
    headers = {"Host": name if port == _PORTS[url.scheme] else f"{name}:{port}", **_USUAL}
    if url.username or url.password:
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    return Origin(host, port, verify if url.scheme == "https" else None), headers


def _frame(body: bytes | None, headers: dict[str, str]) -> bytes:
    """Says where the body ends. With a false length, the server would read the rest as another request."""
    if body is not None:
        headers.setdefault("Content-Type", "application/octet-stream")
    body = body or b""
    if "Transfer-Encoding" in headers:
        if headers["Transfer-Encoding"].lower() != "chunked" or "Content-Length" in headers:
            raise ValueError("Transfer-Encoding can only be chunked, with no Content-Length")
        return (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
    length = str(len(body))
    if headers.setdefault("Content-Length", length) != length:
        raise ValueError(f"its Content-Length is not the body's {length} bytes")
    return body
