"""The check that no acknowledged write is lost, on a store that is a file."""

import textwrap

import pytest
from support.bench import kinds
from support.web import web_server

from shaketable.checkers.durability.events import Loss, LossPart
from shaketable.checkers.durability.losses import Suspect, find_losses


def run(bench, write, read="cat store", count=9):
    (bench.folder / "store").write_text("from before\n")
    bench.files({"put.sh": f"keep() {{ echo $ST_VALUE >>store; }}\ncase $ST_VALUE in\n{write}\n*) keep ;;\nesac"})
    return bench.run(f"""
        operations: {{put: {{run: [sh, put.sh], timeout: 1s, outcomes: {{refused: [9]}}}}}}
        workload: {{put: {{count: {count}}}}}
        duration: 300ms
        durability: {{write: put.value, read: {{run: '{read}'}}, within: 0}}
        """)


def test_lost_duplicated_and_unexpected_values_are_named(bench):
    summary = run(bench, "*v2) ;; *v3) keep; keep ;; *v4) keep; exit 9 ;; *v5) keep; echo garbage >>store ;;")
    (found,), tag = summary["scenarios"][0]["durability"], summary["tag"].replace("-", "")
    assert kinds(summary["findings"]) == ["lost", "duplicated", "unexpected"]
    assert found["lost"] == [f"{tag}v2"]
    assert found["duplicated"] == [f"{tag}v3"]
    assert set(found["unexpected"]) == {f"{tag}v4", "garbage"}
    assert f"{tag}v2" in summary["findings"][0]["message"]


def test_a_write_with_no_clear_answer_may_be_there_or_not(bench):
    summary = run(bench, "*v2) sleep 9 ;; *v3) keep; sleep 9 ;; *v4) keep; exit 1 ;; *v5) exit 9 ;;", count=15)
    (found,) = summary["scenarios"][0]["durability"]
    assert summary["verdict"] == "pass"
    assert found["acknowledged"] == 11
    assert found["uncertain"] == 3
    assert found["uncertain_kept"] == 2


@pytest.mark.parametrize("read", ["! grep -q v1 store", "if grep -q v1 store; then yes | head -c 2000000; fi"])
def test_values_that_cannot_all_be_read_are_no_pass_and_no_loss(bench, read, monkeypatch):
    monkeypatch.setattr("shaketable.checkers.durability.read_back.READ_LIMIT_S", 0)
    summary = run(bench, "", read)
    assert summary["findings"] == []
    assert kinds(summary["doubts"]) == ["durability"]


def run_store(bench, rest, *, old="", read="cat store", put="{run: 'echo $ST_VALUE >>store'}", within=0, **options):
    """`rest` is the remainder of the campaign. A fault's `inject` edits the store."""
    (bench.folder / "store").write_text(old)
    head = f"operations: {{put: {put}, idle: {{run: 'true'}}}}\n"
    head += f"durability: {{write: put.value, read: {{run: '{read}', timeout: 2s}}, within: {within}}}\n"
    return bench.run(head + textwrap.dedent(rest), **options)


def fault(name, inject, at="1s"):
    return f"{{name: {name}, type: command, inject: '{inject}', undo: 'true', at: [{at}], lasts: 50ms}}"


def cycles(summary):
    return [each for scenario in summary["scenarios"] for each in scenario["durability"]]


FIVE_WRITES = "workload: {put: {count: 5}}\nduration: 300ms\n"


@pytest.mark.slow
def test_a_loss_has_a_span_of_time_and_a_fault_and_is_reported_once(bench):
    summary = run_store(
        bench,
        f"""
        workload: {{put: {{at: [0s, 100ms, 200ms, 1500ms]}}}}
        duration: 1600ms
        scenarios:
          broken: {{faults: [{fault("trim", "sed -i 2,3d store")}]}}
          sound: {{}}
        """,
    )
    broken, sound = cycles(summary)
    (loss,), (finding,) = broken["losses"], summary["findings"]
    assert loss["count"] == 2
    assert loss["written"] == "in-cycle"
    assert (bench.out / "report.html").read_text().count("put: lost writes") == 2  # The timeline, and its close-up.
    assert loss["faults"] == ["trim"]
    assert 0.1 <= loss["first_s"] <= loss["last_s"] < 1.5
    assert "2 of 4" in finding["message"]
    assert f"{loss['last_s']:.3f} s into the cycle, and went missing around 'trim' on this" in finding["message"]
    assert sound["acknowledged"] == 4
    assert sound["earlier"] == 2
    assert sound["lost"] == []


def test_each_span_is_put_down_to_its_own_fault_and_host():
    acknowledged = {f"v{second}": 100.0 + second for second in (9, *range(9))}
    faults = [Suspect("crash", ["n1"], 103.5, 103.8), Suspect("partition", ["n2"], 106.5, 108.5)]
    losses = find_losses({"v2", "v3", "v7", "v8", "old"}, acknowledged, {"old": 90.0, "kept": None}, faults, 100.0)
    assert losses == [
        Loss(2, "in-cycle", 2, 3, ["crash"], ["n1"], parts=[LossPart(2, 2, 3, 4)]),
        Loss(2, "in-cycle", 7, 8, ["partition"], ["n2"], parts=[LossPart(2, 7, 8, 9)]),
        Loss(1, "earlier", -10, -10, ["crash", "partition"], ["n1", "n2"]),
    ]


@pytest.mark.slow
def test_a_scenario_that_does_not_write_must_keep_older_data(bench):
    summary = run_store(
        bench,
        f"""
        scenarios:
          fill: {{workload: {{put: {{count: 5}}}}, duration: 300ms}}
          wipe: {{workload: {{idle: {{rate: 10/s}}}}, duration: 2500ms, faults: [{fault("wipe", ": >store")}]}}
        """,
        old="a\nb\n",
    )
    losses = [(each["written"], each["count"], each["faults"]) for each in cycles(summary)[1]["losses"]]
    assert kinds(summary["findings"]) == ["lost"]
    assert losses == [("earlier", 5, ["wipe"]), ("by-others", 2, ["wipe"])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "clean", "lost"),
    [
        (": >store", "restart: [db]", 5),
        (": >store", "restart: [db], remove: {run: 'sed -i 1d store'}", 4),
        (":", "restart: [db]", 0),
        (":", "restart: [db], remove: {run: ': >store'}", 0),
        (":", "restart: [db], restore: {run: 'echo snapshot >store'}", 0),
    ],
)
def test_values_must_survive_a_clean_up_unless_its_steps_take_them(bench, start, clean, lost):
    db = f"{{start: '{start}; echo $$ >pid; exec sleep 60', ready: {{run: 'kill -0 $(cat pid)'}}}}"
    service = f"services: {{db: {db}}}\n"
    summary = run_store(bench, f"{service}{FIVE_WRITES}clean: {{{clean}}}", old="old\n", cycles=1 if lost else 2)
    losses = [(x["count"], x["faults"], x["after_cycle"]) for each in cycles(summary) for x in each["losses"]]
    assert (losses, summary["verdict"]) == (([(lost, ["restart db"], True)], "fail") if lost else ([], "pass"))


@pytest.mark.slow
def test_a_removal_may_take_time_to_show(bench):
    read = "cat store; if test -e lag; then echo >>lag; test $(wc -l <lag) != 2 || : >store; fi"
    summary = run_store(bench, FIVE_WRITES + "clean: {remove: {run: ': >lag'}}", read=read, within="20s", cycles=2)
    assert summary["verdict"] == "pass"
    assert [each["earlier"] for each in cycles(summary)] == [0, 0]


def test_the_page_of_an_empty_store_is_no_value(bench):
    summary = bench.run("""
        services: {web: OWNED}
        operations: {put: {run: "true"}}
        workload: {put: {count: 2}}
        duration: 300ms
        durability: {write: put.value, read: {http: "URL/echo?status=404", outcomes: {ok: [404]}}, within: 0}
        """)
    assert cycles(summary)[0]["earlier"] == 0
    assert cycles(summary)[0]["totals"]["lost"] == 2


def test_a_write_is_acknowledged_when_it_is_accepted(bench):
    summary = run_store(bench, FIVE_WRITES, put="{run: 'true', until: {run: 'false', within: 100ms}}")
    assert cycles(summary)[0]["acknowledged"] == 5
    assert cycles(summary)[0]["totals"]["lost"] == 5


@pytest.mark.parametrize(
    ("put", "lost", "duplicated"),
    [("echo $ST_VALUE", 0, 0), ("echo $ST_VALUE | sed /v2$/d", 1, 0), ("echo $ST_VALUE | sed /v2$/p", 0, 1)],
)
@pytest.mark.parametrize("batch", [1, 100])
def test_reading_may_consume(bench, batch, put, lost, duplicated):
    read = f"test -s store || echo empty; head -n {batch} store; sed -i 1,{batch}d store"
    summary = run_store(bench, FIVE_WRITES, old="a\nb\n", read=read, put=f"{{run: '{put} >>store'}}", cycles=2)
    assert [each["totals"] for each in cycles(summary)] == [
        {"lost": lost, "duplicated": duplicated, "unexpected": 0},
        {"lost": 0, "duplicated": 0, "unexpected": 0},
    ]


@pytest.mark.slow
def test_values_that_a_timed_out_read_may_have_taken_are_a_doubt(bench):
    summary = run_store(bench, FIVE_WRITES, read="if test -s store; then : >store; sleep 9; fi")
    assert summary["findings"] == []
    assert kinds(summary["doubts"]) == ["durability"]


def test_a_check_that_never_ran_is_a_doubt(bench):
    summary = run_store(bench, "workload: {idle: {count: 5}}\nduration: 300ms")
    assert summary["verdict"] == "inconclusive"
    assert kinds(summary["doubts"]) == ["durability"]


def test_a_cycle_that_ends_before_its_read_back_is_a_doubt(bench):
    service = "services: {db: {start: 'until test -s store; do sleep 0.05; done'}}\n"
    summary = run_store(bench, f"{service}workload: {{put: {{rate: 10/s}}}}\nduration: 1s")
    assert "durability" in kinds(summary["doubts"])


@pytest.mark.slow
def test_other_methods_say_when_they_did_not_check(bench):
    file = bench.write("""
        operations: {put: {run: "true"}, idle: {run: "true"}}
        workload: {idle: {rate: 10/s}}
        duration: 500ms
        meters: {one: {run: echo 1, leak: true}}
        durability: {write: put.value, read: {run: "true"}}
        """)
    assert "durability" in kinds(bench.walk(file, steps=2)["notes"])
    assert "durability" in kinds(bench.stress(file)["doubts"])


TAKE = "head -n 1 store; sed -i 1d store"


@pytest.mark.slow
def test_writes_that_all_came_after_the_last_fault_are_a_doubt(bench):
    rest = "workload: {put: {at: [3s]}, idle: {rate: 20/s}}\n"
    rest += f"faults: [{fault('wipe', ': >store', '0s')}]\nduration: 3.2s"
    assert "durability" in kinds(run_store(bench, rest)["doubts"])


def test_a_backlog_of_identical_jobs_is_not_lost(bench):
    summary = run_store(bench, "workload: {put: {count: 3}}\nduration: 300ms", old="tidy\n" * 3, read=TAKE)
    assert summary["findings"] == []


@pytest.mark.slow
def test_a_message_that_is_delivered_again_late_is_a_duplicate(bench):
    put = "{run: 'echo $ST_VALUE >>store; (sleep 1; echo $ST_VALUE >>store) >/dev/null 2>&1 &'}"
    summary = run_store(bench, "workload: {put: {count: 1}}\nduration: 100ms", read=TAKE, put=put, within="4s")
    assert kinds(summary["findings"]) == ["duplicated"]


def test_a_restart_that_finds_the_queue_empty_is_a_doubt(bench):
    rest = "services: {queue: {start: [sleep, '600']}}\nclean: {restart: [queue]}\n"
    summary = run_store(bench, rest + "workload: {put: {count: 3}}\nduration: 300ms", read=TAKE)
    assert "durability" in kinds(summary["doubts"])


def test_a_redirect_is_not_an_empty_store(bench):
    with web_server(status_for=lambda handler: 301) as server:
        summary = bench.run(f"""
            operations: {{put: {{run: 'true'}}}}
            workload: {{put: {{count: 3}}}}
            duration: 300ms
            durability: {{write: put.value, read: {{http: 'http://127.0.0.1:{server.port}/'}}}}
            """)
    assert summary["findings"] == []
    assert kinds(summary["doubts"])[0] == "unhealthy"
    assert "redirect" in summary["doubts"][0]["message"]
