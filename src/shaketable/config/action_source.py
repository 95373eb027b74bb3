"""What a protocol needs in order to turn its key of a campaign into an action."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shaketable.config.names import Names
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description.actions import Action
from shaketable.core.description.parameters import ParameterType
from shaketable.core.errors import InputError
from shaketable.core.templates import Template

# The names whose values differ from call to call: each parameter with its type, and "reply", which has none.
CallNames = Mapping[str, ParameterType | None]


@dataclass(frozen=True)
class ActionSource:
    """The place in a campaign where an action is written. The `keys` of each method lead further down from there."""

    document: Document
    names: Names
    where: Where
    call_names: CallNames = field(default_factory=dict)
    # Whether the call has a `host` other than this machine.
    is_remote: bool = False
    # The captures of the session's steps, and all the captures. Both are among `call_names`.
    session_names: Collection[str] = ()
    captures: Collection[str] = ()

    @property
    def directory(self) -> Path:
        return self.document.directory_of(self.where).absolute()

    def template(self, text: str, *keys: str | int) -> Template:
        return self.names.template(text, (*self.where, *keys), self.call_names)

    def run_template(self, text: str, *keys: str | int) -> Template:
        """A template that may not use a call's arguments, and so has one value for the whole run."""
        return self.names.template(text, (*self.where, *keys))

    def tree(self, value: Any, *keys: str | int) -> Any:
        return self.names.tree(value, (*self.where, *keys), self.call_names)

    def path(self, text: str, *keys: str | int) -> Path:
        """The path of a file that is read before the run starts."""
        template = self.run_template(text, *keys)
        placeholder = next(template.placeholders, None)
        if placeholder:
            cause = f"{{{{{placeholder.name}}}}} is not known until the run starts."
            raise self.error(cause, "Use a setting or a plain path.", *keys)
        return self.document.directory_of((*self.where, *keys)) / template.text({})

    def error(self, cause: str, remedy: str, *keys: str | int) -> InputError:
        return self.document.error((*self.where, *keys), cause, remedy)


class ReadsAction(ABC):
    """Mixed into a built-in protocol that has an action class of its own. A plug-in's options become a PluginAction."""

    @abstractmethod
    def read(self, options: Any, source: ActionSource) -> Action:
        """Raises InputError."""


def sample_text(template: Template) -> str:
    """The template with 1 in place of each placeholder, so that its syntax can be checked before the run."""
    return "".join(part if isinstance(part, str) else "1" for part in template.parts)
