"""What keeps the analysis of a long history small gives the same answers as holding it all."""

from unittest.mock import patch

import bench_size
import pytest
from hypothesis import given
from hypothesis import strategies as hs

from shaketable.checkers.analysis import analyse_campaign
from shaketable.checkers.outages import history_index, ordering
from shaketable.checkers.outages.outages import FaultSweep
from shaketable.core.history import events
from shaketable.core.history.folder import History
from shaketable.methods.campaign.bands import bands

HEADER = events.RunStarted(0, 1, "run", "", 0, "", "", "", [events.PlannedScenario("s", 1, 1, {}, [])])
SPANS = hs.lists(hs.tuples(hs.integers(0, 30), hs.integers(0, 10)), max_size=10).map(sorted)


@pytest.mark.slow
@given(order=hs.permutations(range(30)), lost=hs.sets(hs.integers(0, 29), max_size=3), patience=hs.integers(1, 8))
def test_calls_come_back_in_order_however_late_or_lost_and_few_are_held(order, lost, patience):
    calls, taken = [events.Call(0, "a", number, 0, "ok", 0) for number in order if number not in lost], []
    with patch.object(history_index, "MOST_OVERTAKEN", patience), patch.object(ordering, "MOST_OVERTAKEN", patience):
        (cycle,) = history_index.HistoryIndex(HEADER, [events.CycleStarted(0, "s", 1), *calls]).cycles
        in_order = ordering.InOrder(cycle.stragglers["a"])
    for count, call in enumerate(calls, start=1):
        taken += [each.number for each in in_order.add([call])]
        assert len({each.number for each in calls[:count]} - set(taken)) <= patience
    taken += [each.number for each in in_order.finish()]
    assert taken == sorted(set(order) - lost)


@given(faults=SPANS, spans=SPANS)
def test_a_sweep_finds_the_faults_that_a_full_search_does(faults, spans):
    faults = [history_index.FaultSpan(str(index), start, lasts, 0) for index, (start, lasts) in enumerate(faults)]
    sweep = FaultSweep(faults, lambda fault: fault.start + fault.lasts_s)
    for start, length in spans:
        found = sweep.during(start, start + length) if start + length >= sweep.clear_until else []
        assert found == [each for each in faults if each.start <= start + length and start <= each.start + each.lasts_s]


@given(spans=hs.lists(hs.tuples(hs.floats(0, 30), hs.floats(0, 0.3) | hs.floats(0, 9)), max_size=200))
def test_the_chart_draws_every_outage_in_a_bounded_number_of_bands(spans):
    drawn = bands([(start, start + length) for start, length in spans], slot_s=1)
    assert len(drawn) <= 40 / 0.5
    assert all(0.4 <= band.strength <= 1 for band in drawn)
    for start, length in spans:
        for moment in (start, start + length / 2, start + length):
            assert any(band.start <= moment <= band.end for band in drawn)


def test_a_crowd_of_short_outages_is_paler_than_a_long_one_among_them():
    crowd = [(index / 10, index / 10 + 0.001) for index in range(1000) if not 500 <= index < 600]
    drawn = bands([*crowd, (50, 60)], slot_s=1)
    assert [(band.start, band.end) for band in drawn if band.strength > 0.4] == [(50, 60)]


@pytest.mark.slow
def test_each_of_many_faults_gets_its_own_outage_and_heartbeat_while_one_call_hangs(tmp_path, monkeypatch):
    for module in (history_index, ordering):
        monkeypatch.setattr(module, "MOST_OVERTAKEN", 100)
    bench_size.write_history(tmp_path, 8)
    summary, _ = analyse_campaign(History(tmp_path))
    (scenario,) = summary.scenarios
    found = scenario.operations["home"]
    assert [(each.start_s, each.fault) for each in found.outages[1:]] == [(f.start_s, f.name) for f in scenario.faults]
    assert found.calls == 8 * bench_size.CALLS_A_ROUND - 1
    assert len(scenario.faults) == 8
    # Besides the calls of its own time, each fault met the one that hung.
    assert sum(each.calls for each in found.faults.values()) < 1.05 * found.outcomes["failed"]
    for fault in scenario.faults:
        assert abs(fault.recovered_s - (fault.end_s - fault.start_s)) < 0.01
        assert fault.heartbeat_detected_s == 0.01
        assert abs(fault.heartbeat_recovered_s - (fault.end_s - fault.start_s + 0.01)) < 1e-5
