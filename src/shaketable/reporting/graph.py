"""Renders a graph of states and arrows as DOT, SVG or Mermaid."""

import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from shaketable.core.printable import printable

Mark = Literal["plain", "covered", "missed", "failing"]
_COLOURS: dict[Mark, str] = {"plain": "#44505e", "covered": "#1b7a3d", "missed": "#8b95a1", "failing": "#c62828"}
_FILLS: dict[Mark, str] = {"plain": "#eef1f5", "covered": "#e6f4ea", "missed": "#ffffff", "failing": "#fdecec"}
# Of the marks of one state's loops, the first in this order is drawn. The others are named in its label.
_MARKS_IN_WORDS: dict[Mark, str] = {"failing": "", "covered": " (covered)", "missed": " (not covered)", "plain": ""}
_MOST_LAYERED_EDGES = 400
_MOST_NAMES = 6
_MOST_LINES = 8


@dataclass
class Graph:
    """A drawing of states and arrows. Each state has a key, a label and a mark. The key of the start is `s0`."""

    states: dict[str, tuple[str, Mark]] = field(default_factory=dict)
    # Operations between the same two states, with the same mark, share an arrow.
    arrows: defaultdict[tuple[str, str, Mark], list[str]] = field(default_factory=lambda: defaultdict(list))
    caption: str = ""
    is_sideways: bool = False


def _lines(label: str) -> list[str]:
    """Wrap a label into a few short lines."""
    lines = [piece for line in printable(label[:2000]).split("\n") for piece in textwrap.wrap(line, 36) or [""]]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "..."]


def _names(names: list[str]) -> list[str]:
    """The lines of an arrow's label, which names only the first few operations."""
    shown = (
        names if len(names) <= _MOST_NAMES else [*names[: _MOST_NAMES - 1], f"and {len(names) - _MOST_NAMES + 1} more"]
    )
    return [line for name in shown for line in _lines(name)]


def _quoted(lines: list[str]) -> str:
    """Quote a label for DOT. Graphviz interprets escapes and entities even inside quotes."""
    return (
        '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines) + '"'
    )


def _with_single_loops(graph: Graph) -> dict[tuple[str, str, Mark], list[str]]:
    """The arrows, with one loop at most on each state, because Graphviz draws a second loop over the first's label."""
    arrows = {arrow: names for arrow, names in graph.arrows.items() if arrow[0] != arrow[1]}
    for state in dict.fromkeys(source for source, target, _ in graph.arrows if source == target):
        first, *others = (mark for mark in _MARKS_IN_WORDS if (state, state, mark) in graph.arrows)
        also = [name + _MARKS_IN_WORDS[mark] for mark in others for name in graph.arrows[state, state, mark]]
        arrows[state, state, first] = graph.arrows[state, state, first] + also
    return arrows


def marks_drawn(graph: Graph) -> set[Mark]:
    """The marks that a legend must explain."""
    return {mark for _, mark in graph.states.values()} | {mark for _, _, mark in _with_single_loops(graph)}


def render_dot(graph: Graph) -> str:
    font = 'fontname="Helvetica,Arial,sans-serif"'
    lines = [
        "digraph model {",
        '  graph [class="states"];',
        f"  graph [{font}, fontsize=11, label={_quoted([graph.caption])}, labelloc=t];",
        "  graph [nodesep=0.3, ranksep=0.35, overlap=scale];",
        *(["  graph [rankdir=LR, nodesep=0.12];"] if graph.is_sideways else []),
        f'  node [{font}, fontsize=10, shape=box, style="rounded,filled", margin="0.14,0.06", height=0.3];',
        f"  edge [{font}, fontsize=10.5, arrowsize=0.7];",
    ]
    for key, (label, mark) in graph.states.items():
        look = f'color="{_COLOURS[mark]}", fillcolor="{_FILLS[mark]}"' + (", peripheries=2" if key == "s0" else "")
        look += {"missed": ', style="rounded,filled,dashed"', "failing": ", penwidth=2.2"}.get(mark, "")
        lines.append(f'  {key} [label={_quoted(_lines(label))}, class="{mark}", {look}];')
    for (source, target, mark), names in _with_single_loops(graph).items():
        look = {"missed": ", style=dashed", "failing": ", penwidth=2.2"}.get(mark, "")
        colour = f'color="{_COLOURS[mark]}", fontcolor="{_COLOURS[mark]}"'
        lines.append(f'  {source} -> {target} [label={_quoted(_names(names))}, class="{mark}", {colour}{look}];')
    return "\n".join([*lines, "}"])


def render_mermaid(graph: Graph) -> str:
    def text(lines: list[str]) -> str:
        return "<br>".join(re.sub(r"[^\w ,.=:()-]", lambda found: f"#{ord(found[0])};", line) or " " for line in lines)

    lines = ["flowchart TD", *([f'  note["{text([graph.caption])}"]'] if graph.caption else [])]
    lines += [f'  {key}("{text(_lines(label))}")' for key, (label, _) in graph.states.items()]
    lines += [
        f'  {source} -->|"{text(_names(names))}"| {target}' for (source, target, _), names in graph.arrows.items()
    ]
    return "\n".join([*lines, "  style s0 stroke-width:3px"])


def render_svg(graph: Graph) -> str:
    """Lay the graph out with Graphviz, as SVG that can be embedded in an HTML report."""
    import pygraphviz  # type: ignore[import-untyped,unused-ignore]

    # Layers read best, but take minutes on a large graph.
    program = "dot" if len(graph.arrows) <= _MOST_LAYERED_EDGES else "sfdp"
    with _quietly():
        svg: str = pygraphviz.AGraph(string=render_dot(graph)).draw(format="svg", prog=program).decode()
    return re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", svg[svg.index("<svg") :], flags=re.DOTALL)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence standard error, because Fontconfig writes its warnings straight to the file descriptor."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
