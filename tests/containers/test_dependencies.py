"""The table of which service takes which down, in a campaign with no containers."""

import pytest

import shaketable as st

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


def test_an_operation_must_name_a_known_service(bench):
    with pytest.raises(st.InputError, match=r"line 6: Unknown service 'wbe'\. Did you mean 'web'"):
        bench.run(CAMPAIGN.replace("{service: web, http", "{service: wbe, http"))
