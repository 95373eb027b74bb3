"""The lines that a run keeps from the logs of real services."""

import asyncio
import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.bench import need, need_mount_namespace, need_program, wait_until

from shaketable.checkers.logs.lines import pattern_of
from shaketable.checkers.logs.sources import Journal
from shaketable.engine.hosts.local import LocalHost
from shaketable.engine.service_instance import JournalOfUnit

TALKER = 'n=0; while :; do n=$((n + 1)); echo "tick $n"; cat say 2>/dev/null; sleep 0.05; done'
SECRET = "hunter2-hunter2"


@pytest.mark.slow
def test_lines_around_a_fault_reach_the_close_up_masked_and_without_repeats(bench, page, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    (bench.folder / "app.log").write_text("a line from before the run\n" * 50)
    (bench.folder / "words").write_text(f"ERROR <script>alert(1)</script> {SECRET}\n")
    # The undo rotates the log, and leaves a line unfinished.
    inject, undo = "cp words say; cat words >>app.log", f"rm -f say; printf 'rotated\\n{SECRET[:9]}' >app.log"
    campaign = {
        "services": {
            "owned": {"start": ["sh", "-c", TALKER]},
            "named": {"start": ["sleep", "60"], "log": "app.log"},
            "lacking": {"start": ["sleep", "60"], "log": "no such.log"},
        },
        "operations": {"nothing": {"run": ["true"]}},
        "workload": {"nothing": {"rate": "5/s"}},
        "faults": [{"type": "command", "inject": inject, "undo": undo, "at": "1s", "lasts": "2.5s"}],
        "duration": "4s",
    }
    bench.run(json.dumps(campaign))
    (bench.out / "report.html").unlink()
    bench.cli("report", str(bench.out))
    page.goto((bench.out / "report.html").as_uri())
    lines = [each.locator("> *").all_text_contents() for each in page.locator("#close-up-1 .log li").all()]
    error = "ERROR <script>alert(1)</script> ***"
    assert [text for _, source, text in lines if source == "named"] == [error, "rotated"]
    assert all(time.startswith("+") for time, _, text in lines if text == error)
    owned = [text for _, source, text in lines if source == "owned"]
    assert error in owned
    assert 2 <= sum(text.startswith("tick") for text in owned) <= 3
    assert page.trouble == []
    assert SECRET[:9] not in (bench.out / "history.jsonl").read_text()
    (note,) = [each["message"] for each in bench.summary()["notes"] if each["kind"] == "log-unread"]
    assert "'lacking'" in note
    assert "no such.log is not a file" in note


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("09:00:01,120 request 9f3ab2c47e took 12ms", "09:00:02,7 request c0ffee1234 took 340ms", True),
        ("tick 99", "tick 100", True),
        ("following the leader n1", "following the leader n2", False),
        ('"GET /" 200 17', '"GET /" 503 17', False),
        ("HTTP 500: no", "HTTP 503: no", False),
    ],
)
def test_lines_are_repeats_if_they_differ_only_in_times_and_ids(first, second, are_alike):
    assert (pattern_of(first) == pattern_of(second)) is are_alike


# Its configuration keeps it away from the kernel's log and auditing, and from the terminals.
JOURNALD = """mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /var/log && mount -t tmpfs tmpfs /etc/systemd &&
printf '[Journal]\\nStorage=volatile\\nReadKMsg=no\\nAudit=\\nForwardToWall=no\\n' >/etc/systemd/journald.conf &&
mkdir -p /run/systemd/journal && touch private && exec "$1" """


def test_the_journal_gives_each_new_line_of_a_unit_once(bench):
    need_mount_namespace()
    need(Path("/etc/machine-id").exists() and Path("/etc/machine-id").stat().st_size, "a machine id")
    journald = bench.spawn(["unshare", "--mount", "--net", "sh", "-c", JOURNALD, "-", need_program("systemd-journald")])
    inside = ["nsenter", "--mount", "--target", str(journald.pid)]
    wait_until(lambda: (bench.folder / "private").exists())
    wait_until(Path(f"/proc/{journald.pid}/root", "run/systemd/journal/socket").exists)

    def log(unit, message):
        entry = f"OBJECT_SYSTEMD_UNIT={unit}.service\nMESSAGE={message}\n"
        subprocess.run([*inside, "logger", "--journald"], input=entry, text=True, check=True)
        wait_until(lambda: message in subprocess.run([*inside, "journalctl"], capture_output=True, text=True).stdout)

    host = SimpleNamespace(run=lambda command, **_: LocalHost().run([*inside, *command], timeout_s=20))
    runner = SimpleNamespace(
        fleet=SimpleNamespace(remotes={}, host=lambda _: host), recorder=SimpleNamespace(now=lambda: 0)
    )
    journal = Journal(runner, None, None, JournalOfUnit("web.service", is_of_user=False))

    def read():
        return [line for _, line in asyncio.run(journal.read()).lines]

    log("web", "from before the run")
    assert read() == []
    for unit, message in (("web", "first line"), ("other", "another unit"), ("web", "second line")):
        log(unit, message)
    assert read() == ["first line", "second line"]
    assert read() == []
    log("web", "third line")
    assert read() == ["third line"]
