"""A container that is described as a host with `exec` gets the faults that work from inside it, and no others."""

import pytest
from support.bench import SHAKETABLE, operation
from support.pods import bare_pod, namespace_in

# A pod made by hand. Its first process has a child, and `ip netns` keeps its network unless NETWORK says otherwise.
POD = """
    ip netns add by-hand
    trap 'kill -s KILL $box; ip netns delete by-hand' EXIT
    $NETWORK unshare --pid --fork --kill-child --mount-proc \
        sh -c 'echo $$ >first.pid; sleep 300 & echo $! >child.pid; wait' >/dev/null 2>&1 &
    box=$!
    until [ -s child.pid ]; do sleep 0.05; done
    "$@" check campaign.yaml --set init=$(cat /proc/$box/task/$box/children)
"""
KEPT, OWN = "nsenter --net=/run/netns/by-hand", "unshare --net"


@pytest.mark.parametrize(
    ("fault", "network", "refusal"),
    [
        ("type: freeze, service: first", KEPT, "'first' is PID 1"),
        ("type: freeze, service: child", KEPT, None),
        ("type: isolate, host: pod", KEPT, "outlives its container"),
        ("type: isolate, host: pod", OWN, None),
    ],
)
def test_check_names_the_keys_that_would_work(bench, docker_lab, fault, network, refusal):
    bench.write(f"""
        settings: {{init: 0}}
        hosts: {{pod: {{exec: [nsenter, -t, "{{{{init}}}}", --pid, --mount, --net]}}}}
        services:
          first: {{host: pod, pidfile: {bench.folder}/first.pid}}
          child: {{host: pod, pidfile: {bench.folder}/child.pid}}
        operations: {{ask: {{run: ["true"]}}}}
        workload: {{ask: {{rate: 2/s}}}}
        faults: [{{{fault}, at: [1s], lasts: 1s}}]
        duration: 3s
    """)
    done = docker_lab.run("sh", "-ec", POD, "sh", *SHAKETABLE, env={"NETWORK": network})
    assert done.returncode == (2 if refusal else 0), done.stderr
    if refusal:
        said = " ".join(done.stderr.split())
        assert refusal in said
        assert "`container`, `compose` or `pods`" in said


def test_kubectl_exec_is_a_host(bench, kubernetes_lab):
    """containerd ends the session of a command that closes its standard error."""
    with namespace_in(bench, kubernetes_lab) as namespace:
        command = ["sh", "-c", "sleep 600 & echo $! >/dev/shm/pid; wait"]
        namespace.create(bare_pod("box", {"app": "box"}, image="lab/helper:1", command=command))
        namespace.wait_for(1)
        is_awake = {"run": "! grep 'State:.T' /proc/$(cat /dev/shm/pid)/status", "host": "box", "timeout": "30s"}
        summary = namespace.run(
            {
                "hosts": {"box": {"exec": ["kubectl", "--namespace", namespace.name, "exec", "-i", "box", "--"]}},
                "services": {"app": {"host": "box", "pidfile": "/dev/shm/pid"}},
                "operations": {"awake": is_awake},
                "workload": {"awake": {"rate": "2/s"}},
                "faults": [{"type": "freeze", "service": "app", "at": ["1s"], "lasts": "2s"}],
                "duration": "5s",
            }
        )
    assert [(each["fault"], each["open"]) for each in operation(summary, "awake")["outages"]] == [("freeze app", False)]
