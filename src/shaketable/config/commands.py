"""Reads a command line of a campaign, and makes sure that no value can reach a shell as code."""

import re

from shaketable.config.action_source import ActionSource
from shaketable.core.description import parameters
from shaketable.core.description.actions import Command
from shaketable.core.errors import InputError
from shaketable.core.templates import PLACEHOLDER, Placeholder, Template, variable_name

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash")
_SAFE_IN_A_SCRIPT = (parameters.Integer, parameters.Number, parameters.Boolean, parameters.Choice)


def read_command(line: str | list[str], source: ActionSource) -> Command:
    """A string is a script for sh, and a list is a program with its arguments."""
    variables = re.findall(r"\bST_\w+", str(line))
    source.names.used_in_calls += [name for name in source.captures if variable_name(name) in variables]
    if isinstance(line, str):
        for match in PLACEHOLDER.finditer(line):
            if source.names.knows(match[2], source.call_names):
                raise _shell_text_error(match[2], source)
        return Command(tuple(map(Template.literal, ("sh", "-c", line))), source.directory, source.names.variables(line))
    words = tuple(source.template(word, index) for index, word in enumerate(line))
    for placeholder in _arguments_in_scripts(words):
        if not isinstance(source.call_names.get(placeholder.name), _SAFE_IN_A_SCRIPT):
            raise _shell_text_error(placeholder.name, source)
    return Command(words, source.directory, source.names.variables(" ".join(line)))


def forbid_arguments_in_scripts(command: Command, source: ActionSource) -> None:
    """With `allow_invalid`, even a parameter that is a number may get any text, so none may be part of a script."""
    placeholders = _arguments_in_scripts(command.words)
    if placeholders:
        raise _shell_text_error(placeholders[0].name, source)


def _arguments_in_scripts(words: tuple[Template, ...]) -> list[Placeholder]:
    """The placeholders for a call's own values that are in the script of an `sh -c SCRIPT`."""
    return [
        placeholder
        for shell, flag, script in zip(words, words[1:], words[2:], strict=False)
        if str(shell).rpartition("/")[2] in SHELLS and re.fullmatch(r"-[a-z]*c[a-z]*", str(flag))
        for placeholder in script.placeholders
        if placeholder.source == "call"
    ]


def _shell_text_error(name: str, source: ActionSource) -> InputError:
    if name.startswith("env."):
        variable = name.removeprefix("env.")
    else:
        variable = variable_name(name.partition("reply.")[0] or "reply")
    return source.error(
        f"The shell would read {{{{{name}}}}} as code.",
        f'Write "${variable}" in its place, or give the command as a list of arguments.',
    )
