"""Turns a project into a copy that shares no name, port, network or data with it, and refuses one that must."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from shaketable.importers.compose.mounts import PrivateMounts
from shaketable.importers.compose.project import ComposeProject

# A reverse proxy that reads labels would send real users to the copy, and a log driver would mix their logs.
_DROPPED = ("container_name", "ports", "profiles", "labels", "label_file", "logging", "develop", "mac_address")
# With these, a container reaches beyond its project.
_REFUSED = ("privileged", "devices", "device_cgroup_rules", "external_links", "use_api_socket", "provider", "models")
# With these, it can set this machine's clock, or change its kernel.
_REFUSED_CAPABILITIES = ("ALL", "SYS_TIME", "SYS_MODULE", "SYS_RAWIO")
# It lets a probe in. With no masquerading, the service still cannot connect to another machine.
_PROBE_NETWORK = {"driver_opts": {"com.docker.network.bridge.enable_ip_masquerade": "false"}}
_NAMESPACES = ("network_mode", "pid", "ipc")
# With these, a build would change the user's own images and caches.
_DROPPED_FROM_BUILD = ("tags", "cache_to")


class PrivateCopy:
    """The project as a run brings it up. Creating this raises InputError if the project cannot be made safe."""

    def __init__(self, project: ComposeProject) -> None:
        self.project = project
        for name, service in project.services.items():
            for setting in _unsafe_settings(service):
                cause = f"has `{setting}`, so its copy could disturb this machine or a running project"
                raise project.refusal(name, cause, "Remove that key, or give the service a profile.")
        self.mounts = PrivateMounts(project)

    @property
    def notes(self) -> list[str]:
        """How the copy differs from the project in ways that may change a result."""
        networks = self.project.config.get("networks", {})
        notes = [
            f"The network '{name}' is replaced by a private bridge."
            for name, network in networks.items()
            if network.get("external") or network.get("driver", "bridge") != "bridge"
        ]
        notes += [
            f"'{name}' does not get its name for this machine (host-gateway)."
            for name, service in self.project.services.items()
            if any(map(_is_this_machine, service.get("extra_hosts", [])))
        ]
        return [*self.mounts.notes, *notes]

    def can_publish(self, name: str) -> bool:
        """Whether the service has a network of its own, on which Docker can publish its ports."""
        return self.project.services[name].get("network_mode") in (None, "bridge")

    def config(self, tag: str, values: Mapping[str, object]) -> dict[str, Any]:
        """The Compose file of the run with this tag. It publishes the ports that `values` has placeholders for."""
        original = self.project.config
        networks: dict[str, Any] = {
            name: {"internal": each.get("internal", False)} for name, each in original.get("networks", {}).items()
        }
        services = {name: self._service(name, tag, values) for name in self.project.services}
        for name, service in services.items():
            if service["ports"] and self._is_internal(name):
                network = f"shaketable-probe-{name}"
                service["networks"], networks[network] = {**service["networks"], network: None}, _PROBE_NETWORK
        return {
            "name": tag,
            "services": services,
            "networks": {"default": {}, **networks},
            "volumes": self.mounts.volumes,
            **{key: original[key] for key in ("secrets", "configs") if key in original},
        }

    def image(self, name: str, tag: str) -> str:
        """The service's image. One that the project builds gets the run's name, so that the user's own stays."""
        services = self.project.services
        image = services[name].get("image")
        sharing = [other for other, service in services.items() if image and service.get("image") == image]
        builders = [each for each in (name, *sharing) if "build" in services[each]]
        return f"{tag}-{builders[0].lower()}" if builders else str(image)

    def _is_internal(self, name: str) -> bool:
        """Whether all of the service's networks are internal, on which Docker publishes no port."""
        own = self.project.services[name].get("networks", {})
        return bool(own) and all(self.project.config["networks"][each].get("internal") for each in own)

    def _service(self, name: str, tag: str, values: Mapping[str, object]) -> dict[str, Any]:
        original = self.project.services[name]
        service = {key: value for key, value in original.items() if key not in _DROPPED and value is not None}
        service["image"] = self.image(name, tag)
        service["ports"] = list(self._ports(name, values))
        service["volumes"] = [self.mounts.private(mount) for mount in original.get("volumes", [])]
        service["extra_hosts"] = [each for each in original.get("extra_hosts", []) if not _is_this_machine(each)]
        if service["image"] != original.get("image"):
            service["pull_policy"] = "never"
        elif original.get("pull_policy") != "never":
            service["pull_policy"] = "missing"  # A newer image would replace the one that the user's project uses.
        if "build" in original:
            service["build"] = {key: each for key, each in original["build"].items() if key not in _DROPPED_FROM_BUILD}
        if original.get("network_mode") == "bridge":  # All the engine's other containers may be on that one.
            del service["network_mode"]
            service["networks"] = {"default": None}
        if "container_name" in original and "networks" in service:  # Other services may call it by that name.
            service["networks"] = {
                network: _with_alias(options or {}, original["container_name"])
                for network, options in service["networks"].items()
            }
        return service

    def _ports(self, name: str, values: Mapping[str, object]) -> Iterator[dict[str, Any]]:
        """Each port is fixed, because Docker would choose another at each restart. Replicas take consecutive ones."""
        pattern = re.compile(rf"port\.{self.project.port_name(name)}(\d+)")
        for placeholder, value in values.items():
            found = pattern.fullmatch(placeholder)
            if found:
                last = int(str(value)) + self.project.replicas(name) - 1
                published = f"{value}-{last}" if self.project.replicas(name) > 1 else str(value)
                yield {"target": int(found[1]), "host_ip": "127.0.0.1", "published": published}


def _unsafe_settings(service: Mapping[str, Any]) -> Iterator[str]:
    yield from (key for key in _REFUSED if service.get(key))
    for capability in service.get("cap_add", []):
        if capability.upper().removeprefix("CAP_") in _REFUSED_CAPABILITIES:
            yield f"cap_add: {capability}"
    for key in _NAMESPACES:
        mode = service.get(key)
        is_private = mode in (None, "none", "bridge", "private", "shareable") or str(mode).startswith("service:")
        if not is_private:
            yield f"{key}: {mode}"
    yield from (f"volumes_from: {each}" for each in service.get("volumes_from", []) if each.startswith("container:"))
    for options in service.get("networks", {}).values():
        yield from (key for key in ("ipv4_address", "ipv6_address") if key in (options or {}))


def _is_this_machine(extra_host: str) -> bool:
    return extra_host.endswith("host-gateway")


def _with_alias(options: Mapping[str, Any], alias: str) -> dict[str, Any]:
    return {**options, "aliases": list(dict.fromkeys([*options.get("aliases", []), alias]))}
