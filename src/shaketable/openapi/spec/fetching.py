"""Fetches the documents of a spec, from the origins that the user named and from no other."""

import base64
import http.client
import re
import socket
import ssl
import string
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from urllib.parse import quote, unquote, urljoin, urlsplit

from shaketable.core.errors import InputError, input_error
from shaketable.core.printable import one_line
from shaketable.openapi.spec.detection import LARGEST_BYTES, is_url

MOST_REDIRECTS = 5
MOST_SECONDS = 30

Origin = tuple[str, str, int]
_REDIRECTS = (301, 302, 303, 307, 308)


def without_secrets(url: str) -> str:
    """A URL for a message. Its user, password and query are left out."""
    scheme, slashes, rest = url.partition("://")
    host, slash, path = rest.partition("?")[0].partition("/")
    return one_line(f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}")


def origin_of(url: str) -> Origin:
    try:
        parts = urlsplit(url)
        if is_url(url) and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
    except ValueError:
        pass
    remedy = "Write it as http://host:port/path, and percent-encode any password in it."
    raise input_error("This is not an HTTP URL.", remedy, file=without_secrets(re.sub("//.*@", "//", url)))


class SpecFetcher:
    """Gets URLs. It uses http.client, which neither follows redirects by itself nor looks for a proxy."""

    def __init__(
        self, spec_url: str | None, base_url: str | None, credentials: Mapping[str, str], tls: ssl.SSLContext | None
    ) -> None:
        self._headers: dict[Origin, dict[str, str]] = {}
        self._seconds_left = float(MOST_SECONDS)
        if spec_url:
            self._headers[origin_of(spec_url)] = _basic_login(spec_url)
        owner = base_url or spec_url
        self._tls = {origin_of(owner): tls} if owner else {}
        if owner:
            self._headers.setdefault(origin_of(owner), {}).update({**_basic_login(owner), **credentials})

    def fetch(self, url: str) -> tuple[str, bytes]:
        """The URL after any redirects, and its content."""
        if origin_of(url) not in self._headers:
            remedy = "Save that document beside a copy of the spec, and refer to it there."
            raise input_error("It is on a host that you did not name.", remedy, file=without_secrets(url))
        for _ in range(MOST_REDIRECTS + 1):
            status, location, content = self._get(url)
            if status == 200:
                return url, content
            if status not in _REDIRECTS or not location:
                raise self._refusal(url, status)
            if origin_of(location) not in self._headers:
                cause = f"It redirects to {without_secrets(location)}, which is not on a host and port that you named."
                raise input_error(cause, "If the spec is there, give that URL.", file=without_secrets(url))
            url = location
        cause = f"It redirects more than the limit of {MOST_REDIRECTS} times."
        raise input_error(cause, "Save the spec, and give the file.", file=without_secrets(url))

    def _refusal(self, url: str, status: int) -> InputError:
        remedy = "Give the URL of the spec's JSON or YAML file."
        if status in (401, 403) and self._headers[origin_of(url)]:
            remedy = "It refused the credentials. Check them, or save the spec and give the file."
        elif status in (401, 403):
            remedy = "It wants credentials, which go only to the service's own host. Give them, or save the spec."
        return input_error(f"The server answered {status}.", remedy, file=without_secrets(url))

    def _get(self, url: str) -> tuple[int, str, bytes]:
        """The status, the absolute URL of any redirect, and the content."""
        scheme, host, port = origin = origin_of(url)
        parts = urlsplit(url)
        target = quote(f"{parts.path or '/'}?{parts.query}".removesuffix("?"), safe=string.punctuation)
        headers = {"Accept": "application/json, application/yaml;q=0.9, */*;q=0.1", **self._headers[origin]}
        connect: Callable[..., http.client.HTTPConnection] = http.client.HTTPConnection
        if scheme == "https":
            connect = partial(http.client.HTTPSConnection, context=self._tls.get(origin))
        deadline = time.monotonic() + self._seconds_left
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            with closing(connect(host, port, timeout=self._seconds_left)) as connection:
                connection.request("GET", target, headers=headers)
                with _cut_off(connection.sock, deadline), connection.getresponse() as reply:
                    if reply.status == 200:
                        return 200, "", _content(reply, url)
                    location = reply.getheader("Location")
                    return reply.status, urljoin(url, location) if location else "", b""
        except TimeoutError:
            cause = f"The spec did not arrive within the limit of {MOST_SECONDS} s."
        except OSError as error:
            cause = f"Cannot fetch it: {error.strerror or error}."
        except http.client.HTTPException:
            cause = "Cannot fetch it: the reply is cut short, or is not HTTP."
        except ValueError:
            # The library's message would quote the header, which is a secret.
            cause = "Cannot fetch it: a header or a host name holds a character that HTTP does not allow."
        finally:
            self._seconds_left = deadline - time.monotonic()
        raise input_error(cause, "Check the URL, and that the service is up.", file=without_secrets(url))


@contextmanager
def _cut_off(connection: socket.socket, deadline: float) -> Iterator[None]:
    """Raise TimeoutError at the deadline. A socket's own timeout starts again with each byte that arrives."""

    def shut_down() -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(deadline - time.monotonic(), shut_down)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if time.monotonic() >= deadline:
            raise TimeoutError


def _content(reply: http.client.HTTPResponse, url: str) -> bytes:
    content = reply.read(LARGEST_BYTES + 1)
    if len(content) > LARGEST_BYTES:
        cause = f"It is larger than the limit of {LARGEST_BYTES // 2**20} MiB."
        raise input_error(cause, "Check that this URL is the spec's.", file=without_secrets(url))
    if reply.length:
        raise http.client.IncompleteRead(content)
    return content


def _basic_login(url: str) -> dict[str, str]:
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    pair = unquote(f"{parts.username}:{parts.password or ''}")
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
