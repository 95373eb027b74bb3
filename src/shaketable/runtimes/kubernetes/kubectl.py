"""Runs the user's own kubectl, against the cluster and the namespace that were current when the campaign was read."""

import asyncio
import json
import os
import re
import shlex
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaketable.core.description.hosts import Completed
from shaketable.core.description.replicas import PlatformError
from shaketable.core.printable import one_line
from shaketable.runtimes.kubernetes.clients import KubectlClient, LocalClient

DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_IN_CLUSTER = "in-cluster"
_LOG_LINE = re.compile(r"[IWE]\d{4} \d\d:")


@dataclass(frozen=True)
class Kubectl:
    """kubectl for one namespace. `words` name the cluster in full, so a later change of context redirects nothing."""

    words: tuple[str, ...]
    context: str
    namespace: str
    client: KubectlClient
    own_pod: str | None = None  # The name of the pod that Shaketable runs in, if that is in this namespace.

    @property
    def place(self) -> str:
        place = f"the namespace '{self.namespace}' of the context '{self.context}'"
        return f"{place} on '{self.client.host}'" if self.client.host else place

    @property
    def pods_path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods"

    @property
    def services_path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/services"

    @property
    def is_in_cluster(self) -> bool:
        """Whether it uses the service account of the pod that Shaketable runs in."""
        return self.context == _IN_CLUSTER

    @property
    def shell_function(self) -> str:
        """The sh that defines `cluster`, which runs kubectl."""
        return f'cluster() {{ {shlex.join(self.words)} "$@"; }}'

    def call(self, *arguments: str, body: object = None) -> str:
        """Run kubectl, with `body` as JSON on its input, and return its output. Raises PlatformError."""
        return _output(self.client, [*self.words, *arguments], body)

    def get(self, *arguments: str) -> Any:
        """The object or the list that `kubectl get` finds. Raises PlatformError."""
        return _parsed(self.call("get", "--output=json", *arguments))

    def get_path(self, path: str) -> Any:
        """What the API has at a path. It is quicker than `get`, which first discovers the kinds of resources."""
        return _parsed(self.call("get", f"--raw={path}"))

    async def ask(self, *arguments: str, body: object = None) -> str:
        """Do what `call` does, without blocking the event loop."""
        return await asyncio.to_thread(self.call, *arguments, body=body)

    async def may(self, verb: str, resource: str) -> bool:
        """Whether the user has a right, such as `create` on `pods/exec`. Raises PlatformError."""
        kind, _, subresource = resource.partition("/")
        words = [*self.words, "auth", "can-i", verb, kind, f"--subresource={subresource}"]
        done = await asyncio.to_thread(self.client.run, words)
        answer = done.stdout.partition(" ")[0].strip()
        if answer not in ("yes", "no"):
            raise _failure(done)
        return answer == "yes"


def pinned_kubectl(context: str | None, namespace: str | None, client: KubectlClient | None = None) -> Kubectl:
    """kubectl for a context and a namespace, which default to the client's current ones. Raises PlatformError."""
    client = client or LocalClient()
    # On another host, each command starts from a login, so it always has the same PATH and KUBECONFIG.
    words = ("kubectl",) if client.host else _local_words(_kubeconfig_files())
    config = _parsed(_output(client, [*words, "config", "view", "--output=json"]))
    context, own_pod = context or config.get("current-context"), None
    if context:
        chosen = _entry(config, "context", context)
        server = _entry(config, "cluster", chosen.get("cluster", "")).get("server", "")
        words += (f"--context={context}", f"--server={server}")
        namespace = (chosen.get("namespace") or "default") if namespace is None else namespace
    elif not client.host and "KUBERNETES_SERVICE_HOST" in os.environ and _OWN_NAMESPACE.exists():
        # In a pod, kubectl uses the service account, but only if no option names a cluster.
        words, context = _local_words(os.devnull), _IN_CLUSTER
        own_namespace = _OWN_NAMESPACE.read_text(encoding="utf-8").strip()
        if namespace in (None, own_namespace):
            namespace, own_pod = own_namespace, socket.gethostname()
    else:
        program = f"kubectl on the host '{client.host}'" if client.host else "kubectl"
        raise PlatformError(f"{program} has no current context. Give the service a `context`, or set KUBECONFIG.")
    if namespace is None or not DNS_LABEL.fullmatch(namespace):
        raise PlatformError(f"{namespace!r} cannot be the name of a namespace.")
    return Kubectl((*words, f"--namespace={namespace}"), context, namespace, client, own_pod)


def _kubeconfig_files() -> str:
    listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    return os.pathsep.join(str(Path(each).absolute()) for each in listed.split(os.pathsep) if each)


def _local_words(kubeconfig: str) -> tuple[str, ...]:
    """This machine's kubectl, by full paths, because `heal` may run in another folder and environment."""
    program = shutil.which("kubectl")
    if program is None:
        raise PlatformError("This machine lacks the program kubectl. Install it, or check PATH.")
    return ("env", f"KUBECONFIG={kubeconfig}", str(Path(program).absolute()))


def _entry(config: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    for entry in config.get(f"{kind}s") or []:
        if entry["name"] == name:
            return dict(entry[kind])
    raise PlatformError(f"The configuration of kubectl has no {kind} {name!r}.")


def _output(client: KubectlClient, words: list[str], body: object = None) -> str:
    done = client.run(words, "" if body is None else json.dumps(body))
    if done.status != 0:
        raise _failure(done)
    return done.stdout


def _failure(done: Completed) -> PlatformError:
    lines = [line for line in done.stderr.splitlines() if not _LOG_LINE.match(line)]
    said = one_line(" ".join(lines))[:600].rstrip(".?") or f"it exited with {done.status}"
    return PlatformError(f"kubectl failed: {said}.")


def _parsed(output: str) -> Any:
    try:
        return json.loads(output)
    except ValueError:
        raise PlatformError("kubectl printed something other than JSON.") from None
