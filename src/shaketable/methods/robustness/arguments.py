"""The arguments of `robustness`, some of which `plan` shares."""

import argparse

from shaketable.launch.arguments import (
    SPEC_HELP,
    SYSTEM_HELP,
    Commands,
    add_spec_options,
    add_usual,
    add_workers,
)


def add_commands(commands: Commands) -> None:
    purpose = "try bad input in every phase and under concurrency"
    robustness = commands.add("robustness", "shaketable.methods.robustness.command:robustness", purpose)
    robustness.add_argument("file", metavar="FILE", help=f"{SPEC_HELP}; or {SYSTEM_HELP}")
    add_frame_options(robustness)
    robustness.add_argument(
        "--attempts", type=int, metavar="N", help="how often to try each race (default: up to 20, within 1s)"
    )
    robustness.add_argument(
        "--settle", metavar="TIME", help="how long to wait for late effects (default: 10ms; 5s for a spec)"
    )
    robustness.add_argument("--duration", metavar="TIME", help="stop the tests of a spec after this long, such as 10m")
    add_spec_options(robustness)
    add_workers(robustness)
    add_usual(robustness, runs=True)


def add_frame_options(command: argparse.ArgumentParser) -> None:
    """Add the options that decide which test frames there are."""
    command.add_argument(
        "--mode",
        choices=["input", "concurrency", "state"],
        help="what to vary; each mode includes those before it (default: state)",
    )
    command.add_argument(
        "--budget", type=int, metavar="N", help="the most frames to run; met by constraints, or else by sampling"
    )
    command.add_argument(
        "--strength", metavar="T", help="the strength of the covering array: 1 to 6, or all (default: 2)"
    )
    command.add_argument(
        "--only", action="append", metavar="NAME", help="test this operation; may contain *, and may be repeated"
    )
    command.add_argument(
        "--concurrency", type=int, metavar="N", help="the number of sessions at the high level (default: 6)"
    )
