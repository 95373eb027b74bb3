"""Makes a forecast from an availability model and the faults that a campaign measured."""

import math
from collections.abc import Sequence

import numpy as np

from shaketable.checkers.consistency.results import LOSSES
from shaketable.checkers.forecast.events import Diagram, Estimate, Forecast, Value
from shaketable.checkers.forecast.measures import Measured, Unmeasured, injections_for, measure
from shaketable.checkers.forecast.model import HOUR_S, YEAR_S, AvailabilityModel, Component, evaluate
from shaketable.checkers.forecast.structures import Chain, Structure
from shaketable.checkers.outages.summary import Injection, ScenarioSummary
from shaketable.core.units import plural, show_duration
from shaketable.maths.markov.chains import rates_of
from shaketable.maths.small_samples import FEWEST
from shaketable.reporting.diagnostics import Diagnostics

USUAL_INTERVAL_S = 30 * 86400.0
MOST_DRAWN = 30
_INSTANT_H = 1e-15
_BETTER = 0.9
# Ranking the parameters is skipped if their number times the number of states is more than this.
_MOST_WEIGHED = 20_000
_Values = dict[str, float]


def forecast(
    model: AvailabilityModel,
    scenarios: Sequence[ScenarioSummary],
    diagnostics: Diagnostics,
    interval_s: float = USUAL_INTERVAL_S,
) -> Forecast:
    """Solve the model for the whole system and for each operation.

    Raises Unmeasured if the injections do not give a parameter, and NotConverged if the solver finds no answer.
    """
    injections = [injection for scenario in scenarios for injection in scenario.faults]
    solver = _Solver(model, injections, interval_s)
    system, measured = solver.estimate(model.top, None)
    found = Forecast(model.name, sum(len(part.states) for part in model.parts.values()), interval_s, system)
    observed = dict.fromkeys(name for each in injections for name in each.downtime_by_operation_s) if measured else {}
    for name, top in (model.operations or dict.fromkeys(observed, model.top)).items():
        try:
            found.operations[name] = solver.estimate(top, name if name in observed else None)[0]
        except Unmeasured as why:
            diagnostics.add("note", "unmeasured", f"There is no forecast for '{name}'. {why}")
    values = solver.values(measured)
    if len(values) * found.states <= _MOST_WEIGHED:
        found.parameters = sorted(
            (solver.worth(name, values, measured.get(name)) for name in values), key=lambda x: -x.saves_s_per_year
        )
    found.lost_data = any(map(_lost_data, scenarios))
    found.diagrams = _diagrams(model, values)
    _caution(model, injections, measured, diagnostics)
    return found


def _lost_data(scenario: ScenarioSummary) -> bool:
    is_in_read_back = any(cycle.totals.get("lost") for cycle in scenario.durability)
    return is_in_read_back or any(finding.kind in LOSSES for finding in scenario.findings)


def chain_of(part: Component, values: _Values) -> Chain:
    """Build a component's Markov chain. Raises ArithmeticError for a rate that is negative or not finite."""
    indices = {state: index for index, state in enumerate(part.states)}
    rates = np.array([evaluate(rate, values) for _, _, rate in part.moves], dtype=float)
    if not (np.isfinite(rates) & (rates >= 0)).all():
        raise ArithmeticError("a rate is negative or infinite")
    sources, targets = (np.array([indices[move[end]] for move in part.moves], dtype=np.int32) for end in (0, 1))
    return Chain(rates_of(len(indices), sources, targets, rates), 0, np.isin(part.states, part.up))


class _Solver:
    """Solves one model with different values of its parameters."""

    def __init__(self, model: AvailabilityModel, injections: Sequence[Injection], interval_s: float) -> None:
        self._model, self._injections, self._interval_s = model, injections, interval_s

    def values(self, measured: dict[str, Measured]) -> _Values:
        return {
            name: measured[name].value if each.value is None else each.value
            for name, each in self._model.parameters.items()
        }

    def _structure(self, top: str, values: _Values) -> Structure:
        model = self._model
        values = {
            name: max(x, _INSTANT_H) if model.parameters[name].kind == "time" else x for name, x in values.items()
        }
        try:
            return Structure(top, model.groups, {name: chain_of(part, values) for name, part in model.parts.items()})
        except ArithmeticError as error:
            raise Unmeasured(f"With these values the model has no meaning: {error}.") from None

    def estimate(self, top: str, operation: str | None) -> tuple[Estimate, dict[str, Measured]]:
        """Solve the part or group `top`, with the parameters as measured for one operation, or for all if None."""
        wanted = {name: each for name, each in self._model.parameters.items() if each.value is None}
        measured = {name: measure(name, each, self._injections, operation) for name, each in wanted.items()}
        values = self.values(measured)
        found = self._structure(top, values).estimate(self._interval_s)
        if measured and all(each.low is not None for each in measured.values()):
            # Each parameter goes to the ends of its own interval, and the effects add as independent errors do.
            middle = found.unavailability or 0
            try:
                ends = [
                    [self._structure(top, values | {name: end or 0}).unavailability - middle for end in (x.low, x.high)]
                    for name, x in measured.items()
                ]
            except Unmeasured:  # The model has no meaning at an end of a wide interval, so that rules nothing out.
                ends = [[-1, 1]]
            found.unavailability_low = max(0.0, middle - math.hypot(*(min(0, *pair) for pair in ends)))
            found.unavailability_high = min(1.0, middle + math.hypot(*(max(0, *pair) for pair in ends)))
        return found, measured

    def worth(self, name: str, values: _Values, measured: Measured | None) -> Value:
        """Work out how much downtime a year would be saved if this parameter were 10% better."""
        kind, value, top = self._model.parameters[name].kind, values[name], self._model.top
        now, saved = self._structure(top, values).unavailability, 0.0
        for other in (value * _BETTER, 1 - (1 - value) * _BETTER if kind == "share" else value / _BETTER):
            try:
                saved = max(saved, now - self._structure(top, values | {name: other}).unavailability)
            except Unmeasured:
                continue
        return Value(
            name,
            kind,
            value * HOUR_S if kind == "time" else value,
            measured.times if measured else None,
            saved * YEAR_S,
        )


def _caution(
    model: AvailabilityModel, injections: Sequence[Injection], measured: dict[str, Measured], diagnostics: Diagnostics
) -> None:
    """Add notes about measurements that are weak evidence."""
    for name, each in measured.items():
        if each.low is None and each.times < FEWEST:
            diagnostics.add(
                "note",
                "one-measurement" if each.times == 1 else "few-measurements",
                f"'{name}' was measured from only {plural(each.times, 'injection')}, so the forecast has no interval. "
                f"That needs at least {FEWEST}: raise --cycles.",
            )
        elif each.low is None:
            message = f"No injection that '{name}' measures caused any downtime, so the forecast has no interval."
            diagnostics.add("note", "few-measurements", message)
        own = injections_for(name, model.parameters[name], injections)
        helped = sum(not injection.automatic for injection in own)
        if model.parameters[name].measured == "downtime" and helped:
            message = f"Shaketable itself ended {plural(helped, 'outage')} that '{name}' measures, at a fixed time."
            diagnostics.add("note", "not-automatic", message)


def chain_diagram(title: str, names: Sequence[str], chain: Chain, unit_s: float = HOUR_S) -> Diagram:
    moves = chain.rates.tocoo()
    arrows = [
        (int(source), int(target), "at once" if unit_s / rate < 1e-7 else f"1 / {show_duration(unit_s / rate)}")
        for source, target, rate in zip(moves.row, moves.col, moves.data, strict=True)
    ]
    return Diagram(title, [(name, bool(up)) for name, up in zip(names, chain.up, strict=True)], arrows)


def _diagrams(model: AvailabilityModel, values: _Values) -> list[Diagram]:
    values = {name: max(x, _INSTANT_H) if model.parameters[name].kind == "time" else x for name, x in values.items()}
    names, diagrams, drawn = [*model.groups, *model.parts], [], list[Component]()
    if model.groups and len(names) <= 2 * MOST_DRAWN:
        labels = [f"{name}\nneeds {each.needs} of {len(each.members)}" for name, each in model.groups.items()]
        arrows = [
            (names.index(name), names.index(member), "")
            for name, each in model.groups.items()
            for member in each.members
        ]
        diagrams.append(Diagram("What needs what", [(label, None) for label in (*labels, *model.parts)], arrows))
    for name, part in model.parts.items():
        if len(part.states) <= MOST_DRAWN and part not in drawn and len(drawn) < 8:
            drawn.append(part)
            diagrams.append(chain_diagram(name, part.states, chain_of(part, values)))
    return diagrams
