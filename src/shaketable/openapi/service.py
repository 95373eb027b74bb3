"""A running service, as the tests from its spec are given it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from shaketable.openapi.leftovers import Leftovers
    from shaketable.openapi.resources.graph import ResourceGraph
    from shaketable.openapi.spec.api import ApiSpec
    from shaketable.openapi.steps import User
    from shaketable.protocols.http.user import HttpUser


@dataclass(frozen=True)
class ApiService:
    """The spec, what was inferred from it, and the open users through which requests are sent."""

    api: ApiSpec
    graph: ResourceGraph
    users: Mapping[User, HttpUser]
    log: Path | None
    # Lower-case letters that are unique to the run. Every name that the run makes up contains them.
    token: str
    timeout_s: float
    leftovers: Leftovers
