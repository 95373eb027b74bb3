"""Opens the users of a spec's service for a run, under the lease that removes what they make."""

import asyncio
import os
import random
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from shaketable.config.lab import VARIABLE
from shaketable.core.description.auth import RequestAddress
from shaketable.core.description.environments import Environment, Sweep
from shaketable.core.description.services import Service
from shaketable.core.templates import Template, Values
from shaketable.engine.runner import Runner
from shaketable.openapi.access import access_of
from shaketable.openapi.leftovers import Leftovers
from shaketable.openapi.options import ApiOptions, ApiUserOptions
from shaketable.openapi.removal import LeftoverRemover, ReplyListener, ServiceUnreachable
from shaketable.openapi.service import ApiService
from shaketable.openapi.sweep import SweepOrder, sweep_for
from shaketable.protocols.http.user import HttpUser
from shaketable.runtimes.instances import log_name
from shaketable.runtimes.proxy import orders_file

# Without vowels, the token is part of no word that a user's own data may hold.
_LETTERS = "bcdfghjklmnpqrstvwxz"
_TOKEN_LENGTH = 8
_JOURNAL = "openapi.jsonl"


class _ApiObjects(Environment):
    """What the run makes on the service. The tests make it themselves, so this only supplies the sweep."""

    def __init__(self, order: SweepOrder) -> None:
        self._order = order

    def sweep(self, tag: str) -> Sweep:
        return sweep_for(self._order)

    def open(self, tag: str) -> None:
        pass

    def close(self) -> None:
        pass


class ApiConnection:
    """One run's use of the service. It can be opened again after it was closed, as it is for each cycle."""

    def __init__(self, runner: Runner, options: ApiOptions) -> None:
        self._runner, self._options = runner, options
        self._token = "".join(random.SystemRandom().choices(_LETTERS, k=_TOKEN_LENGTH))
        self._leftovers: Leftovers | None = None
        self._service: ApiService | None = None

    async def open(self) -> ApiService:
        """Call this once the campaign's services have started. Raises RunError."""
        runner, options = self._runner, self._options
        values = runner.fleet.common
        owned = self._owned_service()
        if self._leftovers is None:
            # A service that the run started ends with the run, so no later sweep could reach it.
            self._leftovers = Leftovers() if owned else await self._under_lease()
        log = Path(options.log.text(values)) if options.log else None
        if log is None and owned and not owned.hosts and not orders_file(owned):
            log = runner.folder / "services" / log_name(owned.name)
        users = {name: self._user(each) for name, each in options.users.items()}
        self._service = ApiService(
            options.api, options.graph, users, log, self._token, options.timeout_s, self._leftovers
        )
        for user in users.values():
            await user.log_in()
        return self._service

    def _user(self, user: ApiUserOptions) -> HttpUser:
        runner, tls, values = self._runner, self._options.tls, self._runner.fleet.common
        url = self._options.base_url(values)
        login = runner.campaign.login if user.is_campaigns else replace(user.login, origins=(Template.literal(url),))
        return HttpUser(
            url,
            user.headers,
            verify=tls.verify,
            cert=tls.cert,
            key=tls.key,
            login=None if login.is_empty else runner.caller.logins.user(login),
            values=values,
        )

    async def close(self, on_reply: ReplyListener | None = None, *, needs_proof: bool = False) -> None:
        """Remove what the tests have left, and name what cannot be removed."""
        service, self._service = self._service, None
        if service is None:
            return
        remover = LeftoverRemover(
            service.users,
            service.leftovers,
            service.token,
            service.timeout_s,
            needs_proof=needs_proof,
            on_reply=on_reply,
        )
        try:
            if remains := await remover.remove_all():
                self._runner.recorder.add_diagnostic("note", "left-behind", remover.describe(remains))
            service.leftovers.clear()
        except ServiceUnreachable as down:
            # A lease waits longer for the service, and tells the user if it stays down.
            if self._owned_service():
                note = (
                    f"The service did not answer the clean-up: {down}. Any data that it keeps outside the run's "
                    f"workdir may still hold objects with {service.token} in their names."
                )
                self._runner.recorder.add_diagnostic("note", "left-behind", note)
        finally:
            await asyncio.gather(*(user.close() for user in service.users.values()))

    async def _under_lease(self) -> Leftovers:
        runner, values = self._runner, self._runner.fleet.common
        access, login = access_of(self._options, values), runner.campaign.login
        if self._options.users["first"].is_campaigns and (login.origins or login.same_origin_as):
            address = RequestAddress(self._options.base_url(values))
            if not runner.caller.logins.user(login).is_meant_for(address):
                access.users["first"].pop("auth", None)  # The sweep must not send it where the run does not.
        journal = self._runner.ledger_folder / _JOURNAL
        order = SweepOrder(access, str(journal), self._token, self._options.timeout_s, os.environ.get(VARIABLE))
        await self._runner.open_environment(_ApiObjects(order))
        return Leftovers(journal)

    def _owned_service(self) -> Service | None:
        """The service that the run started and that listens at the URL, if there is one."""
        runner = self._runner
        parts = urlsplit(self._options.base_url(runner.fleet.common))
        for service in runner.campaign.services.values():
            for host in service.hosts or [None]:
                values = runner.fleet.values(host)
                names = (values["address"],) if host else ("127.0.0.1", "localhost", "::1")
                is_there = parts.hostname in names and parts.port is not None
                if is_there and runner.services.owns(service.name, host) and _listens(service, parts.port, values):
                    return service
        return None


def _listens(service: Service, port: int | None, values: Values) -> bool:
    """Whether the service's probe goes to this port or, if it has no such probe, its command names the port."""
    endpoint = service.ready.call_spec.action.endpoint(values) if service.ready else None
    if endpoint:
        return endpoint[1] == port
    start = service.control.start
    words: tuple[Template, ...] = start.words if start else ()
    return any(re.search(rf"\b{port}\b", word.text(values)) for word in words)
