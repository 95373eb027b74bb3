"""What faults share when their victim is a container."""

import shlex
from dataclasses import replace

from shaketable.core.description.faults import FaultTarget, Scripts
from shaketable.core.description.replicas import ResolvedReplica
from shaketable.engine.hosts.stations import container_script
from shaketable.engine.leases.shell import library
from shaketable.runtimes.control import service_script

# The timer on the client waits this long, so that the timer on the station goes first.
_AFTER_THE_STATION_S = 5.0


def in_its_network(scripts: Scripts, replica: ResolvedReplica) -> Scripts:
    """The scripts of a network fault, made to run in the replica's network namespace."""

    def entering(find: str, script: str) -> str:
        body = [library("faults/container_network"), find, f"in_network {shlex.quote(script)}"]
        return container_script(replica.state, "\n".join(body))

    return replace(
        scripts,
        inject=entering("pin_network", scripts.inject),
        undo=entering("find_network_or_leave", scripts.undo),
        confirm=scripts.confirm and entering("find_network || exit 1", scripts.confirm),
        by_hand=f"enter the network of '{replica.state.name}' with `nsenter --net`, and {scripts.by_hand}",
    )


def until_it_ends(target: FaultTarget) -> str | None:
    """The `over` script of a fault that goes with its victims, as when a liveness probe restarts a frozen container."""
    return service_script(target, "none_survive") if target.replica else None


def starting_again(
    replica: ResolvedReplica, timeout_s: float, *, wait_s: float = 0, stop: str | None = None
) -> Scripts:
    """The lease on the client that starts a container after a fault, unless its platform has done so.

    `wait_s` is how long the undo on the station may take to end the container. With `stop`, this lease ends it.
    """
    platform, state = replica.platform, replica.state
    # A stop that has begun cannot be called back, so the undo first sees it through.
    finish = f'[ -e "$SHAKETABLE_LEASE/held" ] || (\n{stop}\n) || exit 1\n' if stop else ""
    return Scripts(
        inject="\n".join([platform.before_ending(state), stop or ""]),
        undo=finish + platform.start_again(state),
        over=platform.has_restarted(state),
        timeout_s=timeout_s,
        grace_s=_AFTER_THE_STATION_S + wait_s,
        by_hand=f"start '{state.name}' in {platform}",
    )
