"""The Role of examples/kubernetes is enough for a run in a pod, and the Job beside it is valid."""

import json

import pytest
from support.bench import ROOT, wait_until
from support.boxes import idle_campaign
from support.engines import SharedLab
from support.pods import Namespace, bare_pod, lives, namespace_in, service, workload

EXAMPLES = ROOT / "examples" / "kubernetes"
BECOME_THE_POD = """
    hostname tester
    mkdir -p /run/secrets && mount -t tmpfs pod /run/secrets
    mkdir /run/secrets/kubernetes.io && cp -r serviceaccount /run/secrets/kubernetes.io/
    export KUBECONFIG=/dev/null KUBERNETES_SERVICE_HOST=10.96.0.1 KUBERNETES_SERVICE_PORT=443
    exec "$@"
"""


class InThePod(SharedLab):
    """Gives each command the host name, the variables and the service account that it would have in `tester`."""

    def start(self, *words, **options):
        return super().start("unshare", "--mount", "--uts", "sh", "-ec", BECOME_THE_POD, "-", *words, **options)


@pytest.fixture
def namespace(bench, kubernetes_lab):
    with namespace_in(bench, kubernetes_lab) as made:
        made.kubectl(f"apply --filename {EXAMPLES}/rbac.yaml")
        # The tester's own pod has the label of the victim, but is not behind its Service.
        victim = workload("web")
        victim["spec"]["template"]["metadata"]["labels"]["role"] = "web"
        made.create(victim, service("web", selector={"role": "web"}), bare_pod("tester", {"app": "web"}))
        kubernetes_lab.sh(f"""mkdir serviceaccount && cd serviceaccount && cp /run/lab/api.crt ca.crt
            echo {made.name} >namespace; kubectl --namespace {made.name} create token shaketable >token""")
        made.wait_for(2)
        wait_until(lambda: made.answers("web"), 60, 0.2)
        yield made


@pytest.fixture
def job(bench, kubernetes_lab, namespace):
    return Namespace(bench, InThePod(kubernetes_lab.lab), namespace.name)


def test_the_role_is_enough_and_a_smaller_one_is_not(bench, namespace, job):
    namespace.kubectl(f"apply --dry-run=server --validate=strict --filename {EXAMPLES}/job.yaml")
    assert "Forbidden" in job.lab.run("kubectl", "get", "pods", "--namespace", "default").stderr
    tester = lives(namespace.pods("!role"))
    campaign = {
        "services": {"web": {"pods": "deployment/web"}},
        "operations": {"home": {"http": "http://{{service.web}}/", "timeout": "1s"}},
        "workload": {"home": {"rate": "5/s"}},
        "faults": [
            {"type": "freeze", "service": "web", "at": ["0s"], "lasts": "500ms"},
            {"type": "evict", "service": "web", "at": ["1s"], "lasts": "60s"},
        ],
        "duration": "4s",
    }

    job.run(campaign)

    assert len(bench.events("fault-held")) == len(bench.events("fault-ended")) == 2, job.progress
    saved = [path.read_text(errors="replace") for path in bench.out.rglob("*") if path.is_file()]
    assert not [text for text in (job.progress, *saved) if "forbidden" in text.lower()]
    assert lives(namespace.pods("!role")) == tester

    without_exec = json.dumps([{"op": "remove", "path": "/rules/7"}])
    namespace.kubectl(f"patch role shaketable --type json --patch '{without_exec}'")
    refused = job.check(campaign)
    assert (refused.returncode, "pods/exec" in refused.stderr) == (2, True), refused.stderr


def test_the_helper_of_a_killed_job_undoes_its_fault_and_goes_with_the_job(namespace, job):
    # The selector matches the tester's pod too. If that counted, the fault would need a `pick`.
    fault = {"type": "freeze", "service": "web", "at": ["0s"], "lasts": "10m"}
    job.kill_with_its_watchdog(job.launch(idle_campaign({"web": {"pods": "app=web"}}, [fault], "10m"), 1))
    assert (namespace.answers("web"), len(namespace.helpers())) == (False, 1)

    namespace.kubectl("delete pod tester --wait=false")

    wait_until(lambda: not namespace.helpers(), 60, 0.5)
    assert namespace.answers("web")
    # A ledger on a persistent volume outlives the Job, and still has the lease.
    healed = job.lab.shaketable("heal")
    assert (healed.returncode, namespace.helpers()) == (0, []), healed.stderr
