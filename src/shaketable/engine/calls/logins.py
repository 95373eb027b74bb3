"""The logged-in sessions of a run."""

import itertools
from collections.abc import Awaitable, Callable, Iterable
from weakref import WeakKeyDictionary

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import Campaign, Cleaning
from shaketable.core.description.logins import LoginSpec
from shaketable.core.templates import Values
from shaketable.engine.calls.capture_stock import CaptureStock
from shaketable.engine.calls.credentials import AccessTokens, Send
from shaketable.engine.calls.renewal import LoginFailed
from shaketable.engine.calls.sessions import Session
from shaketable.engine.calls.user_session import UserSession
from shaketable.engine.errors import RunError


class Logins:
    """Each session of a walk or a robustness test has its own login. All other calls use the `shared` ones."""

    def __init__(self, campaign: Campaign, values: Values, send: Send, on_resend: Callable[[], object]) -> None:
        self._login, self._values, self._send, self._on_resend = campaign.login, values, send, on_resend
        self._tokens = AccessTokens(values, send)
        self._operations = campaign.system.operations.values()
        self._count = (campaign.sessions or 1) if campaign.login.steps else 1
        self._own: WeakKeyDictionary[Session, UserSession] = WeakKeyDictionary()
        self._is_cleaned, self._has_had_a_cycle = campaign.cleaning != Cleaning(), False
        self._turns = itertools.count()
        self._shared: list[UserSession] = []

    @property
    def shared(self) -> list[UserSession]:
        if not self._shared:  # They are made late, because the addresses of servers are not known at the start.
            self._shared = [self._new(self._login)]
        return self._shared

    def apply_to(self, call_spec: CallSpec) -> bool:
        action = call_spec.action
        if action.url_template is None:
            return call_spec.uses_captures
        return action.auth is not None or not self._login.is_empty

    def of(self, session: Session | None) -> UserSession:
        return (session and self._own.get(session)) or self.shared[0]

    def next_for_load(self) -> UserSession:
        shared = self.shared
        return shared[next(self._turns) % len(shared)]

    def user(self, login: LoginSpec) -> UserSession:
        """A session for an `HttpUser`. For the campaign's own login, it is the one that the run already has."""
        if (login.auth, login.steps) == (self._login.auth, self._login.steps):
            return self.shared[0]
        return self._new(login)

    async def log_in(self) -> None:
        """Log in before anything is tested. Raises RunError."""
        await self._log_in(self.shared)

    async def begin_cycle(self) -> None:
        """Open the sessions of a workload. They last for the run, unless a clean-up removes what they have made."""
        kept = [] if self._has_had_a_cycle and self._is_cleaned else self.shared
        sessions = kept + [self._new(self._login) for _ in range(self._count - len(kept))]
        await self._log_in(sessions)
        for session in sessions:
            session.stock = CaptureStock()  # A fault in the last cycle may have lost these things.
        self._shared, self._has_had_a_cycle = sessions, True

    def opener(self, *, as_one_user: bool) -> Callable[[Session], Awaitable[str | None]] | None:
        """A function that logs in each session of a pool, and returns the reason if that fails."""
        if not self._login.steps and not any(each.captures for each in self._operations):
            return None
        common = self._new(self._login) if as_one_user else None

        async def open_session(session: Session) -> str | None:
            user = self._own[session] = common or self._new(self._login)
            try:
                await user.log_in()
            except LoginFailed as failure:
                return str(failure)
            return None

        return open_session

    def _new(self, login: LoginSpec) -> UserSession:
        return UserSession(login, self._values, self._send, self._tokens, self._on_resend)

    async def _log_in(self, sessions: Iterable[UserSession]) -> None:
        calls = [each.call_spec for each in self._operations if self.apply_to(each.call_spec)]
        try:
            for session in sessions:
                await session.log_in()
                for call_spec in calls:
                    await session.log_in(call_spec)
        except LoginFailed as failure:
            raise RunError(failure.sentence) from None
