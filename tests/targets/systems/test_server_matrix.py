"""A matrix over the settings of a ready system's servers."""

import re
from importlib.resources import files

import pytest
from support.bench import ROOT
from support.systems import pretend_lab

import shaketable as st
from shaketable.config.campaign import campaign_of, read_document
from shaketable.config.combinations import checked_combinations
from shaketable.core.templates import variable_name
from shaketable.maths.small_samples import FEWEST
from shaketable.targets import READY_SYSTEMS
from shaketable.targets.systems.target import ready_system

OWN_CLUSTER = "system: redis\nhosts: {n1: {ssh: redis1.example.org}}\n"


def combinations(bench, text, **overrides):
    return checked_combinations(read_document(bench.write(text)), overrides)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("matrix: {appendonly: [on, off]}", "line 3: 'appendonly' is a setting of the servers"),
        ("matrix: {aof: [on, off]}\nsettings: {appendonly: '{{aof}}'}", "line 4: 'appendonly' is a setting of the"),
        ("matrix: {appendonly: [on, yes]}", "appendonly=yes means the same as appendonly=on"),
        ("matrix: {aof: [on, yes]}\nsettings: {appendonly: '{{aof}}'}", "aof=yes means the same as aof=on"),
        ("matrix: {apendonly: [on, off]}", "line 3: `redis` has no setting 'apendonly'. Did you mean 'appendonly'?"),
        ("matrix: {password: [one, two]}", "'password' is a secret"),
    ],
)
def test_a_matrix_that_would_compare_a_cluster_with_itself_is_refused(bench, keys, words):
    with pytest.raises(st.InputError, match=re.escape(words)):
        combinations(bench, OWN_CLUSTER + keys)


def test_on_ones_own_cluster_the_clients_may_vary_and_so_may_what_is_deployed(bench):
    assert len(combinations(bench, OWN_CLUSTER + "matrix: {user: [a, b]}")) == 2
    servers = OWN_CLUSTER + "matrix: {appendonly: [on, off]}\n"
    assert len(combinations(bench, servers, appendonly="on")) == 1
    assert len(combinations(bench, servers + "deploy: [{run: [./configure, '{{appendonly}}']}]")) == 2


@pytest.mark.parametrize("name", READY_SYSTEMS)
def test_every_setting_of_the_servers_reaches_the_labs_nodes(name):
    folders = [files("shaketable.targets.systems") / each for each in {name, name.replace("galera", "mariadb")}]
    scripts = "".join(path.read_text() for each in folders for path in each.iterdir() if path.name.endswith(".sh"))
    # `sentinel` chooses the lab's hosts and services, so no script reads it.
    settings = set(ready_system(name).server_settings) - {"sentinel"}
    assert {each for each in settings if not re.search(rf"\b{variable_name(each)}\b", scripts)} == set()


@pytest.mark.slow
def test_a_lab_gives_each_combination_a_cluster_with_its_settings(bench, system_lab):
    system_lab("redis")
    campaign = """
        system: redis
        hosts: lab
        matrix: {appendonly: [no, yes]}
        faults: [{type: crash, service: redis, at: [1s], lasts: 300ms}]
        duration: 2s
        recover_within: 20s
    """
    with pytest.raises(st.InputError, match="sentinel=on needs other hosts or services than this lab has"):
        bench.run(campaign.replace("appendonly: [no, yes]", "sentinel: [off, on]"))
    summary = bench.run(campaign)
    assert {each["name"]: each["lost_data"] for each in summary["configurations"]} == {
        "appendonly=yes": False,
        "appendonly=no": True,
    }


def test_the_patroni_example_is_short_and_has_enough_trials_to_name_a_winner(bench, monkeypatch):
    path = ROOT / "examples/patroni/campaign.yaml"
    pretend_lab(bench.folder, monkeypatch, "postgresql")
    document = read_document(path)
    campaigns = [campaign_of(document, each.settings, is_preview=True) for each in checked_combinations(document, {})]
    assert [campaign.settings["synchronous"] for campaign in campaigns] == [False, True]
    assert [scenario.cycles >= FEWEST for scenario in campaigns[0].scenarios] == [True, True]
    assert len(path.read_text().splitlines()) <= 20
