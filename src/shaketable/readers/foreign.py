"""Tells the files of other tools apart, and reads them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from shaketable.readers.graphwalker.drawing import LARGEST_BYTES
from shaketable.readers.graphwalker.models import read_models
from shaketable.readers.tet.folder import read_folder
from shaketable.readers.tet.suite import read_suite
from shaketable.system.campaign import Campaign
from shaketable.system.errors import input_error
from shaketable.system.text import read_text

Kind = Literal["graphwalker", "tet", "folder"]


def scenario_file(path: Path) -> Path:
    return path / "tet_scen" if path.is_dir() else path


def kind_of(path: Path) -> Kind | None:
    """None for a file of our own."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return "tet" if scenario_file(path).is_file() else "folder"
    if suffix in (".py", ".yaml", ".yml"):
        return None
    if suffix == ".graphml":
        return "graphwalker"
    text = read_text(path, LARGEST_BYTES)
    if suffix == ".json" or text.lstrip().startswith("{"):
        is_campaign = re.search(r'"(operations|system|workload)"\s*:', text) and '"models"' not in text
        return None if is_campaign else "graphwalker"
    # A campaign's first word ends in a colon, and a scenario's name does not.
    return None if re.match(r"(\s*#.*\n)*\s*(---|[\w$]+:)", text) and "scen" not in path.name.lower() else "tet"


def read_foreign(
    files: Sequence[Path], *, scenario: str | None = None, bind: Path | None = None, generator: str | None = None
) -> Campaign | None:
    """None if it is a file of our own."""
    kind = kind_of(files[0])
    for option, given, owner in (
        ("More than one file", len(files) > 1, "graphwalker"),
        ("`bind`", bind, "graphwalker"),
        ("`generator`", generator, "graphwalker"),
        ("`scenario`", scenario, "tet"),
    ):
        if given and kind != owner:
            whose = "a TET scenario file" if owner == "tet" else "GraphWalker models"
            raise input_error(f"{option} goes only with {whose}.", "Leave it out.", file=files[0])
    if kind == "graphwalker":
        return read_models(files, bind, generator)
    if kind == "tet":
        return read_suite(scenario_file(files[0]), scenario or "all")
    return read_folder(files[0]) if kind else None
