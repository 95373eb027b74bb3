"""A fault that the user defines in a Python file, and names with `type: FILE.py`."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from shaketable.config.code_commands import CodeCommands
from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Section
from shaketable.config.python_file import blaming, load_module
from shaketable.core.description.faults import FaultAction
from shaketable.core.errors import input_error, nearest
from shaketable.faults.commands import CommandFault


class PythonFileOptions(Section):
    """The keys of a fault in a Python file."""

    with_: dict[str, Any] = Field({}, alias="with")
    """The arguments of fault() in the Python file."""


class PythonFileType(BuiltInFaultType):
    """Calls `fault()` in the user's file, and runs the commands that it returns."""

    options = PythonFileOptions
    is_named = False

    def read(self, options: PythonFileOptions, context: FaultContext) -> FaultAction:
        path = context.reader.path(context.section.type, context.at("type"))
        if not path.is_file():
            raise context.error(f"There is no file {path}.", "Paths are relative to the campaign.", key="type")
        function = getattr(load_module(path), "fault", None)
        if not callable(function):
            raise input_error("It defines no fault().", "Write: def fault(...) -> st.Fault", file=path)
        commands = CodeCommands(context.reader, context.where)
        arguments = commands.arguments(options.with_, context.at("with"))
        _check_arguments(inspect.signature(function), arguments, context)
        with blaming(path):
            fault = CommandFault.from_code(function(**arguments), commands, context.timeout_s)
        fault.check_undo_can_run(context)
        return fault

    def title(self, options: PythonFileOptions, context: FaultContext) -> list[str | None]:
        file_name = context.section.type.rpartition("/")[2]
        return [file_name[: -len(".py")], context.section.service]


def _check_arguments(signature: inspect.Signature, arguments: Mapping[str, Any], context: FaultContext) -> None:
    for key, value in arguments.items():
        try:
            signature.bind_partial(**{key: value})
        except TypeError:
            where, remedy = (*context.at("with"), key), nearest(key, signature.parameters)
            raise context.reader.document.error(where, f"fault() takes no '{key}'.", remedy) from None
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise context.error(f"fault() is {error}.", "Give it under `with:`.") from None
