"""Describes the calls of a race, for a finding's sentence and for its picture."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from shaketable.core.description.values import show
from shaketable.core.units import in_a_list
from shaketable.methods.robustness.events import RacedCall
from shaketable.methods.robustness.race_model import Racer, RaceRuling

_LONGEST_VALUE = 40
_MOST_CLAUSES = 4
_MOST_DRAWN, _MOST_BYSTANDERS = 40, 6


class RaceWords:
    """Puts calls into words. A reply is shown only for the operations in `answering`, whose model predicts it."""

    def __init__(self, mask: Callable[[str], str], answering: Collection[str]) -> None:
        self._mask, self._answering = mask, answering

    def sentence(self, ruling: RaceRuling) -> str:
        """Say what the calls of the proof did, and which check then failed."""
        raced = self._clauses([each for each in ruling.proof if not each.is_afterwards])
        later = self._clauses([each for each in ruling.proof if each.is_afterwards])
        if ruling.failed_check:
            later = f"the check '{ruling.failed_check.check.name}' failed: {ruling.failed_check.answer.detail}"
        return f"{raced or 'the calls ended'}, and afterwards {later}" if later else raced

    def drawn(self, racers: Sequence[Racer], proof: Sequence[Racer]) -> list[RacedCall]:
        """List the calls of the proof. If it is one call, or only has later reads, add those that raced with it."""
        shown = list(proof[:_MOST_DRAWN])
        if sum(not each.is_afterwards for each in proof) < 2:
            others = [each for each in racers if not each.is_afterwards and all(each is not own for own in proof)]
            others.sort(key=lambda each: not any(each.span.overlaps(own.span) for own in proof))
            shown += others[:_MOST_BYSTANDERS]
        began = min((each.span.start for each in shown), default=0.0)
        return [
            RacedCall(
                session=each.lane + 1,
                start_s=round(each.span.start - began, 6),
                end_s=round(each.span.end - began, 6),
                call=self._call(each),
                outcome=each.span.answer.outcome if each.span.answer else "unknown",
                reply=self._reply(each),
                is_proof=any(each is own for own in proof),
            )
            for each in sorted(shown, key=lambda each: each.span.start)
        ]

    def _clauses(self, racers: Sequence[Racer]) -> str:
        counts = Counter(f"{self._call(each)} {self._reply(each)}" for each in racers)
        clauses = [text + {1: "", 2: " twice"}.get(count, f" {count} times") for text, count in counts.items()]
        if len(clauses) > _MOST_CLAUSES:
            clauses[_MOST_CLAUSES - 1 :] = [f"{sum(list(counts.values())[_MOST_CLAUSES - 1 :])} more calls were made"]
        return in_a_list(clauses)

    def _call(self, racer: Racer) -> str:
        arguments = ", ".join(f"{name}={self._value(value)}" for name, value in racer.span.arguments.items())
        return f"{racer.span.operation}({arguments})"

    def _reply(self, racer: Racer) -> str:
        answer = racer.span.answer
        if answer and answer.ok:
            return (
                f"returned {self._value(answer.value)}" if racer.span.operation in self._answering else "was accepted"
            )
        return "was refused" if answer and answer.outcome == "refused" else "got no clear answer"

    def _value(self, value: object) -> str:
        text = self._mask(show(value))  # Before it is cut, so that no part of a secret is left.
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
