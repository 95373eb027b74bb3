"""Gives each operation whose rate or concurrency is steered a load in every scenario."""

from dataclasses import replace

from shaketable.system.campaign import Campaign, Load, Rate, Requirement, Scenario, usual_in_flight
from shaketable.system.stress import USUAL_DURATION_S, Hold, Input


def with_steered_loads(campaign: Campaign) -> Campaign:
    options = campaign.stress
    steered = {each.operation: each for each in options.inputs if each.knob in ("rate", "concurrency")}
    searched = {each.input.operation: each.input for each in [options.highest_load] if each}
    if not steered and not searched:
        return campaign
    scenarios = campaign.scenarios or (Scenario("default", (), (), USUAL_DURATION_S, 1),)
    holds = tuple(_starting_at_its_rate(hold, scenarios[0]) for hold in options.holds)
    scenarios = tuple(_with_loads(campaign, each, searched | steered, set(steered)) for each in scenarios)
    return replace(campaign, scenarios=scenarios, stress=replace(options, holds=holds))


def _with_loads(campaign: Campaign, scenario: Scenario, inputs: dict[str, Input], steered: set[str]) -> Scenario:
    loads = {load.operation.name: load for load in scenario.loads}
    for name, each in inputs.items():
        operation, require = campaign.system.operations[name], campaign.requirements.get(name, Requirement())
        load = loads.get(name) or Load(operation, Rate(each.low, "constant"), usual_in_flight(operation), require)
        loads[name] = replace(load, steered=each.knob) if name in steered else load
    return replace(scenario, loads=tuple(loads.values()))


def _starting_at_its_rate(hold: Hold, scenario: Scenario) -> Hold:
    each = hold.input
    rates = [
        x.schedule.per_s for x in scenario.loads if x.operation.name == each.operation and isinstance(x.schedule, Rate)
    ]
    if each.knob == "rate" and each.start is None and rates and not hold.is_ceiling:
        return replace(hold, input=replace(each, start=each.nearest(rates[0])))
    return hold
