"""Whether a fault, or the outage that it caused, distorts what the meters read."""

import math
from collections.abc import Iterable

from shaketable.analysis.outages import AFTERSHOCK_S
from shaketable.history.events import Call, Event, FaultEnded, FaultMissed, FaultStarted, ServiceReady


class Disturbance:
    """It ends when each steered operation, and each that failed, has had a good call that was due since then."""

    def __init__(self, steered: Iterable[str]) -> None:
        self._steered = list(steered)
        # Of each operation that has yet to show that it is up, the time after which a call can show that.
        self._down: dict[str, float] = {}
        self._calm_since = -math.inf

    def __call__(self, event: Event) -> None:
        match event:
            case Call(outcome="ok"):
                if event.due > self._down.get(event.operation, math.inf):
                    del self._down[event.operation]
                    self._calm_since = event.t
            case Call(outcome="refused" | "unknown" | "failed", lost=False):
                if self._down or event.due <= self._calm_since + AFTERSHOCK_S:
                    self._down[event.operation] = max(event.due, self._down.get(event.operation, 0))
            case FaultStarted() | FaultEnded() | FaultMissed() | ServiceReady(fault=int()):
                self._down = dict.fromkeys([*self._down, *self._steered], event.t)

    def touched(self, since: float) -> bool:
        return bool(self._down) or self._calm_since > since

    def forget(self) -> None:
        self._down, self._calm_since = {}, -math.inf
