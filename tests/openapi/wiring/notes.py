"""A small service of notes. As a program it takes a port and perhaps a file, in which it keeps what it acknowledged."""

import json
import sys
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

TOKEN = "f3b1c9d27a5e8064"
PASSWORD = "correct-horse-42"
PAGE = 3
NEW = {"type": "object", "required": ["title"], "properties": {"title": {"type": "string", "maxLength": 60}}}
NOTE = {"type": "object", "properties": {"id": {"type": "string"}, "title": {"type": "string"}}}


def operation(name, status, reply=None, *, body=None, has_id=False):
    return {
        "operationId": name,
        "parameters": [{"name": "id", "in": "path", "required": True, "type": "string"}] * has_id
        + [{"name": "body", "in": "body", "required": True, "schema": body}] * bool(body),
        "responses": {status: {"description": "", **({"schema": reply} if reply else {})}},
    }


SPEC = {
    "swagger": "2.0",
    "info": {"title": "Notes", "version": "1"},
    "host": "elsewhere.invalid",
    "basePath": "/v1",
    "paths": {
        "/notes": {
            "get": operation("listNotes", "200", {"type": "array", "items": NOTE}),
            "post": operation("createNote", "201", NOTE, body=NEW),
            "delete": operation("deleteAllNotes", "204"),
        },
        "/notes/{id}": {
            "get": operation("getNote", "200", NOTE, has_id=True),
            "delete": operation("deleteNote", "204", has_id=True),
        },
        "/report": {"get": operation("getReport", "200")},
    },
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append((self.command, self.path, dict(self.headers)))
            status, reply = self.server.reply(self.command, self.path, self.headers, body)
        if self.command == "POST" and status == 201 and len(self.server.notes) == self.server.silent_at:
            self.server.silent.set()
            self.server.ended.wait()
        data = b"" if status == 204 else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), "Retry-After": 0}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class Notes(ThreadingHTTPServer):
    """The create that brings it to `silent_at` notes gets no reply. `refusal` may answer a request in its place."""

    request_queue_size = 128

    def __init__(self, port=0, file=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.url, self.file = f"http://127.0.0.1:{self.server_port}", file
        self.notes = {f"old-{number}": f"Note {number} of the user" for number in range(2 * PAGE + 1)}
        if file and file.exists():
            self.notes = json.loads(file.read_text())
        self.lock, self.requests = threading.Lock(), []
        self.silent_at, self.silent, self.ended = None, threading.Event(), threading.Event()
        self.authorization = f"Bearer {TOKEN}"
        self.refusal = lambda method, path: None

    def handle_error(self, *_):
        pass

    def reply(self, method, target, headers, body):
        path, _, query = target.partition("?")
        if path == "/spec.json":
            return 200, SPEC
        if path == "/login":
            return (200, {"token": TOKEN}) if json.loads(body)["password"] == PASSWORD else (403, {})
        if headers.get("Authorization") != self.authorization:
            return 401, {"message": f"Wrong credentials: {headers.get('Authorization')}"}
        if refusal := self.refusal(method, path):
            return refusal, {"message": f"Not now, {TOKEN}"}
        key = path.removeprefix("/v1/notes/")
        if (method, path) == ("GET", "/v1/notes"):
            start = (int(dict(parse_qsl(query)).get("page", 1)) - 1) * PAGE
            notes = [{"id": key, "title": title} for key, title in self.notes.items()]
            return 200, notes[start : start + PAGE] if self.is_paged else notes
        if (method, path) == ("POST", "/v1/notes"):
            return self.create(body)
        if key not in self.notes:
            return 404, {"message": "Not found"}
        if method == "GET":
            return 200, {"id": key, "title": self.notes[key]}
        del self.notes[key]
        self.save()
        return 204, None

    is_paged = False

    def create(self, body):
        try:
            title = json.loads(body)["title"]
        except (ValueError, LookupError, TypeError, RecursionError):
            title = None
        if not isinstance(title, str) or len(title) > 60:
            return 422, {"message": "The title is not valid"}
        key = uuid.uuid4().hex
        self.notes[key] = title
        self.save()
        return 201, {"id": key, "title": title}

    def save(self):
        if self.file:
            self.file.with_suffix(".new").write_text(json.dumps(self.notes))
            self.file.with_suffix(".new").replace(self.file)


@contextmanager
def serving(port=0):
    with Notes(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()


if __name__ == "__main__":
    Notes(int(sys.argv[1]), *map(Path, sys.argv[2:])).serve_forever()
