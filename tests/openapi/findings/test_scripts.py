"""A finding's script runs by itself, sends what the run sent, and tells a broken service from a sound one."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shaketable.core.history.events import Source
from shaketable.openapi.events import ApiStarted
from shaketable.openapi.findings.literals import LiteralWriter
from shaketable.openapi.findings.proofs import UnreadableProof, proof_from_text, proof_to_text
from shaketable.openapi.findings.script import script_of
from shaketable.openapi.findings.script_helpers import joined
from shaketable.openapi.steps import FILE, HasStatus, HasValue, IsListed, Proof, ProofStep, Request
from shaketable.openapi.values.encoding import encode

TOKEN, SECRET = "qzqzqz", "s3cret-value"
JSON = {"Content-Type": "application/json"}
CREATE = Request("createNote", "POST", "/notes", headers=JSON, encoding="json", body={"name": f"n{TOKEN}"})
ID = "${reply:1:/id}"


def on_note(method, step_id=ID, **parts):
    return Request(f"{method} note", method, "/notes/{id}", {"id": step_id}, **parts)


class Notes(BaseHTTPRequestHandler):
    """Keeps notes with unique names. If it is broken, changes are lost, deletes are ignored and races have winners."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append((self.command, self.path, self.headers, body))
        status, tree = self.result(body)
        data = json.dumps(tree).encode()
        self.send_response(status)
        self.send_header("Location", f"/api/notes/{len(self.server.heard)}")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def result(self, body):
        server, notes, key = self.server, self.server.notes, self.path.removeprefix("/api/notes/")
        if self.headers["Authorization"] != f"token {SECRET}":
            return 401, f"{self.headers['Authorization']} is wrong"
        if server.status:
            return server.status, "\x1b[2J"
        if self.command == "POST":
            note = json.loads(body)
            if server.barrier:
                with suppress(threading.BrokenBarrierError):
                    server.barrier.wait(20)
            with server.lock:
                if not server.broken and any(each["name"] == note["name"] for each in notes.values()):
                    return 409, {}
                note["id"] = len(notes) + 1
                notes[str(note["id"])] = note
            return 201, note
        if self.path == "/api/notes":
            return 200, {"items": list(notes.values())}
        if self.command == "PUT" and not server.broken:
            notes[key] |= json.loads(body)
        if self.command == "DELETE" and not server.broken:
            return 200, notes.pop(key, None)
        return 200, notes[key]

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Notes) as server:
        vars(server).update(notes={}, heard=[], broken=False, status=None, barrier=None, lock=threading.Lock())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(server, tmp_path):
    def run(proof, message="It broke.", **variables):
        url, headers = f"http://127.0.0.1:{server.server_port}/api/", {"Authorization": "token {{env.KEY}}"}
        started = ApiStarted(0, Source([]), "robustness", url, {}, {}, {"first": headers})
        path = tmp_path / "finding-1.py"
        path.write_text(script_of(proof_from_text(proof_to_text(proof)), started, message), encoding="ascii")
        environment = {"KEY": SECRET} | variables
        done = subprocess.run(
            [sys.executable, "-IS", path], env=environment, capture_output=True, text=True, timeout=60
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


def proof(requests, *symptoms, clean_up=()):
    return Proof(tuple(ProofStep(*each) for each in enumerate(requests, start=1)), symptoms, tuple(clean_up), TOKEN)


LOST = proof(
    [CREATE, on_note("PUT", encoding="json", body={"text": f"of {ID}"}), on_note("GET", "${location:1:-1}")],
    HasStatus((2,), "2xx"),
    HasValue(3, ("text",), f"of {ID}", equals=False),
    clean_up=[on_note("DELETE")],
)
STILL_LISTED = proof(
    [CREATE, on_note("DELETE"), Request("list", "GET", "/notes")], IsListed((3,), ("items",), ("id",), ID, listed=True)
)
TWO_WINNERS = Proof(
    (ProofStep(1, CREATE, race=1), ProofStep(2, CREATE, race=1, delay_s=0.002)),
    (HasStatus((1, 2), "2xx", at_least=2),),
    (on_note("DELETE"), on_note("DELETE", "${reply:2:/id}")),
    TOKEN,
)
ERROR = proof([CREATE], HasStatus((1,), "5xx"))


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("case", [LOST, STILL_LISTED, TWO_WINNERS], ids=["lost", "listed", "race"])
def test_a_script_fails_only_on_the_broken_service(server, run, case, broken):
    server.broken = broken
    server.barrier = threading.Barrier(2) if case is TWO_WINNERS else None
    assert run(case).returncode == int(broken)
    assert broken or not server.notes
    assert server.barrier is None or not server.barrier.broken


def test_each_try_has_a_new_token(server, run):
    assert run(replace(ERROR, tries=3)).returncode == 0
    assert len({note["name"] for note in server.notes.values()} - {f"n{TOKEN}"}) == 3


def test_a_throttled_script_does_not_try_again(server, run):
    server.status = 429
    assert (run(replace(ERROR, tries=60)).returncode, len(server.heard)) == (3, 1)


def test_a_missing_variable_stops_it_before_any_request(server, run):
    done = run(LOST, KEY="")
    assert (done.returncode, "KEY" in done.stderr, server.heard) == (2, True, [])


def test_a_failed_set_up_is_no_pass_and_nothing_is_deleted(server, run):
    server.status = 422
    done = run(LOST)
    assert (done.returncode, len(server.heard), "\x1b" in done.stdout) == (3, 1, False)


def test_wrong_credentials_are_no_pass_and_are_not_printed(run):
    done = run(ERROR, KEY="an-old-secret")
    assert (done.returncode, "an-old-secret" in done.stdout) == (3, False)


def test_a_service_that_is_not_there_does_not_show_a_crash(server, run):
    server.shutdown()
    server.server_close()
    assert run(proof([CREATE], HasStatus((1,), "none"))).returncode == 3


def test_the_bytes_are_those_of_the_run_and_text_stays_text(server, run):
    server.status, odd = 500, "\"'''\\\n\x00\ud800\U0001f600 {x} %2F"
    deep = json.loads("[" * 300 + "]" * 300)
    requests = [
        Request('x"\nimport', "GET", "/a b/{id}", {"id": odd}, {"q": [odd, 1, None], odd: True}, {"X-A": "\u20ac"}),
        Request("class", "POST", "/class", encoding="json", body={odd: [10**400, float("inf"), deep, "ab" * 99_999]}),
        Request("call", "POST", "/calls", encoding="form", body={"a": [odd] * 50}),
        Request("", "PUT", "/n", {}, {}, {"Content-Type": "multipart/form-data"}, "multipart", {"f": {FILE: odd}}),
        Request("1", "PUT", "/n", encoding="text", body=odd),
    ]
    assert run(proof(requests, HasStatus((5,), "5xx")), f"coding: utf-7\rraise SystemExit(9)\n{odd}").returncode == 1
    for request, (method, target, headers, body) in zip(requests, server.heard, strict=True):
        wanted = encode(request, {})
        assert (method, target, body) == (wanted.method, f"/api{wanted.target}", wanted.body or b"")
        assert headers["Content-Type"] == wanted.headers.get("Content-Type")
        assert all(headers[name].encode("latin-1") == value.encode() for name, value in wanted.headers.items())


TEXTS = st.lists(st.text(st.characters(), max_size=4) | st.sampled_from([TOKEN, "ab" * 50, "\ud800"])).map("".join)
TREES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(TREES)
def test_any_value_survives_as_a_literal_and_in_a_stored_proof(tree):
    literal = LiteralWriter(TOKEN, str)(tree)
    assert literal.isascii()
    assert eval(literal, {"token": TOKEN, "joined": joined}) == tree
    case = proof([replace(CREATE, body=tree)], HasValue(1, ("a", 0), tree, equals=True))
    assert proof_to_text(case).isascii()
    assert proof_to_text(proof_from_text(proof_to_text(case))) == proof_to_text(case)


def test_a_proof_is_read_back_unless_it_is_damaged_or_too_new():
    for case in (LOST, STILL_LISTED, TWO_WINNERS):
        assert proof_from_text(proof_to_text(case)) == case
    for text in ("", "[]", "{}", proof_to_text(LOST).replace('"format": 1', '"format": 2')):
        with pytest.raises(UnreadableProof):
            proof_from_text(text)


def test_a_script_says_when_a_failed_create_may_have_left_an_object(server, run):
    assert "may be left" not in run(LOST).stdout
    server.status = 500
    said = run(ERROR).stdout
    token = json.loads(server.heard[-1][3])["name"].removeprefix("n")
    assert f"may be left. The names of this try start with {token}." in said
