"""Reads `capture:`, and works out from which operation another gets each value that it uses."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from shaketable.config.action_source import ActionSource
from shaketable.config.names import NAME
from shaketable.config.schema_login import Captures, MatchSection
from shaketable.config.yaml_document import Document
from shaketable.core.description.actions import CallSpec
from shaketable.core.description.captures import Capture, CaptureNeed
from shaketable.core.description.operations import Operation

_RESERVED = ("workdir", "tag", "reply", "session", "env", "port", "host", "address", "hostname")
_FORMS = "Write reply, reply.FIELD, header.NAME, cookie.NAME, location.id or {matches: PATTERN}."


def read_captures(sections: Captures, call_spec: CallSpec, source: ActionSource) -> tuple[Capture, ...]:
    """`source` is the place of the key `capture`."""
    captures = []
    for name, section in sections.items():
        if not NAME.fullmatch(name) or name in _RESERVED or name in source.names.settings:
            remedy = "Use a name that no setting or placeholder has, of letters, digits and _."
            raise source.error(f"'{name}' cannot be a capture.", remedy, name)
        capture = _capture(name, section, source)
        if not call_spec.action.has_reply:
            raise source.error(f"A '{call_spec.action.protocol}' call has no reply.", "Use 'http' or 'run'.", name)
        if capture.source not in ("reply", "matches") and not (call_spec.action.has_headers and call_spec.is_local):
            cause = f"'{section}' needs the headers of an HTTP reply to this machine."
            raise source.error(cause, "Capture from `reply`, or use 'http' without 'host'.", name)
        captures.append(capture)
    return tuple(captures)


def _capture(name: str, section: MatchSection | str, source: ActionSource) -> Capture:
    if isinstance(section, MatchSection):
        try:
            re.compile(section.matches)
        except (re.error, RecursionError, OverflowError) as error:
            raise source.error(f"This is not a regular expression: {error}.", "Fix it.", name) from None
        return Capture(name, "matches", section.matches)
    root, _, path = section.strip().partition(".")
    if root == "reply":
        return Capture(name, "reply", path)
    if root == "header" and path:
        return Capture(name, "header", path.lower())
    if root == "cookie" and path:
        return Capture(name, "cookie", path)
    if (root, path) == ("location", "id"):
        return Capture(name, "location")
    raise source.error(f"'{section}' is not something to capture.", _FORMS, name)


def link_captures(
    operations: Mapping[str, Operation],
    uses: Mapping[str, Collection[str]],
    consumes: Mapping[str, str | None],
    document: Document,
) -> dict[str, Operation]:
    """Give each operation its `needs`. For each, `uses` has the captures of operations that it names."""
    linked: dict[str, Operation] = {}
    # What a linked operation passes on: its captures, and the values that it was given.
    offers: dict[str, frozenset[str]] = {}
    while len(linked) < len(operations):
        known = {name for offered in offers.values() for name in offered}
        waiting = [name for name in operations if name not in linked]
        ready = [name for name in waiting if known.issuperset(uses[name])]
        if not ready:
            missing = min(set(uses[waiting[0]]) - known)
            cause = f"'{waiting[0]}' uses {{{{{missing}}}}}, but no operation can capture that without having it first."
            raise document.error(("operations", waiting[0]), cause, "Capture it in an operation that does not use it.")
        for name in ready:
            operation = operations[name]
            needs = _needs(operation, set(uses[name]), consumes[name], offers)
            linked[name] = replace(operation, needs=needs)
            given = frozenset(each for need in needs for each in need.names)
            if new := {capture.name for capture in operation.captures} - given:
                offers[name] = given | new
    return {name: linked[name] for name in operations}


def _needs(
    operation: Operation, missing: set[str], consumed: str | None, offers: Mapping[str, frozenset[str]]
) -> tuple[CaptureNeed, ...]:
    """Take as many values as possible from one producer, so that they belong together, as a child and its parent do."""
    needs = []
    replaced = missing & {capture.name for capture in operation.captures}
    while missing:
        producer = max(offers, key=lambda name: (len(offers[name] & missing), -len(offers[name])))
        supplied = offers[producer] & missing
        if consumed in supplied:
            needs.append(CaptureNeed(producer, offers[producer], consumed, consumes=True))
        else:
            needs.append(CaptureNeed(producer, offers[producer], min(replaced & supplied, default=None)))
        missing = missing - supplied
    return tuple(needs)
