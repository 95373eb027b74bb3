"""The table of which service takes which down, in a campaign with no containers."""

import msgspec
import pytest

import shaketable as st
from shaketable.checkers.outages.summary import ScenarioSummary
from shaketable.core.history.folder import History
from shaketable.methods.campaign.dependencies import conclusions, find_dependencies

CAMPAIGN = """
    services:
      web: OWNED
      idle: {start: [sleep, "600"]}
      spare: {start: [sleep, "600"]}
    operations:
      home: {service: web, http: URL/, timeout: 30s}
      early: {service: spare, run: ["true"]}
    workload: {home: {rate: 20/s}, early: {at: [0s]}}
    scenarios:
      one: {faults: [{type: crash, service: web, at: [1s], lasts: 500ms}]}
      two: {faults: [{type: crash, service: idle, name: "<b>end</b>", at: [1s], lasts: 500ms}]}
    duration: 2s
    recover_within: 30s
"""


def test_the_table_claims_only_what_was_seen(bench, page):
    done = bench.cli_run(CAMPAIGN)

    rows = bench.summary()["dependencies"]
    assert [(row["service"], row["probed"]["web"]["state"] == "down") for row in rows] == [
        ("web", True),
        ("idle", False),
    ]
    assert rows[0]["probed"]["web"]["downtime_s"] == bench.summary()["scenarios"][0]["operations"]["home"]["downtime_s"]
    assert rows[0]["probed"]["spare"] == {"state": "unknown", "downtime_s": None, "open": False}
    assert "The run does not show whether web takes another service down." in done.stdout
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto((bench.out / "report.html").as_uri())
    assert "<b>end</b>" in page.inner_text("#dependencies")
    assert page.inner_text("#dependencies tbody td").startswith("down")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_service_that_also_fails_with_no_fault_is_not_blamed_on_one(bench):
    """The first call fails, and so does each one while `idle` is frozen."""
    summary = bench.run("""
        services:
          idle: {start: "echo $$ >pid; exec sleep 600", ready: {run: [test, -s, pid]}}
          flaky: {start: [sleep, "600"]}
        operations:
          call: {service: flaky, run: "! mkdir once && ! grep stopped /proc/$(cat pid)/status"}
        workload: {call: {rate: 10/s}}
        faults: [{type: freeze, service: idle, at: [1.5s], lasts: 1.5s}]
        duration: 3.5s
        recover_within: 30s
    """)
    assert summary["dependencies"][0]["probed"]["flaky"]["state"] == "unclear"


def test_a_busy_machine_makes_the_blame_unclear(bench):
    """`web` really needs `db`. Each case gives the stored figures of that one run another set of signs."""
    summary = bench.run("""
        services:
          db: {start: "echo $$ >pid; exec sleep 600", ready: {run: [test, -s, pid]}}
          web: {start: [sleep, "600"]}
        operations:
          call: {service: web, run: "! grep stopped /proc/$(cat pid)/status", timeout: 100s}
        workload: {call: {rate: 10/s}}
        faults: [{type: freeze, service: db, at: [0.5s], lasts: 1.5s}]
        duration: 2.5s
        recover_within: 30s
    """)

    def judged(*signs):
        scenario = msgspec.convert({**summary["scenarios"][0], "doubts": []}, ScenarioSummary)
        call = scenario.operations["call"]
        call.timed_out = int("timeouts" in signs)
        if "late calls" in signs:
            call.lag_s.max = 30.0
        if "slow calls" in signs:
            call.quiet_latency_s = {"p75": 30.0}
        if "mostly slow calls" in signs:
            call.latency_s.p50 = 30.0
        if "after the undo" in signs:
            for outage in call.outages:
                outage.start_s = scenario.faults[0].end_s + 0.1
        return find_dependencies(History(bench.out).header().scenarios, [scenario])

    for signs in ([], ["timeouts"], ["late calls"], ["after the undo"]):
        assert conclusions(judged(*signs)) == ["db takes down web."], signs
    for signs in (
        ["timeouts", "late calls"],
        ["timeouts", "slow calls"],
        ["timeouts", "mostly slow calls"],
        ["after the undo", "late calls"],
    ):
        assert judged(*signs)[0].probed["web"].state == "unclear", signs
        assert "busy machine" in conclusions(judged(*signs))[-1]
    assert judged("timeouts", "after the undo")[0].probed["web"].state == "unclear"


def test_an_operation_must_name_a_known_service(bench):
    with pytest.raises(st.InputError, match=r"line 6: Unknown service 'wbe'\. Did you mean 'web'"):
        bench.run(CAMPAIGN.replace("{service: web, http", "{service: wbe, http"))
