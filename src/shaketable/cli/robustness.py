"""`robustness`."""

from argparse import Namespace

from shaketable.api.options import robustness_options, source_of
from shaketable.api.robustness import robustness_task
from shaketable.api.spreading import Spread
from shaketable.cli.running import run_to_status


def robustness(options: Namespace) -> int:
    source, given = source_of(options.file, dict(options.settings)), robustness_options(**vars(options))
    spread = Spread(options.jobs, options.cluster)
    return run_to_status(lambda: robustness_task(*source, given, options.seed, spread), options)
