"""`plan`: what a file would have run, as a table."""

import json
from argparse import Namespace

from shaketable.cli.terminal import show
from shaketable.readers.foreign import kind_of, scenario_file
from shaketable.readers.tet.scenarios import cases, read_scenario
from shaketable.system.errors import input_error
from shaketable.system.printable import one_line


def plan(options: Namespace) -> None:
    if kind_of(options.file) != "tet":
        raise input_error("It is not a TET scenario file.", "Give `plan` one, such as tet_scen.", file=options.file)
    scenario = read_scenario(scenario_file(options.file), options.scenario or "all")
    header = ("case", "components", "directives")
    rows = [(case.path, case.components or "all", ";".join(map(str, within))) for case, within in cases(scenario)]
    if options.json:
        show(json.dumps({"cases": [dict(zip(header, row, strict=True)) for row in rows]}, indent=2))
    else:
        show("\n".join("\t".join(map(one_line, row)) for row in (header, *rows)))
