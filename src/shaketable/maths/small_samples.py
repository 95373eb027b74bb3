"""Estimates and compares means from a handful of trials, whose spread is mostly unknown."""

import math
import statistics
from collections.abc import Sequence

# Two values cannot show their spread, and agree by chance too often.
FEWEST = 3
# The trials of one run share its conditions, and often agree more closely than a later run will. So the standard error
# of their mean is taken to be at least this share of it, however many there are.
_LEAST_ERROR = 0.05
# A recovery that waits for a timer takes one of a few times, so a few trials often agree by chance. A test of many such
# pairs would find winners, unless it takes the standard deviation of a trial to be at least this share of it.
_LEAST_SPREAD = 0.15


def mean_interval(values: Sequence[float], confidence: float) -> tuple[float, float] | None:
    """A confidence interval for the mean of values that cannot be negative, or None if there are too few."""
    from scipy.special import stdtrit  # Imported late, because it is slow to load.

    count, mean = len(values), statistics.fmean(values)
    if count < FEWEST:
        return None
    if not mean:
        return 0.0, 0.0
    error = max(statistics.stdev(values) / math.sqrt(count), _LEAST_ERROR * mean)
    margin = float(stdtrit(count - 1, (1 + confidence) / 2)) * error
    # Times have a long upper tail that few trials miss, so the upper end is worked out on the scale of logarithms.
    return max(0.0, mean - margin), mean * math.exp(margin / mean)


def is_smaller(one: Sequence[float], other: Sequence[float], resolution: float, significance: float) -> bool:
    """Whether the first values are smaller than the others by more than chance and `resolution` explain.

    This is Welch's two-sided test on logarithms. Each side needs FEWEST values, and `resolution` must be positive.
    """
    if min(len(one), len(other)) < FEWEST or statistics.median(other) - statistics.median(one) <= resolution:
        return False
    from scipy.special import stdtr  # Imported late, because it is slow to load.

    sides = [[math.log(value + resolution) for value in values] for values in (one, other)]
    errors = [max(max(statistics.variance(x), _LEAST_SPREAD**2) / len(x), _LEAST_ERROR**2) for x in sides]
    freedom = sum(errors) ** 2 / sum(error**2 / (len(side) - 1) for error, side in zip(errors, sides, strict=True))
    score = (statistics.fmean(sides[1]) - statistics.fmean(sides[0])) / math.sqrt(sum(errors))
    return 2 * float(stdtr(freedom, -score)) < significance


def chance_if_never_seen(trials: int, confidence: float) -> float:
    """The upper confidence bound on the probability of an event that happened in none of the trials."""
    return float(1 - (1 - confidence) ** (1 / trials))
