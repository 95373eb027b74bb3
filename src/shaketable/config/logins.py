"""Reads `auth:` and `session:`, and decides to which origin the credentials may go."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from shaketable.config.action_source import ActionSource
from shaketable.config.auth import read_auth, require_http_address
from shaketable.config.calls import CallReader
from shaketable.config.captures import read_captures
from shaketable.config.schema_auth import AuthSection, CampaignAuthSection
from shaketable.config.schema_login import SessionStepSection
from shaketable.config.yaml_document import Document, Where
from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.logins import LoginSpec, SessionStep
from shaketable.core.templates import Template

_OF_A_HOST = ("host", "address", "hostname")


def read_login(
    reader: CallReader, auth: AuthSection | None, sections: Sequence[SessionStepSection], where: Where = ()
) -> LoginSpec:
    """`where` is the place that holds the two keys. Raises InputError."""
    steps: list[SessionStep] = []
    for index, section in enumerate(sections):
        place = (*where, "session", index)
        call_spec = reader.in_session(["session", *LoginSpec(steps=tuple(steps)).names]).probe(section, place)
        source = ActionSource(reader.document, reader.names, (*place, "capture"))
        steps.append(SessionStep(call_spec, read_captures(section.capture, call_spec, source), section.renew_every))
    login = LoginSpec(steps=tuple(steps))
    if auth is None:
        return login
    source = ActionSource(reader.document, reader.names, (*where, "auth"), session_names=login.names)
    origins = []
    for text in auth.origins if isinstance(auth, CampaignAuthSection) else ():
        origins.append(source.run_template(text, "origins"))
        require_http_address(origins[-1], source, "origins")
    return replace(login, auth=read_auth(auth, source), origins=tuple(origins))


def with_default_origin(campaign: Campaign, document: Document, supplied: Sequence[CallSpec]) -> Campaign:
    """Unless `auth` names its origins, it is for the one origin of the operations, or else that of the checks.

    `supplied` has requests that stand for operations which have no URL of their own.
    """
    login, system = campaign.login, campaign.system
    if login.auth is None or login.origins:
        return campaign
    loaded = (load.operation for scenario in campaign.scenarios for load in scenario.loads)
    operations = [*supplied, *(each.call_spec for each in chain(system.operations.values(), loaded))]
    calls = _by_origin(operations, campaign) or _by_origin(
        [each.call_spec for each in system.checks.values()], campaign
    )
    if len(calls) > 1 or None in calls:
        cause = "The requests do not all go to one fixed origin, so it is not clear where the credentials may go."
        remedy = "Add `origins: [https://HOST]` here, or put `auth` inside the `http` of each request."
        raise document.error(("auth",), cause, remedy)
    return replace(campaign, login=replace(login, same_origin_as=next(iter(calls.values()), None)))


def _by_origin(calls: list[CallSpec], campaign: Campaign) -> dict[object, CallSpec]:
    """One call for each origin of the requests that have no `auth` of their own. None stands for one that varies."""
    found: dict[object, CallSpec] = {}
    for call_spec in calls:
        if call_spec.action.auth is None and (url := call_spec.action.url_template):
            samples = _samples(url, campaign)
            if not call_spec.is_local:
                samples = {name: value for name, value in samples.items() if name not in _OF_A_HOST}
            address = call_spec.request_address(samples)
            found.setdefault(address and address.origin and (address.origin, address.route), call_spec)
    return found


def _samples(url: Template, campaign: Campaign) -> dict[str, str]:
    """Values that stand in for those of the run, and that differ where those do."""
    samples = {f"env.{name}": os.environ.get(name, "") for name in campaign.secrets}
    samples |= {f"port.{name}": str(index) for index, name in enumerate(campaign.ports, 1)}
    return {each.name: each.name for each in url.placeholders if each.source == "run"} | samples
