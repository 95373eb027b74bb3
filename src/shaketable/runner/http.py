"""HTTP calls, sent exactly once: no retry, no redirect, no cookie, no proxy.

A call on a kept connection needs no task and no timer of its own, which is most of what makes load cheap.
"""

import asyncio
import math
import os
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from time import monotonic
from weakref import WeakSet

from aiohappyeyeballs import AddrInfoType, start_connection

from shaketable.hosts.deadline import deadline
from shaketable.runner.answers import Answer, could_not_start, no_answer
from shaketable.runner.http_connection import Connection, Exchange
from shaketable.runner.http_wire import Origin, Wire, encode
from shaketable.runner.requests import build_request
from shaketable.system.actions import Http, Probe
from shaketable.system.campaign import Request
from shaketable.system.templates import MissingValue, Values

_NAMES_KEPT_S = 10.0
_NEXT_ADDRESS_AFTER_S = 0.25
_NO_REQUEST = Request()


def prepare(http: Http, values: Values, request: Request | None) -> Wire | Answer:
    """An answer says why it cannot be sent."""
    try:
        return encode(build_request(http, values, request or _NO_REQUEST), http.verify)
    except MissingValue as missing:
        return Answer("failed", str(missing))
    except ValueError as error:
        return Answer("failed", f"cannot send the request: {error}", unsent=True)


class HttpClient:
    def __init__(self) -> None:
        _trust(True)  # Loading the machine's certificates is slow, and no timed call should pay for it.
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(2**18))
        self._idle: defaultdict[Origin, dict[Connection, None]] = defaultdict(dict)
        self._connections: WeakSet[Connection] = WeakSet()
        self._connecting: set[asyncio.Task[None]] = set()
        self._names: dict[tuple[str, int], asyncio.Task[Sequence[AddrInfoType] | OSError]] = {}

    async def close(self) -> None:
        for each in [*self._connecting, *self._names.values()]:
            each.cancel()
        for connection in list(self._connections):
            connection.cancel()
        await asyncio.sleep(0)  # Their sockets close on the loop's next turn.

    async def call(self, http: Http, probe: Probe, values: Values, request: Request | None) -> Answer:
        answered: asyncio.Future[Answer] = self._loop.create_future()

        def done(answer: Answer) -> None:
            if not answered.cancelled():
                answered.set_result(answer)

        exchange = self.start(prepare(http, values, request), probe, values, request, done)
        try:
            return await answered
        finally:
            exchange.cancel()

    def start(
        self, wire: Wire | Answer, probe: Probe, values: Values, request: Request | None, done: Callable[[Answer], None]
    ) -> Exchange:
        """`done` is never called before this returns."""
        now = monotonic()
        exchange = Exchange(probe, values, request, done, now + probe.timeout_s)
        if isinstance(wire, Answer):
            self._loop.call_soon(exchange.finish, wire)
            return exchange
        idle = self._idle[wire.origin]
        while idle:
            connection, _ = idle.popitem()  # The latest, so that those of a burst grow old and close.
            if now < connection.due:
                connection.send(wire, exchange)
                return exchange
            connection.cancel()
        exchange.carrier = task = self._loop.create_task(self._connect_and_send(wire, exchange))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)
        return exchange

    async def _connect_and_send(self, wire: Wire, exchange: Exchange) -> None:
        try:
            async with deadline(exchange.probe.timeout_s):
                transport, connection = await self._connect(wire.origin)
        except TimeoutError:
            exchange.finish(no_answer(exchange.probe.timeout_s))
        except OSError as error:
            plain = error.errno and error.errno > 0 and not isinstance(error, ssl.SSLError)
            reason = os.strerror(error.errno or 0) if plain else str(error) or "the server closed it"
            exchange.finish(could_not_start("no connection", error, reason))
        except ValueError as error:
            exchange.finish(Answer("failed", f"cannot send the request: {error}", unsent=True))
        else:
            if transport.is_closing():
                exchange.finish(Answer("failed", "no connection: the server closed it"))
                return
            self._connections.add(connection)
            connection.send(wire, exchange)

    async def _connect(self, origin: Origin) -> tuple[asyncio.Transport, Connection]:
        addresses = await self._addresses(origin.host, origin.port)
        opened = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER_S)
        connection = Connection(self._idle[origin], self._buffer)
        if origin.verify is None:
            return await self._loop.create_connection(lambda: connection, sock=opened)
        return await self._loop.create_connection(
            lambda: connection,
            sock=opened,
            ssl=_trust(origin.verify),
            server_hostname=origin.host.rstrip("."),
            ssl_handshake_timeout=math.inf,  # The call's own deadline bounds it.
        )

    async def _addresses(self, host: str, port: int) -> Sequence[AddrInfoType]:
        """Calls share a lookup, so that one that hangs holds one thread and not all of them."""
        try:
            return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            pass
        if (host, port) not in self._names:
            self._names[host, port] = self._loop.create_task(self._look_up(host, port))
        found = await asyncio.shield(self._names[host, port])
        if isinstance(found, OSError):
            raise OSError(found.errno, found.strerror)
        return found

    async def _look_up(self, host: str, port: int) -> Sequence[AddrInfoType] | OSError:
        try:
            found = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except OSError as error:
            del self._names[host, port]
            return error
        self._loop.call_later(_NAMES_KEPT_S, self._names.pop, (host, port))
        return found


@cache
def _trust(verify: bool | Path) -> ssl.SSLContext:
    if verify:
        context = ssl.create_default_context(cafile=None if verify is True else verify)
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["http/1.1"])
    return context
