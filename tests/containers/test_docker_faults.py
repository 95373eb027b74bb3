"""Each fault has its effect on a real container, from either kind of station, and on no other container."""

import time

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


@pytest.mark.timed
def test_downtime_agrees_with_a_prober_and_similar_names_are_spared(boxes):
    faults = {
        "web": {"type": "crash"},
        "web_a": {"type": "stop", "grace": "1s"},
        "web_b": {"type": "freeze"},
        "web_c": {"type": "isolate"},
        "web_d": {"type": "disconnect", "port": 80},
        "web_e": {"type": "stop", "signal": "INT", "grace": "1s"},
        "web_f": {"type": "loss", "share": "100%"},
    }
    ports = {name: 8100 + index for index, name in enumerate([*faults, "web_"])}
    boxes.start(**{name: f"-p 127.0.0.1:{port}:80 lab/bare:1" for name, port in ports.items()})
    boxes.wait_for_pages(*(f"127.0.0.1:{port}" for port in ports.values()))
    spared = boxes.inspect("web_")[0]["State"]
    services = {name: {"container": name} for name in faults}
    services["web_c"]["helper_image"] = services["web"]["helper_image"] = HELPER
    with probing(boxes.lab, ports) as down_s:
        summary = boxes.run(
            {
                "services": services,
                **load_on({name: f"http://127.0.0.1:{port}/" for name, port in ports.items()}),
                # They begin in turn, or their scripts would starve the load and the prober on a small machine.
                "faults": [
                    {**keys, "service": name, "at": [f"{0.5 + 0.7 * index:g}s"], "lasts": "3s"}
                    for index, (name, keys) in enumerate(faults.items())
                ],
                "duration": "9s",
                "recover_within": "60s",
            }
        )
    assert "in the Docker context default (unix://" in boxes.progress.splitlines()[0]
    assert [fault["took_hold"] for fault in faults_of(summary).values()] == [True] * len(faults)
    assert_downtime_agrees(summary, down_s, ports)
    assert min(down_s[name] for name in faults) > BOUND_S
    assert operation(summary, "web_")["downtime_s"] == 0
    assert boxes.inspect("web_")[0]["State"] == spared
    assert [each["State"]["Status"] for each in boxes.inspect(*faults)] == ["running"] * len(faults)
    assert boxes.helpers() == []


def test_restarts_by_the_system_and_a_wrong_container(boxes):
    respawn = "sh -c 'while true; do httpd -f -h /www; done'"
    boxes.start(policy="--restart always -p 127.0.0.1:8110:80 lab/bare:1", parent=f"lab/busybox:1 {respawn}")
    boxes.wait_for_pages("127.0.0.1:8110", boxes.address("parent"))
    before = boxes.pid("parent")
    ready = {"http": "http://127.0.0.1:8110/"}
    services = {"policy": {"container": "policy"}, "parent": {"container": "parent", "ready": ready}}
    faults = [
        {"type": "freeze", "service": "parent", "at": ["0s"], "lasts": "2s", "name": "wrong"},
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
        narrow="lab/busybox:1 sh -c 'head -c 2000000 /dev/zero >/www/big; exec httpd -f -h /www'",
    )
    described = dict(zip(boxes.names, boxes.inspect(*boxes.names), strict=True))
    pids = {name: each["State"]["Pid"] for name, each in described.items()}
    addresses = {name: each["NetworkSettings"]["IPAddress"] for name, each in described.items()}
    faults = [
        {"type": "slow_disk", "service": "slow", "by": "1s"},
        {"type": "disk_error", "service": "failing"},
        {"type": "cap", "service": "capped", "open_files": 7},
        {"type": "cpu", "service": "capped", "cores": 1},
        {"type": "memory", "service": "narrow", "size": "8MiB"},
        {"type": "partition", "service": "failing", "from": "slow"},
        {"type": "loss", "service": "capped", "share": "100%"},
        {"type": "bandwidth", "service": "narrow", "rate": "1Mbit/s"},
    ]
    services = {name: {"container": name, **helper} for name in described}
    campaign = idle_campaign(services, [{**each, "at": ["0s"], "lasts": "100s"} for each in faults], "100s")

    def look():
        def reaches(source, target):
            return f"nsenter -t {pids[source]} -n busybox ping -c 1 -W 1 {target} >/dev/null && echo yes || echo no"

        def status_of_all_in(name):
            return f"grep -ls {described[name]['Id']} /proc/[0-9]*/cgroup | sed s/cgroup/status/ | xargs cat"

        download = f"curl --silent --max-time 1 {addresses['narrow']}/big | wc -c"
        files = {name: f"/proc/{pid}/root" for name, pid in pids.items()}
        questions = {
            "sync": f"cat {files['failing']}/status",
            "quick": f"grep -c '^0' {files['slow']}/took",
            "files": f"grep -c 'open files  *7 ' /proc/{pids['capped']}/limits",
            "busy": f"{status_of_all_in('capped')} | grep -c '^State:.R'",
            "large": f"{status_of_all_in('narrow')} | awk '/^VmRSS/ && $2 >= 8192' | wc -l",
            "across": reaches("failing", addresses["slow"]),
            "gateway": reaches("failing", described["slow"]["NetworkSettings"]["Gateway"]),
            "lossy": reaches("slow", addresses["capped"]),
            # One second at 1 Mbit/s carries 125 kB.
            "got": f'{download} | awk \'{{ print $1 == 2e6 ? "all" : ($1 > 2e4 && $1 < 1.5e5) ? "part" : $1 }}\'',
        }
        printed = boxes.lab.sh("".join(f'echo {key} "$({sh})" & ' for key, sh in questions.items()) + "wait")
        return {line.split()[0]: line.split()[-1] for line in printed.splitlines()}

    healthy = {"sync": "0", "quick": "1", "files": "0", "busy": "0", "large": "0"}
    broken = {"sync": "1", "quick": "0", "files": "1", "busy": "1", "large": "1"}
    healthy |= {"across": "yes", "gateway": "yes", "lossy": "yes", "got": "all"}
    broken |= {"across": "no", "gateway": "yes", "lossy": "no", "got": "part"}

    def wait_to_see(expected):
        give_up = time.monotonic() + 60
        while (seen := look()) != expected:
            assert time.monotonic() < give_up, seen

    with boxes.launch(campaign, len(faults)) as run:
        try:
            wait_to_see(broken)
        finally:
            run.terminate()
    wait_to_see(healthy)
    assert [boxes.pid(name) for name in pids] == list(pids.values())
    assert boxes.helpers() == []


def test_a_delay_slows_the_replies(boxes):
    boxes.start(distant="lab/bare:1")
    fault = {"type": "delay", "service": "distant", "by": "500ms", "at": ["0s"], "lasts": "100s"}
    campaign = idle_campaign({"distant": {"container": "distant"}}, [fault], "100s")
    if boxes.lab.run("sh", "-c", "unshare --net tc qdisc add dev lo root netem delay 1ms").returncode:
        assert "lacks sch_netem" in boxes.check(campaign).stderr
        pytest.skip("this kernel has no sch_netem, and `check` rightly refuses a delay")

    def reply_s():
        return float(boxes.lab.sh(f"curl -sf -o /dev/null -w %{{time_total}} {boxes.address('distant')}"))

    boxes.wait_for_pages(boxes.address("distant"))
    with boxes.launch(campaign, 1) as run:
        try:
            assert reply_s() >= 0.5
        finally:
            run.terminate()
    wait_until(lambda: reply_s() < 0.5)


def test_a_fault_that_a_restart_cuts_short_is_reported_so(boxes):
    syncs = "while true; do dd if=/www/index.html of=/f conv=fsync; sleep 0.2; done"
    boxes.start(near="lab/bare:1", far=f"lab/busybox:1 sh -c '{syncs}'", frozen="lab/bare:1")
    faults = [
        {"type": "partition", "service": "near", "from": "far", "name": "partition"},
        {"type": "slow_disk", "service": "far", "by": "10ms"},
        {"type": "freeze", "service": "frozen", "name": "freeze"},
    ]
    services = {name: {"container": name} for name in boxes.names}
    campaign = idle_campaign(services, [{**each, "at": ["0s"], "lasts": "100s"} for each in faults], "100s")
    with boxes.launch(campaign, len(faults)) as run:
        try:
            boxes.lab.sh("docker restart -t 0 frozen; docker kill far")
            boxes.start(newcomer="lab/bare:1")  # It takes the address that is free now.
            boxes.lab.sh("docker start far")
            wait_until(lambda: len(boxes.bench.events("fault-ended")) == 2, 60, 0.1)
            assert boxes.tables("near") == ""
        finally:
            run.terminate()
    summary = boxes.bench.summary()
    assert faults_of(summary)["freeze"]["ended_by"] == "supervisor"
    assert "'far' got a new address" in str(summary["doubts"])
    assert "on 'far' was incomplete: its container ended or restarted" in str(summary["doubts"])
