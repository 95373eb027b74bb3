"""The command `plan`, which prints what would be run as a table."""

import json
from argparse import Namespace
from pathlib import Path

from shaketable.cli.spreadsheet import csv_text
from shaketable.config.targets import target_called
from shaketable.core.errors import input_error
from shaketable.core.printable import printable
from shaketable.importers.detection import format_of, scenario_file
from shaketable.importers.pict.table import pict_table
from shaketable.importers.tet.scenarios import cases, read_scenario
from shaketable.launch.method import PlanTable, planning_method
from shaketable.launch.terminal import results_only, say
from shaketable.openapi.sources import SpecOptions, is_spec, refuse_without_spec


def plan(options: Namespace) -> None:
    if options.json and options.format:
        raise input_error("--json and --format do not go together.", "Keep one.")
    path = Path(options.file)
    with results_only() as show:
        kind = None if target_called(options.file) or is_spec(options.file) else format_of(path)
        if kind in ("tet", "pict"):
            refuse_without_spec({**SpecOptions.of(options)._asdict(), "requests": options.requests})
        if kind == "tet":
            table = _scenario(path, options)
        elif kind == "pict":
            table = pict_table(path, options.strength or 2, options.seed or 0)
        else:
            table = planning_method().plan(options)
        for message in table.messages:
            say(message)
        if options.json:
            rows = {"rows": [dict(zip(table.header, row, strict=True)) for row in table.rows]}
            show(json.dumps(table.summary or rows, indent=2))
        elif options.format == "csv":
            show(csv_text([table.header, *table.rows]))
        else:
            show("\n".join("\t".join(map(_cell, row)) for row in (table.header, *table.rows)))


def _cell(text: str) -> str:
    return printable(text.replace("\t", " ").replace("\n", " "))


def _scenario(path: Path, options: Namespace) -> PlanTable:
    """The test cases of a TET scenario, in order."""
    scenario = read_scenario(scenario_file(path), options.scenario or "all")
    rows = [(case.path, case.components or "all", ";".join(map(str, within))) for case, within in cases(scenario)]
    return PlanTable(("case", "components", "directives"), rows)
