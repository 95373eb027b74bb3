"""A small HTTP/1.1 server with a thread for each connection. Unlike http.server, it never answers 501 or 505."""

import json
import socket
import socketserver
from contextlib import suppress
from http import HTTPStatus

from openapi.services.tracker_calls import Refusal

LONGEST_LINE, MOST_HEADERS, LARGEST_BODY = 2**17, 100, 2**24


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.request)
        with suppress(OSError):
            while self.rfile.peek(1) and self.exchange():
                pass
        self.server.connections.discard(self.request)

    def exchange(self):
        """Answer one request, and say whether the connection stays open."""
        try:
            method, target, headers, body = self.read_request()
        except Refusal as refusal:
            self.send(refusal.status, {"Connection": "close"}, {"message": refusal.message})
            # To close with input unread would reset the connection, and the client might lose the reply.
            self.request.shutdown(socket.SHUT_WR)
            self.rfile.read(LARGEST_BODY)
            return False
        self.send(*self.server.answer(method, target, headers, body), head_only=method == "HEAD")
        return headers.get("connection", "").lower() != "close"

    def read_line(self):
        line = self.rfile.readline(LONGEST_LINE)
        if not line.endswith(b"\n"):
            raise Refusal(431, "A line is too long.")
        return line.decode("latin-1").rstrip("\r\n")

    def read_request(self):
        words, headers = self.read_line().split(" "), {}
        if len(words) != 3:
            raise Refusal(400, "The request line is malformed.")
        while line := self.read_line():
            name, colon, value = line.partition(":")
            if not colon or len(headers) > MOST_HEADERS:
                raise Refusal(400, "The headers are malformed.")
            headers[name.lower()] = value.strip(" \t")
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            raise Refusal(411, "The request needs a length.")
        if len(length) > 10 or int(length) > LARGEST_BODY:
            raise Refusal(413, "The body is too large.")
        return words[0], words[1], headers, self.rfile.read(int(length))

    def send(self, status, headers, reply, head_only=False):
        body = b""
        if reply is not None:
            body = json.dumps(reply).encode()
            headers = {**headers, "Content-Type": "application/json", "Content-Length": len(body)}
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{k}: {v}" for k, v in headers.items())]
        self.request.sendall("\r\n".join([*lines, "", ""]).encode() + (b"" if head_only else body))


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, answer):
        super().__init__(("127.0.0.1", port), Connection)
        self.answer, self.connections = answer, set()

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
