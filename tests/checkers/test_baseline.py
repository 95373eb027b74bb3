"""baseline.json: it gives what the run folder gives, and a bad one gets a clear error."""

import json
import shutil

import pytest
from support.bench import ROOT
from support.histories import probe, summarise

from shaketable.checkers.regression.baseline import baseline_of, render_baseline
from shaketable.checkers.regression.comparison import compare
from shaketable.core.errors import InputError
from shaketable.launch.reports import rebuild_reports
from shaketable.methods.campaign.side_by_side import write_comparison
from shaketable.reporting.diagnostics import Diagnostics

STORED = ROOT / "tests" / "stored" / "format-1"


def crashed_for(length_s):
    return summarise(probe([(1.95, 1.95 + length_s)]), [("crash", 1.95, 2.2)])[0]


def test_a_runs_file_gives_the_same_figures_as_its_history(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(STORED / "campaign" / "history.jsonl", tmp_path / "run")
    rebuild_reports([tmp_path / "run"])
    file = shutil.copy(tmp_path / "run" / "baseline.json", tmp_path)
    expected = baseline_of([tmp_path / "run"])
    assert any("downtime after" in each.what for each in expected)
    assert baseline_of([tmp_path / "baseline.json"]) == expected
    (tmp_path / "run" / "history.jsonl").unlink()
    assert baseline_of([tmp_path / "run"]) == expected
    assert len(baseline_of([tmp_path / "run", tmp_path / file])[0].values_s) == 2 * len(expected[0].values_s)


@pytest.mark.parametrize(("length_s", "regressions"), [(1.1, 0), (5, 1)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_catches_a_regression_however_it_was_saved(tmp_path, encoding, length_s, regressions):
    (tmp_path / "b.json").write_text(render_baseline(crashed_for(1)), encoding=encoding, newline="\r\n")
    said = Diagnostics()
    compare(baseline_of([tmp_path / "b.json"]), crashed_for(length_s).scenarios, said)
    assert (len(said.by_level["finding"]), said.by_level["doubt"]) == (regressions, [])


@pytest.mark.slow
def test_report_compares_each_run_of_a_matrix_with_its_own_file(bench):
    runs = []
    for name in ("mode-a", "mode-b"):
        runs += rebuild_reports([shutil.copytree(STORED / "campaign", bench.folder / "matrix" / name)])
        bench.files({f"baseline/{name}/baseline.json": (STORED / "baseline.json").read_text()})
    write_comparison([(each.summary, folder) for each, folder in runs], bench.folder / "matrix", names=["a", "b"])
    bench.files({"baseline/mode-b/baseline.json": (STORED / "baseline.json").read_text().replace("[0.5]", "[0.1]")})
    done = bench.cli("report", "matrix", "--baseline", "baseline")
    (regression,) = [line for line in done.stdout.splitlines() if "rose from" in line]
    assert (done.returncode, regression.split()[:2]) == (1, ["finding:", "mode-b:"])


def test_a_fault_that_the_baseline_lacks_is_no_pass(tmp_path):
    (tmp_path / "b.json").write_text(render_baseline(summarise(probe([]))[0]))
    said = Diagnostics()
    compare(baseline_of([tmp_path / "b.json"]), crashed_for(5).scenarios, said)
    assert said.verdict == "inconclusive"
    assert "after 'crash' of 'a' is not in the baseline" in said.by_level["doubt"][0].message


def test_a_diff_shows_only_the_figure_that_changed():
    old, new = (render_baseline(crashed_for(length_s)).splitlines() for length_s in (1, 2))
    (changed,) = [line for line in new if line not in old]
    assert "downtime after 'crash'" in changed
    assert '  "verdict": "pass",' in new


def figure(**keys):
    own = {"scenario": "s", "operation": "a", "what": "usual latency", "values_s": [1], "floor_s": 1} | keys
    return json.dumps({"baseline_format": 1, "figures": [own]})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "line 1: It is damaged"),
        ('{\n"baseline_format": 1,\n"figures": [', "line 3: It is damaged, cut short"),
        ('{"format": 1, "method": "run"}', "not a baseline"),
        ("[]", "not a baseline"),
        ('{"baseline_format": 2, "other": 1}', "Upgrade Shaketable"),
        ('{"baseline_format": 1, "figures": []}', "no figures"),
        (figure(values_s=[]), "values_s"),
        (figure(values_s=[float("nan")]), "values_s"),
        (figure(floor_s=float("inf")), "floor_s"),
        (figure(floor_s=-1), "floor_s"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, said):
    (tmp_path / "b.json").write_text(text)
    with pytest.raises(InputError, match=said) as caught:
        baseline_of([tmp_path / "b.json"])
    assert str(caught.value).startswith(str(tmp_path / "b.json"))
