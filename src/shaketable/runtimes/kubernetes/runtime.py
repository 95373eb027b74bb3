"""Reads the keys of a service that is a set of `pods`, and looks the pods up."""

import os
from collections.abc import Mapping
from functools import cache, partial

from shaketable.config.fields import Section, Text
from shaketable.config.runtimes import ServiceContext
from shaketable.core.description.replicas import PlatformError, Replica
from shaketable.core.errors import nearest
from shaketable.runtimes.containers.service import ReplicaControl, ReplicaRuntime
from shaketable.runtimes.kubernetes.clients import KubectlClient, LocalClient, RemoteClient
from shaketable.runtimes.kubernetes.cluster import PodPlatform
from shaketable.runtimes.kubernetes.kubectl import Kubectl, pinned_kubectl
from shaketable.runtimes.kubernetes.pods import Pod, Selection
from shaketable.runtimes.kubernetes.roster import Roster
from shaketable.runtimes.kubernetes.services import service_address

_MOST_PODS = 100


class PodsOptions(Section):
    """The keys of a service that runs as pods."""

    pods: Text | None = None
    """A label selector, `statefulset/NAME` or `deployment/NAME`."""
    namespace: Text | None = None
    """The namespace of its pods. The default is that of the context."""
    context: Text | None = None
    """The context of kubectl. The default is the current one."""
    container: Text | None = None
    """The container of each pod that faults hit. The default is the one that `kubectl exec` chooses."""
    helper_image: Text | None = None
    """The image of the privileged helper in which faults run."""


class PodsControl(ReplicaControl):
    """The control of a service that runs as pods."""

    ready_within_s = 120.0  # The kubelet waits 10, 20, 40 and then 80 s before it restarts a container again.


class PodsRuntime(ReplicaRuntime):
    """Finds the pods of a service through kubectl."""

    options = PodsOptions

    def describe(self, options: PodsOptions) -> str:
        return f"attached by the pods {options.pods}"

    def control(self, options: PodsOptions, context: ServiceContext) -> ReplicaControl:
        return PodsControl(description=self.describe(options))

    def replicas(self, options: PodsOptions, context: ServiceContext) -> Mapping[str, Replica]:
        client = _client(context)
        keys = {key: context.text(value, key) for key, value in options if value is not None}
        for key, value in keys.items():
            if not value.strip():  # An empty selector would match every pod, and an empty context is the current one.
                raise context.error(f"'{key}' is empty.", "Give it a value.", key=key)
        try:
            kubectl = pinned_kubectl(keys.get("context"), keys.get("namespace"), client)
            selection = Selection.of(kubectl, keys["pods"])
            pods = [pod for pod in selection.pods_now() if not pod.is_ending]
        except PlatformError as error:
            raise context.error(str(error), "", key="pods") from None
        _require_usable(pods, keys, kubectl, context)
        context.reader.names.service_finders.setdefault(kubectl, cache(partial(service_address, kubectl)))
        roster = Roster(context.name, pods)
        helper_image = keys.get("helper_image") or os.environ.get("SHAKETABLE_HELPER_IMAGE")
        platform = PodPlatform(selection, roster, keys.get("container"), helper_image)
        return {name: Replica(platform, name) for name in roster.hosts}


def _client(context: ServiceContext) -> KubectlClient:
    host = context.client_host()
    if host is None:
        return LocalClient()
    machine = context.machines.get(host)
    if machine is None or machine.replica:
        raise context.error(f"kubectl cannot run on '{host}'.", "Name one of the campaign's `hosts`.", key="host")
    return RemoteClient(machine.route)


def _require_usable(pods: list[Pod], keys: Mapping[str, str], kubectl: Kubectl, context: ServiceContext) -> None:
    if not pods:
        remedy = "Give a label selector such as app=db, statefulset/NAME or deployment/NAME."
        raise context.error(f"No pod matches '{keys['pods']}' in {kubectl.place}.", remedy, key="pods")
    if len(pods) > _MOST_PODS:
        raise context.error(f"{len(pods)} pods match, and the limit is {_MOST_PODS}.", "Choose fewer.", key="pods")
    container = keys.get("container")
    for pod in pods:
        if container and container not in pod.containers:
            cause = f"The pod '{pod.name}' has no container '{container}'."
            raise context.error(cause, nearest(container, pod.containers), key="container")
