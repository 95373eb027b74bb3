"""summary.md keeps users' text as text, and fits in a comment."""

import random
import re
import shutil

import pytest
from markdown_it import MarkdownIt
from support.bench import ROOT

from shaketable.core.history.events import RunStarted
from shaketable.core.history.secrets import Redactor
from shaketable.core.history.shown_settings import shown_settings
from shaketable.core.printable import without_page
from shaketable.launch.reports import rebuild_reports
from shaketable.reporting.diagnostics import Diagnostics
from shaketable.reporting.markdown import escape, render_summary, table
from shaketable.reporting.summary import Summary

PIECES = [
    *("a", " ", "\n", "|", "\\", "`", "`code`", "*", "_", "~~", "&amp;", "- ", "1. ", "# ", "> ", "---", "![", "[x]"),
    *("(y)", "<img src=x>", "<!--", "@someone", "@org/team", "#12", "https://example.test/a", "www.example.test"),
]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_any_text_stays_text_in_a_cell_and_in_a_list():
    choices = random.Random(1)
    for _ in range(500):
        text = "".join(choices.choices(PIECES, k=choices.randint(1, 7))) + "."
        for source, inlines in ((table([["head"], [text]]), 2), (f"- {escape(text)}", 1)):
            found = [token for token in PARSER.parse(source) if token.type == "inline"]
            assert len(found) == inlines, source
            parts = found[-1].children
            assert {part.type for part in parts} <= {"text", "code_inline"}, source
            assert re.sub(r"[\s`]", "", "".join(part.content for part in parts)) == re.sub(r"[\s`]", "", text), source
            plain = " ".join(part.content for part in parts if part.type == "text")
            assert not re.search(r"@\w|#\d|://|www\.", plain), source


def test_a_huge_summary_fits_in_a_comment_with_its_worst_finding_first():
    diagnostics = Diagnostics()
    for number in range(300):
        for level in ("finding", "doubt", "note"):
            diagnostics.add(level, "requirement", f"{number} {'*字' * 2000}")
    diagnostics.add("finding", "lost", "The worst.")
    settings = {f"name{number}": "|" * 300 for number in range(300)}
    header = RunStarted(0, 1, "run", "*" * 10**5, 0, "tag", "", "", [], settings=settings)
    text = render_summary(Summary(**diagnostics.head(header, 1, complete=True)), "Many.")
    assert len(text.encode()) < 2**16
    assert re.search(r"### Findings\n\n- \*\*Finding 1: .* The worst\.\n", text)


@pytest.mark.parametrize("method", ["campaign", "robustness", "search", "walk"])
def test_each_method_writes_one_even_from_an_old_history(method, tmp_path):
    shutil.copy(ROOT / "tests/stored/format-1" / method / "history.jsonl", tmp_path)
    ((report, _),) = rebuild_reports([tmp_path])
    text = (tmp_path / "summary.md").read_text()
    assert text.startswith(f"## {report.summary.verdict.upper()}: ")
    assert text.count("- **Finding ") == len(report.summary.causes)
    assert ("| Downtime of one failure |" in text) == (method == "campaign")


def test_settings_that_look_secret_are_masked_at_any_depth():
    secret = "Xk29fjq0ab"
    settings = {"authorization": f"Digest {secret}1", "apiKey": 81726354, "login": {"db-pass": f"{secret}2"}}
    settings |= {"header": f"Bearer {secret}3", "url": f"https://me:{secret}4@db/?token={secret}5", "passes": 3}
    shown = shown_settings(settings, Redactor(()))
    assert (secret in str(shown), shown["apiKey"], shown["passes"]) == (False, "***", "3")


def test_many_doubts_of_one_kind_are_one_line():
    diagnostics = Diagnostics()
    for number in range(11):
        diagnostics.add("doubt", "saturated", f"Late {number}.")
    diagnostics.add("doubt", "fault-missed", "Missed.")
    header = RunStarted(0, 1, "run", "name", 0, "tag", "", "", [])
    text = render_summary(Summary(**diagnostics.head(header, 1, complete=True)), "")
    assert "- Late 0. (The report has 10 more of this kind.)\n- Missed.\n" in text


def test_an_error_page_is_reduced_to_its_title():
    page = "HTTP 502: <html> <head><title>502 Bad Gateway</title></head> <body> <center><h1>502 Bad..."
    assert without_page(page) == 'HTTP 502: the page "502 Bad Gateway"'
    assert without_page("expected <a> or <b>") == "expected <a> or <b>"
