"""Puts failures, their requests and a run's counts into words, for the terminal and the page alike."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from shaketable.core.printable import cut
from shaketable.core.units import plural
from shaketable.openapi.events import ApiFailed
from shaketable.openapi.findings.summary import ApiFinding, ApiSummary
from shaketable.openapi.steps import PLACEHOLDER, Proof, Request, map_texts
from shaketable.reporting import words

# For each kind of finding, its title and what an operation does.
_KINDS = {
    "corrupted": ("Corrupted data", "leaves wrong data behind"),
    "lost": ("Lost data", "loses data"),
    "not-deleted": ("Not deleted", "leaves behind what should be gone"),
    "no-order": ("Races with two winners", "gives results that no order of the calls explains"),
    "access": ("Missing access checks", "lets the wrong user in"),
    "down": ("Crashes", "brings the service down"),
    "hung": ("Hangs", "hangs"),
    "internal-error": ("Server errors", "gives an internal error"),
    "invalid-accepted": ("Invalid input accepted", "accepts an invalid request"),
}
_LIMITS = {
    "requests": "the limit on requests",
    "duration": "the time limit",
    "steps": "the limit on steps",
    "findings": "the limit on findings",
}
_PURPOSES = {
    "test": "as tests",
    "set-up": "to make objects",
    "check": "to read effects",
    "confirm": "to repeat failures",
    "clean-up": "to clean up",
}
_PAGE = re.compile(r"<!doctype html|<html\b", re.IGNORECASE)
_LONG_RUN = re.compile(r"(\D)\1{20,}")
_TITLE = re.compile(r"<title>([^<]+)", re.IGNORECASE)
_LONGEST_DETAIL = 300
_LONGEST_VALUE = 60
_LONGEST_STEP = 400


def without_markup(text: str) -> str:
    """The text, with a few words in place of an HTML page at its end."""
    page = _PAGE.search(text)
    if page is None:
        return text
    title = _TITLE.search(text)
    titled = f' with the title "{html.unescape(title[1]).strip()}"' if title else ""
    return f"{text[: page.start()]}an HTML page{titled}"


def some_of(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def kind_title(kind: str) -> str:
    return _KINDS[kind][0] if kind in _KINDS else kind


def failure_sentence(failure: ApiFailed) -> str:
    """Say what failed, under which circumstances, and how."""
    does = _KINDS[failure.kind][1] if failure.kind in _KINDS else "fails"
    when = f" when {failure.label}" if failure.label else ""
    said = _LONG_RUN.sub(r"\1\1\1...", without_markup(failure.detail))
    detail = f": {cut(said, _LONGEST_DETAIL)}" if said else "."
    return f"`{failure.operation}` {does}{when}{detail}"


def repeats_sentence(finding: ApiFinding) -> str:
    if not finding.attempts:
        return "It was not tried again."
    return f"It was reproduced {finding.reproduced} of {plural(finding.attempts, 'time')}."


def reach_phrase(summary: ApiSummary) -> str:
    reached = sum(bool(counts.succeeded) for counts in summary.operations.values())
    return f"{reached:,} of {plural(len(summary.operations), 'operation')} got a 2xx"


def headline(summary: ApiSummary) -> str:
    if summary.method == "replay":
        return words.headline(summary, "The requests no longer fail.")
    passed = f"No finding in {_cases(summary)}. {reach_phrase(summary)}."
    if summary.cases_left:
        passed += f" {_ending(summary)}"
    return words.headline(summary, passed)


def story(summary: ApiSummary) -> Iterator[str]:
    """Yield the sentences that say what the run did and what it left out."""
    yield from map(words.repeated, summary.replays)
    if summary.method == "replay" or not summary.requests:
        return
    counts = summary.requests_by_purpose
    purposes = ", ".join(f"{counts[purpose]:,} {what}" for purpose, what in _PURPOSES.items() if purpose in counts)
    yield f"The run judged {_cases(summary)}, and sent {plural(summary.requests, 'request')}: {purposes}."
    left_out = f" The run left out {plural(len(summary.left_out), 'other')}." if summary.left_out else ""
    yield f"{reach_phrase(summary)}.{left_out}"
    if summary.races.cases:
        yield f"The requests overlapped in {summary.races.overlapped:,} of {plural(summary.races.cases, 'race')}."
    if summary.ended_because in _LIMITS:
        yield _ending(summary)


def step_lines(proof: Proof) -> list[str]:
    """A line for each request. A value from an earlier reply is shown as `<id from 1>`, counting lines from 1."""
    places = {step.number: place for place, step in enumerate(proof.steps, start=1)}

    def source(found: re.Match[str]) -> str:
        name = "Location" if found[1] == "location" else found[3].lstrip("/") or "body"
        return f"<{name} from {places.get(int(found[2]), '?')}>"

    def short(text: str) -> str:
        text = PLACEHOLDER.sub(source, text)
        return text if len(text) <= _LONGEST_VALUE else f"{text[:20]}... ({len(text):,} characters)"

    lines = []
    for step in proof.steps:
        remarks = ["at once"] if step.race is not None else []
        remarks += [f"after {words.duration(step.delay_s)}"] if step.delay_s else []
        remarks += {"first": [], "second": ["second user"], "anonymous": ["no credentials"]}[step.request.user]
        remark = f"[{', '.join(remarks)}] " if remarks else ""
        shortened = Request(**map_texts(vars(step.request), short) | {"path": step.request.path})
        lines.append(cut(remark + _request_line(shortened), _LONGEST_STEP))
    return lines


def _request_line(request: Request) -> str:
    target = request.path
    for name, value in request.path_values.items():
        target = target.replace(f"{{{name}}}", _plain(value))
    if request.query:
        target += "?" + "&".join(f"{name}={_plain(value)}" for name, value in request.query.items())
    headers = [
        f"({name}: {_plain(value)})"
        for name, value in request.headers.items()
        if (value, request.encoding) != ("application/json", "json")
    ]
    body = [json.dumps(request.body)] if request.encoding else []
    return " ".join([request.method, target, *headers, *body])


def _plain(value: Any) -> str:
    return json.dumps(value)[1:-1] if isinstance(value, str) else json.dumps(value)


def _cases(summary: ApiSummary) -> str:
    return plural(summary.cases, "case" if summary.steps is None else "step")


def _ending(summary: ApiSummary) -> str:
    left = f", with {plural(summary.cases_left, 'case')} still to run" if summary.cases_left else ""
    return f"The run stopped at {_LIMITS.get(summary.ended_because or '', 'its limit')}{left}."
