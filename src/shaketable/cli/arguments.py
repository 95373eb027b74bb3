"""The main parser, and the arguments of the commands that belong to no method."""

import argparse
import inspect
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from shaketable._version import __version__
from shaketable.cli.help import main_help
from shaketable.core.errors import InputError, input_error, nearest
from shaketable.core.kinds.method import Method
from shaketable.core.registry import all_kinds, name_in_use
from shaketable.launch.arguments import (
    BIND_HELP,
    SPEC_HELP,
    SYSTEM_HELP,
    TET_SCENARIO_HELP,
    Commands,
    add_baseline,
    add_files,
    add_settings,
    add_spec_options,
    add_usual,
)
from shaketable.launch.method import BuiltInMethod, PlanningMethod, built_in_methods
from shaketable.launch.terminal import say
from shaketable.targets import READY_SYSTEMS

# These never load a plug-in, so that a broken one cannot keep a fault in place.
_WITHOUT_PLUGINS = ("heal", "--version")


class _Parser(argparse.ArgumentParser):
    """Raises InputError with a cause and a remedy, where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        remedy = f"See `{self.prog} --help`."
        if wrong := re.fullmatch(r"argument -*(\S+): invalid choice: '(.*)' \(choose from (.*)\)", message):
            message = f"There is no {wrong[1].lower()} '{wrong[2]}'"
            remedy = nearest(wrong[2], re.findall(r"[\w-]+", wrong[3]))
        elif wrong := re.fullmatch(r"argument (\S+): invalid int value: (.*)", message):
            message, remedy = f"{wrong[1]}: {wrong[2]} is not a whole number", "Give one such as 10."
        elif missing := re.fullmatch(r"the following arguments are required: (.*)", message):
            message = f"`{self.prog}` needs {missing[1]}"
        raise input_error(f"{message.removeprefix('argument ')}.", remedy)

    def parse_known_args(self, *arguments: Any, **keywords: Any) -> Any:
        """argparse leaves a command's unknown words to the top parser, which does not know that command's options."""
        options, unknown = super().parse_known_args(*arguments, **keywords)
        if unknown:
            word = next((each.partition("=")[0] for each in unknown if each.startswith("-")), unknown[0])
            close = get_close_matches(word[:100], self._option_string_actions, n=1, cutoff=0.8)
            remedy = f"Did you mean {close[0]}?" if close else f"See `{self.prog} --help`."
            raise input_error(f"`{self.prog}` does not take '{word}'.", remedy)
        return options, unknown


class _MainParser(_Parser):
    """The parser of `shaketable` itself. argparse cannot list commands in groups, so its help is our own."""

    purposes: Mapping[str, str]

    def format_help(self) -> str:
        return main_help(self.purposes)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parse a command line, without the program's name. `--help` and `--version` print their text and exit."""
    top, commands = _parser_for(words)
    end = len(words)
    if "--" in words and words[0] in commands.taking_words:
        end = words.index("--")
    options = top.parse_args(words[:end])
    options.words = list(words[end + 1 :])
    return options


def parser() -> argparse.ArgumentParser:
    """The parser of every command, as `--help` shows them."""
    return _parser_for(["--help"])[0]


def _parser_for(words: Sequence[str]) -> tuple[argparse.ArgumentParser, Commands]:
    top, commands = _built_in_parser()
    if words and words[0] in _WITHOUT_PLUGINS:
        return top, commands
    try:
        _add_plugin_methods(commands)
    except InputError as error:
        if not {"--help", "-h"} & set(words[:2]):
            raise
        say(f"warning: {error}")
    return top, commands


def _built_in_parser() -> tuple[argparse.ArgumentParser, Commands]:
    # An abbreviation that works today would break when an option is added.
    top = _MainParser(prog="shaketable", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"shaketable {__version__}")
    parsers = top.add_subparsers(prog=top.prog, metavar="COMMAND", dest="command", required=True, parser_class=_Parser)
    commands = Commands(parsers.add_parser)
    top.purposes = commands.purposes
    _add_first_commands(commands)
    for method in built_in_methods():
        method.add_commands(commands)
        if isinstance(method, PlanningMethod):
            _add_plan(commands, method)
    _add_commands_on_runs(commands)
    _add_tools(commands)
    return top, commands


def _add_plugin_methods(commands: Commands) -> None:
    for name, method in all_kinds(Method).items():
        if isinstance(method, BuiltInMethod):
            continue
        if name in commands.purposes:
            raise name_in_use(method, "a command")
        summary = inspect.cleandoc(type(method).__doc__ or "").partition("\n")[0].rstrip(".") or f"run {name}"
        command = commands.add(name, "shaketable.launch.plugin_method:command", summary[0].lower() + summary[1:])
        command.add_argument("file", metavar="FILE", help=SYSTEM_HELP)
        add_usual(command, runs=True)


def _add_first_commands(commands: Commands) -> None:
    add_usual(
        commands.add("demo", "shaketable.cli.demo.command:demo", "try the bundled practice cloud; no root, no network"),
        runs=True,
        default_seed="1",
    )

    init = commands.add(
        "init", "shaketable.cli.init:init", "write a campaign: for a spec, a Compose file or a ready system"
    )
    init.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="where to write it (default: here)"
    )
    start = init.add_mutually_exclusive_group()
    start.add_argument("--system", metavar="NAME", help=f"for your own cluster of one of: {', '.join(READY_SYSTEMS)}")
    start.add_argument(
        "--from", dest="source", metavar="FILE", help=f"for a Compose file, or the service that has {SPEC_HELP}"
    )
    start.add_argument("--namespace", metavar="NAME", help="for the workloads of a Kubernetes namespace")
    add_spec_options(init, counts=False)

    check = commands.add(
        "check", "shaketable.cli.check:check", "validate a file and show what would be done; touches nothing"
    )
    add_files(check, takes_spec=True, scenario_help="check only this scenario of a campaign or of a TET scenario file")
    check.add_argument("--bind", metavar="PATH", help=BIND_HELP)
    check.add_argument("--offline", action="store_true", help="do not ask the hosts what they lack")
    add_spec_options(check)
    add_usual(check, runs=False)


def _add_plan(commands: Commands, method: PlanningMethod) -> None:
    plan = commands.add("plan", "shaketable.cli.plan:plan", "print the planned robustness tests, or a covering array")
    plan.add_argument(
        "file", metavar="FILE", help=f"{SPEC_HELP}; {SYSTEM_HELP}; or a PICT model or a TET scenario file"
    )
    method.add_plan_arguments(plan)
    plan.add_argument("--scenario", metavar="NAME", help=TET_SCENARIO_HELP)
    plan.add_argument(
        "--format", choices=["tsv", "csv"], help="csv keeps every value as text in a spreadsheet (default: tsv)"
    )
    plan.add_argument("--seed", type=int, metavar="N", help="fix every random choice (default: the campaign's, or 0)")
    add_spec_options(plan)
    add_usual(plan, runs=False)


def _add_commands_on_runs(commands: Commands) -> None:
    replay = commands.add("replay", "shaketable.cli.replay:replay", "repeat a finding from its recorded steps")
    replay.add_argument("run", type=Path, metavar="RUN", help="the run folder of a walk or of robustness tests")
    replay.add_argument("--finding", type=int, metavar="N", help="the finding to repeat (default: each)")
    replay.add_argument(
        "--times", type=int, metavar="N", help="how often to repeat it (default: 3, or more if it shows only sometimes)"
    )
    replay.add_argument("--file", metavar="FILE", help="where the system is described, if it has moved")
    add_spec_options(replay, selects=False)
    add_usual(replay, runs=True)

    report = commands.add("report", "shaketable.cli.report:report", "rebuild a run's reports, or compare several runs")
    report.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    report.add_argument(
        "--out", type=Path, metavar="DIR", help="where the comparison and the trend go (default: beside the runs)"
    )
    add_baseline(report)
    report.add_argument("--json", action="store_true", help="print the summary, alone, on stdout")

    heal = commands.add("heal", "shaketable.cli.heal:heal", "undo what dead runs left behind")
    heal.add_argument("run", nargs="?", metavar="RUN", help="a run's folder or tag (default: all)")
    heal.add_argument("--dry-run", action="store_true", help="only say what would be done")
    heal.add_argument("--forget", action="store_true", help="drop RUN's faults from the ledger: you undid them by hand")


def _add_tools(commands: Commands) -> None:
    lab = commands.add(
        "lab",
        "shaketable.cli.lab:lab",
        "start a throwaway cluster, and run a command in it; needs root",
        takes_words=True,
    )
    lab.usage = (
        "%(prog)s [--hosts N | --system NAME [--set NAME=VALUE] | --openstack [--pairs] [--durable]] [-- COMMAND]"
    )
    kind = lab.add_mutually_exclusive_group()
    kind.add_argument(
        "--hosts", type=int, default=3, metavar="N", help="how many hosts, named n1, n2 and so on (default: 3)"
    )
    kind.add_argument("--openstack", action="store_true", help="a real control plane, in which no guest runs")
    kind.add_argument("--docker", action="store_true", help="a private Docker engine, and Podman if it is installed")
    kind.add_argument("--kubernetes", action="store_true", help="a private Kubernetes cluster of one node")
    kind.add_argument("--system", metavar="NAME", help=f"a real cluster of one of: {', '.join(READY_SYSTEMS)}")
    add_settings(lab)
    lab.add_argument(
        "--image",
        action="append",
        default=[],
        dest="images",
        metavar="NAME=PROGRAM",
        help="make an image for the lab's engine from a program of this machine, such as redis:7=redis-server",
    )
    lab.add_argument("--pairs", action="store_true", help="two of each of OpenStack's APIs, behind HAProxy")
    lab.add_argument("--durable", action="store_true", help="durable queues in OpenStack's RabbitMQ")

    schema = commands.add("schema", "shaketable.cli.init:schema", "print the schema of campaign files, for editors")
    schema.add_argument("--xml", action="store_true", help="print the schema of campaigns in XML")
