"""Judges the requests that got a server error or no reply, and finds out whether the service still answers."""

import asyncio
from contextlib import suppress
from time import monotonic

from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner
from shaketable.openapi.findings.causes import cause_of
from shaketable.openapi.live.sender import Draft, Sent
from shaketable.openapi.live.trees import fields_of
from shaketable.openapi.live.wording import outcome
from shaketable.openapi.live.world import World
from shaketable.openapi.steps import HasStatus, Request
from shaketable.openapi.testing.triage import ApiTriage, SuspectedDefect

_BACK_WITHIN_S = 15.0
_BUSY_FOR_S = 10.0
_PAUSES_BETWEEN_LOOKS_S = (0.0, 0.1, 0.5)  # One lost connection, or one busy moment, is not a crash.
# A server may refuse a larger request by closing the connection.
_LARGEST_USUAL_BYTES = 8000
_GATEWAY_STATUSES = (502, 503, 504)


class ServiceDown(Exception):
    """The service no longer answers, so the run cannot go on."""


class ServerErrors:
    """Hands the sender's failures to the triage."""

    def __init__(self, runner: Runner, world: World, triage: ApiTriage) -> None:
        self._runner, self._world, self._triage = runner, world, triage
        self._checked: set[Sent] = set()
        self.has_restarted = False

    async def take_all(self) -> None:
        """Judge the failures so far. Raises ServiceDown."""
        await self.check_liveness()
        failures = self._world.sender.failures
        while failures:
            suspicion = self._suspicion(failures.pop(0))
            if suspicion:
                await self._triage.take(suspicion)
        self._checked.clear()

    def record_the_rest(self) -> None:
        """Record the failures that are still waiting, without another request."""
        failures = self._world.sender.failures
        for suspicion in filter(None, map(self._suspicion, failures)):
            self._triage.record_unrepeated(suspicion)
        failures.clear()

    async def check_liveness(self) -> None:
        """If a request got no proper reply, see whether the service went down. Raises ServiceDown."""
        failures = self._world.sender.failures
        silent = [each for each in failures if each.reply.status in (None, *_GATEWAY_STATUSES)]
        silent = [each for each in silent if each not in self._checked]
        self._checked.update(silent)
        if not silent or await self._answers():
            return
        is_only_busy = all(each.reply.status == 503 for each in silent)
        if is_only_busy and await self._answers_within(_BUSY_FOR_S):
            return
        del failures[failures.index(silent[0]) :]
        last = self._world.sender.last_answered
        if last is None:
            raise ServiceDown(f"The service never answered: {outcome(silent[0])}")
        self._triage.record_unrepeated(self._went_down(silent[0], last))
        await self._wait_until_back()
        self.has_restarted = True

    def _went_down(self, first: Sent, last_answered: Sent) -> SuspectedDefect:
        """A request that never arrived cannot be the cause, so then the one before it is blamed."""
        culprit = last_answered if first.never_arrived else first
        statuses = "none" if first.reply.status is None else "5xx"
        cause = f"down after {culprit.request.operation} {culprit.draft.tampered}"
        symptoms = [HasStatus((first.number,), statuses)]
        return SuspectedDefect("down", cause, culprit.draft.label, outcome(first), [culprit, first], symptoms, culprit)

    async def _wait_until_back(self) -> None:
        with suppress(RunError):
            await self._runner.services.revive_dead()
        if not await self._answers_within(_BACK_WITHIN_S):
            raise ServiceDown("The service went down and did not come back, so the other cases did not run.")

    async def _answers_within(self, limit_s: float) -> bool:
        ends_at = monotonic() + limit_s
        while not await self._answers():
            if monotonic() > ends_at:
                return False
        return True

    async def _answers(self) -> bool:
        """Whether a read gets any reply from the service itself."""
        sender = self._world.sender
        request = sender.last_plain_read or Request("(liveness)", "GET", "/")
        for pause_s in _PAUSES_BETWEEN_LOOKS_S:
            await asyncio.sleep(pause_s)
            if (await sender.send(Draft(request), "confirm")).reply.status not in (None, *_GATEWAY_STATUSES):
                return True
        return False

    def _suspicion(self, sent: Sent) -> SuspectedDefect | None:
        reply, request, encoded = sent.reply, sent.request, sent.encoded
        kind = "internal-error"
        if reply.status is None:
            size = len(encoded.target) + len(repr(encoded.headers)) + len(encoded.body or b"") if encoded else 0
            if sent.never_arrived or size > _LARGEST_USUAL_BYTES:
                return None
            if reply.end_s - reply.start_s >= 0.95 * self._world.service.timeout_s:
                kind = "hung"
        texts = [
            str(value) for part in (request.path_values, request.query, request.body) for _, value in fields_of(part)
        ]
        part = sent.draft.tampered or ("in a race" if sent.rivals else "")
        cause = cause_of(kind, request.operation, part, reply, texts, sent.logged)
        return SuspectedDefect(
            kind,
            cause,
            sent.draft.label,
            outcome(sent),
            [sent],
            [HasStatus(tuple(each.number for each in sent.rivals or [sent]), "5xx" if reply.status else "none")],
            sent,
            is_certain=reply.status not in (None, *_GATEWAY_STATUSES),
            likeness=_likeness(kind, sent, part) if cause == f"{kind} of {request.operation} {part}".strip() else "",
        )


def _likeness(kind: str, sent: Sent, part: str) -> str:
    """If the reply and the log say nothing, the same test of another operation is the best sign of one cause."""
    if sent.reply.status == 503:
        return "the service is unavailable"
    return f"{kind} when {sent.draft.label}" if part.startswith(("body", "query", "content", "in a race")) else ""
