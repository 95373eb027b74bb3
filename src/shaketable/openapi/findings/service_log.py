"""Reads what the service added to its log file while a request was under way."""

import asyncio
import time
from pathlib import Path

from shaketable.openapi.findings.logged_errors import LoggedError, error_in

__all__ = ["LoggedError", "ServiceLog"]

_MOST_BYTES = 4 * 2**20
_POLL_S = 0.02
_WAIT_S = 0.5
# A log that has had nothing on this many failures in a row is given less time.
_MISSES, _SHORT_WAIT_S = 5, 0.1


class ServiceLog:
    """A log file that the service appends to. It may be rotated, or be missing for a while."""

    def __init__(self, path: Path | str) -> None:
        self._path = Path(path)
        self._inode: int | None = None
        self._misses = 0

    def mark(self) -> int:
        """The log's present end. Call it before sending a request."""
        try:
            status = self._path.stat()
        except OSError:
            self._inode = None
            return 0
        self._inode = status.st_ino
        return status.st_size

    async def error_since(self, mark: int) -> LoggedError | None:
        """The error that was logged after the mark. It waits until one has a site and the log has stopped growing."""
        deadline = time.monotonic() + (_WAIT_S if self._misses < _MISSES else _SHORT_WAIT_S)
        seen, error = b"", None
        while True:
            data = self._read(mark)
            if data != seen:
                seen, error = data, await asyncio.to_thread(error_in, data.decode(errors="replace"))
            elif error and error.site:
                break
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL_S)
        self._misses = 0 if error and error.site else self._misses + 1
        return error

    def _read(self, mark: int) -> bytes:
        try:
            status = self._path.stat()
            if status.st_ino == self._inode:
                return _bytes_of(self._path, mark if mark <= status.st_size else 0)
            siblings = (each for each in self._path.parent.iterdir() if each.name.startswith(self._path.stem))
            rotated = [_bytes_of(each, mark) for each in siblings if each.lstat().st_ino == self._inode]
            return b"".join([*rotated[:1], _bytes_of(self._path, 0)])
        except OSError:
            return b""


def _bytes_of(path: Path, start: int) -> bytes:
    if not path.is_file():  # Opening a pipe could block the run.
        return b""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(_MOST_BYTES)
