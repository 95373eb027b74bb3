"""Reads the commands that Python code returns: a user's fault file, or a plug-in's fault type or runtime."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from shaketable.config.calls import CallReader
from shaketable.config.fields import Section
from shaketable.config.plugin_options import map_leaves
from shaketable.config.yaml_document import Where
from shaketable.core.description.actions import Command
from shaketable.core.errors import InputError, input_error
from shaketable.core.kinds.kind import Kind
from shaketable.core.registry import plugin_error
from shaketable.core.templates import Placeholder, Template, as_text, variable_name

# A character for private use, which ordinary text does not hold.
_MARK = "\ue000"


class CodeCommands:
    """Carries options through a Python function, and reads the commands that the function returns.

    Some values are secret, or unknown until the run starts. The function receives each as its name between two marks,
    and `command` turns those back into placeholders.
    """

    def __init__(self, reader: CallReader, where: Where) -> None:
        self._reader, self._directory = reader, reader.directory(where)
        self._placeholders: dict[str, Placeholder] = {}
        self._variables: dict[str, Template] = {}

    def arguments(self, values: Mapping[str, Any], where: Where) -> dict[str, Any]:
        """The values as the function receives them. Each is also a variable of the commands, such as ST_PATH."""
        marked = {key: self._marked(self._reader.names.tree(value, (*where, key))) for key, value in values.items()}
        self._variables |= {variable_name(key): self._template(as_text(value)) for key, value in marked.items()}
        return marked

    def options(self, options: Section, where: Where) -> Any:
        """A plug-in's options as it receives them. Each single value is also a variable of the commands."""
        marked = map_leaves(options, where, self._marked_option)
        for name, field in type(options).model_fields.items():
            value = getattr(marked, name)
            if isinstance(value, str | int | float | PurePath):
                self._variables[variable_name(field.alias or name)] = self._template(as_text(value))
        return marked

    def command(self, line: object) -> Command:
        """Read one command that the function returned. Raises InputError, without a file or line, if it is not one."""
        if not line or not isinstance(line, str | list | tuple):
            raise input_error(f"{line!r} is not a command.", "Give a list of arguments, or a string for sh.")
        if isinstance(line, str):
            if any(self._template(line).placeholders):
                raise input_error("A value from the run was put into shell text.", 'Use a list, or "$ST_NAME".')
            words = ["sh", "-c", line]
        else:
            words = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in line]
        variables = self._reader.names.variables() | self._variables
        return Command(tuple(map(self._template, words)), self._directory, variables)

    @contextmanager
    def blaming(self, kind: Kind, where: Where) -> Iterator[None]:
        """Turn whatever a plug-in raises in here into an error on the line that uses the plug-in."""
        title, error_at = f"the {kind.category} '{kind.name}'", self._reader.document.error
        try:
            yield
        except ValueError as error:
            raise error_at(where, str(error)) from None
        except InputError as error:
            raise error_at(where, str(plugin_error(kind, f"returned a bad command for {title}. {error}"))) from None
        except (Exception, SystemExit) as error:
            raise error_at(where, str(plugin_error(kind, f"failed to read {title}: {error!r}."))) from error

    def _marked_option(self, value: Any, where: Where) -> Any:
        if isinstance(value, str | PurePath) and "{{" in str(value):
            return type(value)(self._marked(self._reader.names.template(str(value), where)))
        return value

    def _marked(self, tree: Any) -> Any:
        if isinstance(tree, Template):
            self._placeholders |= {placeholder.name: placeholder for placeholder in tree.placeholders}
            return "".join(part if isinstance(part, str) else f"{_MARK}{part.name}{_MARK}" for part in tree.parts)
        if isinstance(tree, dict):
            return {self._marked(key): self._marked(item) for key, item in tree.items()}
        if isinstance(tree, list):
            return [self._marked(item) for item in tree]
        return tree

    def _template(self, text: str) -> Template:
        """Every second piece lies between two marks."""
        pieces = enumerate(text.split(_MARK))
        return Template(tuple(self._placeholders.get(piece, piece) if index % 2 else piece for index, piece in pieces))
