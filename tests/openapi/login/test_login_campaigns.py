"""Campaigns log in, renew their logins and pass ids on, against a Flask service."""

import sys

import pytest
from support.bench import kinds, operation
from support.notes_service import API_KEY, PASSWORD, NotesService

import shaketable as st
from shaketable.config.campaign import read_campaign

LOGIN = """
session:
  - {http: {url: "BASE/login", json: {password: "{{env.PHRASE}}"}}, capture: {token: reply.token}}
auth: {bearer: "{{token}}"}
"""
LISTING = """
operations: {home: {http: "BASE/notes"}}
workload: {home: {count: 20}}
duration: 400ms
"""
NOTES = """
operations:
  create:
    http: {url: "BASE/notes", json: {title: "{{title}}"}}
    params: {title: {text: [1, 20]}}
    capture: {id: reply.id}
  read: {http: "BASE/notes/{{id}}"}
  delete: {http: {url: "BASE/notes/{{id}}", method: DELETE}}
"""
NOTES_LOAD = "workload: {create: {count: 10}, read: {count: 30}, delete: {count: 20}}\nduration: 500ms\n"


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("PHRASE", PASSWORD)
    service = NotesService()
    yield service
    service.close()


def campaign(bench, service, text):
    return bench.write(text.replace("BASE", service.url))


def run(bench, service, text, **options):
    return st.run(campaign(bench, service, text), out=bench.new_out(), **options)


def outcomes(summary, name="home"):
    return {outcome: count for outcome, count in operation(summary, name)["outcomes"].items() if count}


def all_that_was_written(bench):
    return "".join(path.read_text(errors="replace") for path in bench.out.rglob("*") if path.is_file())


def test_a_load_shares_one_login_and_renews_it_after_a_401(bench, service):
    service.uses_of_a_token = 15
    summary = run(bench, service, LOGIN + LISTING + 'checks: {before_and_after: {http: "BASE/notes"}}')
    assert outcomes(summary) == {"ok": 20}
    assert service.statuses["listing", 200] == 22
    assert service.statuses["login", 200] == 2
    assert "logged-in-again" in kinds(summary["notes"])


def test_a_renewal_keeps_what_a_later_step_made(bench, service):
    service.uses_of_a_token = 5
    step = '  - {http: {url: "BASE/notes", json: {title: mine}}, capture: {id: reply.id}}\nauth:'
    summary = run(
        bench, service, LOGIN.replace("auth:", step) + LISTING.replace("notes", "notes/{{id}}").replace("20", "6")
    )
    assert outcomes(summary) == {"ok": 6}
    assert (service.statuses["login", 200], service.statuses["create", 201]) == (2, 1)


def test_a_service_that_rejects_every_token_is_down_and_no_token_is_shown(bench, service):
    service.rejects_all = True
    summary = run(bench, service, LOGIN + LISTING)
    assert summary["verdict"] != "pass"
    assert outcomes(summary) == {"refused": 20}
    assert service.statuses["login", 200] < 10
    written = all_that_was_written(bench)
    assert "not accepted: Bearer ***" in written
    assert [token for token in service.issued if token in written] == []


def test_a_failed_login_stops_the_run_with_a_clear_message(bench, service):
    summary = run(bench, service, LOGIN.replace("{{env.PHRASE}}", "n0t-the-one") + LISTING)
    assert summary["verdict"] == "inconclusive"
    message = f"The login failed at step 1 of `session` (POST {service.url}/login): HTTP 403: wrong password ***"
    assert message in summary["doubts"][0]["message"]
    assert [path for _, path, _ in service.requests] == ["/login?"]


def test_a_form_login_keeps_cookies_only_for_their_path_and_port(bench, service):
    other = NotesService()
    try:
        summary = run(
            bench,
            service,
            f"""
            session:
              - {{http: "BASE/form", capture: {{csrf: {{matches: 'value="(.*)"'}}}}}}
              - {{http: {{url: "BASE/form", form: {{csrf: "{{{{csrf}}}}", password: "{{{{env.PHRASE}}}}"}}}}}}
            operations:
              home: {{http: "BASE/notes"}}
              stranger: {{http: {{url: "BASE/notes", auth: none}}, expect: {{status: 401}}}}
              other: {{http: "{other.url}/open"}}
            workload: {{home: {{count: 3}}, stranger: {{count: 3}}, other: {{count: 3}}}}
            duration: 100ms
            """,
        )
    finally:
        other.close()
    assert [outcomes(summary, name) for name in ("home", "stranger", "other")] == [{"ok": 3}] * 3
    assert {headers.get("Cookie") for *_, headers in service.requests} == {None, f"sid={service.issued[0]}"}
    assert {headers.get("Cookie") for *_, headers in other.requests} == {None}


def test_each_kind_of_auth_gets_in_and_stays_with_its_origin(bench, service):
    oauth = '{token_url: "BASE/oauth", client_id: me, client_secret: "{{env.PHRASE}}"'
    ways = {
        "header": f"{{api_key: {{header: X-Key, value: '{API_KEY}'}}}}",
        "query": f"{{api_key: {{query: key, value: '{API_KEY}'}}}}",
        "cookie": f"{{api_key: {{cookie: key, value: '{API_KEY}'}}}}",
        "client": f"{{oauth2: {oauth}}}}}",
        "in_body": f"{{oauth2: {oauth}, credentials_in: body}}}}",
    }
    other = NotesService()
    text = 'auth: {basic: {user: alice, password: "{{env.PHRASE}}"}, origins: [BASE]}\noperations:\n'
    text += f'  home: {{http: "BASE/notes"}}\n  other: {{http: "{other.url}/open"}}\n'
    text += "".join(f'  {name}: {{http: {{url: "BASE/notes?a=1", auth: {way}}}}}\n' for name, way in ways.items())
    names = ["home", "other", *ways]
    text += f"workload: {{{', '.join(f'{name}: {{count: 2}}' for name in names)}}}\nduration: 100ms\n"
    try:
        summary = run(bench, service, text)
    finally:
        other.close()
    assert [outcomes(summary, name) for name in names] == [{"ok": 2}] * len(names)
    assert service.statuses["oauth", 200] == 2
    assert [headers.get("Authorization") for *_, headers in other.requests] == [None, None]


def test_a_load_never_uses_an_id_that_it_has_deleted(bench, service):
    summary = run(bench, service, LOGIN + NOTES.replace("reply.id", "location.id") + NOTES_LOAD)
    assert [outcomes(summary, name) for name in ("create", "read", "delete")] == [{"ok": 10}, {"ok": 30}, {"ok": 20}]
    assert {status for _, status in service.statuses} == {200, 201, 204}
    assert "extra-calls" in kinds(summary["notes"])


def test_an_id_that_cannot_be_had_is_neither_an_outage_nor_a_pass(bench, service):
    service.cannot_create = True
    summary = run(bench, service, LOGIN + NOTES + NOTES_LOAD)
    assert summary["verdict"] == "inconclusive"
    assert "'read' needs a value from 'create', which gave none: HTTP 500" in summary["doubts"][0]["message"]


def test_a_command_can_give_a_token_and_use_an_id(bench, service):
    summary = run(
        bench,
        service,
        """
        session: {run: "echo made-by-a-command", capture: {token: reply}}
        operations:
          make: {run: "echo '{\\"items\\": [{\\"id\\": 7}]}'", capture: {id: reply.items.0.id}}
          home: {run: 'echo "$ST_TOKEN $ST_ID"', expect: made-by-a-command 7}
        workload: {home: {count: 2}}
        duration: 100ms
        """,
    )
    assert outcomes(summary) == {"ok": 2}


@pytest.mark.slow
def test_a_walk_logs_in_and_finds_a_broken_read(bench, service):
    path = campaign(bench, service, LOGIN + NOTES)
    assert bench.walk(path, steps=25)["verdict"] == "pass"
    assert service.statuses["read", 200] and service.statuses["delete", 204]
    assert {status for _, status in service.statuses} <= {200, 201, 204}
    service.breaks_on_odd_reads = True
    summary = bench.walk(path, steps=25)
    assert summary["verdict"] == "fail"
    assert "read failed: HTTP 500" in summary["findings"][0]["message"]


@pytest.mark.slow
def test_a_robustness_finding_has_a_curl_line_with_the_token_masked(bench, service):
    service.breaks_on_long_titles = True
    summary = bench.robustness(campaign(bench, service, LOGIN + NOTES))
    assert {(each["operation"], each["kind"]) for each in summary["findings"]} == {("create", "internal-error")}
    assert "-H 'Authorization: Bearer ***'" in summary["findings"][0]["curl"]
    assert service.statuses["read", 200] and service.statuses["delete", 204]
    written = all_that_was_written(bench)
    assert [token for token in service.issued if token in written] == []


@pytest.mark.slow
def test_a_crash_is_an_outage_and_the_load_logs_in_again(bench):
    bench.files(
        {
            "serve.py": """
            import http.server, secrets, sys
            token = secrets.token_hex(12)
            print("issued", token, flush=True)
            class Handler(http.server.BaseHTTPRequestHandler):
                def do_GET(self):
                    self.send_response(200 if self.path in ("/login", "/" + token) else 401)
                    self.send_header("X-Token", token)
                    self.end_headers()
            http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
            """
        }
    )
    summary = bench.run(
        f"""
        services: {{web: {{start: [{sys.executable}, -S, serve.py, "{bench.port}"], ready: {{tcp: {bench.port}}}}}}}
        session: {{http: "URL/login", capture: {{token: header.X-Token}}}}
        operations: {{home: {{http: "URL/{{{{token}}}}"}}}}
        workload: {{home: {{rate: 30/s}}}}
        faults: [{{type: crash, service: web, at: 300ms, lasts: 400ms}}]
        duration: 1s
        recover_within: 20s
        """
    )
    assert outcomes(summary)["failed"] and operation(summary)["outages"]
    assert bench.events("call")[-1]["outcome"] == "ok"
    assert (bench.out / "services" / "web.log").read_text().count("issued ***") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("session: {http: 'http://a/', capture: {t: body.t}}", "line 1: 'body.t' is not something to capture"),
        ("session: {run: 'true', capture: {t: header.X}}", "needs the headers of an HTTP reply"),
        ("session: {http: 'http://a/{{t}}', capture: {t: reply}}", "Nothing is called 't' here"),
        ("session: [{run: 'true', capture: {t: reply}}, {run: 'echo {{t}}'}]", 'Write "$ST_T"'),
        ("session: [{run: 'true', capture: {t: reply}}, {run: [sh, -c, 'echo {{t}}']}]", 'Write "$ST_T"'),
        ("session: [{run: 'true', capture: {t: reply}}, {http: 'http://a{{t}}'}]", "could choose the server"),
        ("operations: {a: {http: 'http://a/{{id}}', capture: {id: reply}}}", "without having it first"),
        ("operations: {a: {http: 'http://a/', consumes: id}}", "uses no capture"),
        ("operations: {a: {http: {url: 'http://a/', auth: {bearer: a, basic: {user: a}}}}}", "do not go together"),
        ("operations: {a: {http: {url: 'http://a/', auth: {baerer: a}}}}", "Did you mean 'bearer'?"),
        ("auth: {bearer: a}\noperations: {a: {http: 'http://a/'}, b: {http: 'http://a:81/'}}", "Add `origins"),
        ("auth: {bearer: a}\noperations: {a: {http: 'http://{{h}}/', params: {h: {choice: [a]}}}}", "Add `origins"),
        ("auth: {bearer: a, origins: [shop.example]}", "is not an HTTP address"),
    ],
)
def test_a_mistake_is_explained(bench, text, message):
    with pytest.raises(st.InputError) as raised:
        read_campaign(bench.write(text), {})
    assert message in str(raised.value)
