"""Measures a container by its control groups, as Docker and the kubelet do."""

import shlex
from importlib.resources import files
from typing import NamedTuple

from shaketable.engine.runner import Runner
from shaketable.meters.machine import numbers_in

FUNCTIONS = files("shaketable.meters").joinpath("cgroups.sh").read_text(encoding="utf-8")
# A helper container has its own /sys, so the path goes through the first process of the host.
_HOST_FILES = "/proc/1/root"
_ROOT = f"{_HOST_FILES}/sys/fs/cgroup"


class GroupUsage(NamedTuple):
    """What a container uses at the time `at`. A figure is None if the kernel does not account for it."""

    at: float
    working_set: float | None
    memory_limit: float  # The container's own limit, or else the memory of its host.
    cpu_s: float | None


def group_usage(report: str) -> GroupUsage:
    """Parse the output of `read_groups`. The working set leaves out the file cache that the kernel drops first."""
    found = numbers_in(report)
    working_set = cpu_s = None
    for used, cached in (("memory.current", "inactive_file"), ("memory.usage_in_bytes", "total_inactive_file")):
        if used in found:
            working_set = max(found[used] - found.get(cached, 0), 0)
    if "usage_usec" in found:
        cpu_s = found["usage_usec"] / 1e6
    elif "cpuacct.usage" in found:
        cpu_s = found["cpuacct.usage"] / 1e9
    limit = min(found[name] for name in ("MemTotal", "memory.max", "memory.limit_in_bytes") if name in found)
    return GroupUsage(found["uptime_cs"] / 100, working_set, limit, cpu_s)


class ContainerGroups:
    """Follows the control groups of one replica, through restarts and replacements."""

    def __init__(self, runner: Runner, service: str, host: str) -> None:
        self._runner, self._service, self._host = runner, service, host
        self._folders: list[str] = []
        self._container_id = ""  # The container whose groups those are.

    async def usage(self) -> GroupUsage | None:
        """Return None if the container is not running."""
        services = self._runner.services
        state = services.replicas.watchers[self._service, self._host].state
        if state is None or not state.is_running:
            return None
        if not self._folders or state.container_id != self._container_id:
            search = f"running || exit 1\n{FUNCTIONS}\nfind_groups {_ROOT} {shlex.quote(state.container_id)}"
            done = await services.ask(self._service, search, self._host)
            if done.status != 0:
                return None
            self._folders, self._container_id = done.stdout.splitlines(), state.container_id
        script = f"{FUNCTIONS}\nread_groups {shlex.join(self._folders)}"
        done = await services.ask(self._service, script, self._host)
        if done.status != 0:
            self._folders = []
            return None
        return group_usage(done.stdout)
