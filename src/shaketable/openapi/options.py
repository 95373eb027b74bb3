"""What a campaign's `openapi:` section comes to, once its spec has been read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shaketable.core.description.logins import LoginSpec
from shaketable.core.errors import input_error

if TYPE_CHECKING:
    from pathlib import Path

    from shaketable.core.description.campaign import Campaign
    from shaketable.core.templates import Template, Values
    from shaketable.openapi.resources.graph import ResourceGraph
    from shaketable.openapi.spec.api import ApiSpec
    from shaketable.openapi.steps import User
    from shaketable.protocols.http.wire import Tls

KEY = "openapi"
# The operation whose calls are a mix of all the spec's tested ones.
MIX = "api_mix"
_PARTS = re.compile(r"^(\w+://)?([^/]*)(.*)")


@dataclass(frozen=True)
class ApiUserOptions:
    """The credentials of one user. Each secret is a placeholder for a variable."""

    headers: Mapping[str, Template]
    login: LoginSpec = field(default_factory=LoginSpec)
    # The keys `auth` and `session` from which `login` was read, with a template for each text that has a placeholder.
    login_keys: Mapping[str, Any] = field(default_factory=dict)
    # Whether the login is the one at the top of the campaign.
    is_campaigns: bool = False


@dataclass(frozen=True)
class ApiOptions:
    """A spec, what was inferred from it, and how to reach its service."""

    api: ApiSpec
    graph: ResourceGraph
    url: Template | None
    users: Mapping[User, ApiUserOptions]
    tls: Tls
    log: Template | None
    timeout_s: float
    directory: Path
    # The operations that the campaign's workloads name.
    loaded: tuple[str, ...] = ()
    # The operations of a workload for which a server error, or no reply, is a finding.
    must_not_fail: tuple[str, ...] = ()

    @staticmethod
    def of(campaign: Campaign) -> ApiOptions | None:
        options: ApiOptions | None = campaign.options.get(KEY)
        return options

    def require_work(self) -> None:
        """Raise InputError unless there is something to call, and somewhere to call it."""
        if not self.graph.tested:
            raise input_error("No operation of the spec is left to test.", "`shaketable check` says why.")
        if self.url is None:
            remedy = "Give --url, or `url` under `openapi:`, such as http://127.0.0.1:8080."
            raise input_error("The address of the service is missing. A spec's `servers` are never used.", remedy)

    def base_url(self, values: Values) -> str:
        """The start of every request's URL. It has no credentials, and does not end with a slash."""
        assert self.url
        ((scheme, authority, path),) = _PARTS.findall(self.url.text(values))
        path = path.rstrip("/") or self.api.base_path
        # "/." is the root, for a service that is not under the spec's base path.
        return f"{scheme}{authority.rpartition('@')[2]}{path.removesuffix('/.')}".rstrip("/")
