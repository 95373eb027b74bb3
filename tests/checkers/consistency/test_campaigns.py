"""`consistency:` in a campaign, against a sound store and against flawed ones."""

import json
import sys

import pytest
from support.bench import ROOT, kinds, operation

import shaketable as st
from shaketable.config.campaign import read_campaign

STORE = """
    settings: {flaw: none, url: "URL/a"}
    independent: true
    services:
      store: {start: [PYTHON, -S, STORE, "PORT", "{{flaw}}"], ready: {http: "{{url}}/ready"}}
    duration: 2s
"""
ALL_MODELS = """
    operations:
      put: {http: "{{url}}/put/{{key}}/{{value}}"}
      get: {http: "{{url}}/get/{{key}}"}
      swap: {http: "{{url}}/cas/{{key}}/{{expected}}/{{value}}"}
      add: {http: "{{url}}/add/{{key}}/{{value}}"}
      all: {http: "{{url}}/all/{{key}}"}
      push: {http: "{{url}}/add/{{key}}/{{value}}"}
      take: {http: "{{url}}/take/{{key}}"}
      lock: {http: "{{url}}/lock/{{key}}/{{value}}"}
      unlock: {http: "{{url}}/unlock/{{key}}/{{value}}"}
      txn: {http: {url: "{{url}}/txn", json: "{{steps}}"}}
    workload: {txn: {rate: 30/s}, put: {rate: 50/s}, get: {rate: 20/s}, push: {rate: 20/s}, take: {rate: 10/s}}
    consistency:
      register: {write: put, read: get, cas: swap}
      set: {add: add, read: all}
      queue: {enqueue: push, dequeue: take, ordered: true, within: 200ms}
      mutex: {acquire: lock, release: unlock, hold: 5ms}
      list-append: {transaction: txn, level: strict-serializable}
"""
REPLICAS = """
    operations:
      put: {http: "URL/{{address}}/put/{{key}}/{{value}}"}
      get: {http: "URL/{{address}}/json/{{key}}"}
    consistency:
      register: {write: put, read: get, addresses: [a, b], field: found.value}
"""


def campaign(bench, text):
    head = STORE.replace("PYTHON", sys.executable).replace("PORT", str(bench.port))
    return head.replace("STORE", str(ROOT / "tests/support/data_server.py")) + text.lstrip("\n")


def doubts(summary):
    """A busy machine may send calls late, which says nothing about the checkers."""
    return [each["message"] for each in summary["doubts"] if each["kind"] != "saturated"]


def found_by_model(summary):
    return {each["model"]: bool(each["anomalies"]) for each in summary["consistency"]}


def test_a_sound_store_passes_every_model(bench):
    summary = bench.run(campaign(bench, ALL_MODELS).replace("2s", "4s"))
    assert summary["findings"] == []
    assert doubts(summary) == []
    assert list(found_by_model(summary)) == ["register", "set", "queue", "mutex", "list-append"]
    assert operation(summary, "put")["calls"] == 200
    # A 404, a failed compare-and-set and a lock that is held are proper answers, and no downtime.
    assert [operation(summary, name)["outages"] for name in ("get", "swap", "lock")] == [[], [], []]


@pytest.mark.slow
def test_a_lossy_store_fails_every_model_and_its_report_is_rebuilt_alike(bench, page):
    summary = bench.run(campaign(bench, ALL_MODELS), settings={"flaw": "lossy"}, seed=1)
    assert list(found_by_model(summary).values()) == [True] * 5
    (bench.out / "summary.json").unlink()
    bench.cli("report", bench.out)
    assert bench.summary() == summary
    page.goto((bench.out / "report.html").as_uri())
    assert page.trouble == []
    assert "set: lost" in page.locator("#timeline .row b").all_text_contents()
    assert page.locator("#consistency svg").count() >= 5


@pytest.mark.parametrize("key", ["{{key}}", "only"])
def test_later_writes_do_not_hide_that_all_data_was_lost(bench, key):
    text = f"""
    operations:
      put: {{http: "URL/a/put/{key}/{{{{value}}}}"}}
      get: {{http: "URL/a/get/{key}"}}
      wipe: {{http: "URL/a/wipe"}}
    workload: {{wipe: {{at: [680ms]}}, get: {{rate: 1/s}}}}
    consistency: {{register: {{write: put, read: get}}}}
    """
    summary = bench.run(campaign(bench, text), seed=1)
    # On a busy machine, the wipe of the one key may fall between a read and its write, where it loses nothing.
    assert summary["verdict"] == "fail" or (key == "only" and overlaps_a_write(bench, "wipe"))


def overlaps_a_write(bench, name):
    calls = bench.events("call")
    other = next(each for each in calls if each["operation"] == name)
    return any(each["operation"] == "put" and each["due"] < other["t"] and other["due"] < each["t"] for each in calls)


def test_an_empty_reply_means_no_if_a_success_says_yes_and_a_refused_write_goes_to_another_host(bench):
    text = """
    operations:
      put: {http: "URL/{{address}}/put/{{key}}/{{value}}"}
      get: {http: "URL/a/get/{{key}}"}
      lock: {http: "URL/a/try/{{key}}/{{value}}"}
      unlock: {http: "URL/a/unlock/{{key}}/{{value}}"}
    consistency:
      register: {write: put, read: get, addresses: [a, b]}
      mutex: {acquire: lock, release: unlock}
    """
    summary = bench.run(campaign(bench, text).replace("2s", "3s"), settings={"flaw": "primary"})
    assert summary["findings"] == []
    assert doubts(summary) == []
    assert operation(summary, "put")["outcomes"]["ok"] == 120
    assert [each["outcomes"]["fail"] > 0 for each in summary["consistency"]] == [True, True]
    assert {each.get("host") for each in bench.events("call-sent") if each["function"] == "read"} == {None}


def test_an_error_after_a_write_took_effect_is_no_finding(bench):
    summary = bench.run(campaign(bench, REPLICAS), settings={"flaw": "unsure"})
    assert summary["findings"] == []
    assert summary["consistency"][0]["outcomes"]["info"] == 8


@pytest.mark.slow
@pytest.mark.parametrize(("flaw", "jobs"), [("split", None), ("none", 2)])
def test_clients_are_spread_over_the_addresses_here_and_on_workers(bench, flaw, jobs):
    summary = bench.run(campaign(bench, REPLICAS), settings={"flaw": flaw}, jobs=jobs)
    sent = bench.events("call-sent")
    values = [each["input"] for each in sent if each["function"] == "write"]
    assert bool(summary["findings"]) == (flaw == "split")
    assert doubts(summary) == []
    assert {each["host"] for each in sent} == {"a", "b"}
    assert len(set(values)) == len(values) == 80
    assert {each["worker"] for each in sent if each.get("clock_error_s")} == ({1, 2} if jobs else set())


@pytest.mark.parametrize(
    ("field", "doubt"),
    [(", field: found.valeu", "no reply had the field 'found.valeu'"), ("", "is not a value that Shaketable writes")],
)
def test_replies_that_are_misread_give_a_doubt_and_no_finding(bench, monkeypatch, field, doubt):
    monkeypatch.setattr("shaketable.checkers.consistency.workload.base.PATIENCE_S", 0.1)
    summary = bench.run(campaign(bench, REPLICAS.replace(", field: found.value", field)).replace("2s", "300ms"))
    assert summary["verdict"] == "inconclusive"
    assert any(doubt in each for each in doubts(summary)), summary["doubts"]


@pytest.mark.slow
def test_operations_without_a_key_share_one_object_with_older_data_and_earlier_cycles(bench):
    text = """
    operations:
      put: {http: "{{url}}/put/r/{{value}}"}
      get: {http: "{{url}}/get/r"}
      add: {http: "{{url}}/add/s/{{value}}"}
      all: {http: "{{url}}/all/s"}
      push: {http: "{{url}}/add/q/{{value}}"}
      take: {http: "{{url}}/take/q"}
    checks: {older: {http: "{{url}}/add/s/5000"}, register: {http: "{{url}}/put/r/5000"}}
    cycles: 2
    consistency:
      register: {write: put, read: get}
      set: {add: add, read: all}
      queue: {enqueue: push, dequeue: take}
    """
    summary = bench.run(campaign(bench, text).replace("2s", "1.5s"))
    assert summary["findings"] == []
    assert doubts(summary) == []
    assert [each["cycle"] for each in summary["consistency"]] == [1, 1, 1, 2, 2, 2]


def test_python_operations_get_values_of_their_type_and_a_session_for_each_client(bench, monkeypatch):
    monkeypatch.setenv("PIN", "17")  # A secret that equals a value must not change a comparison.
    system = """
        import time, shaketable as st
        system, data = st.System("memory"), {}

        @system.session
        def connect(env):
            return env.address

        @system.operation(params={"key": st.Supplied(), "value": st.Text(), "address": st.Supplied()})
        def put(connected, key, value, address):
            assert isinstance(value, str) and address == connected
            time.sleep(0.002)
            data[key] = value

        @system.operation(params={"key": st.Supplied()})
        def get(connected, key):
            return data.get(key)
        """
    bench.files({"memory.py": system})
    summary = bench.run("""
        system: memory.py
        settings: {pin: "{{env.PIN}}"}
        consistency: {register: {write: put, read: get, addresses: [a, b]}}
        duration: 1s
        """)
    assert summary["findings"] == []
    assert doubts(summary) == []
    assert "register (linearizable): 12 clients spread over a, b" in bench.cli("check", "campaign.yaml").stdout
    with pytest.raises(st.InputError, match="only `consistency:` fills in"):
        bench.robustness(bench.folder / "memory.py")


@pytest.mark.slow
def test_a_history_that_stops_during_a_write_is_no_finding_and_no_pass(bench):
    bench.run(campaign(bench, REPLICAS).replace("2s", "1s"))
    history = bench.out / "history.jsonl"
    events = [json.loads(line) for line in history.read_text().splitlines()]
    writer = next(each["client"] for each in events if each.get("function") == "write")
    kept = [each for each in events[:-3] if not (each["event"] == "call-answered" and each["client"] == writer)]
    history.write_text("".join(f"{json.dumps(each)}\n" for each in kept))
    bench.cli("report", bench.out)
    assert bench.summary()["findings"] == []
    assert "not settled" in bench.summary()["consistency"][0]["doubts"][0]
    assert "torn-history" in kinds(bench.summary()["doubts"])


def test_a_run_without_the_key_records_nothing_for_it(bench):
    summary = bench.run("{operations: {echo: {run: [echo]}}, workload: {echo: {at: [0s]}}}")
    assert summary["consistency"] == []
    assert bench.events("call-sent") == []


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{}", "This checks nothing"),
        ("{registre: {write: put, read: get}}", "Did you mean 'register'"),
        ("{register: {write: putt, read: get}}", "Did you mean 'put'"),
        ("{register: {write: get, read: there}}", "'get' does not take the parameter 'value'"),
        ("{register: {write: put, read: put}}", "also the operation of register.write"),
        ("{register: {write: put, read: port}}", "has no reply"),
        ("{register: {write: put, read: get, addresses: [a, b]}}", "No operation says where its call goes"),
        ("{register: {write: put, read: there}}", "not clear which"),
        ("{register: {write: put, read: fixed}}", "'put' uses the key, and 'fixed' does not"),
        ("{register: {write: put, read: get, clients: 1}}", "at least two clients"),
        ("{list_append: {transaction: put, level: serialisable}}", "Did you mean 'serializable'"),
        ("{one_leader: {service: web}}", "needs a `leader` probe"),
    ],
)
def test_a_mistake_is_refused_with_its_line(bench, section, message):
    every = {
        "put": '{http: "URL/{{key}}/{{value}}"}',
        "get": '{http: "URL/{{key}}"}',
        "there": '{http: "http://{{address}}/{{key}}"}',
        "fixed": "{http: URL}",
        "port": "{tcp: 1}",
    }
    operations = ", ".join(f"{name}: {call}" for name, call in every.items() if name in section)
    text = f"services: {{web: OWNED}}\noperations: {{{operations}}}\nduration: 1s\nconsistency: {section}\n"
    with pytest.raises(st.InputError, match=f"line 4: .*{message}"):
        read_campaign(bench.write(text), {})
