"""Libcloud's EC2 driver, against moto."""

import os
import signal
import threading

import pytest
from libcloud.compute.drivers.ec2 import EC2NodeDriver
from moto.moto_server.werkzeug_app import create_backend_app
from support.bench import SHAKETABLE, wait_until
from werkzeug.serving import make_server

import shaketable as st

CAMPAIGN = """
system: libcloud
settings:
  driver: ec2
  key: testing
  secret: "{{env.MOTO_SECRET}}"
  options: {region: us-east-1, host: 127.0.0.1, port: PORT, secure: false, signature_version: "4"}
  size: t2.micro
  image: IMAGE
  location: us-east-1a
"""


@pytest.fixture(scope="module")
def moto():
    app = create_backend_app("ec2")

    @app.after_request
    def as_ec2_writes_it(response):  # Libcloud goes by the XML namespace, whose last slash moto leaves out.
        response.set_data(response.get_data().replace(b'/doc/2016-11-15"', b'/doc/2016-11-15/"'))
        return response

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server.server_port
    server.shutdown()


@pytest.fixture
def ec2(bench, moto, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MOTO_SECRET", "not-for-the-history")
    driver = EC2NodeDriver(
        "testing", "x", region="us-east-1", host="127.0.0.1", port=moto, secure=False, signature_version="4"
    )
    image = driver.list_images()[0]
    driver.campaign = CAMPAIGN.replace("PORT", str(moto)).replace("IMAGE", image.id)
    driver.create_node("st-0123456789-1-1", driver.list_sizes()[0], image)  # Someone else's.
    return driver


def inventory(driver):
    nodes = [each.id for each in driver.list_nodes() if each.state != "terminated"]
    return sorted([*nodes, *(x.id for x in driver.list_volumes()), *(x.name for x in driver.list_key_pairs())])


def test_every_operation_carries_load_and_leaves_nothing(bench, ec2):
    before = inventory(ec2)
    names = list(st.robustness(bench.write(ec2.campaign), mode="input", budget=12, out=bench.new_out())["operations"])
    assert len(names) == 12
    workload = "".join(f"  {name}: {{count: 2}}\n" for name in names)
    summary = bench.run(f"{ec2.campaign}duration: 2s\nsessions: 2\nworkload:\n{workload}")
    assert {name: x["outcomes"]["ok"] for name, x in summary["scenarios"][0]["operations"].items()} == dict.fromkeys(
        names, 2
    )
    assert inventory(ec2) == before
    assert "not-for-the-history" not in (bench.out / "history.jsonl").read_text()


def test_a_walk_agrees_with_the_model(bench, ec2):
    summary = bench.walk(bench.write(ec2.campaign), steps=30)
    assert (summary["verdict"], summary["steps"]) == ("pass", 30)


def test_a_killed_run_is_swept_by_its_watchdog(bench, ec2):
    before = inventory(ec2)
    campaign = bench.write(f"{ec2.campaign}duration: 60s\nworkload: {{boot_server: {{rate: 2/s}}}}")
    run = bench.spawn([*SHAKETABLE, "run", campaign, "--out", bench.new_out()])
    wait_until(lambda: len(inventory(ec2)) > len(before), 60, 0.2)
    assert not any("not-for-the-history" in x.read_text() for x in bench.ledger.rglob("*") if x.is_file())
    run.send_signal(signal.SIGKILL)
    wait_until(lambda: not list(bench.ledger.iterdir()), 60, 0.2)
    assert inventory(ec2) == before


@pytest.mark.parametrize(
    ("wrong", "right", "said"),
    [
        ("ec3", "ec2", "Did you mean 'ec2'"),
        ("hunter2", '"{{env.MOTO_SECRET}}"', "A secret comes from the environment"),
        ("t2.mikro", "t2.micro", "Did you mean 't2.micro'"),
        ("", "key: testing", "'key' is missing"),
    ],
)
def test_bad_settings_are_refused(bench, ec2, wrong, right, said):
    with pytest.raises(st.InputError, match=said):
        bench.walk(bench.write(ec2.campaign.replace(right, wrong)))
