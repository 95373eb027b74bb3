"""Each fault has its effect on a real pod and on no other, and heals whatever becomes of the tester and the pod."""

import json
import re
import subprocess
import sys

import pytest
from support.bench import ROOT, kinds, operation, wait_until
from support.boxes import idle_campaign
from support.pods import bare_pod, namespace_in, service, workload

INTERVAL_S, TIMEOUT_S = 0.25, 2.0


@pytest.fixture
def namespace(bench, kubernetes_lab):
    with namespace_in(bench, kubernetes_lab) as made:
        yield made


def faults_of(summary):
    return {fault["name"]: fault for fault in summary["scenarios"][0]["faults"]}


def lives(pods):
    """What would change if a pod were replaced, or its container restarted."""
    return {name: (pod["metadata"]["uid"], pod["status"]["containerStatuses"]) for name, pod in pods.items()}


def test_downtime_agrees_with_a_prober_and_similar_pods_are_spared(bench, kubernetes_lab, namespace):
    faults = {
        "web": {"type": "freeze", "lasts": "4s"},
        "web-a": {"type": "isolate", "lasts": "4s"},
        "web-b": {"type": "crash", "lasts": "60s", "restart": "supervisor"},
        "web-c": {"type": "delete", "lasts": "3s"},
    }
    with namespace_in(bench, kubernetes_lab) as other:
        other.create(workload("web"), service("web"))
        # The bare pod has the label of the Deployment `web`, but no part in it.
        namespace.create(bare_pod("web-twin", {"app": "web", "twin": "yes"}), service("twin", selector={"twin": "yes"}))
        for name in faults:
            kind = "StatefulSet" if name == "web-c" else "Deployment"
            own = service(name)
            described = workload(name, kind)
            described["spec"]["template"]["metadata"]["labels"]["role"] = name
            own["spec"]["selector"] = {"role": name}
            namespace.create(described, own)
        namespace.wait_for(5)
        other.wait_for(1)
        wait_until(lambda: all(map(namespace.answers, [*faults, "twin"])) and other.answers("web"), 60, 0.2)
        spared = lives(namespace.pods("twin=yes")), lives(other.pods())
        targets = {name: f"{namespace.address(name)}:80" for name in [*faults, "twin"]}
        targets["other"] = f"{other.address('web')}:80"
        services = {name: namespace.keys(f"deployment/{name}") for name in faults}
        services["web-a"]["pods"], services["web-c"]["pods"] = "app=web-a", "statefulset/web-c"
        urls = {name: f"http://{{{{service.{name}}}}}/" for name in faults}
        campaign = {
            "services": services,
            "operations": {
                **{name: {"http": {"url": url, "connections": "new"}, "timeout": "2s"} for name, url in urls.items()},
                "direct": {"http": "http://{{address.web-c-0}}/", "timeout": "2s"},
            },
            "workload": {name: {"rate": "4/s"} for name in [*faults, "direct"]},
            "faults": [{**keys, "name": name, "service": name, "at": ["1s"]} for name, keys in faults.items()],
            "duration": "6s",
            "recover_within": "60s",
        }
        prober = [sys.executable, ROOT / "tests/support/port_prober.py", INTERVAL_S, TIMEOUT_S, *targets.values()]
        with kubernetes_lab.start(*prober, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probing:
            summary = namespace.run(campaign)
            down_s = json.loads(probing.communicate("")[0])
        assert (lives(namespace.pods("twin=yes")), lives(other.pods())) == spared
    assert f"in the namespace '{namespace.name}' of the context 'lab'" in namespace.progress.split("Running ")[1]
    assert [fault["took_hold"] for fault in faults_of(summary).values()] == [True] * 4
    for name in faults:
        measured, slack_s = operation(summary, name), 2 * INTERVAL_S + 0.05
        assert measured["downtime_low_s"] - slack_s <= down_s[targets[name]] <= measured["downtime_high_s"] + slack_s
    assert min(down_s[targets["web"]], down_s[targets["web-a"]]) > 0
    assert max(down_s[targets["twin"]], down_s[targets["other"]]) < down_s[targets["web"]]
    assert len(faults_of(summary)["web"]["processes"]) == 1
    assert faults_of(summary)["web-b"]["ended_by"] == "supervisor"
    assert namespace.pod("web-b")["status"]["containerStatuses"][0]["restartCount"] == 1
    # The load followed the new pod to its address.
    assert not any(outage["open"] for outage in operation(summary, "direct")["outages"])
    assert namespace.helpers() == []


def test_faults_heal_without_the_tester_although_the_context_and_the_pods_change(bench, kubernetes_lab, namespace):
    types = {"restarted": "isolate", "frozen": "freeze", "replaced": "isolate"}
    namespace.create(*(each for name in types for each in (workload(name), service(name))))
    namespace.wait_for(3)
    services = {name: {"pods": f"deployment/{name}"} for name in types}
    faults = [{"type": each, "service": name, "at": ["0s"], "lasts": "4s"} for name, each in types.items()]
    restarted, frozen = namespace.pid("restarted"), namespace.pid("frozen")
    run = namespace.launch(idle_campaign(services, faults, "60s"), len(faults), env=namespace.as_default())
    for process in [each for each in bench.processes() if "leases.watchdog" in " ".join(each.cmdline())]:
        process.kill()
    run.kill()
    run.wait()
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
    namespace.create(workload("web", image="lab/busybox:1"), service("web"), bare_pod("lone", {"app": "lone"}), budget)
    namespace.kubectl("create serviceaccount reader")
    namespace.kubectl("create role reader --verb get,list --resource pods")
    namespace.kubectl(f"create rolebinding reader --role reader --serviceaccount {namespace.name}:reader")
    namespace.wait_for(2)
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
