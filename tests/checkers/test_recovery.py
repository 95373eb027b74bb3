"""A pass needs evidence. Each history here is made up, so the verdict that it deserves is known."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as hs
from support.histories import probe, summarise

CRASH = ("crash", 1.95, 2.95)
CRASHED = (1.95, 2.95)


def failing(calls, condition):
    return [(due, t, "failed" if condition(due) else outcome) for due, t, outcome in calls]


def kinds(statements):
    return [statement.kind for statement in statements]


def test_recovery_runs_to_the_end_of_a_relapse():
    summary, found = summarise(probe([CRASHED, (5.95, 6.95)]), [CRASH], recovery_s=2)
    assert summary.verdict == "fail"
    assert found.recovery_s == pytest.approx(5.05, abs=1e-3)
    assert [(outage.fault, outage.relapse_of) for outage in found.outages] == [("crash", None), (None, "crash")]


def test_a_fault_that_does_its_harm_only_later_has_not_been_recovered_from():
    summary, _ = summarise(probe([(5.95, 6.95)]), [CRASH], recovery_s=2)
    assert summary.verdict == "fail"


def test_one_stray_error_is_no_relapse():
    summary, found = summarise(probe([CRASHED, (6.95, 7.05)]), [CRASH], recovery_s=2)
    assert summary.verdict == "pass"
    assert found.recovery_s == pytest.approx(1.05, abs=1e-3)


def test_errors_at_the_rate_from_before_the_fault_are_no_relapse():
    calls = failing(probe([(9.95, 10.95)], duration_s=30), lambda due: round(due * 10) % 25 == 3)
    summary, _ = summarise(calls, [("crash", 9.95, 10.95)], duration_s=30, recovery_s=2)
    assert summary.verdict == "pass"


@pytest.mark.parametrize("one_in", [2, 7, 19])
@pytest.mark.parametrize(("require", "verdict"), [({}, "inconclusive"), ({"recovery_s": 3}, "fail")])
def test_a_partial_recovery_does_not_pass(one_in, require, verdict):
    calls = failing(probe([CRASHED], every_s=0.05), lambda due: 3 < due < 9.9 and round(due * 20) % one_in == 0)
    assert summarise(calls, [CRASH], **require)[0].verdict == verdict


def test_a_partial_recovery_that_ends_is_timed_to_its_end():
    calls = failing(probe([CRASHED], every_s=0.05), lambda due: 3 < due < 5.01 and round(due * 20) % 4 == 0)
    summary, found = summarise(calls, [CRASH], recovery_s=4)
    assert summary.verdict == "pass"
    assert found.recovery_s == pytest.approx(3.1, abs=1e-3)


def test_one_good_call_at_the_very_end_does_not_show_a_recovery():
    summary, _ = summarise(probe([(8.95, 9.85)]), [("crash", 8.95, 9.5)], recovery_s=2)
    assert summary.verdict == "inconclusive"
    assert kinds(summary.doubts) == ["recovery-not-seen"]


def test_a_fault_that_outlasts_the_load_of_an_erratic_operation_is_no_pass():
    summary, _ = summarise(probe([(0.95, 1.05)]), [("x", 9, 10.2)], recovery_s=5)
    assert summary.verdict == "inconclusive"


def test_no_call_after_the_last_undo_is_a_doubt():
    summary, _ = summarise([call for call in probe([]) if call[0] < 2.5], [CRASH])
    assert kinds(summary.doubts) == ["recovery-not-seen"]


@pytest.mark.parametrize(("down_until", "doubts"), [(4, []), (9, ["mostly-down"])])
def test_a_system_that_is_mostly_down_with_no_fault_does_not_pass(down_until, doubts):
    assert kinds(summarise(probe([(0.95, down_until)]))[0].doubts) == doubts


@pytest.mark.parametrize("limit_s", [0.1, 5])
def test_calls_that_time_out_break_a_latency_limit_even_above_the_timeout(limit_s):
    summary, found = summarise(probe([(1.95, 3.5)], timeout_s=1), p99_s=limit_s)
    assert summary.verdict == "fail"
    assert found.timed_out == 6
    assert "timed out" in summary.findings[0].message


def test_slow_errors_count_against_a_latency_limit_and_leave_the_summarys_latency_alone():
    calls = [(due, due + 0.8, "failed") if 2 < due < 2.5 else (due, t, outcome) for due, t, outcome in probe([])]
    summary, found = summarise(calls, p99_s=0.1)
    assert summary.verdict == "fail"
    assert found.latency_s.p99 == pytest.approx(0.01, rel=0.01)


def test_overlapping_faults_share_an_outage():
    summary, found = summarise(probe([(1.05, 4.05)]), [("crash", 1, 4), ("harmless", 1.02, 1.4)])
    assert [(outage.fault, outage.shared_with) for outage in found.outages] == [("crash", ["harmless"])]
    assert [fault.shared_with for fault in summary.scenarios[0].faults] == [["harmless"], ["crash"]]
    assert "shared-cause" in kinds(summary.notes)


def test_a_long_harmless_fault_is_not_timed_from_its_own_start():
    summary, _ = summarise(probe([(5.05, 6.05)]), [("cpu", 0.5, 9), ("crash", 5, 6)], recovery_s=2)
    assert summary.verdict == "pass"


@pytest.mark.parametrize(
    ("strict", "loose", "too_tight"),
    [
        ({"p99_s": 0.05}, {"p99_s": 0.6}, {"p99_s": 0.4}),
        ({"recovery_s": 0.1}, {"recovery_s": 2.1}, {"recovery_s": 1.9}),
        ({"downtime_s": 0.1}, {"downtime_s": 1.1}, {"downtime_s": 0.9}),
        ({"availability": 0.99}, {"availability": 0.4}, {"availability": 0.6}),
        ({"requests": 0.99}, {"requests": 0.4}, {"requests": 0.6}),
    ],
)
def test_a_faults_own_requirement_takes_the_place_of_the_operations(strict, loose, too_tight):
    calls = [(due, due + 0.5 if 2.05 < due < 2.45 else t, outcome) for due, t, outcome in probe([(2.95, 3.95)])]
    fault = [("x", 2, 3.95)]
    verdicts = [
        summarise(calls, fault, fault_requires=own, **strict)[0].verdict
        for own in (None, {"x": loose}, {"x": too_tight})
    ]
    assert verdicts == ["fail", "pass", "fail"]


def test_the_operations_requirement_still_holds_outside_the_fault():
    summary, _ = summarise(
        probe([CRASHED, (0.45, 0.95)]), [CRASH], fault_requires={"crash": {"downtime_s": 2}}, downtime_s=0.1
    )
    assert [finding.message for finding in summary.findings] == [
        "The downtime of 'a' was 500 ms, and must be at most 100 ms."
    ]


@pytest.mark.slow
@given(
    seed=hs.integers(0, 2**32),
    after_s=hs.floats(0, 4),
    lasts_s=hs.sampled_from([0, 1, 3, 100]),
    share=hs.sampled_from([0.25, 0.5, 1]),
    recovery_s=hs.none() | hs.floats(0.5, 12),
    downtime_s=hs.none() | hs.floats(0.5, 6),
)
def test_the_verdict_follows_the_calls(seed, after_s, lasts_s, share, recovery_s, downtime_s):
    """After a crash, a share of the calls fails for a time. The right verdict is worked out from the calls alone."""
    draw, begins = random.Random(seed).random, 2.95 + after_s
    calls = failing(
        probe([CRASHED], every_s=0.02, duration_s=16), lambda due: begins < due < begins + lasts_s and draw() < share
    )
    bad = [due for due, _, outcome in calls if outcome != "ok"]
    excesses = [
        measured - limit
        for measured, limit in ((bad[-1] + 0.02 - 1.95, recovery_s), (0.02 * len(bad), downtime_s))
        if limit is not None
    ]
    summary, _ = summarise(calls, [CRASH], duration_s=16, recovery_s=recovery_s, downtime_s=downtime_s)
    if lasts_s == 100 or any(excess > 0.01 for excess in excesses):
        assert summary.verdict != "pass"
    elif all(excess < -0.01 for excess in excesses):
        assert summary.verdict == "pass", summary.doubts


def test_a_note_says_that_a_late_undo_prolonged_the_downtime():
    def notes(end):
        summary, _ = summarise(probe([(2, end)], duration_s=30), [("freeze", 2, end)], duration_s=30, lasts_s=4)
        return [note.message for note in summary.notes if note.kind == "fault-overran"]

    assert notes(end=7) == []
    assert notes(end=23) == [
        "'freeze' should last 4 s, but its undo ended only after 21 s. The downtime includes that wait."
    ]
