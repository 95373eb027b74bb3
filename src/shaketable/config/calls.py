"""Reads the parts of a campaign that make calls: operations, checks, conditions to wait for, and their expectations."""

import re
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.config import schema, schema_calls
from shaketable.config.action_source import ActionSource, CallNames, ReadsAction
from shaketable.config.captures import link_captures, read_captures
from shaketable.config.commands import forbid_arguments_in_scripts, read_command
from shaketable.config.kind_keys import given_kinds
from shaketable.config.names import NAME, Names
from shaketable.config.parameters import parameter_type
from shaketable.config.plugin_actions import read_plugin_action
from shaketable.config.schema_parameters import ParameterSection
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description import parameters
from shaketable.core.description.actions import Action, CallSpec, Command, Expectation, Outcome, Wait
from shaketable.core.description.hosts import LOCAL
from shaketable.core.description.operations import DEFAULT_EVERY_S, DEFAULT_TIMEOUT_S, DEFAULT_WITHIN_S, Operation
from shaketable.core.errors import InputError, nearest
from shaketable.core.kinds.protocol import Protocol
from shaketable.core.templates import Template

_OUTCOMES: tuple[Outcome, ...] = ("ok", "refused", "unknown", "failed")


class CallReader:
    """Turns validated sections into calls. Each method raises InputError, with the line that `where` points to."""

    def __init__(self, document: Document, names: Names) -> None:
        self.document, self.names = document, names
        self._session_names: Collection[str] = ()
        self._captures: Collection[str] = ()
        if not document.directory.is_dir():
            cause = f"There is no folder {document.directory.absolute()}."
            raise document.error(("directory",), cause, "Correct it, or remove it.")

    def directory(self, where: Where) -> Path:
        """The folder in which the relative paths at this place start, and its commands run."""
        directory = self.document.directory_of(where).absolute()
        if not directory.is_dir():
            raise self.document.error(("directories",), f"There is no folder {directory}.", "Correct it, or remove it.")
        return directory

    def in_session(self, names: Collection[str]) -> "CallReader":
        """A reader whose probes may use these captures of a session's steps."""
        reader = copy(self)
        reader._session_names = reader._captures = names
        return reader

    def operations(self, sections: Mapping[str, schema.OperationSection]) -> dict[str, Operation]:
        """Read operations that may use each other's captures."""
        captured = dict.fromkeys(name for section in sections.values() for name in section.capture)
        reader = copy(self)
        reader._captures = [*self._session_names, *captured]
        operations, uses, consumes = {}, {}, {}
        for name, section in sections.items():
            for capture in section.capture:
                if capture in self._session_names or capture in section.params:
                    cause = f"'{capture}' is also a parameter, or a capture of `session`."
                    raise self.document.error(("operations", name, "capture", capture), cause, "Rename one.")
            operations[name], used = reader._operation(name, section)
            uses[name] = [each for each in used if each in captured and each not in section.params]
            consumes[name] = self._consumed(operations[name], section, uses[name])
        return link_captures(operations, uses, consumes, self.document)

    def _consumed(self, operation: Operation, section: schema.OperationSection, uses: list[str]) -> str | None:
        """The capture that names what the operation deletes. For a DELETE, it is the last one in the URL."""
        action = operation.call_spec.action
        if section.consumes is None:
            in_url = action.url_template.placeholders if action.url_template and action.deletes else ()
            return next((each.name for each in reversed(list(in_url)) if each.name in uses), None)
        if section.consumes not in (*uses, "none"):
            cause = f"'{operation.name}' uses no capture of an operation that is called '{section.consumes}'."
            where = ("operations", operation.name, "consumes")
            raise self.document.error(where, cause, nearest(section.consumes, [*uses, "none"]))
        return section.consumes if section.consumes in uses else None

    def operation(self, name: str, section: schema.OperationSection) -> Operation:
        return self._operation(name, section)[0]

    def _operation(self, name: str, section: schema.OperationSection) -> tuple[Operation, list[str]]:
        """The operation, and the names that it must be given for a call."""
        where = ("operations", name)
        kinds = {key: self._parameter(key, item, (*where, "params", key)) for key, item in section.params.items()}
        start = len(self.names.used_in_calls)
        call_spec = self.probe(section, where, kinds)
        used = self.names.used_in_calls[start:]
        captures = read_captures(section.capture, call_spec, self._source((*where, "capture")))
        if any(each.source not in ("reply", "matches") for each in captures):
            call_spec = replace(call_spec, keeps_headers=True)
        until = None
        if section.until:
            if not call_spec.action.has_reply:
                raise self.document.error((*where, "until"), "'until' needs a reply.", "Use 'http' or 'run'.")
            call_names = {**kinds, "reply": None}
            until = self.wait(section.until, (*where, "until"), DEFAULT_WITHIN_S, DEFAULT_EVERY_S, call_names)
            used += [each for each in self.names.used_in_calls[start:] if each not in section.capture]
        if section.allow_invalid:
            calls = {where: call_spec, (*where, "until"): until.call_spec} if until else {where: call_spec}
            for place, each in calls.items():
                if each.action.command:
                    forbid_arguments_in_scripts(each.action.command, self._source((*place, "run")))
        operation = Operation(
            name,
            call_spec,
            kinds,
            until,
            section.slow,
            role=section.role,
            load=section.load,
            allow_invalid=section.allow_invalid,
            captures=captures,
            service=section.service,
        )
        return operation, used

    def probe(
        self,
        section: schema_calls.CallSection,
        where: Where,
        call_names: CallNames | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> CallSpec:
        """One call. `timeout_s` applies unless the section has a `timeout`."""
        own_names, start = call_names or {}, len(self.names.used_in_calls)
        call_names = {**dict.fromkeys(self._captures), **own_names}
        action = self._action(section, where, call_names, [each for each in self._captures if each not in own_names])
        outcomes: dict[int, Outcome] = {}
        for outcome in _OUTCOMES:
            for status in getattr(section.outcomes, outcome):
                if outcomes.setdefault(status, outcome) != outcome:
                    cause = f"The status {status} has two outcomes."
                    raise self.document.error((*where, "outcomes"), cause, "Keep one.")
        if "outcomes" in section.model_fields_set and not action.has_status:
            raise self._lacks(action, "status", (*where, "outcomes"))
        expect = self._expectation(section.expect, action, (*where, "expect"), call_names) if section.expect else None
        host = self.host(section.host, (*where, "host"))
        return CallSpec(
            action,
            section.timeout or timeout_s,
            expect,
            outcomes,
            host,
            uses_captures=any(each in self._session_names for each in self.names.used_in_calls[start:]),
            joins_session=where[:1] != ("services",),
        )

    def short_call(
        self, protocol: str, text: Any, where: Where, *, host: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> CallSpec:
        """The call `{PROTOCOL: TEXT}`, for a section that has a key of its own for an address or a command."""
        section = schema_calls.CallSection.model_validate({protocol: text})
        return replace(self.probe(section, where, timeout_s=timeout_s), host=host)

    def host(self, name: str | None, where: Where) -> str | None:
        if name not in (None, LOCAL, *self.names.hosts):
            remedy = nearest(name or "", self.names.hosts) if self.names.hosts else "Describe it under `hosts:`."
            raise self.document.error(where, f"Unknown host '{name}'.", remedy)
        return name

    def wait(
        self,
        section: schema_calls.ReadySection,
        where: Where,
        within_s: float,
        every_s: float,
        call_names: CallNames | None = None,
    ) -> Wait:
        """A call that is repeated until it is ok. `within_s` and `every_s` are the defaults."""
        call_spec = self.probe(section, where, call_names)
        give_up = None
        if isinstance(section, schema_calls.UntilSection) and section.give_up:
            give_up = self._expectation(section.give_up, call_spec.action, (*where, "give_up"), call_names or {})
        return Wait(call_spec, section.within or within_s, section.every or every_s, give_up)

    def command(self, line: str | list[str], where: Where, call_names: CallNames | None = None) -> Command:
        return read_command(line, self._source(where, call_names))

    def path(self, text: str, where: Where) -> Path:
        """The path of a file that is read before the run starts."""
        return self._source(where).path(text)

    def _source(self, where: Where, call_names: CallNames | None = None) -> ActionSource:
        return ActionSource(self.document, self.names, where, call_names or {})

    def _action(
        self, section: schema_calls.CallSection, where: Where, call_names: CallNames, captures: Collection[str]
    ) -> Action:
        ((protocol, options),) = given_kinds(section, Protocol)
        is_remote = section.host not in (None, LOCAL)
        place = (*where, protocol.name)
        source = ActionSource(self.document, self.names, place, call_names, is_remote, self._session_names, captures)
        if isinstance(protocol, ReadsAction):
            action = protocol.read(options, source)
        else:
            action = read_plugin_action(protocol, options, source)
        if is_remote and not action.supports_host:
            cause = f"The protocol '{protocol.name}' cannot make a call from another host."
            raise self.document.error(
                (*where, "host"), cause, "Remove 'host', or use 'run' with a client on that host."
            )
        return action

    def _expectation(
        self, section: schema_calls.ExpectSection, action: Action, where: Where, call_names: CallNames
    ) -> Expectation:
        if not action.has_reply:
            raise self._lacks(action, "reply", where)
        if section.status and not action.has_status:
            raise self._lacks(action, "status", (*where, "status"))
        source = self._source(where, call_names)

        def template(text: str | None) -> Template | None:
            return None if text is None else source.template(text)

        try:
            pattern = re.compile(section.matches, re.MULTILINE) if section.matches else None
        except (re.error, RecursionError, OverflowError) as error:
            raise source.error(f"This is not a regular expression: {error}.", "Fix it.", "matches") from None
        fields = {path: source.tree(value, "json", path) for path, value in section.json_.items()}
        return Expectation(tuple(section.status), template(section.equals), template(section.contains), pattern, fields)

    def _lacks(self, action: Action, what: str, where: Where) -> InputError:
        cause = f"'{where[-1]}' needs a {what}, and a '{action.protocol}' call has none."
        return self.document.error(where, cause, "Remove it.")

    def _parameter(self, name: str, section: ParameterSection, where: Where) -> parameters.ParameterType:
        if not NAME.fullmatch(name) or name in ("workdir", "tag", "reply"):
            raise self.document.error(
                where, f"'{name}' cannot be a parameter.", "Use another name, of letters, digits and _."
            )
        try:
            return parameter_type(section, self.names, where)
        except InputError as error:
            raise self.document.error(where, str(error)) from None
