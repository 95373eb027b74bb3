"""New against kept connections, and statuses before against under a fault, on made-up calls."""

import random

import pytest

from shaketable.checkers.outages.connections import ConnectionComparison
from shaketable.checkers.outages.history_index import FaultSpan
from shaketable.checkers.outages.outages import OutageFinder
from shaketable.checkers.outages.statuses import StatusWatch
from shaketable.core.history.events import Call
from shaketable.protocols.http.mix import ConnectionMix


def measure(rate, is_down, seconds=10, status=None):
    """The outages, the note and the number of new connections, where `is_down` decides each call of a mixed load."""
    mix, opened = ConnectionMix("mixed", random.Random(1)), 0
    finder, comparison = OutageFinder(0, 0.001), ConnectionComparison(0, 0.05)
    for number in range(rate * seconds):
        due = number / rate
        kind = "new" if mix.wants_new(due) else "kept"
        call = Call(due + 0.001, "home", number, due, "ok", 0, status=200, connection=kind)
        if is_down(call):
            call.outcome, call.status = "failed", status
        if kind == "new":
            opened += 1
            mix.opened(due)
            mix.new_call_ended(ok=call.outcome == "ok")
        finder.add(call)
        comparison.add(call)
    return comparison.join_outages(finder.gaps), comparison.note(), opened


@pytest.mark.parametrize("rate", [10, 100, 5000])
@pytest.mark.parametrize("kind", ["new", "kept"])
def test_a_time_in_which_one_kind_fails_is_one_outage(rate, kind):
    (gap,), note, opened = measure(rate, lambda call: call.connection == kind and 2 <= call.due < 5)
    assert gap.end - gap.start == pytest.approx(3, abs=0.4 if rate == 10 else 0.17)
    assert gap.last_good_before < 2 < 5 <= gap.first_good_reply
    assert f"on {kind} connections failed" in note
    assert 30 <= opened <= 250


def test_the_outage_stays_open_if_no_new_connection_works_again():
    (gap,), _, _ = measure(100, lambda call: call.connection == "new" and call.due >= 2)
    assert gap.end is None


def test_a_watcher_sees_the_outage_while_it_lasts():
    comparison, starts = ConnectionComparison(0, 0.05), []
    for number in range(12):
        kind, due = "kept" if number % 2 else "new", number / 10
        outcome = "failed" if kind == "new" and 2 <= number < 10 else "ok"
        comparison.add(Call(due, "home", number, due, outcome, 0, connection=kind))
        gap = comparison.outage_under_way()
        starts.append(gap and gap.start)
    assert starts == [None] * 6 + [0.2] * 4 + [None] * 2


@pytest.mark.parametrize("rate", [10, 100, 1000])
@pytest.mark.parametrize("every", [2, 3, 10])
def test_a_server_that_fails_every_nth_call_is_down_for_that_share_of_the_time(rate, every):
    gaps, _, _ = measure(rate, lambda call: call.number % every == 0, seconds=30, status=502)
    assert sum((gap.end or 30) - gap.start for gap in gaps) / 30 == pytest.approx(1 / every, abs=0.04)


def test_an_outage_of_both_kinds_is_no_difference():
    (gap,), note, _ = measure(100, lambda call: 2 <= call.due < 5, status=503)
    assert gap.start == 2
    assert gap.end == pytest.approx(5)
    assert note is None


def test_new_connections_that_fail_now_and_then_are_noted():
    gaps, note, _ = measure(100, lambda call: call.connection == "new" and call.number % 5 == 0, status=502)
    assert max((gap.end or 10) - gap.start for gap in gaps) < 0.02
    assert "only the call on the new connection failed" in note


def watch(status_at, *, varies):
    """The number of calls marked as failed and the levels of the remarks, with a fault from 2 s to 4 s of 8."""
    statuses = StatusWatch()
    statuses.begin_cycle([FaultSpan("crash", 2, 2, 0, held=2, ended=4)])
    calls = [
        Call(n / 20, "home", n, n / 20, "ok", 0, status=status_at(n / 20), connection="kept") for n in range(8 * 20)
    ]
    for call in calls:
        call.arguments = {"n": call.number} if varies else None
        statuses.check([call])
    return sum(call.outcome == "failed" for call in calls), [level for level, _ in statuses.diagnostics("home")]


@pytest.mark.parametrize(
    ("status_at", "varies", "expected"),
    [
        (lambda t: 302 if 2 <= t < 4 else 200, False, (40, [])),
        (lambda t: 302 if t >= 2 else 200, False, (120, [])),
        (lambda t: 302 if 2 <= t < 4 else 200, True, (0, ["doubt"])),
        (lambda t: 302 if t >= 2 else 200, True, (0, ["doubt"])),
        (lambda t: 302 if 2 <= t < 4 or t % 1 == 0 else 200, False, (0, ["doubt"])),
        (lambda t: 200 if 2 <= t < 4 else 302, False, (0, ["doubt"])),
        (lambda t: 200 if 2 <= t < 4 else 201, False, (0, ["doubt"])),
        (lambda t: 204 if t == 3 else 200, False, (0, ["doubt"])),
        (lambda t: 302 if t == 3 else 200, True, (0, ["note"])),
        (lambda t: 200 if t >= 3 else 201, True, (0, ["note"])),
        (lambda t: 302 if t % 0.5 == 0 else 200, False, (0, [])),
        (lambda t: 302, False, (0, [])),
    ],
)
def test_a_change_of_status_is_judged_by_what_the_operation_usually_gets(status_at, varies, expected):
    assert watch(status_at, varies=varies) == expected
