"""Docker and Podman as a platform, through the user's own command-line client."""

import json
import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

from shaketable.core.description.hosts import Completed, Host
from shaketable.core.description.replicas import Helper, Platform, PlatformError, ReplicaState
from shaketable.engine.hosts.processes import TAG_VARIABLE
from shaketable.runtimes.containers.service import ask_platform
from shaketable.runtimes.containers.watching import ContainerSource

RUN_LABEL = "shaketable.run"
_SHORT_ID = 12
# A helper enters the namespaces of other containers, changes their networks, and traces their processes.
_HELPER_RIGHTS = (
    *("--user=0", "--pid=host", "--network=none", "--cgroupns=host"),
    *(f"--cap-add={name}" for name in ("SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE")),
    *(f"--security-opt={name}" for name in ("seccomp=unconfined", "apparmor=unconfined", "label=disable")),
)
_RUNS = """printf %s "$now" | grep -qE '^ *"Status": "(running|paused)"'"""
_NOTED_START = '"$SHAKETABLE_LEASE/container-started"'
_PRINT_CONTEXT = {
    "docker": """[ -z "${DOCKER_HOST:-}" ] || exec echo default "$DOCKER_HOST"
exec docker context inspect --format '{{.Name}} {{.Endpoints.docker.Host}}'""",
    "podman": """command -v podman >/dev/null || { echo podman: not found >&2; exit 1; }
echo "${CONTAINER_CONNECTION:-default} ${CONTAINER_HOST:-}" """,
}


@dataclass(frozen=True, kw_only=True)
class ContainerEngine(Platform):
    """One engine. The key of a replica is its container's exact name or id."""

    program: str = "docker"
    context: str | None = None
    endpoint: str = ""  # The address that the context `default` stood for, since the environment decides that.
    host: str | None = None
    helper_image: str | None = None
    can_stop = True

    @property
    def command(self) -> list[str]:
        """The client's program, with the options that choose the engine."""
        is_docker = self.program == "docker"
        if self.context not in (None, "default"):
            return [self.program, f"{'--context' if is_docker else '--connection'}={self.context}"]
        if self.endpoint:
            return [self.program, f"{'--host' if is_docker else '--url'}={self.endpoint}"]
        if self.context is None:
            return [self.program]
        if is_docker:
            return ["docker", "--context=default"]
        # Podman has no name for its local engine, and whoever heals may have variables that lead to another.
        return ["env", "-u", "CONTAINER_CONNECTION", "-u", "CONTAINER_HOST", "podman"]

    async def pinned(self, client: Host, tag: str) -> Self:
        if self.context not in (None, "default"):
            return self
        default = "export DOCKER_CONTEXT=default; unset CONTAINER_CONNECTION\n" if self.context else ""
        done = await ask_platform(client, ["sh", "-c", default + _PRINT_CONTEXT[self.program]])
        if done.status != 0:
            raise self._failure(done)
        context, _, endpoint = done.stdout.strip().partition(" ")
        return replace(self, context=context, endpoint=endpoint)

    async def resolve(self, client: Host, key: str) -> ReplicaState:
        found = await self.find(client, key)
        if found is None:
            raise PlatformError(f"There is no container '{key}' in {self}. Give its exact name or id.")
        return state_of(found)

    async def find(self, client: Host, key: str) -> dict[str, Any] | None:
        """The engine's description of the replica's container, or None if it has none now."""
        for found in await self.inspect(client, [key]):
            # The engine also accepts any prefix of an id, which a name such as `db` may happen to be.
            if key in (found["Name"].removeprefix("/"), found["Id"], found["Id"][:_SHORT_ID]):
                return found
        return None

    def watch_source(self, client: Host, key: str) -> ContainerSource:
        return ContainerSource(client, self, key)

    async def inspect(self, client: Host, keys: Sequence[str]) -> list[dict[str, Any]]:
        """The engine's description of those of the containers that exist."""
        done = await ask_platform(client, [*self.command, "container", "inspect", "--", *keys])
        if done.status != 0 and "no such container" not in done.stderr.lower():
            raise self._failure(done)
        return list(json.loads(done.stdout or "[]"))

    def exec_command(self, state: ReplicaState, arguments: Sequence[str], variables: Sequence[str]) -> list[str]:
        return [*self.command, "exec", "-i", *(f"--env={name}" for name in variables), state.id, *arguments]

    def has_restarted(self, state: ReplicaState) -> str:
        return f"now=$({self._sh('container', 'inspect', state.id)}) && {_RUNS} && ! {_started_at(state)}"

    def before_ending(self, state: ReplicaState) -> str:
        return f"""now=$({self._sh("container", "inspect", state.id)}) || exit 1
{_RUNS} || {{ echo 'its container had ended already' >&2; exit 1; }}
printf %s "$now" | grep -m 1 '^ *"StartedAt": ' >{_NOTED_START} || exit 1"""

    def start_again(self, state: ReplicaState) -> str:
        # For a moment after its last process has died, the engine still says that a container runs.
        return f"""for _ in $(seq 50); do
    {self._look_or_leave(state)}
    {_RUNS} || {{ {self._leave_if_replaced(state)}; exec {self._sh("start", state.id)}; }}
    {_started_at(state)} || exit 0
    [ "$({self._sh("top", state.id)} 2>/dev/null | grep -vc defunct)" -lt 2 ] || exit 0
    sleep 0.1
done
echo 'the engine says that its container runs, but lists no process in it' >&2; exit 1"""

    def stop(self, state: ReplicaState, grace_s: float) -> str:
        stop = self._sh("stop", "-t", str(ceil(grace_s)), state.id)
        return "\n".join([self._look_or_leave(state), f"! {_started_at(state)} || {stop} || exit 1"])

    def helper(self, node: str, name: str, tag: str, command: Sequence[str]) -> Helper:
        options = ("--detach", "--rm", f"--name={name}", f"--label={RUN_LABEL}={tag}", "--no-healthcheck")
        run = self._sh("run", *options, *_HELPER_RIGHTS, f"--entrypoint={command[0]}", "--", str(self.helper_image))
        runs = f"{self._sh('container', 'inspect', '--format={{.State.Running}}', name)} 2>/dev/null | grep -qx true"
        listed = self._sh("ps", "--all", "--format={{.Names}}", f"--filter=label={RUN_LABEL}={tag}")
        remove = f"""for _ in 1 2 3 4 5 6 7 8 9 10; do
    {self._sh("kill", name)} >/dev/null 2>&1
    said=$({self._sh("rm", "--force", name)} 2>&1)
    names=$({listed}) || exit 1
    echo "$names" | grep -qxF {name} || exit 0
    sleep 0.5
done
echo "$said" >&2; exit 1"""
        # Podman's monitor of the helper may inherit the variables, and the run ends whatever has its tag.
        make = f"{runs} && exit\n({remove}) || exit 1\nunset {TAG_VARIABLE}\n{run} {shlex.join(command[1:])}"
        return Helper(make, (*self.command, "exec", "-i", name), remove)

    def _look_or_leave(self, state: ReplicaState) -> str:
        """The sh that sets `now` to the container's description, and ends the script well if it has been removed."""
        gone = """echo "$now" | grep -qi 'no such container' && exit 0; echo "$now" >&2; exit 1"""
        return f"now=$({self._sh('container', 'inspect', state.id)} 2>&1) || {{ {gone}; }}"

    def _leave_if_replaced(self, state: ReplicaState) -> str:
        """The sh that ends the script well if another container has taken its name. The two may share a volume."""
        holder = self._sh("container", "inspect", "--format={{.Name}} {{.Id}}", state.name)
        name = shlex.quote(f"{state.name} ")
        return f"holder=$({holder} 2>/dev/null); case ${{holder#/}} in {name}{state.id}) ;; {name}*) exit 0 ;; esac"

    def _sh(self, *arguments: str) -> str:
        return shlex.join([*self.command, *arguments])

    def _failure(self, done: Completed) -> PlatformError:
        reason = " ".join(done.stderr.split()).rstrip(".")[:400]
        return PlatformError(f"Cannot use {self}: {reason}. Check that `{self.program} ps` works there.")

    def __str__(self) -> str:
        text = f"the {self.program.capitalize()} context {self.context}" if self.context else self.program.capitalize()
        if self.endpoint:
            text += f" ({self.endpoint})"
        return f"{text} on '{self.host}'" if self.host else text


def _started_at(state: ReplicaState) -> str:
    """The sh that succeeds if the container that `now` describes has not restarted since the fault began."""
    line = shlex.quote(f'"StartedAt": "{state.started}"')
    return f'printf %s "$now" | grep -qF "$(cat {_NOTED_START} 2>/dev/null || echo {line})"'


def state_of(described: dict[str, Any]) -> ReplicaState:
    """Read what `container inspect` prints about one container."""
    state, host_config, network = described["State"], described["HostConfig"], described["NetworkSettings"]
    attachments = [network, *(network.get("Networks") or {}).values()]
    addresses = [each.get(key) for key in ("IPAddress", "GlobalIPv6Address") for each in attachments]
    bindings = [binding for each in (network.get("Ports") or {}).values() for binding in each or ()]
    health = (state.get("Health") or state.get("Healthcheck") or {}).get("Status")
    is_running = state["Status"] == "running"
    mode, _, owner = host_config["NetworkMode"].partition(":")
    return ReplicaState(
        name=described["Name"].removeprefix("/"),
        id=described["Id"],
        container_id=described["Id"],
        started=state["StartedAt"],
        status=state["Status"],
        is_running=is_running,
        is_ready=is_running and health in (None, "", "healthy"),
        addresses=tuple(dict.fromkeys(filter(None, addresses))),
        published_ports=tuple(int(binding["HostPort"]) for binding in bindings if binding["HostPort"]),
        stop_signal=_signal_name(str(described["Config"].get("StopSignal") or "TERM")),
        borrowed_network={"host": "its host", "container": f"the container {owner[:_SHORT_ID]}", "ns": owner}.get(
            mode, ""
        ),
        image=str(described["Config"].get("Image") or ""),
        is_removed_on_exit=bool(host_config.get("AutoRemove")),
    )


def _signal_name(given: str) -> str:
    """Podman gives a number, and Docker what the image says."""
    names = {str(each.value): each.name for each in signal.Signals}
    return names.get(given, given).upper().removeprefix("SIG")
