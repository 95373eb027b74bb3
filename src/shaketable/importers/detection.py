"""Tells the files of other tools apart, by their names or else by their first lines."""

import re
from pathlib import Path
from typing import Literal

from shaketable.core.text import read_text
from shaketable.openapi.spec.detection import looks_like_spec

ForeignFormat = Literal["graphwalker", "tet", "folder", "pict", "openapi"]
_LARGEST_BYTES = 2**24
_BY_SUFFIX: dict[str, ForeignFormat | None] = {
    ".py": None,
    ".yaml": None,
    ".yml": None,
    ".xml": None,
    ".graphml": "graphwalker",
    ".pict": "pict",
}
# A TET scenario file starts with an include, or with a scenario's name that stands alone or before its first element.
_TET_START = re.compile(r'$|%include|[^\s:,]+(\s+["/^]|\s+:[a-z_]+[:,;]|$)')


def scenario_file(path: Path) -> Path:
    """The scenario file of a TET suite, given either the suite's folder or the file itself."""
    return path / "tet_scen" if path.is_dir() else path


def format_of(path: Path) -> ForeignFormat | None:
    """The format of another tool's file or folder. Returns None for a campaign or a Python file."""
    if path.is_dir():
        return "tet" if scenario_file(path).is_file() else "folder"
    if path.suffix.lower() != ".py" and looks_like_spec(path):
        return "openapi"
    if path.suffix.lower() in _BY_SUFFIX:
        return _BY_SUFFIX[path.suffix.lower()]
    text = read_text(path, _LARGEST_BYTES)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        is_campaign = re.search(r'"(include|openapi|operations|system|workload)"\s*:', text) and '"models"' not in text
        return None if is_campaign else "graphwalker"
    if "tet_scen" in path.name.lower():
        return "tet"
    if re.search(r"^(include|openapi|operations|system|workload):", text, re.MULTILINE):
        return None
    first = next((line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")), "")
    return "tet" if _TET_START.match(first) else "pict"
