"""Pods as the API describes them, and the choice of those that a service means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from shaketable.core.description.replicas import ReplicaState
from shaketable.runtimes.kubernetes.kubectl import Kubectl

# Helpers have this label, with the run's tag as its value. No selector ever chooses a pod that has it.
RUN_LABEL = "shaketable.run"
_WORKLOAD = re.compile(r"(?P<kind>statefulset|deployment)/(?P<name>[a-z0-9][a-z0-9.-]*)", re.IGNORECASE)
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


@dataclass(frozen=True)
class Pod:
    """One pod at one moment. `data` is its JSON."""

    data: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.data["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.data["metadata"]["uid"])

    @property
    def labels(self) -> Mapping[str, str]:
        return dict(self.data["metadata"].get("labels", {}))

    @property
    def created(self) -> str:
        return str(self.data["metadata"]["creationTimestamp"])

    @property
    def node(self) -> str:
        return str(self.data["spec"].get("nodeName", ""))

    @property
    def has_host_network(self) -> bool:
        return bool(self.data["spec"].get("hostNetwork"))

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(each["ip"] for each in self._status.get("podIPs", []))

    @property
    def is_ending(self) -> bool:
        """Whether it is being deleted, or has ended for good."""
        return "deletionTimestamp" in self.data["metadata"] or self._status.get("phase") in ("Succeeded", "Failed")

    @property
    def workload(self) -> str | None:
        """What controls it, such as `deployment/web`. It is None for a bare pod."""
        for owner in self.data["metadata"].get("ownerReferences", []):
            if owner.get("controller"):
                # A Deployment names each of its ReplicaSets after itself and the hash of the pods' template.
                suffix = f"-{self.labels.get('pod-template-hash')}"
                if owner["kind"] == "ReplicaSet" and owner["name"].endswith(suffix):
                    return f"deployment/{owner['name'].removesuffix(suffix)}"
                return f"{owner['kind'].lower()}/{owner['name']}"
        return None

    @property
    def keeps_its_name(self) -> bool:
        """Whether a pod that replaces it has the same name."""
        return self.workload is None or self.workload.startswith("statefulset/")

    @property
    def is_recreated(self) -> bool:
        """Whether something would replace it after a deletion. An operator's own kind of controller is trusted to."""
        return self.workload is not None and not self.workload.startswith(("node/", "job/"))

    @property
    def restarts_containers(self) -> bool:
        return bool(self.data["spec"].get("restartPolicy", "Always") == "Always")

    @property
    def containers(self) -> list[str]:
        return [each["name"] for each in self.data["spec"]["containers"]]

    @property
    def main_container(self) -> str | None:
        """Its only container, or the one that its annotation names. None if it does not say which is the main one."""
        if len(self.containers) == 1:
            return self.containers[0]
        named = self.data["metadata"].get("annotations", {}).get("kubectl.kubernetes.io/default-container")
        return str(named) if named in self.containers else None

    @property
    def default_container(self) -> str:
        """The container that `kubectl exec` would choose."""
        return self.main_container or self.containers[0]

    def image(self, container: str) -> str:
        return next(
            (each.get("image", "") for each in self.data["spec"]["containers"] if each["name"] == container), ""
        )

    def container_serving(self, port: int | str) -> str | None:
        """The container that declares a port with this number or name, or whose readiness probe calls it."""
        for container in self.data["spec"]["containers"]:
            ports = [each.get(key) for each in container.get("ports", []) for key in ("containerPort", "name")]
            probe = container.get("readinessProbe", {})
            ports += [probe[kind]["port"] for kind in ("httpGet", "tcpSocket", "grpc") if kind in probe]
            if port in ports:
                return str(container["name"])
        return None

    def container_id(self, container: str) -> str | None:
        """The runtime's id of the container, if it is running."""
        status = self._container_status(container)
        if "running" not in status.get("state", {}):
            return None
        return str(status["containerID"]).rpartition("/")[2]

    def waiting_reason(self, container: str) -> str:
        """The kubelet's word for why the container is not running, such as CrashLoopBackOff, or else the phase."""
        for state in self._container_status(container).get("state", {}).values():
            if "reason" in state:
                return str(state["reason"])
        return str(self._status.get("reason") or self._status.get("phase", "Pending"))

    @property
    def is_ready(self) -> bool:
        conditions = self._status.get("conditions", [])
        return not self.is_ending and any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    @property
    def _status(self) -> Mapping[str, Any]:
        return dict(self.data.get("status", {}))

    def _container_status(self, container: str) -> Mapping[str, Any]:
        return next((each for each in self._status.get("containerStatuses", []) if each["name"] == container), {})


@dataclass(frozen=True, kw_only=True)
class PodState(ReplicaState):
    """The state of a replica that is a pod."""

    pod: Pod
    running_replicas: int  # How many pods of its workload run.


@dataclass(frozen=True)
class Selection:
    """The pods that match a label selector and, if a `workload` is given, that it controls."""

    kubectl: Kubectl
    selector: str
    workload: str | None = None

    @classmethod
    def of(cls, kubectl: Kubectl, text: str) -> "Selection":
        """Read a label selector, `statefulset/NAME` or `deployment/NAME`. Raises PlatformError."""
        if not _WORKLOAD.fullmatch(text):
            return cls(kubectl, text)
        workload = text.lower()
        return cls(kubectl, _selector_text(kubectl.get(workload)["spec"]["selector"]), workload)

    def pods_now(self) -> list[Pod]:
        """Ask the cluster. Helpers and Shaketable's own pod are left out. Raises PlatformError."""
        listed = self.kubectl.get_path(f"{self.kubectl.pods_path}?{urlencode({'labelSelector': self.selector})}")
        pods = [pod for pod in map(Pod, listed["items"]) if self.workload in (None, pod.workload)]
        return [pod for pod in pods if RUN_LABEL not in pod.labels and pod.name != self.kubectl.own_pod]


def _selector_text(selector: Mapping[str, Any]) -> str:
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", []):
        terms.append(_OPERATORS[each["operator"]].format(key=each["key"], values=",".join(each.get("values", []))))
    return ",".join(terms)
