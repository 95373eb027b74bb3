"""Each planted defect is found from the spec alone, and the sound tracker is left as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from openapi.services.tracker import TOKENS, serving
from openapi.services.tracker_spec import DANGEROUS, document

import shaketable as st
from shaketable.core.history.exported_secrets import forget_exported

TESTS = Path(__file__).parents[2]
# The defect, the operation to test, the mode, and the finding's kind and what it depends on.
DEFECTS = [
    ("nul_in_nested_field", "create_task", "input", "internal-error", "input"),
    ("out_of_range", "create_task", "input", "invalid-accepted", "input"),
    ("partial_update", "update_task", "concurrency", "corrupted", "input"),
    ("deleted_label", "create_task", "state", "internal-error", "state"),
    ("name_reuse", "create_project", "concurrency", "internal-error", "state"),
    ("not_listed", "list_labels", "concurrency", "lost", "state"),
    ("update_reverts", "update_milestone", "concurrency", "lost", "state"),
    ("deleted_readable", "get_variable", "concurrency", "not-deleted", "state"),
    ("child_outlives_parent", "get_[tc]*", "concurrency", "not-deleted", "state"),
    ("foreign_delete", "delete_milestone", "state", "access", "input"),
    ("race_unique_name", "create_project", "concurrency", "no-order", "concurrency"),
    ("race_if_match", "update_task", "concurrency", "no-order", "concurrency"),
    ("race_double_delete", "delete_task", "concurrency", "corrupted", "concurrency"),
    ("race_lost_update", "update_label", "concurrency", "lost", "concurrency"),
    ("race_orphan", "create_milestone", "concurrency", "not-deleted", "concurrency"),
    ("race_counter", "create_task", "concurrency", "corrupted", "concurrency"),
]


@pytest.fixture(autouse=True)
def own_ledger(bench):
    yield
    forget_exported()


def run(service, method=st.robustness, out="run", **options):
    users = {"headers": service.headers("alice"), "second_headers": service.headers("bob")}
    return method(service.spec_url, seed=1, out=out, **users, **options)


def script_status(finding, service):
    variables = {
        "SHAKETABLE_URL": service.url,
        "SHAKETABLE_HEADER_AUTHORIZATION": service.headers("alice")["Authorization"],
        "SHAKETABLE_SECOND_HEADER_AUTHORIZATION": service.headers("bob")["Authorization"],
    }
    return subprocess.run([sys.executable, "-I", Path("run", finding["script"])], env=variables, check=False).returncode


@pytest.mark.slow
@pytest.mark.parametrize(("defect", "only", "mode", "kind", "depends_on"), DEFECTS)
def test_a_defect_is_found_and_its_script_shows_it(defect, only, mode, kind, depends_on):
    attempts = 25 if defect.startswith("race") else 1
    with serving([defect]) as service:
        before = service.snapshot()
        summary = run(service, only=[only], mode=mode, attempts=attempts, settle="100ms", requests=5000)
        found = [each for each in summary["findings"] if (each["kind"], each["depends_on"]) == (kind, depends_on)]
        assert found, summary["findings"]
        assert script_status(found[0], service) == 1
        if defect != "race_orphan":  # Its orphans cannot all be deleted.
            assert service.snapshot() == before
    if not defect.startswith("race"):  # A script needs all its tries to clear a race.
        with serving() as mended:
            assert script_status(found[0], mended) == 0


@pytest.mark.parametrize("method", [st.robustness, st.walk])
def test_the_sound_tracker_passes_and_keeps_its_data(method):
    with serving() as service:
        before = service.snapshot()
        summary = run(service, method, requests=1200)
        assert summary["verdict"] == "pass", summary["findings"] + summary["doubts"]
        assert service.snapshot() == before
        assert 1000 < len(service.requests) <= 1200
        assert not {each.operation for each in service.requests} & set(DANGEROUS)
    assert summary["never_succeeded"] == []
    assert any("soft" in each["fact"] for each in summary["learned"] if each["resource"] == "comment")


@pytest.mark.slow
def test_reads_that_lag_are_learned_and_not_accused():
    with serving(lag=0.05) as service:
        summary = run(service, only=["*_task"], requests=250)
    assert summary["verdict"] == "pass", summary["findings"] + summary["doubts"]
    assert any("lag" in each["fact"] for each in summary["learned"])


@pytest.mark.slow
def test_a_rate_limit_is_honoured():
    with serving(rate_limit=40) as service:
        summary = run(service, only=["*_label"], requests=130)
        assert any(each.status == 429 for each in service.requests)
        assert service.violations == []
    assert summary["verdict"] == "pass", summary["findings"] + summary["doubts"]


def test_one_site_in_the_log_is_one_finding(bench):
    log = bench.folder / "tracker.log"
    with serving(["shared_site"], log=log) as service:
        summary = run(service, only=["create_label", "create_project"], mode="input", log=log)
        (finding,) = summary["findings"]
        assert set(finding["operations"]) == {"create_label", "create_project"}
        assert "tracker_calls.py" in finding["site"]
        assert (
            st.replay("run", headers=service.headers(), second_headers=service.headers("bob"), out="again")["verdict"]
            == "fail"
        )


@pytest.mark.slow
@pytest.mark.parametrize("defect", ["update_reverts", "child_outlives_parent", "partial_update"])
def test_a_walk_checks_the_model(defect):
    only = {"partial_update": "update_task", "update_reverts": "*_milestone"}.get(defect, "*_[tc][ao][sm]*")
    with serving([defect]) as service:
        summary = run(service, st.walk, include=[only], max_findings=1, steps=3000, settle="100ms")
    kind = {"update_reverts": "lost", "child_outlives_parent": "not-deleted", "partial_update": "corrupted"}[defect]
    assert [each["kind"] for each in summary["findings"]] == [kind]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("defect", "only", "kind"), [("hang", "create_comment", "hung"), ("crash", "put_variable", "down")]
)
def test_a_service_that_hangs_or_dies_is_a_finding(bench, defect, only, kind):
    (bench.folder / "api.json").write_text(json.dumps(document("http://127.0.0.1")))
    start = ["env", f"PYTHONPATH={os.fspath(TESTS)}", sys.executable, "-m", "openapi.services.tracker"]
    campaign = {
        "openapi": {
            "spec": "api.json",
            "url": "http://127.0.0.1:{{port.api}}",
            "headers": {"Authorization": f"Bearer {TOKENS['alice']}"},
            "timeout": "2s",
        },
        "services": {
            "api": {"start": [*start, "--port", "{{port.api}}", "--defect", defect], "ready": {"tcp": "{{port.api}}"}}
        },
    }
    (bench.folder / "campaign.yaml").write_text(json.dumps(campaign))
    summary = st.robustness("campaign.yaml", only=[only], mode="input", seed=1, out="run")
    assert {(each["kind"], each["operation"]) for each in summary["findings"]} == {(kind, only)}
    assert summary["ended_because"] == "done"
