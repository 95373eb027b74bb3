"""Decides whether a short trial of a load met the requirements."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from shaketable.checkers.outages import requirements
from shaketable.checkers.outages.history_index import Cycle
from shaketable.checkers.outages.operation_stats import CycleStats, OperationStats
from shaketable.checkers.outages.verdict import is_late
from shaketable.core.description.campaign import Load, Requirement
from shaketable.core.history.events import Call, Event, PlannedLoad
from shaketable.core.units import show_duration
from shaketable.maths.histogram import Histogram

# A load that is 5% above the capacity makes the latency grow by 50 ms each second.
_LEAST_BACKLOG_GROWTH = 0.05
_BATCH = 50  # Calls are cheaper to count together, but the loop must not be held up for long.
_PARTS = 4


def calls_needed(require: Requirement) -> int:
    """Return the fewest calls with which one bad call does not by itself break a limit on a share of the calls."""
    needed = 100 if require.p99_s is not None else 0
    if require.requests is not None and require.requests < 1:
        needed = max(needed, math.ceil(round(1 / (1 - require.requests), 6)))
    return needed


class TrialJudge:
    """A listener to the calls of one trial.

    Unless `require` sets a limit on an operation's failures, any failed call fails the trial.
    """

    def __init__(self, loads: Sequence[Load], start: float, duration_s: float) -> None:
        self._cycle = cycle = Cycle("", 1, start, start + duration_s)
        self._all_stats = {
            load.operation.name: OperationStats(
                PlannedLoad("", "", load.operation.call_spec.timeout_s, load.require), None
            )
            for load in loads
        }
        self._cycles = {name: CycleStats(stats, cycle, name) for name, stats in self._all_stats.items()}
        self._batches: dict[str, list[Call]] = {name: [] for name in self._cycles}
        self.calls = self.ok = self.bad_calls = 0
        self.calls_of: Counter[str] = Counter()
        self._too_slow: Counter[str] = Counter()
        self.p99_s: float | None = None
        self._part_s = duration_s / _PARTS
        self._latency_by_part = {name: [Histogram() for _ in range(_PARTS)] for name in self._all_stats}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Call) and event.operation in self._cycles:
            batch = self._batches[event.operation]
            batch.append(event)
            if len(batch) >= _BATCH:
                self._cycles[event.operation].add(batch)
                batch.clear()
            self.calls += 1
            self.calls_of[event.operation] += 1
            is_too_slow = event.t - event.due > (self._all_stats[event.operation].planned.require.p99_s or math.inf)
            if is_too_slow:
                self._too_slow[event.operation] += 1
            if is_too_slow or event.outcome != "ok":
                self.bad_calls += 1
            if event.outcome == "ok":
                self.ok += 1
                part = min(_PARTS - 1, max(0, int((event.due - self._cycle.start) / self._part_s)))
                self._latency_by_part[event.operation][part].add(event.t - event.due)

    def growing_backlog(self) -> str | None:
        """Describe the backlog if calls arrive faster than they are served, which no system can sustain."""
        for name, parts in self._latency_by_part.items():
            medians = [median for part in parts if (median := part.percentile(0.5)) is not None]
            rises = [later - earlier for earlier, later in itertools.pairwise(medians)]
            if len(medians) == _PARTS and min(rises) > _LEAST_BACKLOG_GROWTH * self._part_s:
                first, last = show_duration(medians[0]), show_duration(medians[-1])
                return f"the backlog of '{name}' kept growing, and its median latency rose from {first} to {last}"
        return None

    @property
    def is_far_too_slow(self) -> bool:
        """Whether so many calls have passed a latency limit that more calls could hardly save the trial."""
        return any(count >= max(10, self.calls_of[name] / 4) for name, count in self._too_slow.items())

    def finish(self, duration_s: float) -> tuple[bool | None, str | None]:
        """Return whether the requirements were met and, if not, why. None means that Shaketable was the bottleneck."""
        self._cycle.end = self._cycle.start + duration_s
        for name, cycle in self._cycles.items():
            cycle.add(self._batches[name])
            cycle.finish()
        self.p99_s = max((stats.latency.percentile(0.99) or 0 for stats in self._all_stats.values()), default=0) or None
        if late := next((name for name, stats in self._all_stats.items() if is_late(stats)), None):
            return None, f"the tester could not send '{late}' on time"
        for name, stats in self._all_stats.items():
            if shortfall := self._shortfall(stats):
                return False, f"{shortfall[0]} of '{name}' was {shortfall[1]}"
        if dropping := next((stats for stats in self._all_stats.values() if stats.dropped_while_up), None):
            return None, dropping.why_dropped
        return (True, None) if self.ok else (False, "no call was ok")

    def _shortfall(self, stats: OperationStats) -> tuple[str, str] | None:
        """Return the name and the result of the first requirement that an operation did not meet."""
        found, require = stats.summary(), stats.planned.require
        if not found.calls:
            return None
        judgements = stats.judge(planned_s=self._cycle.end - self._cycle.start, complete=True)
        limits_failures = any(each is not None for each in (require.availability, require.requests, require.downtime_s))
        if not limits_failures:
            calls = stats.outcomes.total() - stats.dropped_while_up
            judgements.append(requirements.judge_requests(1.0, stats.outcomes["ok"], calls, complete=True))
        for judgement in judgements:
            if judgement.met is False:
                return f"the {requirements.title(judgement)}", requirements.shortfall(judgement)
        return None
