"""Finds the times at which two hosts certainly led at once.

A probe that says yes shows only that its host led at some instant while the probe was under way. A host is taken to
lead between two such probes if they follow each other closely. An overlap is certain if another host's whole probe
lies inside that time.
"""

import itertools
import statistics
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from shaketable.checkers.consistency.calls import ClientCall
from shaketable.checkers.consistency.events import LeaderProbed, LeaderWatchStarted
from shaketable.checkers.consistency.judging import add_anomalies
from shaketable.checkers.consistency.results import Anomaly
from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.core.history.events import CycleStarted, Event
from shaketable.core.units import plural, show_duration

# Probes that are further apart than this, and than usual, leave time for the lead to go and come back unseen.
_CLOSE_S = 1.0
_NOTABLE_SILENCE_S = 1.0
_MOST_CHANGES = 100

# The probes of one host that all said yes, each closely after the one before.
_Reign = list[LeaderProbed]


@dataclass
class LeaderWatch:
    """The probes of one cycle, by host and in order. Their times count from the start of the cycle."""

    started: LeaderWatchStarted
    probes: dict[str, list[LeaderProbed]] = field(default_factory=dict)
    scenario: str | None = None
    cycle: int | None = None
    cycle_start: float = 0.0


def recorded_watches(history: Iterable[Event]) -> list[LeaderWatch]:
    watches: list[LeaderWatch] = []
    for event in history:
        if isinstance(event, LeaderWatchStarted):
            watches.append(LeaderWatch(event, {host: [] for host in event.hosts}))
        elif isinstance(event, LeaderProbed) and watches:
            watches[-1].probes.setdefault(event.host, []).append(event)
        elif isinstance(event, CycleStarted) and watches:
            watches[-1].scenario, watches[-1].cycle, watches[-1].cycle_start = event.scenario, event.cycle, event.t
    for watch in watches:
        for probe in itertools.chain.from_iterable(watch.probes.values()):
            probe.sent, probe.t = probe.sent - watch.cycle_start, probe.t - watch.cycle_start
    return [watch for watch in watches if watch.scenario is not None]


def judge_leaders(watch: LeaderWatch) -> ConsistencySummary:
    started, probes = watch.started, [probe for own in watch.probes.values() for probe in own]
    answered = [probe for probe in probes if probe.leads is not None]
    usual_s = statistics.median(probe.t - probe.sent for probe in answered) if answered else 0.0
    close_s = max(_CLOSE_S, 2 * started.every_s + 4 * usual_s)
    reigns = [reign for own in watch.probes.values() for reign in _reigns(own, close_s)]
    summary = ConsistencySummary(
        model="one_leader",
        claim="one leader at a time",
        scenario=watch.scenario,
        cycle=watch.cycle,
        outcomes={"ok": len(answered), "fail": 0, "info": len(probes) - len(answered)},
        checked=f"The hosts of '{started.service}' answered {plural(len(answered), 'probe')}, "
        f"which were sent {show_duration(max(started.every_s, usual_s))} apart.",
    )
    summary.leader_changes = _changes(reigns)[:_MOST_CHANGES]
    overlaps = sorted(_overlaps(reigns), key=lambda overlap: -overlap[0])
    breaches = [anomaly for length_s, anomaly in overlaps if length_s > started.allow_s or not started.allow_s]
    add_anomalies(summary, breaches)
    if overlaps and not breaches:
        summary.notes.append(f"{overlaps[0][1].message} `allow` permits {show_duration(started.allow_s)}.")
    if not any(len(reign) > 1 for reign in reigns):
        summary.doubts.append(f"No host of '{started.service}' said twice in a row that it leads. Check its `leader`.")
    for host, own in watch.probes.items():
        _account_for_silence(summary, host, own)
    return summary


def _reigns(probes: Sequence[LeaderProbed], close_s: float) -> list[_Reign]:
    reigns: list[_Reign] = []
    before = None
    for probe in probes:
        if probe.leads and before and before.leads and probe.t - before.sent <= close_s:
            reigns[-1].append(probe)
        elif probe.leads:
            reigns.append([probe])
        before = probe
    return reigns


def _changes(reigns: list[_Reign]) -> list[tuple[float, str]]:
    """The time and the host of each reign that follows one of another host."""
    firsts = sorted((reign[0] for reign in reigns), key=lambda probe: probe.t)
    return [
        (round(after.t, 6), after.host) for before, after in itertools.pairwise(firsts) if before.host != after.host
    ]


def _overlaps(reigns: list[_Reign]) -> Iterator[tuple[float, Anomaly]]:
    """Each certain overlap of two reigns, with the least time that it lasted."""
    reigns = sorted(reigns, key=lambda reign: reign[0].sent)
    for index, first in enumerate(reigns):
        for second in itertools.islice(reigns, index + 1, None):
            if second[0].sent >= first[-1].t:
                break
            proof = _probe_inside(first, second) or _probe_inside(second, first)
            if proof:
                start = max(first[0].t, second[0].t)
                length_s = max(0.0, min(first[-1].sent, second[-1].sent) - start)
                how_long = f", for at least {show_duration(length_s)}" if length_s else ""
                message = f"{first[0].host} and {second[0].host} both said that they were the leader{how_long}."
                calls = [ClientCall(each.host, "leader", "ok", each.sent, each.t, output="yes") for each in proof]
                yield (
                    length_s,
                    Anomaly("two-leaders", message, tuple(calls), proof[1].t, span=(start, start + length_s)),
                )


def _probe_inside(outer: _Reign, inner: _Reign) -> tuple[LeaderProbed, LeaderProbed, LeaderProbed] | None:
    """A probe of `inner` between the two probes of `outer` that enclose it most closely, if there is one."""
    for probe in inner:
        if outer[0].t < probe.sent and probe.t < outer[-1].sent:
            before = bisect_right(outer, probe.sent, key=lambda each: each.t) - 1
            after = bisect_right(outer, probe.t, key=lambda each: each.sent)
            return outer[before], probe, outer[after]
    return None


def _account_for_silence(summary: ConsistencySummary, host: str, probes: Sequence[LeaderProbed]) -> None:
    """A host that does not answer may lead all the same, and the probes cannot show it."""
    silent = [probe for probe in probes if probe.leads is None]
    if len(silent) == len(probes):
        why = f": {silent[0].detail}" if silent else "."
        summary.doubts.append(f"{host} never answered the `leader` probe{why}")
        return
    silent_s = sum(after.sent - probe.sent for probe, after in itertools.pairwise(probes) if probe.leads is None)
    if silent_s > _NOTABLE_SILENCE_S:
        summary.notes.append(
            f"{host} gave no answer to the `leader` probe for {show_duration(silent_s)}, "
            f"so it is not known whether it led then: {silent[0].detail}"
        )
