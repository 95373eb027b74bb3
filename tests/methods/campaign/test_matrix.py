"""`matrix`, which runs a campaign for each combination of settings."""

import json
import signal

import pytest
from support.bench import SHAKETABLE, wait_until

import shaketable as st
from shaketable.config.campaign import read_document
from shaketable.config.combinations import checked_combinations
from shaketable.methods.campaign.matrix import folder_name

# The check notes each value of `mode`. Unless that is on, the second call fails.
CAMPAIGN = """
    matrix: {mode: [off, on]}
    operations:
      call: {run: '[ "$ST_MODE" = on ] || mkdir "$ST_WORKDIR/once"'}
    checks:
      note: {run: 'mkdir "$ST_WORKDIR/noted" && echo "$ST_MODE" >>seen; true'}
    workload: {call: {at: [0s, 50ms]}}
    require: {requests: 100%}
"""


def combinations(bench, text, scenarios=(), **overrides):
    return checked_combinations(read_document(bench.write(text)), overrides, scenarios)


def seen(bench):
    path = bench.folder / "seen"
    return path.read_text().split() if path.exists() else []


def test_values_mean_what_was_typed_and_set_narrows_them(bench):
    text = "matrix: {a: [on, yes, 1.10, 0755], b: [x, y]}\nchecks: {c: {run: [echo, '{{a}}', '{{b}}']}}"
    assert len(combinations(bench, text)) == 8
    assert [str(each) for each in combinations(bench, text, b="z")] == [
        f"a={value}, b=z" for value in ("on", "yes", "1.10", "0755")
    ]


def test_each_combination_has_a_folder_of_its_own_inside_the_runs(bench):
    text = "matrix: {a: [../x, ..-x, 'x y', x-y]}\nchecks: {c: {run: [echo, '{{a}}']}}"
    names = [folder_name(each) for each in combinations(bench, text)]
    assert len(set(names)) == 4 and names[3] == "a-x-y" and not any("/" in name for name in names)


def test_a_secret_is_in_no_name_of_a_combination(bench):
    matrix = "{db_password: [hunter2a, hunter2b], dsn: ['pg://me:hunter2c@db/x'], auth: [on]}"
    found = combinations(bench, f"matrix: {matrix}\nchecks: {{c: {{run: 'use $ST_DB_PASSWORD $ST_DSN $ST_AUTH'}}}}")
    assert [str(each) for each in found] == [f"db_password=#{number}, dsn=#1, auth=on" for number in (1, 2)]
    assert [each.settings["db_password"] for each in found] == ["hunter2a", "hunter2b"]
    assert not any("hunter" in folder_name(each) for each in found)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ("[mode]", "wrong shape"),
        ("{mode: on}", "needs a list"),
        ("{mode: []}", "needs a list"),
        ("{mode: [on, on]}", "the value 'on' twice"),
        ("{mode: [on, [1]]}", "Text is needed"),
        (f"{{mode: {list(range(33))}}}", "33 combinations, and the limit is 32"),
        ("{mode: [on], other: [1, 2]}", "Nothing uses the setting 'other'"),
        ("{mode: [on], other: [1, 2]}\n    settings: {other: 1, more: '{{other}}'}", "Nothing uses the setting"),
        ("{mode: [on], length: [1s, soon]}\n    duration: '{{length}}'", "read with mode=on, length=soon"),
    ],
)
def test_a_bad_matrix_is_refused_before_anything_runs(bench, matrix, words):
    with pytest.raises(st.InputError, match=r"campaign\.yaml, line \d") as raised:
        bench.run(CAMPAIGN.replace("{mode: [off, on]}", matrix))
    assert words in str(raised.value)
    assert not seen(bench) and not bench.out.exists()


def test_a_setting_counts_as_used_in_a_script_but_not_in_a_scenario_that_is_left_out(bench):
    bench.files({"start.sh": "exec server --mode $ST_MODE"})
    assert combinations(bench, "matrix: {mode: [a, b]}\nservices: {web: {start: sh start.sh}}")
    text = "matrix: {length: [1s, 2s]}\nscenarios: {varied: {duration: '{{length}}'}, fixed: {duration: 1s}}"
    assert combinations(bench, text, ["varied"])
    with pytest.raises(st.InputError, match="Nothing in the chosen scenarios uses"):
        combinations(bench, text, ["fixed"])


def test_what_takes_one_run_asks_for_one_combination(bench):
    path = bench.write(CAMPAIGN)
    for method in (st.walk, st.search, st.robustness, lambda file: st.run(file, resume="earlier")):
        with pytest.raises(st.InputError, match="--set mode=off"):
            method(path)


def test_every_combination_runs_and_the_worst_verdict_counts(bench):
    done = bench.cli_run(CAMPAIGN, "--json", "--label", "v2")
    assert done.returncode == 1, done.stderr
    assert seen(bench) == ["off", "on"]
    summary, first = json.loads(done.stdout), bench.out
    assert summary == bench.summary() and (first / "report.html").exists()
    assert [(each["name"], each["verdict"], each["runs"], each["label"]) for each in summary["configurations"]] == [
        ("mode=off", "fail", ["mode-off"], "v2"),
        ("mode=on", "pass", ["mode-on"], "v2"),
    ]
    with pytest.raises(st.InputError, match="already holds"):
        st.run("campaign.yaml", out=first)
    with pytest.raises(st.InputError, match="no run of mode=other"):
        bench.run(CAMPAIGN, settings={"mode": "other"}, baseline=first)
    # One combination is a plain run, and its baseline is the same combination's run.
    assert bench.run(CAMPAIGN, settings={"mode": "on"}, baseline=first)["method"] == "run"
    assert seen(bench) == ["off", "on", "on"] and (bench.out / "history.jsonl").exists()


def test_check_shows_every_combination(bench):
    done = bench.cli("check", bench.write(CAMPAIGN), "--json")
    assert list(json.loads(done.stdout)["matrix"]) == ["mode=off", "mode=on"]


def test_a_signal_ends_the_series_and_the_page_says_what_did_not_run(bench):
    path = bench.write(CAMPAIGN.replace("[off, on]", "[on, off]") + "    duration: 60s\n")
    run = bench.spawn([*SHAKETABLE, "run", path, "--out", bench.new_out()])
    wait_until(lambda: seen(bench), within_s=60)
    run.send_signal(signal.SIGTERM)
    assert run.wait(60) == 128 + signal.SIGTERM
    assert seen(bench) == ["on"] and bench.summary()["not_run"] == ["mode=off"]
    assert bench.summary()["verdict"] != "pass"


@pytest.mark.slow
def test_a_fault_that_was_not_healed_ends_the_series(bench):
    fault = "{type: command, inject: ['true'], undo: [test, -e, mended], at: [0s], lasts: 100ms}"
    with pytest.raises(st.HealError):
        bench.run(CAMPAIGN.replace("[off, on]", "[on, off]") + f"    duration: 500ms\n    faults: [{fault}]\n")
    (bench.folder / "mended").touch()
    assert seen(bench) == ["on"] and bench.summary()["not_run"] == ["mode=off"]


def test_a_service_that_was_running_already_is_not_compared_with_itself(bench):
    campaign = """
        matrix: {size: [1, 2]}
        services: {web: {pidfile: server.pid, start: [serve, "{{size}}"]}}
        operations: {home: {http: URL}}
        workload: {home: {at: [0s]}}
    """
    bench.serve()
    summary = bench.run(campaign)
    assert (summary["verdict"], summary["not_run"]) == ("inconclusive", ["size=2"])
    assert "setting-not-applied" in summary["configurations"][0]["doubt_kinds"]
