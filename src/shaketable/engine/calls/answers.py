"""The result of a call, and the rules that turn a reply or an exception into an outcome."""

import errno
import reprlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec

from shaketable.core.description.actions import CallSpec, Expectation, Outcome
from shaketable.core.errors import Refused, Unknown
from shaketable.core.failures import FORBIDDEN, OBSTACLE, UNAVAILABLE, Failed, Forbidden, Obstacle, Unavailable
from shaketable.core.history.events import Result
from shaketable.core.templates import Values, as_text
from shaketable.core.units import show_duration

_OUR_OWN_LIMITS = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EADDRNOTAVAIL}
_NO_ANSWER = (Unknown, TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError)
REDIRECTS = (301, 302, 303, 307, 308)
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 100_000  # Long, so that a secret is masked before it is cut.


class Answer(msgspec.Struct, frozen=True):
    """The result of one call. `detail` tells the user why the call was not ok."""

    outcome: Result
    detail: str | None = None
    status: int | None = None
    reply: Any = None
    # The call may have left its session's connection broken or still in use.
    spoils_session: bool = False
    # A key that tells one kind of failure from another, such as the exception's type and where it was raised.
    cause: str | None = None
    # Set if the user's own test reported that it did not apply, or that it could not decide.
    excuse: Literal["skipped", "unresolved", "aborted"] | None = None
    # The tester could not put its arguments into a request or a command, so the system saw nothing.
    unsent: bool = False
    # No connection was made, or no program started, so the call certainly had no effect.
    never_arrived: bool = False
    # The call timed out.
    is_late: bool = False
    # The reply did not meet `expect`.
    is_wrong: bool = False
    # How long an HTTP 429 or 503 told the client to wait.
    retry_after_s: float | None = None
    connection: Literal["new", "kept"] | None = None
    # The campaign or a replayed log names this HTTP status as a good one.
    status_allowed: bool = False
    # The path that a redirect points to.
    location: str | None = None
    # The headers of an HTTP reply, with their names in lower case, if the call asked to keep them.
    headers: tuple[tuple[str, str], ...] = ()
    # Writes the call's request as a curl command, where the action and the arguments alone do not tell it.
    curl: Callable[[], str | None] | None = None

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def yes_or_no(self) -> bool | None:
        """The answer of a probe that asks a question. None if the system gave no answer, which says neither."""
        if self.ok:
            return True
        has_replied = self.status is not None or self.is_wrong
        if self.outcome == "refused" or (has_replied and self.outcome != "unknown"):
            return False
        return None

    @property
    def is_unexpected_redirect(self) -> bool:
        """Whether the call is `ok` only because a redirect counts as ok by default."""
        return self.status in REDIRECTS and self.outcome == "ok" and not self.status_allowed

    @property
    def value(self) -> Any:
        """The reply as a model and later calls see it. An HTTP body or a command's output is stripped."""
        return self.reply.strip() if self.status is not None and self.ok else self.reply

    @property
    def text(self) -> str:
        """The reply as `expect` and `{{reply}}` see it. A list or a mapping becomes JSON."""
        reply = self.reply
        if isinstance(reply, bytes):
            return reply.decode(errors="replace")
        return "" if reply is None else as_text(list(reply) if isinstance(reply, tuple) else reply)


class AnsweredError(Exception):
    """An exception that a Python operation lets out, and that already knows the call's answer."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.detail)
        self.answer = answer


def no_answer(timeout_s: float) -> Answer:
    return Answer("unknown", f"no answer in {show_duration(timeout_s)}", spoils_session=True, is_late=True)


def wrong_answer(reply: Any) -> Answer:
    return Answer("failed", f"wrong answer: {_short.repr(reply)}", cause="wrong answer", is_wrong=True)


def explain(error: BaseException) -> str:
    """Describe an exception in one line. A bare `assert` has no message, so its source line is used."""
    is_bare_assert = isinstance(error, AssertionError) and not error.args
    frames = traceback.extract_tb(error.__traceback__) if is_bare_assert else None
    if frames:
        return f"{frames[-1].line} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    if isinstance(error, Failed | Obstacle):
        return str(error)
    return traceback.format_exception_only(error)[0].strip()


def raised(error: BaseException) -> Answer:
    """The answer of a call in which the user's function, or a plug-in's client, raised this exception."""
    if isinstance(error, AnsweredError):
        return error.answer
    if isinstance(error, Forbidden):
        return Answer("dropped", str(error), cause=FORBIDDEN)
    if isinstance(error, Obstacle):
        return Answer("dropped", str(error), cause=OBSTACLE)
    if isinstance(error, Failed):
        return Answer("failed", str(error), cause=error.cause)
    if isinstance(error, Unavailable):
        return Answer("refused", str(error), spoils_session=error.reconnect, cause=UNAVAILABLE)
    if isinstance(error, Refused):
        return Answer("refused", str(error) or "refused")
    places = [(frame.f_code.co_name, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    outcome: Outcome = "unknown" if isinstance(error, _NO_ANSWER) else "failed"
    cause = f"{type(error).__name__} {places[-1:]}"
    return Answer(outcome, explain(error), spoils_session=not isinstance(error, AssertionError), cause=cause)


def could_not_start(what: str, error: OSError, reason: str) -> Answer:
    """The answer of a call that never began. It is `dropped` if the tester itself ran out of files or processes."""
    return Answer("dropped" if error.errno in _OUR_OWN_LIMITS else "failed", f"{what}: {reason}", never_arrived=True)


def judge(call_spec: CallSpec, values: Values, *, usual: Outcome, status: int, reply: str, summary: str) -> Answer:
    """Apply a call's `outcomes` and `expect`. `usual` is the default outcome, and `summary` describes the reply."""
    expect = call_spec.expect if isinstance(call_spec.expect, Expectation) else None
    outcome = call_spec.outcomes.get(status, "ok" if expect and status in expect.statuses else usual)
    if outcome != "ok":
        return Answer(outcome, summary, status, reply)
    wanted = expect.mismatch(status, reply, values) if expect else None
    if wanted:
        return Answer("failed", f"wrong answer: {wanted}; got {summary}", status, reply, is_wrong=True)
    return Answer("ok", None, status, reply)
