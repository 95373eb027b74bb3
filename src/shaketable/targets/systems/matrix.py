"""Gives each combination of a campaign's matrix a cluster that really has its settings, or refuses the matrix."""

from collections.abc import Callable, Sequence
from typing import Any

from shaketable.config.fields import written
from shaketable.config.matrix import KEY, Combination
from shaketable.config.merging import folded, value_of
from shaketable.config.setting_uses import mentions, with_dependents
from shaketable.config.target_kinds import SettingError
from shaketable.config.yaml_document import Document
from shaketable.core.templates import PLACEHOLDER
from shaketable.targets.systems.base import ReadySystem
from shaketable.targets.systems.campaign import given_settings, lab_differences, where_set
from shaketable.targets.systems.lab_cluster import LabCluster, services_of
from shaketable.targets.systems.lab_state import LabState, current_lab
from shaketable.targets.systems.settings import validated

_COMPARE = "compare the runs with `shaketable report A B`"


def check_combinations(system: ReadySystem[Any], document: Document, combinations: Sequence[Combination]) -> None:
    """Raise InputError unless each combination is a configuration of its own, which a run can bring about."""
    for name in combinations[0].values:
        if folded(name) in system.secret_settings:
            cause = f"'{name}' is a secret, and the values of a matrix are shown in its report."
            raise document.error((KEY, name), cause, "Move it to `settings`.")
    lab = _lab_of(system, document)
    seen: list[tuple[Any, dict[str, Any]]] = []
    for combination in combinations:
        try:
            own, others = given_settings(system, document, combination.settings)
            settings = validated(system, {**(lab.settings if lab else {}), **own}, others)
            if lab:
                _require_same_nodes(system, settings, lab, combination, document)
        except SettingError as error:
            raise document.error(where_set(document, error.setting), str(error)) from None
        meaning = (settings, {name: value for name, value in others.items() if _is_used_by_keys(name, document)})
        if meaning in seen:
            cause = f"{combination} means the same as {combinations[seen.index(meaning)]}."
            raise document.error((KEY,), cause, "Keep one.")
        seen.append(meaning)
    if lab is None:
        _refuse_server_settings(system, document, [settings for settings, _ in seen])


def configure_servers(
    system: ReadySystem[Any], document: Document, combination: Combination, tell: Callable[[str], None]
) -> None:
    """Start the lab's cluster again with empty data, unless it has the combination's settings. Raises InputError."""
    lab = _lab_of(system, document)
    if lab is None:
        return
    own, others = given_settings(system, document, combination.settings)
    wanted = validated(system, {**lab.settings, **own}, others)
    changes = {
        name: PLACEHOLDER.sub(lambda found: written(others.get(found[2], found[0])), written(own[name]))
        for name in lab_differences(system, wanted, lab)
    }
    if changes:
        listed = ", ".join(f"{name}={value}" for name, value in changes.items())
        tell(f"Starting the lab's cluster again, empty, with {listed}. It keeps that after the run.")
        LabCluster(system, lab).reconfigure(changes)


def _is_used_by_keys(name: str, document: Document) -> bool:
    """Whether a setting of the user's own does more than give a value to one of the system's."""
    keys = repr({key: value for key, value in document.data.items() if folded(key) != "settings"})
    return any(mentions(keys, each) for each in with_dependents(name, value_of(document.data, "settings")))


def _lab_of(system: ReadySystem[Any], document: Document) -> LabState | None:
    """The lab whose cluster the campaign tests, or None if it tests the user's own."""
    return current_lab(system.name) if str(value_of(document.data, "hosts")).lower() == "lab" else None


def _require_same_nodes(
    system: ReadySystem[Any], settings: Any, lab: LabState, combination: Combination, document: Document
) -> None:
    """A lab can start its nodes again, but it cannot add or remove any."""
    if system.lab_hosts(settings) != len(lab.hosts) or services_of(system, settings, lab.hosts) != lab.services:
        flags = " ".join(f"--set {name}={value}" for name, value in combination.values.items())
        raise document.error(
            (KEY,),
            f"{combination} needs other hosts or services than this lab has.",
            f"Give it a lab of its own, with {flags} after both `lab` and `run`, and {_COMPARE}.",
        )


def _refuse_server_settings(system: ReadySystem[Any], document: Document, all_settings: Sequence[Any]) -> None:
    """On the user's own cluster, only the campaign's own steps can change how the servers are configured."""
    steps = repr(value_of(document.data, "deploy"))
    for name in system.server_settings:
        if len({getattr(settings, name) for settings in all_settings}) > 1 and not mentions(steps, name):
            raise document.error(
                where_set(document, name),
                f"'{name}' is a setting of the servers, which Shaketable can change only in a lab. "
                "Here, every combination would test the same cluster.",
                f"Write `hosts: lab` and put `shaketable lab --system {system.name} --` before the command. "
                f"Or configure your cluster for one value at a time, run it with --set {name}=VALUE, and {_COMPARE}.",
            )
