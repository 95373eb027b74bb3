"""Configurations side by side, on made-up trials: who wins, what is said, and which files are written."""

import json
import random
from functools import cache
from xml.etree import ElementTree

import msgspec
import pytest
from support.histories import probe, summarise

from shaketable.checkers.forecast.events import Estimate, Forecast
from shaketable.checkers.forecast.model import YEAR_S
from shaketable.core.errors import InputError
from shaketable.methods.campaign.by_fault import FaultResult, Trial, Unexplained
from shaketable.methods.campaign.side_by_side import compare_stored, write_comparison
from shaketable.methods.campaign.side_by_side.judging import compare_runs
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.reporting.summary import Diagnostic

TAGS = iter(range(10**9))


@cache
def analysed(usual_s, lasts_s):
    summary, _ = summarise(probe([(1.95, 2.5)], usual_s=usual_s), [("crash", 1.95, 1.95 + lasts_s)])
    return msgspec.structs.asdict(summary) | {"started_at": "2030-01-01T00:00:00+00:00"}


def result(downtimes_s, lost=None, fault="crash", is_open=False, resolution_s=0.1):
    losses = lost or [None] * len(downtimes_s)
    trials = [Trial(1, 0, x, is_open, n, n and n / 50, True) for x, n in zip(downtimes_s, losses, strict=True)]
    return FaultResult("s", fault, trials, resolution_s, None)


def run(mode, *results, usual_s=0.01, lasts_s=1, **keys):
    own = {"tag": f"st-{next(TAGS)}", "settings": {"mode": mode, "port": "1"}, "by_fault": list(results)}
    return CampaignSummary(**analysed(usual_s, lasts_s) | own | keys)


def placed(folder, *runs):
    return [(each, folder / f"run{place}") for place, each in enumerate(runs)]


def row_of(summary, measure="downtime_s"):
    return next(row for row in summary.rows if row.measure == measure)


def winners(row):
    return [name for name, figure in row.measured.items() if figure.better_than]


@pytest.fixture
def compare(tmp_path):
    return lambda *runs, **keys: write_comparison(placed(tmp_path, *runs), tmp_path, **keys)


DRAWS = {
    "steady": lambda rng, level: rng.gauss(19, 0.05) * level,
    "skewed": lambda rng, level: rng.lognormvariate(1, 0.5),
    "exponential": lambda rng, level: rng.expovariate(1),
    "a timer's ticks": lambda rng, level: rng.choice([20, 30]) + rng.random() / 10,
    "near the resolution": lambda rng, level: rng.choice([0, 0.1, 0.2]),
}


def pages_with_a_winner(folder, draw, trials, factors, faults, pages):
    """Each run has a level of its own, as its conditions give it. `factors` are the configurations' true downtimes."""
    rng, count = random.Random(1), 0
    for _ in range(pages):
        runs = []
        for place, factor in enumerate(factors):
            level = rng.gauss(1, 0.04)
            downtimes_s = [[factor * draw(rng, level) for _ in range(trials)] for _ in range(faults)]
            runs.append(run(str(place), *(result(x, fault=f"f{n}") for n, x in enumerate(downtimes_s))))
        count += any(row.conclusion == "differs" for row in compare_runs(placed(folder, *runs), folder).rows)
    return count / pages


@pytest.mark.parametrize(("trials", "configurations", "faults"), [(3, 2, 1), (5, 2, 1), (4, 4, 3)])
@pytest.mark.parametrize("name", DRAWS)
def test_identical_configurations_rarely_get_a_winner(tmp_path, name, trials, configurations, faults):
    assert pages_with_a_winner(tmp_path, DRAWS[name], trials, [1] * configurations, faults, 100) <= 0.08


@pytest.mark.parametrize(("name", "trials", "factor"), [("steady", 3, 2), ("a timer's ticks", 3, 3), ("skewed", 5, 5)])
def test_clearly_different_configurations_get_a_winner(tmp_path, name, trials, factor):
    assert pages_with_a_winner(tmp_path, DRAWS[name], trials, [1, factor], 1, 50) >= 0.9


@pytest.mark.parametrize(
    ("one", "other", "conclusion"),
    [
        (result([1, 1.1, 1]), result([9, 9.1, 9]), "differs"),
        (result([1, 1.1]), result([9, 9.1]), "too-few"),
        (result([1]), result([9, 9.1, 9]), "too-few"),
        (result([19, 19, 19]), result([20, 20, 20]), "noise"),
        (result([1, 1, 1], resolution_s=1), result([3, 3, 3]), "noise"),
        (result([1, 1.1, 1], is_open=True), result([9, 9.1, 9]), "in-doubt"),
        (result([1, 1.1, 1, None]), result([9, 9.1, 9]), "in-doubt"),
        (result([1, 1.1, 1]), result([9, 9.1, 9], is_open=True), "differs"),
    ],
)
def test_a_winner_needs_enough_whole_trials_that_differ_by_more_than_the_resolution(compare, one, other, conclusion):
    row = row_of(compare(run("a", one), run("b", other)).summary)
    assert (row.conclusion, winners(row)) == (conclusion, ["mode=a"] if conclusion == "differs" else [])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"doubts": [Diagnostic("saturated", "Late.")], "verdict": "inconclusive"}, "in doubt, and cannot win"),
        ({"complete": False}, "partial"),
        ({"lasts_s": 5}, "set to last for different times"),
    ],
)
def test_a_doubtful_partial_or_unlike_run_is_marked_and_wins_nothing(compare, keys, said):
    found = compare(run("a", result([1, 1, 1]), **keys), run("b", result([9, 9, 9])))
    assert winners(row_of(found.summary)) == []
    assert said in found.text()


def test_other_campaigns_and_workloads_are_said_to_differ(compare):
    other = run("a", result([9, 9, 9]), name="other")
    other.scenarios = msgspec.json.decode(msgspec.json.encode(other.scenarios), type=list[type(other.scenarios[0])])
    other.scenarios[0].operations["a"].load = "500/s"
    summary = compare(run("a", result([1, 1, 1])), other).summary
    assert [note.kind for note in summary.notes] == ["campaigns-differ", "workloads-differ"]
    assert row_of(summary).conclusion == "unlike"


def test_the_first_sentences_say_how_long_which_setting_loses_and_how_much(compare):
    text = compare(run("a", result([19, 20, 18], [90, 100, 0])), run("b", result([21, 19, 20], [0, 0, 0]))).text()
    assert "for 19 s with mode=a and 20 s with mode=b (fault: crash). The difference is within the noise." in text
    assert "mode=a lost data in 2 of 3 trials: typically 95 acknowledged writes each time" in text
    assert "mode=b lost no writes in 3 trials." in text


def test_not_checked_is_not_none_and_none_is_not_never(compare, tmp_path):
    found = compare(run("a", result([1, 1, 1])), run("b", result([1, 1, 1], [0, 0, 0])))
    assert row_of(found.summary, "lost_writes").conclusion == "unmeasured"
    assert "Nothing checked for lost writes with mode=a." in found.text()
    assert "63%" in (tmp_path / "summary.md").read_text()


def test_downtime_that_no_fault_explains_is_not_hidden(compare):
    flaky = run("a", unexplained=[Unexplained("s", 2, 4.0, False, None, None, None)])
    row = row_of(compare(flaky, run("b")).summary, "other_downtime_s")
    assert [figure.median for figure in row.measured.values()] == [4, 0]


def test_a_fault_that_shares_the_blame_for_a_loss_is_not_clean(compare):
    shared = msgspec.structs.replace(result([1, 1, 1], [0, 0, 0]), losses_shared_with=["lag"])
    found = compare(run("a", shared), run("b", result([1, 1, 1], [50, 50, 50])))
    assert winners(row_of(found.summary, "lost_writes")) == []
    assert "shares the blame (counted for 'lag')" in found.text()


def test_a_loss_that_no_fault_explains_is_not_hidden(compare):
    lossy = run("a", result([1], [0]), findings=[Diagnostic("lost", "3 were lost.")], verdict="fail")
    found = compare(lossy, run("b", result([1], [0])))
    assert (found.verdict, "mode=a lost data" in found.text()) == ("fail", True)


@pytest.mark.parametrize(
    ("latencies_s", "conclusion"),
    [
        (([0.01], [0.018]), "too-few"),
        (([0.01], [0.04]), "differs"),
        (([0.01, 0.011, 0.01], [0.018, 0.019, 0.018]), "differs"),
        (([0.01, 0.018, 0.011], [0.018, 0.019, 0.01]), "noise"),
    ],
)
def test_a_run_is_one_sample_of_latency_however_many_calls_it_made(compare, latencies_s, conclusion):
    runs = [run(mode, usual_s=usual_s) for mode, own in zip("ab", latencies_s, strict=True) for usual_s in own]
    assert row_of(compare(*runs).summary, "usual_latency_s").conclusion == conclusion


@pytest.mark.parametrize(("ends", "conclusion"), [((70, 90), "differs"), ((55, 90), "noise"), (None, "too-few")])
def test_a_forecast_wins_only_if_the_intervals_are_apart(compare, ends, conclusion):
    def forecast(middle_s, ends_s):
        low, high = (end_s / YEAR_S for end_s in ends_s) if ends_s else (None, None)
        return Forecast(
            "m", 2, 1, Estimate(downtime_s_per_year=middle_s, unavailability_low=low, unavailability_high=high)
        )

    summary = compare(run("a", forecast=forecast(50, (40, 60))), run("b", forecast=forecast(80, ends))).summary
    assert row_of(summary, "downtime_s_per_year").conclusion == conclusion


def test_runs_of_one_configuration_are_pooled_but_a_run_counts_once(compare):
    twice = run("a", result([1]))
    row = row_of(compare(twice, twice, run("a", result([2, 3])), run("b", result([9]))).summary)
    assert {name: figure.values for name, figure in row.measured.items()} == {"mode=a": [1, 2, 3], "mode=b": [9]}


def test_two_runs_that_nothing_tells_apart_are_named_by_their_folders(compare):
    assert [each.name for each in compare(run("a"), run("a")).summary.configurations] == ["run0", "run1"]


def test_a_long_series_shows_its_newest_configurations_and_says_so(compare):
    found = compare(*(run(str(day), started_at=f"2030-01-{day:02}T00:00:00+00:00") for day in range(20, 0, -1)))
    assert [each.name for each in found.summary.configurations] == [f"mode={day}" for day in range(20, 4, -1)]
    assert "newest 16 of 20" in found.text()


def test_runs_whose_masked_setting_may_differ_are_pooled_only_by_label(compare):
    found = compare(*(run("***") for _ in range(6)))
    assert (len(found.summary.configurations), "masked as a secret" in found.text()) == (6, True)
    assert len(compare(*(run("***", label=label) for label in "aaabbb")).summary.configurations) == 2


def test_a_users_text_stays_text(compare, tmp_path):
    compare(run('<script>"|\x1b[2J', result([1], fault="<img src=x>")), run("b", result([1])))
    page, markdown = (tmp_path / "report.html").read_text(), (tmp_path / "summary.md").read_text()
    assert not any(raw in page for raw in ("<script", "<img", "\x1b"))
    assert not any(raw in markdown.replace("\\<", "") for raw in ("<script", "<img", "\x1b"))
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("tests") == "3"


def test_a_matrix_that_was_cut_short_does_not_pass_even_when_it_is_rebuilt(compare, tmp_path):
    runs = [run("true"), run("false")]
    assert compare(*runs, names=["mode=on", "mode=off"], not_run=["mode=x"]).verdict == "inconclusive"
    before = (tmp_path / "summary.json").read_text()
    again, folder = compare_stored(placed(tmp_path, *runs)[::-1], tmp_path, is_chosen=False)
    assert (folder, again.plain()) == (tmp_path, json.loads(before))
    assert "mode=x did not run" in again.text()


@pytest.mark.parametrize("name", ["history.jsonl", "report.html", "summary.md"])
def test_a_comparison_replaces_no_file_but_its_own(tmp_path, name):
    (tmp_path / name).write_text("mine")
    runs = placed(tmp_path, run("a"), run("b"))
    for _ in range(2):
        assert compare_stored(runs, tmp_path, is_chosen=True)[1] == tmp_path / "comparison"
    assert {path.name: path.read_text() for path in tmp_path.glob("*.*")} == {name: "mine"}
    (tmp_path / "comparison" / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="would replace"):
        compare_stored(runs, tmp_path, is_chosen=True)


def test_a_downtime_that_lost_writes_have_shortened_does_not_lead_the_page(compare):
    crash = result([20, 19, 20], lost=[0, 0, 0])
    unsafe = run("async", crash, result([10, 11, 10], lost=[70, 80, 75], fault="cut"))
    safe = run("sync", crash, result([21, 22, 21], lost=[0, 0, 0], fault="cut"))
    text = compare(unsafe, safe).text()
    assert "down for 20 s with mode=async and 20 s with mode=sync (fault: crash)" in text
    assert "Shorter with mode=async, but it lost data" in text
    assert "Where mode=async lost data (fault: cut), its downtime was shorter" in text
