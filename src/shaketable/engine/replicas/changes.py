"""Works out what happened to a replica from its successive states, and which fault was in place at the time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from shaketable.core.description.sightings import Sighting
from shaketable.core.history.events import Event, FaultEnded, FaultMissed, FaultStarted, ServiceReady
from shaketable.engine.replicas.events import Change


class Difference(NamedTuple):
    """One change between two states. `at` is the runtime's time for it, if the runtime gave one."""

    change: Change
    at: float | None = None
    times: int = 1
    exit_code: int | None = None


class StateTracker:
    """Compares each state of a replica with the one before it."""

    def __init__(self, first: Sighting) -> None:
        self.state = first
        self._is_exit_reported = not first.is_running

    def advance(self, now: Sighting | None) -> list[Difference]:
        """Take the next state, which is None if the replica is gone. Returns the changes in their order."""
        differences = []
        if now is None or now.identity != self.state.identity:
            if not self._is_exit_reported:
                differences.append(Difference("exited"))
            self._is_exit_reported = True
            if now is None:
                self.state = replace(self.state, is_running=False)
                return differences
            differences.append(Difference("replaced", now.started_at if now.starts == 1 else None))
            self.state = Sighting(now.identity, now.name, "", is_running=False, starts=0)
        differences += self._within_one_container(now)
        self.state, self._is_exit_reported = now, not now.is_running
        return differences

    def _within_one_container(self, now: Sighting) -> Iterator[Difference]:
        before = self.state
        for at in sorted(now.memory_kills - before.memory_kills):
            yield Difference("out-of-memory", at)
        if now.last_exit and (before.last_exit is None or now.last_exit.at != before.last_exit.at):
            yield Difference("exited", now.last_exit.at, exit_code=now.last_exit.code)
        elif before.is_running and not now.is_running:
            yield Difference("exited")
        restarts = now.starts - max(before.starts, 1)  # The first start of a new pod is no restart.
        if restarts > 0:
            yield Difference("restarted", now.started_at, restarts)


@dataclass
class FaultWindow:
    """The time from the start of an injection until its service was ready again."""

    name: str
    hosts: list[str]
    start: float
    end: float = math.inf


class FaultWindows:
    """Listens to the run's events, and knows which faults were in place when."""

    def __init__(self) -> None:
        self._by_id: dict[int, FaultWindow] = {}

    def on_event(self, event: Event) -> None:
        if event.is_frequent:
            return
        if isinstance(event, FaultStarted):
            self._by_id[event.id] = FaultWindow(event.name, event.hosts, event.t)
        elif isinstance(event, FaultEnded | FaultMissed) and event.id in self._by_id:
            self._by_id[event.id].end = event.t
        elif isinstance(event, ServiceReady) and event.fault in self._by_id:
            self._by_id[event.fault].end = event.t

    def during(self, earliest: float, latest: float) -> list[FaultWindow]:
        """The faults that were in place at some time in this span, with the most recent first."""
        return [each for each in reversed(self._by_id.values()) if each.start <= latest and earliest <= each.end]
