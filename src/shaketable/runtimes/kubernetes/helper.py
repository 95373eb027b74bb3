"""The helper pod: a privileged pod on the victim's node, in the victim's namespace, in which faults run."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from shaketable.core.description.replicas import Helper
from shaketable.engine.leases.shell import library
from shaketable.runtimes.kubernetes.kubectl import Kubectl
from shaketable.runtimes.kubernetes.pods import RUN_LABEL

# containerd closes a command's input as soon as the command closes its standard error, so a parent holds that open.
_KEEPING_STREAMS_OPEN = ("sh", "-c", '"$@"; exit', "-")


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


def helper_commands(kubectl: Kubectl, manifest: dict[str, Any]) -> Helper:
    name = manifest["metadata"]["name"]
    head = "\n".join([kubectl.shell_function, library("runtimes/kubernetes/helper"), f"helper={shlex.quote(name)}"])
    return Helper(
        make=f"{head}\nmake_helper {shlex.quote(json.dumps(manifest))}",
        enter=(*kubectl.words, "exec", "--stdin", "--container=helper", name, "--", *_KEEPING_STREAMS_OPEN),
        remove=f"{head}\nremove_helper",
    )
