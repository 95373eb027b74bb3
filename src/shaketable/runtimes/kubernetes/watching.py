"""Watches one container of a pod."""

from typing import TYPE_CHECKING, Any

from shaketable.core.description.hosts import Host
from shaketable.core.description.sightings import Exit, ReplicaSource, Sighting
from shaketable.engine.replicas.logs import seconds_since_1970

if TYPE_CHECKING:
    from shaketable.runtimes.kubernetes.cluster import PodPlatform


class PodSource(ReplicaSource):
    """Reads a pod's status, and its log through `kubectl`."""

    resolution_s = 1.0

    def __init__(self, client: Host, platform: "PodPlatform", key: str) -> None:
        super().__init__(client)
        self._platform, self._key = platform, key
        self._container = ""

    async def look(self) -> Sighting | None:
        pod = await self._platform.pod_now(self._key)
        if pod is None:
            return None
        self._container = self._platform.container_of(pod)
        return pod_state(pod.data, self._container)

    def log_command(self, state: Sighting, since: str | None, *options: str) -> list[str]:
        command = [
            *self._platform.kubectl.words,
            "logs",
            state.name,
            f"--container={self._container}",
            "--timestamps",
            *options,
        ]
        if since:
            command.append(f"--since-time={since}")
        return command

    def previous_log_command(self, state: Sighting, since: str | None) -> list[str]:
        return self.log_command(state, since, "--previous")


def pod_state(pod: Any, container: str) -> Sighting:
    """The state of one container of a pod, from the pod's JSON."""
    status = _named(pod.get("status", {}).get("containerStatuses", []), container)
    state = status.get("state", {})
    endings = [each["terminated"] for each in (state, status.get("lastState", {})) if "terminated" in each]
    exits = [
        (Exit(at, ending["exitCode"]), ending.get("reason"))
        for ending in endings
        if (at := seconds_since_1970(ending.get("finishedAt")))
    ]
    latest_run: Any = state.get("running") or next(iter(endings), {})
    variables = _named(pod["spec"]["containers"], container).get("env", [])
    return Sighting(
        identity=pod["metadata"]["uid"],
        name=pod["metadata"]["name"],
        container_id=status.get("containerID", "").rpartition("/")[2],
        is_running="running" in state,
        starts=status["restartCount"] + 1 if latest_run else 0,
        started_at=seconds_since_1970(latest_run.get("startedAt")),
        last_exit=exits[0][0] if exits else None,
        memory_kills=frozenset(ending.at for ending, reason in exits if reason == "OOMKilled"),
        environment={each["name"]: each.get("value", "") for each in variables},
    )


def _named(entries: list[Any], name: str) -> Any:
    return next((entry for entry in entries if entry["name"] == name), {})
