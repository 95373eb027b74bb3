"""Reads whatever describes a system: a campaign, a target's name, a `System`, or a file in another format."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from shaketable.config.campaign import campaign_of, read_campaign
from shaketable.config.python_file import systems_in
from shaketable.config.target_kinds import CampaignFile, CampaignTarget, ImportOptions
from shaketable.config.targets import import_files, load_target, refuse_unknown_settings, target_called
from shaketable.config.yaml_document import Document
from shaketable.core.description.assertions import keep_assertions
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.system import System, describe
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.core.history.secrets import remember_secrets, secrets_of, with_placeholders
from shaketable.core.kinds.target import Target

_VARIABLE = re.compile(r"\{\{env\.(\w+)\}\}")


def target_of(source: Source) -> Target | None:
    """The target that the source names, if it is a name and not a file."""
    return target_called(source.files[0]) if len(source.files) == 1 else None


def read_source(
    source: Source, system: System | None = None, generator: str | None = None, *, document: Document | None = None
) -> Campaign:
    """Read what the user named, or the `system` that they gave. `generator` replaces a GraphWalker model's own.

    A `document` is a campaign that is read in place of the source's file.
    """
    keep_assertions()  # The checks of the ready systems use `assert` too.
    campaign = campaign_of(document, source.settings) if document else _read(source, system, generator)
    if source.timeout_s:
        campaign = _with_timeout(campaign, source.timeout_s)
    remember_secrets(secrets_of(campaign))
    return campaign


def _read(source: Source, system: System | None, generator: str | None) -> Campaign:
    if system is not None:
        return _with_settings(Campaign(system.name, describe(system)), source)
    if target := target_of(source):
        if isinstance(target, CampaignTarget):
            return read_campaign(Path(target.name), source.settings)
        refuse_unknown_settings(target, source.settings)
        loaded = load_target(target, source.settings)
        if isinstance(loaded, CampaignFile):
            return read_campaign(loaded.path, loaded.settings, for_targets=(target.name,))
        return _with_settings(loaded, source)
    files = [Path(file) for file in source.files]
    imported = import_files(
        files, ImportOptions(source.scenario, Path(source.bind) if source.bind else None, generator)
    )
    return _with_settings(imported, source) if imported else read_campaign(files[0], source.settings)


def _with_timeout(campaign: Campaign, timeout_s: float) -> Campaign:
    """The campaign with one timeout for all its operations."""
    operations = {
        name: replace(operation, call_spec=replace(operation.call_spec, timeout_s=timeout_s))
        for name, operation in campaign.system.operations.items()
    }
    campaign.system.operations = operations
    scenarios = []
    for scenario in campaign.scenarios:
        loads = tuple(replace(load, operation=operations[load.operation.name]) for load in scenario.loads)
        scenarios.append(replace(scenario, loads=loads))
    return replace(campaign, scenarios=tuple(scenarios))


def _with_settings(campaign: Campaign, source: Source) -> Campaign:
    """Add the settings to a description that is not a campaign file, with each `{{env.NAME}}` filled in."""
    names = list(campaign.secrets)

    def from_environment(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise input_error(f"A setting needs the environment variable {match[1]}.", "Export it first.")
        names.append(match[1])
        return os.environ[match[1]]

    settings = _change_texts(source.settings, lambda text: _VARIABLE.sub(from_environment, text))
    return replace(campaign, settings=settings, secrets=tuple(names))


def _change_texts(value: Any, change: Callable[[str], str]) -> Any:
    if type(value) is dict:
        return {key: _change_texts(item, change) for key, item in value.items()}
    if type(value) is list:
        return [_change_texts(item, change) for item in value]
    return change(value) if type(value) is str else value


def for_later(source: Source, system: System | None) -> Source:
    """The source in the form that a run stores for a replay: with absolute paths, and placeholders for its secrets.

    A `System` that was given as an object can be found again only if it is the one at the top level of its file.
    """
    source = structs.replace(source, settings=_change_texts(source.settings, with_placeholders))
    files = [Path(file).absolute() for file in source.files]
    if system is not None:
        described = describe(system)
        files = [described.file] if described.file and systems_in(described.names) == [system] else []
    elif target_of(source):
        return source
    relative = None
    if files and files[0].is_relative_to(Path.cwd()):
        relative = str(files[0].relative_to(Path.cwd()))
    bind = source.bind and str(Path(source.bind).absolute())
    return structs.replace(source, files=list(map(str, files)), relative=relative, bind=bind)
