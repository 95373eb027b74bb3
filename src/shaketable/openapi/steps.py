"""Requests that can be sent again: their ids are placeholders for what earlier replies said.

A finding's proof is a list of such steps, with the symptoms that show the defect. It needs no spec to be run.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

User = Literal["first", "second", "anonymous"]
Encoding = Literal["json", "form", "multipart", "text"]
Pointer = tuple[str | int, ...]
# `${reply:7:/owner/login}` is a value in the body of step 7's reply, `${header:7:etag}` is one of its headers, and
# `${location:7:-1}` is a segment of the path in its Location header. Alone in a string, a placeholder keeps its type.
PLACEHOLDER = re.compile(r"\$\{(reply|header|location):(\d+):([^}]*)\}")
# In a multipart body, {FILE: "text"} is an uploaded file with that content.
FILE = "$file"
MISSING: Any = object()


class Unfilled(Exception):
    """A placeholder stands for something that the earlier reply does not have."""


@dataclass(frozen=True)
class Request:
    """One request, without the base URL and the user's credentials. Any text in it may hold placeholders."""

    operation: str
    method: str
    path: str  # As the spec has it, such as "/repos/{owner}/{repo}".
    path_values: Mapping[str, Any] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)  # A list repeats its parameter.
    headers: Mapping[str, Any] = field(default_factory=dict)  # They include the Content-Type, if it has one.
    encoding: Encoding | None = None  # How `body` becomes bytes. Without one, the request has no body.
    body: Any = None
    user: User = "first"


@dataclass(frozen=True)
class ApiReply:
    """What came back. Without a `status`, nothing did, and `text` says why."""

    status: int | None
    text: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # By their names in lower case.
    json: Any = None
    start_s: float = 0.0
    end_s: float = 0.0

    @property
    def ok(self) -> bool:
        return self.is_a("2xx")

    def is_a(self, statuses: str) -> bool:
        """Whether the status is in a class: "2xx", "4xx", "5xx", "gone" for 404 and 410, or "none" for no reply."""
        if self.status is None or statuses == "none":
            return self.status is None and statuses == "none"
        return self.status in (404, 410) if statuses == "gone" else self.status // 100 == int(statuses[0])


@dataclass(frozen=True)
class ProofStep:
    """A request in a sequence. Neighbouring steps with the same `race` are sent at once."""

    number: int
    request: Request
    race: int | None = None
    # How long to wait before sending it. In a race, that counts from the race's start.
    delay_s: float = 0.0


@dataclass(frozen=True)
class HasStatus:
    """At least `at_least` of the steps get a status of a class that `ApiReply.is_a` knows."""

    steps: tuple[int, ...]
    statuses: str
    at_least: int = 1


@dataclass(frozen=True)
class HasValue:
    """The step succeeds, and a field of its reply equals a value or, if `equals` is false, does not."""

    step: int
    pointer: Pointer
    value: Any
    equals: bool


@dataclass(frozen=True)
class IsListed:
    """The steps, which are the pages of a list, succeed. Whether an item has `value` at `key` is as `listed` says."""

    steps: tuple[int, ...]
    items: Pointer  # Where a page has its list.
    key: Pointer
    value: Any
    listed: bool


Symptom = HasStatus | HasValue | IsListed


@dataclass(frozen=True)
class Proof:
    """Steps that show a defect if all the symptoms hold after them.

    Every name that the steps make up contains `token`. Whoever runs them again first replaces it with new lower-case
    letters of the same length, and afterwards sends each request of `clean_up` whose placeholders can be filled.
    """

    steps: tuple[ProofStep, ...]
    symptoms: tuple[Symptom, ...]
    clean_up: tuple[Request, ...]
    token: str
    tries: int = 1  # A race may need several.


def reply_placeholder(step: int, pointer: Pointer) -> str:
    escaped = "".join(f"/{str(part).replace('~', '~0').replace('/', '~1')}" for part in pointer)
    return f"${{reply:{step}:{escaped}}}"


def pointer_of(text: str) -> Pointer:
    """The parts of a JSON pointer."""
    return tuple(part.replace("~1", "/").replace("~0", "~") for part in text.split("/")[1:])


def value_at(tree: Any, pointer: Sequence[str | int]) -> Any:
    """The value at a place in a JSON tree, or MISSING."""
    for part in pointer:
        if isinstance(tree, dict) and part in tree:
            tree = tree[part]
        elif isinstance(tree, list) and str(part).isdecimal() and int(part) < len(tree):
            tree = tree[int(part)]
        else:
            return MISSING
    return tree


def map_texts(tree: Any, change: Callable[[str], Any]) -> Any:
    """A copy of a JSON tree in which each text, other than a key, is changed."""
    if isinstance(tree, Mapping):
        return {key: map_texts(item, change) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_texts(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree


def filled(tree: Any, replies: Mapping[int, ApiReply]) -> Any:
    """A copy of a JSON tree with the placeholders filled in. Raises Unfilled."""

    def fill(text: str) -> Any:
        if whole := PLACEHOLDER.fullmatch(text):
            return _captured(whole, replies)
        return PLACEHOLDER.sub(lambda found: str(_captured(found, replies)), text)

    return map_texts(tree, fill)


def _captured(placeholder: re.Match[str], replies: Mapping[int, ApiReply]) -> Any:
    source, step, where = placeholder.groups()
    reply = replies.get(int(step))
    if reply is None or not reply.ok:
        raise Unfilled(f"step {step} did not succeed")
    if source == "reply":
        value = value_at(reply.json, pointer_of(where))
    elif source == "header":
        value = reply.headers.get(where, MISSING)
    else:
        segments = [unquote(each) for each in urlsplit(reply.headers.get("location", "")).path.split("/") if each]
        value = segments[int(where)] if len(segments) >= -int(where) else MISSING
    if value is MISSING:
        raise Unfilled(f"the reply to step {step} has no {where or 'body'}")
    return value


def holds(symptom: Symptom, replies: Mapping[int, ApiReply]) -> bool:
    """Whether the replies show a symptom. Raises Unfilled."""
    if isinstance(symptom, HasStatus):
        return sum(replies[step].is_a(symptom.statuses) for step in symptom.steps) >= symptom.at_least
    value = filled(symptom.value, replies)
    if isinstance(symptom, HasValue):
        reply = replies[symptom.step]
        return reply.ok and (value_at(reply.json, symptom.pointer) == value) == symptom.equals
    pages = [value_at(replies[step].json, symptom.items) if replies[step].ok else None for step in symptom.steps]
    if not all(isinstance(page, list) for page in pages):
        return False
    return any(value_at(item, symptom.key) == value for page in pages for item in page or ()) == symptom.listed
