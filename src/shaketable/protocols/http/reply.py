"""Reads the replies of one connection, with llhttp as the parser."""

import re
import zlib
from functools import lru_cache

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from shaketable.engine.hosts.local import LONGEST_REPLY

_LONGEST_HEAD = 2**20
_KEPT_HEADERS = frozenset(
    (b"content-type", b"content-length", b"content-encoding", b"transfer-encoding", b"retry-after", b"location")
)
_COMPRESSED = (b"gzip", b"x-gzip", b"deflate")
_GZIP = b"\x1f\x8b"


class BadReply(Exception):
    """The server sent something that cannot be read as an HTTP reply."""


class ReplyReader:
    """Collects one reply at a time. The parser calls the methods whose names start with `on_`."""

    def __init__(self) -> None:
        self._parser = self._new_parser()
        self._is_head = False
        self._headers: dict[bytes, bytes] = {}
        self._all_headers: list[tuple[str, str]] | None = None
        self._body = bytearray()
        self._outside_body = 0
        self._longest = LONGEST_REPLY
        self.status = 0
        self.is_complete = self.is_reusable = False

    def expect(self, is_head: bool, longest: int | None, keeps_headers: bool = False) -> None:
        """Get ready for the reply to a new request, of which at most `longest` bytes are wanted."""
        if self._is_head:  # The parser cannot be told of HEAD, and still waits for that body.
            self._parser = self._new_parser()
        self._is_head, self.is_complete = is_head, False
        self._longest = longest or LONGEST_REPLY
        self._all_headers = [] if keeps_headers else None
        self.status = self._outside_body = 0

    def feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade:
            self.is_complete, self.is_reusable = True, False
        except HttpParserError as error:
            if not self.is_complete:
                raise BadReply(f"the reply is not HTTP: {error}") from None
            self.is_reusable = False
        if not self.is_complete:
            self._outside_body += len(data)
            if self._outside_body > _LONGEST_HEAD:
                raise BadReply("the reply's headers are over 1 MiB")

    @property
    def ends_with_connection(self) -> bool:
        """Whether the reply gives no length, so that its body ends when the server closes the connection."""
        chunked = self._headers.get(b"transfer-encoding", b"").lower().rstrip().endswith(b"chunked")
        return bool(self.status) and not chunked and b"content-length" not in self._headers

    @property
    def retry_after_s(self) -> float | None:
        """The Retry-After header, which `take_text` forgets. A date counts as one second."""
        value = self._headers.get(b"retry-after")
        if value is None:
            return None
        return float(value) if value.strip().isdigit() else 1.0

    @property
    def location(self) -> str:
        """The path in the Location header. Its host may rightly change in a failover, and its query with each call."""
        return re.sub(r"^(\w+:)?//[^/]*|[?#;].*", "", self._headers.get(b"location", b"").decode("latin-1").strip())

    @property
    def headers(self) -> tuple[tuple[str, str], ...]:
        """All the headers in their order, if `expect` was told to keep them."""
        return tuple(self._all_headers or ())

    def take_text(self) -> str:
        """Return the body, decompressed and decoded, and forget the reply. Raises BadReply."""
        headers, body = self._headers, self._body
        self._headers, self._body = {}, bytearray()
        if body and b"content-encoding" in headers and headers[b"content-encoding"].strip().lower() in _COMPRESSED:
            body = _decompress(bytes(body), self._longest)
        try:
            return body.decode(_charset(headers.get(b"content-type", b"")), "replace")
        except (LookupError, ValueError):
            return body.decode(errors="replace")

    def on_message_begin(self) -> None:
        self.is_reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if (name := name.lower()) in _KEPT_HEADERS and not self.status:
            self._headers[name] = value
        if self._all_headers is not None and not self.status:
            self._all_headers.append((name.decode("latin-1"), value.decode(errors="replace").strip()))

    def on_headers_complete(self) -> None:
        if self.is_complete:
            return
        status = self._parser.get_status_code()
        if status < 200 and status != 101:  # An interim reply: the real one follows.
            self._headers.clear()
            if self._all_headers:
                self._all_headers.clear()
            return
        self.status = status
        if self._is_head:
            self.on_message_complete()

    def on_body(self, piece: bytes) -> None:
        self._outside_body = 0
        if self.is_complete:
            self.is_reusable = False
        elif len(self._body) < 2 * self._longest:  # Enough to fill a reply, however badly it was compressed.
            self._body += piece

    def on_message_complete(self) -> None:
        if self.status and not self.is_complete:
            self.is_complete, self.is_reusable = True, self._parser.should_keep_alive()

    def _new_parser(self) -> HttpResponseParser:
        parser = HttpResponseParser(self)
        # Browsers tolerate these mistakes, so a server that makes them is not down.
        parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser


@lru_cache(maxsize=64)
def _charset(content_type: bytes) -> str:
    found = re.search(rb'(?i);\s*charset="?([\w.:-]+)', content_type)
    return found[1].decode() if found else "utf-8"


def _decompress(packed: bytes, longest: int) -> bytearray:
    """Decompress at most `longest` bytes. Deflate may come without its wrapper, and gzip in several parts."""
    is_wrapped = packed.startswith(_GZIP) or (packed[0] & 15 == 8 and int.from_bytes(packed[:2]) % 31 == 0)
    body = bytearray()
    while True:
        stream = zlib.decompressobj(32 + zlib.MAX_WBITS if is_wrapped else -zlib.MAX_WBITS)
        try:
            body += stream.decompress(packed, longest - len(body))
        except zlib.error as error:
            raise BadReply(f"the reply cannot be decompressed: {error}") from None
        if len(body) >= longest:
            return body
        if not stream.eof:
            raise BadReply("the reply cannot be decompressed: it stops short")
        packed = stream.unused_data
        if not packed.startswith(_GZIP):
            return body
