"""Tells whether a setting can make a difference to a run."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shaketable.config.merging import folded, value_of
from shaketable.config.target_kinds import CampaignTarget
from shaketable.config.targets import setting_names, target_in
from shaketable.config.yaml_document import Document, Where
from shaketable.core.kinds.target import Target
from shaketable.core.templates import variable_name

# A setting that only these keys mention changes nothing in the system or its load.
_WITHOUT_EFFECT = ("matrix", "name", "settings")
_LARGEST_SCRIPT_BYTES = 2**20


def mentions(text: str, name: str) -> bool:
    """Whether the text has the setting's placeholder or its variable."""
    return bool(re.search(rf"\{{\{{\s*{re.escape(name)}\s*\}}\}}|\b{variable_name(name)}\b", text))


def is_used(name: str, document: Document, scenarios: Sequence[str] = ()) -> bool:
    """Whether the campaign, its target or a file that it names reads the setting, itself or through another setting.

    If `scenarios` are given, the other scenarios do not count.
    """
    names = with_dependents(name, value_of(document.data, "settings"))
    target = target_in(document)
    # A ready system refuses by itself a setting that it does not know, and suggests one that it does.
    if isinstance(target, CampaignTarget) and not all(mentions(repr(document.data), each) for each in names):
        return True
    if target and any(_is_read_by(target, each) for each in names):
        return True
    keys = {key: value for key, value in document.data.items() if folded(key) not in _WITHOUT_EFFECT}
    for key, value in keys.items():
        if scenarios and folded(key) == "scenarios" and isinstance(value, dict):
            keys[key] = {each: section for each, section in value.items() if each in scenarios}
    return _is_used_in(keys, (), names, document)


def services_started_with(name: str, document: Document) -> list[str]:
    """The services whose `start` uses the setting."""
    names, services = with_dependents(name, value_of(document.data, "settings")), value_of(document.data, "services")
    return [
        service
        for service, keys in (services.items() if isinstance(services, dict) else ())
        if _is_used_in(value_of(keys, "start"), ("services", service, "start"), names, document)
    ]


def _is_used_in(value: Any, where: Where, names: Sequence[str], document: Document) -> bool:
    if any(mentions(repr(value), each) for each in names):
        return True
    return any(_reads(file, names) for file in _named_files(value, where, document))


def _is_read_by(target: Target, name: str) -> bool:
    return target.has_setting(folded(name)) if isinstance(target, CampaignTarget) else name in setting_names(target)


def with_dependents(name: str, declared: Any) -> list[str]:
    """The setting, and those whose values are made from it. A setting can use only those above it."""
    names = [name]
    for other, value in declared.items() if isinstance(declared, Mapping) else ():
        if any(mentions(repr(value), each) for each in names):
            names.append(other)
    return names


def _named_files(value: Any, where: Where, document: Document) -> Iterator[Path]:
    """The path that each word of a value would stand for, if it were the name of a file."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _named_files(item, (*where, step), document)
    elif isinstance(value, str):
        words = [value]
        with suppress(ValueError):
            words += shlex.split(value)
        for word in dict.fromkeys(words):
            yield document.directory_of(where) / word
            yield document.directory_of(where) / f"{word.partition(':')[0].removesuffix('.py')}.py"


def _reads(file: Path, names: Sequence[str]) -> bool:
    """Python finds a setting in `env.settings` by its bare name. Any other file has it as a variable."""
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT_BYTES:
            return False
        text = file.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return False
    is_python = file.suffix == ".py"
    return any(mentions(text, name) or (is_python and re.search(rf"[\"']{name}[\"']", text)) for name in names)
