"""Reads the key `compose:`, and joins the campaign's services and operations to the copy that the run brings up."""

from dataclasses import replace
from typing import Any

from shaketable.config.reading import ReadContext
from shaketable.config.schema_faults import ServiceSection
from shaketable.config.yaml_document import Document
from shaketable.core.description.actions import LOCAL, Wait
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.operations import Operation
from shaketable.core.description.plugin_action import PluginAction
from shaketable.core.errors import nearest
from shaketable.core.templates import Values
from shaketable.importers.compose.private_copy import PrivateCopy
from shaketable.importers.compose.project import ComposeProject, read_project
from shaketable.importers.compose.running import RunningCopy
from shaketable.importers.compose.target import ComposeCopySection
from shaketable.importers.images import USUAL_PORTS
from shaketable.runtimes.containers.compose import OF_THE_RUN

_READY_WITHIN_S = 120.0
_READY_EVERY_S = 0.2


def read_copy(section: ComposeCopySection, context: ReadContext) -> RunningCopy:
    files = [context.calls.path(each, ("compose",)) for each in (section.file, *section.overrides)]
    for file in files:
        if not file.is_file():
            raise context.document.error(
                ("compose",), f"There is no file {file}.", "Paths are relative to the campaign."
            )
    project = read_project(files, section.profiles)
    members = {
        name: _member(name, service, project, context)
        for name, service in context.top.services.items()
        if service.chosen_kind and service.chosen_kind.name == "compose"
    }
    return RunningCopy(PrivateCopy(project), members, section.within)


def _member(name: str, section: ServiceSection, project: ComposeProject, context: ReadContext) -> str:
    """The project's name for a service of the campaign. Raises InputError unless it is one of the copy's."""
    options, where, error = section.kind_options(), ("services", name), context.document.error
    elsewhere = {
        "project": options.project != OF_THE_RUN,
        "host": section.host is not None,
        "context": options.context is not None,
        "engine": options.engine == "podman",
    }
    for key in filter(elsewhere.get, elsewhere):
        cause = (
            "The campaign has the key `compose`, so this service is in the run's own copy, on this machine's Docker."
        )
        raise error((*where, key), cause, f"Remove `{key}`.")
    if context.calls.path(options.compose, where).resolve() != project.file.resolve():
        raise error((*where, "compose"), f"The run brings up only {project.file}.", "Name that file here.")
    member = str(options.service or name)
    if member not in project.services:
        cause = f"The project has no service '{member}', or its profile is not on."
        raise error((*where, "service"), cause, nearest(member, project.services))
    count = project.replicas(member)
    if count != (options.replicas or 1):
        raise error(
            where, f"The project has {count} replicas of '{member}'.", f"Give this service `replicas: {count}`."
        )
    return member


def with_copy(campaign: Campaign, running: RunningCopy, document: Document) -> Campaign:
    """The campaign that brings the copy up. A service with no `ready` probe is ready when its first operation works."""
    if campaign.provision:
        raise document.error(("compose",), "'compose' and 'provision' do not go together.", "Keep one.")
    services, first_calls = dict(campaign.services), {}
    loaded = [load.operation for scenario in campaign.scenarios for load in scenario.loads]
    for operation in (*campaign.system.operations.values(), *loaded):
        if operation.service and operation.service in running.members:
            _log_in(operation, running.copy.project, running.members[operation.service])
    for operation in loaded:
        if operation.service and operation.service in running.members and _is_plain_probe(operation, campaign):
            service = services[operation.service]
            wait = Wait(operation.call_spec, _READY_WITHIN_S, _READY_EVERY_S)
            first_calls[f"The operation '{operation.name}'"] = wait
            from_here = replace(wait, call_spec=replace(operation.call_spec, host=LOCAL))
            services[service.name] = replace(service, ready=service.ready or from_here)
    running.first_calls = first_calls
    notes = running.copy.notes
    return replace(
        campaign,
        provision=running,
        services=services,
        notes=(*campaign.notes, *notes),
        warnings=(*campaign.warnings, *notes),
    )


def _is_plain_probe(operation: Operation, campaign: Campaign) -> bool:
    """Whether it can be called by itself, before any session has logged in."""
    call = operation.call_spec
    has_needs = operation.parameters or operation.needs or call.uses_captures or call.host
    protocols = ("http", "ping") if campaign.login.is_empty else ("ping",)
    return call.action.protocol in protocols and not has_needs


def _log_in(operation: Operation, project: ComposeProject, member: str) -> None:
    """Give a `ping` the credentials that its service's environment has, unless it gives its own."""
    action = operation.call_spec.action
    if not isinstance(action, PluginAction) or action.protocol != "ping":
        return
    found = {system: project.credentials(member, system) for system in USUAL_PORTS}

    def fill_options(values: Values) -> Any:
        options = action.fill_options(values)
        if options.system is None or options.user or options.password:
            return options
        lacking = {key: value for key, value in found[options.system].items() if not getattr(options, key)}
        return options.model_copy(update=lacking)

    operation.call_spec = replace(operation.call_spec, action=replace(action, fill_options=fill_options))
