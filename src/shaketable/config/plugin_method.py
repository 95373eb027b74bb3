"""Reads the section of a plug-in's method."""

from dataclasses import dataclass
from typing import Any

from shaketable.config.plugin_options import OptionsTemplate, read_options
from shaketable.config.reading import ReadContext
from shaketable.core.description.campaign import FaultPlan, MethodOptions
from shaketable.core.kinds.method import Method


@dataclass(frozen=True)
class PluginMethodOptions(MethodOptions):
    """The section of a plug-in's method, if the campaign has it, and the faults that the section names."""

    section: OptionsTemplate | None = None
    faults: tuple[FaultPlan, ...] = ()

    def fault_plans(self) -> tuple[FaultPlan, ...]:
        return self.faults


def read_plugin_method(method: Method, section: Any, context: ReadContext) -> PluginMethodOptions:
    where = (method.name,)
    template = read_options(section, context.calls.names, context.calls.directory(where), where)
    return PluginMethodOptions(template, context.chooser.choose(where, list(method.faults(section))))
