"""Turns the runtime of a plug-in into shell functions, so that leases do not depend on the plug-in."""

from dataclasses import dataclass

from shaketable.config.code_commands import CodeCommands
from shaketable.config.fields import Section
from shaketable.config.runtimes import BuiltInRuntime, ServiceContext
from shaketable.core.description.actions import Command
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.services import Service
from shaketable.core.kinds.runtime import Runtime
from shaketable.engine.leases.checkout import Checkout
from shaketable.engine.leases.shell import library
from shaketable.runtimes.instances import HostProcessControl


class PluginRuntimeAdapter(BuiltInRuntime):
    """Calls `pids()` and `start()` of the plug-in's runtime, and runs the commands that they return."""

    def read(self, options: Section, context: ServiceContext) -> Service:
        runtime = context.section.chosen_kind
        assert isinstance(runtime, Runtime)
        commands = CodeCommands(context.reader, context.at(runtime.name))
        marked = commands.options(options, context.where)
        with commands.blaming(runtime, context.at(runtime.name)):
            pids, start = commands.command(runtime.pids(marked)), runtime.start(marked)
            restart = None if start is None else commands.command(start)
        missing = restart.missing_program() if restart else None
        service = context.service(PluginControl(runtime=runtime.name, pids=pids, restart=restart))
        if missing and not service.hosts:
            cause = f"Starting this service again needs '{missing}', which is not here or cannot be run."
            raise context.error(cause, "Install it, or fix its path or its permissions.", key=runtime.name)
        return service


@dataclass(frozen=True, kw_only=True)
class PluginControl(HostProcessControl):
    """The service is the processes that a command lists. Only a lease starts it, so the run never owns it."""

    runtime: str
    pids: Command
    restart: Command | None
    is_discoverable = True

    @property
    def restart_command(self) -> Command | None:
        return self.restart

    def functions(self, target: FaultTarget) -> str:
        return f"list_pids() (\n{Checkout(self.pids).run(self.pids, target)}\n)\n{library('runtimes/from_plugin')}"

    def before_ending(self, target: FaultTarget) -> str:
        # The undo lists the pids too, and the campaign's folder may be gone by then.
        return f"{Checkout(self.pids).keep()}\n{super().before_ending(target)}"

    def __str__(self) -> str:
        return f"attached by the runtime {self.runtime}, which finds it with: {self.pids}"
