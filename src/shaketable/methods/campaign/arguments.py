"""The arguments of `run` and `watch`."""

import argparse
from pathlib import Path

from shaketable.launch.arguments import (
    Commands,
    add_baseline,
    add_settings,
    add_usual,
    add_workers,
)


def add_commands(commands: Commands) -> None:
    _run(
        commands.add(
            "run", "shaketable.methods.campaign.command:run", "inject faults under load, and measure the downtime"
        )
    )
    _watch(
        commands.add(
            "watch", "shaketable.methods.campaign.watch:watch", "run a campaign again and again, and keep the trend"
        )
    )


def _run(run: argparse.ArgumentParser) -> None:
    run.add_argument("file", type=Path, metavar="FILE", help="a campaign; or, inside its lab, a ready system")
    run.add_argument(
        "--scenario",
        action="append",
        default=[],
        dest="scenarios",
        metavar="NAME",
        help="run only this scenario; may be repeated",
    )
    _rounds(run)
    run.add_argument("--resume", type=Path, metavar="RUN", help="run only the cycles that RUN did not finish")
    run.add_argument("--label", metavar="TEXT", help="shown in the trend, such as the system's version")
    purpose = "serve live Prometheus metrics (on 127.0.0.1 by default)"
    run.add_argument("--listen", metavar="[ADDRESS:]PORT", help=purpose)
    add_workers(run)
    add_usual(run, runs=True)


def _watch(watch: argparse.ArgumentParser) -> None:
    watch.add_argument("file", type=Path, metavar="FILE", help="a campaign")
    watch.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder of the series; an existing series is continued",
    )
    watch.add_argument("--every", metavar="TIME", help="the time from the start of one round to the next")
    watch.add_argument("--cron", metavar="SCHEDULE", help="when to run, such as '0 3 * * *', in local time")
    watch.add_argument("--on-change", metavar="COMMAND", help="run only when this shell command prints a new version")
    watch.add_argument("--rounds", type=int, metavar="N", help="stop when the series has this many (default: never)")
    watch.add_argument("--listen", metavar="[ADDRESS:]PORT", help="serve Prometheus metrics (on 127.0.0.1 by default)")
    _rounds(watch)
    add_workers(watch)
    watch.add_argument("--seed", type=int, metavar="N", help="the seed of every round (default: a new one for each)")
    add_settings(watch)


def _rounds(command: argparse.ArgumentParser) -> None:
    command.add_argument("--cycles", type=int, metavar="N", help="cycles of each scenario (default: the campaign's)")
    add_baseline(command)
