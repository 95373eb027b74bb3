"""The arguments of `walk` and `graph`."""

import argparse
from pathlib import Path

from shaketable.launch.arguments import (
    BIND_HELP,
    Commands,
    add_files,
    add_pairs,
    add_settings,
    add_spec_options,
    add_usual,
    add_workers,
)


def add_commands(commands: Commands) -> None:
    purpose = "try operations in many orders, and check them against a model"
    _walk(commands.add("walk", "shaketable.methods.walk.command:walk", purpose))
    _graph(commands.add("graph", "shaketable.methods.walk.command:graph", "draw the model's state graph"))


def _walk(walk: argparse.ArgumentParser) -> None:
    add_files(walk, takes_spec=True)
    stop = walk.add_argument_group("when to stop (whichever comes first)")
    stop.add_argument("--steps", type=int, metavar="N", help="after N steps (default: 1,000; 100,000 with a goal)")
    stop.add_argument("--duration", metavar="TIME", help="after this long, such as 10m")
    stop.add_argument("--coverage", metavar="SHARE", help="at this share of the model's transitions, such as 100%%")
    stop.add_argument("--until", metavar="STATE", help="at a state: its label, or the name of a function of the state")
    stop.add_argument("--max-findings", type=int, metavar="N", help="at N findings (default: 10; 1,000 for scripts)")
    how = walk.add_argument_group("how to walk")
    how.add_argument("--strategy", metavar="NAME", help="coverage (the default), random, or given (a scenario's order)")
    how.add_argument("--length", type=int, metavar="N", help="the most steps in one session")
    how.add_argument(
        "--no-refusals", action="store_const", const=False, dest="refusals", help="try only what is allowed"
    )
    how.add_argument("--timeout", metavar="TIME", help="the timeout of each call (default: its operation's)")
    how.add_argument("--offline", action="store_true", help="walk the model alone, and print the steps")
    how.add_argument("--interactive", action="store_true", help="choose the steps yourself")
    how.add_argument("--bind", metavar="PATH", help=BIND_HELP)
    how.add_argument("--generator", metavar="TEXT", help="replaces a GraphWalker model's own generator")
    how.add_argument("--settle", metavar="TIME", help="for a spec, how long a read may lag (default: 5s)")
    _weights(walk)
    add_spec_options(walk)
    add_workers(walk)
    add_usual(walk, runs=True)


def _graph(graph: argparse.ArgumentParser) -> None:
    add_files(graph)
    _weights(graph)
    add_settings(graph)
    graph.add_argument("--format", choices=["svg", "dot", "mermaid"], help="default: by the ending of --out, or svg")
    graph.add_argument("--out", type=Path, metavar="FILE", help="the picture's file (default: stdout)")
    graph.add_argument("--max-states", type=int, default=100, metavar="N", help="cut a larger model off (default: 100)")


def _weights(command: argparse.ArgumentParser) -> None:
    add_pairs(
        command, "--weight", "weights", "NAME=W", "how often to choose an operation; 0 avoids it; NAME may contain *"
    )
