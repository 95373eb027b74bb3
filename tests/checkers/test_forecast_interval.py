"""How often a forecast's interval holds the truth, and what a forecast says of its evidence."""

import math
import random
from types import SimpleNamespace

import pytest
from support.histories import probe, summarise

from shaketable.checkers.durability.analysis import DurabilitySummary
from shaketable.checkers.forecast.analysis import forecast
from shaketable.checkers.forecast.model_reader import read_model
from shaketable.checkers.forecast.report import story
from shaketable.maths.small_samples import mean_interval
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.summary import Diagnostic


def within_one_run(rng, count):
    """Trials that agree to 0.2%, in runs that differ by 5%."""
    level = rng.gauss(1, 0.05)
    return [level * rng.gauss(1, 0.002) for _ in range(count)]


# Each draws times whose true mean is 1.
DRAWS = {
    "normal": lambda rng, count: [rng.gauss(1, 0.15) for _ in range(count)],
    "skewed": lambda rng, count: [rng.lognormvariate(-0.125, 0.5) for _ in range(count)],
    "exponential": lambda rng, count: [rng.expovariate(1) for _ in range(count)],
    "a timer's ticks": lambda rng, count: [rng.choice([0.8, 1, 1.2]) for _ in range(count)],
    "within one run": within_one_run,
}


@pytest.mark.parametrize("count", [3, 5, 10])
@pytest.mark.parametrize("name", DRAWS)
def test_the_interval_holds_the_true_mean_about_as_often_as_it_claims(name, count):
    rng = random.Random(1)
    intervals = [mean_interval(DRAWS[name](rng, count), 0.95) for _ in range(1000)]
    assert sum(low <= 1 <= high for low, high in intervals) >= 915


def test_the_interval_narrows_with_more_trials():
    low, high = mean_interval(DRAWS["normal"](random.Random(1), 30), 0.95)
    assert high - low < 0.25


def forecast_of(tmp_path, lengths_s, model="{mttf: 30d, mttr: measured}", change=lambda scenario: None):
    (tmp_path / "model.yaml").write_text(model)
    starts = [1.95 + 10 * index for index in range(len(lengths_s))]
    windows = [(start, start + length_s) for start, length_s in zip(starts, lengths_s, strict=True)]
    duration_s = 10 * len(lengths_s)
    summary, _ = summarise(probe(windows, duration_s=duration_s), [("crash", x, x + 0.3) for x in starts], duration_s)
    change(summary.scenarios[0])
    said = Diagnostics()
    found = forecast(read_model(tmp_path / "model.yaml", {}), summary.scenarios, said)
    return SimpleNamespace(all=found, system=found.system, notes=" ".join(x.message for x in said.by_level["note"]))


@pytest.mark.parametrize(
    ("lengths_s", "why"), [([4], "only 1 injection,"), ([4, 4.1], "only 2 injections"), ([0, 0, 0], "any downtime")]
)
def test_too_little_evidence_gives_no_interval_and_says_so(tmp_path, lengths_s, why):
    found = forecast_of(tmp_path, lengths_s)
    assert (found.system.unavailability_low, found.system.unavailability_high) == (None, None)
    assert why in found.notes


def test_three_trials_that_agree_do_not_give_a_narrow_interval(tmp_path):
    system = forecast_of(tmp_path, [4, 4, 4]).system
    assert system.unavailability_low < system.unavailability * 43 / 51
    assert system.unavailability < system.unavailability_high < system.unavailability * math.e


def test_an_interval_that_leaves_the_models_range_does_not_cost_the_forecast(tmp_path):
    model = "{parameters: {down: {measured: downtime}}, mttf: 10s - down, mttr: down}"
    system = forecast_of(tmp_path, [1, 2, 6], model).system
    assert (system.unavailability_low, system.unavailability_high) == (0, 1)
    assert system.unavailability == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("change", "is_said"),
    [
        (lambda x: x.durability.append(DurabilitySummary(1, 9, 0, 0, {"lost": 2}, [], [], [])), True),
        (lambda x: x.findings.append(Diagnostic("lost-write", "")), True),
        (lambda x: x.durability.append(DurabilitySummary(1, 9, 0, 0, {"lost": 0}, [], [], [])), False),
    ],
)
def test_a_forecast_says_when_the_run_lost_data(tmp_path, change, is_said):
    found = forecast_of(tmp_path, [1], change=change).all
    assert (found.lost_data, "lost acknowledged writes" in " ".join(story(found))) == (is_said, is_said)
