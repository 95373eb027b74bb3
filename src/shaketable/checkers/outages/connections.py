"""Compares the outcomes of an operation's HTTP calls on new connections with those on kept connections."""

from collections import Counter
from dataclasses import dataclass, replace

from shaketable.checkers.outages.outages import Gap
from shaketable.core.history.events import Call
from shaketable.core.printable import without_page
from shaketable.maths.tails import binomial_tail_bound

_OTHER = {"new": "kept", "kept": "new"}
# Shorter streaks of failures happen by chance when a server fails some share of all its calls.
_SHORTEST_STREAK = 5
_SHORTEST_STREAK_WITHOUT_REPLY = 3
_LONGEST_SILENCE_S = 2.0  # After this long with no call on its kind of connection, a streak is over.
_SIGNIFICANCE = 0.005


@dataclass(slots=True)
class _FailureStreak:
    """A series of consecutive failures on one kind of connection, during which no call on the other kind failed."""

    kind: str
    good_before: Call | None
    first: Call
    last: Call
    failures: int = 1
    good_on_other: int = 0  # Good calls on the other kind, between its first and its last failure.
    good_since_last: int = 0
    good_after: Call | None = None
    is_open: bool = False  # It lasted to the end of the cycle.

    @property
    def is_an_outage(self) -> bool:
        is_unreachable = self.kind == "new" and self.first.status is None
        shortest = _SHORTEST_STREAK_WITHOUT_REPLY if is_unreachable else _SHORTEST_STREAK
        return self.failures >= shortest and self.good_on_other >= shortest - 1


class ConnectionComparison:
    """Compares the two kinds of connection for one operation in one cycle. Add the calls in the order they were due.

    While every new connection fails, the system is down for new clients, however well it serves the kept connections.
    The reverse holds too. `join_outages` makes one outage of such a time, and `note` describes the difference.
    """

    def __init__(self, cycle_start: float, slow_s: float) -> None:
        self._cycle_start, self._slow_s = cycle_start, slow_s
        self._streak: _FailureStreak | None = None
        self._outages: list[_FailureStreak] = []
        self._last_good: dict[str, Call] = {}
        self._last_new: Call | None = None
        # Each call on a new connection is paired with the next call, if that used a kept one.
        self._pairs = 0
        self._worse: Counter[tuple[str, str]] = Counter()

    def add(self, call: Call) -> None:
        kind = call.connection
        if kind is None:
            return
        if kind == "new":
            self._last_new = call
        elif self._last_new:
            self._compare(self._last_new, call)
            self._last_new = None
        if call.outcome != "ok":
            self._add_failure(call, kind)
            return
        self._last_good[kind] = call
        if self._streak is None:
            return
        if self._streak.kind == kind:
            self._streak.good_after = call
            self._end_streak()
        elif call.t - self._streak.last.t > _LONGEST_SILENCE_S:
            self._end_streak()
        else:
            self._streak.good_since_last += 1

    def outage_under_way(self) -> Gap | None:
        """The outage of one kind of connection that has not ended yet, if any. It is for watching a live run."""
        streak = self._streak
        if streak is None or not streak.is_an_outage:
            return None
        first = streak.first
        return Gap(
            first.due, first.t, (streak.good_before or first).due, streak.last.due, first.detail, streak.failures
        )

    def join_outages(self, gaps: list[Gap]) -> list[Gap]:
        """Join the outages that were kept apart only by good calls on the other kind of connection."""
        if self._streak:
            self._streak.is_open = True
            self._end_streak()
        streaks = iter(self._outages)
        streak = next(streaks, None)
        joined: list[Gap] = []
        for gap in gaps:
            while streak and streak.last.due < gap.start:
                streak = next(streaks, None)
            if streak and streak.first.due < gap.start:
                joined[-1] = _join(joined[-1], gap, streak)
            else:
                joined.append(gap)
        return joined

    def note(self) -> str | None:
        """Describe how the two kinds of connection differed, if they did. Call it after `join_outages`."""
        if self._outages:
            streak = max(self._outages, key=lambda streak: streak.last.due - streak.first.due)
            start_s, end_s = streak.first.due - self._cycle_start, streak.last.due - self._cycle_start
            return (
                f"From {start_s:.1f} s to {end_s:.1f} s, all {streak.failures} calls on {streak.kind} connections "
                f"failed, while {streak.good_on_other} calls on {_OTHER[streak.kind]} connections were ok. "
                f"The first error was: {without_page(str(streak.first.detail))}"
            )
        for (kind, trouble), count in self._worse.most_common():
            reverse = self._worse[_OTHER[kind], trouble]
            if binomial_tail_bound(count, count + reverse, 0.5) < _SIGNIFICANCE:
                return (
                    f"Of {self._pairs} pairs of consecutive calls, only the call on the {kind} connection {trouble} "
                    f"in {count}, and only the call on the {_OTHER[kind]} connection in {reverse}."
                )
        return None

    def _add_failure(self, call: Call, kind: str) -> None:
        streak = self._streak
        if streak and streak.kind == kind:
            streak.last = call
            streak.failures += 1
            streak.good_on_other += streak.good_since_last
            streak.good_since_last = 0
        else:
            self._end_streak()
            self._streak = _FailureStreak(kind, self._last_good.get(kind), call, call)

    def _end_streak(self) -> None:
        if self._streak and self._streak.is_an_outage:
            self._outages.append(self._streak)
        self._streak = None

    def _compare(self, new: Call, kept: Call) -> None:
        self._pairs += 1
        new_failed, kept_failed = new.outcome != "ok", kept.outcome != "ok"
        new_was_slow, kept_was_slow = new.t - new.due > self._slow_s, kept.t - kept.due > self._slow_s
        if new_failed != kept_failed:
            self._worse["new" if new_failed else "kept", "failed"] += 1
        elif not new_failed and new_was_slow != kept_was_slow:
            self._worse["new" if new_was_slow else "kept", "was slow"] += 1


def _join(earlier: Gap, later: Gap, streak: _FailureStreak) -> Gap:
    """Only a good call on the kind of connection that failed can bound the outage, or show that it ended."""
    joined = replace(earlier, calls=earlier.calls + later.calls, last_bad=later.last_bad)
    joined.end, joined.first_good_reply = later.end, later.first_good_reply
    if streak.good_before:
        joined.last_good_before = min(joined.last_good_before, streak.good_before.due)
    if streak.good_after and later.first_good_reply is not None:
        joined.first_good_reply = max(later.first_good_reply, streak.good_after.t)
    if streak.is_open:
        joined.end = joined.first_good_reply = None
    return joined
