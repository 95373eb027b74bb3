"""Reads a campaign's `matrix` into the combinations of settings that it stands for."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shaketable.config.fields import written
from shaketable.config.merging import folded, value_of
from shaketable.config.names import NAME
from shaketable.config.setting_uses import is_used
from shaketable.config.yaml_document import Document
from shaketable.core.history.secrets import known_redactor
from shaketable.core.history.shown_settings import shown_settings
from shaketable.core.printable import one_line
from shaketable.core.templates import as_text, variable_name

KEY = "matrix"
MOST_COMBINATIONS = 32
# These reveal nothing, whatever the setting is called.
_SWITCHES = ("on", "off", "yes", "no", "true", "false")
_VARIABLE = re.compile(r"\{\{\s*env\.\w+\s*\}\}")


@dataclass(frozen=True)
class Combination:
    """One value for each setting of a matrix."""

    # As the user typed them, except for secrets.
    values: Mapping[str, str]
    # What to read the campaign with: these values, and the other settings from `--set`.
    settings: Mapping[str, Any]

    def __str__(self) -> str:
        return one_line(", ".join(f"{name}={value}" for name, value in self.values.items()))


def has_matrix(document: Document) -> bool:
    return value_of(document.data, KEY) is not None


def combinations_of(
    document: Document, overrides: Mapping[str, Any], scenarios: Sequence[str] = ()
) -> list[Combination]:
    """The combinations of a campaign's matrix. A setting in `overrides` has that one value. Raises InputError.

    If only some `scenarios` will run, then a setting must make a difference to those.
    """
    matrix = _read(document)
    others = dict(overrides)
    for name in matrix:
        for spelling in [each for each in overrides if folded(each) == folded(name)]:
            matrix[name] = [others.pop(spelling)]
    count = math.prod(map(len, matrix.values()))
    if count > MOST_COMBINATIONS:
        cause = f"The matrix has {count:,} combinations, and the limit is {MOST_COMBINATIONS}."
        raise document.error((KEY,), cause, "Remove values, or choose one for a setting with --set NAME=VALUE.")
    for name, values in matrix.items():
        if not is_used(name, document, scenarios if len(values) > 1 else ()):
            among = " in the chosen scenarios" if scenarios else ""
            raise document.error(
                (KEY, name),
                f"Nothing{among} uses the setting '{name}', so each of its values would give the same run.",
                f"Use it as {{{{{name}}}}} or ${variable_name(name)}, here or in a script that this file names. "
                "Otherwise, correct its name or remove it.",
            )
    rows = (dict(zip(matrix, row, strict=True)) for row in itertools.product(*matrix.values()))
    listed = _read(document)
    return [
        Combination({name: _shown(name, value, listed[name]) for name, value in row.items()}, {**others, **row})
        for row in rows
    ]


def _shown(name: str, value: Any, listed: Sequence[str]) -> str:
    """The value as it was typed. If a run's header would mask any of it, its place in the list stands for it."""
    text = as_text(value)
    if text.lower() in _SWITCHES or _VARIABLE.fullmatch(text):
        return text
    if "***" not in shown_settings({name: text}, known_redactor())[name]:
        return text
    return f"#{listed.index(text) + 1}" if text in listed else "***"


def require_one_combination(document: Document, overrides: Mapping[str, Any]) -> None:
    """Raise InputError if the campaign has a matrix, and `overrides` do not choose a value for each of its settings."""
    if not has_matrix(document):
        return
    flags = [
        f"--set {name}={values[0] if _shown(name, values[0], values) == values[0] else 'VALUE'}"
        for name, values in _read(document).items()
        if name not in overrides
    ]
    if flags:
        cause = "This command takes one combination of a matrix. Only `run` and `check` go through them all."
        raise document.error((KEY,), cause, f"Choose one, as in {one_line(' '.join(flags))}.")


def _read(document: Document) -> dict[str, list[Any]]:
    """The values of each setting, as the text that `--set` would give."""
    section = value_of(document.data, KEY)
    if not isinstance(section, dict) or not section:
        remedy = "It takes settings with their values, as in {synchronous: [on, off]}."
        raise document.error((KEY,), "'matrix' has the wrong shape.", remedy)
    matrix: dict[str, list[Any]] = {}
    for name, values in section.items():
        if not NAME.fullmatch(name):
            raise document.error((KEY, name), f"'{name}' cannot be a setting.", "Use letters, digits and _.")
        if folded(name) in map(folded, matrix):
            raise document.error((KEY, name), f"The setting '{name}' is given twice.", "Keep one.")
        if not isinstance(values, list) or not values:
            raise document.error((KEY, name), f"'{name}' needs a list of values.", "Write one such as [on, off].")
        matrix[name] = list(_texts(document, name, values))
    return matrix


def _texts(document: Document, name: str, values: Sequence[Any]) -> dict[str, None]:
    texts: dict[str, None] = {}
    for index, value in enumerate(values):
        try:
            text = written(value)
        except ValueError as error:
            raise document.error((KEY, name, index), f"{name}: {error}") from None
        if text in texts:
            raise document.error(
                (KEY, name, index), f"'{name}' has the value '{_shown(name, text, values)}' twice.", "Keep one."
            )
        texts[text] = None
    return texts
