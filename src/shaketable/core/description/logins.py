"""Describes how a campaign logs in: its `auth`, and the steps of its `session`."""

from dataclasses import dataclass

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.auth import Auth
from shaketable.core.description.captures import Capture
from shaketable.core.templates import Template


@dataclass(frozen=True)
class SessionStep:
    """A call that opens a session, and what later calls take from its reply."""

    call_spec: CallSpec
    captures: tuple[Capture, ...] = ()
    renew_every_s: float | None = None


@dataclass(frozen=True)
class LoginSpec:
    """One user's way in. `auth` goes to the `origins`, or else to the origin of the call `same_origin_as`."""

    auth: Auth | None = None
    steps: tuple[SessionStep, ...] = ()
    origins: tuple[Template, ...] = ()
    same_origin_as: CallSpec | None = None
    keeps_cookies: bool = False  # A login with steps always does.

    @property
    def is_empty(self) -> bool:
        return self.auth is None and not self.steps and not self.keeps_cookies

    @property
    def names(self) -> list[str]:
        """The names of the steps' captures."""
        return [capture.name for step in self.steps for capture in step.captures]
