"""Each fault has its effect on a real container, from either kind of station, and on no other container."""

import pytest
from support.bench import kinds, operation, wait_until
from support.boxes import HELPER, boxes_in, idle_campaign
from support.downtime import BOUND_S, assert_downtime_agrees, load_on, probing


@pytest.fixture
def boxes(bench, docker_lab):
    with boxes_in(bench, docker_lab) as made:
        yield made


def faults_of(summary):
    return {fault["name"]: fault for fault in summary["scenarios"][0]["faults"]}


def test_downtime_agrees_with_a_prober_and_similar_names_are_spared(boxes):
    faults = {
        "web": {"type": "crash"},
        "web_a": {"type": "stop", "grace": "1s"},
        "web_b": {"type": "freeze"},
        "web_c": {"type": "isolate"},
        "web_d": {"type": "disconnect", "port": 80},
    }
    ports = {name: 8100 + index for index, name in enumerate([*faults, "web_"])}
    boxes.start(**{name: f"-p 127.0.0.1:{port}:80 lab/bare:1" for name, port in ports.items()})
    spared = boxes.inspect("web_")[0]["State"]
    services = {name: {"container": name} for name in faults}
    services["web_c"]["helper_image"] = services["web"]["helper_image"] = HELPER
    with probing(boxes.lab, ports) as down_s:
        summary = boxes.run(
            {
                "services": services,
                **load_on({name: f"http://127.0.0.1:{port}/" for name, port in ports.items()}),
                "faults": [{**keys, "service": name, "at": ["1s"], "lasts": "4s"} for name, keys in faults.items()],
                "duration": "6s",
                "recover_within": "60s",
            }
        )
    assert "in the Docker context default (unix://" in boxes.progress.splitlines()[0]
    assert [fault["took_hold"] for fault in faults_of(summary).values()] == [True] * 5
    assert_downtime_agrees(summary, down_s, ports)
    assert min(down_s[name] for name in faults) > BOUND_S
    assert operation(summary, "web_")["downtime_s"] == 0
    assert boxes.inspect("web_")[0]["State"] == spared
    assert [each["State"]["Status"] for each in boxes.inspect(*faults)] == ["running"] * 5
    assert boxes.helpers() == []


def test_restarts_by_the_system_and_a_wrong_container(boxes):
    respawn = "sh -c 'while true; do httpd -f -h /www; done'"
    boxes.start(policy="--restart always -p 127.0.0.1:8110:80 lab/bare:1", parent=f"lab/busybox:1 {respawn}")
    before = boxes.pid("parent")
    ready = {"http": "http://127.0.0.1:8110/"}
    services = {"policy": {"container": "policy"}, "parent": {"container": "parent", "ready": ready}}
    faults = [
        {"type": "freeze", "service": "parent", "at": ["0s"], "lasts": "300ms", "name": "wrong"},
        {"type": "crash", "service": "policy", "at": ["0s"], "lasts": "60s", "restart": "supervisor"},
        {
            "type": "crash",
            "service": "parent",
            "at": ["0s"],
            "lasts": "60s",
            "restart": "supervisor",
            "process": "httpd",
        },
    ]
    summary = boxes.run(idle_campaign(services, faults[:1]))
    assert kinds(summary["doubts"]).count("wrong-victim") == 1
    assert "does not publish the port 8110" in str(summary["doubts"])
    del services["parent"]["ready"]
    services["policy"]["ready"] = ready
    summary = boxes.run(idle_campaign(services, faults[1:], "2s"))
    assert [fault["ended_by"] for fault in faults_of(summary).values()] == ["supervisor"] * 2
    assert "wrong-victim" not in kinds(summary["doubts"])
    assert boxes.inspect("policy")[0]["RestartCount"] == 1
    assert boxes.pid("parent") == before


@pytest.mark.parametrize("helper", [{}, {"helper_image": HELPER}], ids=["root", "helper"])
def test_the_effects_of_the_other_faults_show_from_outside(boxes, helper):
    write = "dd if=/www/index.html of=/f conv=fsync"
    syncs = f"while true; do {write}; echo $? >/status; sleep 0.2; done"
    timed = f"while true; do time -f %e -o /new {write}; mv /new /took; sleep 0.2; done"
    boxes.start(
        slow=f"lab/busybox:1 sh -c '{timed}'",
        failing=f"lab/busybox:1 sh -c '{syncs}'",
        capped="--user 65534 lab/bare:1 busybox sleep 600",
    )
    described = dict(zip(boxes.names, boxes.inspect(*boxes.names), strict=True))
    pids = {name: each["State"]["Pid"] for name, each in described.items()}
    addresses = {name: each["NetworkSettings"]["IPAddress"] for name, each in described.items()}
    faults = [
        {"type": "slow_disk", "service": "slow", "by": "1s"},
        {"type": "disk_error", "service": "failing"},
        {"type": "cap", "service": "capped", "open_files": 7},
        {"type": "cpu", "service": "capped", "cores": 1},
        {"type": "memory", "service": "capped", "size": "8MiB"},
        {"type": "partition", "service": "failing", "from": "slow"},
        {"type": "loss", "service": "capped", "share": "100%"},
        {"type": "bandwidth", "service": "slow", "rate": "1Mbit/s"},
    ]
    services = {name: {"container": name, **helper} for name in described}
    campaign = idle_campaign(services, [{**each, "at": ["0s"], "lasts": "100s"} for each in faults], "100s")

    def look():
        def reaches(source, target):
            return f"nsenter -t {pids[source]} -n busybox ping -c 1 -W 1 {target} >/dev/null && echo yes || echo no"

        group = f"/sys/fs/cgroup/cpu/docker/{described['capped']['Id']}/cgroup.procs"
        files = {name: f"/proc/{pid}/root" for name, pid in pids.items()}
        questions = {
            "sync": f"cat {files['failing']}/status",
            "quick": f"grep -c '^0' {files['slow']}/took",
            "files": f"grep -c 'open files  *7 ' /proc/{pids['capped']}/limits",
            "hogs": f"[ $(wc -l <{group}) -gt 1 ] && echo yes || echo no",
            "across": reaches("failing", addresses["slow"]),
            "gateway": reaches("failing", described["slow"]["NetworkSettings"]["Gateway"]),
            "lossy": reaches("slow", addresses["capped"]),
            "queue": f"nsenter -t {pids['slow']} -n tc class show dev eth0 | grep -c 'rate 1Mbit'",
        }
        printed = boxes.lab.sh("".join(f'echo {key} "$({sh})" & ' for key, sh in questions.items()) + "wait")
        return {line.split()[0]: line.split()[-1] for line in printed.splitlines()}

    healthy = {"sync": "0", "quick": "1", "files": "0", "hogs": "no", "across": "yes", "lossy": "yes", "queue": "0"}
    broken = {"sync": "1", "quick": "0", "files": "1", "hogs": "yes", "across": "no", "lossy": "no", "queue": "1"}
    with boxes.launch(campaign, len(faults)) as run:
        try:
            wait_until(lambda: look() == {**broken, "gateway": "yes"}, 60)
        finally:
            run.terminate()
    wait_until(lambda: look() == {**healthy, "gateway": "yes"}, 60)
    assert [boxes.pid(name) for name in pids] == list(pids.values())
    assert boxes.helpers() == []
