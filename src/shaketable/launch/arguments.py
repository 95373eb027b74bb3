"""What methods use to add their commands: the list of commands, and the options that several of them share."""

import argparse
from collections.abc import Callable
from pathlib import Path

BIND_HELP = "the Python file or folder of scripts for a GraphWalker model's elements"
SYSTEM_HELP = "a campaign, a system in Python, `practice`, `openstack` or `libcloud`"
SPEC_HELP = "an OpenAPI or Swagger file or URL"
TET_SCENARIO_HELP = "the scenario to use from a TET scenario file (default: all)"


class Commands:
    """The commands of `shaketable`. `purposes` has the line that `--help` shows for each."""

    def __init__(self, add_parser: Callable[..., argparse.ArgumentParser]) -> None:
        self._add_parser = add_parser
        self.purposes: dict[str, str] = {}
        self.taking_words: set[str] = set()

    def add(self, name: str, handler: str, purpose: str, *, takes_words: bool = False) -> argparse.ArgumentParser:
        """Add a command. `handler` is a `module:function`, which is imported only if the command is run.

        The function gets the parsed options, and returns the exit status or None. If the command `takes_words`, then
        whatever follows `--` is left unparsed in `options.words`.
        """
        self.purposes[name] = purpose
        if takes_words:
            self.taking_words.add(name)
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        command = self._add_parser(name, description=sentence, allow_abbrev=False)
        command.set_defaults(handler=handler)
        command.add_argument("-v", "--verbose", action="store_true", help="print the debug log on stderr")
        return command


def add_usual(command: argparse.ArgumentParser, *, runs: bool, default_seed: str = "a new one") -> None:
    """Add --set and --json. A command that `runs` something also gets --seed and --out."""
    if runs:
        command.add_argument("--seed", type=int, metavar="N", help=f"fix every random choice (default: {default_seed})")
        command.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: in shaketable-runs/)")
    add_settings(command)
    command.add_argument("--json", action="store_true", help="print the summary, alone, on stdout")


def add_spec_options(command: argparse.ArgumentParser, *, selects: bool = True, counts: bool = True) -> None:
    """Add the options for an OpenAPI spec. A command that `selects` operations may also have one that `counts`."""
    spec = command.add_argument_group("for an OpenAPI spec (they override a campaign's `openapi:`)")
    spec.add_argument("--url", metavar="BASE", help="where the service is (default: the origin of a spec's URL)")
    for flag, dest, purpose in (
        ("--header", "headers", "send this header, such as a token; may be repeated"),
        ("--second-header", "second_headers", "the same for a second user, who tries the first one's objects"),
    ):
        spec.add_argument(flag, action="append", dest=dest, metavar="'NAME: VALUE'", help=purpose)
    spec.add_argument("--log", type=Path, metavar="FILE", help="the service's log, by which errors are grouped")
    if selects:
        for flag, purpose in (("--include", "test only these operations"), ("--exclude", "never call these")):
            spec.add_argument(flag, action="append", metavar="GLOB", help=f"{purpose}, by id or path; may be repeated")
    if selects and counts:
        spec.add_argument("--requests", type=int, metavar="N", help="send at most this many requests")


def add_workers(command: argparse.ArgumentParser) -> None:
    where = command.add_argument_group("workers (for a system that says `independent`; they need Dask)")
    where.add_argument("--jobs", type=int, metavar="N", help="spread the work over this many local workers")
    where.add_argument("--cluster", metavar="ADDRESS", help="spread it over the workers of this Dask scheduler")


def add_settings(command: argparse.ArgumentParser) -> None:
    add_pairs(command, "--set", "settings", "NAME=VALUE", "give a setting; may be repeated")


def add_baseline(command: argparse.ArgumentParser) -> None:
    purpose = (
        "fail if it does worse than RUN, a run folder or its baseline.json, by more than the noise; may be repeated"
    )
    command.add_argument("--baseline", type=Path, action="append", default=[], metavar="RUN", help=purpose)


def add_files(
    command: argparse.ArgumentParser, *, takes_spec: bool = False, scenario_help: str = TET_SCENARIO_HELP
) -> None:
    """Add the files that describe a system, which may be another tool's."""
    kinds = f"{SYSTEM_HELP}; or GraphWalker models, a TET scenario file or a folder of scripts"
    if takes_spec:
        kinds = f"{SPEC_HELP}; {kinds}"
    command.add_argument("files", nargs="+", metavar="FILE", help=kinds)
    command.add_argument("--scenario", metavar="NAME", help=scenario_help)


def add_pairs(command: argparse.ArgumentParser, flag: str, dest: str, metavar: str, purpose: str) -> None:
    """Add an option that takes NAME=VALUE and may be repeated."""
    command.add_argument(flag, type=_pair, action="append", default=[], dest=dest, metavar=metavar, help=purpose)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value
