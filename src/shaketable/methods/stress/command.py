"""The command `stress`."""

from argparse import Namespace

from shaketable.core.errors import input_error
from shaketable.launch.command import run_to_status
from shaketable.methods.stress.api import given_options, stress_task
from shaketable.openapi.sources import SpecOptions


def stress(options: Namespace) -> int:
    for flag in ("input", "target", "limit"):
        names = [name for name, _ in getattr(options, flag)]
        for name in names:
            if names.count(name) > 1:
                raise input_error(f"--{flag} {name} is given twice.", "Keep one.")
    given = given_options(
        **{
            key: getattr(options, key)
            for key in ("ceiling", "screen", "gains", "tolerance", "cases", "duration", "every")
        },
        spec=SpecOptions.of(options),
        rate=options.rate,
        requests=options.requests,
        inputs=dict(options.input),
        targets=dict(options.target),
        limits=dict(options.limit),
        # --start VALUE has no name, so its text arrives where the name would be.
        start={name if value else "": value or name for name, value in options.start},
    )
    settings = dict(options.settings)
    return run_to_status(
        lambda: stress_task(options.file, options.words, given, options.scenario, options.timeout, settings), options
    )
