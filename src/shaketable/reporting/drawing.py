"""Renders Matplotlib figures as SVG that can be embedded in an HTML report."""

import io
import logging
import re
import warnings
from collections.abc import Callable
from typing import Any

from shaketable.core.printable import one_line

FAULT, DOWN, GOOD, INK, RULE = "#e69f00", "#c62828", "#1565c0", "#37414d", "#d9dee5"
SOFT = "#8a94a3"
# Matplotlib needs real colours. The page's variables replace them afterwards, so that a chart follows dark mode.
_VARIABLES = {
    FAULT: "--fault",
    DOWN: "--fail",
    GOOD: "--good",
    INK: "--ink",
    RULE: "--rule",
    SOFT: "--soft",
    "#ffffff": "--panel",
    "#000000": "--ink",
}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Real text, which can be searched and read aloud.
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "savefig.transparent": True,
    "figure.autolayout": False,
}


def render_svg(name: str, draw: Callable[[], Any]) -> str:
    """Render the Figure that `draw` returns. `name` keeps its element ids apart from those of other charts."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib  # Imported late, because it is slow to load and only a chart needs it.

    # The browser draws the text, so a glyph that matplotlib's font lacks does not matter.
    with (
        matplotlib.rc_context({**_STYLE, "svg.hashsalt": ascii(name)}),
        warnings.catch_warnings(action="ignore"),
    ):
        output = io.StringIO()
        draw().savefig(output, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = output.getvalue()
    head, body = svg[svg.index("<svg") :].split(">", 1)
    body = re.sub(r' style="[^"<>]*"(?=[^<>]*>)', lambda style: _with_variables(style[0]), body)
    # Inside HTML it needs no namespaces, and the page sets its size.
    return re.sub(r' (xmlns(:xlink)?|width|height)="[^"]*"', "", head) + ' fill="currentColor">' + body


def _with_variables(style: str) -> str:
    for colour, variable in _VARIABLES.items():
        style = style.replace(colour, f"var({variable})")
    return style


def label(name: str) -> str:
    """A name from the user, on one line and short enough for a chart."""
    text = one_line(name)
    return text if len(text) <= 80 else text[:77] + "..."
