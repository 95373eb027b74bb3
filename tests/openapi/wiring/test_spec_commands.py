"""A spec on the command line, in the functions and under `openapi:`."""

import base64
import json
import os
import re
import sys
from pathlib import Path

import pytest
from openapi.wiring.notes import TOKEN
from support.bench import kinds

import shaketable as st
from shaketable.config.campaign import read_campaign
from shaketable.openapi.options import ApiOptions

HEADER = f"Authorization: Bearer {TOKEN}"
NOTES = Path(__file__).with_name("notes.py")


def holds(folder, secret):
    return [path.name for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def break_reads(notes):
    notes.refusal = lambda method, path: 500 if (method, path) == ("GET", "/v1/report") else None


@pytest.mark.parametrize(
    ("url", "base"),
    [("", "/v1"), ("/", "/v1"), ("/v1", "/v1"), ("/proxied/v1/", "/proxied/v1"), ("/.", "")],
)
def test_an_address_without_a_path_gets_the_base_path(notes, command, url, base):
    assert f"Requests go to {notes.url}{base}\n" in command("check", "api.json", "--url", notes.url + url)[1]
    assert notes.requests == []


def test_check_and_plan_send_nothing_but_the_fetch_of_the_spec(notes, command):
    status, printed = command("check", f"{notes.url}/spec.json", "--exclude", "/report")
    assert status == 0
    assert f"Requests go to {notes.url}/v1\n" in printed
    assert re.search(r"note: /notes/\{id\}.*create createNote.*Left out.*deleteAllNotes", printed, re.DOTALL)
    assert "getReport" not in printed
    status, printed = command("plan", f"{notes.url}/spec.json", "--include", "create*")
    assert status == 0
    assert "createNote\tinput" in printed
    assert {path for _, path, _ in notes.requests} == {"/spec.json"}


@pytest.mark.slow
def test_a_run_keeps_its_secret_and_can_be_reported_and_replayed(bench, notes, command, monkeypatch):
    before = dict(notes.notes)
    break_reads(notes)
    spec = ["--header", HEADER, "--header", "Accept: application/json", "--include", "get*", "--mode", "input"]
    status, printed = command("robustness", f"{notes.url}/spec.json", *spec, "--out", "first", "-v")
    assert status == 1
    assert notes.notes == before
    (started,) = bench.events("api-started", bench.folder / "first")
    stored = {"Authorization": "{{env.SHAKETABLE_HEADER_AUTHORIZATION}}", "Accept": "application/json"}
    assert started["headers"]["first"] == started["source"]["openapi"]["headers"] == stored
    assert started["headers"]["anonymous"] == {"Accept": "application/json"}

    summary = (bench.folder / "first" / "summary.json").read_text()
    (bench.folder / "first" / "summary.json").unlink()
    command("report", "first")
    assert (bench.folder / "first" / "summary.json").read_text() == summary

    with pytest.raises(st.InputError, match="SHAKETABLE_HEADER_AUTHORIZATION is not set"):
        command("replay", "first")
    status, replayed = command("replay", "first", "--header", HEADER, "--out", "second")
    assert status == 1
    assert TOKEN not in printed + replayed
    assert holds(bench.folder, TOKEN) == []


@pytest.mark.slow
def test_a_replay_reads_the_variable_and_passes_once_the_defect_is_gone(bench, notes, monkeypatch):
    break_reads(notes)
    monkeypatch.setenv("API_TOKEN", TOKEN)
    headers = {"Authorization": "Bearer {{env.API_TOKEN}}"}
    assert (
        bench.robustness("api.json", url=notes.url, headers=headers, include=["getReport", "listNotes"])["verdict"]
        == "fail"
    )
    notes.refusal = lambda _, path: 200 if path == "/v1/report" else None
    assert st.replay(bench.out, out="again")["verdict"] == "pass"


def test_the_password_of_an_address_is_sent_but_never_stored(bench, notes):
    pair = base64.b64encode(b"ada:p@ss-w0rd-77").decode()
    notes.authorization = f"Basic {pair}"
    url = notes.url.replace("//", "//ada:p%40ss-w0rd-77@")
    bench.walk(f"{url}/spec.json", steps=3)
    assert any(method == "POST" for method, _, _ in notes.requests)
    assert notes.requests[-1][2]["Authorization"] == notes.authorization
    assert "ss-w0rd-77" not in str(os.environ.values())
    assert holds(bench.folder, "ss-w0rd-77") == holds(bench.folder, pair) == []


@pytest.mark.parametrize(
    "keys", ["openapi: {spec: api.json, auth: {bearer: T}}", "{openapi: api.json, auth: {bearer: T}}"]
)
def test_the_first_user_has_the_auth_of_the_section_or_of_the_campaign(bench, notes, keys):
    assert bench.walk(bench.write(keys.replace("T}", f"{TOKEN}}}")), url=notes.url, steps=3)["findings"] == []
    assert notes.requests[0][2]["Authorization"] == notes.authorization
    stored = {"first": {"Authorization": "{{env.SHAKETABLE_HEADER_AUTHORIZATION}}"}, "anonymous": {}}
    assert bench.events("api-started")[0]["headers"] == stored
    assert holds(bench.out, TOKEN) == []


def test_options_override_a_campaign_and_a_setting_in_a_credential_is_a_secret(bench, notes):
    campaign = bench.write("""
        openapi:
          spec: api.json
          url: http://127.0.0.1:9
          headers: {authorization: "Bearer {{token}}", X-Team: "{{env.NOT_SET}}"}
          include: deleteNote
        """)
    given = {"url": notes.url, "headers": {"x-team": "blue-team"}, "include": ["listNotes"], "requests": 20}
    summary = bench.robustness(campaign, settings={"token": TOKEN}, log="gone.log", **given)
    assert "no-log" in kinds(summary["notes"])
    assert list(bench.events("api-started")[0]["operations"]) == ["listNotes"]
    assert notes.requests[0][2].items() >= {"Authorization": notes.authorization, "X-Team": "blue-team"}.items()
    assert len(notes.requests) <= 20
    assert holds(bench.folder, TOKEN) == []


@pytest.mark.slow
def test_a_campaign_starts_its_service_and_a_failed_start_is_a_doubt(bench, notes):
    text = f"""
        openapi: {{spec: api.json, url: "http://127.0.0.1:{{{{port.web}}}}", headers: {{{HEADER}}}, exclude: getReport}}
        services:
          web:
            start: [{sys.executable}, -S, {NOTES}, "{{{{port.web}}}}"]
            ready: {{tcp: "127.0.0.1:{{{{port.web}}}}"}}
        """
    assert bench.walk(bench.write(text), steps=30)["verdict"] == "pass"
    summary = bench.walk(bench.write(text.replace(str(NOTES), "missing.py")))
    assert summary["verdict"] == "inconclusive"
    assert "unhealthy before the first test" in summary["doubts"][0]["message"]


def test_init_writes_a_campaign_that_infers_the_same_and_holds_no_secret(bench, notes, command, monkeypatch):
    _, printed = command("init", "tests", "--from", "api.json", "--url", notes.url, "--header", HEADER)
    assert "export SHAKETABLE_HEADER_AUTHORIZATION" in printed
    assert holds(bench.folder, TOKEN) == []
    assert "create: createNote" in (bench.folder / "tests" / "campaign.yaml").read_text()
    inferred = json.loads(command("check", "api.json", "--json")[1])["openapi"]
    monkeypatch.setenv("SHAKETABLE_HEADER_AUTHORIZATION", notes.authorization)
    written = json.loads(command("check", "tests/campaign.yaml", "--json")[1])["openapi"]
    assert (written["tested"], written["bindings"]) == (inferred["tested"], inferred["bindings"])
    assert bench.walk("tests/campaign.yaml", steps=20, exclude="getReport")["verdict"] == "pass"


def test_a_walk_of_a_spec_refuses_faults_as_steps(bench, notes):
    text = "openapi: api.json\nservices: {web: OWNED}\nfaults: {type: crash, service: web, lasts: 1s}\n"
    with pytest.raises(st.InputError, match="`faults` under `walk:` does not apply"):
        bench.walk(bench.write(text + "walk: {faults: true}"), url=notes.url)


def test_a_name_alone_is_the_spec_and_an_operation_of_the_campaign_keeps_its_name(bench, notes):
    campaign = read_campaign(bench.write("{openapi: api.json, operations: {getNote: {run: ['true']}}}"), {})
    assert ApiOptions.of(campaign).api.title == "Notes"
    assert {name: str(campaign.system.operations[name].call_spec.action) for name in ("getNote", "createNote")} == {
        "getNote": "true",
        "createNote": "POST /notes",
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("robustness api.json", "address of the service is missing"),
        ("robustness api.json --url 127.0.0.1:9", "not an HTTP address"),
        ("robustness api.json --url URL?a=1", "cannot have a query"),
        ("robustness api.json --url URL --strength 2", "--strength does not apply"),
        ("robustness api.json --url URL --jobs 2", "--jobs does not apply"),
        ("robustness api.json --url URL --only getNot", "Did you mean 'getNote'"),
        ("robustness api.json --url URL --include nothing", "nothing"),
        ("robustness api.json --url URL --exclude *", "left to test"),
        ("robustness api.json --url URL --requests 0", "not a whole number from 1"),
        ("robustness api.json --url URL --header s3cret-alone", "not a name and a value"),
        ("robustness api.json --url URL --header A:s3cret-1 --second-header A:s3cret-1", "same credentials"),
        ("robustness api.json --url http://a:s3cret%00@127.0.0.1:9", "cannot hold"),
        ("walk api.json --url URL --offline", "--offline does not apply"),
        ("walk api.json --url URL --interactive", "--interactive does not apply"),
        ("walk api.json api.json", "together with another file"),
        ("stress api.json --url URL --input api_mix.rate=1/s..9/s --target p95:api_mix=1s --requests 9", "fixed rates"),
        ("run api.json", "needs a campaign"),
        ("search URL/spec.json", "needs a campaign"),
        ("graph api.json", "It is an OpenAPI spec"),
        ("robustness plain.yaml --url URL", "--url goes only with a spec"),
        ("robustness plain.yaml --duration 1s", "--duration goes only with a spec"),
        ("walk plain.yaml --requests 5", "--requests goes only with a spec"),
        ("walk plain.yaml --settle 0s", "--settle goes only with a spec"),
        ("stress plain.yaml --rate 5/s", "--rate goes only with a spec"),
        ("check practice --header A:s3cret-1", "--header goes only with a spec"),
        ("init --url URL", "--url goes only with a spec"),
        ("init --from plain.yaml", "not an OpenAPI or Swagger spec"),
    ],
)
def test_what_does_not_go_together_is_refused_before_any_request(bench, notes, command, words, message):
    bench.write("operations: {home: {run: ['true']}}", "plain.yaml")
    with pytest.raises(st.InputError, match=message) as refusal:
        command(*words.replace("URL", notes.url).split())
    assert "s3cret" not in str(refusal.value)
    assert notes.requests == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("spec: gone.json", "line 2: There is no file"),
        ("spec: 'http://127.0.0.1:{{port.web}}/spec.json'", "line 2: The spec is read before the run starts"),
        ('spec: api.json\n  headers: {A: "x\\ny"}', "line 3: The header A holds a line break"),
        ("spec: api.json\n  resources:\n    note: {read: getNot}", "line 4: .*getNote"),
        ("spec: api.json\n  exclude: [nothing]", "line 3: .*nothing"),
        ("spec: api.json\nworkload:\n  deleteAllNotes: {rate: 1/s}", "line 4: 'deleteAllNotes' is not called"),
    ],
)
def test_a_mistake_in_the_section_is_given_its_line(bench, notes, keys, message):
    with pytest.raises(st.InputError, match=message):
        read_campaign(bench.write(f"openapi:\n  {keys}\n"), {})
