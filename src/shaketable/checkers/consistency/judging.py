"""Checks a list of calls against a claim, and turns the result into findings, doubts and notes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.evidence import describe_evidence, thin_evidence
from shaketable.checkers.consistency.models import check_model
from shaketable.checkers.consistency.recorded import RecordedWorkload
from shaketable.checkers.consistency.results import MOST_EXAMPLES, Anomaly, Claim
from shaketable.checkers.consistency.summary import AnomalySummary, ConsistencySummary
from shaketable.checkers.consistency.words import claim_in_words
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.findings import FindingOrigin, anchor
from shaketable.reporting.harm import harm_of

_EXAMPLES_SHOWN = 3
_MORE_MARKS = 80


def judge_calls(calls: Sequence[ClientCall], claim: Claim, *, strict: bool) -> ConsistencySummary:
    """With `strict`, a pass needs as much evidence as a campaign should have gathered."""
    return with_fewer_times(_judge_with_all_times(calls, claim, strict=strict))


def _judge_with_all_times(calls: Sequence[ClientCall], claim: Claim, *, strict: bool) -> ConsistencySummary:
    result = check_model(calls, claim)
    summary = unjudged(calls, claim)
    summary.allowed, summary.doubts, summary.notes = result.allowed, result.doubts, result.notes
    (summary.doubts if strict else summary.notes).extend(result.excuses)
    add_anomalies(summary, result.anomalies)
    summary.counts |= result.counts
    for kind, times in result.more_times.items():
        summary.times.setdefault(kind, []).extend((time, time) for time in times)
    if not result.anomalies:
        summary.doubts += thin_evidence(calls, claim, strict=strict)
    elif strict and claim.model in ("register", "set", "queue") and not any(call.output for call in calls):
        summary.notes.append(
            f"No call on the {claim.model} ever returned a value. Check that the operations name the same place."
        )
    return summary


def with_fewer_times(summary: ConsistencySummary) -> ConsistencySummary:
    """A copy that keeps the times of the examples, and an even spread of the others."""
    times = {}
    for kind, spans in summary.times.items():
        more = sorted(spans[MOST_EXAMPLES:])
        times[kind] = spans[:MOST_EXAMPLES] + more[:: math.ceil(len(more) / _MORE_MARKS) or 1]
    return replace(summary, times=times)


def judge_workload(workload: RecordedWorkload) -> ConsistencySummary:
    """Judge the calls of one cycle of a campaign. The times in the result count from the start of that cycle.

    The result has the time of every anomaly, so pass it through `with_fewer_times` before it is stored.
    """
    start = workload.cycle_start
    calls = [replace(call, start=call.start - start, end=call.end - start) for call in workload.calls]
    if workload.gap:
        summary = unjudged(calls, workload.claim)
        summary.doubts.append(f"The {summary.model} could not be checked. {workload.gap}")
    else:
        summary = _judge_with_all_times(calls, workload.claim, strict=True)
    summary.doubts[:0] = dict.fromkeys(workload.doubts)
    summary.scenario, summary.cycle = workload.scenario, workload.cycle
    return summary


def unjudged(calls: Sequence[ClientCall], claim: Claim) -> ConsistencySummary:
    """A summary that only counts the calls."""
    outcomes = Counter(map(attrgetter("outcome"), calls))
    return ConsistencySummary(
        model=claim.model,
        claim=claim_in_words(claim),
        level=claim.level if claim.model == "list-append" else None,
        outcomes={outcome: outcomes[outcome] for outcome in ("ok", "fail", "info")},
        checked=describe_evidence(calls, claim),
    )


def add_anomalies(summary: ConsistencySummary, anomalies: Sequence[Anomaly]) -> None:
    for anomaly in anomalies:
        times = summary.times.setdefault(anomaly.kind, [])
        times.append(anomaly.span or (anomaly.at, anomaly.at))
        summary.counts[anomaly.kind] = len(times)
        if len(times) <= _EXAMPLES_SHOWN:
            summary.anomalies.append(AnomalySummary.of(anomaly))


def findings_of(summary: ConsistencySummary) -> Iterator[tuple[AnomalySummary, str]]:
    """The first example of each kind of anomaly, and the message of its finding."""
    for kind, count in summary.counts.items():
        example = next((each for each in summary.anomalies if each.kind == kind), None)
        if example:
            others = f" The history has at least {count:,} anomalies of this kind ({kind})." if count > 1 else ""
            yield example, example.message + others


def notes_of(summary: ConsistencySummary) -> list[str]:
    if not summary.allowed:
        return summary.notes
    seen = ", ".join(f"{count:,} {kind}" for kind, count in summary.allowed.items())
    return [*summary.notes, f"The history has anomalies that the claim ({summary.claim}) allows: {seen}."]


def origin_of(summary: ConsistencySummary, kind: str, explanation: str = "", place: str | None = None) -> FindingOrigin:
    """Anomalies of one kind in one model have the same cause, unless the run explains them differently."""
    return FindingOrigin(
        cause=(summary.model, explanation),
        place=place,
        evidence=anchor("anomaly", kind, summary.model, summary.scenario, summary.cycle),
        harm=harm_of([kind], otherwise="anomaly"),
        extent=summary.counts.get(kind, 0),
    )


def add_diagnostics(summary: ConsistencySummary, diagnostics: Diagnostics) -> None:
    """Add one finding for each kind of anomaly, and the doubts and notes."""
    for example, message in findings_of(summary):
        diagnostics.add("finding", example.kind, message, origin_of(summary, example.kind))
    for doubt in summary.doubts:
        diagnostics.add("doubt", "consistency", doubt)
    for note in notes_of(summary):
        diagnostics.add("note", "consistency", note)
