"""Watches a container of Docker or Podman."""

import json
from typing import TYPE_CHECKING, Any

from shaketable.core.description.hosts import Host
from shaketable.core.description.sightings import Exit, ReplicaSource, Sighting
from shaketable.engine.replicas.logs import seconds_since_1970
from shaketable.runtimes.containers.service import ask_platform

if TYPE_CHECKING:
    from shaketable.runtimes.containers.engine import ContainerEngine


class ContainerSource(ReplicaSource):
    """Asks the engine about a container.

    `inspect` forgets why a container ended as soon as it starts again. Docker's recent events still tell.
    """

    def __init__(self, client: Host, engine: "ContainerEngine", key: str) -> None:
        super().__init__(client)
        self._engine, self._key = engine, key
        self._program, self._has_events = engine.command, engine.program == "docker"
        self._before: Sighting | None = None

    async def look(self) -> Sighting | None:
        container = await self._engine.find(self.host, self._key)
        if container is None:
            return None
        return self.state_of(container, await self._events(container["Id"]))

    def log_command(self, state: Sighting, since: str | None, *options: str) -> list[str]:
        command = [*self._program, "logs", "--timestamps", *options]
        if since:
            command.append(f"--since={since}")
        return [*command, state.identity]

    async def _events(self, container_id: str) -> list[Any]:
        if not self._has_events:
            return []
        filters = [
            f"--filter=container={container_id}",
            "--filter=event=start",
            "--filter=event=die",
            "--filter=event=oom",
        ]
        options = ["--since=1", "--until=0s", "--format={{json .}}", *filters]
        done = await ask_platform(self.host, [*self._program, "events", *options])
        return [json.loads(line) for line in done.stdout.splitlines()]

    def state_of(self, container: Any, events: list[Any]) -> Sighting:
        """Combine the output of `inspect` with the container's events, and with what the last look showed."""
        status = container["State"]
        started_at = seconds_since_1970(status["StartedAt"])
        before = self._before if self._before and self._before.identity == container["Id"] else None
        last_exit = _last_exit(status, events)
        kills = {event["timeNano"] / 1e9 for event in events if event["Action"] == "oom"}
        kills.update(before.memory_kills if before else ())
        if status["OOMKilled"] and last_exit and not (kills and self._has_events):
            kills.add(last_exit.at)
        self._before = Sighting(
            identity=container["Id"],
            name=container["Name"].lstrip("/"),
            container_id=container["Id"],
            is_running=_is_running(status),
            starts=self._count_starts(before, started_at, events),
            started_at=started_at,
            last_exit=last_exit,
            memory_kills=frozenset(kills),
            environment=dict(each.partition("=")[::2] for each in container["Config"]["Env"] or ()),
        )
        return self._before

    def _count_starts(self, before: Sighting | None, started_at: float | None, events: list[Any]) -> int:
        """The engine's own count leaves out a start by hand, and is reset by one."""
        if started_at is None:
            return 0
        if before is None or before.started_at is None:
            return 1
        if started_at == before.started_at:
            return before.starts
        # An event comes just after its start, so these are the starts from the earlier one to before the present one.
        times = [event["timeNano"] / 1e9 for event in events if event["Action"] == "start"]
        return before.starts + max(1, sum(before.started_at <= at < started_at for at in times))


def _is_running(status: Any) -> bool:
    return bool(status["Running"]) and not status.get("Restarting")


def _last_exit(status: Any, events: list[Any]) -> Exit | None:
    at = seconds_since_1970(status["FinishedAt"])
    if at is None:
        return None
    if not _is_running(status):
        return Exit(at, status["ExitCode"])
    deaths = (event for event in events if event["Action"] == "die" and event["timeNano"] / 1e9 >= at)
    return Exit(at, next((int(event["Actor"]["Attributes"]["exitCode"]) for event in deaths), None))
