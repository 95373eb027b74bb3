"""Keeps the addresses of one server, and the idle connections to it."""

import asyncio
import math
import socket
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from aiohappyeyeballs import AddrInfoType

from shaketable.protocols.http.connection import Connection
from shaketable.protocols.http.idle import ALWAYS_SAFE_S, IdleLimit
from shaketable.protocols.http.wire import Origin

_ADDRESSES_KEPT_S = 1.0


class ConnectionPool:
    """The idle connections to one server. Calls take its addresses in turn, and each turn has its own connections.

    A connection belongs to the turn that opened it, even if it fell back to another address. So an address where
    nothing listens, such as ::1 for `localhost`, does not cost a new connection whenever its turn comes.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self.idle_limit = IdleLimit()
        self._idle: list[dict[Connection, None]] = [{}]
        self._families: list[list[AddrInfoType]] = []
        self._lookup: asyncio.Task[OSError | None] | None = None
        self._addresses_expire = self._next_lookup = -math.inf
        if origin.unix_socket is None:
            with suppress(socket.gaierror):
                self._use(
                    socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
                )
        if self._families or origin.unix_socket:
            self._addresses_expire = self._next_lookup = math.inf

    def close(self) -> None:
        if self._lookup:
            self._lookup.cancel()

    def close_idle(self) -> None:
        for connection in [each for idle in self._idle for each in idle]:
            connection.cancel()

    def idle_of(self, turn: int) -> dict[Connection, None]:
        return self._idle[turn % len(self._idle)]

    def take(self, turn: int, now: float, needs_proof: bool) -> Connection | None:
        """An idle connection that the server is not about to close, if there is one."""
        if now >= self._next_lookup:
            self._start_lookup()
        idle = self._idle[turn % len(self._idle)]
        if not idle:
            return None
        connection, _ = idle.popitem()  # Take the latest, so that those left by a burst grow old and close.
        idle_s = now - connection.idle_since
        if idle_s < ALWAYS_SAFE_S:
            return connection
        self.idle_limit.still_open(now - next(iter(idle), connection).idle_since)
        if self.idle_limit.allows(idle_s, connection.last_call_s, needs_proof=needs_proof):
            return connection
        idle[connection] = None  # Left idle, it shows how long the server keeps a connection open.
        return None

    def count_ready(self, turn: int, at: float) -> int:
        """How many of the idle connections will still be fit for use at a time."""
        allows = self.idle_limit.allows
        return sum(allows(at - each.idle_since, each.last_call_s, needs_proof=False) for each in self.idle_of(turn))

    async def addresses(self, turn: int) -> list[AddrInfoType]:
        """The addresses in the order to try, with IPv6 and IPv4 in the resolver's order. Raises OSError."""
        if monotonic() >= self._addresses_expire:
            error = await asyncio.shield(self._start_lookup())
            if error:
                raise OSError(error.errno, error.strerror)
        return [family[(turn + step) % len(family)] for family in self._families for step in range(len(family))]

    def _start_lookup(self) -> asyncio.Task[OSError | None]:
        """Calls share a lookup, so that one that hangs holds one thread and not all of them."""
        self._next_lookup = monotonic() + _ADDRESSES_KEPT_S
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._look_up())
        return self._lookup

    async def _look_up(self) -> OSError | None:
        host, port = self._origin.host, self._origin.port
        try:
            self._use(await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except OSError as error:
            return error
        self._addresses_expire = monotonic() + _ADDRESSES_KEPT_S
        return None

    def _use(self, found: Sequence[AddrInfoType]) -> None:
        if set(found) == {address for family in self._families for address in family}:
            return
        families: dict[int, list[AddrInfoType]] = {}
        for address in dict.fromkeys(found):
            families.setdefault(address[0], []).append(address)
        self._families = list(families.values())
        # Connections to the old addresses get no more calls, and close when they have been idle for long enough.
        self._idle = [{} for _ in range(max(map(len, self._families)))]
