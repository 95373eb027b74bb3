"""The formats of file that describe a system. Each imports its reader only when it has a file to read."""

from collections.abc import Sequence
from pathlib import Path

from shaketable.config.python_file import read_system
from shaketable.config.target_kinds import FileFormat, ImportOptions
from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import input_error
from shaketable.importers.detection import format_of, scenario_file


class PythonFile(FileFormat):
    """A Python file that defines a `shaketable.System`."""

    title = "a Python file"

    def recognises(self, path: Path) -> bool:
        return path.suffix.lower() == ".py" and not path.is_dir()

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        system = read_system(files[0])
        return Campaign(system.name, system)


class GraphWalkerModels(FileFormat):
    """One or more GraphWalker models, in JSON or GraphML."""

    title = "GraphWalker models"
    import_options = ("bind", "generator")
    takes_several_files = True

    def recognises(self, path: Path) -> bool:
        return format_of(path) == "graphwalker"

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        from shaketable.importers.graphwalker.models import read_models

        return read_models(files, options.bind, options.generator)


class TetSuite(FileFormat):
    """A TET scenario file, or the folder that holds one."""

    title = "a TET scenario file"
    import_options = ("scenario",)

    def recognises(self, path: Path) -> bool:
        return format_of(path) == "tet"

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        from shaketable.importers.tet.suite import read_suite

        return read_suite(scenario_file(files[0]), options.scenario or "all")


class ScriptFolder(FileFormat):
    """A folder in which each script is a test."""

    title = "a folder of scripts"

    def recognises(self, path: Path) -> bool:
        return format_of(path) == "folder"

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        from shaketable.importers.tet.folder import read_folder

        return read_folder(files[0])


class PictModel(FileFormat):
    """A PICT model. It describes no system, and is recognised only to point the user to `plan`."""

    title = "a PICT model"

    def recognises(self, path: Path) -> bool:
        return format_of(path) == "pict"

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        cause = "It reads as a PICT model, which describes no system."
        raise input_error(cause, "`shaketable plan` takes one.", file=files[0])


class OpenApiFile(FileFormat):
    """An OpenAPI spec. The commands that take one read it themselves, so this only points the way to those."""

    title = "an OpenAPI spec"

    def recognises(self, path: Path) -> bool:
        return format_of(path) == "openapi"

    def read_files(self, files: Sequence[Path], options: ImportOptions) -> Campaign:
        remedy = "`robustness`, `walk`, `stress`, `check` and `plan` take one, and a campaign has it under `openapi:`."
        raise input_error("It is an OpenAPI spec, which cannot be used here.", remedy, file=files[0])
