"""The command `robustness`."""

from argparse import Namespace

from shaketable.launch.command import run_to_status
from shaketable.launch.options import source_of
from shaketable.launch.workers import Spread
from shaketable.methods.robustness.api import robustness_options, robustness_task
from shaketable.openapi.sources import SpecOptions, with_spec_options


def robustness(options: Namespace) -> int:
    source = with_spec_options(source_of(options.file, dict(options.settings))[0], SpecOptions.of(options))
    given = robustness_options(**vars(options))
    spread = Spread(options.jobs, options.cluster)
    return run_to_status(lambda: robustness_task(source, None, given, options.seed, spread), options)
