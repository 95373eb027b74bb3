"""A server whose every request does a known thing to its resources: leaky.py PORT, then GET /WHAT/N."""

import hashlib
import mmap
import os
import random
import socket
import sys
import threading
import time
from collections import deque

KIB = 1024
kept, garbage, cache, held, state = [], [], deque(), [], {"most": 0}


def pages(kib):
    """Its own mapping, so that no allocator blurs what it takes and gives back."""
    return mmap.mmap(-1, max(kib, 4) * KIB, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE)


def sawtooth(kib):
    garbage.append(pages(kib))
    if len(garbage) >= 40:
        garbage.clear()


def fill_cache(entries):
    cache.append(pages(128))
    if len(cache) > entries:
        cache.popleft()


def hold(mib):
    del held[mib:]
    held.extend(pages(KIB) for _ in range(mib - len(held)))


def briefly(mib):
    pages(mib * KIB).close()


def burn(ms):
    ends = time.process_time() + ms / 1000
    while time.process_time() < ends:
        hashlib.sha1(b"x" * 2000)


def retain(mib):
    """As an allocator that never gives memory back."""
    if mib > state["most"]:
        kept.append(pages((mib - state["most"]) * KIB))
        state["most"] = mib


ACTIONS = {
    "nothing": lambda _: None,
    "leak": lambda kib: kept.append(pages(kib)),
    "heap": lambda kib: kept.append(b"x" * random.randint(1, 2 * kib * KIB)),
    "sawtooth": sawtooth,
    "cache": fill_cache,
    "jitter": lambda mib: hold(random.randint(1, mib)),
    "hold": hold,
    "briefly": briefly,
    "retain": retain,
    "files": lambda count: kept.extend(os.open("/dev/null", os.O_RDONLY) for _ in range(count)),
    "threads": lambda _: threading.Thread(target=threading.Event().wait, daemon=True).start(),
    "burn": burn,
    "sleep": lambda ms: time.sleep(ms / 1000),
    "die": lambda n: n > 50 and os.kill(os.getpid(), 9),
}


def answer(connection):
    words = connection.recv(65536).split()[1].decode().strip("/").split("/")
    status = b"204 Done"
    try:
        for what, amount in zip(words[::2], words[1::2], strict=True):
            ACTIONS[what](int(amount))
    except (OSError, MemoryError):
        status = b"503 No room"
    connection.sendall(b"HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n" % status)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=1024) as server:
        while True:
            try:
                with server.accept()[0] as connection:
                    answer(connection)
            except (OSError, IndexError):
                time.sleep(0.002)
