"""Makes a server answer without its driver, by sending the first message of its protocol."""

import re
import socket
import struct

_STARTUP = b"\x00\x03\x00\x00user\0postgres\0\0"
# What to send, and a pattern for the start of a working server's reply. No account is needed, so a refusal counts.
_GREETINGS: dict[str | None, tuple[bytes, bytes]] = {
    # The errors of the classes 53 and 57 say that it is full, starting or stopping.
    "postgresql": (struct.pack("!I", len(_STARTUP) + 4) + _STARTUP, rb"R|E(?!.*\0C5[37])"),
    "redis": (b"PING\r\n", rb"\+PONG|-NOAUTH"),
    "mariadb": (b"", rb"...\0\x0a"),
    "rabbitmq": (b"AMQP\0\0\x09\x01", rb"\x01\0\0"),
    "nats": (b"", rb"INFO "),
    "etcd": (b"GET /health HTTP/1.0\r\n\r\n", rb"HTTP/1\.. 200"),
    # Most servers answer this in some way, if only with an error of their own protocol.
    None: (b"GET / HTTP/1.0\r\n\r\n", rb"(?!HTTP/1\.. 5)."),
}
# Some servers, such as memcached, hang up on HTTP on purpose, but answer any other line.
_PLAIN_LINE = b"version\r\n"
_SHOWN_BYTES = 100


def _reply_to(message: bytes, address: str, port: int, timeout_s: float) -> bytes:
    with socket.create_connection((address, port), timeout_s) as connection:
        connection.sendall(message)
        return connection.recv(4096)


def greet(system: str | None, address: str, port: int, timeout_s: float) -> None:
    """Raise an exception unless the server replies as a working one does."""
    greeting, pattern = _GREETINGS[system]
    reply = _reply_to(greeting, address, port, timeout_s)
    if not reply and system is None:
        reply = _reply_to(_PLAIN_LINE, address, port, timeout_s)
    if not reply:
        raise ConnectionError("the connection was closed without a reply")
    if not re.match(pattern, reply, re.DOTALL):
        raise ValueError(f"the server replied {reply[:_SHOWN_BYTES]!r}")
