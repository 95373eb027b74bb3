"""Findings are numbered, grouped by cause and ranked by harm, alike in every output."""

import re

import pytest
from support.histories import probe, summarise

import shaketable as st
from shaketable.core.history import events
from shaketable.core.history.folder import HistoryWriter
from shaketable.launch.reports import rebuild_reports
from shaketable.reporting.findings import anchor
from shaketable.reporting.html import prose

SCENARIOS = [f"crash {name}" for name in "abcdef"]


def grouped(summary):
    return [(cause["harm"], [each["number"] for each in cause["findings"]]) for cause in summary["causes"]]


def campaign_with(folder, recorded):
    """The report of a campaign whose scenarios recorded these findings, each as (kind, message, cause, extent)."""
    plans = [events.PlannedScenario(name, 1, 1, {}, []) for name in recorded]
    writer = HistoryWriter(folder)
    writer.append(events.RunStarted(0, 1, "run", "shop", 1, "tag", "2030-01-01T00:00:00", "1", plans))
    for t, (name, findings) in enumerate(recorded.items()):
        writer.append(events.CycleStarted(t, name, 1))
        for each in findings:
            writer.append(events.DiagnosticRecorded(t, "finding", *each))
        writer.append(events.CycleEnded(t + 1, 1, True))
    writer.append(events.RunEnded(len(recorded)))
    writer.close()
    ((report, _),) = rebuild_reports([folder])
    return report


def test_a_loss_in_six_scenarios_is_one_cause_and_the_worst_harm_comes_first(tmp_path):
    recorded = {name: [("lost", f"It lost {n} writes.", "db", n)] for n, name in enumerate(SCENARIOS, start=2)}
    recorded["crash a"].insert(0, ("service-exited", "The service 'web' ended.", None))
    recorded["crash b"] += [("lost", "The cache lost 1 write.", "cache"), ("service-exited", "'db' ended.", None)]
    recorded["crash f"] += [("not-healed", "The freeze is still in place.", None)]
    report = campaign_with(tmp_path, recorded)
    summary, text = report.summary.plain(), report.text()
    losses = [("data", [2, 3, 4, 5, 6, 7]), ("data", [8])]
    assert grouped(summary) == [("fault-left", [1]), *losses, ("crash", [9]), ("crash", [10])]
    assert [each["place"] for each in summary["causes"][1]["findings"]] == SCENARIOS[::-1]
    assert "finding 2: Scenario 'crash f': It lost 7 writes." in text  # The largest loss leads.
    assert "FAIL: 10 findings, with 5 causes." in text
    assert "The same cause shows in 6 places" in text
    page = re.sub(r"<[^>]*>", "", (tmp_path / "report.html").read_text()).replace("&nbsp;", " ").replace("&#39;", "'")
    for each in (each for cause in summary["causes"] for each in cause["findings"]):
        numbered = f"inding {each['number']}: {summary['findings'][each['index']]['message']}"
        assert numbered in text
        assert numbered in page
        assert not each["evidence"] or f'id="{each["evidence"]}"' in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("faults", "causes"), [([("crash", 2, 4)], 1), ([], 2)])
def test_broken_requirements_share_a_cause_only_if_a_fault_explains_them(faults, causes):
    summary, _ = summarise(probe([(2, 4)]), faults, availability=0.99, downtime_s=1)
    assert (len(summary.findings), len(summary.causes)) == (2, causes)


def test_ranking_leaves_a_finding_its_number_and_its_replay(bench):
    system = st.System("form")
    system.operation(name="lenient", params={"count": st.Integer(1, 5)})(lambda count: None)
    system.operation(name="broken", params={"by": st.Choice(1)})(lambda by: {1: "one"}[by])
    summary = bench.robustness(system, mode="input")
    assert [(each["number"], each["operation"]) for each in summary["findings"]] == [(1, "lenient"), (2, "broken")]
    assert grouped(summary) == [("error", [2]), ("invalid-accepted", [1])]
    ((report, _),) = rebuild_reports([bench.out])
    assert re.findall(r"Finding (\d): `(\w+)`", report.text()) == [("2", "broken"), ("1", "lenient")]
    again = st.replay(bench.out, finding=2, file=system, out=bench.new_out())
    assert [each["operation"] for each in again["findings"]] == ["broken"]


@pytest.mark.slow
def test_a_real_loss_in_two_scenarios_has_one_cause_and_links_to_its_close_up(bench):
    summary = bench.run("""
        operations: {push: {run: [sh, -c, 'echo "$0" >> log', "{{value}}"]}}
        workload: {push: {rate: 20/s}}
        faults: [{type: command, name: wipe, inject: [truncate, -s0, log], undo: ["true"], at: 0.5s, lasts: 0.1s}]
        scenarios: {one: {}, two: {}}
        duration: 1s
        durability: {write: push.value, read: {run: [sh, -c, "touch log; cat log"]}}
    """)
    assert grouped(summary) == [("data", [1, 2])]
    page = (bench.out / "report.html").read_text()
    assert '<a href="#loss-two">Finding' in page
    assert re.search(r'class="close-up">\s*<span id="loss-two">', page)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Raise `duration`.", "Raise <code>duration</code>."),
        ("`<b>` & <i>", "<code>&lt;b&gt;</code> &amp; &lt;i&gt;"),
        ("it`s one ` and ``two``", "it`s one ` and ``two``"),
        ("for 1,200.5 ms in 3 steps", 'for <span class="unit">1,200.5 ms</span> in 3 steps'),
        ("`sleep 4 s`\x1b", "<code>sleep 4 s</code>\\x1b"),
    ],
)
def test_prose_marks_code_and_units_and_escapes_everything(text, html):
    assert prose(text) == html


def test_anchors_are_plain_and_keep_names_apart():
    anchors = {anchor("scenario", name) for name in ("a b", "a-b", "a_b", 'a"b', "a\ud800b")}
    assert len(anchors) == 5
    assert all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in anchors)
