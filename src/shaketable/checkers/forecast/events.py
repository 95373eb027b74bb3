"""The events that carry availability models and their results. The rules in core/history/events.py hold here too."""

import msgspec

from shaketable.checkers.forecast.model import AvailabilityModel
from shaketable.core.history.events import Event


class Estimate(msgspec.Struct):
    """The solution of a model for the whole system or for one operation.

    `mttf_s` is the mean time until the first failure. `mean_up_s` is the long-run mean time between outages, and
    `mttr_s` is their mean length.
    """

    availability: float | None = None
    unavailability: float | None = None
    nines: float | None = None
    downtime_s_per_year: float | None = None
    mttf_s: float | None = None
    mean_up_s: float | None = None
    mttr_s: float | None = None
    interval_availability: float | None = None
    # A 95% interval, from the spread of the measurements.
    unavailability_low: float | None = None
    unavailability_high: float | None = None


class Value(msgspec.Struct):
    """The value of a parameter, in seconds, as a share or as a number.

    `saves_s_per_year` is the downtime that would be saved if the parameter were 10% better.
    """

    name: str
    kind: str
    value: float
    measurements: int | None
    saves_s_per_year: float


class Diagram(msgspec.Struct):
    """A drawing of a model. A box is a label and whether it is up. An arrow is the indices of two boxes and a label."""

    title: str
    boxes: list[tuple[str, bool | None]]
    arrows: list[tuple[int, int, str]]


class Forecast(msgspec.Struct):
    """Everything that solving a model gives. It is the key `forecast` of a summary."""

    model: str
    states: int
    interval_s: float
    system: Estimate
    operations: dict[str, Estimate] = {}
    parameters: list[Value] = []
    diagrams: list[Diagram] = []
    lost_data: bool = False  # The runs that it rests on lost writes, which availability does not count.


class Solved(Event, tag="solved"):
    """The command `availability` solved a model."""

    forecast: Forecast


class ModelNamed(Event, tag="model-named"):
    """The campaign names this model, so that its report can make a forecast."""

    model: AvailabilityModel
