"""Holds an operation's figures against `require:`."""

from collections.abc import Iterator

from shaketable.analysis.summary import Judgement, OperationSummary
from shaketable.system.campaign import Requirement
from shaketable.system.units import show_duration, show_share

_TITLES = {
    "availability": "availability",
    "requests": "share of good requests",
    "downtime": "downtime",
    "recovery": "time to recover",
    "p99": "99th percentile latency",
}
_FLOORS = ("availability", "requests")
_ROUNDING = 1e-12


def judge(found: OperationSummary, require: Requirement, *, planned_s: float, complete: bool) -> list[Judgement]:
    """In a run that was cut short, a requirement can fail only if the rest could not have saved it."""
    return list(_judgements(found, require, max(planned_s, found.observed_s), complete))


def _judgements(found: OperationSummary, require: Requirement, planned_s: float, complete: bool) -> Iterator[Judgement]:
    if require.availability is not None:
        at_best = 1 - (found.downtime_s or 0) / planned_s
        broken = at_best < require.availability - _ROUNDING
        yield Judgement("availability", require.availability, found.availability, _met(broken, complete))
    if require.requests is not None:
        broken = complete and (found.request_availability or 0) < require.requests - _ROUNDING
        yield Judgement("requests", require.requests, found.request_availability, _met(broken, complete))
    if require.downtime_s is not None:
        broken = (found.downtime_s or 0) > require.downtime_s
        yield Judgement("downtime", require.downtime_s, found.downtime_s, _met(broken, complete))
    if require.recovery_s is not None and found.faults:
        at_least_s = max((i.recovery_s for i in found.faults.values() if i.recovery_s is not None), default=None)
        broken = (at_least_s or 0) > require.recovery_s
        yield Judgement(
            "recovery",
            require.recovery_s,
            at_least_s,
            _met(broken, complete and found.recovery_s is not None),
        )
    if require.p99_s is not None:
        broken = complete and (found.latency_s.p99 or 0) > require.p99_s
        yield Judgement("p99", require.p99_s, found.latency_s.p99, _met(broken, complete))


def _met(broken: bool, settled: bool) -> bool | None:
    return False if broken else True if settled else None


def title(judgement: Judgement) -> str:
    return _TITLES[judgement.name]


def limit_in_words(judgement: Judgement) -> str:
    if judgement.name in _FLOORS:
        return f"at least {show_share(judgement.limit)}"
    return f"at most {show_duration(judgement.limit)}"


def measured_in_words(judgement: Judgement) -> str:
    if judgement.measured is None:
        return "not measured"
    show = show_share if judgement.name in _FLOORS else show_duration
    if judgement.met is False and show(judgement.measured) == show(judgement.limit):
        return f"{judgement.measured * 100:.8g}%" if judgement.name in _FLOORS else f"{judgement.measured:.6g} s"
    return show(judgement.measured)


def shortfall(judgement: Judgement) -> str:
    return f"{measured_in_words(judgement)}, and must be {limit_in_words(judgement)}"
