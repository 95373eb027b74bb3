"""What a stress test does with the workload of an OpenAPI spec."""

from dataclasses import replace

from shaketable.control.options import StressOptions
from shaketable.core.description.campaign import Campaign, Load, Rate
from shaketable.core.errors import input_error
from shaketable.openapi.options import KEY, MIX, ApiOptions


def with_rate(campaign: Campaign, per_s: float) -> Campaign:
    """The campaign with this rate for the mix of the spec's operations."""
    if not any(load.operation.name == MIX for scenario in campaign.scenarios for load in scenario.loads):
        raise input_error(f"--rate is the rate of `{MIX}`, which no workload has.", "Leave it out.")

    def changed(load: Load) -> Load:
        return replace(load, schedule=Rate(per_s, "constant")) if load.operation.name == MIX else load

    scenarios = tuple(replace(each, loads=tuple(map(changed, each.loads))) for each in campaign.scenarios)
    return replace(campaign, scenarios=scenarios)


def forbidding_errors(campaign: Campaign, spec: ApiOptions) -> Campaign:
    """Under a steady load, nothing excuses a server error, unless `require` has a limit of its own on errors."""
    if StressOptions.of(campaign).holds or StressOptions.of(campaign).has_trials:
        return campaign
    names = tuple(
        load.operation.name
        for scenario in campaign.scenarios
        for load in scenario.loads
        if load.operation.call_spec.action.protocol == KEY
        and (load.require.requests, load.require.availability, load.require.downtime_s) == (None, None, None)
    )
    return replace(campaign, options={**campaign.options, KEY: replace(spec, must_not_fail=names)})


def within_requests(campaign: Campaign, requests: int) -> Campaign:
    """A planned campaign whose load ends after this many calls, unless a duration that the user gave ends it first."""
    options = StressOptions.of(campaign)
    loads = campaign.scenarios[0].loads if campaign.scenarios else ()
    rates = [load.schedule.per_s for load in loads if isinstance(load.schedule, Rate)]
    if options.holds or options.has_trials or not rates or len(rates) < len(loads):
        raise input_error("--requests can bound only a load at fixed rates.", "Give --duration in its place.")
    duration_s = requests / sum(rates)
    scenario = replace(campaign.scenarios[0], duration_s=min(duration_s, options.duration_s or duration_s))
    return replace(campaign, scenarios=(scenario,))
