"""`run`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.api.conducting import Task, summary_of
from shaketable.api.options import PathLike
from shaketable.load.steered import with_steered_loads
from shaketable.methods.campaign.cycle import run_campaign
from shaketable.methods.campaign.plan import plan
from shaketable.readers.campaign import read_campaign
from shaketable.system.campaign import Campaign
from shaketable.system.errors import input_error
from shaketable.system.stress import StressOptions


def run(
    file: PathLike, *, seed: int | None = None, out: PathLike | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Run a fault campaign, and return its summary as in summary.json.

    Raises InputError if nothing was touched, and HealError if a fault could not be undone.
    A signal that arrives meanwhile is passed on after healing and reporting.
    """
    if not isinstance(file, str | os.PathLike):
        raise input_error(f"run() was given a {type(file).__name__}.", "Give it the path of a campaign.")
    return summary_of(campaign_task(Path(file), settings or {}), seed, out)


def campaign_task(file: Path, settings: Mapping[str, Any]) -> Task:
    campaign = _with_holds(read_campaign(file, settings))
    if not campaign.scenarios:
        remedy = "Add `workload:`, as in `workload: {NAME: {rate: 10/s}}`."
        if file.suffix.lower() == ".py":
            remedy = f"Write a campaign with `system: {file.name}`, `workload:` and `duration:`, and run that."
        raise input_error("It has no workload, so there is nothing to measure.", remedy, file=file, line=1)
    return Task("run", campaign, run_campaign, plan(campaign))


def _with_holds(campaign: Campaign) -> Campaign:
    """Faults come while each hold is at one level, under a workload."""
    steered = with_steered_loads(replace(campaign, stress=replace(campaign.stress, highest_load=None)))
    loaded = [{load.operation.name for load in scenario.loads} for scenario in steered.scenarios]
    meters = {
        name: each for name, each in campaign.system.meters.items() if not (each.of_a_case or each.kind == "output")
    }
    for hold in steered.stress.holds:
        if len(hold.stages) > 1 or hold.meter not in meters or any(hold.input.operation not in each for each in loaded):
            warning = f"`run` holds nothing, since the hold on '{hold.meter}' is not one level under the workload."
            return replace(campaign, stress=StressOptions(), warnings=(*campaign.warnings, warning))
    return replace(steered, system=replace(campaign.system, meters=meters))
