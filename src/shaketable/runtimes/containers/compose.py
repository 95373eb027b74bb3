"""The runtime of a service of a running Compose project. Its containers are found by the labels that Compose sets."""

import asyncio
import os
import tempfile
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from shaketable.config.fields import SmallCount, Text
from shaketable.config.runtimes import ServiceContext
from shaketable.core.description.hosts import Host, Machine
from shaketable.core.description.replicas import PlatformError, Replica, ReplicaState
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.hosts.remote import Connections
from shaketable.runtimes.containers.container import EngineOptions, engine_fields, exact_name
from shaketable.runtimes.containers.engine import ContainerEngine, state_of
from shaketable.runtimes.containers.service import ReplicaRuntime, ask_platform

OF_THE_RUN = "{{tag}}"  # As `project`, it stands for the project that the run itself brings up.
_LABEL = "com.docker.compose."


class ComposeServiceOptions(EngineOptions):
    """The keys of a service of a Compose project."""

    compose: Text | None = None
    """The Compose file of its running project."""
    service: Text | None = None
    """Its name in that file. By default its name here."""
    project: Text | None = None
    """The project's name. By default the one project that was started from the file."""
    replicas: SmallCount | None = None
    """How many containers it has. By default the engine is asked."""

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        self.only_with(self.compose is not None, "'compose'", "service", "project", "replicas")
        return self


@dataclass(frozen=True, kw_only=True)
class ComposeEngine(ContainerEngine):
    """An engine with one project on it. The key of a replica is SERVICE/NUMBER."""

    file: str
    project: str | None

    async def pinned(self, client: Host, tag: str) -> Self:
        engine = await super().pinned(client, tag)
        return replace(engine, project=tag) if self.project == OF_THE_RUN else engine

    async def resolve(self, client: Host, key: str) -> ReplicaState:
        service, _, number = key.partition("/")
        replicas = await self.replicas_of(client, service)
        if int(number) not in replicas:
            raise PlatformError(f"The Compose service '{service}' has no container number {number} in {self}.")
        return replicas[int(number)]

    async def find(self, client: Host, key: str) -> dict[str, Any] | None:
        service, _, number = key.partition("/")
        return (await self._containers_of(client, service)).get(int(number))

    async def omissions(self, client: Host, keys: Collection[str]) -> list[str]:
        """A replica that `replicas` leaves out would go on serving during a fault on all the others."""
        found = []
        for service in sorted({key.partition("/")[0] for key in keys}):
            for number, state in (await self.replicas_of(client, service)).items():
                if state.is_running and f"{service}/{number}" not in keys:
                    cause = f"The Compose service '{service}' also runs as '{state.name}', which `replicas` leaves out."
                    found.append(f"{cause} Correct `replicas`, or remove it.")
        return found

    async def replicas_of(self, client: Host, service: str) -> dict[int, ReplicaState]:
        """The service's containers, by their numbers. Raises PlatformError if it has none."""
        containers = await self._containers_of(client, service)
        if not containers:
            project = f"the project '{self.project}'" if self.project else f"a project from {self.file}"
            remedy = "Bring the project up first, or check `service` and `project`."
            raise PlatformError(f"There is no container of the service '{service}' of {project} in {self}. {remedy}")
        return {number: state_of(each) for number, each in containers.items()}

    async def _containers_of(self, client: Host, service: str) -> dict[int, dict[str, Any]]:
        labels = [f"service={service}", *([f"project={self.project}"] if self.project else [])]
        filters = [f"--filter=label={_LABEL}{label}" for label in labels]
        done = await ask_platform(client, [*self.command, "ps", "--all", "--quiet", "--no-trunc", *filters])
        if done.status != 0:
            raise self._failure(done)
        described = await self.inspect(client, done.stdout.split()) if done.stdout.strip() else []
        ours = [each for each in described if self._is_replica(each, service)]
        projects = sorted({_label(each, "project") for each in ours})
        if len(projects) > 1:
            raise PlatformError(f"The projects {' and '.join(projects)} both come from {self.file}. Give a `project`.")
        # While Compose replaces a container, the old one and the new one have the same number.
        ours.sort(key=lambda each: (each["State"]["Running"], each["Created"]))
        return {int(_label(each, "container-number") or 1): each for each in ours}

    def _is_replica(self, described: dict[str, Any], service: str) -> bool:
        """What `compose run` starts is not a replica."""
        if _label(described, "service") != service or _label(described, "oneoff") == "True":
            return False
        if self.project:
            return _label(described, "project") == self.project
        folder = Path(_label(described, "project.working_dir"))
        files = [str(folder / each) for each in _label(described, "project.config_files").split(",")]
        if self.host:
            return self.file in files
        return os.path.realpath(self.file) in map(os.path.realpath, files)


class ComposeRuntime(ReplicaRuntime):
    """Attaches to the containers of a Compose service. One counts as the host NAME, and several as NAME-1 and so on."""

    options = ComposeServiceOptions

    def replicas(self, options: ComposeServiceOptions, context: ServiceContext) -> Mapping[str, Replica]:
        service = exact_name(options.service or context.name, "service", context)
        project = options.project
        if project not in (None, OF_THE_RUN):
            project = exact_name(project or "", "project", context)
        file = context.reader.directory(context.at("compose")) / context.text(options.compose or "", "compose")
        engine = ComposeEngine(**engine_fields(options, context), file=os.path.normpath(file), project=project)
        numbers = list(range(1, (options.replicas or 0) + 1))
        if not numbers:
            try:
                with ThreadPoolExecutor(1) as thread:  # This thread may have an event loop already.
                    listing = _numbers(engine, service, context.machines.get(engine.host or ""))
                    numbers = thread.submit(asyncio.run, listing).result()
            except PlatformError as error:
                raise context.reader.document.error(context.at("compose"), str(error)) from None
        if len(numbers) == 1:
            return {context.name: Replica(engine, f"{service}/{numbers[0]}")}
        return {f"{context.name}-{number}": Replica(engine, f"{service}/{number}") for number in numbers}

    def describe(self, options: ComposeServiceOptions) -> str:
        return f"a service of {options.compose}"


async def _numbers(engine: ComposeEngine, service: str, machine: Machine | None) -> list[int]:
    """Ask the engine which replicas the service has, from this machine or from the one given."""
    with tempfile.TemporaryDirectory(prefix="shaketable-list-") as folder:
        connections = Connections(Path(folder), "list")
        try:
            return sorted(await engine.replicas_of(connections.to(machine.route) if machine else LocalHost(), service))
        finally:
            await connections.close()


def _label(described: dict[str, Any], name: str) -> str:
    return str((described["Config"].get("Labels") or {}).get(_LABEL + name, ""))
