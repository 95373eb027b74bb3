"""The Role of examples/kubernetes is enough for a campaign, and the Job beside it is valid."""

import json

from support.bench import ROOT

EXAMPLES = ROOT / "examples" / "kubernetes"
CAMPAIGN = """
    services:
      web: {pods: deployment/web}
    operations:
      home: {http: {url: "http://web.least/"}, timeout: 1s}
    workload:
      home: {rate: 5/s}
    faults:
      - {type: freeze, service: web, at: [1s], lasts: 1s}
      - {type: evict, service: web, at: [3s], lasts: 60s}
    duration: 6s
"""
SET_UP = f"""
    kubectl create namespace least
    cp "$KUBECONFIG" admin && cp "$KUBECONFIG" account && export KUBECONFIG=$PWD/admin
    kubectl config set-context --current --namespace least
    kubectl apply --filename {EXAMPLES}/rbac.yaml
    kubectl apply --dry-run=server --validate=strict --filename {EXAMPLES}/job.yaml
    kubectl create deployment web --image lab/busybox:1 --dry-run=client --output json |
        kubectl patch --local --filename - --output json --patch "$QUICK" | kubectl apply --filename -
    kubectl expose deployment web --port 80
    kubectl rollout status deployment/web --timeout 90s
    curl --silent --max-time 1 --retry 30 --retry-delay 1 --retry-all-errors web.least
    kubectl --kubeconfig account config set-credentials admin --token "$(kubectl create token shaketable)"
    kubectl --kubeconfig account config set-context --current --namespace least
"""
QUICK = json.dumps({"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 1}}}})


def test_the_role_is_enough_and_a_smaller_one_is_not(bench, kubernetes_lab):
    campaign, account = bench.write(CAMPAIGN), {"KUBECONFIG": str(bench.folder / "account")}
    try:
        kubernetes_lab.sh(SET_UP, env={"QUICK": QUICK})
        assert "Forbidden" in kubernetes_lab.run("kubectl", "get", "pods", "-n", "default", env=account).stderr

        done = kubernetes_lab.shaketable("run", campaign, "--out", bench.new_out(), env=account)

        assert len(bench.events("fault-held")) == len(bench.events("fault-ended")) == 2, done.stdout + done.stderr
        saved = [path.read_text(errors="replace") for path in bench.out.rglob("*") if path.is_file()]
        assert not [text for text in (done.stdout, done.stderr, *saved) if "forbidden" in text.lower()]

        without_exec = json.dumps([{"op": "remove", "path": "/rules/7"}])
        kubernetes_lab.sh(f"kubectl --namespace least patch role shaketable --type json --patch '{without_exec}'")
        refused = kubernetes_lab.shaketable("check", campaign, env=account)
        assert (refused.returncode, "pods/exec" in refused.stderr) == (2, True), refused.stderr
    finally:
        kubernetes_lab.sh("kubectl --namespace least delete deployment,service,pods --all --now --wait=false")
