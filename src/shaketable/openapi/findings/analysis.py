"""Turns the history of tests from a spec, or of their replay, into a summary."""

import shlex
from dataclasses import dataclass

from shaketable.core.history.folder import History
from shaketable.openapi.events import ApiFailed, ApiStarted
from shaketable.openapi.findings.evidence import add_doubts, never_succeeded
from shaketable.openapi.findings.index import ApiIndex, FailureGroup
from shaketable.openapi.findings.proofs import UnreadableProof, proof_from_text
from shaketable.openapi.findings.summary import ApiFinding, ApiSummary, LearnedFact, RacedRequest, UntestedOperation
from shaketable.openapi.findings.wording import failure_sentence, step_lines
from shaketable.openapi.steps import Proof
from shaketable.reporting.findings import FindingOrigin


@dataclass(frozen=True)
class ApiAnalysis:
    """The summary, and what else the scripts need from the history. `proofs` are by their finding's number."""

    summary: ApiSummary
    started: ApiStarted
    proofs: dict[int, Proof]


def proofs_of(history: History) -> list[ApiFailed]:
    """One failure for each finding, in the order of their numbers. It has no `proof` if the run ended too soon."""
    return [group.shown for group in ApiIndex(history).groups()]


def analyse_api(history: History) -> ApiAnalysis:
    index = ApiIndex(history)
    groups = dict(enumerate(index.groups(), start=1))
    proofs = {}
    for number, group in groups.items():
        try:
            if group.shown.proof:
                proofs[number] = proof_from_text(group.shown.proof)
        except UnreadableProof as error:
            index.diagnostics.add("note", "no-script", f"Finding {number} has no script. {error}")
    replay = f"shaketable replay {shlex.quote(str(history.path.parent))} --finding"
    # Each finding is already one cause, which causes.py has decided.
    index.diagnostics.add_own_findings(
        (_finding(number, group, proofs.get(number), f"{replay} {number}"), FindingOrigin())
        for number, group in groups.items()
    )
    add_doubts(index)
    started, ended = index.started, index.ended
    summary = ApiSummary(
        **index.diagnostics.head(index.header, index.elapsed_s, complete=index.run_ended and ended is not None),
        mode=started.mode,
        url=started.url,
        cases=index.cases,
        steps=index.cases if started.method == "walk" else None,
        requests=index.statuses.total(),
        requests_by_purpose=dict(index.purposes),
        operations={name: index.operations[name] for name in started.operations},
        never_succeeded=never_succeeded(index),
        left_out=[UntestedOperation(*each) for each in started.left_out.items()],
        learned=[LearnedFact(*each) for each in index.learned],
        races=index.races,
        ended_because=ended.because if ended else None,
        cases_left=ended.cases_left if ended else 0,
        replays=index.replays,
    )
    return ApiAnalysis(summary, started, proofs)


def _finding(number: int, group: FailureGroup, proof: Proof | None, replay: str) -> ApiFinding:
    shown = group.shown
    return ApiFinding(
        kind=shown.kind,
        message=failure_sentence(shown),
        number=number,
        operation=shown.operation,
        operations=list(dict.fromkeys([shown.operation, *(operation for operation, _ in group.cases)])),
        depends_on=shown.depends_on,
        labels=list(dict.fromkeys([shown.label, *(label for _, label in group.cases)])),
        cases=len(group.cases),
        attempts=shown.attempts,
        reproduced=shown.reproduced,
        site=shown.site,
        log=shown.log,
        steps=step_lines(proof) if proof else [],
        script=f"finding-{number}.py" if proof else None,
        replay=replay,
        curl=shown.curl,
        raced=[RacedRequest(*each) for each in shown.raced],
    )
