"""Every kind of page, in Chromium: on a narrow screen, on paper and in dark mode."""

import shutil

import pytest
from support.bench import ROOT

import shaketable as st
from shaketable.core.history.events import RunEnded, RunStarted, Source
from shaketable.core.history.folder import HistoryWriter
from shaketable.launch.reports import rebuild_reports
from shaketable.openapi.events import ApiEnded, ApiFailed, ApiRequested, ApiStarted
from shaketable.reporting.graph import Graph, render_dot

pytestmark = pytest.mark.slow

STORED = ("campaign", "containers", "search", "walk-with-faults", "robustness", "stress", "availability")
STALE_READ = """
{:process 0, :type :invoke, :f :write, :value 1} {:process 0, :type :ok, :f :write, :value 1}
{:process 0, :type :invoke, :f :write, :value 2} {:process 0, :type :ok, :f :write, :value 2}
{:process 1, :type :invoke, :f :read, :value nil} {:process 1, :type :ok, :f :read, :value 1}
"""
A4_WIDTH = 718  # In pixels, within margins of 1 cm.
BROKEN_LINKS = """[...document.querySelectorAll('a[href^="#"]')].map(link => link.hash)
    .filter(hash => !document.getElementById(decodeURIComponent(hash.slice(1))))"""
# Only the close-ups that the reader has opened are printed.
HIDDEN_PARTS = """[...document.querySelectorAll('details:not(#close-ups *) > *')]
    .filter(part => !part.checkVisibility()).length"""
DARK_TEXTS = """[...document.querySelectorAll('svg text')]
    .filter(text => Math.max(...getComputedStyle(text).fill.match(/\\d+/g)) < 128).map(text => text.textContent)"""


def write_a_spec_run(folder):
    name = "read" + "Everything" * 12
    folder.mkdir()
    writer = HistoryWriter(folder)
    for event in (
        RunStarted(0, 1, "robustness", "shop", 1, "tag", "2030-01-01T00:00:00", "1", []),
        ApiStarted(0, Source([]), "robustness", "http://shop", {name: f"GET /{name}"}, {}),
        ApiRequested(1, name, "test", 200, 0.01, None),
        *(ApiFailed(1, str(n), "internal-error", name, "input", f"limit is {n}", detail="HTTP 500") for n in range(14)),
        ApiFailed(1, "lenient", "invalid-accepted", name, "input", "limit is -1", detail="HTTP 200"),
        ApiEnded(2, "done"),
        RunEnded(2),
    ):
        writer.append(event)
    writer.close()


def test_every_kind_of_page_fits_a_phone_and_a_sheet_and_reads_in_the_dark(tmp_path, page):
    for name in STORED:
        (tmp_path / name).mkdir()
        shutil.copy(ROOT / "tests/stored/format-1" / name / "history.jsonl", tmp_path / name)
    write_a_spec_run(tmp_path / "spec")
    rebuild_reports([tmp_path / name for name in (*STORED, "spec")])
    (tmp_path / "calls.edn").write_text(STALE_READ)
    st.verify(tmp_path / "calls.edn", model="register", out=tmp_path / "verify")
    for name in (*STORED, "spec", "verify"):
        page.goto((tmp_path / name / "report.html").as_uri())
        assert page.evaluate(BROKEN_LINKS) == [], name
        page.emulate_media(media="screen", color_scheme="dark")
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, name
        assert page.evaluate(DARK_TEXTS) == [], name
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth") <= A4_WIDTH, name
        assert page.evaluate(HIDDEN_PARTS) == 0, name
    assert page.trouble == []


def test_a_state_has_one_loop_whose_label_tells_the_marks_apart():
    graph = Graph({"s0": ("idle", "covered")})
    graph.arrows |= {("s0", "s0", "missed"): ["stop"], ("s0", "s0", "covered"): ["list"]}
    (loop,) = (line for line in render_dot(graph).splitlines() if "->" in line)
    assert 'label="list\\nstop (not covered)", class="covered"' in loop
