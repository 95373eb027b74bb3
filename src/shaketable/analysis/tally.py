"""The second pass over a history: everything measured about one operation in one scenario."""

from bisect import bisect_right
from collections import Counter, defaultdict

from shaketable.analysis.ordering import InOrder
from shaketable.analysis.outages import FaultSweep, Gap, OutageFinder, assign_causes
from shaketable.analysis.summary import ErrorCount, Impact, Latency, OperationSummary, Outage
from shaketable.analysis.survey import Caused, Cycle, FaultSpan
from shaketable.history.events import Call, PlannedLoad
from shaketable.maths.histogram import Histogram

LATE_S = 0.1
_OUTCOMES = ("ok", "refused", "unknown", "failed", "dropped")
_MOST_DISTINCT_ERRORS = 200


class Tally:
    def __init__(self, planned: PlannedLoad, usual_s: float | None) -> None:
        self.planned, self.usual_s = planned, usual_s
        self.slow_s = planned.slow_s or max(2 * (usual_s or 0), (usual_s or 0) + 0.05)
        self.outcomes: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.latency, self.accepted, self.lag = Histogram(), Histogram(), Histogram()
        self.outages: list[Outage] = []
        self.impacts: defaultdict[str, Impact] = defaultdict(Impact)
        self.observed_s = self.degraded_s = self.resolution_s = 0.0
        self.late = 0
        self.lost: Counter[str] = Counter()  # With their worker. They say nothing of the system, or of our pace.
        self.dropped_while_up = 0
        self.why_dropped: str | None = None

    def count(self, call: Call) -> None:
        self.outcomes[call.outcome] += 1
        self.lag.add(call.lag_s)
        if call.lag_s > LATE_S:
            self.late += 1
        if call.accepted is not None:
            self.accepted.add(call.accepted - call.due)
        if call.outcome == "ok":
            self.latency.add(call.t - call.due)
        elif call.detail and (call.detail in self.errors or len(self.errors) < _MOST_DISTINCT_ERRORS):
            self.errors[call.detail] += 1

    def summary(self) -> OperationSummary:
        outcomes = self.outcomes + self.lost
        judged = self.outcomes.total() - self.dropped_while_up
        downtime_s = sum(outage.downtime_s for outage in self.outages)
        recoveries = [impact.recovery_s for impact in self.impacts.values() if impact.recovery_s is not None]
        still_down = any(impact.open for impact in self.impacts.values())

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
            recovery_s=None if still_down else max(recoveries, default=None),
            resolution_s=measured(self.resolution_s),
            usual_latency_s=self.usual_s and round(self.usual_s, 6),
            latency_s=_percentiles(self.latency),
            accepted_latency_s=_percentiles(self.accepted) if self.accepted.count else None,
            lag_s=_percentiles(self.lag),
            outages=self.outages,
            faults=dict(self.impacts),
            errors=[ErrorCount(message, count) for message, count in self.errors.most_common(5)],
        )


def _percentiles(histogram: Histogram) -> Latency:
    values = [histogram.percentile(fraction) for fraction in (0.5, 0.9, 0.99)]
    values.append(histogram.largest if histogram.count else None)
    return Latency(*(value and round(value, 6) for value in values))


class CycleTally:
    """Adds one cycle to a tally."""

    def __init__(self, tally: Tally, cycle: Cycle, operation: str) -> None:
        self._tally, self._cycle, self._operation = tally, cycle, operation
        self._usual_s = tally.usual_s or 0.0
        self._finder = OutageFinder(cycle.start, self._usual_s)
        self._order = InOrder(self._in_order, None if cycle.stragglers is None else cycle.stragglers.get(operation, []))
        self.add = self._order.add
        self._held = [fault for fault in cycle.faults if fault.held is not None]
        self._sweep = FaultSweep(self._held, _watched_until)
        self._seen: defaultdict[int, int] = defaultdict(int)
        self._last_due = cycle.start
        self._last_was_slow = False
        self._last_met: list[FaultSpan] = []

    def finish(self) -> None:
        self._order.finish()
        gaps, cycle = self._finder.gaps, self._cycle
        self._advance(max(cycle.end, self._last_due))
        end = max(cycle.end, self._last_due, *(gap.end or 0 for gap in gaps[-1:]))
        self._tally.observed_s += end - cycle.start
        assign_causes(gaps, cycle.faults, self._usual_s)
        covered = cycle.start
        for gap in gaps:
            self._tally.outages.append(self._outage(gap, end, covered))
            covered = max(covered, gap.first_good_reply or end)
        caused: defaultdict[int, list[Gap]] = defaultdict(list)
        for gap in gaps:
            caused[id(gap.cause)].append(gap)
        for fault in self._held:
            self._add_impact(fault, caused[id(fault)], end)

    def _in_order(self, call: Call) -> None:
        tally = self._tally
        if call.outcome == "abandoned":
            return
        if call.lost:
            tally.lost[call.outcome] += 1
            return
        tally.count(call)
        if call.outcome == "dropped":
            # Calls pile up behind an outage. At any other time a drop is the tester's doing.
            if not self._finder.is_down(call.due):
                tally.dropped_while_up += 1
                tally.why_dropped = call.detail
            return
        self._advance(call.due)
        self._finder.add(call)
        if call.t >= self._sweep.clear_until:
            self._meet_faults(call)
        elif self._last_met:
            self._last_met = []
        slow = call.t - call.due > tally.slow_s and call.outcome == "ok"
        self._last_was_slow = slow and not self._finder.is_down(call.due)

    def _advance(self, due: float) -> None:
        """A call speaks for the time until the next one is due."""
        step_s, self._last_due = due - self._last_due, due
        if step_s > self._tally.resolution_s:
            self._tally.resolution_s = step_s
        if self._last_was_slow:
            self._tally.degraded_s += step_s
            for name in {fault.name for fault in self._last_met}:
                self._tally.impacts[name].degraded_s += step_s

    def _meet_faults(self, call: Call) -> None:
        """A good call says nothing of a fault that was not yet known to hold."""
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
        )

    def _add_impact(self, fault: FaultSpan, caused: list[Gap], end: float) -> None:
        impact, gaps = self._tally.impacts[fault.name], self._finder.gaps
        # An outage that was already under way keeps this fault's recovery waiting too.
        begun = bisect_right(gaps, fault.start, key=lambda gap: gap.start)
        endured = caused + [gap for gap in gaps[max(0, begun - 1) : begun] if fault.start < (gap.end or end)]
        impact.calls += self._seen[id(fault)]
        impact.outages += len(caused)
        impact.downtime_s = round(impact.downtime_s + sum((gap.end or end) - gap.start for gap in caused), 6)
        impact.degraded_s = round(impact.degraded_s, 6)
        impact.open |= any(gap.end is None for gap in endured)
        if endured or self._seen[id(fault)]:
            fault.outages[self._operation] = [Caused(gap.start, gap.noticed, gap.end) for gap in caused]
            recovery_s = max(((gap.end or end) - fault.start for gap in endured), default=0.0)
            impact.recovery_s = round(max(recovery_s, impact.recovery_s or 0.0), 6)


def _watched_until(fault: FaultSpan) -> float:
    """A supervisor may be quicker than the gap between two calls. That is a result, not a lack of data."""
    return max(fault.over, fault.start + fault.lasts_s) if fault.ended_by == "supervisor" else fault.over
