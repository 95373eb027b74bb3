"""Follows the services' logs during a cycle, and records the lines that say something new around each fault.

It runs in tasks of its own, and no injection or undo waits for it.
"""

import asyncio
import math
import re
from bisect import bisect_right, insort
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from shaketable.checkers.logs.events import LineLogged, LinesSkipped
from shaketable.checkers.logs.lines import pattern_of, reports_a_change, reports_trouble
from shaketable.checkers.logs.sources import LogSource, NewLines, log_sources
from shaketable.core.history.events import Event, FaultEnded, FaultStarted
from shaketable.engine.runner import Runner

_BEFORE_A_FAULT_S = 3.0
_FILE_EVERY_S, _COMMAND_EVERY_S, _MOST_COMMANDS_PER_S = 0.2, 1.0, 6
_LAST_READ_S = 2.0
# Each log may add this many ordinary lines to a phase, and as many of each kind that says more.
_MOST_LINES_OF_A_PHASE = 50
_MOST_LINES_OF_A_RUN = 20_000
_LINES_AT_A_TIME = 50
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


class LogWatch:
    """Records log lines for all the cycles of a run."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._lines_left = _MOST_LINES_OF_A_RUN
        # A phase begins shortly before each injection, at the injection, and at its end.
        self._phase_starts: list[float] = []

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Follow the logs while one cycle runs inside the block."""
        self._phase_starts = []
        sources = list(log_sources(self._runner))
        command_every_s = max(_COMMAND_EVERY_S, sum(each.runs_a_command for each in sources) / _MOST_COMMANDS_PER_S)
        followers = [_LogFollower(self, self._runner, source) for source in sources]
        is_over = asyncio.Event()
        tasks = [
            asyncio.create_task(each.follow(command_every_s if source.runs_a_command else _FILE_EVERY_S, is_over))
            for each, source in zip(followers, sources, strict=True)
        ]
        try:
            with self._runner.recorder.listeners.subscribed(self._on_event):
                yield
            is_over.set()
            if tasks:
                await asyncio.wait(tasks, timeout=_LAST_READ_S)
        finally:
            for task in tasks:
                task.cancel()
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        for follower, outcome in zip(followers, outcomes, strict=True):
            await follower.finish(outcome if isinstance(outcome, Exception) else None)

    def phase_at(self, time_s: float) -> int:
        """The number of the phase. It is 0 well before the first fault."""
        return bisect_right(self._phase_starts, time_s)

    def take_room_for_a_line(self) -> bool:
        self._lines_left -= 1
        return self._lines_left >= 0

    def _on_event(self, event: Event) -> None:
        if type(event) is FaultStarted:
            insort(self._phase_starts, event.t - _BEFORE_A_FAULT_S)
            insort(self._phase_starts, event.t)
        elif type(event) is FaultEnded:
            insort(self._phase_starts, event.t)


class _LogFollower:
    """Follows one log for one cycle. In each phase it records the first line of each pattern.

    A line waits some seconds first. By then it is known whether a fault followed it, and whether a token in it is one
    that the run has to mask.
    """

    def __init__(self, watch: LogWatch, runner: Runner, source: LogSource) -> None:
        self._watch, self._recorder, self._source = watch, runner.recorder, source
        self._waiting: deque[tuple[float, str | None]] = deque()  # None stands for lines that were skipped.
        self._patterns: defaultdict[int, set[int]] = defaultdict(set)  # Their hashes, by phase.
        self._kept: Counter[tuple[int, bool, bool]] = Counter()  # By phase, and by what they report.
        self._phases_with_gaps: set[int] = set()

    async def follow(self, every_s: float, is_over: asyncio.Event) -> None:
        while not is_over.is_set():
            self._add(await self._source.read())
            await self._record_until(self._recorder.now() - _BEFORE_A_FAULT_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(is_over.wait(), every_s)
        self._add(await self._source.read_to_the_end())

    async def finish(self, error: Exception | None) -> None:
        await self._record_until(math.inf)
        source = self._source
        if error or (source.service.log and source.complaint and not source.was_read):
            where = f" on '{source.host}'" if source.host else ""
            why = repr(error) if error else source.complaint
            self._recorder.note_once("log-unread", f"The log of '{source.service.name}'{where} was not read: {why}.")

    def _add(self, new: NewLines) -> None:
        if new.has_gap:
            self._waiting.append((new.lines[0][0] if new.lines else self._recorder.now(), None))
        self._waiting += new.lines

    async def _record_until(self, time_s: float) -> None:
        while self._waiting and self._waiting[0][0] <= time_s:
            self._record(*self._waiting.popleft())
            if len(self._waiting) % _LINES_AT_A_TIME == 0:
                await asyncio.sleep(0)  # The load and the faults share this loop.

    def _record(self, at: float, line: str | None) -> None:
        phase, service, host = self._watch.phase_at(at), self._source.service.name, self._source.host
        if phase == 0:
            return
        if line is not None:
            line = _COLOUR_CODE.sub("", line).rstrip()
            pattern = hash(pattern_of(line))
            if not line or pattern in self._patterns[phase]:
                return
            share = (phase, reports_trouble(line), reports_a_change(line))
            if self._kept[share] < _MOST_LINES_OF_A_PHASE and self._watch.take_room_for_a_line():
                self._kept[share] += 1
                self._patterns[phase].add(pattern)
                self._recorder.record(LineLogged(at, service, self._recorder.clipped(line), host))
                return
        if phase not in self._phases_with_gaps:
            self._phases_with_gaps.add(phase)
            self._recorder.record(LinesSkipped(at, service, host))
