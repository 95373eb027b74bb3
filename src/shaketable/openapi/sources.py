"""Reads what a command names when it may be a spec, and lays the command's options over a campaign's `openapi:`."""

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from shaketable.config.campaign import read_document
from shaketable.config.merging import UnwrittenDocument, folded, value_of, with_keys
from shaketable.config.sources import for_later, read_source
from shaketable.config.yaml_document import Document
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.system import System
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.core.history.exported_secrets import forget_exported
from shaketable.core.printable import one_line
from shaketable.openapi.credentials import hidden_header, hidden_url
from shaketable.openapi.options import KEY, ApiOptions
from shaketable.openapi.spec.detection import is_url, looks_like_spec
from shaketable.openapi.steps import User

_CAMPAIGN_SUFFIXES = (".yaml", ".yml", ".json", ".xml")
_FLAGS = {"headers": "header", "second_headers": "second-header", "second_user": "second-header"}
_Headers = Mapping[str, str] | Sequence[str] | str


class SpecOptions(NamedTuple):
    """The options of a command or a function that stand for keys of `openapi:`, as they were given."""

    url: str | None = None
    headers: _Headers | None = None
    second_headers: _Headers | None = None
    include: str | Sequence[str] | None = None
    exclude: str | Sequence[str] | None = None
    log: str | os.PathLike[str] | None = None

    @classmethod
    def of(cls, options: Namespace) -> "SpecOptions":
        return cls(*(getattr(options, name, None) for name in cls._fields))


def refuse_options(given: Mapping[str, object]) -> None:
    """Raise InputError if one of these options, which a spec has no use for, has a value."""
    for option, value in given.items():
        if value:
            raise input_error(f"{option} does not apply to tests from a spec.", "Leave it out.")


def refuse_without_spec(given: Mapping[str, object]) -> None:
    """Raise InputError if one of these options has a value. The caller has found that there is no spec."""
    for name, value in given.items():
        if value:
            flag = _FLAGS.get(name, name)
            remedy = "Give an OpenAPI file or a campaign that has `openapi:`, or leave it out."
            raise input_error(f"--{flag} goes only with a spec.", remedy)


def is_spec(argument: str | os.PathLike[str]) -> bool:
    return is_url(os.fspath(argument)) or looks_like_spec(Path(argument))


def refuse_bare_spec(argument: str | os.PathLike[str], command: str) -> None:
    """Raise InputError for a spec that was given to a command which needs a campaign."""
    if is_url(os.fspath(argument).replace(":/", "://", 1)) or looks_like_spec(Path(argument)):  # A Path drops a slash.
        remedy = "`shaketable init --from SPEC --url URL` writes one to start from."
        raise input_error(f"`{command}` needs a campaign, and was given a spec.", remedy)


def with_spec_options(source: Source, given: SpecOptions) -> Source:
    """The source with the options that say how to reach a spec's service. It holds no secret."""
    forget_exported()  # An earlier call in this process may have been refused before it ran.
    keys: dict[str, Any] = {}
    if given.url is not None:
        keys["url"] = hidden_url("url", str(given.url))
    if given.headers:
        keys["headers"] = _headers("first", "header", given.headers)
    if given.second_headers:
        keys["second_user"] = {"headers": _headers("second", "second-header", given.second_headers)}
    for key, globs in (("include", given.include), ("exclude", given.exclude)):
        if globs:
            keys[key] = [globs] if isinstance(globs, str) else list(globs)
    if given.log is not None:
        keys["log"] = str(Path(given.log).absolute())
    files = [hidden_url("spec", file) if is_url(file) else file for file in source.files]
    return structs.replace(source, files=files, openapi=keys)


def _headers(user: User, option: str, given: _Headers) -> dict[str, str]:
    """No message quotes a header, because a mistyped one may be a secret from end to end."""
    if isinstance(given, Mapping):
        given = [f"{name}: {value}" for name, value in given.items()]
    headers: dict[str, str] = {}
    for line in [given] if isinstance(given, str) else given:
        name, _, value = (part.strip() for part in str(line).partition(":"))
        if not name or not value or "\0" in value:
            raise input_error(f"A --{option} is not a name and a value.", f"Write --{option} 'Name: value', in quotes.")
        if name.title() in headers:
            raise input_error(f"The --{option} {name} is given twice.", "Keep one.")
        headers[name.title()] = hidden_header(user, name, value)
    return headers


def read_with_spec(source: Source, system: System | None = None, generator: str | None = None) -> Campaign:
    """Read a source that may be a spec, or that may have options for one."""
    if system is None and any(map(is_spec, source.files)):
        return _read_bare_spec(source)
    if source.openapi and system is None and Path(source.files[0]).suffix.lower() in _CAMPAIGN_SUFFIXES:
        document = read_document(Path(source.files[0]))
        if value_of(document.data, KEY) is not None:
            return read_source(source, document=amended(document, source.openapi))
    refuse_without_spec(source.openapi)
    return read_source(source, system, generator)


def _read_bare_spec(source: Source) -> Campaign:
    if len(source.files) > 1:
        raise input_error("A spec cannot be given together with another file.", "Give it alone.")
    if source.settings:
        raise input_error("A spec has no settings.", "Leave out --set.")
    document = UnwrittenDocument(Path(KEY), {KEY: {"spec": source.files[0], **source.openapi}})
    campaign = read_source(source, document=document)
    options = ApiOptions.of(campaign)
    assert options
    return replace(campaign, name=one_line(options.api.title)[:100])


def amended(document: Document, keys: Mapping[str, Any]) -> Document:
    """The campaign with these keys in place of those under its `openapi:`. Headers are replaced one by one."""
    section = value_of(document.data, KEY)
    if not isinstance(section, Mapping):
        section = {"spec": section}
    line = document.line((KEY,))
    return replace(document, data=with_keys(document.data, {KEY: _overlaid(section, keys, line)}, line))


def _overlaid(under: Any, keys: Any, line: int) -> Any:
    if not isinstance(under, Mapping) or not isinstance(keys, Mapping):
        return keys
    return with_keys(
        under, {key: _overlaid(value_of(under, folded(key)), item, line) for key, item in keys.items()}, line
    )


def stored(source: Source) -> Source:
    """The source in the form that a run keeps for a replay."""
    return source if is_url(source.files[0]) else for_later(source, None)


def for_replay(recorded: Source, given: Source) -> Source:
    """The recorded source, with the options for a spec that were given again."""
    return structs.replace(recorded, openapi=dict(_overlaid(recorded.openapi, given.openapi, 1)))
