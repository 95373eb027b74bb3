"""The labs with a container engine, and the images that the tests make for them."""

import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from support.bench import SHAKETABLE, need, wait_until

from shaketable.targets.lab.engine import why_no_engine

SHOP = """
services:
  web:
    image: lab/shop:1
    ports: ["127.0.0.1:18700:8000"]
    environment: {POSTGRES_PASSWORD: sesame}
  stranger:
    image: lab/shop:1
    ports: ["127.0.0.1:18701:8000"]
    environment: {POSTGRES_PASSWORD: wrong}
  db: {image: "postgres:15", environment: {POSTGRES_PASSWORD: sesame}}
  cache: {image: "redis:7"}
"""


def test_the_shop_needs_its_password_and_its_cache(bench, docker_lab):
    docker_lab.need_images("postgres:15", "redis:7", "lab/shop:1")
    bench.write(SHOP, "compose.yaml")

    def page(port):
        return docker_lab.sh(f"curl --silent --max-time 5 127.0.0.1:{port}", check=False)

    try:
        docker_lab.sh("docker compose --project-name images up --detach")
        wait_until(lambda: page(18700) == "200 OK", within_s=60, every_s=0.2)
        assert wait_until(lambda: page(18701), within_s=60, every_s=0.2) == "503 Service Unavailable"
        docker_lab.sh("docker exec images-cache-1 redis-cli config set requirepass other")
        assert page(18700) == "503 Service Unavailable"
    finally:
        docker_lab.sh("docker compose --project-name images down --volumes --timeout 0")


def test_a_service_answers_by_name_and_an_account_has_no_rights(kubernetes_lab):
    kubernetes_lab.need_images("lab/bare:1")
    kubectl = "kubectl --namespace smoke"
    try:
        kubernetes_lab.sh(f"""
            kubectl create namespace smoke
            {kubectl} create deployment web --image lab/bare:1
            {kubectl} expose deployment web --port 80
            {kubectl} rollout status deployment/web --timeout 90s
        """)
        fetch = "curl --silent --max-time 2 web.smoke"
        wait_until(lambda: kubernetes_lab.sh(fetch, check=False) == "hello\n", within_s=60, every_s=0.2)
        assert "not found" in kubernetes_lab.run(*kubectl.split(), "exec", "deployment/web", "--", "sh").stderr
        refused = kubernetes_lab.run(*kubectl.split(), "get", "pods", "--as", "system:serviceaccount:smoke:default")
        assert "Forbidden" in refused.stderr
    finally:
        kubernetes_lab.sh(f"{kubectl} delete deployment,service,pods --all --now --wait=false")


def processes_with(word):
    return subprocess.run(["pgrep", "--full", word], capture_output=True).stdout.split()


def cgroups_of(folder):
    return [*Path("/sys/fs/cgroup").glob(folder.name), *Path("/sys/fs/cgroup").glob(f"*/{folder.name}")]


@pytest.mark.containers
@pytest.mark.parametrize("with_its_keeper", [False, True])
def test_a_killed_lab_goes_with_its_frozen_container(bench, with_its_keeper):
    need(why_no_engine("docker") is None, f"a lab: {why_no_engine('docker')}")
    word = f"1000.{uuid.uuid4().int % 10**9}"
    script = """
        docker pause "$(docker run --detach lab/sleep:1 sleep "$WORD")"
        echo "$SHAKETABLE_LAB" >folder.new && mv folder.new folder && exec sleep "$WORD"
    """
    command = [*SHAKETABLE, "lab", "--docker", "--image", "lab/sleep:1=sleep", "--", "sh", "-ec", script]
    # The lab's client must not follow the user's variables to another engine.
    owner = bench.spawn(command, env=os.environ | {"WORD": word, "DOCKER_HOST": f"unix://{bench.folder}/none"})
    wait_until(lambda: Path("folder").exists() or owner.poll() is not None, within_s=120, every_s=0.1)
    folder = Path(Path("folder").read_text().strip())
    wait_until(lambda: len(processes_with(word)) == 2)
    assert cgroups_of(folder)
    assert folder.name not in Path("/proc/mounts").read_text()

    keepers = processes_with(f"{folder} keep") if with_its_keeper else []
    for pid in (*keepers, owner.pid):
        os.kill(int(pid), signal.SIGKILL)
    if with_its_keeper:
        assert bench.cli("lab", "--docker", "--", "true").returncode == 0

    wait_until(lambda: not folder.exists(), within_s=90, every_s=0.1)
    assert (processes_with(word), cgroups_of(folder)) == ([], [])


def test_the_kernel_settings_of_a_lab_are_not_the_machines(kubernetes_lab):
    for setting in ("/proc/sys/kernel/panic", "/proc/sys/vm/overcommit_memory"):
        assert kubernetes_lab.sh(f"stat --file-system --format %T {setting}") == "tmpfs\n"
    for part in ("/proc/sys/kernel", "/proc/sys/vm", "/sys"):
        mounts = json.loads(kubernetes_lab.sh(f"findmnt --json {part}"))["filesystems"]
        assert mounts[-1]["options"].startswith("ro,")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--image", "a:1=sleep"], "Add --docker or --kubernetes"),
        (["--docker", "--image", "sleep"], "is not NAME:TAG=PROGRAM"),
        (["--docker", "--image", "a:1=no-such-program"], "needs the program no-such-program"),
        (["--kubernetes", "--", "no-such-program"], "Cannot run no-such-program"),
    ],
)
def test_bad_input_is_refused(bench, words, message):
    done = bench.cli("lab", *words)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_missing_program_is_named_with_its_package(bench):
    need(os.geteuid() == 0, "root")
    done = bench.cli("lab", "--kubernetes", "--", "/bin/true", env=os.environ | {"PATH": str(bench.folder)})
    assert (done.returncode, "kubernetes-server and kubernetes-node" in done.stderr) == (2, True), done.stderr


@pytest.mark.containers
def test_a_lease_that_ended_with_its_lab_does_not_block_a_later_run(bench):
    need(why_no_engine("docker") is None, f"a lab: {why_no_engine('docker')}")
    bench.write("""
        hosts: {box: {exec: [nsenter, --net=/run/netns/box]}}
        operations: {ask: {run: ["true"]}}
        workload: {ask: {rate: 2/s}}
        faults: [{type: isolate, host: box, at: [1s], lasts: 5m}]
        duration: 10m
    """)
    # The run is given the bench's ledger in place of the lab's own, and the lab ends in the middle of its fault.
    script = """
        ip netns add box
        XDG_STATE_HOME=$PWD/state "$@" run campaign.yaml --out run >log 2>&1 &
        until grep --quiet --no-messages 'in place' log; do kill -0 $!; sleep 0.1; done
    """
    assert bench.cli("lab", "--docker", "--", "sh", "-ec", script, "sh", *SHAKETABLE).returncode == 0

    healed = bench.cli("heal")

    assert (healed.returncode, "because its lab is gone" in healed.stdout + healed.stderr) == (0, True), healed
    assert list(bench.ledger.iterdir()) == []
