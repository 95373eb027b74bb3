"""Measures the parameters of a model from the injections of campaigns."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from shaketable.checkers.forecast.model import HOUR_S, Parameter
from shaketable.checkers.outages.summary import Injection
from shaketable.core.errors import nearest
from shaketable.maths.small_samples import mean_interval

_TAIL = 0.025


class Unmeasured(Exception):
    """A parameter could not be given a usable value. The message says why."""


class Measured(NamedTuple):
    """A mean with its 95% interval. A time that was measured too seldom has none."""

    value: float
    low: float | None
    high: float | None
    times: int


def injections_for(name: str, parameter: Parameter, injections: Sequence[Injection]) -> list[Injection]:
    """The injections from which a parameter is measured. Raises Unmeasured if there are none."""
    effective = [each for each in injections if each.took_hold]
    faults = list(dict.fromkeys(each.name for each in effective))
    if not effective:
        raise Unmeasured(f"'{name}' is measured, but no fault took effect.")
    if parameter.fault not in faults and (parameter.fault or len(faults) > 1):
        cause = (
            f"No fault called '{parameter.fault}' took effect."
            if parameter.fault
            else f"'{name}' must name its `fault`."
        )
        raise Unmeasured(f"{cause} {nearest(parameter.fault or '', faults)}")
    return [each for each in effective if parameter.fault in (None, each.name)]


def measure(name: str, parameter: Parameter, injections: Sequence[Injection], operation: str | None) -> Measured:
    """Measure a parameter for one operation, or for all together if that is None. Raises Unmeasured."""
    own = injections_for(name, parameter, injections)
    if parameter.measured in ("fails", "detected"):
        flags = [
            each.heartbeat_detected_s is not None if parameter.measured == "detected" else not each.automatic
            for each in own
        ]
        return _share(sum(flags), len(flags))
    seen = [
        (each, each.downtime_s if operation is None else each.downtime_by_operation_s.get(operation)) for each in own
    ]
    if parameter.measured != "downtime":
        seen = [(each, downtime_s) for each, downtime_s in seen if each.automatic]
    if not seen or any(downtime_s is None for _, downtime_s in seen):
        why = "an outage had not ended, or no call met the fault" if seen else "no recovery was automatic"
        raise Unmeasured(f"'{name}' could not be measured: {why}.")
    times_s = []
    for each, downtime_s in ((each, downtime_s or 0.0) for each, downtime_s in seen):
        # The two parts add up to the downtime, even where a heartbeat is slower than the recovery.
        detect_s = min(downtime_s, each.heartbeat_detected_s or each.detected_s or 0)
        times_s.append({"detect": detect_s, "recover": downtime_s - detect_s}.get(parameter.measured or "", downtime_s))
    values = [time_s / HOUR_S for time_s in times_s]
    # Injections that all caused no downtime say nothing of how long an outage is when there is one.
    interval = mean_interval(values, 1 - 2 * _TAIL) if any(downtime_s for _, downtime_s in seen) else None
    low, high = interval or (None, None)
    return Measured(statistics.fmean(values), low, high, len(values))


def _share(hits: int, count: int) -> Measured:
    """A share with Jeffreys's interval, which has a width even when every trial went the same way."""
    from scipy import stats  # Imported late, because it is slow to load.

    low, high = (float(stats.beta.ppf(tail, hits + 0.5, count - hits + 0.5)) for tail in (_TAIL, 1 - _TAIL))
    return Measured(hits / count, min(low, hits / count), max(high, hits / count), count)
