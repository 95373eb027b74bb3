"""One connection, and the exchange of a request for a reply that it carries."""

import asyncio
import math
from collections.abc import Callable
from time import monotonic
from typing import cast

import msgspec

from shaketable.hosts.deadline import grace_s
from shaketable.runner.answers import Answer, judge_http, no_answer
from shaketable.runner.http_reply import BadReply, ReplyReader
from shaketable.runner.http_wire import Wire
from shaketable.system.actions import Probe
from shaketable.system.campaign import Request
from shaketable.system.templates import Values

# Shorter than servers keep an idle connection, so that a call never meets one being closed.
_KEEP_ALIVE_S = 0.9


class Exchange(msgspec.Struct, eq=False):
    """A call under way. `done` is called once, however it ends."""

    probe: Probe
    values: Values
    request: Request | None
    done: Callable[[Answer], object] | None
    due: float
    carrier: "Connection | asyncio.Task[None] | None" = None

    def finish(self, answer: Answer) -> None:
        if done := self.done:
            self.done = self.carrier = None
            done(answer)

    def cancel(self) -> None:
        if self.carrier:
            self.carrier.cancel()
        self.finish(Answer("abandoned"))

    def judge(self, status: int, reply: str) -> Answer:
        probe = self.probe
        if 200 <= status < 400 and probe.expect is None and not probe.outcomes:
            return Answer("ok", None, status, reply)
        return judge_http(probe, self.values, self.request, status, reply)


class Connection(asyncio.BufferedProtocol):
    """Between exchanges it waits in `idle`. One timer serves them all, and moves only when it has fired or is late."""

    _transport: asyncio.Transport

    def __init__(self, idle: "dict[Connection, None]", buffer: memoryview) -> None:
        """Connections may share a buffer, because each is done with it as soon as it is filled."""
        self._idle, self._buffer, self._reader = idle, buffer, ReplyReader()
        self._exchange: Exchange | None = None
        self._closes = self._had_grace = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self.due = math.inf  # The exchange's deadline, or when it has been idle too long.

    def send(self, wire: Wire, exchange: Exchange) -> None:
        self._exchange, exchange.carrier = exchange, self
        self._closes, self._had_grace = wire.closes, False
        self._reader.expect(wire.is_head)
        self.due = exchange.due
        if self.due < self._timer_due:
            self._set_timer()
        self._transport.write(wire.data)

    def cancel(self) -> None:
        """Close it, and tell no one."""
        self._exchange = None
        self._idle.pop(self, None)
        if self._timer:
            self._timer.cancel()
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        exchange, reader = self._exchange, self._reader
        if exchange is None:  # Such as a 408 before the server hangs up. It answers no call.
            self.cancel()
            return
        try:
            reader.feed(self._buffer[:nbytes])
            if not reader.is_complete:
                return
            answer = exchange.judge(reader.status, reader.take_text())
        except BadReply as error:
            self._end(Answer("failed", str(error)))
            return
        # A server may answer before it has read all of the request.
        if not reader.can_go_on or self._closes or self._transport.get_write_buffer_size():
            self._end(answer)
            return
        self._exchange = self._idle[self] = None
        self.due = monotonic() + _KEEP_ALIVE_S
        if self.due < self._timer_due:
            self._set_timer()
        exchange.finish(answer)

    def eof_received(self) -> None:
        exchange, reader = self._exchange, self._reader
        answer = Answer("unknown", "the connection broke: the server closed it")
        if exchange and reader.ends_with_connection:
            try:
                answer = exchange.judge(reader.status, reader.take_text())
            except BadReply as error:
                answer = Answer("failed", str(error))
        self._end(answer)

    def connection_lost(self, error: Exception | None) -> None:
        self._end(Answer("unknown", f"the connection broke: {error or 'the server closed it'}"))

    def _end(self, answer: Answer) -> None:
        exchange = self._exchange
        self.cancel()
        if exchange:
            exchange.finish(answer)

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self.due
        self._timer = asyncio.get_running_loop().call_at(self.due, self._look_at_time)

    def _look_at_time(self) -> None:
        now, exchange = monotonic(), self._exchange
        if now < self.due:
            self._set_timer()
        elif exchange is None:
            self.cancel()
        elif not self._had_grace and (more_s := grace_s(now - self.due, exchange.probe.timeout_s)):
            self.due, self._had_grace = now + more_s, True
            self._set_timer()
        else:
            self._end(no_answer(exchange.probe.timeout_s))
