"""Turns the fault type of a plug-in into a command fault, whose lease does not depend on the plug-in."""

from shaketable.config.code_commands import CodeCommands
from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Section
from shaketable.core.description.faults import FaultAction
from shaketable.core.kinds.fault_type import FaultType
from shaketable.faults.commands import CommandFault


class PluginFaultAdapter(BuiltInFaultType):
    """Calls `fault()` of the plug-in's type, and runs the commands that it returns."""

    is_named = False

    def read(self, options: Section, context: FaultContext) -> FaultAction:
        fault_type, commands = _plugin_type(context), CodeCommands(context.reader, context.where)
        marked = commands.options(options, context.where)
        with commands.blaming(fault_type, context.where):
            fault = CommandFault.from_code(fault_type.fault(marked), commands, context.timeout_s, fault_type.programs)
        fault.check_undo_can_run(context)
        return fault

    def title(self, options: Section, context: FaultContext) -> list[str | None]:
        return [_plugin_type(context).name.replace("_", " "), context.section.service]


def _plugin_type(context: FaultContext) -> FaultType:
    fault_type = context.section.chosen_kind
    assert isinstance(fault_type, FaultType)
    return fault_type
