"""The runtime of a service that is one Docker or Podman `container`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from shaketable.config.fields import Section, Text, word
from shaketable.config.runtimes import ServiceContext
from shaketable.core.description.replicas import Replica
from shaketable.runtimes.containers.engine import ContainerEngine
from shaketable.runtimes.containers.service import ReplicaRuntime


class EngineOptions(Section):
    """The keys that choose a container engine, and say how faults reach its containers."""

    engine: Annotated[Literal["docker", "podman"], word("docker", "podman")] = "docker"
    """The program that runs its containers."""
    context: Text | None = None
    """The Docker context or the Podman connection. By default the current one."""
    helper_image: Text | None = None
    """The image of a privileged helper that injects the faults, so that Shaketable needs no root."""


class ContainerOptions(EngineOptions):
    """The keys of a service that is one container."""

    container: Text | None = None
    """The exact name or the id of its container."""


class ContainerRuntime(ReplicaRuntime):
    """Attaches to a container. It counts as a host with the service's name."""

    options = ContainerOptions

    def replicas(self, options: ContainerOptions, context: ServiceContext) -> Mapping[str, Replica]:
        name = exact_name(options.container or "", "container", context)
        return {context.name: Replica(ContainerEngine(**engine_fields(options, context)), name)}

    def describe(self, options: ContainerOptions) -> str:
        return f"attached to the container {options.container}"


def engine_fields(options: EngineOptions, context: ServiceContext) -> dict[str, Any]:
    """The fields of the ContainerEngine that these keys choose."""
    return {
        "program": options.engine,
        "context": options.context and context.text(options.context, "context"),
        "host": context.client_host(),
        "helper_image": options.helper_image and context.text(options.helper_image, "helper_image"),
    }


def exact_name(given: str, key: str, context: ServiceContext) -> str:
    name = context.text(given, key)
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name):
        raise context.error(f"'{name}' is not the name of a {key}.", "Give its exact name, with no pattern.", key=key)
    return name
