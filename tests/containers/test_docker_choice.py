"""Only the containers that a campaign names exactly are chosen, and what cannot work is refused."""

import shlex

import pytest
from support.bench import SHAKETABLE, operation
from support.boxes import boxes_in, idle_campaign

from shaketable.config.campaign import read_campaign
from shaketable.core.errors import InputError

WHEN = {"at": ["0s"], "lasts": "300ms"}


@pytest.fixture
def boxes(bench, docker_lab):
    with boxes_in(bench, docker_lab) as made:
        yield made


def refusal(done):
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stdout + done.stderr
    return " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("services: {web: {container: 'web*'}}", "not the name of a container"),
        ("services: {web: {container: --all}}", "not the name of a container"),
        ("services: {web: {container: web, disk: /data}}", "need no `disk`"),
        ("hosts: {web: a}\nservices: {web: {container: web}}", "'web' is taken"),
        ("services: {web: {container: web}, b: {host: web, pidfile: p}}", "cannot be the host of another service"),
        ("services: {web: {container: web}}\nfaults: [{type: power_loss, service: web, lasts: 1s}]", "page cache"),
        (
            "services: {w: {container: w}}\nfaults: [{type: command, host: w, inject: a, undo: b, lasts: 1s}]",
            "cannot hit",
        ),
        (
            "hosts: {p: {ssh: p, production: true}}\nservices: {w: {container: w, host: p}}\n"
            "faults: [{type: freeze, service: w, lasts: 1s}]",
            "production",
        ),
    ],
)
def test_bad_input(bench, text, message):
    bench.write(text)
    with pytest.raises(InputError, match=message):
        read_campaign(bench.folder / "campaign.yaml", {})


def test_check_refuses_what_it_cannot_find_or_must_not_hit(boxes):
    boxes.start(shop="--rm lab/bare:1", open="--network host lab/busybox:1 sleep 600")
    boxes.start(guest="--network container:shop lab/busybox:1 sleep 600")
    prefix = boxes.inspect("shop")[0]["Id"][:6]
    services = {name: {"container": name} for name in ("sho", "shop", "open", "guest")} | {"hex": {"container": prefix}}
    faults = [
        {"type": each, "service": name, **WHEN}
        for each, name in [("crash", "shop"), ("isolate", "open"), ("isolate", "guest")]
    ]
    said = refusal(boxes.check(idle_campaign(services, faults)))
    for part in ("no container 'sho'", f"no container '{prefix}'", "--rm", "network of its host", "of the container"):
        assert part in said

    # In a pid namespace of its own, Shaketable sees the engine as it would see one on another machine.
    file = boxes.write(idle_campaign({"shop": {"container": "shop"}}, [{"type": "freeze", "service": "shop", **WHEN}]))
    said = refusal(boxes.lab.run("unshare", "--pid", "--fork", "--mount-proc", *SHAKETABLE, "check", file))
    assert "No process of 'shop'" in said
    assert "helper_image" in said


def test_a_host_with_exec_is_refused_what_would_fail_from_inside(boxes):
    boxes.start(pause="lab/bare:1")
    program = shlex.quote("echo $$ >/tmp/pid; exec sleep 600")
    boxes.start(app=f"--network container:pause --tmpfs /tmp lab/helper:1 sh -c {program}")
    faults = [{"type": "freeze", "service": "app", **WHEN}, {"type": "isolate", "host": "box", **WHEN}]
    campaign = idle_campaign({"app": {"host": "box", "pidfile": "/tmp/pid"}}, faults)
    said = refusal(boxes.check({**campaign, "hosts": {"box": {"exec": ["docker", "exec", "-i", "app"]}}}))
    assert "is PID 1 on the host 'box'" in said
    assert "outlives its container" in said
    assert "`container`, `compose` or `pods`" in said


def test_the_replicas_of_a_compose_service_are_hosts(boxes):
    def replica(project, number, *more):
        labels = [f"project={project}", "service=web", f"container-number={number}", *more]
        labels.append(f"project.config_files={boxes.bench.folder}/{project}.yaml")
        return " ".join(f"--label com.docker.compose.{each}" for each in labels) + " lab/bare:1"

    boxes.start(one=replica("a", 1), two=replica("a", 2), task=replica("a", 3, "oneoff=True"), twin=replica("ab", 2))
    leader = {"run": ["busybox", "test", "{{host}}", "=", "web-2"], "timeout": "60s"}
    campaign = idle_campaign(
        {"web": {"compose": "a.yaml", "leader": leader, "ready": {"http": "http://{{address}}/"}}},
        [{"type": "freeze", "service": "web", "pick": "leader", **WHEN}],
        "2s",
    )
    campaign["operations"]["idle"] = {
        "run": ["busybox", "cat", "/www/index.html"],
        "host": "web-1",
        "timeout": "60s",
        "expect": {"contains": "hello"},
    }
    summary = boxes.run(campaign)
    (fault,) = summary["scenarios"][0]["faults"]
    assert fault["hosts"] == ["web-2"]
    assert fault["processes"][0]["pid"] == boxes.pid("two")
    assert operation(summary, "idle")["request_availability"] == 1
    assert "no container of the service 'we'" in refusal(boxes.check({"services": {"we": {"compose": "a.yaml"}}}))
    too_few = idle_campaign({"web": {"compose": "a.yaml", "replicas": 1}}, [])
    assert "also runs as 'two'" in refusal(boxes.check(too_few))
