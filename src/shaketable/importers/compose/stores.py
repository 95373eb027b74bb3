"""Chooses the databases of a project that a first campaign writes to, and says which of them may lose writes."""

import re
from collections.abc import Collection, Sequence

from shaketable.importers.compose.project import ComposeProject
from shaketable.importers.starter import ServiceUnderTest, on_one_line

# These are looked for in a service's command and environment.
_READ_ONLY = re.compile(
    r"--(replicaof|slaveof|cluster-enabled yes|read[-_]only)|primary_conninfo|REPLICATION_MODE=(slave|replica)"
)
_JETSTREAM = re.compile(r"(?<!\S)--?(js|jetstream)\b")
_KEEPS_A_LOG = re.compile(r"--appendonly yes")
_EVICTS = re.compile(r"--maxmemory-policy allkeys")


def stores_section(
    project: ComposeProject, services: Sequence[ServiceUnderTest], drivers: Collection[str]
) -> tuple[list[str], list[str]]:
    """The lines of the campaign's `stores`, and what to tell the user about them."""
    entries, notes = {}, []
    for service in services:
        for name, keys in service.operations.items():
            system = keys["ping"].get("system") if isinstance(keys.get("ping"), dict) else None
            if system is None:
                continue
            if why := _why_not_written(project, service.keys["service"], system, drivers):
                notes.append(f"'{name}' is not checked for lost writes, because {why}.")
                continue
            is_cache = system == "redis" and _is_cache(project, service.keys["service"])
            entries[name] = {"may_lose_writes": is_cache}
            if is_cache:
                notes.append(f"'{name}' looks like a cache, so it may lose writes. If it must not, edit `stores`.")
    if not entries:
        return [], notes
    lines = [
        "# Each call of these operations writes a value, and all values are read back after each fault.",
        "# The report shows every loss. A loss fails the run, unless the store may lose writes, as a cache may.",
        "stores:",
        *(f"  {on_one_line(name)}: {on_one_line(keys)}" for name, keys in entries.items()),
    ]
    return lines, notes


def _why_not_written(project: ComposeProject, name: str, system: str, drivers: Collection[str]) -> str | None:
    settings, account = _settings(project, name), project.credentials(name, system)
    if project.replicas(name) > 1:
        return "its replicas each have their own data"
    if _READ_ONLY.search(settings):
        return "it is a replica, or a part of a cluster"
    if system == "nats" and not _JETSTREAM.search(settings):
        return "its command does not switch JetStream on"
    if system == "mariadb" and account.get("user") and not account.get("database"):
        return "its account has no database"
    if system not in drivers:
        return f"its driver is missing. Run pip install '.[{system}]' in a clone, and then `init` again"
    return None


def _is_cache(project: ComposeProject, name: str) -> bool:
    """Redis also holds jobs and sessions, so only the project's own words make it a cache."""
    settings = _settings(project, name)
    return ("cache" in name.lower() or bool(_EVICTS.search(settings))) and not _KEEPS_A_LOG.search(settings)


def _settings(project: ComposeProject, name: str) -> str:
    service = project.services[name]
    variables = [f"{key}={value}" for key, value in service.get("environment", {}).items()]
    return " ".join([*(service.get("entrypoint") or []), *(service.get("command") or []), *variables])
