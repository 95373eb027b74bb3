"""The internal forms of `Target`: the systems that come with Shaketable, and the formats of file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from shaketable.config.yaml_document import Document
from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import InputError
from shaketable.core.kinds.target import Target

if TYPE_CHECKING:
    from shaketable.config.matrix import Combination


class SettingError(InputError):
    """One setting of a target has a bad value. If it came from a campaign, the reader adds its line."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting


@dataclass(frozen=True)
class CampaignFile:
    """A campaign file that describes a target, and the settings to read it with."""

    path: Path
    settings: Mapping[str, Any]


class BuiltInTarget(Target):
    """A named target that can give more than a `System` holds, such as an environment in a cloud."""

    setting_names: ClassVar[tuple[str, ...]] = ()
    # Campaigns that a method runs in place of the plain description, by the name of the method.
    stock_campaigns: ClassVar[Mapping[str, Path]] = {}

    def load(self, settings: Mapping[str, Any]) -> Campaign | CampaignFile:
        """Describe the system. The settings are those of `setting_names` that the user gave, and may hold templates."""
        raise NotImplementedError


@dataclass(frozen=True)
class CompletedCampaign:
    """A user's campaign with a target's keys and all settings merged in, and what no key can say."""

    document: Document
    base: Campaign


class CampaignTarget(BuiltInTarget):
    """A named target that brings a whole campaign for the user's hosts. Its name alone stands for the lab's hosts."""

    def complete(self, document: Document, overrides: Mapping[str, Any], *, is_preview: bool) -> CompletedCampaign:
        """Complete a campaign that names it in `system`. It is not validated yet. `overrides` are from `--set`.

        A preview is never run, so the servers need not have its settings yet.
        """
        raise NotImplementedError

    def has_setting(self, name: str) -> bool:
        raise NotImplementedError

    def check_combinations(self, document: Document, combinations: Sequence[Combination]) -> None:
        """Raise InputError unless each combination of a matrix is a configuration that a run can bring about."""
        raise NotImplementedError

    def configure_servers(self, document: Document, combination: Combination, tell: Callable[[str], None]) -> None:
        """Give the servers the settings of a combination that has been checked. Raises InputError."""
        raise NotImplementedError

    def settings_of_the_lab(self) -> Mapping[str, Any] | None:
        """The settings that `lab --system` needs to build another lab like this one, or None outside its lab."""
        return None


@dataclass(frozen=True)
class ImportOptions:
    """What the user said about reading another tool's file."""

    scenario: str | None = None
    bind: Path | None = None
    generator: str | None = None


class FileFormat(Target):
    """A target that is a file or a folder in some format, such as a GraphWalker model."""

    is_named = False
    # What to call such files in a message.
    title: ClassVar[str]
    # The fields of `ImportOptions` that apply to it.
    import_options: ClassVar[tuple[str, ...]] = ()
    takes_several_files: ClassVar[bool] = False

    def recognises(self, path: Path) -> bool:
        """Whether the file has this format. It is asked of every file that a user names, so it must import little."""
        raise NotImplementedError

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        """Describe the system. Raises InputError, with the file and the line, for bad input."""
        raise NotImplementedError
