"""Resolves each `{{name}}` in a campaign. Settings are filled in at once, and the rest are left for the run."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from shaketable.config.fields import written
from shaketable.config.yaml_document import Document, Where, WrittenFloat, WrittenInt
from shaketable.core.description.replicas import PlatformError
from shaketable.core.errors import nearest
from shaketable.core.templates import PLACEHOLDER, Placeholder, Template, as_text, variable_name

_OF_THE_RUN = ("workdir", "tag")
_OF_A_HOST = ("host", "address", "hostname")
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


class Names:
    """The names that a campaign may use in placeholders. It also collects the ports and secrets that are used.

    In its methods, `of_call` holds the names that belong to one call, such as the parameters of an operation.
    """

    def __init__(
        self,
        document: Document,
        settings: Mapping[str, Any],
        hosts: Collection[str] = (),
        servers: Collection[str] = (),
    ) -> None:
        self._document = document
        self.hosts: list[str] = []
        self._of_hosts: list[str] = []
        self.add_hosts(hosts)
        self._of_hosts += [f"server.{name}" for name in servers]
        self.ports: dict[str, None] = {}
        self.secrets: dict[str, None] = {}
        # For each namespace of a cluster, a function that gives the address of a Service, or None if it has no such.
        self.service_finders: dict[object, Callable[[str], str | None]] = {}
        self.used_in_calls: list[str] = []  # Each use of a name that belongs to a call, in the order of reading.
        self.settings: dict[str, Any] = {}
        self._texts: dict[str, Template] = {}
        for name, value in settings.items():  # In order: a setting can use those above it.
            where = ("settings", name)
            if not NAME.fullmatch(name) or name in _OF_THE_RUN or name == "reply":
                raise document.error(
                    where, f"'{name}' cannot be a setting.", "Use another name, of letters, digits and _."
                )
            self.settings[name] = tree = self.tree(value, where)
            spelling = written(value) if isinstance(value, WrittenInt | WrittenFloat) else None
            if isinstance(value, str):
                self._texts[name] = self.template(value, where)
            elif not _has_template(tree):
                self._texts[name] = Template.literal(spelling or as_text(tree))

    def add_hosts(self, hosts: Collection[str]) -> None:
        if hosts and not self.hosts:
            self._of_hosts += _OF_A_HOST
        self.hosts += hosts
        self._of_hosts += [f"address.{name}" for name in hosts]

    def template(self, text: str, where: Where, of_call: Collection[str] = ()) -> Template:
        """Parse a text. Raises InputError at `where` for an unknown name."""
        parts: list[str | Placeholder] = []
        position = 0
        for match in PLACEHOLDER.finditer(text):
            parts.append(text[position : match.start()])
            parts += [match[0][1:]] if match[1] else self._parts(match[2], where, of_call)
            position = match.end()
        parts.append(text[position:])
        if sum(len(part) if isinstance(part, str) else 1 for part in parts) + len(parts) > 2**20:
            raise self._document.error(where, "This text grows past the limit of 1 MiB.", "Shorten its settings.")
        return Template(tuple(part for part in parts if part != ""))

    def tree(self, value: Any, where: Where, of_call: Collection[str] = ()) -> Any:
        """JSON-like data, with a template wherever its text holds a placeholder."""
        if isinstance(value, dict):
            keys = {key: self.template(key, where, of_call) if "{{" in str(key) else key for key in value}
            return {keys[key]: self.tree(item, (*where, key), of_call) for key, item in value.items()}
        if isinstance(value, list):
            return [self.tree(item, (*where, index), of_call) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return plain(value)
        alone = PLACEHOLDER.fullmatch(value)
        if alone and not alone[1] and alone[2] in self.settings and alone[2] not in of_call:
            return self.settings[alone[2]]
        template = self.template(value, where, of_call)
        return template if any(template.placeholders) else template.text({})

    def knows(self, name: str, of_call: Collection[str]) -> bool:
        """Whether a placeholder may have this name."""
        root = name.partition(".")[0]
        return (
            name in self.settings
            or name in (*_OF_THE_RUN, *self._of_hosts)
            or root in of_call
            or (root == "service" and bool(self.service_finders))
            or (root in ("env", "port") and root != name)
        )

    def variables(self, script: str = "") -> dict[str, Template]:
        """The environment variables that a command gets. A script that reads $ST_PORT_NAME asks for that port."""
        found = {variable_name(name): text for name, text in self._texts.items()}
        found |= {variable_name(name): Template((Placeholder(name, "run"),)) for name in _OF_THE_RUN}
        found = {variable_name(name): Template((Placeholder(name, "run"),)) for name in self._of_hosts} | found
        # Another host does not share our environment, so it gets the secrets that the script names.
        for name in self.secrets:
            if self.hosts and re.search(rf"\$\{{?{name}\b", script):
                found[name] = Template((Placeholder(f"env.{name}", "env"),))
        for variable in re.findall(r"\bST_PORT_[A-Z0-9_]+", script):
            if variable not in found:
                found[variable] = Template((self._port(variable.removeprefix("ST_PORT_")),))
        return found

    def _port(self, name: str) -> Placeholder:
        name = name.lower().replace("-", "_")
        self.ports[name] = None
        return Placeholder(f"port.{name}", "run")

    def _service_address(self, name: str, where: Where) -> str:
        try:
            found = {find(name) or "" for find in self.service_finders.values()} - {""}
        except PlatformError as error:
            raise self._document.error(where, str(error)) from None
        if len(found) != 1:
            cause = f"{len(found) or 'None'} of the campaign's namespaces have a Service '{name}'."
            raise self._document.error(where, cause, "Check the name, or write the address itself.")
        return found.pop()

    def _parts(self, name: str, where: Where, of_call: Collection[str]) -> tuple[str | Placeholder, ...]:
        """What takes the place of one placeholder in a template."""
        root, _, rest = name.partition(".")
        if name in of_call or (root == "reply" and root in of_call):
            self.used_in_calls.append(name)
            return (Placeholder(name, "call"),)
        if name in self._texts:
            return self._texts[name].parts
        if name in _OF_THE_RUN or name in self._of_hosts:
            return (Placeholder(name, "run"),)
        if root == "port" and NAME.fullmatch(rest):
            return (self._port(rest),)
        if root == "service" and self.service_finders:
            return (self._service_address(rest, where),)
        if root == "env" and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", rest):
            if rest not in os.environ:
                raise self._document.error(where, f"The environment variable {rest} is not set.", "Export it first.")
            self.secrets[rest] = None
            return (Placeholder(name, "env"),)
        remedy = nearest(name, [*of_call, *self._texts, *_OF_THE_RUN, *self._of_hosts, "port.NAME", "env.NAME"])
        raise self._document.error(where, f"Nothing is called '{name}' here.", remedy)


def plain(value: Any) -> Any:
    """The value without what the YAML reader attached to it."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, WrittenInt):
        return int(value)
    if isinstance(value, WrittenFloat):
        return float(value)
    return value


def _has_template(tree: Any) -> bool:
    if isinstance(tree, dict):
        return _has_template([*tree, *tree.values()])
    return any(map(_has_template, tree)) if isinstance(tree, list) else isinstance(tree, Template)
