"""Decides what a stress test will do with a campaign, and refuses one that gives it nothing to do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shaketable.control.options import USUAL_DURATION_S, Input, StressOptions
from shaketable.core.description.campaign import Campaign, Count, Load, Rate, Scenario
from shaketable.core.description.meters import MeterSpec
from shaketable.core.description.operations import Operation
from shaketable.core.errors import input_error, nearest
from shaketable.core.quantities import show_quantity
from shaketable.core.units import show_duration
from shaketable.meters.process import leak_meters
from shaketable.openapi.options import KEY, ApiOptions


@dataclass(frozen=True)
class StressPlan:
    """How a stress test drives the system.

    If there is a `case`, that operation is called once for each reading. Otherwise the `loads` run continuously.
    """

    inputs: list[Input]
    case: Operation | None = None
    screens: bool = False
    loads: tuple[Load, ...] = ()


def make_plan(campaign: Campaign, scenario_name: str | None, *, screens: bool) -> tuple[Campaign, StressPlan]:
    """Return the plan, and the campaign cut down to it: no faults, and at most the one scenario that runs steadily."""
    options, scenario = StressOptions.of(campaign), _scenario(campaign, scenario_name)
    loads = scenario.loads if scenario else ()
    screens = screens or bool(options.screen and not options.holds and not options.has_trials)
    if screens and not options.screen:
        raise input_error("There is nothing to screen.", "Give --input and --target, or `stress: {screen: ...}`.")
    inputs = list(options.screen.inputs) if screens and options.screen else options.inputs
    by_case = screens or any(each.operation not in {load.operation.name for load in loads} for each in inputs)
    meters = _meters(campaign, by_case, inputs)
    campaign = replace(campaign, system=replace(campaign.system, meters=meters), scenarios=())
    if by_case:
        names = {each.operation for each in inputs}
        if len(names) > 1 or (options.has_trials and not screens):
            cause = f"No workload calls {' and '.join(sorted(map(repr, names)))}, so it runs case by case, alone."
            raise input_error(cause, "Give each a `workload`, or keep to one operation.")
        case = campaign.system.operations[names.pop()]
        if case.call_spec.action.protocol == KEY:
            cause = f"'{case.name}' is an operation of a spec, which cannot run case by case."
            raise input_error(cause, f"Steer its rate, as in --input {case.name}.rate=1/s..100/s.")
        return campaign, StressPlan(inputs, case, screens)
    if scenario is None:
        remedy = "Give --input and --target, or add `workload:` to look for leaks under it."
        raise input_error("There is nothing to hold, and no workload.", remedy)
    if options.holds or not options.has_trials:
        # The calls of a spec are judged, and read back, even if no meter is.
        if not options.holds and not any(meter.leak for meter in meters.values()) and not ApiOptions.of(campaign):
            raise input_error(
                "There is nothing to hold, and no meter that could leak.", "Describe a service, or add `leak: true`."
            )
        duration_s = options.duration_s or _schedule_s(campaign) or scenario.duration_s or USUAL_DURATION_S
        campaign = replace(campaign, scenarios=(replace(scenario, faults=(), cycles=1, duration_s=duration_s),))
    if options.overload and not options.highest_load and not any(isinstance(x.schedule, Rate | Count) for x in loads):
        raise input_error("No load has a rate to multiply for the overload.", "Give one a `rate`.")
    searched = [options.highest_load.input] if options.highest_load else []
    return campaign, StressPlan(
        [*(each for each in inputs if each.name not in [x.name for x in searched]), *searched],
        loads=tuple(_at_its_rate(load, scenario) for load in loads),
    )


def _scenario(campaign: Campaign, name: str | None) -> Scenario | None:
    known = {scenario.name: scenario for scenario in campaign.scenarios}
    if name is not None and name not in known:
        raise input_error(f"There is no scenario '{name}'.", nearest(name, known))
    return known[name] if name else next(iter(known.values()), None)


def _schedule_s(campaign: Campaign) -> float | None:
    """Return the length of the longest schedule of setpoints in which every stage has a length."""
    timed = [hold.stages for hold in StressOptions.of(campaign).holds if all(stage.lasts_s for stage in hold.stages)]
    return max((sum(stage.lasts_s or 0 for stage in stages) for stages in timed), default=None)


def _at_its_rate(load: Load, scenario: Scenario) -> Load:
    """Replace a count of calls by the rate that it amounts to, since a trial is shorter than the scenario."""
    schedule = load.schedule
    if isinstance(schedule, Count):
        return replace(load, schedule=Rate(schedule.count / scenario.duration_s, schedule.arrivals))
    return load


def _meters(campaign: Campaign, by_case: bool, inputs: list[Input]) -> dict[str, MeterSpec]:
    """Return the campaign's meters that this test can read. If there are none, watch each service for leaks."""
    driven = {each.operation for each in inputs}
    meters = {
        name: meter
        for name, meter in campaign.system.meters.items()
        if not meter.needs_cases or (by_case and meter.operation in driven)
    }
    screen = StressOptions.of(campaign).screen
    screened = screen.meters if screen and by_case else ()
    for name in [*(hold.meter for hold in StressOptions.of(campaign).holds if hold.input in inputs), *screened]:
        if name not in meters:
            cause = (
                f"'{name}' reads single test cases of '{campaign.system.meters[name].operation}', and there are none."
            )
            raise input_error(cause, "Steer a parameter of that operation, and leave it out of the workload.")
    return meters or {meter.name: meter for meter in leak_meters(campaign.services)}


def stress_in_words(campaign: Campaign) -> Iterator[str]:
    """Describe each part of the campaign's stress test in a line."""
    options, meters = StressOptions.of(campaign), campaign.system.meters
    for hold in options.holds:
        unit = meters[hold.meter].unit
        levels = [show_quantity(each.level.value, "share" if each.level.of_capacity else unit) for each in hold.stages]
        yield f"hold {hold.meter} at {', then '.join(levels)}, by {hold.input}"
    if options.screen:
        yield f"screen {', '.join(each.name for each in options.screen.inputs)}"
    if options.highest_load:
        yield f"find the highest load, by {options.highest_load.input}"
    if options.overload:
        yield f"overload {options.overload.factor:g} times, for {show_duration(options.overload.lasts_s)}"
    yield from (f"{each.name}, for {show_duration(each.lasts_s)}" for each in options.denials)
