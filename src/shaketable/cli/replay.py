"""The command `replay`, which repeats the findings of a run."""

from argparse import Namespace

from shaketable.launch.command import run_to_status
from shaketable.launch.replay import replay_task


def replay(options: Namespace) -> int:
    spec_options = {key: getattr(options, key) for key in ("url", "headers", "second_headers", "log")}
    settings = dict(options.settings)
    return run_to_status(
        lambda: replay_task(options.run, options.finding, options.times, options.file, settings, spec_options), options
    )
