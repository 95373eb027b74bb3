"""Serves Prometheus metrics over HTTP, from threads of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from shaketable.core.debug_log import log
from shaketable.core.errors import input_error

_STOP_WITHIN_S = 0.1


class _Server(ThreadingHTTPServer):
    """A server that starts without looking up the name of its host, which can hang."""

    server_bind = TCPServer.server_bind

    def handle_error(self, request: object, client_address: object) -> None:
        """Keep a client that hangs up from putting a traceback on the terminal."""
        log.debug("A request for the metrics failed.", exc_info=True)


@contextmanager
def serving_metrics(listen: str, render: Callable[[], str]) -> Iterator[str]:
    """Answer every GET at [ADDRESS:]PORT with the text of `render`, and yield the URL. Raises InputError."""

    class Handler(BaseHTTPRequestHandler):
        """Answers every GET with the metrics."""

        timeout = 10

        def do_GET(self) -> None:
            body = render().encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    host, _, port = listen.rpartition(":")
    host, remedy = host or "127.0.0.1", "Give a free port, or ADDRESS:PORT with an IPv4 address of this machine."
    if not port.isdecimal():
        raise input_error(f"Cannot listen on '{listen}': it does not end with a port.", remedy)
    try:
        server = _Server((host, int(port)), Handler)
    except (OSError, ValueError, OverflowError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        raise input_error(f"Cannot listen on {listen}: {cause}.", remedy) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[_STOP_WITHIN_S], daemon=True).start()
        try:
            yield f"http://{host}:{server.server_address[1]}/metrics"
        finally:
            server.shutdown()
