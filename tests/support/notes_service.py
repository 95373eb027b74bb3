"""A small Flask service with logins, in a thread of the test. Its attributes choose its rules and its defects."""

import base64
import itertools
import json
import logging
import secrets
import threading
import time
from collections import Counter

from flask import Flask, abort, redirect, request
from werkzeug.serving import make_server

PASSWORD = "p&ss w0rd+=%"
API_KEY = "k3y/with+signs"
logging.getLogger("werkzeug").setLevel(logging.ERROR)


class NotesService:
    def __init__(self):
        self.tokens, self.notes, self.statuses, self.requests = {}, {}, Counter(), []
        self.issued = []
        self.uses_of_a_token = self.expires_in = None
        self.gives_jwts = self.rejects_all = self.cannot_create = self.breaks_on_long_titles = False
        self.breaks_on_odd_reads = False
        self.throttled = 0
        self.release = threading.Event()
        self._ids, self._lock = itertools.count(1), threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._app(), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self._server.shutdown()
        self._server.server_close()

    def _issue(self):
        token = secrets.token_urlsafe(18)
        if self.gives_jwts:
            claims = json.dumps({"exp": time.time() + self.expires_in}).encode()
            token = f"eyJhbGciOiJub25lIn0.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{token}"
        self.tokens[token] = self.uses_of_a_token or 10**9
        self.issued.append(token)
        return token

    def _is_let_in(self):
        auth = request.authorization
        if auth and auth.type == "basic":
            return (auth.username, auth.password) == ("alice", PASSWORD)
        if API_KEY in (request.headers.get("X-Key"), request.args.get("key"), request.cookies.get("key")):
            return True
        token = auth.token if auth else request.cookies.get("sid")
        with self._lock:
            self.tokens[token] = self.tokens.get(token, 0) - 1
            return self.tokens[token] >= 0

    def _app(self):
        app = Flask(__name__)

        @app.before_request
        def guard():
            self.requests.append((request.method, request.full_path, dict(request.headers)))
            if request.path.startswith("/notes") and (self.rejects_all or not self._is_let_in()):
                return f"not accepted: {request.headers.get('Authorization')} {request.headers.get('Cookie')}", 401
            return None

        @app.after_request
        def count(response):
            with self._lock:
                self.statuses[request.endpoint, response.status_code] += 1
            return response

        @app.get("/form")
        def form():
            return '<input name="csrf" value="a+b/c=12345678">'

        @app.post("/form")
        def submit():
            if request.form.to_dict() != {"csrf": "a+b/c=12345678", "password": PASSWORD}:
                abort(403)
            response = redirect("/", 303)
            response.set_cookie("sid", self._issue())
            response.set_cookie("admin", "elsewhere", path="/admin")
            return response

        @app.post("/login")
        def login():
            if request.json["password"] != PASSWORD:
                return f"wrong password {request.json['password']}", 403
            lifetime = {"expires_in": self.expires_in} if self.expires_in and not self.gives_jwts else {}
            return {"token": self._issue(), **lifetime}

        @app.post("/oauth")
        def oauth():
            given = request.authorization.password if request.authorization else request.form["client_secret"]
            wanted = "p%26ss+w0rd%2B%3D%25" if request.authorization else PASSWORD
            if given != wanted or request.form["grant_type"] != "client_credentials":
                return {"error": "invalid_client"}, 401
            return {"access_token": self._issue(), "token_type": "Bearer", "expires_in": self.expires_in or 3600}

        @app.get("/open")
        def public():
            return "hello"

        @app.get("/hang")
        def hang():
            self.release.wait(20)
            return "late"

        @app.get("/notes")
        def listing():
            return {"items": [{"id": each} for each in list(self.notes)]}

        @app.post("/notes")
        def create():
            title = request.json.get("title") if isinstance(request.json, dict) else None
            if self.throttled > 0:
                self.throttled -= 1
                return "slow down", 429, {"Retry-After": "0"}
            if self.cannot_create or (self.breaks_on_long_titles and len(str(title)) > 1000):
                return f"crashed for {request.headers.get('Authorization')}", 500
            if not isinstance(title, str) or not 0 < len(title) <= 20:
                abort(422)
            number = next(self._ids)
            self.notes[number] = title
            return {"id": number}, 201, {"Location": f"/notes/{number}?new=1", "ETag": "v1"}

        @app.get("/notes/<int:number>")
        def read(number):
            if self.breaks_on_odd_reads and number % 2:
                abort(500)
            return {"title": self.notes.get(number) or abort(404)}

        @app.delete("/notes/<int:number>")
        def delete(number):
            return "", 204 if self.notes.pop(number, None) else 404

        return app
