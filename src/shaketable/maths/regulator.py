"""A controller that tunes itself, for any number of coupled inputs and readings.

It is an integral controller on logarithms, whose gain is the inverse of the slopes that it has learnt. Where not all
aims can be met it makes for the nearest point, by least squares.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from shaketable.maths.response import Frontier, Response, Vector

_FLOOR = 0.01  # Added to a reading, as a share of its scale, so that zero has a logarithm.
_STEPS_ACROSS = 8
_DAMPING = 0.003
_CEILING_SHARE = 0.75
_CEILING_WEIGHT = 10.0


@dataclass(frozen=True)
class Loop:
    """One reading to control. `scale` is a typical setpoint, and `noise` a first guess at its relative scatter."""

    input: int
    scale: float
    noise: float
    is_ceiling: bool = False


class Regulator:
    """Inputs are positive. `pace` is the share of an error to remove in one step: less where readings lag."""

    def __init__(self, ranges: Sequence[tuple[float, float]], loops: Sequence[Loop], pace: float) -> None:
        self._low, self._high = np.log(np.array(ranges, dtype=float)).T
        self._loops, self._pace, self._full_pace = loops, pace, pace
        self._responses = [
            Response(len(ranges), each.input, _first_slope(each), each.noise, lags=pace < 1) for each in loops
        ]
        self._frontiers = [Frontier(is_ceiling=each.is_ceiling) for each in loops]
        self._longest: Vector = np.maximum(math.log(4), (self._high - self._low) / _STEPS_ACROSS)
        self._trust = self._longest.copy()
        self._barrier = np.full(len(ranges), math.inf)
        self._wanted: Vector | None = None
        self._last: tuple[Vector, Vector, Vector] | None = None
        self._steps = self._since_crossing = 0
        if len(ranges) > 1:
            import_module("scipy.optimize")  # It is slow to load, and the first step must not be the one to pay.

    def next_inputs(self, used: Sequence[float], readings: Sequence[float], aims: Sequence[float]) -> list[float]:
        position, levels = np.log(np.array(used, dtype=float)), self._logs(readings)
        errors = self._logs(aims) - levels
        if self._last:
            self._learn(position - self._last[0], levels - self._last[1], errors, self._last[2])
        for loop, frontier, reading in zip(self._loops, self._frontiers, readings, strict=True):
            frontier.add(position[loop.input], reading)
        move = self._move(errors, *self._room(position, readings, aims))
        move = self._look_the_other_way(position, move)
        # Moves too small to change a whole number add up.
        stood = self._last is not None and self._wanted is not None and np.array_equal(position, self._last[0])
        origin = self._wanted if stood and self._wanted is not None else position
        self._wanted = np.clip(origin + move, self._low, self._high)
        self._last, self._steps = (position, levels, errors), self._steps + 1
        return list(map(float, np.exp(self._wanted)))

    def retreat(self, used: Sequence[float]) -> list[float]:
        """These inputs gave no reading, since they went past a hard limit. They are not tried again."""
        position = np.log(np.array(used, dtype=float))
        good = self._last[0] if self._last else position - 2 * self._longest
        self._barrier = np.where(position > good, position, self._barrier)
        self._wanted = np.clip((good + position) / 2, self._low, self._high)
        return list(map(float, np.exp(self._wanted)))

    def interrupt(self) -> None:
        """The next reading does not follow from the last, so nothing is to be learnt from their difference."""
        self._last = None

    def _logs(self, values: Sequence[float]) -> Vector:
        return np.log([max(value, 0) / loop.scale + _FLOOR for value, loop in zip(values, self._loops, strict=True)])

    def _learn(self, move: Vector, changes: Vector, errors: Vector, errors_before: Vector) -> None:
        self._since_crossing += 1
        if self._since_crossing > 2:
            self._trust = np.minimum(2 * self._trust, self._longest)
            self._pace = min(1.1 * self._pace, self._full_pace)
        for response, change, error, before in zip(self._responses, changes, errors, errors_before, strict=True):
            response.learn(move, float(change))
            own, clear = response.own, max(0.02, 3 * response.noise)
            if error * before < 0 and min(abs(error), abs(before)) > clear and move[own]:
                # The answer lies within the last move, however flat the reading looks from here.
                self._trust[own], self._since_crossing = max(0.6 * abs(move[own]), 0.01), 0
                self._pace = max(0.2, 0.6 * self._pace) if self._full_pace < 1 else 1

    def _room(self, position: Vector, readings: Sequence[float], aims: Sequence[float]) -> tuple[Vector, Vector]:
        down = np.maximum(self._low - position, -self._trust)
        up = np.minimum(np.minimum(self._high - position, self._trust), (self._barrier - position) / 2)
        for frontier, response, reading, aim in zip(self._frontiers, self._responses, readings, aims, strict=True):
            if response.direction >= 0:
                up[response.own] = min(up[response.own], frontier.reach(position[response.own], reading, aim))
        if self._steps < len(position) > 1:  # One input at a time at first, to tell their effects apart.
            alone = np.arange(len(position)) == self._steps
            down, up = down * alone, up * alone
        return np.minimum(down, 0), np.maximum(up, 0)

    def _move(self, errors: Vector, down: Vector, up: Vector) -> Vector:
        slopes = np.array([response.slopes for response in self._responses])
        is_ceiling = np.array([loop.is_ceiling for loop in self._loops])
        # An error that may be noise is taken slowly.
        noisy = np.abs(errors) < [3 * response.noise for response in self._responses]
        wanted = errors * np.where(noisy, min(self._pace, 0.4), self._pace)
        weights = np.where(is_ceiling & (errors < 0), _CEILING_WEIGHT, 1.0)
        move = _least_squares(slopes * weights[:, None], wanted * weights, down, up)
        rises = slopes @ move
        for index in np.flatnonzero(is_ceiling & (errors > 0) & (rises > _CEILING_SHARE * errors)):
            move *= min(1.0, _CEILING_SHARE * errors[index] / float(slopes[index] @ move))
        return move

    def _look_the_other_way(self, position: Vector, move: Vector) -> Vector:
        """Too high at the low end: perhaps more input means less use. One case shows it."""
        (loop, *others), unknown = self._loops, not self._responses[0].direction
        if self._steps == 0 and self._pace == 1 and unknown and not others and not loop.is_ceiling:
            return np.where((position <= self._low) & (move <= 0), math.log(2), move)
        return move


def _first_slope(loop: Loop) -> float:
    """Guessing too steep only costs a step."""
    return 3.0 if loop.is_ceiling else 1.5


def _least_squares(slopes: Vector, wanted: Vector, down: Vector, up: Vector) -> Vector:
    if len(down) == 1:
        best: Vector = np.clip((slopes.T @ wanted) / (slopes**2).sum(), down, up)
        return best
    from scipy.optimize import lsq_linear

    rows = np.vstack([slopes, _DAMPING * np.eye(len(down))])
    found = lsq_linear(rows, np.append(wanted, np.zeros(len(down))), (down, up + 1e-12), method="bvls").x
    return np.where(np.abs(found) < 1e-9, 0.0, found)
