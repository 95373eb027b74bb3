"""Starts pods in the shared lab, and looks at them without Shaketable."""

import json
from contextlib import contextmanager
from itertools import count

from support.boxes import Boxes

_NUMBERS = count()


def pod_spec(image="lab/bare:1", command=None, **more):
    container = {"name": "main", "image": image, **({"command": command} if command else {})}
    container["resources"] = {"requests": {"cpu": "100m"}}  # Or a busy machine would starve it.
    return {"terminationGracePeriodSeconds": 1, "containers": [container], **more}


def bare_pod(name, labels, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": pod_spec(**spec)}


def workload(name, kind="Deployment", replicas=1, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**spec)}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def service(name, **more):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}], **more}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def faults_of(summary):
    return {fault["name"]: fault for fault in summary["scenarios"][0]["faults"]}


def lives(pods):
    """What would change if a pod were replaced, or its container restarted."""
    return {name: (pod["metadata"]["uid"], pod["status"]["containerStatuses"]) for name, pod in pods.items()}


class Namespace(Boxes):
    """The pods of one test."""

    def __init__(self, bench, lab, name):
        super().__init__(bench, lab)
        self.name = name

    def kubectl(self, words, **options):
        return self.lab.sh(f"kubectl --namespace {self.name} {words}", **options)

    def create(self, *objects):
        self.kubectl("create --filename -", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def wait_for(self, containers):
        """Wait until that many containers are ready."""
        ready = "'{.items[*].status.containerStatuses[?(@.ready==true)].name}'"
        words = f"$(kubectl --namespace {self.name} get pods --output jsonpath={ready} | wc -w)"
        self.lab.sh(f"until [ {words} = {containers} ]; do sleep 0.3; done")

    def pods(self, selector="!shaketable.run"):
        """The pods that are not being deleted, by name."""
        items = json.loads(self.kubectl(f"get pods --selector '{selector}' --output json"))["items"]
        return {each["metadata"]["name"]: each for each in items if "deletionTimestamp" not in each["metadata"]}

    def pod(self, name, label="app"):
        (found,) = self.pods(f"{label}={name}").values()
        return found

    def container_id(self, name, label="app"):
        return self.pod(name, label)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]

    def pid(self, name, label="app"):
        """The first process of the pod's container, or None."""
        pids = self.lab.sh(f"grep -ls {self.container_id(name, label)} /proc/[0-9]*/cgroup | cut -d/ -f3").split()
        return min(map(int, pids), default=None)

    def address(self, name):
        return self.kubectl(f"get service {name} --output jsonpath={{.spec.clusterIP}}")

    def answers(self, name):
        return self.lab.sh(f"curl --silent --max-time 1 {self.address(name)}", check=False) == "hello\n"

    def helpers(self):
        return self.kubectl("get pods --selector shaketable.run --output name").split()

    def as_default(self):
        """Make a kubeconfig whose context has this namespace, and return the environment that uses it."""
        self.lab.sh('cp "$KUBECONFIG" config')
        self.lab.sh(f"kubectl --kubeconfig config config set-context lab --namespace {self.name}")
        return {"KUBECONFIG": "config"}

    def keys(self, pods, **more):
        return {"pods": pods, "namespace": self.name, **more}


@contextmanager
def namespace_in(bench, lab):
    lab.need_images("lab/bare:1")
    namespace = Namespace(bench, lab, f"test-{next(_NUMBERS)}")
    lab.sh(f"kubectl create namespace {namespace.name}")
    try:
        lab.sh(f"until kubectl --namespace {namespace.name} get serviceaccount default; do sleep 0.1; done")
        yield namespace
    finally:
        # Deleting the namespace would get to its pods only seconds later, and the next test needs their CPU.
        namespace.kubectl("delete deployments,statefulsets,pods --all --wait=false", check=False)
        lab.run("kubectl", "delete", "namespace", namespace.name, "--wait=false")
