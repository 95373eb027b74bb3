"""What a lab records of its ready system, and the campaign keys that lead to its nodes."""

import os
from pathlib import Path
from typing import Any

import msgspec

from shaketable.config.lab import VARIABLE
from shaketable.engine.hosts.helpers import helper_command
from shaketable.targets.systems.base import ReadySystem

_FILE = "system.json"


class LabState(msgspec.Struct):
    """The ready system of a lab."""

    folder: str
    system: str
    # As the user wrote them, over the lab's defaults. A credential is a placeholder of a variable.
    settings: dict[str, Any]
    hosts: list[str]
    # The hosts of each service.
    services: dict[str, list[str]]

    def save(self) -> None:
        Path(self.folder, _FILE).write_bytes(msgspec.json.encode(self))

    def service_keys(self, service: str) -> dict[str, Any]:
        """How a campaign finds, restarts and cuts a service. The paths are those in service.sh."""
        return {
            "pidfile": f"/run/shaketable-{service}.pid",
            "start": ["sh", f"{self.folder}/service.sh", "start", service],
            "disk": {"mount": f"/var/lib/shaketable/{service}"},
            "log": f"/var/log/shaketable/{service}.log",
        }

    def search_keys(self, system: ReadySystem[Any]) -> dict[str, Any]:
        """Where a search finds the nodes' logs, and how it starts the cluster again with empty data."""
        command = helper_command("targets.systems.lab_cluster", self.system, bare=False)
        return {
            "logs": [f"/var/log/shaketable/{service}.log" for service in self.services],
            "reset": [{"run": command, "timeout": f"{3 * system.healthy_within_s:g}s"}],
        }

    def resets(self) -> int:
        """How many times the cluster has been built."""
        return int(Path(self.folder, "resets").read_text())

    def count_reset(self) -> None:
        path = Path(self.folder, "resets")
        path.write_text(str(self.resets() + 1 if path.exists() else 1))


def current_lab(system: str) -> LabState | None:
    """The lab that this process is in, if it runs that system."""
    if VARIABLE not in os.environ:
        return None
    try:
        state = msgspec.json.decode(Path(os.environ[VARIABLE], _FILE).read_bytes(), type=LabState)
    except OSError:
        return None
    return state if state.system == system else None
