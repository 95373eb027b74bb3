"""`include`, which merges other files into a campaign."""

import json

import pytest
from ruamel.yaml import YAML

import shaketable as st
from shaketable.config.campaign import read_campaign, read_document
from shaketable.launch.workers import Spread
from shaketable.methods.campaign.api import campaign_task
from shaketable.methods.search.campaigns import saved_campaign
from shaketable.methods.search.schedules.space import ScheduledFault
from shaketable.methods.search.template import template_of

CLUSTER = """
    settings: {pace: 5, who: cluster}
    services:
      db: {start: [./db.sh], pidfile: db.pid}
      web: {start: [./web.sh]}
    operations:
      home: {run: [./home.sh, "{{who}}"]}
    workload:
      home: {rate: "{{pace}}/s"}
    deploy: [{script: set-up.sh}]
    faults: [{type: crash, service: db, at: [1s], lasts: 1s}]
    duration: 9s
"""


def read(bench, campaign, **others):
    bench.files({"c.yaml": campaign, "parts/cluster.yaml": CLUSTER, "parts/set-up.sh": "true", **others})
    return read_campaign(bench.folder / "c.yaml", {})


def test_this_files_keys_win_and_the_included_parts_come_first(bench):
    campaign = read(
        bench,
        """
        include: [parts/cluster.yaml]
        Settings: {who: "me at {{pace}}"}
        services:
          cache: {start: [./cache.sh]}
          db: {ready: {run: [./ready.sh]}}
        faults: [{type: freeze, service: web, at: [1s], lasts: 1s}]
        duration: 3s
        """,
    )
    (scenario,) = campaign.scenarios
    assert list(campaign.services) == ["db", "web", "cache"]
    assert campaign.settings == {"pace": 5, "who": "me at 5"}
    assert ([fault.name for fault in scenario.faults], scenario.duration_s) == (["freeze web"], 3)
    db, parts = campaign.services["db"], bench.folder / "parts"
    assert db.directory == db.control.start.directory == parts
    assert db.ready.call_spec.action.directory == campaign.services["cache"].directory == bench.folder
    assert campaign.system.operations["home"].call_spec.action.directory == parts


def test_a_later_file_wins_and_an_included_file_may_include(bench):
    others = {"a.yaml": "cycles: 2\nseed: 1", "parts/b.yaml": "include: cluster.yaml\ncycles: 3\nduration: 4s"}
    campaign = read(bench, "include: [a.yaml, parts/b.yaml]", **others)
    assert (campaign.seed, campaign.scenarios[0].cycles, campaign.scenarios[0].duration_s) == (1, 3, 4)


@pytest.mark.parametrize(
    ("campaign", "other", "place", "words"),
    [
        ("include: [o.yaml]", "\n\nname: x\nduraton: 1s", "o.yaml, line 2", "Did you mean 'duration'?"),
        ("include: [o.yaml]", "faults:\n- {type: crash, service: x, at: [1s], lasts: 1s}", "o.yaml, line 2", "'x'"),
        ("include: [o.yaml]\nrequire: {p99: 1s}", "require:\n  downtime: soon", "o.yaml, line 2", "soon"),
        ("include: [o.yaml]\nrequire: {p99: soon}", "require:\n  downtime: 1s", "c.yaml, line 2", "soon"),
        ("include: [o.yaml]", "name: [", "o.yaml, line 1", "not valid YAML"),
        ("include: [o.yaml]", "", "o.yaml, line 1", "It is empty."),
        ("include: [o.yaml]", "name: x\ninclude: [c.yaml]", "o.yaml, line 2", "c.yaml includes o.yaml includes c.yaml"),
        ("include:\n- o.yaml\n- gone.yaml", "name: x", "c.yaml, line 3", "There is no file"),
        ("include: [parts]", "", "c.yaml, line 1", "There is no file"),
        ("include: {file: o.yaml}", "", "c.yaml, line 1", "wrong shape"),
        (f"include: [{'o.yaml, ' * 33}]", "name: x", "c.yaml, line 1", "limit of 32"),
    ],
    ids=range(11),
)
def test_an_error_names_the_file_and_the_line_at_fault(bench, campaign, other, place, words):
    with pytest.raises(st.InputError) as raised:
        read(bench, campaign, **{"o.yaml": other})
    assert f"{place}: " in str(raised.value) and words in str(raised.value)


def test_the_included_files_share_one_limit_of_size(bench, monkeypatch):
    monkeypatch.setattr("shaketable.config.includes.LARGEST_TOTAL_BYTES", 10)
    with pytest.raises(st.InputError, match=r"c\.yaml, line 3: The included files are larger than the limit"):
        read(bench, "include:\n- a.yaml\n- b.yaml", **{"a.yaml": "seed: 1", "b.yaml": "seed: 2"})


def test_a_chain_that_is_too_deep_is_refused(bench):
    chain = {f"{number}.yaml": f"include: [{number + 1}.yaml]" for number in range(1, 10)}
    with pytest.raises(st.InputError, match=r"8\.yaml, line 1: Includes are nested deeper than the limit of 8"):
        read(bench, "include: [1.yaml]", **chain)


def test_a_searchs_finding_needs_no_include_and_keeps_each_folder(bench):
    faults = "faults: [{name: hide, type: command, inject: [mv, a, b], undo: [mv, b, a], lasts: 1s}]\nsearch: {}"
    campaign = read(bench, "include: [parts/cluster.yaml, more/f.yaml]", **{"more/f.yaml": faults})
    template = template_of(read_document(bench.folder / "c.yaml"), campaign, {})
    text = saved_campaign(template, (ScheduledFault(fault="hide", role=None, at_s=0.0, lasts_s=1.0),), 1, "A finding.")
    bench.files({"elsewhere/finding-1.yaml": text})
    again = read_campaign(bench.folder / "elsewhere/finding-1.yaml", {})
    assert "include" not in YAML().load(text)
    assert again.services["db"].directory == bench.folder / "parts"
    assert again.scenarios[0].faults[0].kind.undo.directory == bench.folder / "more"


def test_workers_must_have_the_same_included_files(bench):
    bench.files({"c.yaml": "include: o.yaml\nindependent: true\nduration: 1s\nworkload: {home: {rate: 1/s}}"})
    bench.files({"o.yaml": "operations: {home: {run: ['true']}}"})
    task = campaign_task(bench.folder / "c.yaml", {}, spread=Spread(jobs=2))
    assert str(bench.folder / "o.yaml") in task.worker_pool._spec.digests


def test_check_shows_one_scenario_of_an_included_file(bench):
    read(bench, "include: [parts/cluster.yaml, o.yaml]", **{"o.yaml": "scenarios: {calm: {faults: []}, rough: {}}"})
    shown = json.loads(bench.cli("check", "c.yaml", "--scenario", "rough", "--json").stdout)
    assert [(each["name"], len(each["faults"])) for each in shown["scenarios"]] == [("rough", 1)]
