"""The `crash` and `stop` faults. The service's processes end, and something must start it again."""

import shlex
from dataclasses import dataclass
from typing import Annotated, Literal

from shaketable.config.fault_types import FaultContext
from shaketable.config.fields import Duration, word
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.engine.leases.shell import hundredths
from shaketable.faults.containers import starting_again
from shaketable.faults.named_process import ProcessOptions, SignalFaultType, named_script, read_process
from shaketable.faults.power import read_power_cut
from shaketable.runtimes.control import ProcessControl, control_of, service_of, service_script

_KILL_AND_CONFIRM_S = 10
_GRACE_OF_THE_REST_S = 5
_Restart = Annotated[Literal["shaketable", "supervisor"], word("shaketable", "supervisor")]
_Signal = Annotated[
    Literal["TERM", "INT", "QUIT", "HUP", "USR1", "USR2"], word("TERM", "INT", "QUIT", "HUP", "USR1", "USR2")
]


class CrashOptions(ProcessOptions):
    """The keys of a `crash` fault."""

    restart: _Restart = "shaketable"
    """Who restarts the service after a crash or a stop."""

    @property
    def is_supervised(self) -> bool:
        return self.restart == "supervisor"


class StopOptions(CrashOptions):
    """The keys of a `stop` fault."""

    signal: _Signal = "TERM"
    """The signal that asks for a graceful stop."""
    grace: Duration = 10.0
    """How long a graceful stop may take before SIGKILL."""


class CrashType(SignalFaultType):
    """Kills the processes of a service. Given a host and no service, it cuts the host's power."""

    options = CrashOptions

    def read(self, options: CrashOptions, context: FaultContext) -> FaultAction:
        process = read_process(options, context)
        if context.service is None and context.victims.hosts:
            power_cut = read_power_cut(context, is_reboot=False)
            if "restart" in options.model_fields_set:
                raise context.error("A host has no supervisor.", "Remove `restart`, or use a reboot.", key="restart")
            return power_cut
        _restartable_control(self.name, options, context)
        return Crash(context.timeout_s, _is_supervised(options, context), process)


class StopType(SignalFaultType):
    """Asks a service to stop, and kills what is left of it after a grace period."""

    options = StopOptions

    def read(self, options: StopOptions, context: FaultContext) -> FaultAction:
        manager = _restartable_control(self.name, options, context).manager
        process = read_process(options, context)
        if manager and not process and (options.is_supervised or {"signal", "grace"} & options.model_fields_set):
            cause = f"{manager} stops this service in its own way, and does not restart it."
            raise context.error(cause, "Remove restart, signal and grace, or use a crash.")
        is_supervised = _is_supervised(options, context)
        if context.platform and not process:
            signal = options.signal if "signal" in options.model_fields_set else None
            if not (signal or is_supervised):
                return PlatformStop(context.timeout_s, options.grace)
            return FirstProcessStop(context.timeout_s, is_supervised, None, signal, options.grace)
        return GracefulStop(context.timeout_s, is_supervised, process, options.signal, options.grace)


def _is_supervised(options: CrashOptions, context: FaultContext) -> bool:
    """Only the kubelet can restart the container of a pod, whatever `restart` says."""
    return options.is_supervised or bool(context.platform and not context.platform.can_stop)


def _restartable_control(type_name: str, options: CrashOptions, context: FaultContext) -> ProcessControl:
    """The control of the fault's service. Raises InputError if the service would stay down after the fault."""
    service = context.required_service()
    control = control_of(service)
    if not (control.can_restart or options.is_supervised):
        cause = f"Nothing could restart '{service.name}' after this {type_name}."
        raise context.error(cause, "Give the service a `start` command, or write `restart: supervisor`.")
    return control


@dataclass(frozen=True)
class Crash(FaultAction):
    """Freezes the service's process tree and then kills it. The undo makes sure that the service runs again."""

    timeout_s: float
    supervised: bool
    process: str | None = None
    ends_service = signals = suits_replicas = True

    def scripts(self, target: FaultTarget) -> Scripts:
        # The undo thaws first, in case the injection was cut off between its freeze and its kill.
        return self._scripts(target, inject="crash", finish="thaw", extra_s=0)

    def client_scripts(self, target: FaultTarget) -> Scripts:
        assert target.replica
        return starting_again(target.replica, self.timeout_s, wait_s=self.ends_within_s)

    @property
    def ends_within_s(self) -> float:
        """How long the injection and its undo may wait for processes to end."""
        return _GRACE_OF_THE_REST_S if self.process else 0

    def _scripts(self, target: FaultTarget, *, inject: str, finish: str, extra_s: float) -> Scripts:
        service = service_of(target)
        control = control_of(service)
        revival = control.revival(target, supervised=self.supervised, within_s=self.timeout_s)
        over = "replaced" if control.is_discoverable and not target.replica else None
        if self.process:
            finish = f"{finish}\nthaw_parents\n{self._end_rest_unless_back(control)}"
            over, extra_s = "has_named_process", extra_s + _GRACE_OF_THE_REST_S
        return Scripts(
            inject=self._script(target, f"{control.before_ending(target)}\n{inject}"),
            undo=self._script(target, f"{finish}\n{revival}"),
            over=self._script(target, over) if over else None,
            timeout_s=self.timeout_s + extra_s + _KILL_AND_CONFIRM_S,
            by_hand=control.how_to_start(service.name),
            takes_down=control.identity(target),
        )

    def _script(self, target: FaultTarget, body: str) -> str:
        return named_script(target, self.process, body) if self.process else service_script(target, body)

    def _end_rest_unless_back(self, control: ProcessControl) -> str:
        """The sh that ends the service if the named process has not come back, so that the revival starts all of it."""
        steps = [control.stay_down(), f"end_rest {hundredths(_GRACE_OF_THE_REST_S)}"]
        if not control.can_restart:
            steps = ["fail 'nothing brought the process back, and the service has no start command'"]
        elif self.supervised and control.is_discoverable and not control.manager:
            steps.append("within 200 running 2>/dev/null")  # Its supervisor may react to this, and must go first.
        wait = '[ ! -e "$victims" ] || await_named_process' if self.supervised else ""
        return "\n".join([wait, "if is_incomplete; then", *steps, "fi"])


@dataclass(frozen=True)
class GracefulStop(Crash):
    """Stops the service as its runtime does. The undo first finishes a stop that has begun."""

    signal: str = "TERM"
    grace_s: float = 10.0
    stops_gracefully = True

    def scripts(self, target: FaultTarget) -> Scripts:
        if self.process:  # A service manager can stop only the whole service.
            inject = f"stop {self.signal} {hundredths(self.grace_s)}"
        else:
            inject = control_of(service_of(target)).stop(self.signal, self.grace_s)
        return self._scripts(target, inject=inject, finish="finish_stop", extra_s=self.grace_s)

    @property
    def ends_within_s(self) -> float:
        return super().ends_within_s + self.grace_s


@dataclass(frozen=True)
class FirstProcessStop(Crash):
    """Signals only a container's first process, as its platform would. By default it sends the container's signal."""

    signal: str | None = None
    grace_s: float = 10.0
    stops_gracefully = True

    def scripts(self, target: FaultTarget) -> Scripts:
        assert target.replica
        signal = shlex.quote(self.signal or target.replica.state.stop_signal)
        inject = f"stop_first {signal} {hundredths(self.grace_s)}"
        return self._scripts(target, inject=inject, finish="finish_stop", extra_s=self.grace_s)

    @property
    def ends_within_s(self) -> float:
        return self.grace_s


@dataclass(frozen=True)
class PlatformStop(FaultAction):
    """Has the engine stop a container, which then stays down whatever its restart policy is."""

    timeout_s: float
    grace_s: float
    ends_service = stops_gracefully = signals = suits_replicas = True
    needs_station = False

    def client_scripts(self, target: FaultTarget) -> Scripts:
        assert target.replica
        stop = target.replica.platform.stop(target.replica.state, self.grace_s)
        return starting_again(target.replica, self.timeout_s + self.grace_s, stop=stop)
