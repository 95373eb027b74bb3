"""The test frames of a campaign, as the table that `plan` prints."""

from argparse import Namespace

import msgspec

from shaketable.core.options import overlaid
from shaketable.core.units import plural
from shaketable.launch.method import PlanTable
from shaketable.launch.options import source_of
from shaketable.methods.robustness.api import robustness_options
from shaketable.methods.robustness.events import Factors
from shaketable.methods.robustness.options import RobustnessOptions
from shaketable.methods.robustness.plan import make_plan
from shaketable.methods.robustness.specs import case_table, limits_of
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import SpecOptions, read_with_spec, refuse_without_spec, with_spec_options


def _sessions(frame: Factors) -> str:
    if frame.rival:
        return f"race with {frame.rival}"
    return f"race of {frame.sessions}" if frame.race else str(frame.sessions)


def frame_table(options: Namespace) -> PlanTable:
    source = with_spec_options(source_of(options.file, dict(options.settings))[0], SpecOptions.of(options))
    campaign, given = read_with_spec(source), robustness_options(**vars(options))
    if spec := ApiOptions.of(campaign):
        return case_table(spec, limits_of(given, campaign))
    refuse_without_spec({"requests": given.requests})
    made = make_plan(
        campaign.system,
        overlaid(given, RobustnessOptions.of(campaign)),
        (campaign.seed or 0) if options.seed is None else options.seed,
    )
    more = [factor for factor, levels in (("fault", made.levels.faults), ("stress", made.levels.stress)) if levels]
    rows = [
        (
            name,
            "; ".join(f"{key}: {label}" for key, label in each.inputs.items()) or "valid",
            each.state or made.levels.home(campaign.system.operations[name]).name,
            each.failing or "-",
            each.admin or "none",
            each.user or "none",
            _sessions(each),
            *(getattr(each, factor) or "none" for factor in more),
        )
        for name, frames in made.frames.items()
        for each in frames
    ]
    operations = made.operations
    totals = {
        key: sum(getattr(each, key) for each in operations.values()) for key in ("space", "constrained", "frames")
    }
    summary = {
        "mode": made.mode,
        "states": made.states,
        **totals,
        "gave_up": made.gave_up,
        "operations": msgspec.to_builtins(operations),
    }
    messages = [
        *(f"warning: {each}" for each in made.warnings),
        *(f"To fit the budget it gave up {what}." for what in made.gave_up),
        f"{plural(len(rows), 'frame')}, from a space of {totals['space']:,}.",
    ]
    return PlanTable(
        ("operation", "inputs", "state", "failing", "admin", "user", "sessions", *more), rows, summary, messages
    )
