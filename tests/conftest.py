import gc
import os
import signal
import tempfile

import pytest
from hypothesis import settings
from support.bench import Bench, need, need_program
from support.engines import shared_lab

from shaketable.targets.lab.lab import why_no_lab

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")
ENVIRONMENT = dict(os.environ)  # Chromium's socket path does not fit in a bench's TMPDIR.
SLOW_MARKERS = ("slow", "timed", "openstack", "containers")
# A shell starts its background jobs with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the slow and the timed tests, and those of a lab")


@pytest.hookimpl(tryfirst=True)  # Before -m reads the markers.
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"docker_lab", "kubernetes_lab"} & set(item.fixturenames):
            item.add_marker("containers")
        if "kubernetes_lab" in item.fixturenames:
            item.add_marker("kubernetes")
    if not config.getoption("quick"):
        return
    skip = pytest.mark.skip(reason="it is slow. To run it too: SHAKETABLE_TEST_EVERYTHING=1 make test")
    for item in items:
        if "lab" in item.fixturenames or any(map(item.get_closest_marker, SLOW_MARKERS)):
            item.add_marker(skip)


def pytest_collection_finish():
    # A full collection of pytest's own objects would stall the load of a run in this process, and cause a doubt.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)  # As on the command line.


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    made = Bench(tmp_path)
    yield made
    made.close()


@pytest.fixture
def lab(bench, request):
    need(why_no_lab() is None, f"a lab: {why_no_lab()}")
    need_program("nft")
    return request.getfixturevalue("shaketable_lab")


@pytest.fixture(scope="session")
def docker_lab():
    with shared_lab("docker") as made:
        yield made


@pytest.fixture(scope="session")
def kubernetes_lab():
    with shared_lab("kubernetes") as made:
        yield made


@pytest.fixture
def page():
    """A Chromium page with no network. `page.trouble` lists its errors, dialogs and requests."""
    from playwright.sync_api import sync_playwright

    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    chromium = need_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags, env=ENVIRONMENT)
        # Without the page's own policy, so that the tests see what the escaping does alone.
        opened = browser.new_context(offline=True, bypass_csp=True, viewport={"width": 1200, "height": 900}).new_page()
        opened.trouble = trouble = []
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        opened.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        yield opened
        browser.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Add the verdict, the doubts and the findings of a failed test's runs to its report."""
    report = yield
    if report.failed and (bench := getattr(item, "funcargs", {}).get("bench")):
        report.sections.append(("The bench's runs", bench.describe_runs()))
    return report
