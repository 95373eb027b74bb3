"""Measures one operation in one scenario, during the second pass over a history."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from shaketable.checkers.outages.causes import assign_causes
from shaketable.checkers.outages.connections import ConnectionComparison
from shaketable.checkers.outages.history_index import Cycle, FaultSpan
from shaketable.checkers.outages.impacts import add_effect, find_effects
from shaketable.checkers.outages.ordering import InOrder
from shaketable.checkers.outages.outages import FaultSweep, Gap, OutageFinder
from shaketable.checkers.outages.recovery import Observed
from shaketable.checkers.outages.requirements import timed_out
from shaketable.checkers.outages.scopes import Scope
from shaketable.checkers.outages.spans import Span, overlap_s, total_s
from shaketable.checkers.outages.statuses import StatusWatch
from shaketable.checkers.outages.summary import ErrorCount, Impact, Judgement, Latency, OperationSummary, Outage
from shaketable.core.description.campaign import Requirement
from shaketable.core.history.events import Call, PlannedLoad
from shaketable.maths.histogram import Histogram

LATE_S = 0.1
_OUTCOMES = ("ok", "refused", "unknown", "failed", "dropped")
_MOST_DISTINCT_ERRORS = 200


class OperationStats:
    """Accumulates the figures of one operation over all the cycles of a scenario."""

    def __init__(
        self, planned: PlannedLoad, usual_s: float | None, fault_requirements: Mapping[str, Requirement] | None = None
    ) -> None:
        self.planned, self.usual_s = planned, usual_s
        self.fault_requirements = fault_requirements or {}
        self.scopes = [
            Scope(require, planned.timeout_s, fault, self.fault_requirements)
            for fault, require in [(None, planned.require), *self.fault_requirements.items()]
        ]
        self.slow_s = planned.slow_s or max(2 * (usual_s or 0), (usual_s or 0) + 0.05)
        self.outcomes: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.latency, self.accepted, self.lag = Histogram(), Histogram(), Histogram()
        self.outages: list[Outage] = []
        self.impacts: defaultdict[str, Impact] = defaultdict(Impact)
        self.observed_s = self.degraded_s = self.resolution_s = 0.0
        self.statuses = StatusWatch()
        self.connections_differed: tuple[int, str] | None = None  # The first cycle in which they did, and how.
        self.late = self.timed_out = 0
        # For each cycle in which it was down for most of the time outside faults, the share of that time.
        self.mostly_down: dict[int, float] = {}
        self.last_good_call: dict[int, float] = {}  # For each cycle, when its last good call was due.
        self.lost: Counter[str] = Counter()  # Calls of lost workers, which say nothing about the system.
        self.dropped_while_up = 0
        self.why_dropped: str | None = None

    def count(self, calls: Sequence[Call]) -> None:
        """Count the calls' outcomes, latencies and lags."""
        lags_s = [call.lag_s for call in calls]
        self.lag.add_all(lags_s)
        self.late += len([lag_s for lag_s in lags_s if lag_s > LATE_S])
        self.outcomes.update([call.outcome for call in calls])
        self.accepted.add_all([call.accepted - call.due for call in calls if call.accepted is not None])
        self.latency.add_all([call.t - call.due for call in calls if call.outcome == "ok"])
        for call in [call for call in calls if call.outcome != "ok"]:
            if call.outcome != "dropped" and timed_out(call, self.planned.timeout_s):
                self.timed_out += 1
            if call.detail and (call.detail in self.errors or len(self.errors) < _MOST_DISTINCT_ERRORS):
                self.errors[call.detail] += 1

    def judge(self, *, planned_s: float, complete: bool) -> list[Judgement]:
        """Compare the figures with the operation's requirements, and with those of the faults."""
        remaining_s = 0.0 if complete else max(0.0, planned_s - self.observed_s)
        return [
            judgement
            for scope in self.scopes
            for judgement in scope.judge(self.impacts, remaining_s=remaining_s, complete=complete)
        ]

    def summary(self) -> OperationSummary:
        outcomes = self.outcomes + self.lost
        judged = self.outcomes.total() - self.dropped_while_up
        downtime_s = sum(outage.downtime_s for outage in self.outages)
        recoveries = [impact.recovery_s for impact in self.impacts.values() if impact.recovery_s is not None]
        is_unsettled = any(impact.open or impact.unsettled for impact in self.impacts.values())

        def measured(value: float) -> float | None:
            return round(float(value), 6) if judged else None

        return OperationSummary(
            action=self.planned.action,
            load=self.planned.schedule,
            timeout_s=self.planned.timeout_s,
            calls=outcomes.total(),
            outcomes={outcome: outcomes[outcome] for outcome in _OUTCOMES},
            observed_s=round(self.observed_s, 6),
            availability=max(0.0, 1 - downtime_s / self.observed_s) if judged and self.observed_s else None,
            request_availability=self.outcomes["ok"] / judged if judged else None,
            downtime_s=measured(downtime_s),
            downtime_low_s=measured(sum(outage.downtime_low_s for outage in self.outages)),
            downtime_high_s=measured(sum(outage.downtime_high_s for outage in self.outages)),
            degraded_s=measured(self.degraded_s),
            recovery_s=None if is_unsettled else max(recoveries, default=None),
            resolution_s=measured(self.resolution_s),
            usual_latency_s=self.usual_s and round(self.usual_s, 6),
            latency_s=_percentiles(self.latency),
            accepted_latency_s=_percentiles(self.accepted) if self.accepted.count else None,
            lag_s=_percentiles(self.lag),
            outages=self.outages,
            faults=dict(self.impacts),
            errors=[ErrorCount(message, count) for message, count in self.errors.most_common(5)],
            timed_out=self.timed_out,
        )


def _percentiles(histogram: Histogram) -> Latency:
    values = [histogram.percentile(fraction) for fraction in (0.5, 0.9, 0.99)]
    values.append(histogram.largest if histogram.count else None)
    return Latency(*(value and round(value, 6) for value in values))


class CycleStats:
    """Adds the calls of one cycle to an operation's statistics. Give them to `add`, and then call `finish`."""

    def __init__(self, stats: OperationStats, cycle: Cycle, operation: str) -> None:
        self._stats, self._cycle, self._operation = stats, cycle, operation
        self._usual_s = stats.usual_s or 0.0
        self._finder = OutageFinder(cycle.start, self._usual_s)
        self._order = InOrder(None if cycle.stragglers is None else cycle.stragglers.get(operation, []))
        self._injected = [fault for fault in cycle.faults if fault.held is not None]
        self._sweep = FaultSweep(self._injected, _watched_until)
        self._seen: defaultdict[int, int] = defaultdict(int)
        self._last_due = cycle.start
        self._last_was_slow = False
        self._last_met: list[FaultSpan] = []
        self._calls = 0
        self._connections = ConnectionComparison(cycle.start, stats.slow_s)
        stats.statuses.begin_cycle(cycle.faults)
        self._scopes = [scope for scope in stats.scopes if scope.counts_calls]
        self._under: set[str] = set()  # The faults with a requirement that the latest call counted for.

    def add(self, calls: list[Call]) -> None:
        """Take the next calls of the history. Many at once cost less for each."""
        self._take(self._order.add(calls))

    def finish(self) -> None:
        """Attribute the cycle's outages to its faults, and add the results to the totals."""
        self._take(self._order.finish())
        gaps, cycle = self._connections.join_outages(self._finder.gaps), self._cycle
        difference = self._connections.note()
        if difference and not self._stats.connections_differed:
            self._stats.connections_differed = (cycle.number, difference)
        self._stats.statuses.check(cycle.final_calls.get(self._operation, []))
        self._advance(max(cycle.end, self._last_due))
        end = max(cycle.end, self._last_due, *(gap.end or 0 for gap in gaps[-1:]))
        self._stats.observed_s += end - cycle.start
        self._stats.last_good_call[cycle.number] = self._finder.last_good
        assign_causes(gaps, cycle.faults, self._usual_s, end)
        spacing_s = max(end - cycle.start, 1e-6) / max(1, self._calls)
        observed = Observed(gaps, cycle.start, end, spacing_s, self._finder.last_good)
        effects = find_effects(observed, cycle, self._operation, self._seen)
        covered = cycle.start
        for gap in gaps:
            self._stats.outages.append(self._outage(gap, end, covered))
            covered = max(covered, gap.first_good_reply or end)
        for fault in self._injected:
            impact = self._stats.impacts[fault.name]
            impact.calls += self._seen[id(fault)]
            impact.degraded_s = round(impact.degraded_s, 6)
        for fault, effect in effects:
            fault.effects[self._operation] = effect
            add_effect(self._stats.impacts[fault.name], effect, end)
        for scope in self._stats.scopes:
            scope.add_cycle(observed, effects)
        share = _share_down_without_a_fault(observed, self._injected)
        if share > 0.5:
            self._stats.mostly_down[cycle.number] = share

    def _take(self, calls: list[Call]) -> None:
        """Take the next calls in the order in which they were due."""
        stats, finder, connections = self._stats, self._finder, self._connections
        stats.lost.update([call.outcome for call in calls if call.lost and call.outcome != "abandoned"])
        calls = [call for call in calls if not call.lost and call.outcome != "abandoned"]
        stats.statuses.check(calls)
        stats.count(calls)
        for call in calls:
            if call.outcome == "dropped":
                self._take_dropped(call)
                continue
            self._calls += 1
            self._advance(call.due)
            finder.add(call)
            connections.add(call)
            if call.t >= self._sweep.clear_until:
                self._meet_faults(call)
            elif self._last_met:
                self._last_met = []
            slow = call.t - call.due > stats.slow_s and call.outcome == "ok"
            self._last_was_slow = slow and not finder.is_down(call.due)
            if self._scopes:
                self._add_to_scopes(call)

    def _take_dropped(self, call: Call) -> None:
        """Calls pile up behind an outage. At any other time a drop is the load generator's doing."""
        if not self._finder.is_down(call.due):
            self._stats.dropped_while_up += 1
            self._stats.why_dropped = call.detail
        elif self._scopes:
            self._add_to_scopes(call)

    def _add_to_scopes(self, call: Call) -> None:
        if requirements := self._stats.fault_requirements:
            in_place = {fault.name for fault in self._last_met if fault.name in requirements}
            self._under = in_place | self._under if self._finder.is_down(call.due) else in_place
        for scope in self._scopes:
            scope.add_call(call, self._under)

    def _advance(self, due: float) -> None:
        """Move on to the next call. What the previous call showed is taken to hold until this one was due."""
        step_s, self._last_due = due - self._last_due, due
        if step_s > self._stats.resolution_s:
            self._stats.resolution_s = step_s
        if self._last_was_slow:
            self._stats.degraded_s += step_s
            for name in {fault.name for fault in self._last_met}:
                self._stats.impacts[name].degraded_s += step_s

    def _meet_faults(self, call: Call) -> None:
        """Count the call for each fault that it overlapped. A good call counts only once the fault was in effect."""
        met = self._sweep.during(call.due, call.t)
        self._last_met = [fault for fault in met if (fault.held or 0) <= call.t] if call.outcome == "ok" else met
        for fault in self._last_met:
            self._seen[id(fault)] += 1

    def _outage(self, gap: Gap, end: float, covered: float) -> Outage:
        origin, until = self._cycle.start, gap.end or end
        return Outage(
            start_s=round(gap.start - origin, 6),
            end_s=gap.end and round(gap.end - origin, 6),
            cycle=self._cycle.number,
            fault=gap.cause.name if gap.cause else None,
            open=gap.end is None,
            downtime_s=round(until - gap.start, 6),
            downtime_low_s=round(max(0.0, gap.last_bad - gap.start - self._usual_s), 6),
            downtime_high_s=round(
                (gap.first_good_reply or end) - min(gap.start, max(gap.last_good_before, covered)), 6
            ),
            calls=gap.calls,
            error=gap.error,
            shared_with=list(dict.fromkeys(fault.name for fault in gap.other_faults)),
            relapse_of=gap.relapse_of.name if gap.relapse_of else None,
        )


def _share_down_without_a_fault(observed: Observed, faults: Sequence[FaultSpan]) -> float:
    """The share of the time outside faults and their outages in which the operation was down."""
    if sum(gap.calls for gap in observed.gaps if gap.cause is None) < 2:
        return 0.0
    blamed: list[Span] = [(fault.start, min(fault.over, observed.end)) for fault in faults]
    for gap in observed.gaps:
        if gap.faults:
            blamed.append((gap.start if gap.cause else gap.other_faults[0].start, gap.end or observed.end))
    outages = [(gap.start, gap.end or observed.end) for gap in observed.gaps]
    free_s = observed.end - observed.start - total_s(blamed)
    return min(1.0, (total_s(outages) - overlap_s(outages, blamed)) / free_s) if free_s > 0 else 0.0


def _watched_until(fault: FaultSpan) -> float:
    """The time until which a call counts as having met the fault.

    The system's supervisor may restart a service between two calls. That is a result and not a lack of data, so such a
    fault counts for its planned length.
    """
    return max(fault.over, fault.start + fault.lasts_s) if fault.ended_by == "supervisor" else fault.over
