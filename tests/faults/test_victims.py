"""A process fault hits the right processes, or the run says that it may not have."""

import resource
import shlex
import sys
from pathlib import Path

import psutil
import pytest
from support.bench import free_port, kinds, need_mount_namespace, need_program, state_of, wait_until

pytestmark = pytest.mark.slow

QUIET = "operations: {home: {run: [echo]}}\nworkload: {home: {rate: 20/s}}\n"
FREEZE = QUIET + "faults: [{type: freeze, service: web, at: [0.3s], lasts: 0.7s}]\nduration: 2.5s\n"


def messages(summary):
    """Those of the doubts about victims. A busy machine may add others."""
    wanted = ("wrong-victim", "fault-missed", "fault-partial", "unhealthy")
    return " ".join(each["message"] for each in summary["doubts"] if each["kind"] in wanted)


def pid_in(bench, name):
    path = bench.folder / name
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def attach(bench, command, name="web.pid"):
    process = bench.spawn(command)
    (bench.folder / name).write_text(str(process.pid))
    return process


def open_files(pid):
    return psutil.Process(pid).rlimit(resource.RLIMIT_NOFILE)[0]


def limits(pid):
    return Path(f"/proc/{pid}/limits").read_text()


@pytest.mark.parametrize(
    "ready", ["{tcp: PORT}", "{http: URL/ready}", "{run: [curl, -s, URL/ready]}", "{run: [env, curl, -s, URL/ready]}"]
)
def test_a_victim_that_does_not_own_the_port_is_a_doubt(bench, ready):
    server = bench.serve()
    attach(bench, ["sleep", "600"])
    ready = ready.replace("PORT", str(bench.port))
    summary = bench.run(FREEZE + f"services: {{web: {{pidfile: web.pid, ready: {ready}}}}}")
    assert summary["verdict"] == "inconclusive"
    assert "wrong-victim" in kinds(summary["doubts"])
    assert f"port {bench.port}" in messages(summary)
    assert f"pid {server.pid}" in messages(summary)


def test_the_same_port_at_another_address_is_not_the_victims(bench):
    bench.serve()
    twin = f"import socket, time; s = socket.create_server(('127.0.0.2', {bench.port})); time.sleep(600)"
    process = attach(bench, [sys.executable, "-S", "-c", twin])
    wait_until(psutil.Process(process.pid).net_connections)
    for address, is_doubted in (("127.0.0.1", True), ("127.0.0.2", False)):
        summary = bench.run(
            FREEZE + f"services: {{web: {{pidfile: web.pid, ready: {{tcp: '{address}:{bench.port}'}}}}}}"
        )
        assert ("wrong-victim" in kinds(summary["doubts"])) == is_doubted


@pytest.mark.parametrize("proxy", ["described", "haproxy", "unknown"])
def test_a_ready_probe_that_goes_through_a_proxy_raises_no_doubt(bench, proxy):
    bench.serve()
    port, services = free_port(), ""
    ready = f"{{tcp: {port}}}"
    if proxy == "described":
        services = f"front: {{proxy: {{listen: {port}, to: {bench.port}}}}}, "
    else:
        bench.write(f"listen web\n  bind 127.0.0.1:{port}\n  server web 127.0.0.1:{bench.port}\n", "haproxy.cfg")
        (bench.folder / proxy).symlink_to(need_program("haproxy"))
        bench.spawn([bench.folder / proxy, "-f", "haproxy.cfg"])
    if proxy == "unknown":
        ready = f"{{http: 'http://127.0.0.1:{port}/ready'}}"
    campaign = FREEZE.replace("2.5s", "4s") if proxy == "unknown" else FREEZE  # Time for `ready` to be seen to hang.
    summary = bench.run(campaign + f"services: {{{services}web: {{pidfile: server.pid, ready: {ready}}}}}")
    assert len(bench.events("fault-held")) == 1
    assert messages(summary) == ""


def test_a_containers_client_is_a_doubt(bench):
    (bench.folder / "docker").symlink_to(need_program("sleep"))
    summary = bench.run(FREEZE + "services: {web: {start: [./docker, 600]}}")
    assert "only a container's client: docker" in messages(summary)


def test_a_daemon_that_left_an_attached_service_is_a_doubt(bench):
    script = "exec >log 2>&1; sleep 0.05; setsid -f sh -c 'echo $$ >daemon.pid; exec sleep 600'; exec sleep 600"
    attach(bench, ["sh", "-c", script])
    daemon = pid_in(bench, "daemon.pid")
    assert f"does not reach sleep (pid {daemon})" in messages(bench.run(FREEZE + "services: {web: {pidfile: web.pid}}"))
    described = bench.run(FREEZE + "services: {web: {pidfile: web.pid}, daemon: {pidfile: daemon.pid}}")
    assert messages(described) == ""


def test_an_owned_service_with_a_pidfile_loses_its_daemon_but_not_its_supervisor(bench):
    bench.write("echo $$ >web.pid; setsid -f sh -c 'echo $$ >daemon.pid; exec sleep 600'; exec sleep 600", "web.sh")
    run = bench.launch(
        QUIET + "faults: [{type: freeze, service: web, at: [0.5s], lasts: 60s}]\nduration: 90s\n"
        "services: {web: {pidfile: web.pid, start: 'echo $$ >top.pid; sh web.sh; sleep 600'}}"
    )
    wait_until(lambda: bench.events("fault-held"))
    states = [state_of(pid_in(bench, f"{name}.pid")) for name in ("top", "web", "daemon")]
    run.terminate()
    assert states == ["running", "frozen", "frozen"]
    assert run.wait(60) == 143


def test_a_pidfile_from_another_pid_namespace_is_refused(bench):
    need_mount_namespace()
    bystander = bench.spawn(["sleep", "600"])
    inside = f"echo {bystander.pid - 1} >/proc/sys/kernel/ns_last_pid; sleep 600 & echo $! >web.pid; wait"
    bench.spawn(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", inside])
    assert pid_in(bench, "web.pid") == bystander.pid
    summary = bench.run(FREEZE + "services: {web: {pidfile: web.pid}}")
    assert summary["verdict"] == "inconclusive"
    assert bench.events("fault-held") == []
    assert "another pid namespace" in messages(summary)


def test_a_cap_that_cannot_reach_a_worker_is_a_doubt_and_is_undone(bench):
    need_mount_namespace()
    worker = "setpriv --reuid nobody sleep 600 & echo $! >worker.pid; exec sleep 600"
    master = attach(bench, ["sh", "-c", worker])
    wait_until(lambda: psutil.Process(pid_in(bench, "worker.pid")).username() == "nobody")
    before = limits(master.pid)
    campaign = bench.write(FREEZE.replace("freeze", "cap, open_files: 9") + "services: {web: {pidfile: web.pid}}")
    # With the right to change its user, the run would reach the worker as that user.
    done = bench.cli_out("run", campaign, prefix=["setpriv", "--bounding-set", "-sys_resource,-setuid"])
    assert done.returncode == 3
    assert limits(master.pid) == before
    assert "CAP_SYS_RESOURCE" in messages(bench.summary())


def test_a_second_cap_is_refused_and_a_daemon_born_under_the_first_is_restored(bench):
    daemon = shlex.quote("echo $$ >daemon.pid; exec sleep 600")
    script = f"until [ -e go ]; do sleep 0.05; done; setsid -f sh -c {daemon}; exec sleep 600"
    victim = attach(bench, ["sh", "-c", script])
    before = limits(victim.pid)
    campaign = QUIET + "services: {web: {pidfile: web.pid}}\nfaults: [{type: cap, service: web, at: [0.3s], "
    first = bench.launch(campaign + "open_files: 200, lasts: 60s}]\nduration: 90s")
    wait_until(lambda: bench.events("fault-held"))
    (bench.folder / "go").touch()
    born = pid_in(bench, "daemon.pid")
    second = bench.run(campaign + "open_files: 50, lasts: 0.2s}]\nduration: 1s")
    assert "already capped" in messages(second)
    assert open_files(victim.pid) == 200
    assert open_files(born) == 200
    first.terminate()
    assert first.wait(60) == 143
    assert limits(victim.pid) == before
    assert limits(born) == before


@pytest.mark.parametrize("fault", ["freeze", "cap, open_files: 50"])
def test_of_two_faults_at_once_on_a_parent_and_its_child_one_is_refused(bench, fault):
    parent = attach(bench, ["sh", "-c", "sleep 600 & echo $! >child.pid; wait"])
    pids = [parent.pid, pid_in(bench, "child.pid")]
    before = [(state_of(pid), limits(pid)) for pid in pids]
    summary = bench.run(
        QUIET + "services: {web: {pidfile: web.pid}, child: {pidfile: child.pid}}\nduration: 2.5s\nfaults:\n"
        f"  - {{type: {fault}, service: web, at: [0.3s], lasts: 1.5s}}\n"
        f"  - {{type: {fault}, service: child, at: [0.3s], lasts: 1.5s}}"
    )
    assert len(bench.events("fault-held")) == 1
    assert "is already" in messages(summary)
    assert [(state_of(pid), limits(pid)) for pid in pids] == before


def test_a_freeze_that_something_else_ends_is_a_doubt(bench):
    victim = attach(bench, ["sleep", "600"])
    run = bench.launch(FREEZE.replace("0.7s", "60s").replace("2.5s", "90s") + "services: {web: {pidfile: web.pid}}")
    wait_until(lambda: bench.events("fault-held"))
    psutil.Process(victim.pid).resume()
    run.terminate()
    run.wait(60)
    assert "something else thawed" in messages(bench.summary())


def test_a_parent_that_stops_along_with_its_child_is_thawed_too(bench):
    """su, sudo and runuser all behave like this."""
    wrapper = """
import os, signal, time
child = os.fork() or time.sleep(600)
while True:
    time.sleep(0.001)
    if os.waitpid(child, os.WUNTRACED | os.WNOHANG)[0]:
        os.kill(os.getpid(), signal.SIGSTOP)
"""
    parent = psutil.Process(attach(bench, [sys.executable, "-S", "-c", wrapper]).pid)
    (child,) = wait_until(parent.children)
    summary = bench.run(FREEZE + "services: {web: {pidfile: web.pid}}")
    assert summary["findings"] == []
    assert [state_of(parent.pid), state_of(child.pid)] == ["running", "running"]
