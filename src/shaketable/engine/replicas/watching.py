"""Follows each container and pod for the length of a run."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from shaketable.core.description.replicas import PlatformError
from shaketable.core.description.sightings import ReplicaSource, Sighting
from shaketable.engine.recorder import Recorder
from shaketable.engine.replicas.changes import Difference, FaultWindows, StateTracker
from shaketable.engine.replicas.events import ReplicaChanged
from shaketable.engine.replicas.logs import ReplicaLog
from shaketable.engine.replicas.words import changes_in_words, replica_in_words
from shaketable.engine.service_instance import ServiceInstance

_LEAST_PAUSE_S = 1.0
_LAST_LOOK_S = 15.0


class ReplicaWatcher:
    """Saves the log of one replica, and records each change of its state.

    It waits by following the log. That command ends when the container does, and so prompts the next look.
    """

    def __init__(
        self, service: str, host: str, source: ReplicaSource, recorder: Recorder, faults: FaultWindows, log: ReplicaLog
    ) -> None:
        self._service, self._host, self._source = service, host, source
        self._recorder, self._faults = recorder, faults
        self._log = log
        self._tracker: StateTracker | None = None
        self._looked_at = 0.0
        self._look_error: PlatformError | None = None
        self._ending: ReplicaChanged | None = None  # The exit that no restart or replacement has followed yet.
        self._unexpected: list[ReplicaChanged] = []

    @property
    def state(self) -> Sighting | None:
        """The latest state that was seen."""
        return self._tracker.state if self._tracker else None

    @property
    def log_path(self) -> Path:
        return self._log.path

    async def save_log_so_far(self) -> None:
        """Save the lines that `watch` would bring only some seconds from now."""
        if self.state:
            await self._log.catch_up(self.state)

    async def begin(self) -> None:
        state = await self._look()
        run_began_at = time.time() - self._recorder.now()
        if state and state.started_at and state.started_at < run_began_at:
            await self._log.skip_the_past(state)

    async def watch(self, resolve_again: Callable[[], Awaitable[object]]) -> None:
        """Watch until cancelled. `resolve_again` makes the rest of the run, such as a meter, follow a new container."""
        while True:
            began = self._recorder.now()
            state = self.state
            if state and state.is_running:
                await self._log.follow(state)
            now = await self._look()
            if now and now != state:
                await resolve_again()
            else:
                await asyncio.sleep(began + _LEAST_PAUSE_S - self._recorder.now())

    async def finish(self) -> None:
        """Take a last look, save the rest of the log, and record what the user must know."""
        self._look_error = PlatformError("no answer came in time")
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_LOOK_S):
                state = await self._look()
                if state:
                    await self._log.catch_up(state)
        replica, add = replica_in_words(self._service, self._host), self._recorder.add_diagnostic
        if self._unexpected:
            add("note", "unexpected-restart", self._unexpected_in_words(replica))
        if self._look_error:
            add("doubt", "replica-unseen", f"A restart of {replica} may have gone unseen: {self._look_error}")
        if self._log.why_unread:
            add("note", "log-unread", f"The log of {replica} was not saved: {self._log.why_unread}")
        if self._log.is_full:
            add("note", "log-cut", f"The log of {replica} is too long, so only its first 10 MiB were saved.")

    def _unexpected_in_words(self, replica: str) -> str:
        sentence = f"While no fault was on it, {replica} {changes_in_words(self._unexpected)}."
        others = dict.fromkeys(f"'{each.fault_elsewhere}'" for each in self._unexpected if each.fault_elsewhere)
        if others:
            sentence += f" That may be an effect of {' or '.join(others)}."
        return f"{sentence} Its log is services/{self._log.path.name}."

    async def _look(self) -> Sighting | None:
        """Ask the runtime, and record the changes since the last answer."""
        began = self._recorder.now()
        try:
            state = await self._source.look()
        except PlatformError as error:
            self._look_error = error
            return None
        self._look_error = None
        if self._tracker:
            events = [self._record(each) for each in self._tracker.advance(state)]
            self._looked_at = began
            await self._mark_in_log(state, events)
        elif state:
            self._tracker, self._looked_at = StateTracker(state), began
        return state

    async def _mark_in_log(self, state: Sighting | None, events: list[ReplicaChanged]) -> None:
        changes = {event.change for event in events}
        if "replaced" in changes:
            self._log.start_afresh()
        if state and "restarted" in changes:
            await self._log.catch_up_before_restart(state)
        if state and "exited" in changes and not state.is_running:
            await self._log.catch_up(state)
        for event in events:
            self._log.remark(f"At {event.t:.1f} s of the run, {self._host} {changes_in_words([event])}.")

    def _record(self, difference: Difference) -> ReplicaChanged:
        earliest, latest = self._span_of(difference)
        event = ReplicaChanged(
            latest, self._service, self._host, difference.change, difference.times, difference.exit_code
        )
        if difference.at is not None:
            event.t = earliest
        is_comeback = difference.change in ("restarted", "replaced")
        if is_comeback and self._ending:  # It may come long after the fault, but it has the cause that the exit had.
            event.t = max(event.t, self._ending.t)
            event.fault, event.fault_elsewhere = self._ending.fault, self._ending.fault_elsewhere
        else:
            self._attribute(event, earliest, latest)
        if is_comeback:
            self._ending = None
        elif difference.change == "exited":
            self._ending = event
        if event.fault is None:
            self._unexpected.append(event)
        self._recorder.record(event)
        return event

    def _span_of(self, difference: Difference) -> tuple[float, float]:
        """When it happened at the earliest and the latest, on the run's clock."""
        now = self._recorder.now()
        if difference.at is None:
            return self._looked_at, now
        # A runtime reports a change a little late. Beyond that, a time outside the span means that the clocks differ.
        at = round(now - (time.time() - difference.at), 6)
        if not self._looked_at - 5 * self._source.resolution_s - _LEAST_PAUSE_S <= at <= now:
            return self._looked_at, now
        return max(at, 0), min(at + self._source.resolution_s, now)

    def _attribute(self, event: ReplicaChanged, earliest: float, latest: float) -> None:
        faults = self._faults.during(earliest, latest)
        own = next((fault for fault in faults if self._host in fault.hosts), None)
        if own:
            event.fault, event.t = own.name, max(event.t, own.start)
        elif faults:
            event.fault_elsewhere = faults[0].name


class ReplicaWatchers:
    """The watchers of all replicas of a run, by the names of the service and the host."""

    def __init__(self, recorder: Recorder, logs: Path, secrets: list[str]) -> None:
        self._recorder, self._logs, self._secrets = recorder, logs, secrets
        self.faults = FaultWindows()
        self.watchers: dict[tuple[str, str], ReplicaWatcher] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, service: str, instances: Mapping[str, ServiceInstance]) -> None:
        """Begin to watch a service on each host that is a container or a pod."""
        new = {
            host: self._watcher(service, host, source)
            for host, instance in instances.items()
            if (source := instance.watch_source())
        }
        await asyncio.gather(*(watcher.begin() for watcher in new.values()))
        self.watchers |= {(service, host): watcher for host, watcher in new.items()}
        self._tasks += [asyncio.create_task(each.watch(instances[host].absence)) for host, each in new.items()]

    def _watcher(self, service: str, host: str, source: ReplicaSource) -> ReplicaWatcher:
        log = ReplicaLog(source, self._logs / (re.sub(r"[^\w.-]", "_", host)[:200] + ".log"), self._secrets)
        return ReplicaWatcher(service, host, source, self._recorder, self.faults, log)

    async def finish(self) -> None:
        """Call this before the run removes any replica, so that the removal is not taken for an exit."""
        for task in self._tasks:
            task.cancel()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                self._recorder.add_diagnostic("doubt", "replica-unseen", f"A replica was not watched: {outcome!r}")
        await asyncio.gather(*(watcher.finish() for watcher in self.watchers.values()))
