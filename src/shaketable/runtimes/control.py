"""What all runtimes share when a service is a tree of processes on a host: the sh that faults run on it."""

import os
import re
import shlex
from abc import abstractmethod
from dataclasses import dataclass

from shaketable.core.description.actions import Command
from shaketable.core.description.faults import FaultTarget
from shaketable.core.description.services import Service
from shaketable.core.templates import Values
from shaketable.engine.leases.shell import hundredths, library
from shaketable.engine.service_instance import JournalOfUnit, RunnableControl
from shaketable.runtimes import restarting


@dataclass(frozen=True, kw_only=True)
class ProcessControl(RunnableControl):
    """The pieces of sh that differ between runtimes. The defaults suit a service that has a start command."""

    start: Command | None = None

    @abstractmethod
    def functions(self, target: FaultTarget) -> str:
        """The sh that defines `roots`, and perhaps `detached`, for process.sh."""

    def script(self, target: FaultTarget, body: str) -> str:
        return service_script(target, body)

    def on_host(self, *, has_systemd: bool) -> "ProcessControl":
        """The control to use on one host."""
        return self

    def pidfile_path(self, values: Values) -> str | None:
        """The file in which the service itself writes its pid, if it has one."""
        return None

    @property
    def journal(self) -> JournalOfUnit | None:
        """Its part of systemd's journal, if it is a unit."""
        return None

    @property
    def restart_command(self) -> Command | None:
        """The command with which a lease starts the service again."""
        return self.start

    @property
    def can_restart(self) -> bool:
        return self.restart_command is not None

    def before_ending(self, target: FaultTarget) -> str:
        """The sh that runs before a crash or a stop, and saves what `start_again` will need."""
        if self.restart_command is None or target.supervisor or target.owns_service:
            return ""
        return restarting.before_ending(self.restart_command, target)

    def stop(self, signal: str, grace_s: float) -> str:
        """The sh that stops the service gracefully."""
        return f"stop {signal} {hundredths(grace_s)}"

    def stay_down(self) -> str:
        """The sh that keeps the service's manager from restarting it after it has been killed."""
        return ":"

    def start_again(self, target: FaultTarget) -> str:
        """The sh that starts the service, which is not running."""
        if self.restart_command is None:
            return "fail 'nothing restarted the service, and it has no start command'"
        return restarting.start_again(self.restart_command, target)

    def revival(self, target: FaultTarget, *, supervised: bool, within_s: float) -> str:
        """The sh at the end of an undo, which makes sure that the service runs."""
        if target.supervisor:
            return ""  # The run itself restarts what it owns on this machine.
        steps = ['[ -e "$victims" ] || exit 0']
        if supervised and self.is_discoverable and not self.manager:
            # Starting it early would put a second copy beside the one that its supervisor starts.
            steps.append("await_supervisor")
        steps.append(f"if ! running 2>/dev/null; then\n{self.start_again(target)}\nfi")
        if target.owns_service:
            # It ends with the run, so nothing is left behind if it does not start. The run reports that as a finding.
            steps.append("within 200 running 2>/dev/null || true")
        else:
            steps.append(f"within {hundredths(within_s)} running 2>/dev/null || fail 'the service did not start again'")
            steps.append("stays_running || fail 'the service started again, but ended within seconds'")
        return "\n".join(steps)

    def how_to_start(self, name: str) -> str:
        """Tell the user how to start the service by hand, for when a lease cannot."""
        if self.restart_command:
            return f"in {self.restart_command.directory}, run: {self.restart_command}"
        return f"start the service '{name}' again"


def service_script(target: FaultTarget, body: str) -> str:
    """A script in which the functions of process.sh act on the target's service."""
    runner = os.getpid() if target.facts is None or target.facts.shares_our_processes else 0
    functions = control_of(service_of(target)).functions(target)
    libraries = map(library, ("engine/leases/common", "engine/leases/process_tree", "runtimes/process"))
    return "\n".join([*libraries, f"runner={runner}", functions, body])


def service_of(target: FaultTarget) -> Service:
    assert target.service
    return target.service


def control_of(service: Service) -> ProcessControl:
    assert isinstance(service.control, ProcessControl)
    return service.control


def remote_stem(service: Service, values: Values) -> str:
    """The path, without its suffix, of the log, the pid and the mark of a service that the run starts on a host."""
    name = re.sub(r"[^\w-]", "_", f"{service.name}-{values['host']}")[:100]
    return f"{values['workdir']}.services/{name}"  # It is beside the work folder, which a disk may cover.


def started_by_the_run(target: FaultTarget) -> str:
    """The sh that prints the pids of all processes that the run started for the service."""
    if target.facts:
        stem = shlex.quote(remote_stem(service_of(target), target.values))
        return f"tree $(launched {stem}) | cut -d' ' -f1"
    return f"supervisor_roots {target.supervisor}" if target.supervisor else ":"
