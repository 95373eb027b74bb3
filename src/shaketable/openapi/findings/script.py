"""Writes a finding's proof as a script that needs only Python's standard library."""

import builtins
import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from shaketable.core.printable import one_line
from shaketable.openapi.events import ApiStarted
from shaketable.openapi.findings.bundling import bundle_for, reserved_names
from shaketable.openapi.findings.literals import LiteralWriter, quoted
from shaketable.openapi.findings.script_helpers import VARIABLE
from shaketable.openapi.steps import HasStatus, HasValue, Proof, ProofStep, Request, Symptom, pointer_of

URL_VARIABLE = "SHAKETABLE_URL"
_COLUMNS = 112
_PLURAL_END = re.compile(r"(?<=ch|sh|ss)es$|(?<![su])(?<!ie)s$")
_SCRIPT = """\
#!/usr/bin/env python3
# Shaketable wrote this script to show one defect.
#
{about}

from __future__ import annotations

{imports}

{test}


# The rest is not particular to this finding.

{helpers}


if __name__ == "__main__":
    {start}
"""


def script_of(proof: Proof, started: ApiStarted, message: str) -> str:
    """The text of the script. `message` says what the defect is."""
    users = {request.user for request in (*(step.request for step in proof.steps), *proof.clean_up)}
    headers = {user: _without_masks(user, own) for user, own in started.headers.items() if user in users}
    settings = [
        f"URL = os.environ.get({quoted(URL_VARIABLE)}) or {quoted(started.url)}",
        f"HEADERS = {LiteralWriter('', lambda found: quoted(found[0]))(headers)}",
        f"TIMEOUT_S = {started.timeout_s!r}",
    ]
    test = "\n".join([*settings, "", "", *_AttemptWriter(proof).lines()])
    start = f"sys.exit(main(attempt, tries={int(proof.tries)}, token_length={len(proof.token)}))"
    imports, helpers = bundle_for(f"{test}\n{start}")
    variables = sorted(set(VARIABLE.findall(f"{started.url} {headers}")))
    usage = f"Set {' and '.join(variables)} in the environment. " if variables else ""
    usage += (
        f"{URL_VARIABLE} can name another base URL. The script exits with 1 if the defect shows, with 0 if it does "
        "not, with 2 if a variable is missing, and with 3 if a request that the test needs has failed."
    )
    about = "\n#\n".join(map(_comment, (message, usage)))
    return _SCRIPT.format(about=about, imports=imports, test=test, helpers=helpers, start=start)


def _comment(text: str) -> str:
    safe = one_line(text).encode("ascii", "backslashreplace").decode()
    return textwrap.fill(safe, _COLUMNS, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def _without_masks(user: str, headers: dict[str, str]) -> dict[str, str]:
    """The headers, with a variable for each whose secret the history has masked."""
    prefix = "API_" if user == "first" else f"API_{user.upper()}_"
    variables = {name: prefix + re.sub(r"[^A-Z0-9]", "_", name.upper()) for name in headers}
    return {name: f"{{{{env.{variables[name]}}}}}" if "***" in value else value for name, value in headers.items()}


class _AttemptWriter:
    """Writes the function `attempt`, with a variable for each reply and for each value that is taken from one."""

    def __init__(self, proof: Proof) -> None:
        self._proof = proof
        self._literal = LiteralWriter(proof.token, self._variable_for)
        self._taken = {*reserved_names(), *dir(builtins), *keyword.kwlist, "attempt", "token", "shown", "each"}
        self._replies = {step.number: self._new_name(_name_for(step.request)) for step in proof.steps}
        # For each step, the variables that are taken from its reply, by the expression that does so.
        self._captures: dict[int, dict[str, str]] = {step.number: {} for step in proof.steps}

    def lines(self) -> Iterator[str]:
        proof = self._proof
        batches = [list(steps) for _, steps in groupby(proof.steps, _batch_of)]
        calls = [self._calls(batch) for batch in batches]
        symptoms = [self._symptom(symptom) for symptom in proof.symptoms]
        needs = ", ".join(self._replies[number] for number in self._needed())
        clean_up = [line for request in proof.clean_up for line in self._call("clean_up", request)]
        body = []
        for batch, lines in zip(batches, calls, strict=True):
            body += lines
            body += [f"{name} = {source}" for step in batch for source, name in self._captures[step.number].items()]
        if len(symptoms) > 1:
            body += ["shown = (", f"    {symptoms[0]}", *(f"    and {each}" for each in symptoms[1:]), ")"]
        else:
            body += [f"shown = {symptoms[0] if symptoms else False}"]
        body.append(f"return ScriptOutcome(shown, needs=[{needs}])")
        if clean_up:
            body = ["try:", *_indented(body), "finally:", *_indented(clean_up)]
        # The clean-up also runs if a try is interrupted before it has these values.
        used = set(re.findall(r"\w+", " ".join(clean_up)))
        unset = [f"{name} = MISSING" for own in self._captures.values() for name in own.values() if name in used]
        yield "def attempt(token):"
        yield '    """Send the requests once. `token` is new each time, so that no name is taken."""'
        yield from _indented([*unset, *body])

    def _needed(self) -> list[int]:
        """The steps before the first symptom whose replies are used, leaving out a race, which has losers."""
        judged = {number for symptom in self._proof.symptoms for number in _steps_of(symptom)}
        needed = []
        for step in self._proof.steps:
            if step.number in judged:
                break
            if self._captures[step.number] and step.race is None:
                needed.append(step.number)
        return needed

    def _calls(self, batch: Sequence[ProofStep]) -> list[str]:
        names = ", ".join(self._replies[step.number] for step in batch)
        if len(batch) == 1:
            wait = [f"time.sleep({batch[0].delay_s:g})"] if batch[0].delay_s else []
            return [*wait, *self._call(f"{names} = call", batch[0].request)]
        racers = [line for step in batch for line in self._call("racer", step.request, step.delay_s, end=",")]
        return [f"{names} = race(", *_indented(racers), ")"]

    def _call(self, function: str, request: Request, delay_s: float = 0.0, end: str = "") -> list[str]:
        parts = {"path_values": request.path_values, "query": request.query, "headers": request.headers}
        arguments = [f"{quoted(request.method)}, {quoted(request.path)}"]
        arguments += [f"{name}={self._literal(part)}" for name, part in parts.items() if part]
        if request.encoding:
            arguments.append(f"encoding={quoted(request.encoding)}, body={self._literal(request.body)}")
        if request.user != "first":
            arguments.append(f"user={quoted(request.user)}")
        if delay_s:
            arguments.append(f"delay_s={delay_s:g}")
        line = f"{function}({', '.join(arguments)}){end}"
        if len(line) <= _COLUMNS:
            return [line]
        return [f"{function}(", *(f"    {argument}," for argument in arguments), f"){end}"]

    def _symptom(self, symptom: Symptom) -> str:
        replies = ", ".join(self._replies[number] for number in _steps_of(symptom))
        if isinstance(symptom, HasStatus):
            test = f"is_a({quoted(symptom.statuses)})"
            if (len(symptom.steps), symptom.at_least) == (1, 1):
                return f"{replies}.{test}"
            return f"sum(each.{test} for each in [{replies}]) >= {int(symptom.at_least)}"
        value = self._literal(symptom.value)
        if isinstance(symptom, HasValue):
            return f"has_value({replies}, {self._literal(symptom.pointer)}, {value}) is {bool(symptom.equals)}"
        places = f"{self._literal(symptom.items)}, {self._literal(symptom.key)}"
        return f"is_listed([{replies}], {places}, {value}) is {bool(symptom.listed)}"

    def _variable_for(self, placeholder: re.Match[str]) -> str:
        source, number, where = placeholder[1], int(placeholder[2]), placeholder[3]
        if number not in self._replies:
            return "MISSING"
        reply = self._replies[number]
        if source == "reply":
            expression = f"field_of({', '.join([reply, *map(quoted, map(str, pointer_of(where)))])})"
        elif source == "header":
            expression = f"header_of({reply}, {quoted(where)})"
        else:
            expression, where = f"location_of({reply}, {int(where)})", "location"
        captures = self._captures[number]
        if expression not in captures:
            captures[expression] = self._new_name(f"{reply}_{where or 'body'}")
        return captures[expression]

    def _new_name(self, wish: str) -> str:
        words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", wish).lower())
        stem = "_".join(words)[:60].lstrip("0123456789_") or "reply"
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name


def _name_for(request: Request) -> str:
    """A name for a reply, such as `note` for POST /notes, and `get_note` for GET /notes/{id}."""
    segments = request.path.rstrip("/").split("/")
    noun = next((each for each in reversed(segments) if "{" not in each), "")
    if request.method == "POST" or "{" in segments[-1]:
        noun = _PLURAL_END.sub("", noun)
    return noun if request.method == "POST" else f"{request.method.lower()}_{noun}"


def _batch_of(step: ProofStep) -> tuple[str, int]:
    return ("alone", step.number) if step.race is None else ("race", step.race)


def _steps_of(symptom: Symptom) -> tuple[int, ...]:
    return (symptom.step,) if isinstance(symptom, HasValue) else symptom.steps


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
