"""The `abort:` conditions, which end a run as soon as the damage is more than was bargained for."""

from collections import deque

from shaketable.history.events import Call, Event
from shaketable.runner.runner import Runner
from shaketable.system.campaign import Abort
from shaketable.system.units import show_duration, show_share

_FEWEST_CALLS = 5


class AbortWatch:
    def __init__(self, runner: Runner, condition: Abort, start: float) -> None:
        self._runner, self._condition, self._start = runner, condition, start
        self._last_good: dict[str, float] = {}
        self._down_since: dict[str, float] = {}
        self._window: deque[tuple[float, bool]] = deque()
        self._bad_in_window = 0

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Call) or not event.is_of_the_system:
            return
        watched = self._condition.operation in (None, event.operation)
        if watched and (reason := self._downtime(event) or self._error_rate(event) or self._latency(event)):
            self._abort(reason)

    async def poll(self) -> None:
        """Runs until cancelled."""
        probe = self._condition.unless
        while probe:
            answer = await self._runner.caller.call(probe)
            if not answer.ok:
                self._abort(f"{probe.action} no longer succeeds ({self._runner.recorder.detail(answer.detail or '')})")
            if not await self._runner.stop.sleep(self._condition.every_s):
                return

    def _abort(self, reason: str) -> None:
        if not self._runner.stop.requested:
            self._runner.stop.request()
            self._runner.recorder.remark("finding", "aborted", f"The run was aborted: {reason}.")

    def _downtime(self, call: Call) -> str | None:
        name, limit_s = call.operation, self._condition.downtime_s
        if call.outcome == "ok":
            self._last_good[name] = max(call.due, self._last_good.get(name, 0))
            if call.due > self._down_since.get(name, 0):
                self._down_since.pop(name, None)
        elif limit_s is not None and call.due > self._last_good.get(name, 0):
            down_s = call.t - self._down_since.setdefault(name, call.due)
            if down_s >= limit_s:
                return f"'{name}' was down for {show_duration(down_s)}; the limit is {show_duration(limit_s)}"
        return None

    def _error_rate(self, call: Call) -> str | None:
        limit, over_s = self._condition.error_rate, self._condition.over_s
        if limit is None:
            return None
        self._window.append((call.t, call.outcome != "ok"))
        self._bad_in_window += call.outcome != "ok"
        while self._window[0][0] < call.t - over_s:
            self._bad_in_window -= self._window.popleft()[1]
        rate = self._bad_in_window / len(self._window)
        enough = len(self._window) >= _FEWEST_CALLS or call.t - self._start >= over_s
        if enough and self._bad_in_window and rate >= limit:
            return f"{show_share(rate)} of calls failed in {show_duration(over_s)}; the limit is {show_share(limit)}"
        return None

    def _latency(self, call: Call) -> str | None:
        limit_s, took_s = self._condition.latency_s, call.t - call.due
        if limit_s is not None and took_s > limit_s:
            return f"a call of '{call.operation}' took {show_duration(took_s)}; the limit is {show_duration(limit_s)}"
        return None
