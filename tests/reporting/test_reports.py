"""What people read: the page in Chromium, JUnit XML, and the terminal."""

import json
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from support.bench import SHAKETABLE, need_program, operation, wait_until

from shaketable.core.units import show_duration

pytestmark = pytest.mark.slow

FREEZE = """
    name: shop
    services: {web: OWNED}
    operations: {home: {http: URL, timeout: 500ms}, bystander: {run: [echo]}}
    workload: {home: {rate: 50/s}, bystander: {rate: 10/s}}
    faults: [{type: freeze, service: web, at: [0.5s], lasts: 1s}]
    duration: 4s
    require: {availability: 99%}
"""
MARKUP = "</title></svg></td><script>alert(1)</script><img src=x onerror=alert(2)>[/red] $\\x$ ]]> &amp; \x1b[31m\x07"


def test_the_page_opens_offline_with_the_verdict_first(bench, page):
    home = operation(bench.run(FREEZE))
    page.goto((bench.out / "report.html").as_uri())
    tops = [page.locator(part).bounding_box()["y"] for part in ("#verdict", "#timeline", "#downtime")]
    assert tops == sorted(tops)
    assert page.trouble == []
    assert page.inner_text("#verdict h2").startswith("FAIL")
    assert "The availability of 'home' was" in page.inner_text("#findings")
    assert {"freeze web", "home", "bystander"} <= set(page.locator("#timeline .row b").all_text_contents())
    assert page.locator("#timeline .chart").bounding_box()["height"] > 200
    cells = page.locator("#downtime tbody tr > *").all_inner_texts()
    assert [cell.split("\n")[0] for cell in cells] == ["freeze web", show_duration(home["downtime_s"]), "none"]
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_junit_marks_what_failed(bench):
    bench.run(FREEZE)
    root = ElementTree.parse(bench.out / "junit.xml").getroot()
    failed = [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None]
    assert failed == ["verdict", "home"]
    assert root.get("tests") == "3"
    assert root.get("failures") == "2"
    bench.run("{operations: {home: {run: 'exit 1'}}, workload: {home: {at: [0s]}}}")
    assert ElementTree.parse(bench.out / "junit.xml").getroot().get("errors") == "1"


def test_markup_in_names_and_replies_stays_text(bench, page):
    bench.serve()
    (bench.folder / "reply").write_text("reply " + MARKUP)
    fault = {"type": "command", "inject": ["cp", "reply", "broken"], "undo": ["rm", "-f", "broken"], "at": "0.4s"}
    campaign = {
        "name": "name " + MARKUP,
        "services": {MARKUP: {"start": ["sleep", "60"]}},
        "operations": {MARKUP: {"http": "URL"}},
        "workload": {MARKUP: {"rate": "30/s"}},
        "faults": [{**fault, "name": "fault " + MARKUP, "lasts": "0.3s"}],
        "scenarios": {"one " + MARKUP: {}, "two": {}},
        "duration": "2s",
        "require": {"availability": "100%"},
    }
    done = bench.cli_run(json.dumps(campaign))
    visible = MARKUP.partition(" \x1b")[0]
    assert done.returncode == 1
    assert visible in done.stdout
    assert visible in done.stderr
    assert not set("\x1b\x07") & set(done.stdout + done.stderr + bench.cli("check", "campaign.yaml").stdout)
    page.goto((bench.out / "report.html").as_uri())
    assert page.trouble == []
    assert page.locator("script, img").count() == 0
    for prefix in ("name", "fault", "one", "reply"):
        assert f"{prefix} {visible}" in page.inner_text("main")
    assert any(text.startswith(visible[:70]) for text in page.locator(".chart b").all_text_contents())
    assert any(
        case.get("name").startswith(visible) for case in ElementTree.parse(bench.out / "junit.xml").iter("testcase")
    )
    assert MARKUP in bench.summary()["scenarios"][0]["operations"]


def test_piped_output_is_plain_lines_and_json_stands_alone(bench):
    done = bench.cli_run(FREEZE, "--json", "--seed", "7")
    assert json.loads(done.stdout) == bench.summary()
    assert done.stderr.splitlines()[0] == "Running shop with seed 7"
    assert "freeze web: in place" in done.stderr
    assert not set("\x1b\r") & set(done.stderr)


def test_closed_pipes_change_neither_the_run_nor_its_status(bench):
    command = [*SHAKETABLE, "run", bench.write(FREEZE), "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        run.stderr.close()
    assert run.returncode == 1
    assert (bench.folder / "out" / "report.html").exists()


def test_the_live_view_in_a_real_terminal(bench):
    tmux = [need_program("tmux"), "-f", "/dev/null", "-S", "tmux.socket"]
    campaign = bench.write(FREEZE.replace("1s}", "50s}").replace("duration: 4s", "duration: 60s"))
    script = shlex.join([*SHAKETABLE, "run", str(campaign)]) + '; echo "status $?"; sleep 60'
    subprocess.run(
        [*tmux, "new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", f"trap : INT; {script}"], check=True
    )

    def screen_with(text):
        screen = subprocess.run([*tmux, "capture-pane", "-p"], capture_output=True, text=True).stdout
        return text in screen and "bystander" in screen and screen

    wait_until(lambda: "DOWN" in (screen_with("s of 60 s freeze web") or ""), within_s=40, every_s=0.1)
    subprocess.run([*tmux, "send-keys", "C-c"], check=True)
    assert "Report: shaketable-runs/shop-" in wait_until(lambda: screen_with("status 130"), every_s=0.1)


def test_report_rebuilds_the_same_files(bench):
    bench.run(FREEZE)
    files = {path: path.read_bytes() for path in bench.out.glob("*.*") if path.name != "debug.log"}
    for path in files:
        if path.name != "history.jsonl":
            path.unlink()
    assert bench.cli("report", bench.out).returncode == 0
    assert {path: path.read_bytes() for path in files} == files


def test_report_of_a_damaged_a_newer_and_a_missing_history(bench):
    bench.run("{operations: {home: {run: [echo]}}, workload: {home: {count: 5}}, duration: 0.2s}")
    history = bench.out / "history.jsonl"
    lines = history.read_text().splitlines(keepends=True)
    history.write_text("".join([*lines[:3], "junk\n", *lines[4:]]))
    assert "damaged at line 4" in bench.cli("report", bench.out).stdout
    assert bench.summary()["verdict"] == "inconclusive"
    history.write_text("".join(lines).replace('"format":1', '"format":99'))
    for folder, words in ((bench.out, "Upgrade Shaketable"), ("absent", "Cannot read it")):
        done = bench.cli("report", folder)
        assert done.returncode == 2
        assert words in done.stderr
