"""The cookies of one session, kept by the standard library's rules."""

import math
import time
from collections import defaultdict
from email.message import Message
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request

from shaketable.core.description.auth import RequestAddress
from shaketable.core.history.learned_secrets import learn_secret

_SHORTEST_SECRET = 8
_SAME_FOR_S = 0.5


class SessionCookies:
    """A browser shares cookies between the ports of a host. This does not, since each port may be another's server."""

    def __init__(self) -> None:
        self._jars: defaultdict[tuple[int | None, str], CookieJar] = defaultdict(CookieJar)
        self._last_seen: tuple[RequestAddress, list[str]] | None = None
        self._last_seen_at = -math.inf
        self._state: list[object] = []
        # It changes whenever a request might get another header than before, other than by expiry.
        self.version = 0

    def header_for(self, address: RequestAddress) -> str | None:
        if address.origin is None:
            return None
        request = _request(address)
        self._jar(address).add_cookie_header(request)
        return request.get_header("Cookie")

    def take_from(self, address: RequestAddress, headers: tuple[tuple[str, str], ...]) -> None:
        """Keep the cookies that a reply sets."""
        lines = [value for name, value in headers if name == "set-cookie"]
        if not lines:
            return
        now = time.monotonic()
        # Many servers repeat a cookie in every reply, and to parse it costs as much as the call did.
        if (address, lines) == self._last_seen and now < self._last_seen_at + _SAME_FOR_S:
            return
        self._last_seen, self._last_seen_at = (address, lines), now
        message = Message()
        for line in lines:
            message["Set-Cookie"] = line
        response: Any = SimpleNamespace(info=lambda: message)
        self._jar(address).extract_cookies(response, _request(address))
        cookies = [cookie for jar in self._jars.values() for cookie in jar]
        for cookie in cookies:
            if len(cookie.value or "") >= _SHORTEST_SECRET:
                learn_secret((cookie.value or "").strip('"'))
        state: list[object] = [(each.domain, each.path, each.name, each.value, each.secure) for each in cookies]
        if state != self._state:
            self._state, self.version = state, self.version + 1

    def lifetime_s(self) -> float:
        """How long it is until the first cookie expires."""
        expiries = (cookie.expires for jar in self._jars.values() for cookie in jar if not cookie.is_expired())
        return min(filter(None, expiries), default=math.inf) - time.time()

    def vary_under(self, address: RequestAddress) -> bool:
        """Whether a URL that begins with this one could get other cookies than it does."""
        path = urlsplit(address.url).path or "/"
        return any(cookie.path != path and cookie.path.startswith(path) for cookie in self._jar(address))

    def _jar(self, address: RequestAddress) -> CookieJar:
        port = urlsplit(address.url).port
        return self._jars[None if port in (80, 443) else port, address.route]


def _request(address: RequestAddress) -> Request:
    url = urlsplit(address.url)
    return Request(url._replace(netloc=address.server_name or url.netloc.rpartition("@")[2]).geturl())
