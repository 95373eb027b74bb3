"""Tells connections without TLS when they can read, at a fraction of what the event loop spends on that."""

import asyncio
import select
from collections.abc import Callable


class Poller:
    """Watches many sockets with one epoll. The event loop watches only that, so replies share a callback."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._readers: dict[int, Callable[[], None]] = {}
        self._epoll = self._open()

    def watch(self, descriptor: int, read: Callable[[], None]) -> None:
        if self._epoll.closed:  # A clean-up may still make a call after its client was closed.
            self._epoll = self._open()
        self._epoll.register(descriptor, select.EPOLLIN)
        self._readers[descriptor] = read

    def forget(self, descriptor: int) -> None:
        """Call this before the socket is closed."""
        if self._readers.pop(descriptor, None):
            self._epoll.unregister(descriptor)

    def close(self) -> None:
        if not self._epoll.closed:
            self._loop.remove_reader(self._epoll.fileno())
            self._readers.clear()
            self._epoll.close()

    def _open(self) -> "select.epoll":
        epoll = select.epoll()
        self._loop.add_reader(epoll.fileno(), self._read)
        return epoll

    def _read(self) -> None:
        readers = self._readers
        for descriptor, _ in self._epoll.poll(0):
            if read := readers.get(descriptor):  # An earlier reader may have closed this connection.
                read()
