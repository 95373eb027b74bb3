"""Reads YAML into plain data that remembers its line numbers, within limits of size and nesting."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import Reader

from shaketable.core.errors import InputError, InputWarning, input_error
from shaketable.core.text import read_text
from shaketable.core.units import warn_of_decimal_comma

LARGEST_BYTES = 256 * 1024
DEEPEST = 32
MOST_VALUES = 50_000

# The group is what keeps its tabs: the indentation of a value, and an escape.
_INDENTATION_OR_TAB = re.compile(r"(^[ \t]++(?![#\n\0])|\\.)|\t", re.MULTILINE)
# Only where YAML needs a space: in the indentation, and after a key or a dash.
_NO_BREAK_SPACE = re.compile(r"^ *(?:-|[\w-]+:)?\xa0", re.MULTILINE)

# A path of keys and indexes into a document.
Where = tuple[str | int, ...]


class WrittenInt(int):
    """An integer that keeps its spelling, so that 0755 reaches a command as it was written."""

    text: str


class WrittenFloat(float):
    """A number that keeps its spelling, so that 1.10 reaches a command as it was written."""

    text: str


class LinedMap(dict[str, Any]):
    """A mapping that knows the line of each key."""

    lines: dict[str, int]


class LinedList(list[Any]):
    """A list that knows the line of each item."""

    lines: list[int]


class IncludedLine(int):
    """The number of a line in an included file, with that file and the folder where its relative paths start."""

    path: Path
    directory: Path


@dataclass(frozen=True)
class Document:
    """The data of a file. A place in it is a path of keys and indexes, such as ("faults", 0, "at")."""

    path: Path
    data: Any
    # The files whose keys have been merged into `data`.
    included: tuple[Path, ...] = field(default=(), kw_only=True)

    @property
    def directory(self) -> Path:
        """Where relative paths start and commands run: the campaign's `directory`, or else the file's own folder."""
        keys = self.data.items() if isinstance(self.data, dict) else ()
        return self.path.parent / next((str(value) for key, value in keys if key.lower() == "directory"), "")

    def directory_of(self, where: Sequence[str | int]) -> Path:
        """Where the relative paths at one place start. `directories` names the places that have another folder."""
        folders = self._directories
        for end in range(len(where) if folders else 0, 0, -1):
            folder = folders.get(_dotted(where[:end]))
            if folder is not None:
                return self.directory / str(folder)
        return self.directory

    @cached_property
    def _directories(self) -> dict[str, Any]:
        keys = self.data.items() if isinstance(self.data, dict) else ()
        section = next((value for key, value in keys if key.lower() == "directories"), None)
        return {_dotted([key]): value for key, value in section.items()} if isinstance(section, dict) else {}

    def line(self, where: Sequence[str | int]) -> int:
        """The line of the deepest part of the path that the file has."""
        node, line = self.data, 1
        for step in where:
            if isinstance(node, LinedMap):
                key = step if step in node else next((key for key in node if key.lower() == str(step).lower()), None)
                if isinstance(key, str):
                    node, line = node[key], node.lines[key]
            elif isinstance(node, LinedList) and isinstance(step, int) and step < len(node):
                node, line = node[step], node.lines[step]
        return line

    def error(self, where: Sequence[str | int], cause: str, remedy: str = "") -> InputError:
        line = self.line(where)
        return input_error(cause, remedy, file=line.path if isinstance(line, IncludedLine) else self.path, line=line)


def _dotted(where: Sequence[str | int]) -> str:
    return ".".join(map(str, where)).lower().replace("-", "_")


class _TabReader(Reader):
    """YAML allows a tab wherever it allows a space, except in indentation. ruamel.yaml's scanner does not.

    The scanner finds its way with `peek` and copies values with `prefix`, so a tab within a value stays a tab.
    """

    def __init__(self, stream: Any, loader: Any = None) -> None:
        super().__init__(stream, loader)
        self._spaced: str | None = None

    def peek(self, index: int = 0) -> str:
        if self._spaced is None:
            self._spaced = _INDENTATION_OR_TAB.sub(lambda found: found[1] or " ", self.buffer)
        return self._spaced[self.pointer + index]


def read_yaml(path: Path) -> Document:
    text = read_text(path, LARGEST_BYTES)
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _TabReader
    try:
        return Document(path, _TreeBuilder(path, yaml.parse(text)).document())
    except MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except (YAMLError, AssertionError, ValueError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = str(error).partition("\n")[0]
        raise input_error(f"This is not YAML: {cause}.", "Save it as plain text.", file=path, line=line) from None


def _syntax_error(path: Path, text: str, error: MarkedYAMLError) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    start = error.context_mark.line + 1 if error.context_mark else line
    remedy = "Check the indentation, and quote text that holds : # { or [."
    if "\\t" in str(error.problem):
        remedy = "Indent with spaces, not tabs."
    elif pasted := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        remedy = "This line has a no-break space, which comes from pasting. Type an ordinary space in its place."
    elif text.split("\n")[line - 1].startswith("```"):
        remedy = "Delete the lines of backticks, which come from a Markdown page."
    elif "{{" in text.split("\n")[line - 1]:
        remedy = 'Put quotes around text that holds a placeholder: "{{name}}".'
    elif start != line and ("flow" in str(error.context) or "quoted" in str(error.context)):
        line, remedy = start, "Close the bracket or the quote that opens on this line."
    return input_error(f"This is not valid YAML: {error.problem}.", remedy, file=path, line=line)


class _TreeBuilder:
    """Builds the data from the parser's events. It counts what aliases expand to, so a small file cannot explode."""

    def __init__(self, path: Path, stream: Iterator[Any]) -> None:
        self._path, self._stream = path, stream
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        found = []
        for event in self._stream:
            if isinstance(event, events.NodeEvent) and (value := self._node(event, 1)) is not None:
                found.append(value)
                if len(found) > 1:
                    raise self._error(event, "It holds a second YAML document.", "Keep one campaign in a file.")
        return found[0] if found else None

    def _error(self, event: Any, cause: str, remedy: str) -> InputError:
        return input_error(cause, remedy, file=self._path, line=event.start_mark.line + 1)

    def _without_surrogates(self, text: str, event: Any) -> str:
        """Joins the pairs that JSON uses for a character such as an emoji. Half of a pair is no character."""
        joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if joined.count("\ufffd") > text.count("\ufffd"):
            cause = "A lone surrogate was replaced with U+FFFD."
            message = str(self._error(event, cause, "Robustness tests send one by themselves, for each `text`."))
            warnings.warn(message, InputWarning, stacklevel=1)
        return joined

    def _grow(self, event: Any, values: int, depth: int) -> None:
        """Count more values at a depth, and raise InputError past a limit."""
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > DEEPEST:
            raise self._error(event, f"It is nested deeper than the limit of {DEEPEST}.", "Flatten it.")
        if self._values > MOST_VALUES:
            raise self._error(event, f"It holds more than the limit of {MOST_VALUES:,} values.", "Split it up.")

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"The alias *{event.anchor} has no anchor.", "Define it above, or quote it.")
            value, values, height = self._anchors[event.anchor]
            self._grow(event, values, depth + height)
            return value
        if event.tag is not None and str(event.tag) != "tag:yaml.org,2002:str":
            raise self._error(event, f"The tag {event.tag} is not supported.", "Remove it, or quote the text.")
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._grow(event, 1, depth)
        if isinstance(event, events.ScalarEvent):
            value = scalar(event.value) if event.style is None and event.tag is None else event.value
            if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
                value = self._without_surrogates(value, event)
        else:
            value = self._list(depth) if isinstance(event, events.SequenceStartEvent) else self._map(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, depth: int) -> LinedList:
        items = LinedList()
        items.lines = []
        previous = None
        while not isinstance(event := next(self._stream), events.SequenceEndEvent):
            if _only_a_comma_between(previous, event):
                warn_of_decimal_comma(f"{items[-1]},{event.value}", self._path, event.start_mark.line + 1)
            previous = event
            items.lines.append(event.start_mark.line + 1)
            items.append(self._node(event, depth + 1))
        return items

    def _map(self, depth: int) -> LinedMap:
        found = LinedMap()
        found.lines = {}
        merged: list[Any] = []
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, "A key here is not text.", 'A placeholder needs quotes: "{{name}}".')
            key, value = event.value, self._node(next(self._stream), depth + 1)
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
            elif key in found:
                raise self._error(event, f"The key '{key}' is also on line {found.lines[key]}.", "Keep one.")
            else:
                found[key], found.lines[key] = value, event.start_mark.line + 1
        for other in merged:
            if not isinstance(other, LinedMap):
                raise self._error(event, "`<<` is given something other than keys and values.", "Give it a mapping.")
            for key in other:
                if key not in found:
                    found[key], found.lines[key] = other[key], other.lines[key]
        return found


def _only_a_comma_between(first: Any, second: Any) -> bool:
    are_plain = all(isinstance(each, events.ScalarEvent) and each.style is None for each in (first, second))
    return are_plain and second.start_mark.index == first.end_mark.index + 1


def scalar(text: str) -> Any:
    """The value of an unquoted scalar. It stays text unless it is plainly a number, a truth value or null."""
    number: WrittenInt | WrittenFloat
    if re.fullmatch(r"[-+]?[0-9]{1,40}", text):
        number = WrittenInt(text)
    elif re.fullmatch(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?", text) and len(text) < 50:
        number = WrittenFloat(text)
    else:
        return {"": None, "~": None, "null": None, "true": True, "false": False}.get(text.lower(), text)
    number.text = text
    return number
