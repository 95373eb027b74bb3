"""The target through which users name a ready system. Every campaign imports it, so it imports the rest late."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from shaketable.config.target_kinds import CampaignTarget, CompletedCampaign
from shaketable.core.errors import input_error, nearest
from shaketable.targets import READY_SYSTEMS

if TYPE_CHECKING:
    from shaketable.config.matrix import Combination
    from shaketable.config.yaml_document import Document
    from shaketable.targets.systems.base import ReadySystem


class ReadyTarget(CampaignTarget):
    """A ready system, such as Redis."""

    def complete(self, document: Document, overrides: Mapping[str, Any], *, is_preview: bool) -> CompletedCampaign:
        from shaketable.targets.systems.campaign import completed_campaign

        return completed_campaign(ready_system(self.name), document, overrides, is_preview=is_preview)

    def has_setting(self, name: str) -> bool:
        return name in ready_system(self.name).options.model_fields

    def check_combinations(self, document: Document, combinations: Sequence[Combination]) -> None:
        from shaketable.targets.systems.matrix import check_combinations

        check_combinations(ready_system(self.name), document, combinations)

    def configure_servers(self, document: Document, combination: Combination, tell: Callable[[str], None]) -> None:
        from shaketable.targets.systems.matrix import configure_servers

        configure_servers(ready_system(self.name), document, combination, tell)

    def settings_of_the_lab(self) -> Mapping[str, Any] | None:
        from shaketable.targets.systems.lab_state import current_lab

        lab, system = current_lab(self.name), ready_system(self.name)
        if lab is None:
            return None
        # Each lab makes up credentials of its own, and has the same defaults.
        return {
            name: value
            for name, value in lab.settings.items()
            if name not in system.secret_settings and value != system.lab_settings.get(name)
        }


def ready_system(name: str) -> ReadySystem[Any]:
    """The ready system of that name. Raises InputError if there is none."""
    from shaketable.targets.systems.base import ReadySystem

    if name not in READY_SYSTEMS:
        raise input_error(f"There is no ready system '{name}'.", nearest(name, READY_SYSTEMS))
    module = import_module(f"{__package__}.{name}.target")
    system: ReadySystem[Any] = next(
        each()
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, ReadySystem) and each.__module__ == module.__name__
    )
    system.name = name
    return system


def require_driver(system: ReadySystem[Any]) -> None:
    """Raise InputError unless the system's Python client is installed."""
    try:
        import_module(system.driver)
    except ImportError as error:
        cause = f"Testing {system.title} needs the Python module {system.driver}, which cannot be imported ({error})."
        raise input_error(cause, f"In a clone: pip install '.[{system.name}]'") from None
