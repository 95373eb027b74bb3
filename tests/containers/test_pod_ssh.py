"""kubectl runs on an SSH host, with that host's context. The tester's own machine knows no cluster."""

import subprocess

import pytest
from support.bench import operation, wait_until
from support.boxes import idle_campaign
from support.pods import faults_of, namespace_in, service, workload

from shaketable.core.description.hosts import Route
from shaketable.core.description.replicas import PlatformError
from shaketable.runtimes.kubernetes.clients import RemoteClient

NO_CLUSTER = {"KUBECONFIG": "/dev/null"}
HOSTS = {"admin": {"ssh": "root@127.0.0.1:2222", "key": "client", "known_hosts": "known_hosts"}}
# The server has mounts of its own, in which root has a new home folder and no password.
SSHD = r"""
    for name in server client; do ssh-keygen -q -t ed25519 -N '' -f $name; done
    echo "[127.0.0.1]:2222 $(cat server.pub)" >known_hosts
    mkdir -p home/.kube /run/sshd && mv config home/.kube/
    { echo "root:x:0:0::$PWD/home:/bin/sh"; grep ^sshd: /etc/passwd; } >passwd
    echo 'root:*:::::::' >shadow
    mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow
    exec env -i "$(command -v sshd)" -D -e -f /dev/null -h "$PWD/server" -o ListenAddress=127.0.0.1:2222 \
        -o PidFile=none -o StrictModes=no -o "AuthorizedKeysFile=$PWD/client.pub" -o "SetEnv=PATH=$PATH"
"""


@pytest.fixture
def namespace(bench, kubernetes_lab):
    """A namespace that is the default of the SSH host's context."""
    with namespace_in(bench, kubernetes_lab) as made:
        made.as_default()
        with kubernetes_lab.start("unshare", "--mount", "sh", "-ec", SSHD, stderr=subprocess.PIPE) as server:
            try:
                assert "listening" in server.stderr.readline()
                yield made
            finally:
                server.terminate()


def test_a_reply_from_a_host_arrives_whole_or_is_refused():
    client = RemoteClient(Route("admin"))
    done = client.run(["sh", "-c", "cat; yes pod | head -c 3000000; exit 3"], "é")
    assert (done.status, done.stdout.split()) == (3, ["é", *["pod"] * 750_000])
    with pytest.raises(PlatformError, match="more than a connection can carry"):
        client.run(["sh", "-c", "head -c 2000000 /dev/urandom | base64"])
    assert "lacks the program no-kubectl" in client.run(["no-kubectl"]).stderr


def test_faults_commands_and_healing_go_through_the_host(bench, kubernetes_lab, namespace):
    talking = ["sh", "-c", "httpd -h /www; while sleep 0.5; do echo still here; done"]
    namespace.create(workload("web", image="lab/busybox:1", command=talking), workload("db", "StatefulSet"))
    namespace.create(service("web"), service("db"))
    namespace.wait_for(2)
    services = {"web": {"pods": "deployment/web", "host": "admin"}, "db": {"pods": "app=db", "host": "admin"}}
    first_db = namespace.pod("db")["metadata"]["uid"]

    stranger = {**idle_campaign(services, []), "hosts": {"admin": {**HOSTS["admin"], "key": "server"}}}
    refused = namespace.check(stranger)  # This machine's own kubectl would work, and must not be used instead.
    assert (refused.returncode, "Cannot use the host 'admin'" in refused.stderr) == (2, True), refused.stderr

    campaign = {
        "hosts": HOSTS,
        "settings": {"text": "a 'b"},
        "services": services,
        "operations": {
            "inside": {"run": """[ "$ST_TEXT" = "a 'b" ] && cat /www/index.html""", "host": "web-1", "timeout": "20s"},
            "db": {"http": "http://{{service.db}}/", "timeout": "1s"},
        },
        "workload": {"inside": {"rate": "1/s"}, "db": {"rate": "5/s"}},
        "faults": [{"type": "delete", "service": "db", "at": ["500ms"], "lasts": "1s"}],
        "duration": "3s",
        "recover_within": "60s",
    }
    done = kubernetes_lab.shaketable("run", namespace.write(campaign), "--out", bench.new_out(), env=NO_CLUSTER)
    assert f"in the namespace '{namespace.name}' of the context 'lab' on 'admin'" in done.stderr
    summary = bench.summary()
    assert [fault["took_hold"] for fault in faults_of(summary).values()] == [True]
    assert namespace.pod("db")["metadata"]["uid"] != first_db
    inside = operation(summary, "inside")
    assert 0 < inside["outcomes"]["ok"] == inside["calls"]
    assert "still here" in (bench.out / "services/web-1.log").read_text()

    types = {"web": "freeze", "db": "isolate"}
    faults = [{"type": each, "service": name, "at": ["0s"], "lasts": "4s"} for name, each in types.items()]
    run = namespace.launch({**idle_campaign(services, faults, "60s"), "hosts": HOSTS}, len(faults), env=NO_CLUSTER)
    namespace.kill_with_its_watchdog(run)
    wait_until(lambda: all(map(namespace.answers, types)), 60, 0.5)
    assert (namespace.tables("db"), len(namespace.helpers())) == ("", 1)
    healed = kubernetes_lab.shaketable("heal", env=NO_CLUSTER)
    assert (healed.returncode, "removed the helper" in healed.stdout) == (0, True), healed.stderr
    assert namespace.helpers() == []
