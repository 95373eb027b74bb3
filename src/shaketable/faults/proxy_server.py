"""A TCP proxy that can misbehave. Its arguments are the address to listen on, the one to go to, and its file of orders.

A delay is added to what goes to the server, so a round trip takes that much longer. A black hole holds everything back
until it ends, as a network that drops packets does for TCP.
"""

import asyncio
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOOK_EVERY_S = 0.01
_PIECE = 65536
_PIECES_UNDER_WAY = 256


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]") or "127.0.0.1", int(port)


def _reset(writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


class _Proxy:
    def __init__(self, to: str) -> None:
        self._to, self._effect, self._delay_s = _split(to), "", 0.0
        self._passing = asyncio.Event()
        self._passing.set()
        self._writers: set[asyncio.StreamWriter] = set()

    async def obey(self, orders: Path) -> None:
        applied = orders.with_name(f"{orders.name}.applied")
        while True:
            effect, delay_s = "", "0"
            with suppress(OSError, ValueError):
                effect, delay_s = orders.read_text().split()
            if effect != self._effect:
                self._effect, self._delay_s = effect, float(delay_s)
                (self._passing.clear if effect == "black_hole" else self._passing.set)()
                for writer in list(self._writers) if effect == "reset" else ():
                    _reset(writer)
                with suppress(OSError):
                    applied.touch() if effect else applied.unlink()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = [writer]
        self._writers.add(writer)
        try:
            await self._passing.wait()
            if self._effect == "reset":
                raise ConnectionResetError
            far_reader, far_writer = await asyncio.open_connection(*self._to)
            ends.append(far_writer)
            self._writers.add(far_writer)
            async with asyncio.TaskGroup() as group:
                for source, sink in ((reader, far_writer), (far_reader, writer)):
                    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_PIECES_UNDER_WAY)
                    group.create_task(self._take(source, queue, is_delayed=source is reader))
                    group.create_task(self._give(queue, sink))
        except* OSError:
            for end in ends:
                _reset(end)
        finally:
            for end in ends:
                self._writers.discard(end)
                end.close()

    async def _take(
        self, source: asyncio.StreamReader, queue: asyncio.Queue[tuple[float, bytes]], *, is_delayed: bool
    ) -> None:
        data = b"more"
        while data:
            data = await source.read(_PIECE)
            await queue.put((time.monotonic() + self._delay_s * is_delayed, data))

    async def _give(self, queue: asyncio.Queue[tuple[float, bytes]], sink: asyncio.StreamWriter) -> None:
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - time.monotonic())
            await self._passing.wait()
            if sink.is_closing():
                raise ConnectionResetError
            if not data:
                sink.write_eof()
                return
            sink.write(data)
            await sink.drain()


async def _run(listen: str, to: str, orders: str) -> None:
    proxy = _Proxy(to)
    async with await asyncio.start_server(proxy.serve, *_split(listen), backlog=1024):
        await proxy.obey(Path(orders))


def main() -> None:
    try:
        asyncio.run(_run(*sys.argv[1:4]))
    except OSError as error:
        sys.exit(f"cannot listen on {sys.argv[1]}: {error.strerror}")
