"""Gives each pod of a service a host name, which passes to the pod that replaces it."""

from collections.abc import Sequence

from shaketable.runtimes.kubernetes.pods import Pod


class Roster:
    """The pod behind each host of one service.

    A StatefulSet's pod keeps its name, which is also its host's. The hosts of other pods are SERVICE-1, SERVICE-2 and
    so on. When such a pod goes, the newest pod of the same workload that has no host takes its place.
    """

    def __init__(self, service: str, pods: Sequence[Pod]) -> None:
        in_order = sorted(pods, key=lambda pod: (len(pod.name), pod.name))
        self._last = {pod.name: pod for pod in in_order if pod.keeps_its_name}
        others = [pod for pod in in_order if not pod.keeps_its_name]
        self._last |= {f"{service}-{number}": pod for number, pod in enumerate(others, 1)}
        self._existing = {pod.uid for pod in pods}

    @property
    def hosts(self) -> list[str]:
        return list(self._last)

    def pod(self, host: str) -> Pod | None:
        """The host's pod as of the last update, or None while it has none."""
        last = self._last[host]
        return last if last.uid in self._existing else None

    def last_pod(self, host: str) -> Pod:
        """The host's pod, even if it is gone."""
        return self._last[host]

    def update(self, pods: Sequence[Pod]) -> None:
        """Take note of all the pods that the service has now."""
        by_uid = {pod.uid: pod for pod in pods}
        self._existing = set(by_uid)
        self._last = {host: by_uid.get(pod.uid, pod) for host, pod in self._last.items()}
        for host, pod in self._last.items():
            if pod.uid in by_uid and not pod.is_ending:
                continue
            taken = {each.uid for each in self._last.values()}
            successors = [each for each in pods if each.uid not in taken and _may_replace(each, pod)]
            if successors:
                self._last[host] = max(successors, key=lambda each: each.created)


def _may_replace(new: Pod, old: Pod) -> bool:
    return not new.is_ending and new.workload == old.workload and (new.name == old.name or not old.keeps_its_name)
