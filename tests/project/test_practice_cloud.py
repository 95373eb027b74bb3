"""Each planted defect is there, and the setting takes it away."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.bench import classes, kinds, names, wait_until

import shaketable as st
from shaketable.core.description.system import describe
from shaketable.targets.practice import client
from shaketable.targets.practice.rules import QUOTA

PHASES = describe(client.system).phases


class Cloud:
    def __init__(self, bench, defects):
        self.url, self.defective = bench.url, defects == "on"
        command = [sys.executable, "-m", "shaketable.targets.practice"]
        self.api = bench.spawn([*command, "api", bench.folder, defects, str(bench.port)])
        for role in ("scheduler", "worker"):
            wait_until(self.answers)
            bench.spawn([*command, role, bench.folder, defects])

    def answers(self):
        with suppress(OSError):
            return client.User(self.url).call("GET", "/health") == {}

    def user(self, phases):
        user = client.User(self.url)
        for phase in list(PHASES.values())[:phases]:
            phase(user, succeed=True)
        return user


@pytest.fixture(params=["on", "off"])
def cloud(bench, request):
    return Cloud(bench, request.param)


def outcome(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except st.Refused:
        return "refused"
    except (RuntimeError, AssertionError):
        return "failed"
    return "ok"


def test_the_six_phases_end_well_and_each_can_end_badly(cloud):
    assert list(PHASES) == [
        "authentication",
        "submission",
        "placement",
        "provisioning",
        "operational",
        "deprovisioning",
    ]
    assert cloud.user(6).call("GET", "/servers") == []
    states = []
    for index, phase in enumerate(PHASES.values()):
        user = cloud.user(index)
        phase(user, succeed=False)
        states.append(user.status(user.server_id) if user.token else "no token")
    assert states == ["no token", "GONE", "NO_HOST", "ERROR", "ACTIVE", "ACTIVE"]


def test_defects_of_input_and_of_state(cloud):
    user, unplaced, stopped = cloud.user(1), cloud.user(2), cloud.user(4)
    PHASES["placement"](unplaced, succeed=False)
    stopped.act(stopped.server_id, "stop")
    stopped.act(stopped.server_id, "resize", ram_mb=2048)
    found = {
        "huge-number": outcome(user.call, "POST", "/servers", name="a", ram_mb=2**63),
        "empty-name": outcome(user.call, "POST", "/servers", name="", ram_mb=64),
        "no-host": outcome(unplaced.act, unplaced.server_id, "provision"),
        "stopped-resize": outcome(client.books_balance, user),
    }
    assert list(found.values()) == (
        ["failed", "ok", "failed", "failed"] if cloud.defective else ["refused"] * 3 + ["ok"]
    )


def test_quota_race(cloud):
    user = cloud.user(1)
    for _ in range(QUOTA - 1):
        user.call("POST", "/servers", name="a", ram_mb=64)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda _: outcome(user.call, "POST", "/servers", name="a", ram_mb=64), range(8)))
    assert found.count("ok") > 1 if cloud.defective else found.count("ok") == 1


def test_listing_leak(cloud):
    user, process = cloud.user(1), psutil.Process(cloud.api.pid)
    before = process.memory_info().rss
    for _ in range(500):
        client.list_servers(user)
    assert (process.memory_info().rss - before > 5 * 2**20) == cloud.defective


@pytest.mark.timed
@pytest.mark.parametrize("defects", ["on", "off"])
def test_the_demo_exits_0_and_each_method_finds_its_defect(bench, defects):
    done = bench.cli("demo", "--json", "--seed", "1", "--set", f"defects={defects}")
    summary = json.loads(done.stdout)
    assert done.returncode == 0
    assert summary["complete"] is True
    assert summary["doubts"] == []
    assert bench.strays() == []
    assert kinds(summary["findings"]) == (["check", "requirement", "lost-write"] if defects == "on" else [])
    assert len(done.stderr.splitlines()) <= 20
    index = Path(re.search(r"\S+index.html", done.stderr)[0])
    links = re.findall(r'<a href="(.*?)"', index.read_text())
    assert links == ["report.html", "walk/report.html", "robustness/report.html", "stress/report.html"]
    assert all((index.parent / link).exists() for link in links)
    walked = [names(each["steps"]) for each in summary["walk"]["findings"]]
    assert walked == ([["log_in", "submit", "place", "provision", "stop", "resize"]] if defects == "on" else [])
    planted = [
        ("submit", "invalid-accepted", "input"),
        ("submit", "internal-error", "input"),
        ("provision", "internal-error", "state"),
        ("submit", "corrupted", "concurrency"),
    ]
    assert classes(summary["robustness"]) == (planted if defects == "on" else [])
    assert [each["meter"] for each in summary["stress"]["leaks"]] == (["memory"] if defects == "on" else [])
    assert defects == "on" or summary["robustness"]["verdict"] == "pass"


@pytest.mark.slow
def test_input_mode_finds_only_the_defects_of_input(bench):
    summary = bench.robustness("practice", mode="input", only=["submit", "provision"])
    assert classes(summary) == [("submit", "invalid-accepted", "input"), ("submit", "internal-error", "input")]
