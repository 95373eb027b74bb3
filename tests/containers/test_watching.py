"""The meters, logs and restarts of real containers and pods."""

import json
import signal
import subprocess
from contextlib import contextmanager

from support.bench import SHAKETABLE, kinds, wait_until

# It is busy for a small part of the time, and exits with 3 once the file /quit exists.
SERVER = (
    "httpd -h /www; echo started $DB_PASSWORD; until rm /quit 2>/dev/null; do sleep 0.02; done; echo bye >&2; exit 3"
)


@contextmanager
def running(lab, bench, campaign):
    """Start a run that lasts until the block ends."""
    command = [*SHAKETABLE, "run", bench.write(campaign), "--out", bench.new_out()]
    with lab.start(*command, stdout=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: run.poll() is not None or bench.events("cycle-started"), within_s=90, every_s=0.1)
            assert run.poll() is None
            yield
        finally:
            run.send_signal(signal.SIGINT)


def wait_for_changes(bench, count):
    wait_until(lambda: len(bench.events("replica-changed")) >= count, within_s=90, every_s=0.1)


def changes(bench):
    return [(each["change"], each.get("exit_code"), each.get("fault")) for each in bench.events("replica-changed")]


def logged(bench, host):
    lines = (bench.out / "services" / f"{host}.log").read_text().splitlines()
    return [line.partition(" ")[2] for line in lines if not line.startswith("[shaketable]")]


def wait_for_readings(bench):
    """Wait for a reading of both meters that is taken from now on."""
    earlier = len(bench.events("reading"))

    def has_both():
        return any(each["values"]["busy"] and each["values"]["size"] for each in bench.events("reading")[earlier:])

    wait_until(has_both, within_s=90, every_s=0.1)


def campaign(service, faults="[]"):
    """`run` reads its meters only while it holds a level, so this holds one that never changes."""
    return f"""
        services: {{web: {service}}}
        operations: {{idle: {{run: ["true"]}}}}
        workload: {{idle: {{rate: 2/s}}}}
        meters:
          busy: {{container_cpu: web}}
          size: {{pss: web}}
          memory: {{container_memory: web}}
          level: {{run: [echo, "5"]}}
        stress: {{hold: [{{meter: level, setpoint: 5, input: idle.rate, range: [1/s, 3/s]}}], every: 0.3s}}
        faults: {faults}
        duration: 170s
    """


def test_a_container_is_followed_through_a_crash_a_restart_and_a_replacement(bench, docker_lab):
    start = ["docker", "run", "-d", "--name=watched", "--restart=always", "-e", "DB_PASSWORD=open-sesame"]
    start += ["lab/busybox:1", "sh", "-c", SERVER]
    docker_lab.run(*start)
    crash = "[{type: crash, service: web, restart: supervisor, at: [0.5s], lasts: 60s}]"
    try:
        with running(docker_lab, bench, campaign("{container: watched}", crash)):
            wait_until(lambda: any("fault" in each for each in bench.events("service-ready")), 90, 0.1)
            wait_for_changes(bench, 2)
            wait_for_readings(bench)
            docker_lab.sh("docker exec -d watched touch /quit")
            wait_for_changes(bench, 4)
            wait_until(lambda: len(logged(bench, "web")) == 3, within_s=90, every_s=0.1)
            docker_lab.sh("docker rm -f watched")
            docker_lab.run(*start)
            wait_for_changes(bench, 6)
            wait_for_readings(bench)
    finally:
        docker_lab.sh("docker rm -f watched")
    assert changes(bench)[:4] == [
        ("exited", 137, "crash web"),
        ("restarted", None, "crash web"),
        ("exited", 3, None),
        ("restarted", None, None),
    ]
    assert logged(bench, "web") == ["started ***", "bye", "started ***", "started ***"]
    summary = bench.summary()
    counts = {"exits": 3, "restarts": 2, "replacements": 1, "memory_kills": 0, "unexpected": 2}
    assert summary["replicas"] == [{"service": "web", "host": "web", **counts}]
    assert "unexpected-restart" in kinds(summary["notes"])
    assert "web replaced, with no fault on it" in (bench.out / "report.html").read_text()
    # The lab's engine has no figure for memory, so the meter must have none either.
    assert "meter-unread" in kinds(summary["doubts"])
    assert {each["values"]["memory"] for each in bench.events("reading")} == {None}


def test_a_pod_is_followed_through_a_restart_and_a_replacement(bench, kubernetes_lab):
    kubectl = "kubectl --namespace watched"
    container = {"name": "web", "image": "lab/busybox:1", "command": ["sh", "-c", SERVER]}
    container["env"] = [{"name": "DB_PASSWORD", "value": "open-sesame"}]
    pod = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1},
    }
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": pod}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    kubernetes_lab.sh(
        f"kubectl create namespace watched; {kubectl} apply -f -; {kubectl} rollout status deploy/web --timeout 90s",
        stdin=json.dumps(manifest),
    )
    try:
        with running(kubernetes_lab, bench, campaign("{pods: deployment/web, namespace: watched}")):
            kubernetes_lab.sh(f"{kubectl} exec deployment/web -- touch /quit", check=False)
            wait_for_changes(bench, 2)
            wait_for_readings(bench)
            wait_until(lambda: len(logged(bench, "web-1")) == 2, within_s=90, every_s=0.1)
            kubernetes_lab.sh(f"{kubectl} delete pods --selector app=web --wait=false")
            wait_for_changes(bench, 4)
            wait_for_readings(bench)
    finally:
        kubernetes_lab.sh(f"{kubectl} delete deployment,pods --all --now --wait=false")
    assert changes(bench)[:2] == [("exited", 3, None), ("restarted", None, None)]
    assert [each[0] for each in changes(bench)[2:]] == ["exited", "replaced"]
    assert logged(bench, "web-1") == ["bye", "started ***", "started ***"]
    assert "unexpected-restart" in kinds(bench.summary()["notes"])
