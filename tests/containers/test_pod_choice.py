"""Which pod stands behind a host, without a cluster."""

from shaketable.runtimes.kubernetes.pods import Pod
from shaketable.runtimes.kubernetes.roster import Roster


def pod(name, owner="ReplicaSet/web-5f7", *, uid=None, created="1", **metadata):
    kind, _, owner_name = owner.partition("/")
    metadata |= {"name": name, "uid": uid or name, "creationTimestamp": created}
    metadata["labels"] = {"pod-template-hash": owner_name.rpartition("-")[2]}
    metadata["ownerReferences"] = [{"kind": kind, "name": owner_name, "controller": True}] if owner else []
    return Pod({"metadata": metadata})


def behind(roster):
    return {host: roster.pod(host) and roster.pod(host).uid for host in roster.hosts}


def test_a_new_pod_of_the_same_deployment_takes_over_a_host():
    roster = Roster("web", [pod("b"), pod("a")])
    stranger = pod("x", "ReplicaSet/web-canary-5f7", created="9")
    roster.update([pod("b"), stranger])
    assert behind(roster) == {"web-1": None, "web-2": "b"}
    roster.update([pod("b", deletionTimestamp="3"), stranger, pod("c", "ReplicaSet/web-6a1", created="2")])
    assert behind(roster) == {"web-1": "c", "web-2": "b"}
    roster.update([pod("b", deletionTimestamp="3"), pod("c", "ReplicaSet/web-6a1"), pod("d", created="4")])
    assert behind(roster) == {"web-1": "c", "web-2": "d"}


def test_only_its_namesake_replaces_the_pod_of_a_statefulset():
    roster = Roster("db", [pod("db-0", "StatefulSet/db")])
    roster.update([pod("db-1", "StatefulSet/db"), pod("db-0", "", uid="bare")])
    assert behind(roster) == {"db-0": None}
    roster.update([pod("db-1", "StatefulSet/db"), pod("db-0", "StatefulSet/db", uid="new")])
    assert behind(roster) == {"db-0": "new"}


def test_the_container_behind_a_port():
    containers = [
        {"name": "logger"},
        {"name": "app", "ports": [{"name": "web", "containerPort": 3000}]},
        {"name": "cache", "readinessProbe": {"tcpSocket": {"port": 11211}}},
    ]
    found = map(Pod({"spec": {"containers": containers}}).container_serving, ["web", 3000, 11211, 80])
    assert list(found) == ["app", "app", "cache", None]


def test_the_pod_of_a_job_or_of_a_node_is_not_taken_to_be_recreated():
    owners = ["", "Job/load", "Node/lab", "DaemonSet/agent", "ReplicaSet/web-5f7"]
    assert [pod("a", owner).is_recreated for owner in owners] == [False, False, False, True, True]
