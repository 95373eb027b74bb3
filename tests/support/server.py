"""A small HTTP server that logs each request and its own freezes: server.py PORT FOLDER."""

import json
import os
import select
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from urllib.parse import parse_qsl, urlsplit

port, folder = int(sys.argv[1]), Path(sys.argv[2])
jobs = []


def log(name, **record):
    with (folder / f"{name}.jsonl").open("a") as file:
        file.write(json.dumps(record) + "\n")


def notice_freezes():
    last = time.monotonic()
    while True:
        time.sleep(0.002)
        now = time.monotonic()
        if now - last > 0.25:
            log("freezes", length_s=now - last)
        last = now


def stop_gracefully(*_):
    log("stops", pid=os.getpid())
    os._exit(0)


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def server_bind(self):
        TCPServer.server_bind(self)

    def verify_request(self, request, client_address):
        """Skip callers that gave up, so that a freeze is the whole outage and no backlog follows it."""
        poll = select.poll()
        poll.register(request, select.POLLRDHUP)
        return not poll.poll(0)

    def handle_error(self, request, client_address):
        pass


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path != "/ready":
            log(
                "requests",
                at=time.monotonic(),
                method=self.command,
                path=self.path,
                body=body,
                headers=dict(self.headers),
            )
        time.sleep(float(query.get("sleep", 0)))
        status, text = int(query.get("status", 200)), query.get("say", "hello")
        if (folder / "broken").exists():
            status, text = 503, (folder / "broken").read_text()
        elif url.path == "/hang-up":
            self.close_connection = True
            return
        elif url.path == "/echo":
            text = f"{self.path} {self.headers.get('Authorization')}"
        elif url.path == "/jobs":
            jobs.append((time.monotonic() + float(query["takes"]), query.get("ends", "done")))
            status, text = 202, json.dumps({"job": {"id": len(jobs) - 1}})
        elif url.path.startswith("/jobs/"):
            due, ending = jobs[int(url.path.rpartition("/")[2])]
            text = json.dumps({"state": ending if time.monotonic() > due else "busy"})
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


server = Server(("127.0.0.1", port), Handler)
signal.signal(signal.SIGTERM, stop_gracefully)
threading.Thread(target=notice_freezes, daemon=True).start()
(folder / "server.pid").write_text(f"{os.getpid()}\n")
server.serve_forever()
