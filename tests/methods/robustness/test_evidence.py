"""A robustness finding is true of the system, and a pass rests on calls that the system really looked at."""

import itertools
import sys

import psutil
import pytest
from support.bench import classes, kinds, wait_until
from support.web import web_server

import shaketable as st
from shaketable.core.error_text import ErrorText
from shaketable.methods.robustness import refusals

QUICK = {"mode": "input", "settle": "0s"}


def system_of(**operations):
    """Each operation is a function and its parameters."""
    system = st.System("service")
    for name, (function, params) in operations.items():
        system.operation(name=name, params=params)(function)
    return system


def need_digit(number):
    if type(number) is not int or not 1 <= number <= 9:
        raise st.Refused("HTTP 422: not a digit")


def test_names_are_fresh_in_every_call_of_every_run(bench):
    names = []
    system = system_of(create=(lambda session, name: names.append(name), {"name": st.Text(8, 12).valid_only()}))
    verdicts = [bench.robustness(system, **QUICK)["verdict"] for _ in range(3)]
    assert verdicts == ["pass"] * 3
    assert len(set(names)) == len(names) >= 3


def test_a_conflict_after_an_error_is_not_taken_for_an_outage(bench):
    made = []

    def create_once(session):
        if made:
            raise st.Refused("HTTP 409: it already exists")
        made.append(True)

    def store(session, number):
        if number == 10:
            raise RuntimeError("HTTP 500: overflow")
        need_digit(number)

    system = system_of(create=(create_once, {}), store=(store, {"number": st.Integer(1, 9)}))
    summary = bench.robustness(system, **QUICK)
    assert classes(summary) == [("store", "internal-error", "input")]
    assert summary["doubts"] == []
    assert summary["cases"] == summary["total"]["frames"]


def test_two_errors_of_one_operation_are_two_findings_each_with_its_arguments(bench):
    def store(session, number):
        if number in (0, 10):
            raise RuntimeError("HTTP 500: division by zero" if number == 0 else "HTTP 500: index out of range")
        need_digit(number)

    summary = bench.robustness(system_of(store=(store, {"number": st.Integer(1, 9)})), **QUICK)
    found = {each["arguments"]["number"]: each["message"] for each in summary["findings"]}
    assert found.keys() == {0, 10}
    assert "division by zero" in found[0]
    assert "index out of range" in found[10]


def test_a_failure_of_the_background_traffic_is_explained_by_its_own_input(bench):
    system = st.System("stateless")

    @system.operation(params={"number": st.Integer(0, 20).valid_only()}, role="user", load="high")
    def write(session, number):
        if number == 7:
            raise RuntimeError("HTTP 500: unlucky")

    system.operation(name="read")(lambda session: None)
    summary = bench.robustness(system, strength=1)
    assert classes(summary) == [("write", "internal-error", "input")]
    assert summary["findings"][0]["arguments"] == {"number": 7}


@pytest.mark.parametrize(
    ("refusal", "doubt"),
    [("HTTP 429: slow down", "shut-out"), ("HTTP 401: locked", "shut-out"), ("HTTP 400: bad request", "refused")],
)
def test_a_system_that_turns_every_later_call_away_does_not_pass(bench, monkeypatch, refusal, doubt):
    monkeypatch.setattr(refusals, "_PATIENCE_S", 0.2)
    calls = itertools.count()

    def store(session, number):
        if next(calls):
            raise st.Refused(refusal)

    summary = bench.robustness(system_of(store=(store, {"number": st.Integer(1, 9)})), **QUICK)
    assert summary["verdict"] == "inconclusive"
    assert doubt in kinds(summary["doubts"])


def test_a_rate_limit_that_lifts_is_waited_out(bench):
    calls = itertools.count(1)

    def store(session, number):
        if next(calls) % 7 == 0:
            raise st.Refused("HTTP 429: slow down")
        need_digit(number)

    assert bench.robustness(system_of(store=(store, {"number": st.Integer(1, 9)})), **QUICK)["verdict"] == "pass"


@pytest.mark.slow
def test_a_system_that_the_last_case_leaves_dead_does_not_pass(bench):
    seen, fatal = [], []

    def store(session, number):
        if fatal and fatal[0] in seen:
            raise ConnectionRefusedError
        seen.append(repr(number))
        need_digit(number)

    system = system_of(store=(store, {"number": st.Integer(1, 9)}))
    assert bench.robustness(system, **QUICK)["verdict"] == "pass"
    cases = [each for each in bench.events("case") if each["number"] and each["outcome"] == "refused"]
    fatal.append([each for each in seen if each not in map(repr, range(1, 10))][len(cases) - 1])
    seen.clear()
    assert kinds(bench.robustness(system, **QUICK)["findings"]) == ["down"]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("HTTP 500: no row 17 for alpha (req-1a2b)", "HTTP 500: no row 92 for omega (req-9f8e)", True),
        ("HTTP 500: no row for alpha", "HTTP 503: no row for omega", False),
        ("HTTP 500: no row for alpha", "HTTP 500: deadlock at omega", False),
    ],
)
def test_errors_are_compared_without_their_ids_and_echoed_arguments(first, second, is_same):
    assert ErrorText.of(first, {"name": "alpha"}).matches(ErrorText.of(second, {"name": "omega"})) == is_same


# A name with a NUL is refused but stored, and from then on the list fails. A health page goes on working.
POISONED = """
import json, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
names = []
class Handler(BaseHTTPRequestHandler):
    def reply(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()
    def do_GET(self):
        self.reply(500 if self.path == "/list" and names else 200)
    def do_POST(self):
        name = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("name")
        if isinstance(name, str) and "\\0" in name:
            names.append(name)
        self.reply(200 if isinstance(name, str) and 1 <= len(name) <= 20 and not names else 400)
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
POISONED_OPERATIONS = """
operations:
  health: {http: URL/health}
  list: {http: URL/list}
  add: {http: {url: URL/add, json: {name: "{{name}}"}}, params: {name: {text: [1, 20]}}}
"""


@pytest.mark.slow
def test_lasting_harm_is_blamed_on_its_case_and_an_owned_service_is_restarted(bench):
    bench.files({"poisoned.py": POISONED})
    service = (
        f"services: {{api: {{start: [{sys.executable}, poisoned.py, {bench.port}], ready: {{tcp: {bench.port}}}}}}}"
    )
    summary = bench.robustness(bench.write(service + POISONED_OPERATIONS), **QUICK)
    (finding,) = summary["findings"]
    assert finding["kind"] == "corrupted"
    assert finding["reproduced"] == 1
    assert summary["doubts"] == []
    assert "\0" in finding["arguments"]["name"]
    assert st.replay(bench.out, out=bench.new_out())["verdict"] == "fail"


def test_lasting_harm_to_a_service_that_cannot_be_restarted_is_one_finding(bench):
    bench.files({"poisoned.py": POISONED})
    bench.spawn([sys.executable, "poisoned.py", str(bench.port)])
    wait_until(
        lambda: any(each.laddr.port == bench.port for each in psutil.net_connections() if each.status == "LISTEN")
    )
    summary = bench.robustness(bench.write(POISONED_OPERATIONS), **QUICK)
    assert kinds(summary["findings"]) == ["corrupted"]
    assert "\0" in summary["findings"][0]["arguments"]["name"]


def test_an_operation_that_a_later_case_breaks_is_a_doubt(bench):
    damaged = []

    def store(session, number):
        if damaged:
            raise st.Refused("HTTP 400: inconsistent")
        need_digit(number)

    def tidy(session, number):
        damaged.extend([number] if number == 10 else [])
        need_digit(number)

    digit = {"number": st.Integer(1, 9)}
    summary = bench.robustness(system_of(store=(store, digit), tidy=(tidy, digit)), **QUICK)
    assert summary["findings"] == []
    assert kinds(summary["doubts"]) == ["refused"]


@pytest.mark.parametrize("method", ["robustness", "walk"])
@pytest.mark.parametrize(("expect", "doubts"), [("", ["only-redirects"]), (", expect: {status: 303}", [])])
def test_nothing_but_redirects_is_no_pass_unless_they_are_expected(bench, method, expect, doubts):
    with web_server(status_for=lambda handler: 303) as server:
        campaign = bench.write(f"operations: {{home: {{http: 'http://127.0.0.1:{server.port}/'{expect}}}}}")
        summary = bench.walk(campaign, steps=5) if method == "walk" else bench.robustness(campaign, **QUICK)
    assert kinds(summary["doubts"]) == doubts
