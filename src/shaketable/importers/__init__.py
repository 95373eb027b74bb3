"""Reads other tools' files: GraphWalker models, TET suites, folders of scripts, PICT models and Compose projects.

formats.py registers each format as a target, along with Python files. detection.py tells them apart.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry


def register(registry: "Registry") -> None:
    registry.add("target", "python", "shaketable.importers.formats:PythonFile")
    registry.add("target", "graphwalker", "shaketable.importers.formats:GraphWalkerModels")
    registry.add("target", "tet", "shaketable.importers.formats:TetSuite")
    registry.add("target", "scripts", "shaketable.importers.formats:ScriptFolder")
    registry.add("target", "pict", "shaketable.importers.formats:PictModel")
    registry.add("target", "compose", "shaketable.importers.compose.target:ComposeTarget")
    registry.add("target", "spec", "shaketable.importers.formats:OpenApiFile")
