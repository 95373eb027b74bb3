"""The helper pod: a privileged pod on the victim's node, in the victim's namespace, in which faults run."""

import json
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from shaketable.core.description.replicas import Helper, PlatformError
from shaketable.engine.leases.shell import library
from shaketable.runtimes.kubernetes.kubectl import Kubectl
from shaketable.runtimes.kubernetes.pods import RUN_LABEL

# containerd closes a command's input as soon as the command closes its standard error, so a parent holds that open.
_KEEPING_STREAMS_OPEN = ("sh", "-c", '"$@"; exit', "-")


class Owner(NamedTuple):
    """The pod that Shaketable runs in. When that is deleted, the cluster deletes the helpers that it owns."""

    name: str
    uid: str


async def find_owner(kubectl: Kubectl) -> Owner | None:
    """Shaketable's own pod, if it is in the helpers' namespace. An owner cannot be in another."""
    if kubectl.own_pod is None:
        return None
    try:
        return Owner(
            kubectl.own_pod, await kubectl.ask("get", "pod", kubectl.own_pod, "--output=jsonpath={.metadata.uid}")
        )
    except PlatformError:
        return None  # The pod has a host name other than its name. Its helpers still end by themselves.


def helper_manifest(image: str, node: str, name: str, tag: str, command: Sequence[str]) -> dict[str, Any]:
    container = {
        "name": "helper",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        # The kubelet would otherwise take $(...) for one of its variables, and $$ for $.
        "command": [word.replace("$", "$$") for word in command],
        "securityContext": {"privileged": True, "runAsUser": 0},
        # Without a request, a busy node would leave the timers of faults almost no CPU.
        "resources": {"requests": {"cpu": "100m", "memory": "32Mi"}},
    }
    spec = {
        "nodeName": node,
        "hostPID": True,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
    }
    metadata = {
        "name": name,
        # A service mesh's sidecar would keep the pod running after its deadline.
        "labels": {RUN_LABEL: tag, "sidecar.istio.io/inject": "false"},
        "annotations": {"linkerd.io/inject": "disabled"},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def helper_commands(kubectl: Kubectl, manifest: dict[str, Any], owner: Owner | None) -> Helper:
    name = manifest["metadata"]["name"]
    head = "\n".join([kubectl.shell_function, library("runtimes/kubernetes/helper"), f"helper={shlex.quote(name)}"])
    make = ["make_helper", json.dumps(manifest)]
    if owner:
        references = [{"apiVersion": "v1", "kind": "Pod", "name": owner.name, "uid": owner.uid}]
        owned = {**manifest, "metadata": {**manifest["metadata"], "ownerReferences": references}}
        make += [owner.name, owner.uid, json.dumps(owned)]
    return Helper(
        make=f"{head}\n{shlex.join(make)}",
        enter=(*kubectl.words, "exec", "--stdin", "--container=helper", name, "--", *_KEEPING_STREAMS_OPEN),
        remove=f"{head}\nremove_helper",
    )
