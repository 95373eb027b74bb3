"""Keeps a login fresh. It renews before expiry and after a rejection, and never twice at once."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from shaketable.core.debug_log import log
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.cookies import SessionCookies

_RENEW_AFTER = 0.7  # Of the lifetime.
_TRUST_FOR = 0.9
_SHORTEST_LIFETIME_S = 0.2
_JUST_RENEWED_S = 1.0
_PAUSE_S, _LONGEST_PAUSE_S, _LONGEST_RETRY_AFTER_S = 0.1, 5.0, 60.0


class LoginFailed(Exception):
    """A login did not succeed. `answer` is that of the call that failed."""

    def __init__(self, message: str, answer: Answer) -> None:
        super().__init__(message)
        self.answer = answer
        self.sentence = message[0].upper() + message[1:]


@dataclass(eq=False)
class Grant:
    """What one login gave. Its times are on the monotonic clock."""

    captured: dict[str, Any] = field(default_factory=dict)
    cookies: SessionCookies | None = None
    began: float = field(default_factory=monotonic)
    renew_at: float = math.inf
    # From then on, calls wait for the renewal.
    stale_at: float = math.inf
    # Whether a call with it has succeeded, which shows that a later 401 means that it has expired.
    has_worked: bool = False

    def lasts(self, lifetime_s: float, renew_every_s: float | None = None) -> None:
        lifetime_s = max(min(lifetime_s, (renew_every_s or math.inf) / _RENEW_AFTER), _SHORTEST_LIFETIME_S)
        self.renew_at = min(self.renew_at, self.began + _RENEW_AFTER * lifetime_s)
        self.stale_at = min(self.stale_at, self.began + _TRUST_FOR * lifetime_s)


class Renewer:
    """Holds the latest grant of one login. `log_in` raises LoginFailed."""

    def __init__(self, log_in: Callable[[], Awaitable[Grant]]) -> None:
        self._log_in = log_in
        self._task: asyncio.Task[None] | None = None
        self._pause_s = 0.0
        self._next_try_at = self._futile_until = -math.inf
        self.grant: Grant | None = None
        self.failure: LoginFailed | None = None  # Of the last try, if it failed.

    async def current(self, within_s: float | None) -> Grant:
        """The grant to use now. If it cannot be renewed, the old one is used, and the server judges that.

        Raises LoginFailed if there has never been one.
        """
        now = monotonic()
        if self.grant is None or now >= self.grant.stale_at:
            await self._renew(within_s)
        elif now >= self.grant.renew_at and now >= self._next_try_at:
            self._start()
        if self.grant is None:
            raise self.failure or LoginFailed("the login gave no answer in time", Answer("unknown"))
        return self.grant

    async def replace(self, rejected: Grant, within_s: float) -> bool:
        """Renew a grant that got a 401, unless that has just been tried. Returns whether there is a newer one."""
        now = monotonic()
        may_help = now >= self._futile_until and (rejected.has_worked or now >= rejected.began + _JUST_RENEWED_S)
        if self.grant is rejected and (may_help or self._task):
            await self._renew(within_s)
        return self.grant is not rejected

    def did_not_help(self) -> None:
        """Note that a new grant got a 401 too, so the call is perhaps not allowed at all."""
        self._futile_until = monotonic() + _JUST_RENEWED_S

    async def _renew(self, within_s: float | None) -> None:
        is_pausing = self._next_try_at > monotonic() + _PAUSE_S
        if not is_pausing:
            await asyncio.wait([self._start()], timeout=within_s)

    def _start(self) -> asyncio.Task[None]:
        if self._task is None:
            self._task = asyncio.create_task(self._try())
        return self._task

    async def _try(self) -> None:
        try:
            await asyncio.sleep(max(0.0, self._next_try_at - monotonic()))
            grant = await self._log_in()
        except LoginFailed as failure:
            log.debug("%.300s", failure)
            self.failure, self._next_try_at = failure, monotonic() + self._pause_after(failure.answer)
        else:
            if self.grant:
                self.grant.renew_at = -math.inf
            self.grant, self.failure, self._pause_s = grant, None, 0.0
        finally:
            self._task = None

    def _pause_after(self, answer: Answer) -> float:
        """A refused login is tried less and less often, since a server may lock an account that keeps failing."""
        if answer.outcome == "refused":
            self._pause_s = min(max(2 * self._pause_s, _PAUSE_S), _LONGEST_PAUSE_S)
        else:
            self._pause_s = _PAUSE_S
        return max(self._pause_s, min(answer.retry_after_s or 0.0, _LONGEST_RETRY_AFTER_S))
