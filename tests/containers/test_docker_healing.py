"""A fault on a container heals when the tester is killed, when the container changes, and when both happen."""

import pytest
from support.bench import wait_until
from support.boxes import HELPER, boxes_in, idle_campaign

from shaketable.core.description.replicas import ResolvedReplica
from shaketable.faults.containers import starting_again
from shaketable.runtimes.containers.engine import ContainerEngine, state_of


@pytest.fixture
def boxes(bench, docker_lab):
    with boxes_in(bench, docker_lab) as made:
        yield made


def test_the_timers_heal_alone_although_a_container_is_replaced(boxes):
    types = {"cut": "isolate", "frozen": "freeze", "dead": "crash", "replaced": "crash"}
    boxes.start(**dict.fromkeys(types, "lab/bare:1"))
    services = {name: {"container": name, "helper_image": HELPER} for name in types}
    faults = [{"type": each, "service": name, "at": ["0s"], "lasts": "4s"} for name, each in types.items()]
    run = boxes.launch(idle_campaign(services, faults, "60s"), len(faults))
    boxes.kill_with_its_watchdog(run)
    boxes.lab.sh("docker rm -f replaced; docker create --name replaced lab/bare:1")
    wait_until(lambda: boxes.pid("dead") and not boxes.tables("cut"), 60, 0.5)
    wait_until(lambda: boxes.state_of(boxes.pid("frozen")) != "T", 60, 0.5)
    assert len(boxes.helpers()) == 1
    healed = boxes.lab.shaketable("heal")
    assert (healed.returncode, "removed the helper" in healed.stdout) == (0, True), healed.stderr
    assert boxes.helpers() == []
    assert boxes.inspect("replaced")[0]["State"]["Status"] == "created"


def test_heal_makes_a_lost_helper_again_and_finds_a_network_that_outlived_its_container(boxes):
    boxes.start(owner="lab/bare:1", frozen="lab/bare:1")
    boxes.start(guest="--network container:owner lab/bare:1 busybox sleep 600")
    services = {name: {"container": name, "helper_image": HELPER} for name in ("owner", "frozen")}
    faults = [{"type": "isolate", "service": "owner"}, {"type": "freeze", "service": "frozen"}]
    run = boxes.launch(idle_campaign(services, [{**each, "at": ["0s"], "lasts": "100s"} for each in faults], "100s"), 2)
    boxes.kill_with_its_watchdog(run)
    boxes.lab.run("docker", "rm", "-f", "owner", *boxes.helpers())
    assert boxes.tables("guest")
    assert boxes.state_of(boxes.pid("frozen")) == "T"
    healed = boxes.lab.shaketable("heal")
    assert healed.returncode == 0, healed.stderr
    assert (boxes.tables("guest"), boxes.helpers()) == ("", [])
    assert boxes.state_of(boxes.pid("frozen")) != "T"


def test_a_helper_that_is_stopped_undoes_its_fault_and_the_run_still_ends_cleanly(boxes):
    boxes.start(frozen="lab/bare:1")
    fault = {"type": "freeze", "service": "frozen", "at": ["0s"], "lasts": "100s"}
    run = boxes.launch(idle_campaign({"frozen": {"container": "frozen", "helper_image": HELPER}}, [fault], "100s"), 1)
    with run:
        try:
            boxes.lab.run("docker", "stop", "-t", "60", *boxes.helpers())
            assert boxes.state_of(boxes.pid("frozen")) != "T"
        finally:
            run.terminate()
    assert (boxes.bench.summary()["findings"], boxes.helpers()) == ([], [])
    assert "Nothing to heal" in boxes.lab.shaketable("heal").stdout


def test_a_stop_follows_a_restart_but_not_a_replacement(boxes):
    """A lease is written a moment before its fault is due."""
    boxes.start(moving="lab/bare:1")
    engine, state = ContainerEngine(), state_of(boxes.inspect("moving")[0])
    scripts = starting_again(ResolvedReplica(engine, "moving", state), 60, stop=engine.stop(state, 0))

    def status_of(script):
        return boxes.lab.run("sh", "-c", script, env={"SHAKETABLE_LEASE": str(boxes.bench.folder)}).returncode

    boxes.lab.sh("docker restart -t 0 moving")
    assert (status_of(scripts.inject), boxes.pid("moving"), status_of(scripts.over)) == (0, 0, 1)
    assert (status_of(scripts.undo), status_of(scripts.over)) == (0, 0)
    boxes.lab.sh("docker kill moving; docker rename moving old")
    boxes.names.append("old")
    boxes.start(moving="lab/bare:1")
    assert (status_of(scripts.undo), boxes.pid("old")) == (0, 0)
    boxes.lab.sh("docker rm old")
    assert (status_of(scripts.inject), status_of(scripts.undo)) == (1, 0)
