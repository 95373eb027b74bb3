"""Turns the text of a spec into JSON's kinds of value, within limits of nesting and of count.

The reader of campaigns is strict and in pure Python. A spec is far larger and less tidy, so libyaml reads it.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from shaketable.config.yaml_document import WrittenFloat, WrittenInt, scalar
from shaketable.core.errors import InputError, input_error
from shaketable.openapi.spec.loose import listed, mapping

DEEPEST = 100
MOST_VALUES = 2_000_000

_TOO_DEEP = f"It is nested deeper than the limit of {DEEPEST}."
_TOO_MANY = f"It holds more than the limit of {MOST_VALUES:,} values."
KEEP_A_PART = "Keep only the paths that you want to test."
# YAML forbids these, yet they get into descriptions. Some would also count as the end of a line.
_UNPRINTABLE = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_SURROGATES = re.compile(r"(?<!\\)(?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+")


def parse(text: str, name: str) -> Any:
    """The data of a JSON or YAML document. `name` is its file or URL, for messages."""
    start = text.lstrip()[:200].lower()
    if start.startswith("<"):
        remedy = (
            "If it is Swagger UI, give the JSON or YAML file that it loads. If it is a login page, give credentials."
        )
        raise input_error("This is an HTML or XML page, not a spec.", remedy, file=name)
    if "\0" in text:
        raise input_error("This is not text.", "If it is compressed, unpack it first.", file=name)
    if not start.startswith(("{", "[", "// ", "/* ")):
        return _parse_yaml(text, name)
    try:
        return _parse_json(text, name)
    except json.JSONDecodeError as error:
        if name.lower().endswith((".yaml", ".yml")):
            return _parse_yaml(text, name)
        remedy = "Check the commas, quotes and brackets there, and that the file is complete. JSON has no comments."
        cause = f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        raise input_error(cause, remedy, file=name, line=error.lineno) from None


def _parse_json(text: str, name: str) -> Any:
    if text.count("[") + text.count("{") > MOST_VALUES:
        raise input_error(_TOO_MANY, KEEP_A_PART, file=name)
    try:
        data = json.loads(text, strict=False, parse_int=_integer, parse_constant=str, object_pairs_hook=_from_pairs)
    except RecursionError:
        raise input_error(_TOO_DEEP, "Flatten it with `$ref`.", file=name) from None
    level, count = [data], 0
    for _ in range(DEEPEST):
        level = [child for node in level for child in children(node)]
        count += len(level)
        if count > MOST_VALUES:
            raise input_error(_TOO_MANY, KEEP_A_PART, file=name)
    if level:
        raise input_error(_TOO_DEEP, "Flatten it with `$ref`.", file=name)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        # Half of a surrogate pair could be neither printed nor saved.
        return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    return data


def _from_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The last of a repeated key wins, but a path that is written twice keeps the methods of both."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and key.startswith("/") and isinstance(value, dict):
            value = {**mapping(found[key]), **value}
        found[key] = value
    return found


def _integer(digits: str) -> int | float:
    # Python refuses to convert thousands of digits to an integer.
    return int(digits) if len(digits) < 400 else float(digits)


def children(node: Any) -> Any:
    """The values directly within a mapping or a list."""
    if isinstance(node, dict):
        return node.values()
    return node if isinstance(node, list) else ()


def _parse_yaml(text: str, name: str) -> Any:
    text = _SURROGATES.sub(_joined, _UNPRINTABLE.sub(" ", text))
    try:
        return _SpecBuilder(name, yaml.parse(text, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        line = min(error.problem_mark.line + 1, len(lines))
        if "nesting depth" in str(error.problem):
            # The parser looks ahead, so it can reach its own limit before the builder reaches ours.
            raise input_error(_TOO_DEEP, "Flatten it with `$ref`.", file=name, line=line) from None
        remedy = "Check the indentation, and quote text that holds : # { or [."
        if "\t" in lines[line - 1]:
            remedy = "Indent with spaces, not tabs."
        elif "\xa0" in text:
            remedy += " The file has no-break spaces, which cannot indent."
        elif lines[line - 1].startswith("```"):
            remedy = "Delete the lines of backticks, which come from a Markdown page."
        elif re.search("flow|quoted", str(error.context)):
            line, remedy = error.context_mark.line + 1, "Close the bracket or the quote that opens on this line."
        raise input_error(f"This is not valid YAML: {error.problem}.", remedy, file=name, line=line) from None


def _joined(escapes: re.Match[str]) -> str:
    """Java writes an emoji in YAML as a pair of escapes, which libyaml refuses."""
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace")


class _SpecBuilder:
    """Builds the data from the parser's events. Keys and dates stay text, and an alias counts as all it expands to."""

    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self._name, self._events = name, events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value, _ = self._node(event, 1)
            if found is None:
                found = value
            elif value is not None:
                raise self._error(event, "It holds a second YAML document.", "Keep one spec in a file.")
        return found

    def _error(self, event: Any, cause: str, remedy: str) -> InputError:
        return input_error(cause, remedy, file=self._name, line=event.start_mark.line + 1)

    def _grow(self, event: Any, count: int, depth: int) -> None:
        self._count += count
        if depth > DEEPEST:
            raise self._error(event, _TOO_DEEP, "Flatten it with `$ref`.")
        if self._count > MOST_VALUES:
            raise self._error(event, _TOO_MANY, f"Each alias counts in full, so use `$ref`. {KEEP_A_PART}")

    def _node(self, event: Any, depth: int) -> tuple[Any, int]:
        """A value, and how many levels it has below it."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                cause = f"The alias *{event.anchor} has no complete anchor above it."
                raise self._error(event, cause, "Quote it, or use `$ref` for recursion.")
            value, count, height = self._anchors[event.anchor]
            self._grow(event, count, depth + height)
            return value, height
        before = self._count
        self._grow(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value, height = _scalar(event), 0
        elif isinstance(event, yaml.SequenceStartEvent):
            value, height = self._list(depth)
        else:
            value, height = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - before, height)
        return value, height

    def _list(self, depth: int) -> tuple[list[Any], int]:
        items, height = [], 0
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            item, below = self._node(event, depth + 1)
            items.append(item)
            height = max(height, below + 1)
        return items, height

    def _mapping(self, depth: int) -> tuple[dict[str, Any], int]:
        pairs: list[tuple[str, Any]] = []
        inherited: dict[str, Any] = {}
        height = 0
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            written, _ = self._node(event, depth + 1)
            key = getattr(event, "value", None) or str(written)
            value, below = self._node(next(self._events), depth + 1)
            height = max(height, below + 1)
            if key != "<<":
                pairs.append((key, value))
                continue
            for other in listed(value):
                if not isinstance(other, dict):
                    raise self._error(event, "`<<` is given something other than a mapping.", "Give it a mapping.")
                inherited = other | inherited
        return inherited | _from_pairs(pairs), height


def _scalar(event: Any) -> Any:
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return event.value
    value = scalar(event.value)
    if isinstance(value, WrittenInt):
        return int(value)
    return float(value) if isinstance(value, WrittenFloat) else value
