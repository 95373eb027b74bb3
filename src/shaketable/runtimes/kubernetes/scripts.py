"""The sh with which leases and calls use kubectl."""

import json
import secrets
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from shaketable.config.commands import SHELLS
from shaketable.runtimes.kubernetes.kubectl import Kubectl
from shaketable.runtimes.kubernetes.pods import Pod, Selection

# Reads a row for each pod. It succeeds if the victim has a new container, or is gone and its workload is whole again.
_IS_BACK = """
{ owner = $2; sub("-" $3 "$", "", owner); sub(".*/", "", $5) }
$4 == "" && $1 == victim { is_there = 1; is_new = $6 != "" && $5 != container }
$4 == "" && $6 != "" && owner == workload { running++ }
END { exit !(is_there ? is_new : running >= wanted) }
"""
# Sets each variable to the lines of the input that come before the next marker.
_READ_VARIABLES = """for st_name in $2; do
    st_value= st_break=
    while IFS= read -r st_line && [ "$st_line" != "$1" ]; do
        st_value=$st_value$st_break$st_line st_break='
'
    done
    export "$st_name=$st_value"
done
shift 2
exec "$@"
"""


def is_back(selection: Selection, pod: Pod, container: str, replicas: int) -> str:
    """The sh that succeeds once the pod's container runs anew, or its workload has as many running `replicas` again."""
    status = f'.status.containerStatuses[?(@.name=="{container}")]'
    fields = (
        ".metadata.name",
        ".metadata.ownerReferences[?(@.controller==true)].name",
        ".metadata.labels.pod-template-hash",
        ".metadata.deletionTimestamp",
        f"{status}.containerID",
        f"{status}.state.running.startedAt",
    )
    rows = "{range .items[*]}" + ",".join(f"{{{field}}}" for field in fields) + '{"\\n"}{end}'
    listing = [*selection.kubectl.words, "get", "pods", f"--selector={selection.selector}", f"--output=jsonpath={rows}"]
    known = {
        "victim": pod.name,
        "container": pod.container_id(container) or "",
        "workload": (pod.workload or "").partition("/")[2],
        "wanted": max(replicas, 1),
    }
    awk = ["awk", "-F,", *(word for name, value in known.items() for word in ("-v", f"{name}={value}")), _IS_BACK]
    # The run asks again at once, so the pause spares the API and the CPU. The kubelet looks only once a second.
    return f"{shlex.join(listing)} | {shlex.join(awk)} || {{ sleep 0.5; false; }}"


def await_kubelet(kubectl: Kubectl, pod: str, container_id: str) -> str:
    """The sh that waits a few seconds for the API to show that a container has ended. It always succeeds."""
    running = "{.status.containerStatuses[?(@.state.running)].containerID}"
    listing = shlex.join([*kubectl.words, "get", "pod", pod, "--ignore-not-found", f"--output=jsonpath={running}"])
    still_runs = f"timeout 3 {listing} | grep -q {shlex.quote(container_id)}"
    return f"for _ in $(seq 12); do {still_runs} || break; sleep 0.25; done"


def delete(kubectl: Kubectl, pod: str, uid: str, grace_s: int | None) -> str:
    """The sh that deletes the pod, unless another has taken its name."""
    return _request(kubectl, "delete", f"{kubectl.pods_path}/{pod}", _delete_options(uid, grace_s))


def evict(kubectl: Kubectl, pod: str, uid: str, grace_s: int | None) -> str:
    """The sh that evicts the pod. It fails if a disruption budget forbids that."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod, "namespace": kubectl.namespace},
        "deleteOptions": _delete_options(uid, grace_s),
    }
    return _request(kubectl, "create", f"{kubectl.pods_path}/{pod}/eviction", eviction)


def _delete_options(uid: str, grace_s: int | None) -> dict[str, object]:
    return {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}, "gracePeriodSeconds": grace_s}


def _request(kubectl: Kubectl, verb: str, path: str, body: object) -> str:
    # Only a raw request can carry a precondition.
    words = [*kubectl.words, verb, f"--raw={path}", "--filename=-"]
    return f"printf %s {shlex.quote(json.dumps(body))} | {shlex.join(words)} >/dev/null"


def exec_command(
    kubectl: Kubectl, pod: str, container: str, arguments: Sequence[str], variables: Sequence[str]
) -> list[str]:
    """The command that runs `arguments` in the pod.

    `kubectl exec` cannot set variables, so only a shell gets them. They travel on its input, because the cluster's
    audit log keeps the arguments.
    """
    enter = [*kubectl.words, "exec", "--stdin", f"--container={container}", pod, "--"]
    if not variables or PurePosixPath(arguments[0]).name not in SHELLS:
        return [*enter, *arguments]
    marker = secrets.token_hex()
    values = " ".join(f'"${name}"' for name in variables)
    inside = [arguments[0], "-c", _READ_VARIABLES, "-", marker, " ".join(variables), *arguments]
    return ["sh", "-c", f"{{ printf '%s\\n{marker}\\n' {values}; cat; }} | \"$@\"", "-", *enter, *inside]
