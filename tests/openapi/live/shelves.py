"""A sound service of shelves and their books, with a hand-written spec that has no reply schemas.

Each habit is one that real services have, and that a tester from a spec might take for a defect or leave litter in.
"""

import itertools
import json
import re
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote

from openapi.services.tracker_http import Listener

HABITS = {
    "plain": "Ids are small integers that only the reply reveals.",
    "zero_pages": "Pages count from 0, and a list is sorted by name.",
    "slug": "An id follows the name, also through an update.",
    "job": "A create answers 202 with the id of a job, and the object's id beside it.",
    "restrict": "A shelf that has books cannot be deleted.",
    "slash": "A path without a final slash is redirected.",
    "reuse": "The highest id is used again after a delete, and another client makes shelves meanwhile.",
}
PAGE = 3


def spec():
    text = {"type": "string"}
    body = {"in": "body", "name": "body", "schema": {"type": "object", "properties": {"name": text, "note": text}}}
    new = body | {"schema": body["schema"] | {"required": ["name"]}}
    page = {"in": "query", "name": "page", "type": "integer"}

    def call(*parameters):
        return {"parameters": list(parameters), "responses": {"200": {"description": "It worked."}}}

    paths = {}
    for collection, key in (("/shelves", "shelf_id"), ("/shelves/{shelf_id}/books", "book_id")):
        paths[collection] = {"get": call(page), "post": call(new)}
        paths[f"{collection}/{{{key}}}"] = {"get": call(), "patch": call(body), "delete": call()}
    return {"swagger": "2.0", "info": {"title": "Shelves", "version": "1"}, "paths": paths}


class Shelves:
    def __init__(self, habit):
        self.habit, self.lock, self.numbers, self.jobs = habit, threading.Lock(), itertools.count(1), itertools.count(1)
        self.shelves, self.foreign = {}, {}
        for number in range(7):
            self.add_foreign(f"old{number}")
        self.listener = Listener(0, self.answer)
        self.spec_url = f"http://127.0.0.1:{self.listener.server_address[1]}/spec.json"

    def add_foreign(self, name):
        row = self.add(self.shelves, {"name": name})
        self.foreign[str(row["id"])] = json.dumps(row)

    def add(self, rows, fields):
        key = next(self.numbers)
        if self.habit == "reuse":
            key = max((row["id"] for row in rows.values()), default=0) + 1
        if self.habit == "slug":
            key = slug(fields["name"])
        rows[str(key)] = {"id": key, "note": "", "books": {}} | fields
        return rows[str(key)]

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        if path == "/spec.json":
            return 200, {}, spec()
        if self.habit == "slash" and not path.endswith("/"):
            return 301, {"Location": f"{path}/"}, {}
        with self.lock:
            status, reply = self.dispatch(method, [unquote(each) for each in path.strip("/").split("/")], query, body)
            if self.habit == "reuse" and (method, status) == ("DELETE", 200) and next(self.numbers) % 4 == 0:
                self.add_foreign("other")
        return status, {}, reply

    def dispatch(self, method, parts, query, body):
        rows = self.shelves
        if len(parts) > 2:
            if parts[1] not in rows:
                return 404, {}
            rows, parts = rows[parts[1]]["books"], parts[2:]
        if len(parts) == 2 and parts[1] not in rows:
            return 404, {}
        if method == "GET":
            return self.page(rows, query) if len(parts) == 1 else (200, shown(rows[parts[1]]))
        if method == "DELETE":
            if self.habit == "restrict" and rows[parts[1]]["books"]:
                return 409, {}
            return 200, shown(rows.pop(parts[1]))
        fields = valid_fields(body)
        if fields is None or (method == "POST" and "name" not in fields):
            return 422, {}
        if self.habit == "slug" and slug(fields.get("name", "")) in rows:
            return 409, {}
        if method == "PATCH":
            return 200, shown(self.change(rows, parts[1], fields))
        row = self.add(rows, fields)
        return (202, {"id": next(self.jobs), "resource_id": row["id"]}) if self.habit == "job" else (201, shown(row))

    def change(self, rows, key, fields):
        row = rows[key]
        row |= fields
        if self.habit == "slug":
            row["id"] = slug(row["name"])
            rows[row["id"]] = rows.pop(key)
        return row

    def page(self, rows, query):
        first = 0 if self.habit == "zero_pages" else 1
        number = dict(parse_qsl(query)).get("page", str(first))
        if not re.fullmatch("[0-9]{1,6}", number) or int(number) < first:
            return 422, {}
        items = sorted(rows.values(), key=lambda row: row["name"]) if first == 0 else list(rows.values())
        start = (int(number) - first) * PAGE
        return 200, [shown(row) for row in items[start : start + PAGE]]


def slug(name):
    return re.sub("[^a-z0-9]+", "-", name.lower())


def shown(row):
    return {name: value for name, value in row.items() if name != "books"}


def valid_fields(body):
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    fields = {name: value for name, value in fields.items() if name in ("name", "note")}
    is_text = all(isinstance(value, str) and value.isprintable() and len(value) < 200 for value in fields.values())
    return fields if is_text and re.match("[a-z]", fields.get("name", "a")) else None


@contextmanager
def serving(habit):
    service = Shelves(habit)
    threading.Thread(target=service.listener.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield service
    finally:
        service.listener.stop()
