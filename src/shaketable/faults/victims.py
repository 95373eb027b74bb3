"""The sh that finds a service's exact processes, and brings an attached service back."""

import os
import shlex

from shaketable.faults.shell import hundredths, library, script, word
from shaketable.system.campaign import Service
from shaketable.system.faults import Target


def about(target: Target, body: str) -> str:
    """A script in which the functions of process.sh act on this service."""
    runner = os.getpid() if target.facts is None or target.facts.shares_our_processes else 0
    return "\n".join(
        [library("common"), library("process"), f"runner={runner}", _roots(service_of(target), target), body]
    )


def service_of(target: Target) -> Service:
    assert target.service
    return target.service


def _systemctl(service: Service) -> str:
    return "systemctl --user" if service.user_unit else "systemctl"


def _roots(service: Service, target: Target) -> str:
    if service.unit:
        call = f'{_systemctl(service)} --no-ask-password "$@" {shlex.quote(service.unit)}'
        return f"unit() {{ {call}; }}\nroots() {{ unit_roots; }}"
    if service.pidfile:
        path = word(service.pidfile, target.values)
        return f"roots() {{ (cd {shlex.quote(str(service.directory))} 2>/dev/null; pidfile_roots {path}); }}"
    return f"roots() {{ keeper_roots {target.keeper}; }}"


def revival(service: Service, target: Target, supervised: bool, within_s: float) -> str:
    """The end of an undo: make sure that the service runs. The runner itself restarts what it owns."""
    if target.keeper:
        return ""
    steps = ['[ -e "$victims" ] || exit 0']
    if supervised and not service.unit:
        # Stepping in early would start a twin beside the supervisor's.
        steps.append("await_supervisor")
    steps.append("running 2>/dev/null && exit 0")
    if service.unit:
        # A crash loop may have used up the unit's start limit.
        steps.append("unit start || { unit reset-failed && unit start; } || exit 1")
    elif service.start:
        steps.append(f"(\n{script(service.start, target, 'exec setsid -f')} >/dev/null 2>&1\n) || exit 1")
    else:
        steps.append("fail 'nothing restarted the service, and it has no start command'")
    steps.append(f"within {hundredths(within_s)} running 2>/dev/null || fail 'the service did not start again'")
    return "\n".join(steps)


def how_to_start(service: Service) -> str:
    if service.unit:
        return f"run: {_systemctl(service)} start {service.unit}"
    if service.start:
        return f"in {service.start.directory}, run: {service.start}"
    return f"start the service '{service.name}' again"
