"""Whether the system is well enough to be given a fault. It goes by the workload, and adds no calls."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from shaketable.history.events import Call, Event
from shaketable.load.lanes import Lane
from shaketable.load.shards import SpreadLoad
from shaketable.runner.runner import Runner

_MOST_FAILING = 0.2
_MOST_IN_A_ROW = 2
_SOON_S = 1.0


class HealthGate:
    def __init__(self, runner: Runner, lanes: Sequence[Lane | SpreadLoad]) -> None:
        self._runner, self._lanes = runner, lanes
        self._calls: Counter[str] = Counter()
        self._bad: Counter[str] = Counter()
        self._in_a_row: Counter[str] = Counter()
        self._last_detail: dict[str, str | None] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Call) and event.is_of_the_system:
            name, bad = event.operation, event.outcome != "ok"
            self._calls[name] += 1
            self._bad[name] += bad
            self._in_a_row[name] = self._in_a_row[name] + 1 if bad else 0
            if bad:
                self._last_detail[name] = event.detail

    async def problem(self) -> str | None:
        while not self._calls and self._answer_coming():
            await asyncio.sleep(0.005)
        if absent := await self._runner.services.first_absent():
            return absent
        for name, calls in self._calls.items():
            if self._bad[name] > _MOST_FAILING * calls or self._in_a_row[name] > _MOST_IN_A_ROW:
                said = f"{self._bad[name]} of {calls} calls of '{name}' were not ok: {self._last_detail[name]}"
                still_starting = not self._in_a_row[name] and self._runner.campaign.services
                return f"{said}. If a service was still starting, give it a `ready` probe." if still_starting else said
        return None

    def _answer_coming(self) -> bool:
        soon = self._runner.recorder.now() + _SOON_S
        return any(lane.in_flight or lane.next_due < soon for lane in self._lanes)
