"""Sends each request once, within the run's limits, and waits whenever the service asks for a pause."""

from __future__ import annotations

import asyncio
import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING, Literal

from shaketable.openapi.events import ApiRequested, Purpose
from shaketable.openapi.findings.service_log import LoggedError, ServiceLog
from shaketable.openapi.steps import ApiReply, ProofStep, Request, Unfilled
from shaketable.openapi.values.encoding import EncodedRequest, encode

if TYPE_CHECKING:
    from shaketable.engine.recorder import Recorder
    from shaketable.openapi.service import ApiService
    from shaketable.protocols.http.user import HttpReply

_MOST_PAUSES = 6
_LONGEST_PAUSE_S = 120.0
_NOT_IMPLEMENTED = 501


class LimitReached(Exception):
    """The run may send no more requests, except to clean up."""

    def __init__(self, because: Literal["requests", "duration", "steps", "findings"]) -> None:
        super().__init__(because)
        self.because = because


class Throttled(Exception):
    """The service keeps asking for pauses, or for a longer one than a run will wait."""


@dataclass(frozen=True)
class Draft:
    """A request that is ready to be sent, with what a finding would have to say about it."""

    request: Request
    # The earlier requests that its placeholders refer to, or that made its objects.
    needs: tuple[Sent, ...] = ()
    # The recent changes to its objects and their relatives, any of which a failure may depend on.
    histories: tuple[Sequence[Sent], ...] = ()
    label: str = "it gets a valid call"
    # The part of the request that holds an edge case, such as "body.title".
    tampered: str = ""
    delay_s: float = 0.0


@dataclass(eq=False)
class Sent:
    """A request and its reply. Without `encoded`, the request could not be put together, and nothing was sent."""

    step: ProofStep
    draft: Draft
    reply: ApiReply
    encoded: EncodedRequest | None = None
    never_arrived: bool = False
    logged: LoggedError | None = None
    # The calls of its race, which include itself.
    rivals: Sequence[Sent] = field(default=(), repr=False)
    # What removes the object that it made, or would have made.
    undo: Request | None = None

    @property
    def number(self) -> int:
        return self.step.number

    @property
    def request(self) -> Request:
        return self.step.request

    @property
    def is_failure(self) -> bool:
        """Whether the service gave an error of its own, or no reply."""
        if self.reply.status is None:
            return self.encoded is not None
        is_a_pause = self.reply.status == 503 and "retry-after" in self.reply.headers
        return self.reply.is_a("5xx") and self.reply.status != _NOT_IMPLEMENTED and not is_a_pause


def replies_of(sent: Iterable[Sent]) -> dict[int, ApiReply]:
    return {each.number: each.reply for each in sent}


class Sender:
    """Sends drafts, and collects in `failures` those that the service failed on.

    Without a recorder it serves a workload, whose engine records the calls, and which must never send one again.
    """

    def __init__(
        self,
        service: ApiService,
        recorder: Recorder | None = None,
        most_requests: int | None = None,
        duration_s: float | None = None,
    ) -> None:
        self._service, self._recorder = service, recorder
        self._log = ServiceLog(service.log) if service.log and recorder else None
        self._numbers = count(1)
        self._paused_until = 0.0
        self._ends_at = monotonic() + (duration_s or math.inf)
        self.most_requests = most_requests or math.inf
        self.count = 0
        self.successes: Counter[str] = Counter()
        # How many pages each top-level list has had. The last clean-up reads them all.
        self.pages_of: Counter[str] = Counter()
        self.took_s: dict[str, float] = {}  # How long each operation last took to succeed outside a race.
        self.failures: list[Sent] = []
        self.failure_count = 0
        # The last request that got any reply, and a read that needs no object and has succeeded.
        self.last_answered: Sent | None = None
        self.last_plain_read: Request | None = None
        self.waits_when_throttled = True

    def check_limits(self, requests: int = 1) -> None:
        """Raise LimitReached unless that many more requests leave enough for the clean-up."""
        journal = self._service.leftovers
        kept_back = 2 * (len(journal.objects) + requests) + 4 * (len(journal.lists) + 1) + 2 * self.pages_of.total()
        if self.count + requests + kept_back > self.most_requests:
            raise LimitReached("requests")
        if monotonic() > self._ends_at:
            raise LimitReached("duration")

    async def send(self, draft: Draft, purpose: Purpose) -> Sent:
        """Send a draft. A request that was throttled had no effect, so it is sent again after the pause."""
        step = ProofStep(next(self._numbers), draft.request, delay_s=draft.delay_s)
        for pauses in range(_MOST_PAUSES):
            if purpose != "clean-up":
                self.check_limits()
            await self._wait_for_pause()
            sent = await self._send_once(step, draft, purpose, pauses)
            if not self.is_paused or not self.waits_when_throttled:
                return sent
        raise Throttled(f"it answered HTTP {sent.reply.status} {_MOST_PAUSES} times in a row")

    async def send_together(self, drafts: Sequence[Draft], purpose: Purpose) -> list[Sent]:
        """Send the drafts as a race, each after its delay."""
        self.check_limits(len(drafts))
        await self._wait_for_pause()
        await self._service.users["first"].warm(len(drafts))
        race = next(self._numbers)
        steps = [ProofStep(next(self._numbers), each.request, race, each.delay_s) for each in drafts]
        rivals = await asyncio.gather(
            *(self._send_once(step, draft, purpose, 0) for step, draft in zip(steps, drafts, strict=True))
        )
        for each in rivals:
            each.rivals = rivals
        return rivals

    @property
    def is_paused(self) -> bool:
        return self._paused_until > monotonic()

    def curl(self, sent: Sent) -> str | None:
        if sent.encoded is None:
            return None
        parts = sent.encoded
        return self._service.users[sent.request.user].curl(parts.method, parts.target, parts.headers, parts.body)

    async def _wait_for_pause(self) -> None:
        pause_s = self._paused_until - monotonic()
        if pause_s <= 0 or not self.waits_when_throttled:
            return
        if pause_s > _LONGEST_PAUSE_S:
            raise Throttled(f"it asked for a pause of {pause_s:,.0f} s")
        await asyncio.sleep(pause_s)

    async def _send_once(self, step: ProofStep, draft: Draft, purpose: Purpose, pauses: int) -> Sent:
        try:
            encoded = encode(draft.request, replies_of(draft.needs))
        except (Unfilled, ValueError) as error:
            return Sent(step, draft, ApiReply(None, str(error)), never_arrived=True)
        if draft.delay_s:
            await asyncio.sleep(draft.delay_s)
        mark = self._log.mark() if self._log else 0
        start_s = monotonic()
        answer = await self._service.users[draft.request.user].send(
            encoded.method, encoded.target, encoded.headers, encoded.body, timeout_s=self._service.timeout_s
        )
        reply = _reply_of(answer, start_s)
        if answer.unsent:
            return Sent(step, draft, reply, never_arrived=True)
        sent = Sent(step, draft, reply, encoded, answer.never_arrived)
        if reply.status == 429 or (reply.status == 503 and answer.retry_after_s is not None):
            self._paused_until = monotonic() + max(answer.retry_after_s or 0.5 * 2**pauses, 0.05)
        self._record(sent, purpose)
        if sent.is_failure and self._log:
            sent.logged = await self._log.error_since(mark)
        return sent

    def _record(self, sent: Sent, purpose: Purpose) -> None:
        self.count += 1
        recorder, reply, operation = self._recorder, sent.reply, sent.request.operation
        self.successes[operation] += reply.ok
        self.failure_count += sent.is_failure
        if reply.ok and sent.step.race is None:
            self.took_s[operation] = reply.end_s - reply.start_s
        if reply.status is not None:
            self.last_answered = sent
        if reply.ok and sent.request.method == "GET" and not sent.request.path_values and not self.last_plain_read:
            self.last_plain_read = sent.request
        if recorder is None:
            return
        detail = None if reply.ok else recorder.detail(reply.text)
        took_s = round(reply.end_s - reply.start_s, 6)
        target = recorder.clipped(sent.encoded.target if sent.encoded else "")
        recorder.record(ApiRequested(recorder.now(), operation, purpose, reply.status, took_s, detail, target))
        if sent.is_failure and purpose != "confirm":
            self.failures.append(sent)


def _reply_of(answer: HttpReply, start_s: float) -> ApiReply:
    reply = ApiReply(answer.status, answer.failure or answer.text, answer.headers, None, start_s, monotonic())
    with suppress(ValueError, RecursionError):
        return replace(reply, json=json.loads(answer.text))
    return reply
