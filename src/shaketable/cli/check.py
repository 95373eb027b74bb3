"""The command `check`, which validates a file and shows what a run of it would do."""

import asyncio
import json
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from shaketable.config.campaign import campaign_of, read_document
from shaketable.config.combinations import checked_combinations, naming_errors
from shaketable.config.matrix import has_matrix
from shaketable.config.merging import value_of
from shaketable.config.plugin_method import PluginMethodOptions
from shaketable.config.scenarios import with_only
from shaketable.config.sources import read_source
from shaketable.config.target_kinds import CampaignTarget, ImportOptions
from shaketable.config.targets import format_for, import_files, target_called
from shaketable.config.yaml_document import Document
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.hosts import Machine
from shaketable.core.description.support import drop_unsupported
from shaketable.core.errors import InputError
from shaketable.core.history.events import Source
from shaketable.core.history.secrets import remember_secrets, secrets_of
from shaketable.core.printable import one_line
from shaketable.core.units import plural, show_duration
from shaketable.engine.hosts.readiness import survey
from shaketable.importers.detection import format_of
from shaketable.launch.input_warnings import collect_input_warnings
from shaketable.launch.method import Review, built_in_methods
from shaketable.launch.options import source_of
from shaketable.launch.plan import action_in_words, missing_programs, plan
from shaketable.launch.terminal import results_only, show
from shaketable.openapi.options import KEY, ApiOptions
from shaketable.openapi.sources import (
    SpecOptions,
    amended,
    is_spec,
    read_with_spec,
    refuse_without_spec,
    with_spec_options,
)


def check(options: Namespace) -> None:
    path = Path(options.files[0])
    if path.is_file() and format_of(path) == "pict":
        refuse_without_spec({**SpecOptions.of(options)._asdict(), "requests": options.requests})
        _check_pict(path, options)
    else:
        _check_system(options)


def _check_pict(path: Path, options: Namespace) -> None:
    from shaketable.importers.pict.table import pict_table  # Late: it loads NumPy.

    table = pict_table(path, strength=1, seed=0)
    lines = [f"{path} is a valid PICT model of {plural(len(table.header), 'parameter')}.", *table.messages]
    show(json.dumps({"name": path.stem, "warnings": list(table.messages)}) if options.json else "\n".join(lines))


@dataclass(frozen=True)
class _Checked:
    """A valid campaign, with what the methods say about it."""

    campaign: Campaign
    reviews: Sequence[Review]
    warnings: Sequence[str]


def _check_system(options: Namespace) -> None:
    with results_only() as show_result:
        # For a TET suite, --scenario says what to read. For a campaign, it chooses among what has been read.
        is_campaign = _is_campaign(options.files)
        scenarios = [options.scenario] if options.scenario and is_campaign else []
        suite_scenario = None if is_campaign else options.scenario
        source, _ = source_of(options.files, dict(options.settings), suite_scenario, options.bind)
        with collect_input_warnings() as about_files:
            source = with_spec_options(source, SpecOptions.of(options))
            document = _document_of(source) if is_campaign else None
            if document and has_matrix(document):
                campaigns = _read_matrix(source, document, scenarios)
            else:
                campaigns = {"": read_source(source, document=document) if document else read_with_spec(source)}
        checked = {}
        for name, campaign in campaigns.items():
            checked[name] = _examine(campaign, source, scenarios, list(dict.fromkeys(about_files)), options)
        show_result(_as_json(checked) if options.json else _as_text(source.files[0], checked))


def _is_campaign(files: Sequence[str]) -> bool:
    """Whether the arguments are one campaign file, or the name of a ready system."""
    path = Path(files[0])
    if len(files) > 1 or is_spec(files[0]):
        return False
    if target := target_called(files[0]):
        return isinstance(target, CampaignTarget)
    return path.suffix.lower() != ".py" and format_for(path) is None


def _document_of(source: Source) -> Document:
    """The campaign's data, under the options for its spec."""
    path = Path(source.files[0])
    if source.bind:
        import_files([path], ImportOptions(bind=Path(source.bind)))  # This refuses it, and says what it is for.
    document = read_document(path)
    if value_of(document.data, KEY) is None:
        refuse_without_spec(source.openapi)
    return amended(document, source.openapi) if source.openapi else document


def _read_matrix(source: Source, document: Document, scenarios: Sequence[str]) -> dict[str, Campaign]:
    """The campaign of each combination."""
    campaigns = {}
    for combination in checked_combinations(document, source.settings, scenarios):
        with naming_errors(combination):
            campaigns[str(combination)] = campaign = campaign_of(document, combination.settings, is_preview=True)
        remember_secrets(secrets_of(campaign))
    return campaigns


def _examine(
    campaign: Campaign, source: Source, scenarios: Sequence[str], about_files: Sequence[str], options: Namespace
) -> _Checked:
    """Ask the hosts and the methods about a campaign. Raises InputError if a run would be refused."""
    campaign = with_only(campaign, scenarios)
    if ApiOptions.of(campaign) is None:
        refuse_without_spec({"requests": options.requests})
    elif is_spec(source.files[0]):
        campaign = replace(campaign, scenarios=())  # Its default workload is not what the user asked about.
    if not options.offline:
        campaign = drop_unsupported(campaign)
    warnings = [*about_files, *campaign.warnings, *missing_programs(campaign)]
    environment = campaign.system.environment
    if not options.offline and environment and environment.awaits_restart:
        warnings.append("The lab's cluster has other settings now, so it was not asked. `run` starts it again.")
    elif not options.offline and (campaign.hosts or campaign.scenarios):
        lacking, doubtful = asyncio.run(survey(campaign))
        if lacking:
            raise InputError("\n".join([*lacking, *doubtful]))
        warnings += doubtful
    reviews = [method.review(campaign) for method in built_in_methods()]
    warnings += [warning for review in reviews for warning in review.warnings]
    has_plugin_section = any(isinstance(each, PluginMethodOptions) for each in campaign.options.values())
    if not has_plugin_section and not any(review.has_work for review in reviews):
        warnings.append("There is no workload, so `run` would have nothing to measure.")
    return _Checked(campaign, reviews, warnings)


def _as_json(checked: Mapping[str, _Checked]) -> str:
    """The keys of the first campaign. For a matrix, `matrix` has those of each combination."""
    results = {}
    for name, each in checked.items():
        result = {"name": each.campaign.name, "scenarios": msgspec.to_builtins(plan(each.campaign))}
        for review in each.reviews:
            result |= review.json
        results[name] = {**result, "warnings": each.warnings}
    first = next(iter(results.values()))
    return json.dumps(first if "" in results else {**first, "matrix": results}, indent=2)


def _as_text(file: str, checked: Mapping[str, _Checked]) -> str:
    """The outline of the campaign. For a matrix, that of each combination which differs from the one before."""
    lines, previous = [f"{file} is valid."], None
    for number, (name, each) in enumerate(checked.items(), start=1):
        own = [*_outline(each.campaign, each.reviews), *(line for review in each.reviews for line in review.lines)]
        if name:
            lines.append(f"\n== {name} ({number} of {len(checked)}) ==")
        lines += ["The outline is the same as above."] if own == previous else own
        lines += [f"warning: {one_line(warning)}" for warning in each.warnings]
        previous = own
    return "\n".join(lines)


def _outline(campaign: Campaign, reviews: Sequence[Review]) -> Iterator[str]:
    """The parts of a campaign, as a titled list for each."""
    system = campaign.system
    sections = {
        "Hosts": [f"{name}: {_route(machine)}" for name, machine in campaign.hosts.items()],
        "Deployment": [step.name + "".join(f" @{host}" for host in step.hosts) for step in campaign.deployment],
        "Services": [
            f"{name}{''.join(f' @{x}' for x in service.hosts)}: {service.control}"
            for name, service in campaign.services.items()
        ],
        "Session": [str(step.call_spec.action) for step in campaign.login.steps],
        "Operations": [
            f"{name}: {action_in_words(operation)}"
            for name, operation in system.operations.items()
            if operation.call_spec.action.protocol != KEY  # The review of the spec lists those.
        ],
        "Meters": [f"{name}: {meter}" for name, meter in system.meters.items()],
        **{title: list(lines) for review in reviews for title, lines in review.sections.items()},
        "Phases": list(system.phases),
        "Checks": [f"{name}: {each.call_spec.action}" for name, each in system.checks.items()],
    }
    for scenario in plan(campaign):
        title = f"Scenario {scenario.name}, {plural(scenario.cycles, 'cycle')} of {show_duration(scenario.duration_s)}"
        sections[title] = [
            *(
                f"load {name}: {load.schedule}, timeout {show_duration(load.timeout_s)}"
                for name, load in scenario.operations.items()
            ),
            *(f"fault {fault}" for fault in scenario.faults),
        ]
    for title, lines in sections.items():
        if lines:
            yield one_line(title)
            yield from (f"  {one_line(line)}" for line in lines)


def _route(machine: Machine) -> str:
    """How a host is reached, in words."""
    if machine.replica:
        return f"{machine.replica.key} in {machine.replica.platform}"
    route = machine.route
    steps = [f"ssh {route.ssh}"] if route.ssh else []
    if route.sudo:
        steps.append("sudo")
    if route.prefix:
        steps.append(" ".join(route.prefix))
    text = ", then ".join(steps)
    if machine.is_production:
        text += " (production)"
    if machine.clone_of:
        text += f" (a clone of {machine.clone_of})"
    return text
