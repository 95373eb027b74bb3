"""Faults reach the containers of Podman, of a named Docker context, and of an engine on an SSH host."""

import subprocess
from contextlib import contextmanager

import pytest
from support.bench import need_program, operation
from support.boxes import HELPER, boxes_in
from support.downtime import BOUND_S, assert_downtime_agrees, load_on, probing

SSH_PORT = 2200


@contextmanager
def ssh_host(bench, lab):
    """Start an SSH server on the lab's loopback, and yield the keys of a host that lead to it."""
    folder = bench.folder
    bench.write(
        f"""
        ListenAddress 127.0.0.1:{SSH_PORT}
        HostKey {folder}/key
        AuthorizedKeysFile {folder}/key.pub
        PidFile none
        StrictModes no
        UsePAM no
        SetEnv DOCKER_CONFIG={lab.lab.environment()["DOCKER_CONFIG"]}
        """,
        "sshd_config",
    )
    # The lab's /etc and /run are its own. Without PAM, sshd refuses an account whose password is locked.
    lab.sh(f"""
        ssh-keygen -q -t ed25519 -N '' -f key
        echo "[127.0.0.1]:{SSH_PORT} $(cat key.pub)" >known_hosts
        mkdir -p /run/sshd
        sed -i 's|^root:[^:]*:|root:*:|' /etc/shadow
    """)
    with lab.start(need_program("sshd"), "-D", "-e", "-f", folder / "sshd_config", stderr=subprocess.PIPE) as server:
        try:
            assert "listening" in (said := server.stderr.readline()), said
            yield {"ssh": f"root@127.0.0.1:{SSH_PORT}", "key": "key", "known_hosts": "known_hosts"}
        finally:
            server.terminate()


def run_beside_a_prober(boxes, campaign, ports, **options):
    """Give each service its one fault, and check that the run and a prober saw the same outages."""
    boxes.wait_for_pages(*(f"127.0.0.1:{port}" for port in ports.values()))
    faults = [{**each, "at": ["1s"], "lasts": "3s"} for each in campaign["faults"]]
    load = load_on({name: f"http://127.0.0.1:{port}/" for name, port in ports.items()} | campaign.pop("urls", {}))
    with probing(boxes.lab, ports) as down_s:
        summary = boxes.run(
            {**campaign, **load, "faults": faults, "duration": "5s", "recover_within": "60s"}, **options
        )
    assert [fault["took_hold"] for fault in summary["scenarios"][0]["faults"]] == [True] * len(faults)
    assert summary["findings"] == []
    assert_downtime_agrees(summary, down_s, ports)
    assert min(down_s.values()) > BOUND_S
    assert [each["State"]["Status"] for each in boxes.inspect(*ports)] == ["running"] * len(ports)
    assert boxes.helpers() == []
    return summary


@pytest.mark.timed
def test_a_named_context_and_an_ssh_host_reach_an_engine_that_the_current_context_does_not(bench, docker_lab):
    own_config = {"DOCKER_CONFIG": str(bench.folder / "docker")}
    docker_lab.sh(
        f"""
        docker context create named --docker host=unix:///run/docker.sock
        docker context create dead --docker host=unix://{bench.folder}/none
        docker context use dead
        """,
        env=own_config,
    )
    services = {
        "named": {"context": "named", "helper_image": HELPER},
        "remote": {"host": "engine"},
        "remote_helper": {"host": "engine", "helper_image": HELPER},
    }
    types = {"named": "crash", "remote": "crash", "remote_helper": "isolate"}
    ports = {name: 8120 + index for index, name in enumerate(services)}
    with boxes_in(bench, docker_lab) as boxes, ssh_host(bench, docker_lab) as host:
        boxes.start(**{name: f"-p 127.0.0.1:{port}:80 lab/bare:1" for name, port in ports.items()})
        campaign = {
            "hosts": {"engine": host},
            "services": {name: {"container": name, **keys} for name, keys in services.items()},
            "faults": [{"type": each, "service": name} for name, each in types.items()],
        }
        run_beside_a_prober(boxes, campaign, ports, env=own_config)
    first_line = boxes.progress.splitlines()[0]
    assert "the Docker context named" in first_line
    assert "on 'engine'" in first_line


@pytest.mark.timed
def test_podman_gets_its_faults_and_the_load_follows_a_new_address(bench, docker_lab):
    need_program("podman")
    types = {"crashed": "crash", "frozen": "freeze"}
    ports = {name: 8130 + index for index, name in enumerate(types)}
    with boxes_in(bench, docker_lab, "podman") as boxes:
        boxes.start(**{name: f"-p 127.0.0.1:{port}:80 lab/bare:1" for name, port in ports.items()})
        services = {name: {"container": name, "engine": "podman"} for name in types}
        services["frozen"]["helper_image"] = HELPER
        campaign = {
            "services": services,
            "faults": [{"type": each, "service": name} for name, each in types.items()],
            "urls": {"direct": "http://{{address.crashed}}/"},
        }
        before = boxes.address("crashed")
        summary = run_beside_a_prober(boxes, campaign, ports)
        assert boxes.address("crashed") != before
    assert [outage["open"] for outage in operation(summary, "direct")["outages"]] == [False]
    assert [(each["host"], each["restarts"]) for each in summary["replicas"]] == [("crashed", 1)]
