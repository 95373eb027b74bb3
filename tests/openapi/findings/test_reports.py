"""The verdict, the summary and the reports of tests from a spec follow from the history alone."""

import json
from xml.etree import ElementTree

import pytest

from shaketable.core.history.events import DiagnosticRecorded, Replayed, RunEnded, RunStarted, Source
from shaketable.core.history.folder import History, HistoryWriter
from shaketable.openapi.events import KINDS, ApiCase, ApiEnded, ApiFailed, ApiRequested, ApiStarted, ApiUnreached
from shaketable.openapi.findings.analysis import proofs_of
from shaketable.openapi.findings.progress import ApiProgress
from shaketable.openapi.findings.proofs import proof_to_text
from shaketable.openapi.findings.report import report
from shaketable.openapi.steps import HasStatus, Proof, ProofStep, Request
from shaketable.reporting.files import write_reports

STEPS = (
    ProofStep(4, Request("make", "POST", "/notes", encoding="json", body={"name": "x" * 5000})),
    ProofStep(9, Request("read", "GET", "/notes/{id}", {"id": "${reply:4:/id}"}, user="second")),
)
PROOF = proof_to_text(Proof(STEPS, (HasStatus((9,), "5xx"),), (), "token"))
CASE = ApiCase(1, "a", "input", "it is valid")
END = [ApiEnded(2, "done"), RunEnded(2)]


def sent(operation, status, times=1):
    return [ApiRequested(1, operation, "test", status, 0.01, None if status == 200 else "no way")] * times


def failed(cause, kind="internal-error", operation="a", label="body.name holds NUL", reproduced=2, **more):
    more = {"proof": PROOF, "attempts": 2, "detail": "HTTP 500"} | more
    return ApiFailed(1, cause, kind, operation, "input", label, reproduced=reproduced, **more)


SOUND = [*sent("a", 200), *sent("b", 200), CASE]


@pytest.fixture
def reported(tmp_path):
    def reported(events, operations="abc", method="robustness", left_out=()):
        routes = {name: f"GET /{name}" for name in operations}
        kind = "walk" if method == "walk" else "robustness"
        started = ApiStarted(0, Source([]), kind, "http://shop", routes, dict.fromkeys(left_out, "It is unsafe."))
        (tmp_path / "history.jsonl").write_text("")
        writer = HistoryWriter(tmp_path)
        for event in (RunStarted(0, 1, method, "shop", 1, "tag", "2030-01-01T00:00:00", "1", []), started, *events):
            writer.append(event)
        writer.close()
        result = report(History(tmp_path))
        write_reports(result, tmp_path)
        return json.loads((tmp_path / "summary.json").read_text()), result.text()

    return reported


def test_a_pass_says_what_was_reached_and_what_was_cut_off(reported):
    events = [*SOUND, *sent("c", 422), ApiUnreached(1, "b", "Not yet."), ApiEnded(2, "requests", 40), RunEnded(2)]
    summary, text = reported(events)
    assert text.endswith(
        "PASS: No finding in 1 case. 2 of 3 operations got a 2xx. "
        "The run stopped at the limit on requests, with 40 cases still to run."
    )
    assert summary["never_succeeded"] == [{"operation": "c", "why": "Its first request got HTTP 422: no way."}]
    assert (summary["requests"], summary["operations"]["c"]["statuses"]) == (3, {"422": 1})


def test_a_pass_says_so_if_only_reads_were_tested(reported):
    assert "only calls that read" in reported([*SOUND, *END], left_out=["wipe"])[1]
    assert "only calls that read" not in reported([*SOUND, *END])[1]


DOUBTS = [
    ("never-succeeded", "HTTP 404", [*sent("a", 404), CASE, *END]),
    ("never-succeeded", "HTTP 502", [*sent("a", 502), CASE, failed("x"), *END]),
    ("turned-away", "--header", [*SOUND, *sent("c", 401, 30), *END]),
    ("turned-away", "rate limit", [*SOUND, *sent("c", 429, 30), *END]),
    ("turned-away", "--url", [*sent("a", 302), CASE, *END]),
    ("few-reached", "2 of 3", [*sent("a", 200), CASE, *END]),
    ("no-cases", "No case", [*SOUND[:-1], *END]),
    ("incomplete", "ended before", [*SOUND, RunEnded(2)]),
    ("torn-history", "stops short", []),
    ("unhealthy", "It is ill", [*SOUND, DiagnosticRecorded(1, "doubt", "unhealthy", "It is ill."), *END]),
]


@pytest.mark.parametrize(("kind", "advice", "events"), DOUBTS, ids=[each[1] for each in DOUBTS])
def test_a_pass_needs_evidence(reported, kind, advice, events):
    summary, text = reported(events)
    assert (summary["verdict"], [each["kind"] for each in summary["doubts"]]) == ("inconclusive", [kind])
    assert advice in text


def test_findings_are_grouped_and_ranked(reported, tmp_path):
    failures = [
        failed("lax", "invalid-accepted"),
        failed("once", reproduced=0),
        failed("nul", proof=None),
        failed("nul", site="tag.go:2"),
        failed("nul", operation="b", label="query.q holds NUL", proof=None),
        failed("count", "corrupted", proof=None),
    ]
    summary, _ = reported([*SOUND, *failures, *END])
    assert [each.cause for each in proofs_of(History(tmp_path))] == ["count", "nul", "once", "lax"]
    assert sorted(each.name for each in tmp_path.glob("*.py")) == [f"finding-{number}.py" for number in (2, 3, 4)]
    nul = summary["findings"][1]
    assert nul["message"] == "`a` gives an internal error when body.name holds NUL: HTTP 500"
    assert (nul["number"], nul["operations"], nul["cases"], nul["site"]) == (2, ["a", "b"], 2, "tag.go:2")
    assert nul["steps"] == [
        'POST /notes {"name": "xxxxxxxxxxxxxxxxxxxx... (5,000 characters)"}',
        "[second user] GET /notes/<id from 1>",
    ]
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert [each[0].tag for each in cases] == ["failure", "failure", "failure", "skipped"]


def test_many_findings_stay_short_and_their_text_stays_text(reported, tmp_path):
    odd, names = "<script>\x1b[2J\ud800", [f"operation{number}" for number in range(467)]
    raced = [(odd, 1.0, 1.2, 500), (odd, 1.1, 1.3, None)]
    failures = [
        failed(str(at), KINDS[at % len(KINDS)], odd, odd, detail=odd * 99, site=odd, log=odd, curl=odd, raced=raced)
        for at in range(40)
    ]
    events = [*SOUND, *(ApiUnreached(1, name, name + odd) for name in names), *failures, *END]
    _, text = reported([*(DiagnosticRecorded(1, "note", "unconfirmed", name) for name in names), *events], names)
    page = (tmp_path / "report.html").read_text()
    assert len(text.splitlines()) <= 64
    assert "\x1b" not in text + page
    assert "<script" not in page
    assert page.count('id="finding-') == page.count("<svg") == 40
    progress = ApiProgress()
    lines = [line for event in History(tmp_path) for line in progress.take(event)]
    assert len(lines) == 10
    assert progress.status() == "Request 2, 0 of 467 operations reached, 40 findings: b"


def test_a_damaged_proof_costs_only_its_script(reported):
    summary, _ = reported([*SOUND, failed("x", proof="{"), *END])
    assert (summary["verdict"], summary["findings"][0]["script"]) == ("fail", None)
    assert [each["kind"] for each in summary["notes"]] == ["no-script"]


def test_a_walk_counts_steps_and_a_replay_its_repeats(reported):
    assert reported([*SOUND, *END], method="walk")[0]["steps"] == 1
    summary, text = reported([*sent("a", 422), Replayed(1, 7, 3, 0), *END], method="replay")
    assert summary["verdict"] == "pass"
    assert "Finding 7: reproduced 0 of 3." in text
    assert reported([*sent("a", 500), failed("x"), Replayed(1, 7, 3, 3), *END], method="replay")[0]["verdict"] == "fail"


def test_an_error_page_is_named_and_not_quoted(reported):
    detail = "HTTP 500: <!DOCTYPE html> <html><head><title>Oops &amp; sorry</title><style>"
    summary, _ = reported([*SOUND, failed("x", detail=detail), *END])
    assert summary["findings"][0]["message"].endswith('HTTP 500: an HTML page with the title "Oops & sorry"')
