"""Finds out whether the cluster will allow what a campaign does to its pods. Asking changes nothing."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from shaketable.core.description.faults import FaultAction
from shaketable.core.description.replicas import PlatformError
from shaketable.runtimes.kubernetes.helper import helper_manifest
from shaketable.runtimes.kubernetes.kubectl import Kubectl
from shaketable.runtimes.kubernetes.pods import Pod

_TO_ENTER = "create pods/exec"
_FOR_A_HELPER = ("create pods", "get pods", "watch pods", "delete pods", _TO_ENTER)


class ApiFault(FaultAction):
    """A fault that is a request to the cluster's API, and so needs no helper."""

    right: ClassVar[str]  # A verb and a resource, as `kubectl auth can-i` takes them.
    suits_replicas = True
    needs_station = False


class Preflight:
    """Checks the pods of one service. It asks the cluster each question once."""

    def __init__(self, kubectl: Kubectl, helper_image: str | None) -> None:
        self._kubectl, self._helper_image = kubectl, helper_image
        self._granted: set[str] = set()
        self._admitting_nodes: set[str] = set()

    async def problems(self, pod: Pod, faults: Sequence[FaultAction], *, is_entered: bool) -> list[str]:
        """Describe what stands in the way of these faults on the pod, and of commands in it if it `is_entered`."""
        on_station = [fault for fault in faults if fault.needs_station]
        if any(fault.ends_service for fault in on_station) and not pod.restarts_containers:
            cause = f"The restartPolicy of the pod '{pod.name}' is not Always, so a crash or a stop could be for good."
            return [f"{cause} Use a freeze instead."]
        helper_image = self._helper_image if on_station else None
        rights = {fault.right: "a fault that removes a pod" for fault in faults if isinstance(fault, ApiFault)}
        if is_entered:
            rights[_TO_ENTER] = "a command that runs in a pod"
        if any(fault.apart_from for fault in faults):
            rights["list services"] = "a partition"
        if helper_image:
            rights |= dict.fromkeys(_FOR_A_HELPER, "the helper pod of a fault")
        missing = await self._missing(list(rights))
        if missing:
            user = f"In {self._kubectl.place}, you lack the right"
            return [f"{user} `{right}`, which {rights[right]} needs." for right in missing]
        if helper_image and pod.node not in self._admitting_nodes:
            await self._require_admission(helper_image, pod.node)
        return []

    async def _missing(self, rights: Sequence[str]) -> list[str]:
        unknown = [right for right in rights if right not in self._granted]
        answers = await asyncio.gather(*(self._kubectl.may(*right.split()) for right in unknown))
        self._granted.update(right for right, is_granted in zip(unknown, answers, strict=True) if is_granted)
        return [right for right in unknown if right not in self._granted]

    async def _require_admission(self, image: str, node: str) -> None:
        """Raise PlatformError if Pod Security, a quota or a webhook would refuse the helper."""
        manifest = helper_manifest(image, node, "shaketable-check", "check", ["true"])
        try:
            await self._kubectl.ask("create", "--dry-run=server", "--filename=-", body=manifest)
        except PlatformError as error:
            cause = f"A privileged helper pod is not admitted to {self._kubectl.place}."
            raise PlatformError(f"{cause} Allow it, or use only the faults `delete` and `evict`. {error}") from None
        self._admitting_nodes.add(node)
