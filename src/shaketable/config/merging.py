"""Puts the keys of a target or of an included file under those of a campaign. Errors still name the right lines."""

from collections.abc import Mapping, Sequence
from typing import Any

from shaketable.config.yaml_document import Document, LinedMap
from shaketable.core.errors import InputError, input_error

# How many levels of a top-level key are joined with those under it. Any other key replaces the one under it.
JOINED_LEVELS = {"services": 2} | dict.fromkeys(
    (
        *("checks", "consistency", "heartbeats", "meters", "operations", "require", "search", "workload"),
        *("clean", "hosts", "matrix", "networks", "openapi", "robustness", "scenarios", "settings", "stress", "walk"),
    ),
    1,
)


class UnwrittenDocument(Document):
    """The campaign that a target's name stands for. It has no file, so its errors name none."""

    def error(self, where: Sequence[str | int], cause: str, remedy: str = "") -> InputError:
        return input_error(cause, remedy)


def folded(key: str) -> str:
    """A key of a section as the schema spells it. Users may write it in any case, and with hyphens."""
    return key.lower().replace("-", "_")


def value_of(section: Any, key: str) -> Any:
    """The value of a key in a section that is not yet validated, or None."""
    if not isinstance(section, Mapping):
        return None
    return next((value for written, value in section.items() if folded(written) == key), None)


def with_keys(section: Mapping[str, Any], keys: Mapping[str, Any], line: int) -> LinedMap:
    """A copy of a section with these keys set. A key that the user wrote keeps its line, and a new one gets `line`."""
    result = LinedMap(section)
    result.lines = dict.fromkeys(section, line) | getattr(section, "lines", {})
    spellings = {folded(key): key for key in section}
    for key, value in keys.items():
        written = spellings.get(folded(key), key)
        result[written] = value
        result.lines.setdefault(written, line)
    return result


def laid_over(given: Any, under: Any, *, depth: int, line: int) -> Any:
    """The user's value over ours. Mappings are joined key by key, down to `depth` levels."""
    if depth == 0 or not isinstance(given, Mapping) or not isinstance(under, Mapping):
        return given
    spellings, lines = {folded(key): key for key in given}, getattr(given, "lines", {})
    keys = {}
    for key, value in under.items():
        if written := spellings.get(folded(key)):
            keys[key] = laid_over(given[written], value, depth=depth - 1, line=lines.get(written, line))
        else:
            keys[key] = value
    return with_keys(given, keys, line)


def joined(earlier: LinedMap, later: LinedMap, depth: int | None = None) -> LinedMap:
    """The keys of a later file over those of an earlier one, each with its own line.

    The earlier file's keys come first, since services start in order and a setting can use those above it. `depth` is
    how many more levels are joined, or None at the top of a file.
    """
    result = with_keys(earlier, {}, 1)
    # The names of a campaign's own parts, such as those of two services, may differ in their case alone.
    spellings = {folded(key): key for key in earlier} if depth is None else {}
    for key, value in later.items():
        written = spellings.pop(folded(key), key)
        levels = JOINED_LEVELS.get(folded(key), 0) if depth is None else depth - 1
        under = earlier.get(written)
        result[written], result.lines[written] = value, later.lines[key]
        if levels > 0 and isinstance(value, LinedMap) and isinstance(under, LinedMap):
            result[written] = joined(under, value, levels)
    return result
