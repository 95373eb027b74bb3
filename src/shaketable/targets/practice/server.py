"""The practice cloud's HTTP front end. It listens on loopback only."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from shaketable.targets.practice.rules import ApiError, PracticeCloud, Reply
from shaketable.targets.practice.store import Store

_LONGEST_BODY = 2**20


def serve(store: Store, port: int) -> None:
    _Handler.cloud = PracticeCloud(store)
    _Handler.cloud.recover()
    _PracticeServer(("127.0.0.1", port), _Handler).serve_forever()


class _PracticeServer(ThreadingHTTPServer):
    """An HTTP server with a long queue, which starts without asking DNS."""

    request_queue_size = 256

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would look up the host's name.


class _Handler(BaseHTTPRequestHandler):
    """Routes each request to the cloud, and answers in JSON."""

    cloud: PracticeCloud

    def _answer(self) -> None:
        try:
            status, reply = self._route(self._body())
        except ApiError as refusal:
            status, reply = refusal.status, {"error": refusal.reason}
        except Exception as error:
            status, reply = 500, {"error": f"{type(error).__name__}: {error}"}
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = _answer

    def _body(self) -> dict[str, Any]:
        try:
            length = min(int(self.headers.get("Content-Length", 0)), _LONGEST_BODY)
            return {**json.loads(self.rfile.read(length) if length > 0 else b"{}")}
        except (ValueError, TypeError, RecursionError):
            raise ApiError(400, "the body is not a JSON object") from None

    def _route(self, body: dict[str, Any]) -> Reply:
        cloud, request = self.cloud, [self.command, *self.path.strip("/").split("/")]
        match request:
            case ["GET", "health", *role]:
                return cloud.health(role[0] if role else None)
            case ["GET", "inventory"]:
                return cloud.inventory()
            case ["POST", "reservation"]:
                return cloud.reserve(body)
            case ["GET", "metrics"]:
                return cloud.metrics()
            case ["PUT", "metadata", key]:
                return cloud.put_metadata(key, body)
            case ["GET", "metadata", key]:
                return cloud.get_metadata(key)
            case ["POST", "tokens"]:
                return cloud.log_in(body)
        user = cloud.user_of(self.headers.get("X-Token", ""))
        match request:
            case ["GET", "servers"]:
                return cloud.list_servers(user)
            case ["POST", "servers"]:
                return cloud.submit(user, body)
            case ["GET", "servers", server_id]:
                return cloud.show(user, server_id)
            case ["DELETE", "servers", server_id]:
                return cloud.act(user, server_id, "delete", body)
            case ["POST", "servers", server_id, action]:
                return cloud.act(user, server_id, action, body)
        raise ApiError(404, "no such path")

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
