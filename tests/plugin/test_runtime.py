"""A runtime from a plug-in: it finds the bench's server by a command, and starts it again by another."""

import json
import shutil

import jsonschema
import pytest
from ruamel.yaml import YAML
from support.bench import operation, state_of, wait_until
from support.plugins import add_plugin

PLUGIN = '''
from shaketable.plugin import Options, Runtime, Text

class ListedOptions(Options):
    listed: Text
    """The file that lists its pids."""
    launch: list[Text] = []

class Listed(Runtime):
    options = ListedOptions

    def pids(self, options):
        return ["cat", options.listed]

    def start(self, options):
        return options.launch or None

def register(registry):
    registry.add("runtime", "listed", Listed)
'''
CAMPAIGN = """
services:
  web:
    listed: server.pid
    launch: SERVER
    ready: {http: URL/ready}
operations: {home: {http: URL}}
workload: {home: {rate: 20/s}}
require: {availability: 1%}
duration: 4s
faults: [{type: crash, service: web, at: [0.4s], lasts: 0.5s}]
"""


@pytest.fixture(autouse=True)
def plugin(bench, monkeypatch):
    bench.files({"code/listed.py": PLUGIN})
    add_plugin(bench, monkeypatch, "listed", "listed:register", bench.folder / "code")


@pytest.mark.slow
def test_a_crash_hits_its_process_and_the_service_is_started_again(bench):
    server = bench.serve()
    done = bench.cli_run(CAMPAIGN)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [each["pid"] for each in bench.events("fault-held")[0]["processes"]] == [server.pid]
    assert operation(bench.summary())["outcomes"]["failed"] > 0
    assert state_of(server.pid) == "gone"
    assert state_of(bench.server_pid) == "running"


@pytest.mark.slow
def test_the_lease_starts_the_service_after_the_run_and_the_plugin_are_gone(bench):
    server = bench.serve()
    run = bench.launch(CAMPAIGN.replace("4s\n", "90s\n").replace("0.5s", "60s"))
    wait_until(lambda: bench.events("fault-held"), 60)
    shutil.rmtree(bench.folder / "code")
    run.kill()
    wait_until(lambda: bench.server_pid not in (None, server.pid), 60)
    assert state_of(bench.server_pid) == "running"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("listing", "words"),
    [("", "it has no process"), ("PID -1", "not a pid"), ("PID 0", "not a pid"), ("*", "not a pid")],
)
def test_a_list_with_no_pid_or_with_other_words_finds_no_service(bench, listing, words):
    server = bench.serve()
    bench.files({"listing": listing.replace("PID", str(server.pid))})
    # No fault is given, so that a wrong list could not lead to a signal.
    done = bench.cli_run(CAMPAIGN.replace("server.pid", "listing").partition("faults:")[0])
    assert done.returncode != 0
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("launch:", "lanch:", "line 4: Unknown key 'lanch'. Did you mean 'launch'?"),
        ("listed:", "listd:", "line 3: Unknown key 'listd'. Did you mean 'listed'?"),
        ("listed:", "pidfile:", "line 4: 'launch' goes only with 'listed'."),
        ("launch: SERVER", "unit: web", "line 3: 'unit' and 'listed' do not go together."),
        ("launch: SERVER", "launch: []", "line 10: Nothing could restart 'web'"),
        ("launch: SERVER", "launch: [no-such-program]", "line 3: Starting this service again needs"),
    ],
)
def test_a_mistake_gets_its_file_and_line(bench, old, new, words):
    done = bench.cli("check", bench.write(CAMPAIGN.replace(old, new)))
    assert done.returncode == 2
    assert f"campaign.yaml, {words}" in done.stderr


@pytest.mark.slow
def test_the_schema_has_its_keys(bench):
    schema = json.loads(bench.cli("schema").stdout)
    jsonschema.validate(YAML(typ="safe").load(bench.write(CAMPAIGN)), schema)
    assert schema["$defs"]["ServiceSection"]["properties"]["listed"]["description"] == "The file that lists its pids."


@pytest.mark.parametrize(
    ("field", "attribute", "given"),
    [
        ("log: list[Text] = []", "log[0]", "log: [zebra]"),
        ("logs: list[Text] = Field([], alias='log')", "logs[0]", "log: [zebra]"),
        ("version: Text = 'zebra'", "version", "version_from: {run: 'true'}"),
        ("version_from: Text", "version_from", "version_from: zebra\n    version: '7'"),
    ],
)
def test_a_runtime_keeps_an_option_that_is_also_a_newer_key_of_services(bench, field, attribute, given):
    code = PLUGIN.replace("launch: list[Text] = []", f"launch: list[Text] = []\n    {field}")
    code = code.replace("options.listed]", f"options.{attribute}]")
    bench.files({"code/listed.py": "from pydantic import Field" + code})
    done = bench.cli("check", bench.write(CAMPAIGN.replace("listed: server.pid", f"listed: server.pid\n    {given}")))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "cat zebra" in done.stdout
