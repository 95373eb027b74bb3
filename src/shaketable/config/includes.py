"""Merges the files that a campaign lists under `include` into one document."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shaketable.config.merging import folded, joined, value_of, with_keys
from shaketable.config.yaml_document import Document, IncludedLine, LinedList, LinedMap, Where, read_yaml

KEY = "include"
DEEPEST = 8
MOST_FILES = 32
LARGEST_TOTAL_BYTES = 1024 * 1024
# These keys say something about their own file, so they are not passed on to the file that includes it.
_OF_ONE_FILE = (KEY, "$schema", "directory", "directories")


def with_includes(document: Document) -> Document:
    """The document over the files that it includes. Raises InputError, at the file and the line that are at fault."""
    if value_of(document.data, KEY) is None:
        return document
    reader = _IncludeReader()
    own = _without(document.data, (KEY,))
    data = _over(own, reader.included_by(document, [document.path]))
    # The folders go into the data, so that a campaign that is made from it, as by a search, finds the same files.
    directories = dict(_directories(data, document.directory.absolute()))
    given = value_of(own, "directories") or {}
    if directories and isinstance(given, dict):
        data = with_keys(data, {"directories": directories | given}, document.line((KEY,)))
    return Document(document.path, data, included=tuple(dict.fromkeys(reader.files)))


class _IncludeReader:
    """Reads the included files, and keeps count of them."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self._bytes = 0

    def included_by(self, document: Document, chain: Sequence[Path]) -> LinedMap:
        """The merged keys of the files that a document includes. `chain` leads from the campaign to that document."""
        listed = value_of(document.data, KEY)
        merged = with_keys({}, {}, 1)
        for index, name in enumerate([] if listed is None else listed if isinstance(listed, list) else [listed]):
            included = self._read(document, (KEY, index), name, chain)
            own = _marked(_without(included.data, _OF_ONE_FILE), (), included)
            merged = _over(_over(own, self.included_by(included, [*chain, included.path])), merged)
        return merged

    def _read(self, document: Document, where: Where, name: Any, chain: Sequence[Path]) -> Document:
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise document.error(where, "'include' has the wrong shape.", "It takes files, as in [cluster.yaml].")
        path = document.directory / name
        try:
            is_file = path.is_file()
        except OSError as error:
            raise document.error(where, f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
        if not is_file:
            remedy = "The path is relative to this file, and takes no placeholder."
            raise document.error(where, f"There is no file {path}.", remedy)
        if path.suffix.lower() in (".py", ".xml"):
            remedy = "Name a Python file with `system`." if path.suffix.lower() == ".py" else "Write it in YAML."
            raise document.error(where, f"{path} is not YAML, so it cannot be included.", remedy)
        if path.resolve() in (each.resolve() for each in chain):
            circle = " includes ".join(each.name for each in (*chain, path))
            raise document.error(where, f"The files include each other in a cycle: {circle}.", "Remove this one.")
        self.files.append(path.absolute())
        self._bytes += path.stat().st_size
        if len(chain) > DEEPEST:
            raise document.error(where, f"Includes are nested deeper than the limit of {DEEPEST}.", "Flatten them.")
        if len(self.files) > MOST_FILES:
            raise document.error(where, f"There are more includes than the limit of {MOST_FILES}.", "Join some files.")
        included = read_yaml(path)
        if self._bytes > LARGEST_TOTAL_BYTES:
            raise document.error(where, "The included files are larger than the limit of 1 MiB in all.", "Use fewer.")
        if not isinstance(included.data, dict):
            cause = "It is empty." if included.data is None else "It is not made of a campaign's keys and values."
            raise included.error((), cause, f"Correct it, or remove it from `include` in {document.path}.")
        if not included.directory.is_dir():
            raise included.error(("directory",), f"There is no folder {included.directory}.", "Correct it.")
        return included


def _without(data: LinedMap, keys: Sequence[str]) -> LinedMap:
    kept = LinedMap({key: value for key, value in data.items() if folded(key) not in keys})
    kept.lines = data.lines
    return kept


def _over(given: LinedMap, under: LinedMap) -> LinedMap:
    """One file's keys over another's."""
    return joined(under, given)


def _marked(value: Any, where: Where, document: Document) -> Any:
    """A copy of a value in which each line knows its file."""

    def mark(line: int, step: str | int) -> IncludedLine:
        marked = IncludedLine(line)
        marked.path, marked.directory = document.path, document.directory_of((*where, step))
        return marked

    if isinstance(value, LinedMap):
        keys = LinedMap({key: _marked(item, (*where, key), document) for key, item in value.items()})
        keys.lines = {key: mark(value.lines[key], key) for key in value}
        return keys
    if isinstance(value, LinedList):
        items = LinedList(_marked(item, (*where, index), document) for index, item in enumerate(value))
        items.lines = [mark(line, index) for index, line in enumerate(value.lines)]
        return items
    return value


def _directories(
    section: Mapping[str, Any], home: Path, where: tuple[str, ...] = (), inherited: Path | None = None
) -> Iterator[tuple[str, str]]:
    """Each dotted key whose folder is not that of the key around it. `home` is the folder of the campaign itself."""
    for key, value in section.items():
        if not isinstance(value, str | list | dict):
            continue
        line = getattr(section, "lines", {}).get(key)
        folder = line.directory.absolute() if isinstance(line, IncludedLine) else home
        if folder != (inherited or home):
            yield ".".join((*where, key)), str(folder)
        if isinstance(value, dict):
            yield from _directories(value, home, (*where, key), folder)
