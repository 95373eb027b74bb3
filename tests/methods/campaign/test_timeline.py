"""The timeline and the close-ups of a report, on made-up histories."""

import re

import pytest
from support.long_runs import write_report

from shaketable.checkers.consistency.events import LeaderProbed, LeaderWatchStarted
from shaketable.checkers.durability.events import Loss, ReadBack, WritesLost
from shaketable.checkers.durability.losses import lost_spans
from shaketable.checkers.logs.events import LineLogged
from shaketable.core.history.events import FailedOver, FaultHeld
from shaketable.methods.campaign.close_ups import MOST_CLOSE_UPS

CRASH = {"s": [("crash", 10, 5, ["write"])]}


def show(page, *arguments, **options):
    page.goto(write_report(*arguments, **options).as_uri())


def read_back(lost, first_s, last_s):
    totals = {"lost": lost, "duplicated": 0, "unexpected": 0}
    losses = [Loss(lost, "in-cycle", first_s, last_s, ["crash"], [])]
    return ReadBack(32, 250, 0, 0, totals, {kind: [] for kind in totals}, losses=losses)


def row(page, title):
    return page.locator("#timeline .row").filter(has=page.get_by_text(title, exact=True))


def symbol_times(found, kind):
    """In seconds of a cycle of 30 s."""
    places = found.locator(f"path.{kind}").evaluate_all("all => all.map(each => each.parentNode.getAttribute('x'))")
    return [float(place.rstrip("%")) * 0.3 for place in places]


def dot_times(found):
    return [float(x) * 0.03 for x in re.findall(r"M([\d.]+)", found.locator("path.latency").get_attribute("d"))]


def test_lost_writes_are_crosses_in_place_of_dots(page, tmp_path):
    show(
        page, tmp_path, CRASH, ["write", "read"], more=[WritesLost(32, "write", [(8, 9.9, 20)]), read_back(20, 8, 9.9)]
    )
    for found in (row(page, "write"), row(page, "write: lost writes")):
        crosses = symbol_times(found, "loss")
        assert (min(crosses), max(crosses)) == pytest.approx((8, 9.9), abs=0.25)
    assert not [time for time in dot_times(row(page, "write")) if 8 <= time <= 10]
    assert len([time for time in dot_times(row(page, "read")) if 8 <= time <= 10]) >= 19
    assert "(20)" in row(page, "write: lost writes").inner_text()
    assert "20 lost writes" in page.inner_text("#close-ups summary")
    assert "then lost" in page.inner_text(".legend")


def test_there_are_no_more_crosses_than_lost_writes(page, tmp_path):
    show(page, tmp_path, CRASH, more=[WritesLost(32, "write", [(4, 8, 3)]), FaultHeld(11.5, 0, True)])
    assert symbol_times(row(page, "write: lost writes"), "loss") == pytest.approx([4, 6, 8], abs=0.01)
    # Nor is the fault in place while it is still being injected.
    lefts = [row(page, "crash").locator(f"rect.{kind}").get_attribute("x") for kind in ("injecting", "fault")]
    assert [float(left) * 0.03 for left in lefts] == pytest.approx([10, 11.5], abs=0.01)


def test_the_losses_of_an_older_history_are_marked_too(page, tmp_path):
    show(page, tmp_path, CRASH, more=[read_back(2, 9, 9.1)])
    assert symbol_times(row(page, "Lost writes"), "loss") == pytest.approx([9])
    assert "recorded no log lines" in page.inner_text("#close-ups")


def test_the_spans_of_lost_writes_are_bounded_and_keep_the_widest_pauses():
    acknowledged = {str(number): number + 1000.0 * (number > 1500) for number in range(2000)}
    spans = lost_spans({value for value in acknowledged if int(value) % 2}, acknowledged)
    assert spans == [(1, 1499, 750), (2501, 2999, 250)]


def test_the_legend_lists_only_what_is_drawn(page, tmp_path):
    show(page, tmp_path, {"s": [("harmless", 10, 5, [])]})
    assert [text.split(":")[0].strip() for text in page.locator(".legend li").all_inner_texts()] == [
        "fault in place",
        "good calls",
    ]


def test_each_change_of_leader_is_marked_once_with_its_name(page, tmp_path):
    def leader(time_s):
        return "n1" if time_s < 12 else "n2" if time_s < 25 else "n3"

    probes = [LeaderProbed(t / 2, host, t / 2, host == leader(t / 2)) for t in range(60) for host in ("n1", "n2", "n3")]
    show(page, tmp_path, CRASH, more=[LeaderWatchStarted(0, "db", [], 0.5, 0), *probes, FailedOver(12.2, 0, "n2")])
    assert symbol_times(row(page, "n2 becomes the leader"), "leader") == pytest.approx([12], abs=0.1)
    assert symbol_times(row(page, "n3 becomes the leader"), "leader") == pytest.approx([25], abs=0.1)
    assert row(page, "n1 becomes the leader").count() == 0


def test_a_close_up_has_only_its_own_errors_and_lines(page, tmp_path):
    faults = {"s": [("crash", 10, 2, ["write"]), ("freeze", 13, 4, ["write"])]}
    show(page, tmp_path, faults, more=[LineLogged(10.5, "db", "<b>last</b> words"), LineLogged(16, "db", "thawed")])
    for number, calls, fault, line in ((1, 20, "crash", "<b>last</b> words"), (2, 40, "freeze", "thawed")):
        (errors,) = page.locator(f"#close-up-{number} .errors li").all_text_contents()
        assert f"{calls} calls of write" in errors
        assert f"{fault} stopped request" in errors
        assert page.locator(f"#close-up-{number} .log code").all_text_contents() == [line]
    assert not page.is_visible("#close-up-1")
    page.goto(f"{page.url}#close-up-1")
    page.wait_for_selector("#close-up-1")


def test_a_promotion_is_shown_first_among_many_errors(page, tmp_path):
    noise = [LineLogged(10 + number / 100, "db", f"ERROR in table t{number}") for number in range(200)]
    show(page, tmp_path, CRASH, more=[*noise, LineLogged(14, "db", "promoted self to leader")])
    shown = page.locator("#close-up-1 > .log code").all_text_contents()
    assert (len(shown), shown[-1]) == (25, "promoted self to leader")
    assert page.locator("#close-up-1 .longer code").count() == 150
    assert "51 more lines" in page.inner_text("#close-up-1")


def test_a_long_run_keeps_the_worst_and_the_first_of_each_fault_and_fits_a_phone(page, tmp_path):
    operations = [f"operation {number}" for number in range(10)]
    faults = [("crash", 20 + 28 * number, 4 + number / 4, operations) for number in range(40)]
    faults += [("freeze", at, length_s, operations) for at, length_s in ((1140, 1), (1160, 2), (1180, 1))]
    page.set_viewport_size({"width": 400, "height": 800})
    show(page, tmp_path, {"s": faults}, operations, duration_s=1200, every_s=1)
    titles = [" ".join(text.split()) for text in page.locator("#close-ups summary").all_text_contents()]
    assert len(titles) == MOST_CLOSE_UPS
    assert titles[0].startswith("crash at 20 s")
    assert [title.split(": ")[1] for title in titles if title.startswith("freeze")] == [
        "down for 1 s",
        "down for 2 s",
    ]
    assert "19 injections of 43 have no close-up" in page.inner_text("#close-ups")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert (tmp_path / "report.html").stat().st_size < 2**20


def test_scenarios_that_share_a_workload_are_compared_under_a_plain_title(page, tmp_path):
    show(page, tmp_path, {"baseline": [], "worker crash": CRASH["s"]}, ["write", "read"])
    assert page.inner_text("#comparison h3") == "Scenarios with the workload of 'baseline'"
    assert page.locator("#comparison .amount").all_inner_texts() == ["none", "5 s"]
    assert "Never down: read." in page.inner_text("#comparison")
