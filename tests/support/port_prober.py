"""Probes HTTP ports at a fixed rate until its input ends, and prints how many seconds each was down.

Usage: port_prober.py INTERVAL TIMEOUT [ADDRESS:]PORT...
"""

import asyncio
import json
import sys
import time


async def ask(port):
    address, _, number = port.rpartition(":")
    reader, writer = await asyncio.open_connection(address or "127.0.0.1", int(number))
    try:
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        return b"hello" in await reader.read()
    finally:
        writer.close()


async def probe(port, timeout_s):
    try:
        return port, await asyncio.wait_for(ask(port), timeout_s)
    except OSError:
        return port, False


async def main(interval_s, timeout_s, ports):
    ended, probes, due = asyncio.create_task(asyncio.to_thread(sys.stdin.read)), [], time.monotonic()
    while not ended.done():
        probes += [asyncio.create_task(probe(port, timeout_s)) for port in ports]
        due += interval_s
        await asyncio.sleep(due - time.monotonic())
    results = await asyncio.gather(*probes)
    print(json.dumps({port: interval_s * sum(each == port and not ok for each, ok in results) for port in ports}))


asyncio.run(main(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))
