"""An issue tracker that serves its own OpenAPI spec. It is sound but awkward, unless a defect is planted in it.

    with serving(defects=["name_reuse"]) as service: ...
    PYTHONPATH=tests python -m openapi.services.tracker --port 8000 --defect name_reuse

tracker_spec.py has the routes. tracker_calls.py has their behaviour and the list of defects.
"""

import argparse
import json
import os
import pickle
import re
import threading
import time
import traceback
from collections import Counter, deque
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from openapi.services.tracker_calls import DEFECTS, Call, Data, Refusal, shown
from openapi.services.tracker_http import Listener
from openapi.services.tracker_spec import PATH_PARAMETERS, ROUTES, SCHEMAS, document, problems

TOKENS = {"alice": "alice-3f9c1e7b52d84a60", "bob": "bob-8a41d6c09e73b25f"}
PATTERNS = [(route.pattern, route) for route in ROUTES]
RACE_WINDOW = 0.005
# A request that comes this soon after a 429 may have been on its way already.
GRACE = 0.5


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    operation: str | None = None
    user: str | None = None
    status: int | None = None


def parameter(name, text, schema, status):
    value = text
    if schema["type"] == "integer" and re.fullmatch("-?[0-9]{1,30}", text):
        value = int(text)
    for _, keyword in problems(value, schema, name):
        raise Refusal(status, f"The parameter {name} breaks the rule {keyword}.")
    return value


def read_query(route, text):
    query = {name: schema["default"] for name, schema in route.query.items() if "default" in schema}
    pairs = [pair for pair in parse_qsl(text, keep_blank_values=True) if pair[0] in route.query]
    if len(dict(pairs)) < len(pairs):
        raise Refusal(422, "A parameter is repeated.")
    return query | {name: parameter(name, value, route.query[name], 422) for name, value in pairs}


def read_body(request):
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "The body must be application/json.")
    try:
        return json.loads(request.body.decode())
    except (ValueError, RecursionError):
        raise Refusal(400, "The body is not JSON.") from None


def find_route(method, path):
    matches = {route.method: (route, match) for pattern, route in PATTERNS if (match := pattern.fullmatch(path))}
    if not matches:
        raise Refusal(404, "There is no such path.")
    if method not in matches:
        raise Refusal(405, "The path has no such method.", Allow=", ".join(matches))
    return matches[method]


class Tracker:
    """`lag` is the seconds by which every GET is behind. `rate_limit` is the requests allowed in each second, and
    `violations` lists those that ignored a Retry-After. `log` is a file for a line on each request, and for tracebacks.
    """

    def __init__(self, defects=(), lag=0.0, rate_limit=None, log=None, port=0, on_crash=None):
        if unknown := set(defects) - DEFECTS.keys():
            raise ValueError(f"unknown defects: {sorted(unknown)}")
        self.lag, self.rate_limit, self.log = lag, rate_limit, log
        self.tokens, self.revoked = dict(TOKENS), set()
        self.requests, self.violations = [], []
        self.lock, self.stopped = threading.Lock(), threading.Event()
        self.data, self.views, self.defects = Data(), Counter(), frozenset()
        self.add_first_data()
        self.defects = frozenset(defects)
        self.versions = deque([(0.0, pickle.dumps(self.data))])
        self.admitted, self.limited_at = deque(), float("-inf")
        self.listener = Listener(port, self.answer)
        self.on_crash = on_crash or self.stop
        self.url = f"http://127.0.0.1:{self.listener.server_address[1]}"
        self.spec_url, self.spec = f"{self.url}/openapi.json", document(self.url)
        if log:
            Path(log).touch()

    def add_first_data(self):
        owners = {"a": "alice", "test": "alice", "0": "alice", "1": "alice", "shared": "bob", "secret": "bob"}
        for name, user in owners.items():
            path = {"project": name, "number": 1, "key": "a"}

            def call(user=user, path=path, **body):
                return Call(self, self.data, user, path, body=body)

            project = call(name=name, private=name != "shared").create_project()
            label = call(name="test").create_label()
            call(title="a", label_id=label["id"]).create_task()
            call(title="test", state="closed").create_task()
            call(text="a").create_comment()
            call(title="test", project_id=project["id"]).create_milestone()
            call(value="test").put_variable()

    def headers(self, user="alice"):
        return {"Authorization": f"Bearer {self.tokens[user]}"}

    def snapshot(self):
        """Every object that is not deleted, by its path, and who can log in. Reads do not change it."""
        with self.lock:
            objects = {f"/milestones/{key}": shown(row) for key, row in self.data.milestones.items()}
            objects["users"] = sorted(self.tokens.keys() - self.revoked)
            for name, project in self.data.projects.items():
                objects[f"/projects/{name}"] = shown(project)
                for kind in ("labels", "variables"):
                    objects |= {f"/projects/{name}/{kind}/{k}": shown(row) for k, row in project[f"_{kind}"].items()}
                for task in project["_tasks"].values():
                    if task["_deleted"]:
                        continue
                    path = f"/projects/{name}/tasks/{task['number']}"
                    objects[path] = shown(task)
                    comments = [comment for comment in task["_comments"].values() if not comment["deleted"]]
                    objects |= {f"{path}/comments/{comment['id']}": shown(comment) for comment in comments}
            return objects

    def stop(self):
        self.listener.stop()
        self.stopped.set()

    @contextmanager
    def unlocked(self):
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def window(self, defect):
        if defect in self.defects:
            with self.unlocked():
                time.sleep(RACE_WINDOW)

    def write_log(self, text):
        if self.log:
            with Path(self.log).open("a", errors="backslashreplace") as file:
                file.write(text)

    def answer(self, method, target, headers, body):
        if (method, target) == ("GET", "/openapi.json"):
            return 200, {}, self.spec
        request = Request(method, target, headers, body)
        with self.lock:
            self.requests.append(request)
            try:
                request.status, reply_headers, reply = self.dispatch(request)
            except Refusal as refusal:
                request.status, reply_headers, reply = refusal.status, refusal.headers, {"message": refusal.message}
            except ConnectionAbortedError:
                raise
            except Exception:
                self.write_log(f"ERROR in {method} {target}\n{traceback.format_exc()}")
                request.status, reply_headers, reply = 500, {}, {"message": "Internal server error"}
            if self.lag and method != "GET" and request.status < 300:
                self.versions.append((time.monotonic(), pickle.dumps(self.data)))
            self.write_log(f'INFO "{method} {target} HTTP/1.1" {request.status}\n')
        return request.status, reply_headers, reply

    def dispatch(self, request):
        self.limit_rate(request)
        path, _, query = request.target.partition("?")
        route, match = find_route(request.method, path)
        request.operation = route.id
        request.user = self.authenticate(request)
        keys = {name: parameter(name, unquote(v), PATH_PARAMETERS[name], 404) for name, v in match.groupdict().items()}
        query, body = read_query(route, query), None
        if route.body:
            body = read_body(request)
            self.validate(request, route, keys, body)
        writes = request.method != "GET"
        data = self.data if writes else self.data_for_reads()
        if_match = request.headers.get("if-match") if route.conditional else None
        call = Call(self, data, request.user, keys, query, body, if_match, writes)
        reply = getattr(call, route.id)()
        return call.status or route.statuses[0], call.headers, reply

    def authenticate(self, request):
        for user in self.tokens.keys() - self.revoked:
            if request.headers.get("authorization") == f"Bearer {self.tokens[user]}":
                return user
        raise Refusal(401, "The token is missing or wrong.", **{"WWW-Authenticate": "Bearer"})

    def validate(self, request, route, keys, body):
        broken = list(problems(body, SCHEMAS[route.body], "body"))
        if "out_of_range" in self.defects:
            broken = [each for each in broken if each not in [("body.priority", end) for end in ("minimum", "maximum")]]
        if not broken:
            return
        if "hang" in self.defects and ("body.text", "maxLength") in broken:
            with self.unlocked():
                self.stopped.wait()
            raise ConnectionAbortedError
        if "crash" in self.defects and ("body.value", "maxLength") in broken:
            self.on_crash()
            raise ConnectionAbortedError
        if "partial_update" in self.defects and route.id == "update_task" and isinstance(body, dict):
            valid = {k: v for k, v in body.items() if not any(problems({k: v}, SCHEMAS[route.body], "body"))}
            if valid:
                Call(self, self.data, request.user, keys, body=valid).update_task()
        raise Refusal(422, "The value of {} breaks the rule {}.".format(*broken[0]))

    def data_for_reads(self):
        if not self.lag:
            return self.data
        while len(self.versions) > 1 and self.versions[1][0] <= time.monotonic() - self.lag:
            self.versions.popleft()
        return pickle.loads(self.versions[0][1])

    def limit_rate(self, request):
        if not self.rate_limit:
            return
        moment = time.monotonic()
        while self.admitted and self.admitted[0] <= moment - 1:
            self.admitted.popleft()
        since = moment - self.limited_at
        if since >= 1 and len(self.admitted) < self.rate_limit:
            self.admitted.append(moment)
            return
        if since >= 1:
            self.limited_at = moment
        elif since > GRACE:
            self.violations.append(request)
        raise Refusal(429, "There are too many requests.", **{"Retry-After": "1"})


@contextmanager
def serving(defects=(), **options):
    """Serve a fresh tracker from this process. A planted crash closes its port and all its connections."""
    service = Tracker(defects, **options)
    threading.Thread(target=service.listener.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield service
    finally:
        service.stop()


def main():
    parser = argparse.ArgumentParser(description="An issue tracker with defects that can be planted.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--defect", action="append", default=[], choices=DEFECTS, dest="defects")
    parser.add_argument("--lag", type=float, default=0.0)
    parser.add_argument("--rate-limit", type=int)
    parser.add_argument("--log")
    service = Tracker(**vars(parser.parse_args()), on_crash=lambda: os._exit(70))
    print(json.dumps({"url": service.url, "spec_url": service.spec_url, "tokens": service.tokens}), flush=True)
    service.listener.serve_forever()


if __name__ == "__main__":
    main()
