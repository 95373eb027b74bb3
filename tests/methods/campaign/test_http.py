"""The HTTP client, against servers that say exactly what each test wants."""

import asyncio
import gzip
import re
import socket
import ssl
import struct
import subprocess
import time
import zlib
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.bench import need, need_program

from shaketable.core.description.actions import CallSpec, Expectation
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import Placeholder, Template
from shaketable.engine.hosts.local import LONGEST_REPLY
from shaketable.protocols.http.action import Http
from shaketable.protocols.http.client import HttpClient
from shaketable.protocols.http.remote import call_from
from shaketable.protocols.http.reply import ReplyReader

CLOSE, RESET = "close", "reset"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
VALUE = Template((Placeholder("value", "call"),))


def reply(body=b"hello", *headers, status=200):
    return b"\r\n".join([b"HTTP/1.1 %d X" % status, b"Content-Length: %d" % len(body), *headers, b"", body])


@asynccontextmanager
async def serving(*scripts, host="127.0.0.1", tls=None):
    """The nth request gets the nth script: bytes to send, seconds to wait, CLOSE or RESET. Later ones get `reply()`."""
    left, client, handlers = list(scripts), HttpClient(), []
    seen = SimpleNamespace(requests=[], connections=0, open=0, client=client)

    async def handle(reader, writer):
        seen.connections, seen.open = seen.connections + 1, seen.open + 1
        handlers.append(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                request = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"\nContent-Length: (\d+)", request):
                    request += await reader.readexactly(int(length[1]))
                elif b"chunked" in request:
                    request += await reader.readuntil(b"0\r\n\r\n")
                seen.requests.append(request)
                for step in left.pop(0) if left else [reply()]:
                    await act(step, writer)
        writer.transport.abort()
        seen.open -= 1

    async def call(url="http://127.0.0.1:PORT/", *, timeout_s=5, value=None, request=None, **options):
        http = Http(Template.literal(url.replace("PORT", str(seen.port))), **options)
        return await client.call(http, CallSpec(http, timeout_s), {"value": value}, request)

    async with await asyncio.start_server(handle, host, 0, ssl=tls) as server:
        seen.port, seen.call = server.sockets[0].getsockname()[1], call
        try:
            yield seen
        finally:
            await client.close()
            for handler in handlers:
                handler.cancel()


async def act(step, writer):
    if step == RESET:
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()
    elif step == CLOSE:
        writer.close()
        await writer.wait_closed()
    elif isinstance(step, bytes):
        writer.write(step)
        await writer.drain()
    else:
        await asyncio.sleep(step)


def twice(script, **options):
    """The answer to a call, and how many connections it and a second, plain call took."""

    async def main():
        async with serving(script) as server:
            first, second = await server.call(**options), await server.call()
            assert second.outcome == "ok"
            assert second.reply == "hello"
            assert len(server.requests) == 2
            return first, server.connections

    return asyncio.run(main())


def sent(**options):
    async def main():
        async with serving() as server:
            answer = await server.call(**options)
            return answer, [each.replace(b"%d" % server.port, b"PORT") for each in server.requests]

    return asyncio.run(main())


def bytewise(data):
    return [step for index in range(len(data)) for step in (data[index : index + 1], 0.001)]


GOOD = {
    "a length": ([reply(b"abc")], 200, "abc", 1),
    "a byte at a time": (bytewise(reply(b"abc")), 200, "abc", 1),
    "chunks and a trailer": ([CHUNKED, b"1;x=y\r\na\r\n", 0.01, b"2\r\nbc\r\n0\r\nSum: 1\r\n\r\n"], 200, "abc", 1),
    "a length and chunks": ([reply(b"3\r\nabc\r\n0\r\n\r\n", b"Transfer-Encoding: chunked")], 200, "abc", 1),
    "no length": ([b"HTTP/1.1 200 OK\r\n\r\na", 0.01, b"bc", CLOSE], 200, "abc", 2),
    "HTTP/1.0": ([b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nabc"], 200, "abc", 2),
    "a wish to close": ([reply(b"abc", b"Connection: close")], 200, "abc", 2),
    "bare line feeds": ([b"HTTP/1.1 200 OK\nContent-Length: 3\n\nabc"], 200, "abc", 1),
    "204": ([b"HTTP/1.1 204 No Content\r\n\r\n"], 204, "", 1),
    "304 with a length": ([b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"], 304, "", 1),
    "1xx": ([b"HTTP/1.1 100 Go\r\n\r\n", 0.01, b"HTTP/1.1 103 Hint\r\nLink: x\r\n\r\n" + reply(b"abc")], 200, "abc", 1),
    "gzip": ([reply(gzip.compress(b"a") + gzip.compress(b"bc"), b"content-ENCODING: GZip")], 200, "abc", 1),
    "deflate": ([reply(zlib.compress(b"abc"), b"Content-Encoding: deflate")], 200, "abc", 1),
    "bare deflate": ([reply(zlib.compress(b"abc", wbits=-15), b"Content-Encoding: deflate")], 200, "abc", 1),
    "a charset": ([reply(b"\xe9", b'Content-Type: text/plain; charset="latin-1"')], 200, "é", 1),
    "an unknown charset": ([reply("é".encode(), b"Content-Type: text/plain; charset=hex")], 200, "é", 1),
    "a second reply": ([reply(b"abc") + reply(b"stray", status=500)], 200, "abc", 2),
    "more than its length": ([reply(b"abc") + b"def"], 200, "abc", 2),
}
BAD = {
    "closed at once": ([CLOSE], "unknown", "the connection broke"),
    "closed in the head": ([b"HTTP/1.1 200 OK\r\nServ", CLOSE], "unknown", "the connection broke"),
    "closed after a 100": ([b"HTTP/1.1 100 Go\r\n\r\n", CLOSE], "unknown", "the connection broke"),
    "closed in the body": ([reply()[:-1], CLOSE], "unknown", "the connection broke"),
    "closed between chunks": ([CHUNKED, b"1\r\na\r\n", CLOSE], "unknown", "the connection broke"),
    "reset, with no length": ([b"HTTP/1.1 200 OK\r\n\r\na", 0.01, RESET], "unknown", "the connection broke"),
    "not HTTP": ([b"-ERR unknown command\r\n"], "failed", "not HTTP"),
    "a bad chunk": ([CHUNKED, b"zz\r\n"], "failed", "not HTTP"),
    "endless headers": ([b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2**21], "failed", "headers are over"),
    "bad gzip": ([reply(b"plain text", b"Content-Encoding: gzip")], "failed", "decompressed"),
    "half a gzip": ([reply(gzip.compress(b"abc")[:-9], b"Content-Encoding: gzip")], "failed", "decompressed"),
    "an upgrade": ([b"HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"], "failed", "HTTP 101"),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_reply_is_read_to_its_end_and_no_further(name):
    script, status, text, connections = GOOD[name]
    answer, used = twice(script)
    assert answer.outcome == "ok"
    assert answer.status == status
    assert answer.reply == text
    assert used == connections


@pytest.mark.parametrize("name", BAD)
def test_a_bad_reply_has_its_outcome_and_costs_its_connection(name):
    script, outcome, words = BAD[name]
    answer, used = twice(script)
    assert answer.outcome == outcome
    assert used == 2
    assert words in answer.detail


@pytest.mark.parametrize(("head", "connections"), [(reply()[:-5], 1), (CHUNKED, 1), (reply(), 2)])
def test_head_waits_for_no_body(head, connections):
    answer, used = twice([head], method="HEAD")
    assert answer.outcome == "ok"
    assert answer.reply == ""
    assert used == connections


def answers_on_one_connection(scripts, calls):
    """Make each call, which is a function of the usual CallSpec that gives a CallSpec, values and a logged request."""

    async def main():
        async with serving(*scripts) as server:
            http = Http(Template.literal(f"http://127.0.0.1:{server.port}/"))
            usual = CallSpec(http, 5)
            answers = [await server.client.call(http, *call(usual)) for call in calls]
            assert server.connections == 1
            return answers

    return asyncio.run(main())


def test_a_repeated_reply_is_parsed_once_and_any_change_is_seen(monkeypatch):
    parsed, feed = [], ReplyReader.feed
    monkeypatch.setattr(ReplyReader, "feed", lambda reader, data: (parsed.append(data), feed(reader, data)))
    replies = [reply(), reply(), reply(status=500), reply(status=500), reply(b"hallo")]
    answers = answers_on_one_connection([[each] for each in replies], [lambda usual: (usual, {}, None)] * 5)
    assert [each.outcome for each in answers] == ["ok", "ok", "failed", "failed", "ok"]
    assert [each.reply for each in answers] == ["hello"] * 4 + ["hallo"]
    assert [each.connection for each in answers] == ["new"] + ["kept"] * 4
    assert parsed == replies[::2]


def test_a_repeated_reply_is_judged_anew_for_another_kind_of_call():
    calls = [
        lambda usual: (usual, {}, None),
        lambda usual: (usual, {}, LoggedRequest(status=404)),
        lambda usual: (usual, {}, None),
        lambda usual: (replace(usual, outcomes={404: "failed"}), {}, None),
    ]
    answers = answers_on_one_connection([[reply(status=404)]] * 4, calls)
    assert [each.outcome for each in answers] == ["refused", "ok", "refused", "failed"]


def test_a_repeated_reply_must_meet_what_each_call_expects():
    expecting = CallSpec(Http(Template.literal("")), 5, expect=Expectation(equals=VALUE))
    calls = [lambda _, value=value: (expecting, {"value": value}, None) for value in ("hello", "goodbye")]
    assert [each.outcome for each in answers_on_one_connection([], calls)] == ["ok", "failed"]


def test_a_body_that_looks_like_the_last_reply_is_still_a_body():
    nested = [reply(reply(), status=500).removesuffix(reply()), 0.05, reply()]
    answers = answers_on_one_connection([[reply()], nested], [lambda usual: (usual, {}, None)] * 2)
    assert [each.status for each in answers] == [200, 500]


@pytest.mark.parametrize("packed", [False, True])
def test_only_the_start_of_a_huge_reply_is_kept(packed):
    body = b"x" * (8 * LONGEST_REPLY)
    answer, used = twice([reply(gzip.compress(body, 1), b"Content-Encoding: gzip") if packed else reply(body)])
    assert answer.outcome == "ok"
    assert used == 1
    assert LONGEST_REPLY <= len(answer.reply) < 3 * LONGEST_REPLY


@pytest.mark.parametrize("script", [[9, reply(b"late")], [CHUNKED, *[b"1\r\na\r\n", 0.02] * 400]], ids=["mute", "drip"])
def test_the_deadline_is_for_the_whole_reply_and_is_each_calls_own(script):
    async def main():
        async with serving([reply()], script, [reply()], [0.4, reply()]) as server:
            answers = [await server.call(timeout_s=each) for each in (60, 0.2, 0.3, 60)]
            assert [each.detail or each.reply for each in answers] == ["hello", "no answer in 200 ms", "hello", "hello"]
            assert answers[1].outcome == "unknown"
            assert server.connections == 2

    asyncio.run(main())


def test_a_stall_of_the_tester_is_not_the_systems_timeout():
    async def main():
        async with serving([reply()], [0.05, reply()]) as server:
            await server.call()
            asyncio.get_running_loop().call_later(0.02, time.sleep, 0.3)
            assert (await server.call(timeout_s=0.2)).outcome == "ok"

    asyncio.run(main())


@pytest.mark.parametrize("ending", [CLOSE, RESET, reply(status=408)], ids=["closed", "reset", "408"])
def test_a_kept_connection_that_the_server_gave_up_is_not_used(ending):
    async def main():
        async with serving([reply(), 0.01, ending]) as server:
            await server.call()
            while server.open:
                await asyncio.sleep(0.005)
            await asyncio.sleep(0.005)
            assert (await server.call()).status == 200
            assert server.connections == 2

    asyncio.run(main())


def test_an_idle_connection_is_closed_before_a_server_would():
    async def main():
        async with serving() as server, asyncio.timeout(10):
            await server.call(timeout_s=60)
            assert server.open == 1
            while server.open:
                await asyncio.sleep(0.02)

    asyncio.run(main())


@pytest.mark.parametrize("ending", [CLOSE, RESET])
def test_a_request_is_never_sent_twice(ending):
    async def main():
        async with serving([reply()], [ending]) as server:
            outcomes = [(await server.call()).outcome for _ in range(2)]
            await asyncio.sleep(0.05)
            assert outcomes == ["ok", "unknown"]
            assert len(server.requests) == 2
            assert server.connections == 1

    asyncio.run(main())


@pytest.mark.parametrize("farewell", [b"", reply(status=408)], ids=["closed", "408"])
@pytest.mark.parametrize("is_crash", [False, True])
def test_a_request_that_crossed_the_servers_close_goes_out_on_a_new_connection(farewell, is_crash):
    """The server acts between two turns of the client's loop, so the client cannot have seen the close."""

    async def main():
        loop, client = asyncio.get_running_loop(), HttpClient()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            http = Http(Template.literal(f"http://127.0.0.1:{listener.getsockname()[1]}/"), "POST")

            async def serve_one():
                connection, _ = await loop.sock_accept(listener)
                await loop.sock_recv(connection, 9999)
                connection.send(reply())
                return connection

            first = asyncio.create_task(serve_one())
            await client.call(http, CallSpec(http, 5), {}, None)
            with await first as kept:
                kept.send(farewell)
            if is_crash:
                listener.close()
            second = None if is_crash else asyncio.create_task(serve_one())
            answer = await client.call(http, CallSpec(http, 5), {}, None)
            assert answer.outcome == ("failed" if is_crash else "ok")
            assert answer.connection == "new"
            if second:
                (await second).close()
        await client.close()

    asyncio.run(main())


def test_retry_after_is_passed_on():
    answer, _ = twice([reply(b"", b"Retry-After: 7", status=503)])
    assert answer.outcome == "failed"
    assert answer.retry_after_s == 7


def test_the_reply_to_a_cancelled_call_answers_no_other():
    async def main():
        async with serving([0.1, reply(b"stale")]) as server:
            first = asyncio.create_task(server.call())
            while not server.requests:
                await asyncio.sleep(0.001)
            first.cancel()
            await asyncio.wait([first])
            assert (await server.call()).reply == "hello"
            assert server.connections == 2

    asyncio.run(main())


def test_what_goes_on_the_wire():
    _, (plain,) = sent(url="http://me:p%40ss@127.0.0.1:PORT?q=é a#part")
    assert plain.startswith(b"GET /?q=%C3%A9%20a HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\nUser-Agent: shaketable/")
    assert plain.endswith(b"\r\nAuthorization: Basic bWU6cEBzcw==\r\n\r\n")
    _, (named,) = sent(method="POST", headers={"host": VALUE}, value="shop")
    assert re.findall(rb"(?i)host: .*\r|content-.*\r", named) == [b"Host: shop\r", b"Content-Length: 0\r"]
    _, (chunks,) = sent(method="PUT", headers={"Transfer-Encoding": VALUE}, body=VALUE, value="chunked")
    assert chunks.endswith(b"\r\n\r\n7\r\nchunked\r\n0\r\n\r\n")


@pytest.mark.parametrize(
    "options",
    [
        *({"headers": {"X": VALUE}, "value": f"a{each}Evil: 1"} for each in ("\r\n", "\n", "\r", "\0")),
        {"request": LoggedRequest(headers={"Evil: 1\r\nX": "a"})},
        {"request": LoggedRequest(headers={"X": "a\r\nEvil: 1"})},
        {"request": LoggedRequest(method="GET / HTTP/1.1\r\nEvil: 1\r\nX:")},
        {"headers": {"Content-Length": VALUE}, "value": 0, "body": Template.literal("GET /evil HTTP/1.1\r\n\r\n")},
        {"url": "http://127.0.0.1%0d%0aEvil:PORT/"},
        {"url": "ftp://127.0.0.1:PORT/"},
    ],
)
def test_a_value_that_would_break_out_of_its_place_is_not_sent(options):
    answer, requests = sent(**options)
    assert answer.outcome == "failed"
    assert answer.unsent is True
    assert requests == []


def test_a_recorded_path_cannot_add_a_header():
    _, (request,) = sent(request=LoggedRequest(path="/a HTTP/1.1\r\nEvil: 1"))
    assert request.startswith(b"GET /a%20HTTP/1.1%0D%0AEvil:%201 HTTP/1.1\r\n")


def test_another_hosts_curl_is_given_no_broken_header():
    probe = CallSpec(Http(Template.literal("http://127.0.0.1/"), headers={"X": VALUE}), 1)
    with pytest.raises(ValueError, match="control character"):
        asyncio.run(call_from(None, probe, {"value": "a\r\nEvil: 1"}, None))


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        need(False, "IPv6 on loopback")

    async def main():
        async with serving(host="::1") as server:
            assert (await server.call("http://[::1]:PORT/")).reply == "hello"
            assert b"\r\nHost: [::1]:%d\r\n" % server.port in server.requests[0]

    asyncio.run(main())


def test_a_name_is_looked_up_once_and_each_of_its_addresses_is_tried(monkeypatch):
    real, asked = socket.getaddrinfo, []

    def look_up(host, port, family=0, type=0, proto=0, flags=0):
        if flags & socket.AI_NUMERICHOST or not host.endswith(".test"):
            return real(host, port, family, type, proto, flags)
        asked.append(host)
        time.sleep(0.3 if host == "slow.test" else 0)
        if host != "shop.test":
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [*real("127.0.0.2", port, type=type), *real("127.0.0.1", port, type=type)]

    async def main():
        async with serving() as server:
            answers = await asyncio.gather(*(server.call("http://shop.test:PORT/") for _ in range(5)))
            assert [each.reply for each in answers] == ["hello"] * 5
            assert asked == ["shop.test"]
            assert (await server.call("http://localhost:PORT/")).reply == "hello"
            assert (await server.call("http://slow.test:PORT/", timeout_s=0.05)).outcome == "unknown"
            for _ in range(2):
                missing = await server.call("http://gone.test:PORT/")
                assert missing.outcome == "failed"
                assert missing.detail == "no connection: [Errno -2] no such name"
            assert asked.count("gone.test") == 2

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    asyncio.run(main())


def test_tls(tmp_path):
    key, own = tmp_path / "key", tmp_path / "ca.pem"
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key, "-out", own]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([need_program("openssl"), "req", "-x509", *kind, *names], check=True, capture_output=True)
    context, url = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), "https://localhost:PORT/"
    context.load_cert_chain(own, key)
    scripts = [reply(b"x" * 100_000)], [b"HTTP/1.1 200 OK\r\n\r\nabc", CLOSE], [reply()[:-1], RESET], [reply()]

    async def main():
        async with serving(*scripts, tls=context) as server:
            answers = [await server.call(url, verify=own) for _ in scripts]
            assert [each.reply or each.outcome for each in answers] == ["x" * 100_000, "abc", "unknown", "hello"]
            assert server.connections == 3
            # Neither may borrow the connection that is now kept.
            for refused in (await server.call(url), await server.call("https://127.0.0.1:PORT/", verify=own)):
                assert refused.outcome == "failed"
                assert "certificate" in refused.detail
        async with serving() as mute:
            assert (await mute.call(url, verify=False, timeout_s=0.1)).outcome == "unknown"

    asyncio.run(main())
