"""The `delete` and `evict` faults. The cluster removes a pod, and its controller must replace it."""

import math
from dataclasses import dataclass

from shaketable.config.fault_types import BuiltInFaultType, FaultContext
from shaketable.config.fields import Duration, Section
from shaketable.core.description.faults import FaultAction, FaultTarget, Scripts
from shaketable.runtimes.kubernetes import scripts
from shaketable.runtimes.kubernetes.cluster import PodPlatform
from shaketable.runtimes.kubernetes.kubectl import Kubectl
from shaketable.runtimes.kubernetes.rights import ApiFault


class RemovalOptions(Section):
    """The keys of a `delete` or an `evict` fault."""

    grace: Duration | None = None
    """How long the pod may take to end before SIGKILL. The default is the pod's own grace period."""


@dataclass(frozen=True)
class PodDeletion(ApiFault):
    """Deletes the pod with the UID that was resolved. There is nothing to undo, because its controller replaces it."""

    timeout_s: float
    grace_s: int | None
    right = "delete pods"
    ends_service = True

    def request(self, kubectl: Kubectl, pod: str, uid: str) -> str:
        return scripts.delete(kubectl, pod, uid, self.grace_s)

    def client_scripts(self, target: FaultTarget) -> Scripts:
        assert target.replica
        platform, state = target.replica.platform, target.replica.state
        assert isinstance(platform, PodPlatform)
        return Scripts(
            inject=self.request(platform.kubectl, state.name, state.id),
            undo="true",
            over=platform.has_restarted(state),
            timeout_s=self.timeout_s,
            by_hand=f"check that the pod {state.name} in {platform} has been replaced",
        )


@dataclass(frozen=True)
class PodEviction(PodDeletion):
    """Asks for the pod's deletion as a drain does, so that a disruption budget may refuse it."""

    right = "create pods/eviction"

    def request(self, kubectl: Kubectl, pod: str, uid: str) -> str:
        return scripts.evict(kubectl, pod, uid, self.grace_s)


class DeleteType(BuiltInFaultType):
    """Deletes a pod of a service."""

    options = RemovalOptions
    action = PodDeletion

    def read(self, options: RemovalOptions, context: FaultContext) -> FaultAction:
        service = context.required_service()
        for host in context.victims.hosts or [""]:
            replica = context.machines[host].replica if host else None
            if replica is None or not isinstance(replica.platform, PodPlatform):
                cause = f"'{service.name}' does not run as pods, so there is nothing to {self.name}."
                raise context.error(cause, "Describe it with `pods`, or use a crash.", key="type")
            pod = replica.platform.roster.last_pod(host)
            if not pod.is_recreated:
                cause = f"Nothing would recreate the pod '{pod.name}', so it is never deleted."
                raise context.error(cause, "Run it in a Deployment or a StatefulSet, or use a crash.", key="type")
        # It is at least 1, because with 0 the API forgets the pod while its processes still run.
        grace_s = None if options.grace is None else max(1, math.ceil(options.grace))
        return self.action(context.timeout_s, grace_s)


class EvictType(DeleteType):
    """Evicts a pod of a service."""

    action = PodEviction
