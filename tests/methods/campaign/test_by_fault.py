"""The table of faults, from made-up histories whose truth is known, and from one real run."""

import pytest
from support.histories import Made, probe

from shaketable.checkers.consistency.events import CallAnswered, CallSent, ClientsFinished, ClientsStarted
from shaketable.checkers.consistency.results import Claim
from shaketable.checkers.durability.events import Loss, ReadBack
from shaketable.checkers.durability.losses import Suspect, find_losses
from shaketable.core.description.campaign import Requirement
from shaketable.core.history import events
from shaketable.methods.campaign.by_fault import Trial
from shaketable.methods.campaign.by_fault_cells import downtime_cell, loss_cell
from shaketable.methods.campaign.by_fault_table import fault_rows
from shaketable.methods.campaign.report import report
from shaketable.targets.systems.stores.events import StoreReadBack

WRITES = [round(0.05 + step / 10, 2) for step in range(100)]


def reported(faults, down=(), checked=(), takes_s=0, **require):
    """A cycle of 10 s. Faults are (name, start, end), and the operation fails during each span of `down`."""
    names = [name for name, _, _ in faults]
    plan = events.PlannedScenario("s", 1, 10, {"a": events.PlannedLoad("", "", 1, Requirement(**require))}, names)
    middle = [events.Call(t, "a", n, due, outcome, 0, detail="why") for n, (due, t, outcome) in enumerate(probe(down))]
    for number, (name, start, end) in enumerate(faults):
        middle.append(events.FaultStarted(start, number, name, start, end - start))
        middle += [events.FaultHeld(start + takes_s, number, True), events.FaultEnded(end, number, "shaketable")]
    first = [each for each in checked if isinstance(each, ClientsStarted)]
    history = [events.RunStarted(0, 1, "run", "made up", 0, "tag", "", "", [plan]), *first]
    history += [events.CycleStarted(0, "s", 1), *sorted(middle, key=lambda event: event.t)]
    history += [events.CycleEnded(11, 10, True), *checked[len(first) :], events.RunEnded(99)]
    return report(Made(history))


def table(made):
    return {row.title: [str(cell) for cell in row.cells] for row in fault_rows(made.summary)}


def is_in(time, spans):
    return any(start <= time < end for start, end in spans)


def set_that(loses=(), hides=()):
    """A set with an add at each of WRITES, and a read after each. A read during `hides` lacks the latest value."""
    found, values = [ClientsStarted(0, 1, Claim(model="set"), "k", True)], []
    for value, time in enumerate(WRITES):
        found += [CallSent(time, 1, 0, "add", 0, value), CallAnswered(time + 0.02, 1, 0, "ok")]
        found += [CallSent(time + 0.01, 1, 2, "read", 0), CallAnswered(time + 0.015, 1, 2, "ok", list(values))]
        values += [] if is_in(time, loses) else [value]
        seen = values[:-1] if is_in(time, hides) else list(values)
        found += [CallSent(time + 0.03, 1, 1, "read", 0), CallAnswered(time + 0.04, 1, 1, "ok", seen)]
    return [*found, ClientsFinished(12, 1)]


def losses_in(spans, faults):
    acknowledged = {str(time): time for time in WRITES}
    lost = {value for value, time in acknowledged.items() if is_in(time, spans)}
    return find_losses(lost, acknowledged, {}, [Suspect(name, [], start, end) for name, start, end in faults], 0.0)


def read_back(losses):
    totals = {"lost": sum(loss.count for loss in losses), "duplicated": 0, "unexpected": 0}
    return ReadBack(12, len(WRITES), 0, 0, totals, {kind: [] for kind in totals}, losses=losses)


def test_downtime_is_that_of_one_failure_in_every_report():
    made = reported([("crash", 1, 2), ("crash", 4, 5), ("crash", 7, 8)], down=[(1, 2), (4, 5.5), (7, 9)])
    expected = ["1.5 s (1 s to 2 s, 3 trials)", "not checked", "not checked", "no", "none set"]
    assert table(made) == {"crash": expected}
    assert all(text in made.text() for text in ("1 s to 2 s, 3 trials", "only measured"))
    page = made.files["report.html"]()
    assert "4.5" not in page[page.index('id="verdict"') : page.index('id="timeline"')]
    assert "1 s to 2 s<small>" in page[page.index('id="downtime"') :]


def test_an_open_outage_is_a_lower_bound_and_a_relapse_is_downtime():
    rows = table(reported([("slip", 1, 2), ("wreck", 6, 7)], down=[(3, 4.5), (6, 10)]))
    assert (rows["slip"][0], rows["wreck"][0], rows["wreck"][3]) == ("1.5 s (1 trial)", "over 4 s (1 trial)", "no")


@pytest.mark.parametrize(
    ("open_ones", "expected"),
    [((), "2 s (1 s to 3 s"), ((3,), "2 s (1 s to over 3 s"), ((1,), "over 2 s (over 1 s to over 3 s")],
)
def test_a_median_says_over_only_if_an_open_outage_could_raise_it(open_ones, expected):
    trials = [Trial(1, 0, length_s, length_s in open_ones, None, None, None) for length_s in (1, 2, 3)]
    assert str(downtime_cell(trials)) == f"{expected}, 3 trials)"


def test_a_rare_loss_shows_and_an_unchecked_trial_is_not_called_clean():
    def cell(*counts):
        return str(loss_cell([Trial(1, 0, 1, False, count, count and count / 10, True) for count in counts]))

    assert cell(0, 0, 40) == "40 writes (4 s of writes, in 1 of 3 trials)"
    assert [cell(0, 0), cell(0, None), cell(None)] == ["none", "none seen (only 1 of 2 trials checked)", "not checked"]


@pytest.mark.parametrize("checker", ["set", "durability", "store"])
def test_each_injection_gets_its_own_lost_writes_beyond_the_kept_examples(checker):
    faults, spans = [("crash", 4, 5), ("pause", 5.5, 6), ("crash", 8, 9)], [(1, 4), (7, 8)]
    losses = losses_in(spans, faults)
    checked = {
        "set": set_that(loses=spans),
        "durability": [read_back(losses)],
        "store": [StoreReadBack(12, "db", True, 100, 40, losses)],
    }
    made = reported(faults, checked=checked[checker])
    crash, pause = made.summary.by_fault
    assert [(each.lost_writes, each.lost_s) for each in crash.trials] == [(30, 2.9), (10, 0.9)]
    assert (pause.trials[0].lost_writes, made.summary.unexplained) == (0, [])
    assert "writes were lost" in made.headline()


def test_an_unbroken_loss_is_split_between_the_crashes_that_caused_it():
    faults = [("crash", 3, 3.01), ("crash", 8, 8.01)]
    (crash,) = reported(faults, checked=[read_back(losses_in([(0, 8)], faults))]).summary.by_fault
    assert [each.lost_writes for each in crash.trials] == [30, 50]


@pytest.mark.parametrize("checker", ["set", "durability"])
def test_an_unbroken_loss_counts_for_the_fault_at_which_it_ends(checker):
    def lost(faults, spans):
        checked = set_that(loses=spans) if checker == "set" else [read_back(losses_in(spans, faults))]
        return [row[1] for row in table(reported(faults, checked=checked)).values()]

    assert lost([("freeze", 3, 4), ("crash", 7, 8)], [(0, 7)]) == [
        "perhaps (counted under crash)",
        "70 writes (6.9 s of writes, cannot be told apart from freeze)",
    ]
    # A leader that is cut off goes on acknowledging writes, even for a while after the cut is healed.
    assert lost([("cut", 2, 4), ("crash", 5, 6)], [(1.8, 4.8)]) == ["30 writes (2.9 s of writes)", "none"]
    assert lost([("one", 3, 4), ("other", 7, 8)], [(2, 3), (5, 7)]) == [
        "10 writes (900 ms of writes)",
        "20 writes (1.9 s of writes)",
    ]


def test_older_values_count_for_the_fault_that_lost_the_newer_ones():
    faults = [("freeze", 3, 4), ("crash", 7, 8)]
    older = Loss(5, "earlier", -2.0, -1.0, ["freeze", "crash"], [])
    made = reported(faults, checked=[read_back([*losses_in([(0, 7)], faults), older])])
    assert [each.trials[0].lost_writes for each in made.summary.by_fault] == [0, 75]


def test_two_checkers_add_their_writes_but_not_their_seconds():
    faults = [("crash", 4, 5)]
    made = reported(faults, checked=[*set_that(loses=[(2, 4)]), read_back(losses_in([(2, 4)], faults))])
    assert table(made)["crash"][1:3] == ["40 writes (1.9 s of writes)", "none"]


def test_a_loss_that_two_faults_share_counts_once_and_clears_neither():
    rows = table(reported([("lag", 1, 5), ("crash", 4, 5)], checked=set_that(loses=[(3, 4)])))
    assert rows["crash"][1] == "10 writes (900 ms of writes, cannot be told apart from lag)"
    assert rows["lag"][1] == "perhaps (counted under crash)"


def test_anomalies_count_for_the_fault_under_which_they_showed():
    rows = table(reported([("cut", 1, 4), ("pause", 6, 7)], checked=set_that(hides=[(1, 4), (6, 6.5)])))
    assert (rows["cut"][1:3], rows["pause"][1:3]) == (["none", "30 stale"], ["none", "5 stale"])


def test_what_no_fault_explains_has_its_own_row():
    in_clean_up = Loss(7, "earlier", -9.0, -8.0, [], [], after_cycle=True)
    made = reported([("pause", 6, 7)], down=[(1, 2)], checked=[*set_that(hides=[(3, 7)]), read_back([in_clean_up])])
    rows = table(made)
    assert rows["pause"][:4] == ["none (1 trial)", "none", "none", "stayed up"]
    assert rows["no fault to blame"][:3] == ["1 s in all", "7 writes (1 s of writes)", "40 stale"]


def test_a_check_that_ended_in_doubt_rules_nothing_out():
    (result,) = reported([("pause", 6, 7)], checked=set_that()[:-1]).summary.by_fault
    assert (result.trials[0].lost_writes, result.anomalies) == (None, None)


def test_a_broken_requirement_is_charged_only_to_the_faults_that_broke_it():
    faults, down = [("quick", 1, 1.5), ("slow", 3, 6), ("harmless", 8, 9)], [(1, 1.5), (3, 6)]
    cells = [row[4] for row in table(reported(faults, down, recovery_s=1)).values()]
    assert [cell.partition(" (")[0] for cell in cells] == ["met", "not met", "met"]
    assert cells[1] == "not met (recovery 3 s, must be at most 1 s)"
    cells = [row[4] for row in table(reported(faults, down, downtime_s=1)).values()]
    assert cells[1:] == ["not met (total downtime 3.5 s, must be at most 1 s)", "none applies"]


@pytest.mark.parametrize(
    ("takes_s", "down", "verdict", "cell"),
    [
        (1.5, (2.5, 4.7), "inconclusive", "not settled"),
        (1.5, (2.5, 6), "fail", "not met"),
        (1.5, (1, 4.7), "fail", "not met"),
        (0, (2.5, 4.7), "fail", "not met"),
        (1.5, (2.5, 3.9), "pass", "met"),
    ],
)
def test_a_slow_injection_neither_breaks_nor_meets_a_time_to_recover(takes_s, down, verdict, cell):
    made = reported([("crash", 1, 3.5)], [down], takes_s=takes_s, recovery_s=3)
    assert (made.summary.verdict, table(made)["crash"][4].partition(" (")[0]) == (verdict, cell)
    assert ("took to inject" in made.text()) == (verdict == "inconclusive")


def test_a_failing_headline_counts_the_doubts():
    made = reported([("late", 1, 2), ("late", 10.5, 10.6)], [(1, 5)], recovery_s=3)
    assert made.headline() == f"1 finding. The run also has {len(made.summary.doubts)} doubts."


def test_a_harmless_injection_does_not_vouch_for_one_that_came_after_the_load():
    made = reported([("late", 1, 2), ("late", 10.5, 10.6)], recovery_s=3)
    downtime, _, _, recovery, requirement = table(made)["late"]
    assert made.summary.verdict == "inconclusive"
    assert (downtime, recovery) == ("none (1 trial, 1 more not measured)", "stayed up (1 not seen)")
    assert requirement.startswith("not settled")
    assert reported([("late", 1, 2), ("late", 8, 9)], recovery_s=3).summary.verdict == "pass"


def test_the_terminal_and_the_markdown_keep_the_worst_of_many_rows():
    faults = [(f"fault{number}", 1 + number / 10, 1.05 + number / 10) for number in range(60)]
    made = reported(faults, down=[(6.9, 7.5)])
    for text in (made.text(), "\n".join(made.sections())):
        assert ("fault59" in text, "fault45" in text, "20 more rows" in text) == (True, False, True)


def test_a_real_run_names_its_set_up_and_counts_what_its_fault_lost(bench):
    (bench.folder / "store").touch()
    done = bench.cli_run(
        """
        settings: {mode: unset, db_pass: opensesame, dsn: "host=db password=abracadabra", url: "x://db?p={{db_pass}}"}
        services:
          stated: {start: [sleep, "60"], version: "2-{{mode}}"}
          asked: {start: [sleep, "60"], version_from: {run: [printf, 'asked 7.1\\nmore']}}
          mute: {start: [sleep, "60"], version_from: {run: "false"}}
        operations: {put: {run: 'echo $ST_VALUE >>store'}}
        workload: {put: {rate: 10/s}}
        faults: [{name: wipe, type: command, inject: "mv store wiped", undo: "true", at: [1s], lasts: 100ms}]
        duration: 2s
        durability: {write: put.value, read: {run: cat store}, within: 0}
        """,
        *("--set", "mode=zebra", "--label", "giraffe"),
    )
    summary, lost = bench.summary(), len((bench.folder / "wiped").read_text().split())
    assert done.returncode == 1
    assert summary["settings"] == {
        "mode": "zebra",
        "db_pass": "***",
        "dsn": "host=db password=***",
        "url": "x://db?p=***",
    }
    assert summary["versions"] == {"stated": "2-zebra", "asked": "asked 7.1"}
    assert any("'mute' gave no version" in note["message"] for note in summary["notes"])
    (trial,) = summary["by_fault"][0]["trials"]
    assert trial["lost_writes"] == lost
    assert trial["lost_s"] > 0
    for name in ("report.html", "summary.md"):
        text = (bench.out / name).read_text()
        assert all(word in text for word in ("mode=zebra", "giraffe", "asked 7.1", f"{lost} writes"))
    written = "".join((bench.out / name).read_text() for name in ("history.jsonl", "report.html", "summary.md"))
    assert "opensesame" not in written
    assert "abracadabra" not in written
