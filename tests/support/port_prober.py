"""Probes HTTP ports at a fixed rate until its input ends, and prints how many seconds each was down.

Usage: port_prober.py INTERVAL TIMEOUT [ADDRESS:]PORT...
"""

import asyncio
import json
import sys
import time
from contextlib import suppress


async def ask(port):
    address, _, number = port.rpartition(":")
    reader, writer = await asyncio.open_connection(address or "127.0.0.1", int(number))
    try:
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        return b"hello" in await reader.read()
    finally:
        writer.close()


async def probe(port, timeout_s):
    """When the probe was sent, and when it was answered. The second is None if it failed."""
    sent = time.monotonic()
    with suppress(OSError):
        if await asyncio.wait_for(ask(port), timeout_s):
            return sent, time.monotonic()
    return sent, None


def downtime_s(probes):
    """A port is down from the sending of a probe that fails, until the next answer to any probe."""
    answers = sorted(answered for _, answered in probes if answered)
    total_s = up_again = 0.0
    for sent, answered in probes:
        if answered is None and sent >= up_again:
            up_again = next((each for each in answers if each > sent), time.monotonic())
            total_s += up_again - sent
    return total_s


async def main(interval_s, timeout_s, ports):
    ended, due = asyncio.create_task(asyncio.to_thread(sys.stdin.read)), time.monotonic()
    probes = {port: [] for port in ports}
    print("probing", flush=True)
    while not ended.done():
        for port in ports:
            probes[port].append(asyncio.create_task(probe(port, timeout_s)))
        due += interval_s
        await asyncio.sleep(due - time.monotonic())
    print(json.dumps({port: downtime_s(await asyncio.gather(*probes[port])) for port in ports}))


asyncio.run(main(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))
