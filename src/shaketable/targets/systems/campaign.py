"""Completes a campaign that says `system: NAME` with the ready system's own keys."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shaketable.config.merging import JOINED_LEVELS, UnwrittenDocument, folded, laid_over, value_of, with_keys
from shaketable.config.schema import HostsSection
from shaketable.config.setting_uses import mentions
from shaketable.config.target_kinds import CompletedCampaign, SettingError
from shaketable.config.validation import validate_as
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description.actions import CallSpec, Function
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.operations import Check
from shaketable.core.description.system import Description, describe
from shaketable.core.kinds.runtime import Runtime
from shaketable.core.registry import kind_names
from shaketable.core.templates import as_text
from shaketable.targets.systems.base import ReadySystem
from shaketable.targets.systems.environment import ClusterEnvironment
from shaketable.targets.systems.lab_state import LabState, current_lab
from shaketable.targets.systems.settings import validated, with_secrets_exported
from shaketable.targets.systems.target import require_driver
from shaketable.targets.systems.unsupported import drop_unsupported_faults

_ONE_LOOK_S = 60.0


def completed_campaign(
    system: ReadySystem[Any], document: Document, overrides: Mapping[str, Any], *, is_preview: bool
) -> CompletedCampaign:
    """Raises InputError, at the line of the user's file that is at fault."""
    lab = current_lab(system.name)
    _refuse_missing_hosts(system, document, lab)
    require_driver(system)
    try:
        own, others = given_settings(system, document, overrides)
        settings = validated(system, {**(lab.settings if lab else {}), **own}, others)
        differing = lab_differences(system, settings, lab) if lab else []
        if differing and not is_preview:
            name = differing[0]
            raise SettingError(
                name,
                f"The lab's servers were started with another value of '{name}'. Give it to the lab: "
                f"shaketable lab --system {system.name} --set {name}={as_text(own.get(name))} -- ...",
            )
        settings = with_secrets_exported(system, settings, f"shaketable_{system.name}")
        all_settings = {name: value for name, value in settings if value is not None} | others
        only_hosts = {"hosts": value_of(document.data, "hosts")}
        own_hosts = replace(document, data=with_keys({}, only_hosts, document.line(("hosts",))))
        hosts = validate_as(HostsSection, own_hosts, all_settings).hosts
        ours = system.campaign(settings, list(hosts))
    except SettingError as error:
        raise document.error(where_set(document, error.setting), str(error)) from None
    ours = {"name": system.name, **ours} if isinstance(document, UnwrittenDocument) else dict(ours)
    ours["services"] = _services(ours["services"], value_of(document.data, "services"), lab)
    if lab:
        ours["search"] = {**ours.get("search", {}), **lab.search_keys(system)}
    if {"faults", "scenarios"} & {folded(key) for key in document.data}:
        ours = _without_faults(ours)
    services = laid_over(value_of(document.data, "services") or {}, ours["services"], depth=2, line=1)
    production = [name for name, host in hosts.items() if host.production]
    kept, notes = drop_unsupported_faults(ours, services, production)
    if ours.get("scenarios") and not kept["scenarios"]:
        raise document.error(("hosts",), f"No scenario of {system.title} can run on these hosts.", " ".join(notes))
    environment = ClusterEnvironment(system, settings, lab)
    environment.awaits_restart = bool(differing)
    base = Campaign(system.name, _description(system, environment, settings), warnings=notes, notes=notes)
    return CompletedCampaign(_merged(document, kept, all_settings), base)


def _refuse_missing_hosts(system: ReadySystem[Any], document: Document, lab: LabState | None) -> None:
    hosts = value_of(document.data, "hosts")
    command = f"shaketable lab --system {system.name} --"
    if lab is None and isinstance(hosts, str) and hosts.lower() == "lab":
        remedy = (
            f"Put `{command}` before the command. "
            f"To test a cluster of your own, start with `shaketable init --system {system.name}`."
        )
        raise document.error(("hosts",), f"This is not inside a lab of {system.title}.", remedy)
    if not hosts:
        remedy = f"List them under `hosts:`, or write `hosts: lab` and put `{command}` before the command."
        raise document.error(("system",), f"Nothing says on which hosts {system.title} runs.", remedy)


def where_set(document: Document, name: str) -> Where:
    """The place of a setting, however the user spelt it."""
    for section in ("matrix", "settings"):
        declared = value_of(document.data, section)
        for key in declared if isinstance(declared, dict) else ():
            if folded(key) == folded(name):
                return (section, key)
    return ("settings", name)


def given_settings(
    system: ReadySystem[Any], document: Document, overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The system's settings as they were written, and the others that the file uses as placeholders."""
    declared = value_of(document.data, "settings") or {}
    if not isinstance(declared, dict):
        raise SettingError("settings", "'settings' has the wrong shape. It takes keys and values, as in {name: value}.")
    own, others, text = {}, {}, repr(document.data)
    for name, value in [*declared.items(), *overrides.items()]:
        if mentions(text, name) and folded(name) not in system.options.model_fields:
            others[name] = value
        else:
            own[folded(name)] = value
    return own, others


def lab_differences(system: ReadySystem[Any], settings: Any, lab: LabState) -> list[str]:
    """The settings of the servers that have another value in the lab's running cluster."""
    running = validated(system, lab.settings)
    names = [name for name in system.server_settings if name not in system.secret_settings]
    return [name for name in names if getattr(settings, name) != getattr(running, name)]


def _services(ours: Mapping[str, Any], given: Any, lab: LabState | None) -> dict[str, Any]:
    """Our services, each found in one way only: as the user says, or else as the lab runs it, or else by its unit."""
    runtimes, services = set(kind_names(Runtime)), {}
    for name, service in ours.items():
        rest = {key: value for key, value in service.items() if key not in runtimes}
        own = value_of(given, name)
        if isinstance(own, dict) and runtimes & {folded(key) for key in own}:
            services[name] = rest
        elif lab:
            services[name] = rest | lab.service_keys(name)
        else:
            services[name] = service
    return services


def _without_faults(ours: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in ours.items() if key not in ("faults", "scenarios")}
    if "search" in kept:
        kept["search"] = {key: value for key, value in kept["search"].items() if key != "faults"}
    return kept


def _merged(document: Document, ours: Mapping[str, Any], settings: Mapping[str, Any]) -> Document:
    """The user's document over our keys. An error in one of ours is reported at the user's `system`."""
    given, keys = {folded(key): value for key, value in document.data.items()}, {}
    for key, value in ours.items():
        depth, line = JOINED_LEVELS.get(key, 0), document.line((key,))
        keys[key] = laid_over(given[key], value, depth=depth, line=line) if key in given else value
    declared = with_keys({}, settings, document.line(("settings",)))
    declared.lines |= {name: document.line(where_set(document, name)) for name in settings}
    return replace(document, data=with_keys(document.data, {**keys, "settings": declared}, document.line(("system",))))


def _description(system: ReadySystem[Any], environment: ClusterEnvironment, settings: Any) -> Description:
    """The system's client, with the check `healthy` and with what the run creates in the cluster."""

    def healthy(_session: object) -> None:
        environment.confirm_health()

    description = describe(system.client(settings))
    check = Check("healthy", CallSpec(Function(healthy), system.healthy_within_s + _ONE_LOOK_S))
    return replace(description, checks={"healthy": check, **description.checks}, environment=environment)
