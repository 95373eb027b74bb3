"""Sends each HTTP request exactly once, with no retries, redirects, cookies or proxies.

The client uses callbacks because a call on a kept connection then needs no task or timer, which keeps load cheap.
"""

import asyncio
import math
import os
import random
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from time import monotonic
from weakref import WeakSet

from aiohappyeyeballs import start_connection

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import MissingValue, Values
from shaketable.engine.calls.answers import Answer, could_not_start, no_answer
from shaketable.engine.hosts.deadline import deadline
from shaketable.protocols.http.connection import Connection, Exchange
from shaketable.protocols.http.mix import ConnectionMix
from shaketable.protocols.http.poller import Poller
from shaketable.protocols.http.pool import ConnectionPool
from shaketable.protocols.http.requests import RequestSpec, build_request
from shaketable.protocols.http.wire import Origin, Tls, Wire, encode

_NEXT_ADDRESS_AFTER_S = 0.25
_BACKLOG_PAUSE_S = 0.02
_WARM_FOR_S = 0.2
_NO_REQUEST = LoggedRequest()


def prepare(http: RequestSpec, values: Values, request: LoggedRequest | None) -> Wire | Answer:
    """Encode a request. If it cannot be sent, the result is an answer that says why."""
    try:
        return encode(build_request(http, values, request or _NO_REQUEST), http)
    except MissingValue as missing:
        return Answer("failed", str(missing))
    except ValueError as error:
        return Answer("failed", f"cannot send the request: {error}", unsent=True)


class HttpClient:
    """Sends requests from this machine, and keeps a pool of connections for each server."""

    def __init__(self) -> None:
        tls_context(Tls(verify=True))  # Loading the machine's certificates is slow, and no timed call should pay.
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(2**18))
        self._poller = Poller()
        self._pools: dict[Origin, ConnectionPool] = {}
        self._connections: WeakSet[Connection] = WeakSet()
        self._connecting: set[asyncio.Task[None]] = set()
        self._choices = random.Random(0)

    async def close(self) -> None:
        for task in self._connecting:
            task.cancel()
        for pool in self._pools.values():
            pool.close()
        for connection in list(self._connections):
            connection.cancel()
        self._poller.close()
        await asyncio.sleep(0)  # Their sockets close on the loop's next turn.

    async def call(
        self,
        http: RequestSpec,
        call_spec: CallSpec,
        values: Values,
        request: LoggedRequest | None,
        mix: ConnectionMix | None = None,
    ) -> Answer:
        """Send a request and wait for its answer. Without a load generator's `mix`, calls keep to one address."""
        mix = mix or ConnectionMix("new" if http.connections == "new" else "reuse", self._choices)
        return await self.send(prepare(http, values, request), call_spec, values, request, mix)

    async def send(
        self,
        wire: Wire | Answer,
        call_spec: CallSpec,
        values: Values,
        request: LoggedRequest | None = None,
        mix: ConnectionMix | None = None,
    ) -> Answer:
        """Send an encoded request and wait for its answer."""
        answered: asyncio.Future[Answer] = self._loop.create_future()

        def done(answer: Answer) -> None:
            if not answered.cancelled():
                answered.set_result(answer)

        exchange = self.start(wire, call_spec, values, request, mix or ConnectionMix("reuse", self._choices), done)
        try:
            return await answered
        finally:
            exchange.cancel()

    def start(
        self,
        wire: Wire | Answer,
        call_spec: CallSpec,
        values: Values,
        request: LoggedRequest | None,
        mix: ConnectionMix,
        done: Callable[[Answer], None],
    ) -> Exchange:
        """Send a request without waiting. `done` gets the answer, but never before this returns."""
        now = monotonic()
        exchange = Exchange(call_spec, values, request, done, now + call_spec.timeout_s, mix)
        if isinstance(wire, Answer):
            self._loop.call_soon(exchange.finish, wire)
            return exchange
        pool = self._pools.get(wire.origin) or self._pools.setdefault(wire.origin, ConnectionPool(wire.origin))
        if mix.wants_new(now):
            # This connection is not kept, so that the kept connections stay as old as a long-lived client's.
            self._send_on_new(wire, exchange, keep=False)
        elif connection := pool.take(mix.kept_turn, now, mix.mode == "mixed"):
            exchange.connection = "kept"
            connection.send(wire, exchange, now)
        else:
            self._send_on_new(wire, exchange)
        return exchange

    def close_idle(self, origin: Origin) -> None:
        if origin in self._pools:
            self._pools[origin].close_idle()

    async def warm(self, origin: Origin, connections: int, timeout_s: float) -> None:
        """Open connections until this many are kept. One that fails is left for a later call to report."""
        pool = self._pools.get(origin) or self._pools.setdefault(origin, ConnectionPool(origin))

        async def open_one() -> None:
            with suppress(OSError, ValueError):
                async with deadline(timeout_s):
                    transport, connection = await self._connect(origin, 0, keep=True)
                if not transport.is_closing():
                    self._connections.add(connection)
                    connection.wait_for_use(monotonic())

        missing = connections - pool.count_ready(0, monotonic() + _WARM_FOR_S)
        await asyncio.gather(*(open_one() for _ in range(missing)))

    def _send_on_new(self, wire: Wire, exchange: Exchange, *, keep: bool = True) -> None:
        exchange.mix.opened(monotonic())
        turn = exchange.mix.kept_turn if keep else exchange.mix.new_turn
        exchange.connection = "new"
        exchange.carrier = task = self._loop.create_task(self._connect_and_send(wire, exchange, turn, keep=keep))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)

    async def _connect_and_send(self, wire: Wire, exchange: Exchange, turn: int, *, keep: bool) -> None:
        try:
            async with deadline(exchange.due - monotonic()):
                transport, connection = await self._connect(wire.origin, turn, keep=keep)
        except TimeoutError:
            exchange.finish(no_answer(exchange.call_spec.timeout_s))
        except OSError as error:
            self._pools[wire.origin].idle_limit.server_is_down()
            if error.errno and error.errno > 0 and not isinstance(error, ssl.SSLError):
                reason = os.strerror(error.errno)
            else:
                reason = str(error) or "the server closed it"
            exchange.finish(could_not_start("no connection", error, reason))
        except ValueError as error:
            exchange.finish(Answer("failed", f"cannot send the request: {error}", unsent=True))
        else:
            if transport.is_closing():
                exchange.finish(Answer("failed", "no connection: the server closed it", never_arrived=True))
                return
            self._connections.add(connection)
            connection.send(wire, exchange, monotonic())

    async def _connect(self, origin: Origin, turn: int, *, keep: bool) -> tuple[asyncio.Transport, Connection]:
        pool = self._pools[origin]
        if origin.unix_socket:
            opened = await _connect_unix(origin.unix_socket)
        else:
            opened = await start_connection(await pool.addresses(turn), happy_eyeballs_delay=_NEXT_ADDRESS_AFTER_S)
        connection = Connection(pool.idle_of(turn) if keep else None, pool.idle_limit, self._buffer, self._send_on_new)
        if origin.tls is None:
            transport, _ = await self._loop.create_connection(lambda: connection, sock=opened)
            if not transport.is_closing():
                connection.read_through(self._poller, opened)
            return transport, connection
        return await self._loop.create_connection(
            lambda: connection,
            sock=opened,
            ssl=tls_context(origin.tls),
            server_hostname=origin.server_name,
            ssl_handshake_timeout=math.inf,  # The call's own deadline bounds it.
        )


async def _connect_unix(path: str) -> socket.socket:
    """A Unix socket connects at once or not at all. While the server's backlog is full, this waits as TCP would."""
    with ExitStack() as unless_connected:
        sock = unless_connected.enter_context(socket.socket(socket.AF_UNIX))
        sock.setblocking(False)
        while True:
            try:
                sock.connect(path)
            except BlockingIOError:
                await asyncio.sleep(_BACKLOG_PAUSE_S)
            else:
                unless_connected.pop_all()
                return sock


@cache
def tls_context(tls: Tls) -> ssl.SSLContext:
    """Raises OSError if a file cannot be used."""
    if tls.verify:
        context = ssl.create_default_context(cafile=None if tls.verify is True else tls.verify)
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if tls.cert:
        context.load_cert_chain(tls.cert, tls.key, password="")  # Without one, OpenSSL would ask at the terminal.
        context.post_handshake_auth = True
    context.set_alpn_protocols(["http/1.1"])
    return context
