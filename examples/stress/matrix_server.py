"""Multiplies matrices on request, and keeps the last three: matrix_server.py PORT LEAKED_KIB_A_REQUEST."""

import sys
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

from matmul import multiply

last, leaked = [], []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        last.clear()
        last.append(multiply(int(self.path[1:])))
        leaked.append(b"x" * 1024 * int(sys.argv[2]))
        self.send_response(204)
        self.end_headers()


TCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
