"""What the options of robustness tests mean for an OpenAPI spec, and the table that `plan` prints for one."""

from collections import Counter
from fnmatch import fnmatchcase

from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import input_error, nearest
from shaketable.core.options import overlaid
from shaketable.core.units import plural
from shaketable.launch.method import PlanTable
from shaketable.methods.robustness.options import Constraints, RobustnessOptions
from shaketable.openapi.limits import ApiLimits
from shaketable.openapi.options import ApiOptions
from shaketable.openapi.sources import refuse_options


def limits_of(given: RobustnessOptions, campaign: Campaign) -> ApiLimits:
    """Raises InputError for an option that does not apply to a spec."""
    options, spec = overlaid(given, RobustnessOptions.of(campaign)), ApiOptions.of(campaign)
    assert spec
    refuse_options(
        {
            "--strength": options.strength is not None,
            "A constraint under `robustness:`": options.operations or options.common not in (None, Constraints()),
            "`faults` under `robustness:`": options.faults,
            "`hold` under `robustness:`": options.stress,
        }
    )
    for pattern in options.only or ():
        if not any(fnmatchcase(name, pattern) for name in spec.graph.tested):
            raise input_error(f"No tested operation is called '{pattern}'.", nearest(pattern, spec.graph.tested))
    return ApiLimits(
        requests=options.requests,
        duration_s=options.duration_s,
        cases=options.budget,
        mode=options.mode or "state",
        only=options.only or (),
        concurrency=options.concurrency,
        attempts=options.attempts,
        settle_s=options.settle_s,
    )


def case_table(spec: ApiOptions, limits: ApiLimits) -> PlanTable:
    from shaketable.openapi.testing.planning import planned_cases  # Late: it loads the tests of a spec.

    rows = planned_cases(spec.api, spec.graph, limits)
    counts = Counter(operation for operation, _, _ in rows)
    left_out = {**spec.api.unreadable, **spec.graph.left_out}
    summary = {
        "mode": limits.mode,
        "frames": len(rows),
        "operations": {name: {"frames": frames} for name, frames in counts.items()},
        "left_out": left_out,
    }
    messages = [f"{plural(len(rows), 'case')} of {plural(len(counts), 'operation')}."]
    if left_out:
        messages.append(f"It leaves out {plural(len(left_out), 'operation')}. `shaketable check` says why.")
    return PlanTable(("operation", "depends on", "case"), rows, summary, messages)
