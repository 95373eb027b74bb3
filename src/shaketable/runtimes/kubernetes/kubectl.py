"""Runs the user's own kubectl, against the cluster and the namespace that were current when the campaign was read."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaketable.core.description.replicas import PlatformError
from shaketable.core.printable import one_line
from shaketable.engine.hosts.processes import TAG_VARIABLE

DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_LIMIT_S = 20.0
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_IN_CLUSTER = "in-cluster"
_LOG_LINE = re.compile(r"[IWE]\d{4} \d\d:")


@dataclass(frozen=True)
class Kubectl:
    """kubectl for one namespace. `words` name the cluster in full, so a later change of context redirects nothing."""

    words: tuple[str, ...]
    context: str
    namespace: str

    @property
    def place(self) -> str:
        return f"the namespace '{self.namespace}' of the context '{self.context}'"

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
        return _output([*self.words, *arguments], body)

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
        done = await asyncio.to_thread(_run, words, None)
        answer = done.stdout.partition(" ")[0].strip()
        if answer not in ("yes", "no"):
            raise _failure(done)
        return answer == "yes"


def pinned_kubectl(context: str | None, namespace: str | None) -> Kubectl:
    """kubectl for a context and a namespace, which default to the current ones. Raises PlatformError."""
    program = shutil.which("kubectl")
    if program is None:
        raise PlatformError("This machine lacks the program kubectl. Install it, or check PATH.")
    listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    files = os.pathsep.join(str(Path(each).absolute()) for each in listed.split(os.pathsep) if each)
    program = str(Path(program).absolute())
    words: tuple[str, ...] = ("env", f"KUBECONFIG={files}", program)
    config = _parsed(_output([*words, "config", "view", "--output=json"], None))
    context = context or config.get("current-context")
    if context:
        chosen = _entry(config, "context", context)
        server = _entry(config, "cluster", chosen.get("cluster", "")).get("server", "")
        words += (f"--context={context}", f"--server={server}")
        default_namespace = chosen.get("namespace") or "default"
    elif "KUBERNETES_SERVICE_HOST" in os.environ and _OWN_NAMESPACE.exists():
        # In a pod, kubectl uses the service account, but only if no option names a cluster.
        words, context = ("env", f"KUBECONFIG={os.devnull}", program), _IN_CLUSTER
        default_namespace = _OWN_NAMESPACE.read_text(encoding="utf-8").strip()
    else:
        raise PlatformError("kubectl has no current context. Give the service a `context`, or set KUBECONFIG.")
    if namespace is None:
        namespace = default_namespace
    if not DNS_LABEL.fullmatch(namespace):
        raise PlatformError(f"{namespace!r} cannot be the name of a namespace.")
    return Kubectl((*words, f"--namespace={namespace}"), context, namespace)


def _untagged_environment() -> dict[str, str]:
    """The environment for kubectl. It lacks the run's tag, so the end of a cycle does not take kubectl for a stray."""
    return {name: value for name, value in os.environ.items() if name != TAG_VARIABLE}


def _entry(config: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    for entry in config.get(f"{kind}s") or []:
        if entry["name"] == name:
            return dict(entry[kind])
    raise PlatformError(f"The configuration of kubectl has no {kind} {name!r}.")


def _run(words: list[str], body: object) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            words,
            input="" if body is None else json.dumps(body),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=_untagged_environment(),
            timeout=_LIMIT_S,
            start_new_session=True,  # Ctrl-C is for the run, which still needs kubectl to undo its faults.
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise PlatformError(f"kubectl got no answer from the cluster in {_LIMIT_S:g} s.") from None
    except (OSError, ValueError) as error:
        raise PlatformError(f"kubectl could not be run: {error}.") from None


def _output(words: list[str], body: object) -> str:
    done = _run(words, body)
    if done.returncode != 0:
        raise _failure(done)
    return done.stdout


def _failure(done: subprocess.CompletedProcess[str]) -> PlatformError:
    lines = [line for line in done.stderr.splitlines() if not _LOG_LINE.match(line)]
    said = one_line(" ".join(lines))[:600].rstrip(".?") or f"it exited with {done.returncode}"
    return PlatformError(f"kubectl failed: {said}.")


def _parsed(output: str) -> Any:
    try:
        return json.loads(output)
    except ValueError:
        raise PlatformError("kubectl printed something other than JSON.") from None
