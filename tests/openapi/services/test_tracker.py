"""The tracker is the measure of other tests, so it must obey its spec, and each defect must show only when planted."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import jsonschema
import pytest
from openapi.services import tracker
from openapi.services.tracker import serving
from openapi.services.tracker_calls import DEFECTS
from openapi.services.tracker_spec import DANGEROUS, ROUTES
from support.bench import wait_until

PROJECT = "/projects/a"
TASKS, TASK, LABEL = f"{PROJECT}/tasks", f"{PROJECT}/tasks/1", f"{PROJECT}/labels/0"


def call(service, method, path, body=None, user="alice", headers=(), timeout=30):
    with closing(HTTPConnection(service.url.removeprefix("http://"), timeout=timeout)) as connection:
        sent = {"Content-Type": "application/json", **service.headers(user), **dict(headers)}
        connection.request(method, path, None if body is None else json.dumps(body), sent)
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=json.loads(reply.read() or "null"))


def as_json_schema(tree):
    if not isinstance(tree, dict):
        return tree
    converted = {name: as_json_schema(value) for name, value in tree.items()}
    if tree.get("nullable"):
        converted["type"] = [tree["type"], "null"]
    return converted


def validator(spec, described):
    schema = described["content"]["application/json"]["schema"]
    return jsonschema.Draft4Validator(as_json_schema(schema | {"components": spec["components"]}))


KEYS = {"project": "a", "number": 1, "comment_id": 0, "label_id": 0, "id": 0, "key": "a"}
ODD = [None, True, -1, 0, 1, 5, 6, 101, 1.5, "", " ", "b", "#00AAbb", "open", "b" * 41, "b" * 201, [], {}]
ODD += [{"note": 1}, {"note": "\0"}, {"tags": ["b"] * 6}, {"tags": [""]}]


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.id)
def test_an_operation_answers_and_validates_as_the_spec_says(route):
    with serving() as service:
        spec = call(service, "GET", "/openapi.json").body
        operation, path, body = spec["paths"][route.path][route.method.lower()], route.path.format(**KEYS), None
        if route.body:
            schema = spec["components"]["schemas"][route.body]
            body = {name: 0 if name == "project_id" else "new" for name in schema.get("required", ())}
        reply = call(service, route.method, path, body)
        described = operation["responses"][str(reply.status)]
        if "content" in described:
            validator(spec, described).validate(reply.body)
        if route.body and route.id not in DANGEROUS:
            is_valid = validator(spec, operation["requestBody"]).is_valid
            sent = {"authorization": service.headers()["Authorization"], "content-type": "application/json"}
            for odd in [*ODD, *(body | {name: value} for name in [*schema["properties"], "other"] for value in ODD)]:
                status, _, _ = service.answer(route.method, path, sent, json.dumps(odd).encode())
                assert status < 500 and (status != 422) == is_valid(odd), odd


def together(service, *requests):
    """Send two requests so that the second is answered inside the first one's window, if that has one."""
    inside, answered = threading.Event(), threading.Event()

    def window(defect):
        if defect in service.defects and not inside.is_set():
            with service.unlocked():
                inside.set()
                answered.wait(30)

    service.window = window
    with ThreadPoolExecutor() as pool:
        first = pool.submit(call, service, *requests[0])
        first.add_done_callback(lambda _: inside.set())
        inside.wait(30)
        second = call(service, *requests[-1])
        answered.set()
        return [first.result().status, second.status]


def last(service, *requests):
    return [call(service, *request) for request in requests][-1]


def hangs(service):
    request = ("POST", f"{TASK}/comments", {"text": "b" * 501})
    with suppress(TimeoutError):
        call(service, *request, timeout=0.1)
    wait_until(lambda: service.requests)
    call(service, "GET", "/me")
    return service.requests[0].status is None


def crashes(service):
    try:
        last(service, ("PUT", f"{PROJECT}/variables/a", {"value": "b" * 201}))
    except ConnectionError:
        return service.stopped.wait(30)
    return False


def loses_an_update(service):
    together(service, ("PATCH", LABEL, {"name": "b"}), ("PATCH", LABEL, {"description": "b"}))
    return call(service, "GET", LABEL).body["description"] != "b"


def leaves_an_orphan(service):
    together(service, ("POST", "/milestones", {"project_id": 0, "title": "b"}), ("DELETE", PROJECT))
    return call(service, "GET", "/milestones?project_id=0").body["total"] > 0


def loses_a_count(service):
    together(service, ("POST", TASKS, {"title": "b"}))
    return call(service, "GET", PROJECT).body["task_count"] != 4


def reverts(service):
    read = ("GET", "/milestones/0")
    return last(service, ("PATCH", "/milestones/0", {"title": "b"}), read, read).body["data"]["title"] != "b"


def answers(status, *requests):
    return lambda service: last(service, *requests).status == status


def both_win(status, request):
    return lambda service: together(service, request) == [status, status]


SHOWS = {
    "nul_in_nested_field": answers(500, ("PATCH", TASK, {"details": {"note": "\0"}})),
    "shared_site": answers(500, ("PATCH", LABEL, {"description": "\N{SNOWMAN}"})),
    "deleted_label": answers(500, ("DELETE", LABEL), ("PATCH", TASK, {"label_id": 0})),
    "name_reuse": answers(500, ("DELETE", PROJECT), ("POST", "/projects", {"name": "a"})),
    "not_listed": lambda service: (
        len(last(service, ("POST", f"{PROJECT}/labels", {"name": "b"}), ("GET", f"{PROJECT}/labels")).body) != 2
    ),
    "update_reverts": reverts,
    "deleted_readable": answers(200, ("DELETE", f"{PROJECT}/variables/a"), ("GET", f"{PROJECT}/variables/a")),
    "child_outlives_parent": answers(200, ("DELETE", TASK), ("GET", f"{TASK}/comments/0")),
    "partial_update": lambda service: (
        last(service, ("PATCH", TASK, {"title": "b", "priority": 6}), ("GET", TASK)).body["title"] == "b"
    ),
    "foreign_delete": answers(204, ("DELETE", "/milestones/0", None, "bob")),
    "out_of_range": answers(200, ("PATCH", TASK, {"priority": 6})),
    "race_unique_name": both_win(201, ("POST", "/projects", {"name": "b"})),
    "race_if_match": both_win(200, ("PATCH", TASK, {"title": "b"}, "alice", {"If-Match": '"2"'})),
    "race_double_delete": both_win(204, ("DELETE", TASK)),
    "race_lost_update": loses_an_update,
    "race_orphan": leaves_an_orphan,
    "race_counter": loses_a_count,
    "hang": hangs,
    "crash": crashes,
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_shows_only_when_it_is_planted(defect):
    with serving() as sound, serving([defect]) as broken:
        assert not SHOWS[defect](sound)
        assert SHOWS[defect](broken)


@pytest.fixture
def clock(monkeypatch):
    stopped = SimpleNamespace(now=100.0, monotonic=lambda: stopped.now)
    monkeypatch.setattr(tracker, "time", stopped)
    return stopped


def test_reads_lag(clock):
    with serving(lag=2) as service:
        assert last(service, ("DELETE", TASK), ("GET", TASK)).status == 200
        clock.now += 2
        assert call(service, "GET", TASK).status == 410


def test_a_request_that_ignores_retry_after_is_recorded(clock):
    with serving(rate_limit=1) as service:
        assert last(service, ("GET", "/me"), ("GET", "/me")).headers["Retry-After"] == "1"
        clock.now += 0.75
        assert call(service, "GET", PROJECT).status == 429
        clock.now += 0.25
        assert call(service, "GET", "/me").status == 200
        assert [request.target for request in service.violations] == [PROJECT]


def test_the_snapshot_shows_damage_but_not_reads_or_what_was_cleaned_up():
    with serving() as service:
        before = service.snapshot()
        last(service, ("GET", PROJECT), ("POST", "/projects", {"name": "b"}), ("DELETE", "/projects/b"))
        assert service.snapshot() == before
        call(service, "PATCH", LABEL, {"name": "b"})
        assert service.snapshot() != before
