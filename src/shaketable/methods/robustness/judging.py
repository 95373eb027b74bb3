"""Judges a case's answers. Where the description cannot say what is right, any clean answer will do."""

from dataclasses import dataclass
from typing import Any

from shaketable.history.events import Result
from shaketable.history.robustness import Factors
from shaketable.methods.robustness.levels import Level
from shaketable.methods.robustness.stage import Actor, Inconclusive, Infeasible
from shaketable.methods.robustness.traffic import NEVER_DONE, Span
from shaketable.planning.model import Effect
from shaketable.planning.replies import disagreement
from shaketable.planning.states import show
from shaketable.runner.answers import Answer
from shaketable.system.grounds import ENDED_BADLY, OBSTACLE, STUCK
from shaketable.system.operations import Operation

_CAME_TO_NOTHING = (NEVER_DONE, ENDED_BADLY)


@dataclass(frozen=True)
class Failure:
    kind: str
    # The operation that showed it, which under traffic may be another than the one that was tested.
    operation: str
    detail: str
    cause: str = ""
    is_cut_off: bool = False  # Its connection broke.

    @property
    def signature(self) -> tuple[str, str, str]:
        return self.kind, self.operation, self.cause


@dataclass(frozen=True)
class Tested:
    """A call that was made. It has several answers only in a race."""

    case: Factors
    operation: Operation
    level: Level
    effect: Effect | None
    invalid: dict[str, Any]  # The arguments that must be refused.
    is_plain: bool  # No argument is exceptional, or happens to be at a limit.
    answers: list[Answer]

    def outcome(self) -> Result:
        """Raises Infeasible or Inconclusive if there is nothing to judge."""
        answer = self.answers[0]
        if answer.unsent or (answer.outcome == "dropped" and answer.cause != OBSTACLE):
            raise (Infeasible if answer.unsent else Inconclusive)(answer.detail)
        # A quota is a fair answer to a wild value, and to a plain one it is no answer at all.
        if answer.cause == OBSTACLE and not (self.case.inputs or self._any_is_ok):
            raise Inconclusive(answer.detail)
        return "refused" if answer.cause == OBSTACLE else answer.outcome

    def failure(self) -> Failure | None:
        name, effect, is_due = self.case.operation, self.effect, self._is_due
        if self._was_accepted and self.invalid:
            shown = ", ".join(f"{key}={show(value)}" for key, value in self.invalid.items())
            return Failure("invalid-accepted", name, f"it took {shown}")
        for answer in self.answers:
            # A call that need not be taken may also be taken and then come to nothing.
            if _is_unclean(answer) and (is_due or answer.cause not in _CAME_TO_NOTHING):
                return failure_of(name, answer)
        if is_due and not self._any_is_ok:
            return Failure("valid-refused", name, self.answers[0].detail or "")
        if effect and effect.refusal and self._any_is_ok:
            return Failure("invalid-accepted", name, "the model says that it must be refused in this state", "state")
        return None

    def follow_model(self, actor: Actor) -> Failure | None:
        """Moves the actor's model on, if it can say what the call did."""
        if not (self._any_is_ok or self._was_accepted):
            return None
        answer = self.answers[0]
        if self.effect is None or not answer.ok or self.case.race:
            actor.is_modelled = False
            return None
        actor.follow(actor.result, answer, self.effect)
        wrong = disagreement(self.effect.expected, answer, actor.refs)
        return Failure("wrong-answer", self.case.operation, f"it {wrong}") if wrong else None

    @property
    def _any_is_ok(self) -> bool:
        return any(each.ok for each in self.answers)

    @property
    def _was_accepted(self) -> bool:
        return self.answers[0].ok or self.answers[0].cause in (*_CAME_TO_NOTHING, STUCK)

    @property
    def _is_due(self) -> bool:
        """Whether the system has to take it."""
        level, operation = self.level, self.operation
        belongs = not self.case.state or (operation.phase is None and level.phase is not None and not level.abnormal)
        return self.is_plain and (not self.effect.refusal if self.effect and operation.model else belongs)


def failure_of(operation: str, answer: Answer) -> Failure:
    detail = answer.detail or ""
    if answer.cause in (NEVER_DONE, STUCK):
        return Failure("stuck", operation, detail)
    kind = "wrong-answer" if answer.is_wrong else "hung" if answer.is_late else "internal-error"
    return Failure(kind, operation, detail, str(answer.cause or answer.status or ""), is_cut_off(answer))


def is_cut_off(answer: Answer) -> bool:
    return answer.outcome == "unknown" and answer.cause is not None


def bystanders(spans: list[Span]) -> Failure | None:
    """The first that the traffic showed."""
    return next(
        (failure_of(span.operation, span.answer) for span in spans if span.answer and _is_unclean(span.answer)), None
    )


def _is_unclean(answer: Answer) -> bool:
    return answer.outcome in ("failed", "unknown") and not answer.unsent
