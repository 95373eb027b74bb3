"""`run --listen`, scraped while a real run goes on and read with Prometheus's own parser."""

import json
import socket
from contextlib import suppress
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.bench import SHAKETABLE, free_port, operation, wait_until

MATRIX = """
    name: 'a "quoted" name'
    settings: {mode: a}
    matrix: {mode: [a, b]}
    operations: {home: {run: [test, "!", -e, flag, -a, -n, "{{mode}}"]}}
    workload: {home: {rate: 10/s}}
    faults: [{type: command, name: flag, inject: touch flag, undo: rm -f flag, at: [1s], lasts: 1500ms}]
    duration: 4s
    """


def scrape(port):
    """The samples, by their name and the values of the labels that vary."""
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as reply:
        samples = (each for family in text_string_to_metric_families(reply.read().decode()) for each in family.samples)
        return {
            (
                x.name.removeprefix("shaketable_"),
                x.labels["configuration"],
                x.labels.get("outcome", x.labels.get("le")),
            ): x.value
            for x in samples
        }
    return {}


@pytest.mark.slow
def test_calls_outages_and_faults_are_served_across_a_matrix(bench):
    bench.write(MATRIX)
    port, seen = free_port(), {}
    run = bench.spawn([*SHAKETABLE, "run", "campaign.yaml", "--out", "out", "--listen", str(port)])

    def shows(mode, value):
        seen.update(scrape(port))
        return all(seen.get((name, mode, None)) == value for name in ("faults_in_place", "operation_down"))

    wait_until(lambda: shows("mode=a", 1), 60, 0.05)
    with socket.create_connection(("127.0.0.1", port)):  # A client that says nothing holds up nobody.
        wait_until(lambda: shows("mode=a", 0), 60, 0.05)
        wait_until(lambda: shows("mode=b", 1), 60, 0.05)
        assert run.wait(60) == 0
    summary = json.loads((bench.folder / "out" / "mode-a" / "summary.json").read_text())
    outcomes = summary["scenarios"][0]["operations"]["home"]["outcomes"]
    assert {key: seen["calls_total", "mode=a", key] for key in ("ok", "failed")} == {
        key: outcomes[key] for key in ("ok", "failed")
    }
    assert seen["call_latency_seconds_bucket", "mode=a", "+Inf"] == outcomes["ok"]


@pytest.mark.slow
def test_a_port_in_use_is_refused_before_anything_is_touched(bench):
    bench.write(MATRIX)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = bench.cli("run", "campaign.yaml", "--out", "out", "--listen", str(taken.getsockname()[1]))
    assert (done.returncode, "Cannot listen" in done.stderr, (bench.folder / "out").exists()) == (2, True, False)


def test_the_function_listens_only_while_it_runs(bench):
    port = free_port()
    campaign = f"""
        operations: {{metrics: {{http: "http://127.0.0.1:{port}/metrics"}}}}
        workload: {{metrics: {{count: 2}}}}
        duration: 300ms
        """
    assert operation(bench.run(campaign, listen=port), "metrics")["outcomes"]["ok"] == 2
    socket.create_server(("127.0.0.1", port)).close()
