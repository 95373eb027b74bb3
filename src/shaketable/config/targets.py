"""Finds the target that a name or a file stands for, and asks it for its description."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shaketable.config.merging import value_of
from shaketable.config.target_kinds import BuiltInTarget, CampaignFile, FileFormat, ImportOptions, SettingError
from shaketable.config.yaml_document import Document
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.system import System, describe
from shaketable.core.errors import InputError, input_error, nearest
from shaketable.core.kinds.target import Target
from shaketable.core.registry import all_kinds, find_kind
from shaketable.core.templates import Template


def named_targets() -> dict[str, Target]:
    """The targets that users ask for by name."""
    return {name: target for name, target in all_kinds(Target).items() if target.is_named}


def target_called(argument: str | os.PathLike[str]) -> Target | None:
    """The target that a command's argument names. A file of the same name takes precedence."""
    target = find_kind(Target, os.fspath(argument))
    if target is None or not target.is_named or Path(argument).is_file():
        return None
    return target


def target_in(document: Document) -> Target | None:
    """The target that a campaign names in `system`."""
    return named_targets().get(str(value_of(document.data, "system")).lower())


def stock_campaign(argument: object, method: str) -> Path | None:
    """The campaign that the named target brings for one method, if it has one."""
    target = target_called(argument) if isinstance(argument, str) else None
    return target.stock_campaigns.get(method) if isinstance(target, BuiltInTarget) else None


def setting_names(target: Target) -> list[str]:
    if isinstance(target, BuiltInTarget):
        return list(target.setting_names)
    if target.options is None:
        return []
    return [field.alias or name for name, field in target.options.model_fields.items()]


def refuse_unknown_settings(target: Target, settings: Mapping[str, Any]) -> None:
    known = setting_names(target)
    for name in settings:
        if name not in known:
            raise input_error(f"`{target.name}` has no setting '{name}'.", nearest(name, known))


def load_target(target: Target, settings: Mapping[str, Any]) -> Campaign | CampaignFile:
    """Ask a named target for its description. It sees only its own settings, since a campaign may have others."""
    known = setting_names(target)
    own = {name: value for name, value in settings.items() if name in known}
    if isinstance(target, BuiltInTarget):
        return target.load(own)
    own = _without_templates(own)
    validated = _validated(target, own)
    try:
        described = target.describe(validated)
    except InputError:
        raise
    except Exception as error:
        raise _broken(target, f"raised {error!r}") from error
    if isinstance(described, System):
        return Campaign(described.name, describe(described))
    if isinstance(described, str | os.PathLike):
        return CampaignFile(Path(described), own)
    raise _broken(target, f"gave {described!r}, which is neither a System nor the path of a campaign")


def _broken(target: Target, what: str) -> InputError:
    return input_error(f"The target '{target.name}' {what}.", "Repair the plug-in that adds it.")


def _without_templates(value: Any) -> Any:
    """Turn each template back into text with placeholders, because plug-ins do not know our classes."""
    if isinstance(value, dict):
        return {_without_templates(key): _without_templates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_templates(item) for item in value]
    return str(value) if isinstance(value, Template) else value


def _validated(target: Target, settings: Mapping[str, Any]) -> Any:
    if target.options is None:
        return None
    try:
        return target.options.model_validate(settings, context={"settings": settings})
    except ValidationError as invalid:
        error = invalid.errors()[0]
    context = error.get("ctx", {})
    name = str(error["loc"][0]) if error["loc"] else context.get("key", target.name)
    if error["type"] == "missing":
        raise SettingError(
            name, f"`{target.name}` needs the setting '{name}'. Give it under `settings:`, or with --set."
        )
    raise SettingError(name, f"{name}: {context.get('error', error['msg'])}")


def _formats() -> list[FileFormat]:
    return [target for target in all_kinds(Target).values() if isinstance(target, FileFormat)]


def format_for(path: Path) -> FileFormat | None:
    """The registered format that the file has. A campaign has none."""
    return next((each for each in _formats() if each.recognises(path)), None)


def import_files(files: Sequence[Path], options: ImportOptions) -> Campaign | None:
    """Read files of any registered format. Returns None if the first is in none of them, as a campaign file is."""
    formats, found = _formats(), format_for(files[0])
    if len(files) > 1:
        _require_one_of([each for each in formats if each.takes_several_files], found, "More than one file", files[0])
    for name, value in asdict(options).items():
        if value:
            _require_one_of([each for each in formats if name in each.import_options], found, f"`{name}`", files[0])
    return found.read_files(files, options) if found else None


def _require_one_of(allowed: Sequence[FileFormat], found: FileFormat | None, what: str, file: Path) -> None:
    if found not in allowed:
        titles = " or ".join(each.title for each in allowed)
        raise input_error(f"{what} goes only with {titles}.", "Leave it out.", file=file)
