"""Each fault has its effect on a real pod and on no other, and heals whatever becomes of the tester and the pod."""

import re
import time

import pytest
from support.bench import ROOT, kinds, operation, wait_until
from support.boxes import idle_campaign
from support.downtime import BOUND_S, assert_downtime_agrees, load_on, probing
from support.pods import bare_pod, faults_of, lives, namespace_in, service, workload

SIDECAR = {"name": "logger", "image": "lab/bare:1", "command": ["busybox", "sleep", "600"]}


@pytest.fixture
def namespace(bench, kubernetes_lab):
    with namespace_in(bench, kubernetes_lab) as made:
        yield made


@pytest.mark.timed
def test_downtime_agrees_with_a_prober_and_similar_pods_are_spared(bench, kubernetes_lab, namespace):
    undone = {
        "web": {"type": "freeze"},
        "web-a": {"type": "isolate"},
        "web-b": {"type": "disconnect", "port": 80},
        "web-c": {"type": "loss", "share": "100%"},
    }
    # These come in waves, because each keeps kubectl busy, and that would starve the pods of a small machine.
    restarted = {
        "web-d": {"type": "crash", "at": ["8s"], "lasts": "60s", "restart": "supervisor"},
        "web-e": {"type": "stop", "at": ["8s"], "grace": "1s"},
    }
    replaced = {"web-f": {"type": "delete", "at": ["14s"]}, "web-g": {"type": "evict", "at": ["14s"]}}
    faults = undone | restarted | replaced
    with namespace_in(bench, kubernetes_lab) as other:
        other.create(workload("web"), service("web"))
        # The bare pod has the label of the Deployment `web`, but no part in it.
        objects = [bare_pod("web-twin", {"app": "web", "role": "twin"}), service("twin", selector={"role": "twin"})]
        for name in faults:
            described = workload(name, "StatefulSet" if name in replaced else "Deployment")
            described["spec"]["template"]["metadata"]["labels"]["role"] = name
            objects += [described, service(name, selector={"role": name})]
        namespace.create(*objects)
        namespace.wait_for(len(faults) + 1)
        other.wait_for(1)
        addresses = {name: namespace.address(name) for name in [*faults, "twin"]} | {"other": other.address("web")}
        for address in addresses.values():
            kubernetes_lab.sh(f"curl --silent --max-time 1 --retry 60 --retry-delay 1 --retry-all-errors {address}")
        before, other_before = namespace.pods(), other.pods()
        services = {name: namespace.keys(f"deployment/{name}") for name in faults}
        services["web-f"]["pods"], services["web-g"]["pods"] = "statefulset/web-f", "app=web-g"
        urls = {name: f"http://{{{{service.{name}}}}}/" for name in faults}
        campaign = {
            "services": services,
            **load_on({**urls, "direct": "http://{{address.web-f-0}}/"}),
            "faults": [
                {"name": name, "service": name, "at": ["1s"], "lasts": "4s", **keys} for name, keys in faults.items()
            ],
            "duration": "19s",
            "recover_within": "60s",
        }
        with probing(kubernetes_lab, {name: f"{address}:80" for name, address in addresses.items()}) as down_s:
            summary = namespace.run(campaign)
        assert lives(other.pods()) == lives(other_before)
    assert f"in the namespace '{namespace.name}' of the context 'lab'" in namespace.progress.split("Running ")[1]
    assert {name: fault["took_hold"] for name, fault in faults_of(summary).items()} == dict.fromkeys(faults, True)
    assert_downtime_agrees(summary, down_s, faults)
    assert min(down_s[name] for name in undone | replaced) > BOUND_S
    assert (down_s["twin"], down_s["other"]) == (0, 0)
    assert fates(before, namespace.pods()) == {
        **dict.fromkeys([*undone, "twin"], "as before"),
        **dict.fromkeys(restarted, "restarted"),
        **dict.fromkeys(replaced, "replaced"),
    }
    frozen = {each["pid"] for each in faults_of(summary)["web"]["processes"]}
    assert (namespace.pid("web", "role") in frozen, namespace.pid("twin", "role") in frozen) == (True, False)
    assert faults_of(summary)["web-d"]["ended_by"] == "supervisor"
    # The load followed the new pod to its address.
    assert [outage["open"] for outage in operation(summary, "direct")["outages"]] == [False]
    assert namespace.helpers() == []


def fates(before, after):
    """By the label `role` of each pod, what has become of it."""
    uids = {pod["metadata"]["uid"] for pod in before.values()}
    found = {}
    for pod in after.values():
        restarts = pod["status"]["containerStatuses"][0]["restartCount"]
        fate = {0: "as before", 1: "restarted"}.get(restarts) if pod["metadata"]["uid"] in uids else "replaced"
        found[pod["metadata"]["labels"]["role"]] = fate
    return found


def test_the_effects_of_the_other_faults_show_from_outside(kubernetes_lab, namespace):
    write = "dd if=/www/index.html of=/f conv=fsync"
    loops = {
        "slow": f"while true; do time -f %e -o /new {write}; mv /new /took; sleep 0.2; done",
        "failing": f"while true; do {write}; echo $? >/status; sleep 0.2; done",
    }
    for name, loop in loops.items():
        namespace.create(workload(name, image="lab/busybox:1", command=["sh", "-c", f"httpd -h /www; {loop}"]))
    namespace.create(service("slow"), workload("capped"), workload("squeezed"))
    namespace.wait_for(4)
    names, before = [*loops, "capped", "squeezed"], namespace.pods()
    pids = {name: namespace.pid(name) for name in names}
    addresses = {name: namespace.pod(name)["status"]["podIP"] for name in names}
    faults = [
        {"type": "slow_disk", "service": "slow", "by": "1s"},
        {"type": "disk_error", "service": "failing"},
        {"type": "cap", "service": "squeezed", "open_files": 7},
        {"type": "cpu", "service": "capped", "cores": 1},
        {"type": "memory", "service": "squeezed", "size": "32MiB"},
        {"type": "partition", "service": "failing", "from": "slow"},
        {"type": "bandwidth", "service": "slow", "rate": "1Mbit/s"},
    ]

    def reaches(address):
        return f"nsenter -t {pids['failing']} -n curl --silent --max-time 1 {address}"

    def has_process(name, awk):
        """Whether the cgroups of the app's container hold a process whose `stat` passes the test."""
        in_container = f"grep -ls {namespace.container_id(name)} /proc/[0-9]*/cgroup | sed s/cgroup$/stat/"
        return f"cat $({in_container}) | awk '{awk} {{ found = 1 }} END {{ exit !found }}'"

    signs = {
        "syncs are slow": f"cd /proc/{pids['slow']}/root && grep '^[1-9]' took",
        "syncs fail": f"cd /proc/{pids['failing']}/root && grep 1 status",
        "files are capped": f"grep 'open files  *7 ' /proc/{pids['squeezed']}/limits",
        "CPU is taken": has_process("capped", "$14 + $15 > 20"),  # It has run for 0.2 s.
        "memory is taken": has_process("squeezed", "$24 >= 8192"),  # It has 32 MiB of pages.
        "the pod is cut off": f"! {reaches(addresses['slow'])}",
        "its Service is cut off": f"! {reaches(namespace.address('slow'))}",
        "traffic is shaped": f"nsenter -t {pids['slow']} -n tc class show dev eth0 | grep 'rate 1Mbit'",
    }
    questions = {**signs, "a third pod is cut off": f"! {reaches(addresses['capped'])}"}

    def seen():
        script = "".join(f"({sh}) >/dev/null 2>&1 && echo {sign} & " for sign, sh in questions.items())
        return set(kubernetes_lab.sh(f"{script} wait", check=False).splitlines())

    def await_signs(expected):
        give_up = time.monotonic() + 45
        while (found := seen()) != expected:
            assert time.monotonic() < give_up, found ^ expected
            time.sleep(0.2)

    await_signs(set())
    services = {name: namespace.keys(f"deployment/{name}") for name in names}
    faults = [{**each, "at": ["0s"], "lasts": "100s"} for each in faults]
    with namespace.launch(idle_campaign(services, faults, "100s"), len(faults)) as run:
        try:
            await_signs(set(signs))
        finally:
            run.terminate()
    await_signs(set())
    assert (lives(namespace.pods()), namespace.helpers()) == (lives(before), [])


def test_the_report_tells_when_a_fault_hits_a_sidecar_or_loses_its_pod(bench, namespace):
    with_sidecars = [workload("guessed"), workload("named")]
    for described in with_sidecars:
        described["spec"]["template"]["spec"]["containers"].insert(0, SIDECAR)
    namespace.create(*with_sidecars, workload("doomed"), workload("caller"))
    namespace.wait_for(6)
    services = {name: namespace.keys(f"app={name}") for name in ("guessed", "named", "doomed", "caller")}
    services["named"]["container"] = "logger"
    faults = {
        "guessed": {"type": "freeze", "lasts": "200ms"},
        "named": {"type": "freeze", "lasts": "200ms"},
        "doomed": {"type": "freeze", "lasts": "60s"},
        "caller": {"type": "partition", "from": "doomed", "lasts": "60s"},
    }
    planned = [{**keys, "name": name, "service": name, "at": ["0s"]} for name, keys in faults.items()]
    with namespace.launch(idle_campaign(services, planned, "100s"), len(faults)) as run:
        try:
            namespace.kubectl("delete pods --selector app=doomed --wait=false")
            progress = bench.folder / "progress"
            wait_until(lambda: len(re.findall("undone|ended by", progress.read_text())) == len(faults), 50, 0.2)
        finally:
            run.terminate()
    summary = bench.summary()
    (doubt,) = [each["message"] for each in summary["doubts"] if each["kind"] == "wrong-victim"]
    assert "on 'guessed-1'. It hits only 'logger'" in doubt
    assert "'doomed-1' got a new address" in str(summary["doubts"])
    assert faults_of(summary)["doomed"]["ended_by"] == "supervisor"


def test_a_delay_slows_the_replies_of_a_pod(kubernetes_lab, namespace):
    if kubernetes_lab.run("unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem").returncode:
        pytest.skip("needs sch_netem in the kernel")
    namespace.create(workload("web"))
    namespace.wait_for(1)
    ask = f"curl --silent --output /dev/null --write-out '%{{time_total}}' {namespace.pod('web')['status']['podIP']}"
    fault = {"type": "delay", "service": "web", "by": "500ms", "at": ["0s"], "lasts": "100s"}
    with namespace.launch(idle_campaign({"web": namespace.keys("app=web")}, [fault], "100s"), 1) as run:
        try:
            assert float(kubernetes_lab.sh(ask)) >= 0.5
        finally:
            run.terminate()
    wait_until(lambda: float(kubernetes_lab.sh(ask)) < 0.5)


def test_faults_heal_without_the_tester_although_the_context_and_the_pods_change(kubernetes_lab, namespace):
    types = {"restarted": "isolate", "frozen": "freeze", "replaced": "isolate"}
    namespace.create(*(each for name in types for each in (workload(name), service(name))))
    namespace.wait_for(3)
    services = {name: {"pods": f"deployment/{name}"} for name in types}
    faults = [{"type": each, "service": name, "at": ["0s"], "lasts": "4s"} for name, each in types.items()]
    restarted, frozen = namespace.pid("restarted"), namespace.pid("frozen")
    run = namespace.launch(idle_campaign(services, faults, "60s"), len(faults), env=namespace.as_default())
    namespace.kill_with_its_watchdog(run)
    kubernetes_lab.sh(f"kill -KILL {restarted}; kubectl --kubeconfig config config unset current-context")
    namespace.kubectl("delete pods --selector app=replaced --wait=false")
    wait_until(lambda: all(map(namespace.answers, types)), 90, 0.5)
    assert (namespace.tables("restarted"), namespace.pid("frozen")) == ("", frozen)
    assert len(namespace.helpers()) == 1
    healed = kubernetes_lab.shaketable("heal")
    assert (healed.returncode, "removed the helper" in healed.stdout) == (0, True), healed.stderr
    assert namespace.helpers() == []


def test_init_check_and_what_is_refused_change_nothing(bench, kubernetes_lab, namespace):
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "web"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}},
    }
    web = workload("web", image="lab/busybox:1")
    containers = web["spec"]["template"]["spec"]["containers"]
    containers[0]["ports"] = [{"containerPort": 80}]
    containers.append(SIDECAR)
    namespace.create(web, service("web"), bare_pod("lone", {"app": "lone"}), budget)
    namespace.kubectl("create serviceaccount reader")
    namespace.kubectl("create role reader --verb get,list --resource pods")
    namespace.kubectl(f"create rolebinding reader --role reader --serviceaccount {namespace.name}:reader")
    namespace.wait_for(3)
    before = lives(namespace.pods())

    def campaign(pods, fault_type):
        fault = {"type": fault_type, "service": "it", "at": ["0s"], "lasts": "500ms"}
        return idle_campaign({"it": namespace.keys(pods)}, [fault])

    def refusal(pods, fault_type, **options):
        done = namespace.check(campaign(pods, fault_type), **options)
        assert done.returncode == 2
        return " ".join(done.stderr.split())

    assert "No pod matches 'app=we'" in refusal("app=we", "freeze")
    assert "Nothing would recreate the pod 'lone'" in refusal("app=lone", "delete")
    token = f"$(kubectl --namespace {namespace.name} create token reader)"
    kubernetes_lab.sh(f"""cp "$KUBECONFIG" config; reader="kubectl --kubeconfig config config"
        $reader set-credentials reader --token {token}; $reader set-context lab --user reader""")
    said = refusal("app=web", "freeze", env={"KUBECONFIG": "config"})
    assert "you lack the right `create pods/exec`" in said
    assert "`get pods`" not in said

    assert kubernetes_lab.shaketable("init", "first", "--namespace", namespace.name).returncode == 0
    assert "container: main" in (bench.folder / "first/campaign.yaml").read_text()
    checked = kubernetes_lab.shaketable("check", "first/campaign.yaml")
    assert checked.returncode == 0, checked.stderr
    assert re.findall(r"fault (\w+ \w+),", checked.stdout) == ["crash web", "freeze web", "isolate web"]
    assert re.findall(r"GET (\S+)", checked.stdout) == [f"http://{namespace.address('web')}:80/"]
    events = namespace.kubectl("get events")
    assert ("pod/lone" in events, "shaketable" in events) == (True, False)  # `check` made no helper.

    kubernetes_lab.sh(f"kubectl label namespace {namespace.name} pod-security.kubernetes.io/enforce=baseline")
    assert "violates PodSecurity" in refusal("app=web", "freeze")

    evicting = campaign("app=web", "evict")
    evicting["services"]["it"]["ready"] = {"run": '[ "$ST_TEXT" = "$(printf "a \'b\\nc")" ] && cat /www/index.html'}
    summary = namespace.run({**evicting, "settings": {"text": "a 'b\nc"}})
    assert summary["verdict"] == "inconclusive"
    assert "disruption budget" in str(summary["doubts"])
    assert "unhealthy" not in kinds(summary["doubts"])
    assert [fault["took_hold"] for fault in faults_of(summary).values()] == [False]
    assert (lives(namespace.pods()), namespace.helpers()) == (before, [])


def test_etcd_stays_linearizable_when_its_leader_is_partitioned_and_deleted(bench, kubernetes_lab, namespace):
    example = ROOT / "examples/kubernetes"
    kubernetes_lab.need_images("lab/etcd:3")
    namespace.kubectl(f"apply --filename {example}/members.yaml")
    namespace.wait_for(3)
    kubernetes_lab.shaketable("run", example / "etcd.yaml", "--out", bench.new_out(), env=namespace.as_default())
    summary = bench.summary()
    assert summary["findings"] == []
    assert [(fault["took_hold"], len(fault["hosts"])) for fault in faults_of(summary).values()] == [(True, 1)] * 2
    assert faults_of(summary)["partition etcd leader"]["downtime_s"] > 0
    (judged,) = summary["consistency"]
    assert (judged["claim"], judged["anomalies"], judged["outcomes"]["ok"] > 0) == ("linearizable", [], True)
