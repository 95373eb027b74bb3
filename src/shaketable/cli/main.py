"""The command line. A command's module is imported only when it runs, which keeps `--help` quick."""

import argparse
import re
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from shaketable._version import __version__
from shaketable.cli.ending import run_to_exit
from shaketable.system.errors import input_error, nearest

_EXITS = """exit status:
  0 pass    1 findings    2 bad input    3 inconclusive    4 a fault could not be undone
  70 a defect in Shaketable    130, 143 interrupted, after healing and reporting"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        remedy = f"See `{self.prog} --help`."
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            message, remedy = f"'{wrong[1]}' is not known here", nearest(wrong[1], re.findall(r"[\w-]+", wrong[2]))
        raise input_error(f"{message}.", remedy)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _common(command: argparse.ArgumentParser, *, runs: bool) -> None:
    if runs:
        command.add_argument("--seed", type=int, metavar="N", help="fix every random choice")
        command.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: in shaketable-runs/)")
    command.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="give a setting",
    )
    command.add_argument("--json", action="store_true", help="print the summary, alone, on stdout")


def _parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="shaketable",
        description="Find out how stateful infrastructure fails before its users do.",
        epilog=f"Start with `shaketable demo`, then `shaketable init`.\n\n{_EXITS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # An abbreviation that works today would break when an option is added.
    )
    top.add_argument("--version", action="version", version=f"shaketable {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)

    def add(name: str, module: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        command.set_defaults(module=module)
        return command

    _common(add("demo", "running", "try the bundled practice cloud; no root, no network"), runs=True)

    init = add("init", "starting", "write a commented starter that runs as it is")
    init.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="where to write it")

    check = add("check", "checking", "validate a file and show what would be done; touches nothing")
    check.add_argument("file", type=Path, metavar="FILE", help="a campaign, or a system in Python")
    _common(check, runs=False)

    run = add("run", "running", "inject faults under load, and measure the downtime")
    run.add_argument("file", type=Path, metavar="FILE", help="a campaign")
    _common(run, runs=True)

    report = add("report", "running", "rebuild a run's reports from its history, even a torn one")
    report.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run folder")
    report.add_argument("--json", action="store_true", help="print the summary, alone, on stdout")

    heal = add("heal", "healing", "undo what dead runs left behind")
    heal.add_argument("run", nargs="?", metavar="RUN", help="a run's folder or tag (default: all)")
    heal.add_argument("--dry-run", action="store_true", help="only say what would be done")
    heal.add_argument("--forget", action="store_true", help="drop RUN's faults from the ledger: you undid them by hand")

    add("schema", "starting", "print the schema of campaign files, for editors")
    return top


def _dispatch() -> int:
    options = _parser().parse_args()
    status: int | None = getattr(import_module(f"shaketable.cli.{options.module}"), options.command)(options)
    return status or 0


def main() -> None:
    run_to_exit(_dispatch)
