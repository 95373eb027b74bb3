"""Writes the campaign that `init --namespace` starts from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shaketable.core.description.replicas import PlatformError
from shaketable.core.errors import input_error
from shaketable.importers.images import USUAL_PORTS, system_of
from shaketable.importers.starter import (
    FAULT_TYPES,
    HTTP_ANSWERS,
    HTTP_PORTS,
    ServiceUnderTest,
    each_in_turn,
    on_one_line,
)
from shaketable.runtimes.kubernetes.kubectl import pinned_kubectl
from shaketable.runtimes.kubernetes.pods import Pod, Selection
from shaketable.runtimes.kubernetes.roster import Roster
from shaketable.runtimes.kubernetes.services import selects

_Json = Mapping[str, Any]
_KINDS = ("deployment/", "statefulset/")


def namespace_starter(namespace: str) -> tuple[str, str]:
    """The text of a campaign for the workloads of a namespace, and what to tell the user. Raises InputError."""
    try:
        kubectl = pinned_kubectl(None, namespace)
        pods = [pod for pod in Selection(kubectl, "").pods_now() if not pod.is_ending]
        fronts = kubectl.get_path(kubectl.services_path)["items"]
    except PlatformError as error:
        raise input_error(str(error)) from None
    keys = {"namespace": kubectl.namespace}
    if not kubectl.is_in_cluster:
        keys["context"] = kubectl.context
    if image := os.environ.get("SHAKETABLE_HELPER_IMAGE"):
        keys["helper_image"] = image
    workloads = sorted({pod.workload for pod in pods if pod.workload and pod.workload.startswith(_KINDS)})
    services = [
        _service(_name(workload, workloads), {"pods": workload, **keys}, pods, fronts) for workload in workloads
    ]
    if not any(service.operations for service in services):
        cause = f"No Service in {kubectl.place} has a TCP port that leads to a Deployment or a StatefulSet."
        raise input_error(cause, "Check the namespace, and that its pods run.")
    lines = [
        "# yaml-language-server: $schema=campaign.schema.json",
        f"name: {on_one_line(kubectl.namespace)}",
        "# A run breaks these very pods, and not a copy of them. {{service.NAME}} is the address of a Service.",
        *each_in_turn(services),
    ]
    notes = [f"A run takes down each workload in {kubectl.place}, in turn."]
    if unprobed := [service.name for service in services if not service.operations]:
        notes.append(f"These get no probe, so the report cannot show when they are down: {', '.join(unprobed)}.")
    with_sidecars = {pod.workload for pod in pods if len(pod.containers) > 1}
    if unsure := [
        each.name for each in services if each.keys["pods"] in with_sidecars and "container" not in each.keys
    ]:
        notes.append(f"These have several containers, so give each the `container` to break: {', '.join(unsure)}.")
    if not image:
        notes.append("It only deletes pods. To crash, freeze and isolate them, set SHAKETABLE_HELPER_IMAGE for `init`.")
    return "\n".join(lines) + "\n", "\n".join([*notes, "Next: shaketable run"])


def _name(workload: str, workloads: Sequence[str]) -> str:
    """The workload's own name, unless a workload of the other kind has it too."""
    name = workload.partition("/")[2]
    is_shared = all(kind + name in workloads for kind in _KINDS)
    return workload.replace("/", "-") if is_shared else name


def _service(name: str, keys: Mapping[str, str], pods: Sequence[Pod], fronts: Sequence[_Json]) -> ServiceUnderTest:
    roster = Roster(name, [pod for pod in pods if pod.workload == keys["pods"]])
    host = roster.hosts[0]
    pod = roster.last_pod(host)
    operations: dict[str, _Json] = {}
    for front in fronts:
        if selects(front, pod):
            for title, probe in _probes(front, pod, host):
                operations[title if front["metadata"]["name"] == name else f"{name}-via-{title}"] = probe
    # An isolation that matches no packet would make the run inconclusive.
    may_isolate = operations and not pod.has_host_network
    fault_types = [each for each in FAULT_TYPES if may_isolate or each != "isolate"]
    if "helper_image" not in keys:
        fault_types = ["delete"]
    if len(pod.containers) > 1 and (container := _serving_container(pod, fronts)):
        keys = {**keys, "container": container}
    return ServiceUnderTest(name, keys, len(roster.hosts), operations, fault_types)


def _serving_container(pod: Pod, fronts: Sequence[_Json]) -> str | None:
    """The container that answers the pod's Services. Faults would otherwise hit the first, which may be a sidecar."""
    ports = [port["targetPort"] for front in fronts if selects(front, pod) for port in front["spec"].get("ports", [])]
    return next(filter(None, map(pod.container_serving, ports)), None)


def _probes(front: _Json, pod: Pod, host: str) -> Iterator[tuple[str, _Json]]:
    """An operation for each TCP port of a Service. A headless Service is probed at the address of its first pod."""
    name, is_headless = front["metadata"]["name"], front["spec"].get("clusterIP") == "None"
    address = f"{{{{address.{host}}}}}" if is_headless else f"{{{{service.{name}}}}}"
    containers = pod.data["spec"]["containers"]
    ports = [each for each in front["spec"].get("ports", []) if each["protocol"] == "TCP"]
    for each in ports:
        target = _port_number(each["targetPort"], containers)
        if target is None:
            continue
        title = name if each is ports[0] else f"{name}-{each['port']}"
        port = target if is_headless else each["port"]
        path = _health_path(target, containers)
        is_called_http = "http" in (each.get("appProtocol"), each.get("name", "").partition("-")[0])
        systems = (system_of(container["image"]) for container in containers)
        system = next((each for each in systems if each and USUAL_PORTS[each] == target), None)
        if path:
            yield title, {"http": {"url": f"http://{address}:{port}{path}", "connections": "new"}}
        elif system:
            yield title, {"ping": {"system": system, "login": False, "address": address, "port": port}}
        elif is_called_http or target in HTTP_PORTS:
            yield title, {"http": {"url": f"http://{address}:{port}/", "connections": "new"}, "outcomes": HTTP_ANSWERS}
        else:
            yield title, {"ping": {"address": address, "port": port}}


def _port_number(port: int | str, containers: Sequence[_Json]) -> int | None:
    """The number of a port that is given by its number or by its name."""
    named = {each.get("name"): each["containerPort"] for container in containers for each in container.get("ports", [])}
    return port if isinstance(port, int) else named.get(port)


def _health_path(port: int, containers: Sequence[_Json]) -> str | None:
    """The path that the kubelet asks this port for, if it does so with a plain request."""
    for container in containers:
        request = container.get("readinessProbe", {}).get("httpGet", {})
        is_plain = request.get("scheme") == "HTTP" and "httpHeaders" not in request and "{" not in request["path"]
        if is_plain and _port_number(request["port"], containers) == port:
            return f"/{request['path'].lstrip('/')}"
    return None
