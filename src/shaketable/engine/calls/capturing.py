"""Takes the values of captures from a reply, and finds out when a token among them expires."""

import base64
import json
import math
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from shaketable.core.description.captures import Capture
from shaketable.core.history.learned_secrets import learn_secret, learn_secret_fields
from shaketable.core.templates import MissingValue, as_text, json_field
from shaketable.engine.calls.answers import Answer

_JWT = re.compile(r"\beyJ[\w-]+\.([\w-]+)\.")


def captured_from(answer: Answer, captures: Iterable[Capture], *, is_login: bool = False) -> dict[str, Any]:
    """Raises MissingValue, whose message does not quote the reply, because that may hold a secret."""
    values = {}
    for capture in captures:
        try:
            value = values[capture.name] = _value_of(capture, answer)
        except MissingValue as missing:
            raise MissingValue(f"cannot capture '{capture.name}': {missing}") from None
        if capture.looks_secret or (is_login and capture.may_be_a_login(value)):
            learn_secret(as_text(value))
    return values


def is_usable(value: Any) -> bool:
    """With one of these values in its path, a request would be for the whole collection, or for its parent."""
    return value not in (None, "", ".", "..")


def learn_secrets_of(answer: Answer) -> None:
    """Learn the tokens in a reply to a login, even if it is not captured. A message may go on to quote it."""
    with suppress(ValueError, RecursionError):
        learn_secret_fields(json.loads(answer.text))


def lifetime_s(answer: Answer, values: Iterable[Any]) -> float:
    """For how long the captured values are good, as far as the reply's `expires_in` or a JWT's `exp` says."""
    lifetimes = [each for value in values if isinstance(value, str) for each in _jwt_lifetimes_s(value)]
    with suppress(MissingValue, TypeError, ValueError, OverflowError):
        lifetimes.append(float(json_field(answer.text, "expires_in")))
    return min((each for each in lifetimes if each > 0), default=math.inf)


def _jwt_lifetimes_s(value: str) -> Iterator[float]:
    """The server's clock may differ from ours, so the time from `iat` to `exp` counts too."""
    found = _JWT.search(value)
    if found:
        with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
            claims = json.loads(base64.urlsafe_b64decode(found[1] + "=="))
            yield float(claims["exp"]) - time.time()
            yield float(claims["exp"]) - float(claims["iat"])


def _value_of(capture: Capture, answer: Answer) -> Any:
    if capture.source == "reply":
        return json_field(answer.text, capture.path) if capture.path else answer.text.strip()
    if capture.source == "matches":
        found = re.search(capture.path, answer.text, re.MULTILINE)
        if found is None:
            raise MissingValue("nothing in the reply matches")
        return found[1 if found.re.groups else 0]
    if capture.source == "header":
        return _header(answer, capture.path)
    if capture.source == "location":
        return _last_segment(_header(answer, "location"))
    for header, line in reversed(answer.headers):
        name, _, value = line.partition(";")[0].partition("=")
        if header == "set-cookie" and name.strip() == capture.path:
            return value.strip()
    raise MissingValue(f"the reply sets no cookie '{capture.path}'")


def _header(answer: Answer, wanted: str) -> str:
    for name, value in answer.headers:
        if name == wanted:
            return value
    raise MissingValue(f"the reply has no header '{wanted}'")


def _last_segment(location: str) -> str:
    try:
        return unquote(urlsplit(location).path.rstrip("/").rpartition("/")[2])
    except ValueError:
        raise MissingValue("the reply's Location is not a URL") from None
