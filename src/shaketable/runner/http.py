"""HTTP calls, sent exactly once: no retry, no redirect, no cookie, no proxy."""

import os
import ssl
from functools import cache
from pathlib import Path

import aiohttp
from yarl import URL

from shaketable._version import __version__
from shaketable.hosts.deadline import deadline
from shaketable.hosts.local import LONGEST_REPLY
from shaketable.runner.answers import Answer, could_not_start, judge_http, no_answer
from shaketable.runner.requests import build_request
from shaketable.system.actions import Http, Probe
from shaketable.system.campaign import AGENT, Request
from shaketable.system.templates import Values

# Shorter than servers keep an idle connection, so that a call never meets one being closed.
_KEEP_ALIVE_S = 0.9


class HttpClient:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            headers={"User-Agent": f"{AGENT}{__version__}"},
        )
        # aiohttp would resend an idempotent request on a broken connection, and hide the outage.
        self._session._retry_connection = False

    async def close(self) -> None:
        await self._session.close()

    async def call(self, http: Http, probe: Probe, values: Values, request: Request | None) -> Answer:
        try:
            async with deadline(probe.timeout_s):
                status, reply = await self._exchange(http, values, request or Request())
        except aiohttp.ClientConnectorError as error:
            cause = error.os_error
            plain = cause.errno and cause.errno > 0 and not isinstance(cause, ssl.SSLError)
            return could_not_start("no connection", cause, os.strerror(cause.errno or 0) if plain else str(cause))
        except TimeoutError:
            return no_answer(probe.timeout_s)
        except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, OSError) as error:
            return Answer("unknown", f"the connection broke: {error}")
        except aiohttp.ClientResponseError as error:
            return Answer("failed", f"the reply is not HTTP: {error.message}")
        except (aiohttp.ClientError, ValueError) as error:
            return Answer("failed", f"cannot send the request: {type(error).__name__}: {error}", unsent=True)
        return judge_http(probe, values, request, status, reply)

    async def _exchange(self, http: Http, values: Values, request: Request) -> tuple[int, str]:
        method, url, headers, body = build_request(http, values, request)
        async with self._session.request(
            method,
            URL(url, encoded=True),
            headers=headers,
            data=body,
            allow_redirects=False,
            ssl=_trust(http.verify),
        ) as response:
            kept = bytearray()
            async for chunk in response.content.iter_any():
                if len(kept) < LONGEST_REPLY:
                    kept += chunk
            return response.status, _decode(kept, response.charset)


def _decode(body: bytearray, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        return body.decode(errors="replace")


@cache
def _trust(verify: bool | Path) -> bool | ssl.SSLContext:
    return verify if isinstance(verify, bool) else ssl.create_default_context(cafile=verify)
