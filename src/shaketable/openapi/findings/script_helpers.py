"""The functions that a finding's script calls. Those that it needs are copied into it, with all that they use.

They may therefore use only the standard library, steps.py and values/encoding.py.
"""

import http.client
import json
import os
import random
import re
import string
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from shaketable.openapi.steps import MISSING, ApiReply, Request, value_at
from shaketable.openapi.values.encoding import encode_filled

# Each script has its own values for these.
URL = ""
HEADERS: dict[str, dict[str, str]] = {}
TIMEOUT_S = 0.0

VARIABLE = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
SKIPPED = ApiReply(0, "it needs a value that an earlier reply does not have")
# The replies of this try that say nothing about the defect.
unusable: list[ApiReply] = []
# The replies of this try after which an object may exist that the clean-up does not remove.
unclear: list[ApiReply] = []
connected = threading.Event()


@dataclass
class ScriptOutcome:
    """Whether a try showed the defect, and the replies that had to succeed before it could."""

    shown: bool
    needs: Sequence[ApiReply] = ()


def main(attempt: Callable[[str], ScriptOutcome], tries: int, token_length: int) -> int:
    missing = sorted({name for name in VARIABLE.findall(f"{URL} {HEADERS}") if not os.environ.get(name)})
    if missing:
        print(f"Set {' and '.join(missing)} in the environment.", file=sys.stderr)
        return 2
    was_tested = False
    for _ in range(tries):
        unusable.clear()
        unclear.clear()
        token = "".join(random.choices(string.ascii_lowercase, k=token_length))
        try:
            outcome = attempt(token)
        except Exception as error:  # Python would exit with 1, as if the defect had shown.
            print(f"A request could not be sent: {without_secrets(str(error))}", file=sys.stderr)
            break
        finally:
            if unclear:
                print(f"A call failed, so an object may be left. The names of this try start with {token}.")
        if outcome.shown:
            print("The defect is there.")
            return 1
        was_tested = was_tested or (not unusable and all(reply.ok for reply in outcome.needs))
        if any(reply.status in (401, 429) for reply in unusable):
            break
    print("The defect did not show." if was_tested else "A request that the test needs failed, so it shows nothing.")
    return 0 if was_tested else 3


def call(method: str, path: str, start: Callable[[], Any] | None = None, **parts: Any) -> ApiReply:
    """Send one request on a new connection, with no proxy and no redirects. `start` is called once it is open."""
    try:
        request = encode_filled(Request("", method, path, **parts))
    except (TypeError, ValueError):  # A part of it is MISSING, or would change the path.
        print(f"{method} {path} is skipped: {SKIPPED.text}")
        return SKIPPED
    user = parts.get("user", "first")
    headers = {"User-Agent": "shaketable", "Accept": "*/*"}
    headers |= {name.title(): from_environment(value) for name, value in HEADERS.get(user, {}).items()}
    headers |= {name.title(): value for name, value in request.headers.items()}
    url = urlsplit(from_environment(URL))
    connect = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}.get(url.scheme)
    if connect is None:
        raise ValueError("the URL must start with http:// or https://")
    connection = connect(url.netloc.rpartition("@")[2], timeout=TIMEOUT_S)
    raw_headers = {name: value.encode("utf-8", "surrogatepass") for name, value in headers.items()}
    try:
        connection.connect()
        connected.set()
        if start:
            start()
        connection.request(method, url.path.rstrip("/") + request.target, request.body, raw_headers)
        reply = read_reply(connection.getresponse())
    except (OSError, http.client.HTTPException) as error:
        if not connected.is_set():  # The service was not there to begin with, which is not the defect.
            raise
        reply = ApiReply(None, str(error))
    finally:
        connection.close()
    if reply.status in (None, 429) or (reply.status == 401 and user != "anonymous"):
        unusable.append(reply)
    if method in ("POST", "PUT") and (reply.status is None or reply.status >= 500):
        unclear.append(reply)
    said = "" if reply.ok else without_secrets(reply.text.strip())[:200]
    sys.stdout.write(f"{method} {request.target[:200]} -> {reply.status or 'no reply'} {said and ascii(said)}\n")
    return reply


def read_reply(response: http.client.HTTPResponse) -> ApiReply:
    text, tree = response.read(2**22).decode(errors="replace"), None
    with suppress(ValueError, RecursionError):
        tree = json.loads(text)
    return ApiReply(response.status, text, {name.lower(): value for name, value in response.getheaders()}, tree)


def from_environment(text: str) -> str:
    return VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def without_secrets(text: str) -> str:
    for name in VARIABLE.findall(str(HEADERS)):
        text = text.replace(os.environ[name].strip().rpartition(" ")[2], "***")
    return text


def clean_up(method: str, path: str, **parts: Any) -> None:
    """Remove something that the try made. What comes of that has no bearing on the defect."""
    count = len(unusable)
    reply = call(method, path, **parts)
    if not reply.ok and reply.status not in (SKIPPED.status, 404, 410):
        unclear.append(reply)
    del unusable[count:]


def racer(method: str, path: str, delay_s: float = 0.0, **parts: Any) -> Callable[[threading.Barrier], ApiReply]:
    """A request for `race`. It connects, waits for the others to do so, and is sent after its delay."""

    def run(barrier: threading.Barrier) -> ApiReply:
        def start() -> None:
            with suppress(threading.BrokenBarrierError):
                barrier.wait()
            time.sleep(delay_s)

        try:
            return call(method, path, start, **parts)
        finally:
            barrier.abort()  # If this request was not sent, the others must not wait for it.

    return run


def race(*racers: Callable[[threading.Barrier], ApiReply]) -> list[ApiReply]:
    barrier = threading.Barrier(len(racers))
    with ThreadPoolExecutor(len(racers)) as pool:
        return list(pool.map(lambda run: run(barrier), racers))


def field_of(reply: ApiReply, *pointer: str | int) -> Any:
    return value_at(reply.json, pointer) if reply.ok else MISSING


def header_of(reply: ApiReply, name: str) -> Any:
    return reply.headers.get(name, MISSING) if reply.ok else MISSING


def location_of(reply: ApiReply, index: int) -> Any:
    """A segment of the path in the Location header."""
    segments = [unquote(each) for each in urlsplit(reply.headers.get("location", "")).path.split("/") if each]
    return segments[index] if reply.ok and -len(segments) <= index < len(segments) else MISSING


def joined(*parts: Any) -> Any:
    return MISSING if MISSING in parts else "".join(map(str, parts))


def has_value(reply: ApiReply, pointer: Sequence[str | int], value: Any) -> bool | None:
    """Whether a field of the reply equals the value, or None if a request failed."""
    return None if not reply.ok or value is MISSING else bool(value_at(reply.json, pointer) == value)


def is_listed(
    pages: Sequence[ApiReply], items: Sequence[str | int], key: Sequence[str | int], value: Any
) -> bool | None:
    """Whether an item on one of the pages has the value at the key, or None if a request failed."""
    lists = [field_of(page, *items) for page in pages]
    if value is MISSING or not all(isinstance(each, list) for each in lists):
        return None
    return any(value_at(item, key) == value for each in lists for item in each)
