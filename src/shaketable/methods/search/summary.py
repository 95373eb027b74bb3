"""The summary of a search."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from shaketable.core.history.events import RunStarted
from shaketable.core.units import plural
from shaketable.methods.search.events import HARMLESS_DOUBTS, OperationOutage, TrackedFinding, TrialEnded
from shaketable.methods.search.files import finding_file
from shaketable.methods.search.findings import fault_names, has_cause
from shaketable.methods.search.record import SearchRecord
from shaketable.methods.search.schedules.coverage import ScheduleCoverage, coverage
from shaketable.methods.search.schedules.space import (
    Role,
    Schedule,
    ScheduledFault,
    SearchSpace,
    in_order,
    may_find_no_victim,
)
from shaketable.methods.search.words import schedule_in_words
from shaketable.reporting.findings import FindingOrigin
from shaketable.reporting.harm import HarmClass, harm_of
from shaketable.reporting.summary import NumberedFinding, Summary

# A fault can miss because the one before it left no host with its role, but not time after time.
_MOST_EXCUSED_MISSES = 2


class FaultInSchedule(msgspec.Struct, frozen=True):
    """One fault of a schedule. `at_s` counts from the first fault."""

    name: str
    pick: Role | None
    at_s: float
    lasts_s: float


class SearchFinding(NumberedFinding, frozen=True):
    """A finding of a search. `message` covers all the `kinds` that its schedule showed, and `kind` is the first."""

    trial: int
    faults: list[FaultInSchedule]
    reproduced: int
    attempts: int
    kinds: list[str]
    # False if the search ended, or the finding had used its share of the time, before the shrinking was done.
    shrunk: bool
    # Its campaign, and the run folder of a trial that showed it. Both are relative to the search's folder.
    campaign: str
    evidence: str
    # The other trials that failed in this way.
    also_in: list[int]

    def brief(self) -> str:
        schedule = tuple(ScheduledFault(each.name, each.pick, each.at_s, each.lasts_s) for each in self.faults)
        return f"{', '.join(self.kinds)}, under: {schedule_in_words(schedule)}."


class LongestOutage(msgspec.Struct):
    """The longest time that an operation was down in any trial. If it is `open`, its end was not seen."""

    operation: str
    downtime_s: float
    open: bool
    trial: int
    faults: list[FaultInSchedule]
    evidence: str


class SearchSummary(Summary):
    """The whole of a search's summary.json."""

    # The trials that explored. The first one, which has no fault, and those that shrank a schedule are not among them.
    trials: int
    passed_trials: int
    failed_trials: int
    inconclusive_trials: int
    shrinking_trials: int
    longest_outage: LongestOutage | None
    coverage: ScheduleCoverage


def summarise(header: RunStarted, record: SearchRecord) -> SearchSummary:
    diagnostics, explored = record.diagnostics, record.explored
    outcomes = Counter(trial.result.outcome for trial in explored)
    space = record.plan.space if record.plan else SearchSpace(())
    tried = coverage(space, [_as_injected(trial) for trial in explored])
    _doubt_the_system(record)
    _doubt_the_evidence(record, tried)
    # The search has already merged the failures that it takes for one cause.
    findings = [_finding(finding, record) for finding in record.findings.values()]
    diagnostics.add_own_findings([(each, FindingOrigin(harm=_harm(each))) for each in findings], first=False)
    diagnostics.account_for_ending(ended=record.has_ended, complete=record.is_complete, what="its trials were done")
    return SearchSummary(
        **diagnostics.head(header, record.elapsed_s, complete=record.has_ended and record.is_complete),
        trials=len(explored),
        passed_trials=outcomes["pass"],
        failed_trials=outcomes["fail"],
        inconclusive_trials=outcomes["inconclusive"],
        shrinking_trials=sum(trial.is_shrinking for trial in record.trials),
        longest_outage=_longest_outage(record.trials),
        coverage=tried,
    )


def _harm(finding: SearchFinding) -> HarmClass:
    # Only the consistency checks bring kinds of their own into a trial.
    return harm_of(finding.kinds, otherwise="anomaly")


def _as_injected(trial: TrialEnded) -> Schedule:
    """The faults that took effect, at the times at which they did. One that missed was not tried."""
    steps = []
    for step, how in zip(trial.schedule, trial.result.injected, strict=False):
        if how.took_effect and how.start_s is not None:
            lasts_s = step.lasts_s if how.end_s is None else how.end_s - how.start_s
            steps.append(ScheduledFault(step.fault, step.role, how.start_s, lasts_s))
    return in_order(steps)


def _doubt_the_system(record: SearchRecord) -> None:
    """Repeat the first doubt of each kind that may be a sign of damage. Trials that passed do not make up for it."""
    messages: dict[str, str] = {}
    for trial in record.explored:
        for doubt in trial.result.doubts if trial.result.outcome == "inconclusive" else ():
            where = f"Trial {trial.number} ({schedule_in_words(trial.schedule)}) may have damaged the system"
            messages.setdefault(doubt.kind, f"{where}: {doubt.message} See {trial.folder}.")
    for kind, message in messages.items():
        if kind not in HARMLESS_DOUBTS:
            record.diagnostics.add("doubt", kind, message)


def _doubt_the_evidence(record: SearchRecord, tried: ScheduleCoverage) -> None:
    diagnostics, explored = record.diagnostics, record.explored
    doubtful = [trial for trial in explored if trial.result.outcome == "inconclusive"]
    reasons = Counter(kind for trial in doubtful for kind in {doubt.kind for doubt in trial.result.doubts})
    why = ", ".join(f"{kind} in {count}" for kind, count in reasons.most_common())
    example = next((f" For example: {doubt.message}" for trial in doubtful for doubt in trial.result.doubts), "")
    message = f"{len(doubtful)} of {plural(len(explored), 'trial')} did not show enough to pass ({why}).{example}"
    if 2 * len(doubtful) > len(explored):
        diagnostics.add("doubt", "no-evidence", message)
    elif doubtful:
        diagnostics.add("note", "doubtful-trials", message)
    elif not explored and record.is_complete:
        remedy = "Raise --duration, or lower the longest of `search.lasts`."
        diagnostics.add("doubt", "no-evidence", f"The time was up before any trial with faults had ended. {remedy}")
    if 2 * len(doubtful) <= len(explored):
        judged = [trial for trial in explored if trial.result.outcome != "inconclusive"]
        shown = {name for trial in judged for name in fault_names(_as_injected(trial))}
        # One inconclusive trial may be bad luck, but several point at the fault.
        for name in (name for name, count in tried.faults.items() if count > 1 and name not in shown):
            diagnostics.add("doubt", "no-evidence", f"Every trial with the fault '{name}' was inconclusive.")
    _doubt_the_faults(record, tried)


def _doubt_the_faults(record: SearchRecord, tried: ScheduleCoverage) -> None:
    """Report the faults that took effect in no trial."""
    diagnostics, explored = record.diagnostics, record.explored
    certain = {
        step.fault
        for trial in explored
        for index, step in enumerate(trial.schedule)
        if not may_find_no_victim(trial.schedule, index)
    }
    scheduled = Counter(name for trial in explored for name in fault_names(trial.schedule))
    untried = []
    for name in (name for name, count in tried.faults.items() if not count and explored):
        if name in certain or scheduled[name] > _MOST_EXCUSED_MISSES:
            diagnostics.add("doubt", "fault-missed", f"The fault '{name}' took effect in no trial.")
        else:
            untried.append(name)
    if untried:
        diagnostics.add("note", "not-tried", f"These faults were not tried: {', '.join(untried)}.")


def _finding(finding: TrackedFinding, record: SearchRecord) -> SearchFinding:
    cause = finding.symptoms[0].cause
    alike = [each for each in record.findings.values() if has_cause(each.symptoms, cause)]

    def belongs_here(trial: TrialEnded) -> bool:
        names = fault_names(trial.schedule)
        return finding is next((each for each in alike if fault_names(each.schedule) <= names), alike[0])

    others = [
        each for each in record.explored if each.number != finding.trial and has_cause(each.result.symptoms, cause)
    ]
    return SearchFinding(
        finding.symptoms[0].kind,
        "\n".join(symptom.message for symptom in finding.symptoms),
        number=finding.number,
        trial=finding.trial,
        faults=_faults(finding.schedule),
        reproduced=finding.reproduced,
        attempts=finding.attempts,
        kinds=list(dict.fromkeys(symptom.kind for symptom in finding.symptoms)),
        shrunk=finding.shrinking == "done",
        campaign=finding_file(finding),
        evidence=finding.evidence,
        also_in=[trial.number or 0 for trial in others if belongs_here(trial)],
    )


def _faults(schedule: Schedule) -> list[FaultInSchedule]:
    return [FaultInSchedule(step.fault, step.role, step.at_s, step.lasts_s) for step in schedule]


def _longest_outage(trials: Sequence[TrialEnded]) -> LongestOutage | None:
    found: list[tuple[OperationOutage, TrialEnded]] = [
        (trial.result.outages[0], trial) for trial in trials if trial.number is not None and trial.result.outages
    ]
    if not found:
        return None
    outage, trial = max(found, key=lambda pair: pair[0].downtime_s)
    faults = _faults(trial.schedule)
    return LongestOutage(outage.operation, outage.downtime_s, outage.open, trial.number or 0, faults, trial.folder)
