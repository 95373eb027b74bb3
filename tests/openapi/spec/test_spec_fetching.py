"""A spec is fetched only from the origins that the user named, and credentials go only to the service."""

import json
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from support.specs import posting, read, save, spec
from support.web import Handler, Heard, web_server

from shaketable.core.errors import InputError
from shaketable.openapi.spec import fetching
from shaketable.openapi.spec.reading import read_api

TOKEN = {"Authorization": "token s3cret"}
TEXT = {"type": "string"}


class Pages(Handler):
    """A page is a document, a status, the URL of a redirect, or a function that writes the reply."""

    def do_GET(self):
        self.server.heard.append(Heard(self.path, dict(self.headers), b"", None))
        self.close_connection = True
        page = self.server.pages.get(self.path.partition("?")[0], 404)
        if callable(page):
            with suppress(OSError):
                page(self.connection)
            return
        self.send_response({dict: 200, str: 302}.get(type(page), page))
        if isinstance(page, str):
            self.send_header("Location", page)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())


@pytest.fixture
def serve():
    def start(pages):
        server = stack.enter_context(web_server())
        server.RequestHandlerClass, server.pages, server.url = Pages, pages, f"http://127.0.0.1:{server.port}"
        return server

    with ExitStack() as stack:
        yield start


def referring(*references):
    return spec({f"/{n}": posting({"$ref": each}, f"make{n}") for n, each in enumerate(references)})


def tokens(server):
    return [each.headers.get("Authorization") for each in server.heard]


def test_references_and_servers_are_relative_to_where_a_redirect_leads(serve, monkeypatch):
    proxy = serve({})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    document = referring("name.json", "name.json") | {"servers": [{"url": "v1"}]}
    server = serve({"/spec": "/api/spec.json", "/api/spec.json": document, "/api/name.json": TEXT})
    api = read_api(f"{server.url}/spec", headers=TOKEN)
    assert (api.base_path, api.operations["make1"].body.schema) == ("/api/v1", TEXT)
    assert (tokens(server), proxy.heard) == (["token s3cret"] * 3, [])


def test_credentials_go_only_to_the_service(serve):
    service = serve({"/name": TEXT})
    portal = serve({"/spec": referring(f"{service.url}/name", "/name"), "/name": TEXT})
    assert len(read_api(f"{portal.url}/spec", headers=TOKEN, also_from=f"{service.url}/api").operations) == 2
    assert (tokens(portal), tokens(service)) == ([None, None], ["token s3cret"])


def test_nothing_is_fetched_from_an_origin_that_was_not_named(serve, tmp_path):
    other = serve({"/name": TEXT})
    local = save(tmp_path / "name.json", TEXT)
    document = referring("/name", f"{other.url}/name", "/away", local.as_uri())
    server = serve({"/spec": document, "/name": TEXT, "/away": f"{other.url}/name", "/file": local.as_uri()})
    api = read_api(f"{server.url}/spec")
    assert list(api.operations) == ["make0"]
    assert "did not name" in api.unreadable["make1"]
    assert "redirects to" in api.unreadable["make2"]
    assert "only to other HTTP URLs" in api.unreadable["make3"]
    for path in ("/away", "/file"):
        with pytest.raises(InputError):
            read_api(server.url + path)
    from_file = read(tmp_path, referring(f"{server.url}/name", f"{other.url}/name"), also_from=server.url)
    assert (list(from_file.operations), other.heard) == (["make0"], [])


def drip(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
    for _ in range(1000):
        connection.sendall(b"a")
        time.sleep(0.02)
    connection.sendall(b"\r\n\r\n")


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (401, "401. It refused the credentials"),
        (404, "404"),
        ("/spec", "more than the limit of 5 times"),
        (lambda to: to.sendall(b"HTTP/1.1 200 OK\r\n\r\n<html>Sign in"), "login page"),
        (lambda to: to.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nopenapi: 3.0.0"), "cut short"),
        (lambda to: to.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + b" " * 2000), "larger than the limit"),
        (lambda to: to.sendall(b"-ERR unknown command\r\n"), "not HTTP"),
    ],
)
def test_a_bad_reply_gets_its_cause_and_shows_no_secret(serve, monkeypatch, page, message):
    monkeypatch.setattr(fetching, "LARGEST_BYTES", 1000)
    server = serve({"/spec": page})
    with pytest.raises(InputError, match=f"^{server.url}/spec: .*{message}") as error:
        read_api(f"http://me:s3cret@127.0.0.1:{server.port}/spec?key=s3cret")
    assert "s3cret" not in str(error.value)
    assert tokens(server)[0] == "Basic bWU6czNjcmV0"


def test_a_reply_that_trickles_in_is_cut_off(serve, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_SECONDS", 0.2)
    finished = threading.Event()
    server = serve({"/spec": lambda connection: (drip(connection), finished.set())})
    with pytest.raises(InputError, match="did not arrive within"):
        read_api(f"{server.url}/spec")
    assert not finished.is_set()


def test_a_request_that_cannot_be_sent_shows_no_secret(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Connection refused"):
            read_api(f"http://127.0.0.1:{closed.getsockname()[1]}/spec")
    for url, headers in ((serve({}).url, {"Key": "s3cret\nmore"}), ("http://me:s3cret/x@127.0.0.1/spec", {})):
        with pytest.raises(InputError) as error:
            read_api(url, headers=headers)
        assert "s3cret" not in str(error.value)
