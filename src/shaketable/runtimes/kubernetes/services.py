"""The Services of a namespace: the virtual addresses through which its pods are called."""

from collections.abc import Collection, Mapping
from typing import Any

from shaketable.core.description.replicas import PlatformError
from shaketable.runtimes.kubernetes.kubectl import DNS_LABEL, Kubectl
from shaketable.runtimes.kubernetes.pods import Pod


def service_address(kubectl: Kubectl, name: str) -> str | None:
    """The cluster address of a Service, or None if the namespace has no such Service. Raises PlatformError."""
    if not DNS_LABEL.fullmatch(name):
        return None
    address = kubectl.call("get", "service", name, "--ignore-not-found", "--output=jsonpath={.spec.clusterIP}")
    if address == "None":
        raise PlatformError(f"The Service '{name}' is headless, so it has no address. Use {{{{address.POD}}}}.")
    return address or None


def selects(service: Mapping[str, Any], pod: Pod) -> bool:
    selector = service["spec"].get("selector")
    return bool(selector) and selector.items() <= pod.labels.items()


def addresses_only_for(kubectl: Kubectl, uids: Collection[str]) -> dict[str, list[str]]:
    """For each of these pods, the addresses of its Services that lead to no pod but these. Raises PlatformError."""
    pods = [pod for pod in map(Pod, kubectl.get_path(kubectl.pods_path)["items"]) if not pod.is_ending]
    found: dict[str, list[str]] = {uid: [] for uid in uids}
    for service in kubectl.get_path(kubectl.services_path)["items"]:
        behind = {pod.uid for pod in pods if selects(service, pod)}
        if behind <= found.keys():
            for uid in behind:
                found[uid] += [address for address in service["spec"].get("clusterIPs", []) if address != "None"]
    return found
