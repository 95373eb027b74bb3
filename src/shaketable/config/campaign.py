"""Reads a campaign file, or a Python system file, into a description. It touches nothing."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.config import schema
from shaketable.config.calls import CallReader
from shaketable.config.chosen_faults import FaultChooser
from shaketable.config.cleaning import read_cleaning
from shaketable.config.faults import FaultReader
from shaketable.config.hosts import read_host, read_networks
from shaketable.config.includes import with_includes
from shaketable.config.kind_keys import options_of
from shaketable.config.logins import read_login, with_default_origin
from shaketable.config.matrix import require_one_combination
from shaketable.config.merging import UnwrittenDocument, folded, value_of, with_keys
from shaketable.config.meters import read_meter
from shaketable.config.names import Names
from shaketable.config.plugin_method import read_plugin_method
from shaketable.config.python_file import read_system
from shaketable.config.reading import ReadContext, ReadsCampaign
from shaketable.config.scenarios import ScenarioReader
from shaketable.config.services import read_replicas, read_service
from shaketable.config.setting_uses import mentions
from shaketable.config.steps import read_steps
from shaketable.config.stored_options import plugin_checkers_of
from shaketable.config.target_kinds import BuiltInTarget, CampaignFile, CampaignTarget, ImportOptions, SettingError
from shaketable.config.targets import import_files, load_target, named_targets, target_called, target_in
from shaketable.config.validation import validate
from shaketable.config.xml.campaign import read_xml_campaign
from shaketable.config.yaml_document import Document, read_yaml, scalar
from shaketable.core.description.actions import Wait
from shaketable.core.description.campaign import Abort, Campaign, Cleaning
from shaketable.core.description.operations import CHECK_TIMEOUT_S, Check
from shaketable.core.description.system import Description
from shaketable.core.errors import InputError, input_error, nearest
from shaketable.core.history.secrets import remember_variables
from shaketable.core.kinds.checker import Checker
from shaketable.core.kinds.kind import Kind
from shaketable.core.kinds.method import Method
from shaketable.core.kinds.target import Target
from shaketable.core.registry import all_kinds


def read_campaign(
    path: Path, overrides: Mapping[str, Any], *, for_targets: tuple[str, ...] = (), implied_section: str | None = None
) -> Campaign:
    """Read a campaign in YAML or XML, or a system in Python. `overrides` are the settings from `--set`.

    A campaign that lacks the `implied_section` is read as if it had an empty one.
    """
    if path.suffix.lower() == ".py":
        system = read_system(path)
        return Campaign(system.name, system, settings=overrides)
    return campaign_of(read_document(path), overrides, for_targets=for_targets, implied_section=implied_section)


def campaign_of(
    document: Document,
    overrides: Mapping[str, Any],
    *,
    for_targets: tuple[str, ...] = (),
    implied_section: str | None = None,
    is_preview: bool = False,
) -> Campaign:
    """The campaign that a document describes. A preview is never run, so a lab need not have its settings yet."""
    path = document.path
    if not isinstance(document.data, dict):
        cause = "It is empty." if document.data is None else "It is not a campaign, which is made of keys and values."
        raise input_error(cause, "`shaketable init` writes one to start from.", file=path, line=1)
    if implied_section and value_of(document.data, implied_section) is None:
        document = replace(document, data=with_keys(document.data, {implied_section: {}}, 1))
    # An error from here on may quote a secret, such as one from the code of a plug-in.
    remember_variables(re.findall(r"\{\{\s*env\.(\w+)", repr(document.data)))
    require_one_combination(document, overrides)
    target, completed = target_in(document), None
    if isinstance(target, CampaignTarget):
        completed = target.complete(document, overrides, is_preview=is_preview)
        document, overrides = completed.document, {}
    settings = _settings(document, overrides, allow_unused=bool(for_targets))
    top = validate(document, settings)
    for kind, section in _sections_of_kinds(top):
        if isinstance(kind, ReadsCampaign):
            top = kind.before_reading(section, top)
    readers = [(kind, section) for kind, section in _sections_of_kinds(top) if isinstance(kind, ReadsCampaign)]
    servers = [name for kind, section in readers for name in kind.server_names(section)]
    reader = CallReader(document, Names(document, settings, top.hosts, servers))
    hosts = {name: read_host(reader, name, each) for name, each in top.hosts.items()}
    for kind, section in readers:
        hosts = kind.amend_hosts(section, hosts, document)
    replicas = read_replicas(reader, top.services, hosts)
    hosts = {**hosts, **{name: machine for each in replicas.values() for name, machine in each.items()}}
    base = completed.base if completed else _base(reader, top, target, for_targets)
    reader.names.secrets |= dict.fromkeys(base.secrets)
    for kind, section in readers:
        _refuse_unknown_operations(kind.named_operations(section), [*base.system.operations, *top.operations], document)
    login = read_login(reader, top.auth, top.session)
    if login.is_empty:
        login = base.login
    elif login.steps:
        reader = reader.in_session(login.names)
    system = _system(reader, top, base)
    supplied_requests = []
    for kind, section in readers:
        if supplied := kind.supply(section, top, reader):
            system.operations = {**supplied.operations, **system.operations}
            base = replace(base, options={**base.options, kind.name: supplied.options})
            top = top.model_copy(update={"workload": top.workload or supplied.workload})
            supplied_requests += [supplied.sample_request] if supplied.sample_request else []
    services = {
        **base.services,
        **{name: read_service(reader, name, each, tuple(replicas[name])) for name, each in top.services.items()},
    }
    _refuse_unknown_services(top, list(services), document)
    system.meters |= {name: read_meter(reader, name, each, system, services) for name, each in top.meters.items()}
    are_varied = any(kind.varies_faults for kind, _ in readers)
    faults = FaultReader(reader, services, hosts, read_networks(reader, top.networks), are_varied=are_varied)
    scenario_reader = ScenarioReader(reader, top, system, services, faults, _default_duration_s(top))
    scenarios = scenario_reader.scenarios(
        may_lack_workload=any(kind.watches_without_workload(section) for kind, section in readers)
    )
    chooser = FaultChooser(document, scenario_reader.faults, has_workload=bool(scenarios))
    loaded = {load.operation.name for scenario in scenarios for load in scenario.loads}
    aborts = tuple(_abort(reader, index, section, loaded) for index, section in enumerate(top.abort))
    warnings = [*base.warnings, *scenario_reader.warnings]
    warnings += [
        f"The check '{check.name}' needs the model's state, which a workload does not keep. `run` skips it."
        for check in system.checks.values()
        if check.takes_state and check.under_load and scenarios and not isinstance(target, BuiltInTarget)
    ]
    campaign = Campaign(
        name=top.name or path.stem,
        system=system,
        services=services,
        scenarios=scenarios,
        aborts=aborts,
        settings={**reader.names.settings, **base.settings},
        sessions=top.sessions,
        seed=top.seed,
        ports=tuple({*reader.names.ports, *base.ports}),
        secrets=tuple(reader.names.secrets),
        warnings=tuple(warnings),
        hosts=hosts,
        cleaning=read_cleaning(reader, top.clean, faults, services, hosts),
        heartbeats={
            name: Wait(reader.probe(each, ("heartbeats", name)), 0, each.every) for name, each in top.heartbeats.items()
        },
        deployment=read_steps(reader, top.deploy, ("deploy",), hosts),
        plugin_checkers=plugin_checkers_of(top, document, settings),
        requirements={name: scenario_reader.requirement(name) for name in system.operations},
        notes=base.notes,
        options=base.options,
        login=login,
        included=document.included,
    )
    campaign = _with_options(ReadContext(document, top, reader, faults, chooser, base, campaign))
    return with_default_origin(campaign, document, supplied_requests)


def read_document(path: Path) -> Document:
    """The file's data. The name of a ready system stands for a campaign on the hosts of the lab."""
    if isinstance(target_called(path), CampaignTarget):
        return UnwrittenDocument(path, {"system": str(path), "hosts": "lab"})
    return read_xml_campaign(path) if path.suffix.lower() == ".xml" else with_includes(read_yaml(path))


def _sections_of_kinds(top: schema.CampaignSection) -> list[tuple[Kind, Any]]:
    """Each target, checker and method that has something to read, with its section."""
    sections = []
    for contract in (Target, Checker, Method):
        for kind in all_kinds(contract).values():
            section = options_of(top, kind)
            if section is not None or (isinstance(kind, ReadsCampaign) and kind.reads_when_absent):
                sections.append((kind, section))
    return sections


def _refuse_unknown_operations(named: Mapping[tuple[str, ...], str], known: list[str], document: Document) -> None:
    """This comes before the operations are read, because they may use names that only their section supplies."""
    for where, name in named.items():
        if name not in known:
            raise document.error(where, f"Unknown operation '{name}'.", nearest(name, known))


def _refuse_unknown_services(top: schema.CampaignSection, known: list[str], document: Document) -> None:
    for name, section in top.operations.items():
        if section.service is not None and section.service not in known:
            where = ("operations", name, "service")
            raise document.error(where, f"Unknown service '{section.service}'.", nearest(section.service, known))


def _default_duration_s(top: schema.CampaignSection) -> float | None:
    """How long a workload lasts if the campaign gives no `duration`. A kind's section may say."""
    for kind, section in _sections_of_kinds(top):
        if isinstance(kind, ReadsCampaign) and (duration_s := kind.default_duration_s(section)):
            return duration_s
    return None


def _read_section(kind: Kind, section: Any, context: ReadContext) -> Any:
    if isinstance(kind, ReadsCampaign):
        return kind.read(section, context)
    if isinstance(kind, Method):
        return read_plugin_method(kind, section, context)
    return section


def _with_options(context: ReadContext) -> Campaign:
    """The campaign with what each kind reads from its key."""
    sections = _sections_of_kinds(context.top)
    options = dict(context.campaign.options)
    for kind, section in sections:
        options[kind.name] = _read_section(kind, section, context)
    context.chooser.refuse_unused()
    # A kind's calls may name ports and secrets that nothing else does.
    names = context.calls.names
    ports = tuple({*names.ports, *context.base.ports})
    campaign = replace(context.campaign, options=options, ports=ports, secrets=tuple(names.secrets))
    for kind, section in sections:
        if isinstance(kind, ReadsCampaign):
            campaign = kind.after_reading(section, campaign, context.document)
    return campaign


def read_target(target: Target, settings: Mapping[str, Any], for_targets: tuple[str, ...] = ()) -> Campaign:
    """The description of a target that the user named."""
    if target.name in for_targets:
        raise input_error(f"The target '{target.name}' is described in terms of itself.", "Remove this `system`.")
    loaded = load_target(target, settings)
    if isinstance(loaded, CampaignFile):
        return read_campaign(loaded.path, loaded.settings, for_targets=(*for_targets, target.name))
    return loaded


def _settings(document: Document, overrides: Mapping[str, Any], *, allow_unused: bool) -> dict[str, Any]:
    """The campaign's settings, with the overrides in place."""
    sections = {key.lower(): value for key, value in document.data.items()}
    declared = sections["settings"] if isinstance(sections.get("settings"), dict) else {}
    undeclared = {name: value for name, value in overrides.items() if name not in declared}
    text, of_matrix = repr(document.data), set(map(folded, sections.get("matrix") or ()))
    for name in undeclared:
        # Python can read any setting, so an unused one is a sure mistake only in a campaign without `system`.
        used = mentions(text, name) or folded(name) in of_matrix
        if not used and not allow_unused and "system" not in sections:
            remedy = nearest(name, declared) if declared else "Add it under `settings:`."
            raise document.error(("settings",), f"The campaign has no setting '{name}'.", remedy)
    # `--set` gives text. It takes the type of the number or truth value that it replaces.
    typed = {
        n: scalar(v) for n, v in overrides.items() if isinstance(v, str) and isinstance(declared.get(n), int | float)
    }
    return {**undeclared, **declared, **overrides, **typed}


def _base(
    reader: CallReader, top: schema.CampaignSection, target: Target | None, for_targets: tuple[str, ...]
) -> Campaign:
    return _base_from_target(reader, target, for_targets) if target else _base_from_file(reader, top)


def _base_from_target(reader: CallReader, target: Target, for_targets: tuple[str, ...]) -> Campaign:
    """What `system: NAME` brings. The rest of the file adds to it."""
    try:
        base = read_target(target, reader.names.settings, for_targets)
    except SettingError as error:
        raise reader.document.error(("settings", error.setting), str(error)) from None
    except InputError as error:
        raise reader.document.error(("settings" if reader.names.settings else "system",), str(error)) from None
    # These are not carried over, and without them the system would not be the one that the target describes.
    needs = {"hosts": base.hosts, "deploy": base.deployment, "provision": base.provision}
    for key, is_present in {**needs, "clean": base.cleaning != Cleaning()}.items():
        if is_present:
            cause = f"The campaign of '{target.name}' has `{key}`, which `system` cannot bring into another campaign."
            raise reader.document.error(("system",), cause, "Copy that campaign, and add to the copy.")
    return base


def _base_from_file(reader: CallReader, top: schema.CampaignSection) -> Campaign:
    """What `system: FILE` brings. The rest of the file adds to it."""
    if top.system is None:
        return Campaign("", Description(top.name or reader.document.path.stem))
    path = reader.path(top.system, ("system",))
    if not path.exists() or not top.system.strip():
        remedy = f"Give {', '.join(named_targets())}, or a Python file or a model, relative to the campaign."
        raise reader.document.error(("system",), f"There is no file {path}.", remedy)
    options: dict[str, Any] = {}
    for kind, section in _sections_of_kinds(top):
        if isinstance(kind, ReadsCampaign):
            options |= kind.import_options(section, reader)
    imported = import_files([path], ImportOptions(**options))
    if imported is None:
        remedy = "Give a Python file, a model or a suite. Another campaign cannot be a system."
        raise reader.document.error(("system",), f"{path} does not describe a system.", remedy)
    return imported


def _system(reader: CallReader, top: schema.CampaignSection, base: Campaign) -> Description:
    """The base's system, with this file's operations and checks added."""
    system = base.system
    if top.independent is not None:
        system.is_independent = top.independent
    for key, known in (
        ("operations", system.operations),
        ("checks", system.checks),
        ("services", base.services),
        ("meters", system.meters),
    ):
        for name in getattr(top, key):
            if name in known:
                raise reader.document.error((key, name), f"{top.system} also defines '{name}'.", "Rename one.")
    system.operations |= reader.operations(top.operations)
    for name, section in top.checks.items():
        system.checks[name] = Check(name, reader.probe(section, ("checks", name), timeout_s=CHECK_TIMEOUT_S))
    return system


def _abort(reader: CallReader, index: int, section: schema.AbortSection, loaded: set[str]) -> Abort:
    where = ("abort", index)
    if section.operation is not None and section.operation not in loaded:
        cause = f"No workload calls '{section.operation}'."
        raise reader.document.error((*where, "operation"), cause, nearest(section.operation, sorted(loaded)))
    unless = reader.probe(section.unless, (*where, "unless")) if section.unless else None
    return Abort(
        section.operation,
        section.downtime,
        section.error_rate,
        section.over,
        section.latency,
        unless,
        section.every,
        section.dropped,
    )
