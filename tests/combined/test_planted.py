"""The practice cloud's three defects that take two methods together."""

import pytest
from support.bench import ROOT, kinds, names, operation

import shaketable as st

EXAMPLE = ROOT / "examples" / "combined" / "practice.yaml"


def variant(bench, *changes):
    text = EXAMPLE.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return bench.write(text)


def test_recovery_grows_with_the_level_and_the_controller_waits_out_each_outage(bench):
    summary = st.run(EXAMPLE, out=bench.new_out())
    points = summary["recovery_by_level"]
    assert [each["readings"][0] for each in points] == pytest.approx([0.5, 0.7, 0.9], rel=0.02)
    assert [each["level"] for each in points] == [each["name"] for each in summary["scenarios"]]
    assert (points[2]["recovery_s"] or 3.2) > points[0]["recovery_s"] + 1
    assert "'reserved at 90%': The time to recover" in summary["findings"][-1]["message"]
    for index, cycle in enumerate(bench.events("cycle-started")):
        outage = operation(summary, "reserve", index)["outages"][0]
        start, end = cycle["t"] + outage["start_s"] + 0.01, cycle["t"] + (outage["end_s"] or 3.5)
        during = [each for each in bench.events("reading") if start < each["t"] < end]
        assert {(each["phase"], *each["inputs"].values()) for each in during} == {
            ("paused", *during[0]["inputs"].values())
        }
    assert "time to recover</text>" in (bench.out / "report.html").read_text()


def test_a_walk_with_faults_finds_that_a_restart_starts_a_stopped_server(bench):
    weights = dict.fromkeys(["list_servers", "inventory", "resize", "start", "delete"], 0)
    (finding,) = bench.walk(EXAMPLE, weights=weights)["findings"]
    assert names(finding["steps"]) == ["log_in", "submit", "place", "provision", "stop", "crash api"]
    assert finding["steps"][-1]["arguments"] == {"healed": "at once"}


def test_faults_alone_miss_them(bench):
    campaign = variant(
        bench,
        ("  hold: [{meter", "  # hold: [{meter"),
        ("  hold: true\n", ""),
        ("[1000, 100000]", "[1000, 30000]"),
        ("reserve: {rate: 40/s}", "reserve: {rate: 40/s}\n  list_servers: {rate: 20/s}"),
        ("scheduler, lasts", "scheduler, at: [300ms], lasts"),
        ("duration: 3500ms", "duration: 2s"),
    )
    summary = st.run(campaign, out=bench.new_out())
    assert (summary["findings"], [each["took_hold"] for each in summary["scenarios"][0]["faults"]]) == ([], [True] * 2)


def test_stress_alone_misses_them(bench):
    summary = bench.stress(EXAMPLE, duration="3s")
    assert (summary["findings"], summary["holds"][0]["last"]["reading"]) == ([], pytest.approx(0.9, rel=0.02))


def test_a_walk_alone_misses_them(bench):
    summary = bench.walk("practice", settings={"defects": "combined"}, coverage=1, refusals=False, weights={"boot": 0})
    assert (summary["verdict"], summary["coverage"]["transitions"]) == ("pass", 1)


def test_robustness_tests_alone_miss_them(bench):
    summary = bench.robustness("practice", settings={"defects": "combined"}, only=["provision"], strength=1)
    assert (kinds(summary["findings"]), summary["cases"] > 15) == ([], True)
