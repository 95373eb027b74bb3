"""`run`, `stress` and `search` take their workload from a spec."""

import sys
from pathlib import Path

import pytest
from openapi.wiring.notes import TOKEN
from support.bench import kinds, operation

import shaketable as st
from shaketable.openapi.live.patience import ReadLag

NOTES = Path(__file__).with_name("notes.py")
CRASHED = f"""
    openapi:
      spec: api.json
      url: "http://127.0.0.1:{{{{port.web}}}}"
      headers: {{Authorization: Bearer {TOKEN}}}
    services:
      web:
        start: [{sys.executable}, -S, {NOTES}, "{{{{port.web}}}}", FILE]
        ready: {{tcp: "127.0.0.1:{{{{port.web}}}}"}}
    """
CRASH = """
    faults: [{type: crash, service: web, at: [700ms], lasts: 200ms}]
    duration: 1s
    recover_within: 60s
    """


def attached(notes, workload):
    keys = f"spec: api.json, url: '{notes.url}', headers: {{Authorization: Bearer {TOKEN}}}"
    return f"{{openapi: {{{keys}}}, workload: {{{workload}}}, duration: 500ms}}"


@pytest.mark.slow
def test_a_service_that_keeps_its_data_survives_a_crash(bench, notes):
    summary = bench.run(CRASHED.replace("FILE", "notes.json") + CRASH, seed=1)
    assert summary["findings"] == []
    assert summary["scenarios"][0]["faults"][0]["took_hold"]
    assert operation(summary, "api_mix")["outcomes"]["ok"] > 5
    assert "getReport" in next(each["message"] for each in summary["notes"] if each["kind"] == "left-out")
    assert set(kinds(summary["doubts"])).isdisjoint({"unhealthy", "unread"})


@pytest.mark.slow
def test_a_service_that_forgets_fails(bench, notes):
    summary = bench.run(CRASHED.replace(", FILE", "") + CRASH.replace("60s", "1s"), seed=1)
    assert "lost" in kinds(summary["findings"])


@pytest.mark.slow
def test_a_search_sends_the_workload_and_stores_no_secret(bench, notes):
    search = "\n    faults: [{type: crash, service: web}]\n    search: {lasts: [200ms, 200ms], max_faults: 1}\n"
    campaign = bench.write(CRASHED.replace("FILE", "notes.json") + search)
    summary = st.search(campaign, trials=1, seed=1, out=bench.new_out())
    assert (summary["trials"], summary["findings"]) == (1, [])
    assert "{{env.SHAKETABLE_HEADER_AUTHORIZATION}}" in (bench.out / "history.jsonl").read_text()
    assert [path for path in bench.out.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()] == []


@pytest.mark.slow
def test_a_search_finds_the_crash_that_loses_data(bench, notes):
    search = "search: {lasts: [200ms, 200ms], max_faults: 1, warm_up: 200ms, recover_within: 30s}"
    search += "\n    workload: {createNote: {rate: 50/s}}"
    text = CRASHED.replace(", FILE", "") + f"faults: [{{type: crash, service: web}}]\n    {search}\n"
    summary = st.search(bench.write(text), trials=1, seed=1, out=bench.new_out())
    assert kinds(summary["findings"]) == ["lost"]
    assert "openapi" in (bench.out / "finding-1.yaml").read_text()


def test_a_workload_names_operations_and_leaves_the_service_as_it_was(bench, notes):
    before = dict(notes.notes)
    summary = bench.run(attached(notes, "getNote: {count: 5}, createNote: {count: 4}"))
    assert [operation(summary, name)["outcomes"]["ok"] for name in ("getNote", "createNote")] == [5, 4]
    assert summary["findings"] == []
    assert notes.notes == before
    assert not any("old-" in path for _, path, _ in notes.requests)


def test_after_a_loss_the_clean_up_spares_an_id_that_is_now_someone_elses(bench, notes, monkeypatch):
    monkeypatch.setattr(ReadLag, "pauses", lambda *_: iter(()))  # It would wait 5 s for the note to show.
    before, create, keys = dict(notes.notes), notes.create, []

    def create_and_forget(body):
        status, note = create(body)
        keys.append(note["id"])
        if len(keys) == 8:
            del notes.notes[keys[-2]]
            before[keys[-3]] = notes.notes[keys[-3]] = "A note of another client"
        return status, note

    notes.create = create_and_forget
    summary = bench.run(attached(notes, "createNote: {count: 10}"))
    assert kinds(summary["findings"]) == ["lost"]
    assert notes.notes == before


def test_a_named_operation_that_never_works_is_a_doubt(bench, notes):
    summary = bench.run(attached(notes, "getNote: {count: 5}, getReport: {count: 5}"))
    assert summary["verdict"] == "inconclusive"
    assert "No call of 'getReport' got a 2xx" in summary["doubts"][0]["message"]


@pytest.mark.slow
def test_stress_sends_the_mix_at_one_rate_and_reports_server_errors(bench, notes):
    def stress():
        headers = {"Authorization": notes.authorization}
        return bench.stress("api.json", url=notes.url, headers=headers, rate="100/s", requests=60)

    before, summary = dict(notes.notes), stress()
    assert summary["findings"] == []
    assert sum(event["event"] == "call" for event in bench.log(f"{bench.out.name}/history")) == 60
    assert notes.notes == before
    fails_from = len(notes.requests) + 30
    notes.refusal = lambda *request: (
        500 if request == ("GET", "/v1/notes") and len(notes.requests) > fails_from else None
    )
    assert stress()["verdict"] == "fail"
