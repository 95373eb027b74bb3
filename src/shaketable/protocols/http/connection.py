"""An HTTP connection, and the exchange of a request for a reply that takes place on it."""

import asyncio
import fcntl
import math
import socket
import sys
import termios
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Literal, cast

import msgspec

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import Values
from shaketable.engine.calls.answers import REDIRECTS, Answer, no_answer
from shaketable.engine.hosts.deadline import grace_s
from shaketable.protocols.http.idle import LONGEST_IDLE_S, IdleLimit
from shaketable.protocols.http.judging import judge_http
from shaketable.protocols.http.mix import ConnectionMix
from shaketable.protocols.http.poller import Poller
from shaketable.protocols.http.reply import BadReply, ReplyReader
from shaketable.protocols.http.wire import Wire

_READ_BYTES = 2**16
_LONGEST_KNOWN_REPLY = 8192
_CLOSED = Answer("unknown", "the connection broke: the server closed it")


class Exchange(msgspec.Struct, eq=False):
    """A call in flight, which times out at `due`. `done` is called exactly once, however the call ends."""

    call_spec: CallSpec
    values: Values
    request: LoggedRequest | None
    done: Callable[[Answer], object] | None
    due: float
    mix: ConnectionMix
    # The connection that carries the request, or the task that is opening one.
    carrier: "Connection | asyncio.Task[None] | None" = None
    connection: Literal["new", "kept"] | None = None

    def finish(self, answer: Answer) -> None:
        if done := self.done:
            self.done = self.carrier = None
            if self.connection == "new":
                self.mix.new_call_ended(ok=answer.ok)
            if answer.connection != self.connection:
                answer = msgspec.structs.replace(answer, connection=self.connection)
            done(answer)

    def cancel(self) -> None:
        if self.carrier:
            self.carrier.cancel()
        self.finish(Answer("abandoned"))

    def judge(self, reader: ReplyReader) -> Answer:
        """The answer for a complete reply. Raises BadReply."""
        retry_after_s = reader.retry_after_s if reader.status in (429, 503) else None
        location = reader.location if reader.status in REDIRECTS else None
        answer = judge_http(self.call_spec, self.values, self.request, reader.status, reader.take_text())
        if retry_after_s is None and location is None and not self.call_spec.keeps_headers:
            return answer
        return msgspec.structs.replace(answer, retry_after_s=retry_after_s, location=location, headers=reader.headers)


class _KnownReply(msgspec.Struct):
    """A whole reply and its answer. The same bytes in reply to the same kind of call need not be parsed again."""

    data: bytes
    call_spec: CallSpec
    is_head: bool
    answer: Answer


class Connection(asyncio.BufferedProtocol):
    """A connection that carries one exchange at a time, and waits in its pool's `idle` between them.

    Setting a timer for each call would be slow, so there is one, which is moved only if it has fired or would be late.
    """

    _transport: asyncio.Transport
    _wire: Wire
    _recv: Callable[[int], bytes]

    def __init__(
        self,
        idle: "dict[Connection, None] | None",
        idle_limit: IdleLimit,
        buffer: memoryview,
        send_on_new: Callable[[Wire, Exchange], None],
    ) -> None:
        """Without `idle`, the connection closes after one call.

        A request goes to `send_on_new` if the connection closes and the server cannot have read the request.

        Connections may share a buffer, because each is done with it as soon as it is filled.
        """
        self._idle, self._idle_limit, self._send_on_new = idle, idle_limit, send_on_new
        self._buffer, self._reader = buffer, ReplyReader()
        self._exchange: Exchange | None = None
        self._known: _KnownReply | None = None
        self._has_reply_begun = self._had_grace = self._is_cancelled = False
        self._stop_reading: Callable[[], None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self._due = math.inf  # The exchange's deadline, or when the connection will have been idle too long.
        self._sent_at = 0.0
        self.idle_since = math.inf
        self.last_call_s = 0.0

    def send(self, wire: Wire, exchange: Exchange, now: float) -> None:
        self._exchange, exchange.carrier = exchange, self
        self._wire, self._sent_at, self._had_grace = wire, now, False
        self._has_reply_begun = False
        self._due = exchange.due
        if self._due < self._timer_due:
            self._set_timer()
        self._transport.write(wire.data)
        if self._transport.is_closing() and exchange.connection == "kept":  # The kernel took none of it.
            self.cancel()
            self._send_on_new(wire, exchange)

    def wait_for_use(self, now: float) -> None:
        """Join the idle connections without having carried a request."""
        assert self._idle is not None
        self._idle[self] = None
        self.idle_since, self._due = now, now + LONGEST_IDLE_S
        self._set_timer()

    def cancel(self) -> None:
        """Close the connection without finishing its exchange."""
        self._exchange, self._is_cancelled = None, True
        if self._idle:
            self._idle.pop(self, None)
        if self._timer:
            self._timer.cancel()
        if self._stop_reading:
            self._stop_reading()
            self._stop_reading = None  # Another socket may soon have the same descriptor.
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._receive(self._buffer[:nbytes].tobytes())

    def read_through(self, poller: Poller, sock: socket.socket) -> None:
        """Read from the socket itself from now on, which is quicker. The transport still writes and closes."""
        self._transport.pause_reading()
        self._recv, descriptor = sock.recv, sock.fileno()
        poller.watch(descriptor, self._read_socket)
        self._stop_reading = partial(poller.forget, descriptor)

    def _read_socket(self) -> None:
        try:
            if data := self._recv(_READ_BYTES):
                self._receive(data)
            else:
                self.eof_received()
        except BlockingIOError:
            pass
        except OSError as error:
            self.connection_lost(error)
        except Exception as defect:  # The call must end all the same, as it does under a transport.
            self.connection_lost(defect)
            raise

    def _receive(self, data: bytes) -> None:
        exchange = self._exchange
        if exchange is None:  # No call is waiting, so this is something like a 408 before a close.
            self._closed_by_server(_CLOSED)
            return
        known, wire = self._known, self._wire
        if (
            known
            and known.data == data
            and known.call_spec is exchange.call_spec
            and known.is_head == wire.is_head
            and exchange.request is None
            and not self._has_reply_begun
        ):
            answer = known.answer
        elif parsed := self._parse(data, exchange, wire):
            answer = parsed
        else:
            return
        # A server may answer before it has read all of the request.
        if self._idle is None or wire.closes or self._transport.get_write_buffer_size():
            self._end(answer)
            return
        self._exchange = self._idle[self] = None
        self.idle_since = now = monotonic()
        self.last_call_s, self._due = now - self._sent_at, now + LONGEST_IDLE_S
        if self._due < self._timer_due:
            self._set_timer()
        exchange.finish(answer)

    def _parse(self, data: bytes, exchange: Exchange, wire: Wire) -> Answer | None:
        """Take a piece of a reply. Returns None if more must come, or if the reply has ended the connection."""
        reader, call_spec, is_first = self._reader, exchange.call_spec, not self._has_reply_begun
        if is_first:
            self._has_reply_begun = True
            reader.expect(wire.is_head, call_spec.longest_reply, call_spec.keeps_headers)
        try:
            reader.feed(data)
            if not reader.is_complete:
                return None
            answer = exchange.judge(reader)
        except BadReply as error:
            self._end(Answer("failed", str(error)))
            return None
        if reader.status == 408:
            self._closed_by_server(answer, may_be_idle_close=True)
            return None
        if not reader.is_reusable:
            self._end(answer)
            return None
        answer = msgspec.structs.replace(answer, connection=exchange.connection)
        # With `expect` or a logged request, the answer depends on more than the reply.
        stands_alone = is_first and call_spec.expect is None and exchange.request is None
        if stands_alone and len(data) + len(answer.reply or "") <= _LONGEST_KNOWN_REPLY:
            self._known = _KnownReply(data, call_spec, wire.is_head, answer)
        return answer

    def eof_received(self) -> None:
        exchange, reader = self._exchange, self._reader
        if exchange and self._has_reply_begun and reader.ends_with_connection:
            try:
                answer = exchange.judge(reader)
            except BadReply as error:
                answer = Answer("failed", str(error))
            self._end(answer)
        else:
            self._closed_by_server(_CLOSED, may_be_idle_close=not self._has_reply_begun)

    def connection_lost(self, error: Exception | None) -> None:
        answer = Answer("unknown", f"the connection broke: {error}") if error else _CLOSED
        self._closed_by_server(answer, may_be_idle_close=False)

    def _closed_by_server(self, answer: Answer, *, may_be_idle_close: bool = True) -> None:
        exchange = self._exchange
        if self._is_cancelled:
            return
        self._idle_limit.closed_by_server((self._sent_at if exchange else monotonic()) - self.idle_since)
        if exchange and exchange.connection == "kept" and may_be_idle_close and self._request_is_unacknowledged():
            self.cancel()
            self._send_on_new(self._wire, exchange)
        else:
            self._end(answer)

    def _request_is_unacknowledged(self) -> bool:
        """Whether the server closed the connection before the request reached it.

        A close acknowledges all the bytes that the server had received. A reset does not, and so proves nothing.
        """
        sock = self._transport.get_extra_info("socket")
        if sock is None or sock.family == socket.AF_UNIX:
            return False
        try:
            unacknowledged = fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4))
        except (OSError, ValueError):
            return False
        return int.from_bytes(unacknowledged, sys.byteorder) >= len(self._wire.data)

    def _end(self, answer: Answer) -> None:
        exchange = self._exchange
        self.cancel()
        if exchange:
            exchange.finish(answer)

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._due
        self._timer = asyncio.get_running_loop().call_at(self._due, self._on_timer)

    def _on_timer(self) -> None:
        now, exchange = monotonic(), self._exchange
        if now < self._due:
            self._set_timer()
        elif exchange is None:
            self._idle_limit.still_open(LONGEST_IDLE_S)
            self.cancel()
        elif not self._had_grace and (more_s := grace_s(now - self._due, exchange.call_spec.timeout_s)):
            self._due, self._had_grace = now + more_s, True
            self._set_timer()
        else:
            self._end(no_answer(exchange.call_spec.timeout_s))
