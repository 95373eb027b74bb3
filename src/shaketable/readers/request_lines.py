"""One line of a request log: the combined (or common) format of nginx and Apache, or JSON."""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from shaketable.system.campaign import AGENT, Request

_COMBINED = re.compile(r'[^\["]*\[([^\]]+)\] "((?:[^"\\]|\\.)*)" (\d{3}|-)(?: |$)')
_REQUEST = re.compile(r"([A-Za-z]+) (\S.*?)(?: HTTP/[0-9.]+)?", re.IGNORECASE)
_CLF_TIME = re.compile(r"(\d{1,2})/([A-Za-z]{3})/(\d{4}):(\d\d:\d\d:\d\d(?:\.\d+)?)(?: ([-+]\d{4}))?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_KEYS = ("time", "timestamp", "@timestamp", "ts", "t", "msec", "time_iso8601", "time_local")
_PATH_KEYS = ("path", "request_uri", "uri", "url")
# They describe the recorded connection, not the request.
_NOT_REPLAYED = {
    "host",
    "content-length",
    "connection",
    "transfer-encoding",
    "accept-encoding",
    "user-agent",
    "upgrade",
    "expect",
}


class Logged(NamedTuple):
    time_s: float
    request: Request | None  # None: the server logged something that was no request.
    ours: bool


def parse_line(line: str, *, timed: bool = True) -> Logged:
    """Raises ValueError with the cause."""
    if line.startswith("{"):
        time_s, request = _json_line(line, timed)
    elif match := _COMBINED.match(line):
        status = None if match[3] == "-" else int(match[3])
        asked = _REQUEST.fullmatch(_unescape(match[2]))
        time_s, request = _time_s(match[1]), _http(asked[1], asked[2], status) if asked else None
    else:
        raise ValueError("it is neither in the combined log format nor a JSON object")
    return Logged(time_s, request, f'"{AGENT}' in line.replace("\\/", "/"))


def _unescape(text: str) -> str:
    """Servers log an odd byte as \\xHH. In a URL it is %HH."""
    return re.sub(r"\\(?:x([0-9A-Fa-f]{2})|(.))", lambda match: f"%{match[1]}" if match[1] else match[2], text)


def _http(method: str, target: str, status: int | None, **more: Any) -> Request | None:
    if re.match(r"https?://", target, re.IGNORECASE):
        # Only the path is kept: a log must never choose where traffic goes.
        parts = urlsplit(target)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Request(method.upper(), target, status=status, **more) if target.startswith("/") else None


def _first(record: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _json_line(line: str, timed: bool) -> tuple[float, Request | None]:
    try:
        record = {key.strip().lower(): value for key, value in json.loads(line).items()}
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({getattr(error, 'msg', 'too deep or too large')})") from None
    when = _first(record, _TIME_KEYS)
    if when is None and timed:
        raise ValueError('it has no "time"')
    time_s = _time_s(str(when)) if timed else 0.0
    arguments, headers = record.get("arguments") or {}, record.get("headers") or {}
    if not isinstance(arguments, dict) or not isinstance(headers, dict):
        raise ValueError('"arguments" and "headers" must be objects')
    method, target = _first(record, ("method", "request_method")), _first(record, _PATH_KEYS)
    if target is None and isinstance(record.get("request"), str):
        if not (asked := _REQUEST.fullmatch(record["request"])):
            return time_s, None
        method, target = asked[1], asked[2]
    if target is None:
        if "arguments" not in record:
            raise ValueError('it has neither a "path" nor "arguments"')
        return time_s, Request(arguments=arguments)
    headers = {name: str(value) for name, value in headers.items() if name.lower() not in _NOT_REPLAYED}
    body = _first(record, ("json", "body"))
    if body is not None and ("json" in record or not isinstance(body, str)):
        body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
    status = int(record["status"]) if re.fullmatch(r"[0-9]{3}", str(record.get("status"))) else None
    return time_s, _http(str(method or "GET"), str(target), status, headers=headers, body=body, arguments=arguments)


@lru_cache(maxsize=64)
def _time_s(text: str) -> float:
    text = text.strip()
    try:
        if clf := _CLF_TIME.fullmatch(text):
            month = _MONTHS.index(clf[2].lower()) + 1
            return datetime.fromisoformat(f"{clf[3]}-{month:02}-{clf[1]:0>2}T{clf[4]}{clf[5] or 'Z'}").timestamp()
        if re.fullmatch(r"[0-9.eE+]+", text) and math.isfinite(number := float(text)):
            while number > 1e11:  # Too large for seconds since 1970, so a finer unit.
                number /= 1000
            return number
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise ValueError(
            f"its time '{text[:40]}' is not ISO 8601, a number of seconds, or 25/Dec/2026:10:00:00 +0000"
        ) from None
