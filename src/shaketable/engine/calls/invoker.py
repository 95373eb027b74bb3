"""Calls an operation, waits for its `until` condition, and records the call in the history."""

import asyncio
import resource
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import floor
from typing import Any

import msgspec

from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.description.operations import Operation
from shaketable.core.description.resources import Resource
from shaketable.core.failures import FORBIDDEN, Obstacle
from shaketable.core.history.events import Call
from shaketable.engine.calls.answers import Answer, explain, raised
from shaketable.engine.calls.caller import Caller
from shaketable.engine.calls.capture_supply import CallCaptures, CaptureSupply, NoCapture
from shaketable.engine.calls.clients import InFlight, LoopClient
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.calls.sessions import Session
from shaketable.engine.calls.user_session import UserSession
from shaketable.engine.errors import RunError
from shaketable.engine.recorder import Recorder

_FILES_KEPT_FOR_HEALING = 192
_OUT_OF_FILES = Answer("dropped", "the tester is out of open files (raise `ulimit -n`)")


class Attempt(msgspec.Struct):
    """One call of an operation. Its times are in seconds on the recorder's clock."""

    operation: Operation
    number: int
    due: float
    arguments: Mapping[str, Any]
    request: LoggedRequest | None = None
    # What to record in place of arguments that are too large.
    shown: Mapping[str, Any] | None = None
    # The load generator's own client.
    client: LoopClient | None = None
    # Whether the call was cancelled because its cycle could wait no longer.
    is_cut_off: bool = False
    # How long after `due` the tester began the call.
    lag_s: float = 0.0
    sent: float | None = None
    # When the first reply came, for an operation that has `until`.
    accepted: float | None = None
    ended: float | None = None


# Starts a call, or returns None if it had to be dropped.
Starter = Callable[[Attempt], InFlight | None]


class Invoker:
    """Makes and records the calls of operations. It drops a call rather than use the files that healing needs."""

    def __init__(self, caller: Caller, recorder: Recorder, operations: Mapping[str, Operation]) -> None:
        self._caller, self._recorder = caller, recorder
        self._supply = CaptureSupply(operations, caller.values, self._produce, self._note_extra_call)
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._spare_files = max(limit - _FILES_KEPT_FOR_HEALING, limit // 4)

    async def begin_cycle(self, operations: Iterable[Operation]) -> None:
        """Log in, and make the things whose ids the first calls of a workload will use. Raises RunError."""
        await self._caller.logins.begin_cycle()
        needy = [each for each in operations if each.needs]
        try:
            for user in self._caller.logins.shared:
                await self._supply.stock_up(needy, user)
        except NoCapture as missing:
            raise RunError(f"Before any load, {missing}") from None

    async def perform(self, attempt: Attempt, pool: SessionPool | None) -> bool:
        """Make the call and record it. Returns whether it was ok."""
        attempt.lag_s = round(self._recorder.now() - attempt.due, 6)
        files = attempt.operation.call_spec.action.open_files
        if files > self._spare_files:
            self.record(attempt, _OUT_OF_FILES)
            return False
        self._spare_files -= files
        try:
            answer = await (self._in_session(attempt, pool) if pool else self._call(attempt, None))
        except asyncio.CancelledError:
            self.record(attempt, cancelled_answer(attempt))
            raise
        finally:
            self._spare_files += files
        self.record(attempt, answer)
        return answer.ok

    def starter(
        self, operation: Operation, client: LoopClient, ended: Callable[[Attempt, bool | Exception], None]
    ) -> Starter | None:
        """A function that does the work of `perform` without a task, or None if the operation needs a task.

        This is the hot path of an HTTP load, so it uses callbacks and local names. `ended` gets whether a call was ok,
        or else an exception that recording it raised, since there is no task to raise that in.
        """
        if operation.until is not None or operation.passes_values:
            return None
        send, now = self._caller.sender(operation.call_spec, client), self._recorder.now
        if send is None:
            return None

        def start(attempt: Attempt) -> InFlight | None:
            sent = now()
            attempt.lag_s = _microseconds(sent - attempt.due)
            if self._spare_files < 1:
                self.record(attempt, _OUT_OF_FILES)
                return None
            self._spare_files -= 1
            attempt.sent = sent
            return send(attempt.arguments, attempt.request, partial(finish, attempt))

        def finish(attempt: Attempt, answer: Answer) -> None:
            self._spare_files += 1
            if answer.outcome == "abandoned":
                answer = msgspec.structs.replace(cancelled_answer(attempt), connection=answer.connection)
            try:
                self.record(attempt, answer)
            except Exception as defect:
                ended(attempt, defect)
            else:
                ended(attempt, answer.outcome == "ok")

        return start

    def record(self, attempt: Attempt, answer: Answer) -> None:
        recorder = self._recorder
        attempt.ended = ended = recorder.now()
        recorder.record(
            Call(
                t=ended,
                operation=attempt.operation.name,
                number=attempt.number,
                due=_microseconds(attempt.due),
                outcome=answer.outcome,
                lag_s=attempt.lag_s,
                sent=attempt.sent,
                accepted=attempt.accepted,
                status=answer.status,
                detail=answer.detail and recorder.detail(answer.detail),
                arguments=self._shown(attempt) if attempt.arguments or attempt.shown or attempt.request else None,
                connection=answer.connection,
                status_allowed=answer.status_allowed,
                location=answer.location and recorder.clipped(answer.location),
            )
        )

    def _shown(self, attempt: Attempt) -> dict[str, Any] | None:
        """The call's arguments as the history stores them."""
        arguments, plain = {**attempt.arguments, **(attempt.shown or {})}, self._recorder.plain
        if attempt.request and attempt.request.path:
            arguments["request"] = f"{attempt.request.method or ''} {attempt.request.path}".strip()
        return {name: plain(value) for name, value in arguments.items()} or None

    async def _in_session(self, attempt: Attempt, pool: SessionPool) -> Answer:
        session = await pool.take(attempt.operation.call_spec.timeout_s)
        if session is None:
            if pool.trouble:
                return Answer("failed", pool.trouble)
            return Answer("dropped", "no session was free (raise `sessions`)")
        answer = await self.call_in(session, attempt)
        pool.give_back(session, spoilt=answer.spoils_session)
        return answer

    async def call_in(self, session: Session | None, attempt: Attempt) -> Answer:
        """Make the call in this session and wait for its `until`, without recording it."""
        failure = await _look_up_resources(attempt, session) if session else None
        return failure or await self._call(attempt, session)

    async def _call(self, attempt: Attempt, session: Session | None, user: UserSession | None = None) -> Answer:
        operation, logins = attempt.operation, self._caller.logins
        user = user or (logins.next_for_load() if attempt.client else logins.of(session))
        if not operation.passes_values:
            return await self._call_and_wait(attempt, session, user, None)
        try:
            async with self._supply.lending(operation, user, is_timed=attempt.client is not None) as captures:
                used = {**self._caller.values, **captures.values, **attempt.arguments}
                answer = await self._call_and_wait(attempt, session, user, captures)
                if answer.ok:
                    captures.publish()
        except NoCapture as missing:
            return missing.answer
        return msgspec.structs.replace(answer, curl=answer.curl or partial(operation.call_spec.action.curl_line, used))

    async def _produce(self, operation: Operation, arguments: Mapping[str, Any], user: UserSession) -> Answer:
        return await self._call(Attempt(operation, 0, 0.0, arguments), None, user)

    def _note_extra_call(self, name: str, producer: str) -> None:
        self._recorder.note_once(
            "extra-calls",
            f"At times '{name}' had no captured value to use, so Shaketable first called '{producer}'. Such calls are "
            f"not in the history, and their time is part of the latency of '{name}'. Raise the rate of '{producer}'.",
        )

    async def _call_and_wait(
        self, attempt: Attempt, session: Session | None, user: UserSession, captures: CallCaptures | None
    ) -> Answer:
        operation = attempt.operation
        arguments = {**captures.values, **attempt.arguments} if captures else attempt.arguments
        attempt.sent = self._recorder.now()
        answer = await self._caller.call(
            operation.call_spec, arguments, session=session, request=attempt.request, client=attempt.client, user=user
        )
        if captures:
            answer = captures.take_from(answer)
            arguments = {**captures.values, **attempt.arguments}
        if not answer.ok or operation.until is None:
            return answer
        attempt.accepted = self._recorder.now()
        if operation.until.call_spec.action.takes_objects:
            done = await self._caller.wait(operation.until, session=session, extra=[answer.reply])
        else:
            done = await self._caller.wait(operation.until, {**arguments, "reply": answer.text.strip()}, user=user)
        if done.ok:
            return answer
        if done.cause == FORBIDDEN:
            return done
        detail = f"accepted, but {done.detail}"
        return Answer(
            "failed", detail, answer.status, spoils_session=done.spoils_session, cause=done.cause, curl=answer.curl
        )


def _microseconds(seconds: float) -> float:
    """The same as `round(seconds, 6)`, but several times faster, which matters because each call needs it twice."""
    return floor(seconds * 1e6 + 0.5) / 1e6


def cancelled_answer(attempt: Attempt) -> Answer:
    return Answer("unknown", "no answer by the end of the cycle") if attempt.is_cut_off else Answer("abandoned")


async def _look_up_resources(attempt: Attempt, session: Session) -> Answer | None:
    """Replace each Resource by its value in this session. Returns an answer only if a lookup failed."""
    for name, value in attempt.arguments.items():
        if isinstance(value, Resource):
            try:
                async with asyncio.timeout(attempt.operation.call_spec.timeout_s):
                    found, error = await session.worker.run(value.find, session.value)
            except TimeoutError as late:
                error = late
            if isinstance(error, Obstacle):
                return raised(error)
            if error:
                return Answer("failed", f"no value for '{name}': {explain(error)}", spoils_session=True)
            attempt.arguments = {**attempt.arguments, name: found}
    return None
