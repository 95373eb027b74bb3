"""What came of a call, and how a status and a reply become an outcome."""

import errno
from dataclasses import dataclass
from typing import Any

from shaketable.history.events import Result
from shaketable.system.actions import Expectation, Outcome, Probe
from shaketable.system.templates import Values
from shaketable.system.units import show_duration

_OUR_OWN_LIMITS = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EADDRNOTAVAIL}


@dataclass(frozen=True)
class Answer:
    outcome: Result
    detail: str | None = None
    status: int | None = None
    reply: Any = None
    # The call may have left its session's connection broken or still in use.
    spoils_session: bool = False

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"


def no_answer(timeout_s: float) -> Answer:
    return Answer("unknown", f"no answer in {show_duration(timeout_s)}", spoils_session=True)


def could_not_start(what: str, error: OSError, reason: str) -> Answer:
    """Running out of our own files or processes says nothing about the system."""
    return Answer("dropped" if error.errno in _OUR_OWN_LIMITS else "failed", f"{what}: {reason}")


def judge(probe: Probe, values: Values, *, usual: Outcome, status: int, reply: str, said: str) -> Answer:
    """`usual` is what the status means unless the probe says otherwise. `said` describes the reply."""
    expect = probe.expect if isinstance(probe.expect, Expectation) else None
    outcome = probe.outcomes.get(status, "ok" if expect and status in expect.statuses else usual)
    if outcome != "ok":
        return Answer(outcome, said, status, reply)
    if expect and (wanted := expect.mismatch(status, reply, values)):
        return Answer("failed", f"wrong answer: {wanted}; got {said}", status, reply)
    return Answer("ok", None, status, reply)
