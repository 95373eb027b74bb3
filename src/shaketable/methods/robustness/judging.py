"""Judges the answers of a case. Where the description does not say what is right, success and refusal both pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shaketable.core.description.operations import Operation
from shaketable.core.description.values import show
from shaketable.core.error_text import ErrorText
from shaketable.core.failures import ENDED_BADLY, OBSTACLE, STUCK
from shaketable.core.history.events import Result
from shaketable.engine.calls.answers import Answer
from shaketable.methods.robustness.case_sessions import Actor, Inconclusive, Infeasible
from shaketable.methods.robustness.events import Factors
from shaketable.methods.robustness.levels import PhaseLevel
from shaketable.methods.robustness.refusals import is_contention, refusal_of
from shaketable.methods.robustness.traffic import NEVER_DONE, Span
from shaketable.model.model import Prediction
from shaketable.model.replies import disagreement

_CAME_TO_NOTHING = (NEVER_DONE, ENDED_BADLY)
_MOST_BYSTANDERS = 10
_LONGEST_ARGUMENT = 60


@dataclass(frozen=True)
class CaseFailure:
    """How a case failed. `kind` is the kind of the finding, and `cause` tells failures of one kind apart."""

    kind: str
    # The operation that showed it, which under traffic may be another than the one that was tested.
    operation: str
    detail: str
    cause: str = ""
    is_cut_off: bool = False  # Its connection broke.
    error: ErrorText = field(default_factory=ErrorText)
    # For a call of the background traffic: the case that makes that call alone, and the seed of its names.
    alone: Factors | None = None
    names: int | None = None

    def is_same(self, other: "CaseFailure") -> bool:
        is_same_place = (self.kind, self.operation, self.cause) == (other.kind, other.operation, other.cause)
        return is_same_place and self.error.matches(other.error)


@dataclass(frozen=True)
class Tested:
    """The call under test, with its answer. A race has several answers."""

    case: Factors
    operation: Operation
    level: PhaseLevel
    effect: Prediction | None
    arguments: dict[str, Any]
    invalid: dict[str, Any]  # The arguments that must be refused.
    is_plain: bool  # No argument is exceptional, or happens to be at a limit.
    answers: list[Answer]

    def outcome(self) -> Result:
        """Return the call's outcome. Raises Infeasible or Inconclusive if there is nothing to judge."""
        answer = self.answers[0]
        if answer.unsent or (answer.outcome == "dropped" and answer.cause != OBSTACLE):
            raise (Infeasible if answer.unsent else Inconclusive)(answer.detail)
        # Hitting a quota counts as refusing an edge case. With valid values, it means that nothing was tested.
        if answer.cause == OBSTACLE and not (self.case.inputs or self._any_is_ok):
            raise Inconclusive(answer.detail)
        return "refused" if answer.cause == OBSTACLE else answer.outcome

    def failure(self) -> CaseFailure | None:
        name, effect, must_be_accepted = self.case.operation, self.effect, self._must_be_accepted
        if self._was_accepted and self.invalid:
            shown = (f"{key} is {_brief(value)} ({self.case.inputs[key]})" for key, value in self.invalid.items())
            return CaseFailure("invalid-accepted", name, ", ".join(shown))
        for answer in self.answers:
            # If the system may refuse a call, it may also accept it and never finish it.
            if _is_unclean(answer) and (must_be_accepted or answer.cause not in _CAME_TO_NOTHING):
                return failure_of(name, answer, self.arguments)
        if must_be_accepted and not self._any_is_ok and not self._is_fair_conflict:
            detail = self.answers[0].detail or ""
            return CaseFailure("valid-refused", name, detail, error=ErrorText.of(detail, self.arguments))
        if effect and effect.refusal and self._any_is_ok:
            return CaseFailure("invalid-accepted", name, "the model does not allow it in this state", "state")
        return None

    def follow_model(self, actor: Actor) -> CaseFailure | None:
        """Advance the actor's model, if it can predict the call, and return a failure if the reply is wrong."""
        if not (self._any_is_ok or self._was_accepted):
            return None
        answer = self.answers[0]
        if self.effect is None or not answer.ok or self.case.race:
            actor.is_modelled = False
            return None
        actor.follow(actor.result, answer, self.effect)
        wrong = disagreement(self.effect.expected, answer, actor.refs)
        return CaseFailure("wrong-answer", self.case.operation, f"it {wrong}") if wrong else None

    @property
    def _any_is_ok(self) -> bool:
        return any(each.ok for each in self.answers)

    @property
    def _is_fair_conflict(self) -> bool:
        """Whether an earlier call may have taken the name. Only a model can say that it is still free.

        In a race, the system may also turn all the parties away.
        """
        if self.case.race and all(map(is_contention, self.answers)):
            return True
        return refusal_of(self.answers[0]) == "conflict" and not (self.effect and self.operation.model)

    @property
    def _was_accepted(self) -> bool:
        return self.answers[0].ok or self.answers[0].cause in (*_CAME_TO_NOTHING, STUCK)

    @property
    def _must_be_accepted(self) -> bool:
        """Whether the system must accept the call."""
        level, operation = self.level, self.operation
        belongs = not self.case.state or (operation.phase is None and level.phase is not None and not level.abnormal)
        return self.is_plain and (not self.effect.refusal if self.effect and operation.model else belongs)


def failure_of(operation: str, answer: Answer, arguments: Mapping[str, Any]) -> CaseFailure:
    """Classify an answer that is neither a success nor a refusal."""
    detail = answer.detail or ""
    if answer.cause in (NEVER_DONE, STUCK):
        return CaseFailure("stuck", operation, detail)
    kind = "wrong-answer" if answer.is_wrong else "hung" if answer.is_late else "internal-error"
    # A wrong answer differs with the data, and a broken connection with the moment at which it broke.
    error = ErrorText.of(detail, arguments) if kind == "internal-error" and not is_cut_off(answer) else ErrorText()
    return CaseFailure(kind, operation, detail, str(answer.cause or answer.status or ""), is_cut_off(answer), error)


def is_cut_off(answer: Answer) -> bool:
    """Return whether the call's connection broke."""
    return answer.outcome == "unknown" and answer.cause is not None


def background_failures_in(spans: list[Span]) -> list[CaseFailure]:
    """List the distinct failures of the background traffic, each with the call that showed it."""
    found: list[CaseFailure] = []
    for span in spans:
        if span.answer and _is_unclean(span.answer) and len(found) < _MOST_BYSTANDERS:
            failure = failure_of(span.operation, span.answer, span.arguments)
            if not any(map(failure.is_same, found)):
                found.append(replace(failure, detail=_with_call(failure, span), alone=span.alone, names=span.names))
    return found


def _with_call(failure: CaseFailure, span: Span) -> str:
    if not span.arguments:
        return failure.detail
    arguments = ", ".join(f"{name}={_brief(value)}" for name, value in span.arguments.items())
    return f"{span.operation}({arguments}) gave {failure.detail}"


def _brief(value: Any) -> str:
    """Show a value, or leave it out if it is long. Cutting it could leave half of a secret unmasked."""
    text = show(value)
    return text if len(text) <= _LONGEST_ARGUMENT else "..."


def _is_unclean(answer: Answer) -> bool:
    return answer.outcome in ("failed", "unknown") and not answer.unsent and refusal_of(answer) != "throttled"
