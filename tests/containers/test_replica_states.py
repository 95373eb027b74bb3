"""What the runtimes' answers and the control groups' files are taken to mean. The labs cannot account for memory."""

import asyncio
import subprocess
import time
from datetime import UTC, datetime

import pytest

from shaketable.core.description.replicas import PlatformError
from shaketable.core.description.sightings import Exit, ReplicaSource, Sighting
from shaketable.core.history.events import DiagnosticRecorded, FaultEnded, FaultStarted
from shaketable.core.history.folder import History, HistoryWriter
from shaketable.core.history.secrets import Redactor
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.recorder import Recorder
from shaketable.engine.replicas.changes import FaultWindows, StateTracker
from shaketable.engine.replicas.events import ReplicaChanged
from shaketable.engine.replicas.logs import ReplicaLog, nanoseconds_in
from shaketable.engine.replicas.watching import ReplicaWatcher
from shaketable.meters.cgroups import FUNCTIONS, group_usage
from shaketable.runtimes.containers.engine import ContainerEngine
from shaketable.runtimes.containers.watching import ContainerSource
from shaketable.runtimes.kubernetes.watching import pod_state

ID = "ab" * 32
MIB = 2**20
RUNNING = Sighting("one", "web", ID, is_running=True, starts=1)


def measure(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    script = f'{FUNCTIONS}\nread_groups $(find_groups "$1" "$2")'
    return group_usage(subprocess.check_output(["sh", "-c", script, "-", root, ID], text=True))


@pytest.mark.parametrize("group", [f"system.slice/docker-{ID}.scope", f"kubepods/burstable/pod1/{ID}"])
def test_cgroup_v2_gives_the_working_set_the_limit_and_the_cpu_time(tmp_path, group):
    files = {
        "cgroup.controllers": "cpu memory",
        f"{group}/memory.current": 100 * MIB,
        f"{group}/memory.max": 128 * MIB,
        f"{group}/memory.stat": f"anon 5\nactive_file 7\ninactive_file {30 * MIB}",
        f"{group}/cpu.stat": "usage_usec 2500000\nuser_usec 1",
        f"{group}/child-{ID}/memory.current": 1,
        f"z.slice/libpod-conmon-{ID}.scope/memory.current": 2,
    }
    assert measure(tmp_path, files)[1:] == (70 * MIB, 128 * MIB, 2.5)
    unlimited = measure(tmp_path, {f"{group}/memory.max": "max"})
    assert 128 * MIB < unlimited.memory_limit < 2**50


def test_cgroup_v1_subtracts_the_cache_of_the_whole_subtree(tmp_path):
    files = {
        f"memory/docker/{ID}/memory.usage_in_bytes": 100 * MIB,
        f"memory/docker/{ID}/memory.limit_in_bytes": 9223372036854771712,
        f"memory/docker/{ID}/memory.stat": f"inactive_file {MIB}\ntotal_inactive_file {40 * MIB}",
        f"cpu,cpuacct/docker/{ID}/cpuacct.usage": 3 * 10**9,
    }
    (tmp_path / "cpuacct").symlink_to("cpu,cpuacct")
    usage = measure(tmp_path, files)
    assert (usage.working_set, usage.cpu_s) == (60 * MIB, 3)
    assert usage.memory_limit < 2**50


def test_a_group_that_the_container_only_shares_gives_no_figure(tmp_path):
    usage = measure(tmp_path, {"memory/memory.usage_in_bytes": MIB, f"cpuacct/docker/{ID}/cpuacct.usage": 10**9})
    assert (usage.working_set, usage.cpu_s) == (None, 1)


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def test_time_stamps_keep_their_nanoseconds_and_their_zone():
    assert nanoseconds_in("1970-01-01T01:00:02.000000003+01:00 text") == 2 * 10**9 + 3
    assert nanoseconds_in("1970-01-01T00:00:02.5Z") == 25 * 10**8
    assert [nanoseconds_in(each) for each in ("0001-01-01T00:00:00Z", "2026-13-01T00:00:00Z", "Error")] == [None] * 3


def changes(*states):
    tracker = StateTracker(states[0])
    return [(each.change, each.times, each.exit_code) for state in states[1:] for each in tracker.advance(state)]


def pod(uid, restarts=0, **states):
    statuses = [{"name": "db", "restartCount": restarts, "containerID": f"containerd://{ID}", **states}]
    document = {
        "metadata": {"uid": uid, "name": "db-0"},
        "spec": {"containers": [{"name": "db"}]},
        "status": {"containerStatuses": statuses if states else []},
    }
    return pod_state(document, "db")


def test_a_pod_that_is_killed_for_memory_and_then_replaced():
    killed = {"terminated": {"startedAt": stamp(10), "finishedAt": stamp(20), "exitCode": 137, "reason": "OOMKilled"}}
    assert changes(
        pod("a", state={"running": {"startedAt": stamp(10)}}),
        pod("a", state=killed),
        pod("a", state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=killed),
        pod("a", 1, state={"running": {"startedAt": stamp(30)}}, lastState=killed),
        None,
        pod("b"),
        pod("b", state={"running": {"startedAt": stamp(40)}}),
    ) == [
        ("out-of-memory", 1, None),
        ("exited", 1, 137),
        ("restarted", 1, None),
        ("exited", 1, None),
        ("replaced", 1, None),
    ]


def container(started, finished=None, *, running=True, killed=False):
    state = {
        "Running": running,
        "StartedAt": stamp(started),
        "FinishedAt": stamp(finished) if finished else "0001-01-01T00:00:00Z",
        "OOMKilled": killed,
        "ExitCode": 0 if running else 137,
    }
    return {"Id": ID, "Name": "/web", "State": state, "Config": {"Env": None}}


def event(action, at, **attributes):
    return {"Action": action, "timeNano": int(at * 10**9), "Actor": {"Attributes": attributes}}


def test_dockers_events_show_what_happened_between_two_looks():
    source = ContainerSource(LocalHost(), ContainerEngine(), "web")
    events = [event("start", 10.1), event("oom", 19), event("die", 20.1, exitCode="137"), event("start", 21.1)]
    events += [event("die", 22.1, exitCode="3"), event("start", 23.1)]
    looks = [(container(10), events[:1]), (container(23, 22), events), (container(23, 22), [])]
    assert changes(*(source.state_of(*look) for look in looks)) == [
        ("out-of-memory", 1, None),
        ("exited", 1, 3),
        ("restarted", 2, None),
    ]


def test_without_events_the_state_of_a_stopped_container_shows_a_kill_for_memory():
    source = ContainerSource(LocalHost(), ContainerEngine(program="podman"), "web")
    looks = [container(10), *[container(10, 20, running=False, killed=True)] * 2]
    assert changes(*(source.state_of(look, []) for look in looks)) == [("out-of-memory", 1, None), ("exited", 1, 137)]


class ScriptedSource(ReplicaSource):
    """Gives the state that the test sets, and prints a log from a file, from the line of the given time on."""

    def __init__(self, file):
        super().__init__(LocalHost())
        self.file, self.state = file, RUNNING

    async def look(self):
        if isinstance(self.state, PlatformError):
            raise self.state
        return self.state

    def log_command(self, state, since, *options):
        return ["awk", "-v", f"since={since or ''}", "$1 >= since", str(self.file)]


def test_a_long_log_is_saved_in_order_up_to_its_limit_with_no_secret(tmp_path):
    lines = [f"2026-01-01T00:00:00.{n:09}Z {'x' * 900} own-s3cret run-s3cret\n" for n in range(13_000)]
    (tmp_path / "source").write_text("".join(lines))
    log = ReplicaLog(ScriptedSource(tmp_path / "source"), tmp_path / "web.log", ["run-s3cret"])
    asyncio.run(log.catch_up(Sighting("one", "web", ID, True, 1, environment={"DB_PASSWORD": "own-s3cret"})))
    *saved, last = log.path.read_text().splitlines(keepends=True)
    assert saved == [line.replace("own-s3cret run-s3cret", "*** ***") for line in lines[: len(saved)]]
    assert "left out" in last
    assert log.path.stat().st_size == pytest.approx(10 * MIB, abs=1000)


def watch(folder, then):
    """Watch the host `web` while `then` acts. Returns the changes and the diagnostics that were recorded."""
    writer, source, faults = HistoryWriter(folder), ScriptedSource(folder / "missing"), FaultWindows()
    recorder = Recorder(writer, Redactor([]))
    watcher = ReplicaWatcher("web", "web", source, recorder, faults, ReplicaLog(source, folder / "web.log", []))
    asyncio.run(watcher.begin())
    with recorder.listeners.subscribed(faults.on_event):
        then(source, recorder)
    asyncio.run(watcher.finish())
    writer.close()
    events = list(History(folder))
    diagnostics = {each.kind: each for each in events if isinstance(each, DiagnosticRecorded)}
    return [each for each in events if isinstance(each, ReplicaChanged)], diagnostics


@pytest.mark.parametrize(
    ("victim", "is_over", "causes"),
    [("web", False, ("crash", None)), ("db", False, (None, "crash")), ("web", True, (None, None))],
)
def test_a_restart_is_noted_unless_a_fault_was_on_the_replica_when_it_exited(tmp_path, victim, is_over, causes):
    def then(source, recorder):
        recorder.record(FaultStarted(recorder.now(), 1, "crash", 0, 1, [victim]))
        if is_over:
            recorder.record(FaultEnded(recorder.now(), 1, "shaketable"))
        time.sleep(0.2)
        ended_at = time.time()
        time.sleep(0.2)
        if not is_over:
            recorder.record(FaultEnded(recorder.now(), 1, "shaketable"))
        source.state = Sighting("one", "web", ID, True, 2, time.time(), Exit(ended_at, 1))

    found, diagnostics = watch(tmp_path, then)
    assert [(each.change, each.fault, each.fault_elsewhere) for each in found] == [
        ("exited", *causes),
        ("restarted", *causes),
    ]
    assert ("unexpected-restart" in diagnostics) == (causes[0] is None)


def test_a_runtime_that_does_not_answer_is_a_doubt(tmp_path):
    _, diagnostics = watch(tmp_path, lambda source, _: setattr(source, "state", PlatformError("no daemon")))
    assert diagnostics["replica-unseen"].level == "doubt"
