"""The command `check`, which validates a file and shows what a run of it would do."""

import asyncio
import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from shaketable.config.plugin_method import PluginMethodOptions
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.hosts import Machine
from shaketable.core.description.support import drop_unsupported
from shaketable.core.errors import InputError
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
from shaketable.openapi.sources import SpecOptions, is_spec, read_with_spec, refuse_without_spec, with_spec_options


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


def _check_system(options: Namespace) -> None:
    with results_only() as show_result:
        source, _ = source_of(options.files, dict(options.settings), options.scenario, options.bind)
        with collect_input_warnings() as about_files:
            source = with_spec_options(source, SpecOptions.of(options))
            campaign = read_with_spec(source)
        if ApiOptions.of(campaign) is None:
            refuse_without_spec({"requests": options.requests})
        elif is_spec(source.files[0]):
            campaign = replace(campaign, scenarios=())  # Its default workload is not what the user asked about.
        if not options.offline:
            campaign = drop_unsupported(campaign)
        warnings = [*about_files, *campaign.warnings, *missing_programs(campaign)]
        if not options.offline and (campaign.hosts or campaign.scenarios):
            lacking, doubtful = asyncio.run(survey(campaign))
            if lacking:
                raise InputError("\n".join([*lacking, *doubtful]))
            warnings += doubtful
        reviews = [method.review(campaign) for method in built_in_methods()]
        warnings += [warning for review in reviews for warning in review.warnings]
        has_plugin_section = any(isinstance(each, PluginMethodOptions) for each in campaign.options.values())
        if not has_plugin_section and not any(review.has_work for review in reviews):
            warnings.append("There is no workload, so `run` would have nothing to measure.")
        if options.json:
            show_result(_as_json(campaign, reviews, warnings))
        else:
            show_result(_as_text(source.files[0], campaign, reviews, warnings))


def _as_json(campaign: Campaign, reviews: Sequence[Review], warnings: Sequence[str]) -> str:
    result = {"name": campaign.name, "scenarios": msgspec.to_builtins(plan(campaign))}
    for review in reviews:
        result |= review.json
    return json.dumps({**result, "warnings": warnings}, indent=2)


def _as_text(file: str, campaign: Campaign, reviews: Sequence[Review], warnings: Sequence[str]) -> str:
    lines = [f"{file} is valid.", *_outline(campaign, reviews)]
    lines += [line for review in reviews for line in review.lines]
    lines += [f"warning: {one_line(warning)}" for warning in warnings]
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
