"""Records failures, and gives those that belong to one finding the same cause."""

from msgspec import structs

from shaketable.engine.runner import Runner
from shaketable.methods.robustness.attempt import CaseResult
from shaketable.methods.robustness.events import Explained, Factors
from shaketable.methods.robustness.judging import CaseFailure
from shaketable.methods.robustness.names import has_names
from shaketable.model.recording import encode


class Findings:
    """Records failures, and tells which of them are the same error."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._distinct: list[CaseFailure] = []
        self._recorded: list[tuple[CaseFailure, Explained]] = []

    def has(self, failure: CaseFailure) -> bool:
        return any(map(failure.is_same, self._distinct))

    def add(
        self, number: int, ran: CaseResult, attempts: int = 0, reproduced: int = 0, *, aside: bool = False
    ) -> Explained:
        """Record a failure. `aside` means that it was only seen during the case, and is not the case's own."""
        assert ran.failure
        case, failure, recorder = ran.case, ran.failure, self._runner.recorder
        operation = self._runner.campaign.system.operations[case.operation]
        action, curl = operation.call_spec.action, ran.curl
        if curl is None and ran.outcome and not case.idle:
            curl = action.curl_line({**self._runner.caller.values, **ran.arguments})
        event = Explained(
            recorder.now(),
            number,
            recorder.message(self._cause(failure, case)),
            case.depends_on,
            failure.kind,
            failure.operation,
            recorder.detail(failure.detail),
            case,
            {name: encode(value, recorder.clipped) for name, value in ran.arguments.items()},
            attempts,
            reproduced,
            curl and recorder.masked(curl),
            names=ran.names if has_names(operation) else None,
            aside=aside,
            raced=[
                structs.replace(each, call=recorder.masked(each.call), reply=recorder.masked(each.reply))
                for each in ran.raced
            ],
        )
        if case.is_plain and not failure.error.is_vague:
            self._absorb(failure, event)
        self._recorded.append((failure, event))
        recorder.record(event)
        return event

    def add_to(self, finding: Explained, number: int, failure: CaseFailure, *, aside: bool = False) -> None:
        """Record a failure as one more occurrence of a known finding."""
        event = structs.replace(finding, t=self._runner.recorder.now(), case=number, aside=aside)
        self._recorded.append((failure, event))
        self._runner.recorder.record(event)

    def _absorb(self, failure: CaseFailure, plain: Explained) -> None:
        """Merge earlier findings into this one, since valid values cause the same error as their edge cases did."""
        for earlier, event in list(self._recorded):
            if (
                event.depends_on == "input"
                and event.cause != plain.cause
                and not event.aside
                and failure.is_same(earlier)
            ):
                self.add_to(plain, event.case, earlier)

    def _cause(self, failure: CaseFailure, case: Factors) -> str:
        """Return the key by which failures are grouped into findings."""
        if not self.has(failure):
            self._distinct.append(failure)
        error = next(at for at, each in enumerate(self._distinct) if failure.is_same(each))
        # With the call left out, it does not matter which operation the case was about.
        is_about_the_way = case.idle and failure.operation == case.operation
        subject = failure.cause if is_about_the_way else f"{failure.operation} error {error}"
        needs = [case.depends_on, str(sorted(case.inputs)), case.fault, case.stress and "stress"]
        return " ".join(filter(None, [failure.kind, subject, *needs]))
