"""Reads the operations of a spec one by one, so that one that cannot be understood does not stop the rest."""

import os.path
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from shaketable.core.errors import input_error
from shaketable.core.printable import one_line
from shaketable.openapi.spec.api import ApiLink, ApiOperation, Schema
from shaketable.openapi.spec.documents import SpecDocuments
from shaketable.openapi.spec.inputs import InputReader, best_media_type
from shaketable.openapi.spec.loose import NotUnderstood, listed, mapping, text
from shaketable.openapi.spec.names import operation_names
from shaketable.openapi.spec.paths import path_and_parameters, server_path
from shaketable.openapi.spec.schemas import SchemaConverter
from shaketable.openapi.spec.syntax import KEEP_A_PART

MOST_OPERATIONS = 20_000

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


@dataclass(frozen=True, eq=False)
class _WrittenOperation:
    """An operation as the spec has it."""

    method: str
    path: str
    path_item: Mapping[str, Any]
    content: Any

    @property
    def id(self) -> str:
        return text(mapping(self.content).get("operationId"))


class OperationReader:
    """Reads a spec's `paths` into `operations`, `unreadable` and `base_path`."""

    def __init__(self, documents: SpecDocuments) -> None:
        self._documents = documents
        self._schemas = SchemaConverter(documents)
        self._inputs = InputReader(documents, self._schemas)
        # The names of operations by what a link calls them: an operationId, or a JSON pointer.
        self._link_targets: dict[str, str] = {}
        self.operations: dict[str, ApiOperation] = {}
        self.unreadable: dict[str, str] = {}
        self.base_path = ""

    def read(self) -> None:
        written = self._written()
        names = operation_names([(each.id, each.method, each.path) for each in written])
        for name, each in zip(names, written, strict=True):
            escaped = each.path.replace("~", "~0").replace("/", "~1")
            self._link_targets[f"/paths/{escaped}/{each.method}"] = name
            if each.id:
                self._link_targets.setdefault(each.id, name)
        servers = {}
        for name, each in zip(names, written, strict=True):
            try:
                server = self._server_path(each)
                self.operations[name] = self._operation(name, each)
                servers[name] = server
            except NotUnderstood as problem:
                self.unreadable[name] = str(problem)
        # The base path is what all operations share. The rest of an operation's own server goes into its path.
        self.base_path = os.path.commonpath([path or "/" for path in servers.values()] or ["/"]).rstrip("/")
        for name, operation in self.operations.items():
            path = servers[name].removeprefix(self.base_path) + operation.path
            links = tuple(link for link in operation.links if link.target in self.operations)
            self.operations[name] = replace(operation, path=path, links=links)

    def _written(self) -> list[_WrittenOperation]:
        found = []
        for path, written in self._documents.follow(self._documents.root.get("paths")).items():
            if path.startswith("x-"):
                continue
            try:
                item = self._documents.follow(written)
            except NotUnderstood as problem:
                self.unreadable[one_line(path)] = str(problem)
                continue
            if written and not isinstance(written, dict):
                self.unreadable[one_line(path)] = "The path is not a mapping of methods to operations."
            found += [_WrittenOperation(key.lower(), path, item, item[key]) for key in item if key.lower() in _METHODS]
            if len(found) > MOST_OPERATIONS:
                cause = f"It has more than the limit of {MOST_OPERATIONS:,} operations."
                raise input_error(cause, KEEP_A_PART, file=self._documents.name)
        return [self._followed(each) for each in found]

    def _followed(self, written: _WrittenOperation) -> _WrittenOperation:
        try:
            return replace(written, content=self._documents.follow(written.content) or written.content)
        except NotUnderstood:
            return written  # Reading it fails again, once it has a name to be reported by.

    def _server_path(self, written: _WrittenOperation) -> str:
        for holder in (mapping(written.content), written.path_item, self._documents.root):
            path = server_path(holder, self._documents.address)
            if path is not None:
                return path
        return ""

    def _operation(self, name: str, written: _WrittenOperation) -> ApiOperation:
        if not isinstance(written.content, dict):
            raise NotUnderstood("The operation is not a mapping.")
        content = self._documents.follow(written.content)
        declared = self._inputs.declared(written.path_item, content)
        path, parameters = path_and_parameters(written.path, self._inputs.parameters(declared))
        responses = {_status(key): value for key, value in self._optional(content.get("responses")).items()}
        statuses = [key for key in responses if re.fullmatch("[1-5][0-9X]{2}|default", key)]
        successes = sorted(key for key in statuses if key.startswith("2"))
        replies = [self._optional(responses.get(key)) for key in successes or ["default"]]
        return ApiOperation(
            id=name,
            method=written.method.upper(),
            path=path,
            parameters=parameters,
            body=self._inputs.body(content, declared),
            reply=self._reply(replies),
            statuses=tuple(statuses),
            links=tuple(link for reply in replies for link in self._links(reply)),
            summary=one_line(text(content.get("summary"))),
            description=text(content.get("description")),
            tags=tuple(text(tag) for tag in listed(content.get("tags")) if text(tag)),
        )

    def _optional(self, node: Any) -> Mapping[str, Any]:
        """Follow a reference to something that the operation can be called without."""
        try:
            return self._documents.follow(node)
        except NotUnderstood:
            return {}

    def _reply(self, replies: list[Mapping[str, Any]]) -> Schema | None:
        for reply in replies:
            content = mapping(reply.get("content"))
            written = mapping(content.get(best_media_type(content), reply)).get("schema")
            if isinstance(written, dict):
                try:
                    return self._schemas.convert(written)
                except NotUnderstood:
                    continue
        return None

    def _links(self, reply: Mapping[str, Any]) -> list[ApiLink]:
        found = []
        for written in mapping(reply.get("links", reply.get("x-links"))).values():
            link = self._optional(written)
            pointer = unquote(text(link.get("operationRef")).partition("#")[2])
            target = self._link_targets.get(text(link.get("operationId")) or pointer)
            if target:
                parameters = mapping(link.get("parameters")).items()
                bare = {re.sub(r"^(path|query|header|cookie)\.", "", key): value for key, value in parameters}
                found.append(ApiLink(target, bare))
        return found


def _status(key: str) -> str:
    return "default" if key.lower() == "default" else key.strip().upper()
