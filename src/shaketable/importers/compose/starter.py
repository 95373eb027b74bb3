"""Writes the campaign that `init --from compose.yaml` starts from."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from shaketable.core.errors import input_error
from shaketable.importers.compose.private_copy import PrivateCopy
from shaketable.importers.compose.project import ComposeProject, read_project
from shaketable.importers.compose.stores import stores_section
from shaketable.importers.images import USUAL_PORTS, image_name
from shaketable.importers.starter import (
    FAULT_TYPES,
    HTTP_ANSWERS,
    HTTP_PORTS,
    ServiceUnderTest,
    each_in_turn,
    on_one_line,
)

_HEALTH_URL = re.compile(r"""http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d+))?(/[\w./-]*)?(?![^\s"';|&])""")
_USUAL_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_WORKER_NAME = re.compile(r"worker|consumer|scheduler|celery|sidekiq", re.IGNORECASE)
_MOST_PORTS = 8


def compose_starter(file: Path, folder: Path, drivers: Collection[str] = ()) -> tuple[str, str]:
    """The text of a campaign in `folder`, and what to tell the user. Raises InputError.

    `drivers` names the ready systems whose Python client is installed.
    """
    files = [file, *_usual_override(file)]
    copy = PrivateCopy(read_project(files))
    project = copy.project
    path, *overrides = (os.path.relpath(each.absolute(), folder.resolve()) for each in files)
    lasting = [name for name in project.services if project.replicas(name) and not _may_be_one_shot(project, name)]
    services = [_service(copy, name, path) for name in lasting]
    if not any(service.operations for service in services):
        cause = "No service has a TCP port to probe, so a run could measure nothing."
        raise input_error(cause, "Give one `ports` or `expose`.", file=file)
    _refuse_shared_placeholders(project, lasting)
    notes = copy.notes
    if left_out := [name for name in project.services if name not in lasting]:
        notes.append(f"These get no fault, because they may not keep running: {', '.join(left_out)}.")
        notes.append("If one of them does, add it to the campaign's `services` and `scenarios`.")
    if unprobed := [service.name for service in services if not service.operations]:
        notes.append(f"These get no probe, so the report cannot show when they are down: {', '.join(unprobed)}.")
    stores, store_notes = stores_section(project, services, drivers)
    lines = [
        "# yaml-language-server: $schema=campaign.schema.json",
        f"name: {on_one_line(project.config['name'])}",
        "# The run brings up its own copy of this project, with new volumes, and removes it afterwards.",
        "# {{port.SERVICE_PORT}} publishes that port of the copy on 127.0.0.1.",
        f"compose: {on_one_line({'file': path, 'overrides': overrides} if overrides else path)}",
        *each_in_turn(services),
        *stores,
    ]
    notes += store_notes
    notes.append("The copy has the project's settings. If they name a server outside the project, it will use that.")
    return "\n".join(lines) + "\n", "\n".join([*notes, "Next: shaketable run"])


def _refuse_shared_placeholders(project: ComposeProject, names: Sequence[str]) -> None:
    """Names such as `a.b` and `a-b` are the same in a placeholder."""
    owners: dict[str, str] = {}
    for name in names:
        for port in _ports(project, name):
            placeholder = f"port.{project.port_name(name)}{port}"
            if owners.setdefault(placeholder, name) != name:
                cause = f"The services '{owners[placeholder]}' and '{name}' would share {{{{{placeholder}}}}}."
                raise input_error(cause, "Rename one of them.", file=project.file)


def _name_in_campaign(project: ComposeProject, name: str) -> str:
    """The replicas of `web` are the hosts `web-1`, `web-2` and so on, so no service may have such a name."""
    other, _, number = name.rpartition("-")
    is_taken = other in project.services and project.replicas(other) > 1 and number.isdecimal()
    return f"{name}-service" if is_taken else name


def _usual_override(file: Path) -> list[Path]:
    """The file that `docker compose up` would merge in by itself."""
    candidates = [file.with_name(f"{file.stem}.override{suffix}") for suffix in (".yml", ".yaml")]
    return [each for each in candidates if file.name in _USUAL_FILES and each.is_file()][:1]


def _conditions_on(project: ComposeProject, name: str) -> list[str]:
    """What other services wait for before they start, such as `service_healthy`."""
    needs = (service.get("depends_on", {}) for service in project.services.values())
    return [each[name]["condition"] for each in needs if name in each]


def _may_be_one_shot(project: ComposeProject, name: str) -> bool:
    service, conditions = project.services[name], _conditions_on(project, name)
    if "service_completed_successfully" in conditions:
        return True
    if service.get("restart") in ("always", "unless-stopped") or _ports(project, name) or "healthcheck" in service:
        return False
    if _WORKER_NAME.search(name):
        return False
    return not conditions or service.get("restart") == "no" or str(service.get("restart")).startswith("on-failure")


def _ports(project: ComposeProject, name: str) -> list[int]:
    """The service's published and exposed TCP ports. A known image that runs its own server has that one's too."""
    service, system = project.services[name], project.system(name)
    ports = [each["target"] for each in service.get("ports", []) if each.get("protocol", "tcp") == "tcp"]
    exposed = (str(each).removesuffix("/tcp") for each in service.get("expose", []))
    ports += [int(each) for each in exposed if each.isdecimal()]
    if system and _runs_its_server(service):
        ports.insert(0, _port_of_system(service, system))
    return list(dict.fromkeys(ports))[:_MOST_PORTS]


def _runs_its_server(service: dict[str, Any]) -> bool:
    """A database's image is also used for its client, as in a service that loads some data."""
    command = " ".join([*(service.get("entrypoint") or []), *(service.get("command") or [])])
    name = image_name(service["image"]).partition("-")[0]
    server = re.search(rf"(^|[ /])({name}|postgres|mysqld|mariadbd|\w+-server)( -| /|$)", command)
    return not command or command.startswith("-") or (server is not None and "--sentinel" not in command)


def _port_of_system(service: dict[str, Any], system: str) -> int:
    environment = service.get("environment", {})
    chosen = re.search(r"(?:--port[ =]|(?<!\S)-p |(?<!\S)port=)(\d+)", " ".join(service.get("command") or []))
    if chosen:
        return int(chosen[1])
    if system == "postgresql" and str(environment.get("PGPORT")).isdecimal():
        return int(environment["PGPORT"])
    return USUAL_PORTS[system]


def _service(copy: PrivateCopy, name: str, path: str) -> ServiceUnderTest:
    project = copy.project
    operations = dict(_probes(project, name)) if copy.can_publish(name) else {}
    # An isolation that matches no packet would make the run inconclusive.
    has_traffic = operations or (_conditions_on(project, name) and "network_mode" not in project.services[name])
    fault_types = [each for each in FAULT_TYPES if has_traffic or each != "isolate"]
    keys: dict[str, Any] = {"compose": path, "service": name}
    if project.replicas(name) > 1:
        keys["replicas"] = project.replicas(name)
    return ServiceUnderTest(_name_in_campaign(project, name), keys, project.replicas(name), operations, fault_types)


def _probes(project: ComposeProject, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """An operation for each port, and one for the path that the service's health check asks for."""
    service, system, ports = project.services[name], project.system(name), _ports(project, name)
    health = _HEALTH_URL.search(" ".join(service.get("healthcheck", {}).get("test", [])))
    health_port = int(health[1] or 80) if health else None
    declared = [each["target"] for each in service.get("ports", []) if each.get("app_protocol") == "http"]
    for port in ports:
        title = name if port == ports[0] else f"{name}-{port}"
        placeholder = f"{{{{port.{project.port_name(name)}{port}}}}}"
        if system and port == _port_of_system(service, system):
            yield title, {"ping": {"system": system, "port": placeholder}}
        elif port in (*HTTP_PORTS, *declared, health_port):
            yield title, {"http": f"http://127.0.0.1:{placeholder}/", "outcomes": HTTP_ANSWERS}
            if health and port == health_port and health[2] not in (None, "/"):
                yield f"{title}-health", {"http": f"http://127.0.0.1:{placeholder}{health[2]}"}
        else:
            yield title, {"ping": placeholder}
