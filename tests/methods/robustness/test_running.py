"""Running cases, their verdicts, and their explanations."""

import itertools
import json
import signal
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest
from support.bench import ROOT, SHAKETABLE, classes, kinds, need_program, wait_until

import shaketable as st
from shaketable.core.failures import STUCK, Failed


def need(condition):
    if not condition:
        raise st.Refused


@dataclass
class Shop:
    """Its sessions log in, order and pay. `bugs` plants defects."""

    bugs: tuple = ()
    orders: dict = field(default_factory=dict)
    ids: object = field(default_factory=lambda: itertools.count(1))
    browsing: int = 0
    open_sessions: int = 0
    lock: object = field(default_factory=threading.Lock)

    def system(self):
        system = st.System("shop")

        @system.session
        def client(env):
            with self.lock:
                self.open_sessions += 1
            me = {"user": env.user, "in": False, "order": None, "busy": threading.Lock()}
            yield me
            with self.lock:
                self.open_sessions -= 1
                self.orders = {key: each for key, each in self.orders.items() if each[0] != env.user}

        system.phase("login")(lambda me, *, succeed: me.update({"in": succeed}))
        system.phase("ordering")(lambda me, *, succeed: succeed and order(me, 1))
        system.phase("paying")(lambda me, *, succeed: pay(me, me["order"]))

        @system.operation(
            params={"count": st.Integer(1, 9)}, phase="ordering", timeout="500ms" if "hang" in self.bugs else "10s"
        )
        def order(me, count=1):
            assert me["busy"].acquire(blocking=False), "a session got two calls at once"
            try:
                need(me["in"])
                if "crash" in self.bugs and type(count) is int and count > 9:
                    raise OverflowError(count)
                time.sleep(0.7 * ("hang" in self.bugs and count == 2**31))
                need(
                    type(count) is int and (0 if "zero" in self.bugs else 1) <= count <= 8 + ("strict" not in self.bugs)
                )
                assert "busy" not in self.bugs or self.browsing < 4
                with self.lock:
                    me["order"] = f"order-{next(self.ids)}"
                    self.orders[me["order"]] = [me["user"], 0]
            finally:
                me["busy"].release()

        @system.operation(params={"order_id": st.Resource(lambda me: me["order"] or "none")}, phase="paying")
        def pay(me, order_id):
            if "stateful" in self.bugs and me["in"] and me["order"] is None:
                raise KeyError("order")
            found = self.orders.get(order_id)
            need(found and (found[0] == me["user"] or "anyone" in self.bugs))
            unpaid = not found[1]
            time.sleep(0.03 * ("race" in self.bugs))
            with self.lock:
                need(unpaid if "race" in self.bugs else not found[1])
                found[1] += 1

        @system.operation(role="user", load="high")
        def browse(me):
            with self.lock:
                self.browsing += 1
            time.sleep(0.05 if "busy" in self.bugs else 0.01)  # On a loaded machine, short calls seldom overlap.
            with self.lock:
                self.browsing -= 1

        @system.check
        def paid_once(me):
            assert all(each[1] <= 1 for each in list(self.orders.values()))

        return system


def run(bench, *bugs, **options):
    shop = Shop(bugs)
    summary = bench.robustness(shop.system(), **{"strength": 1, "only": ["order", "pay"], "settle": "0s", **options})
    assert shop.open_sessions == 0
    assert shop.orders == {}
    return summary


def test_a_correct_system_passes_even_where_it_refuses_a_boundary_value(bench):
    summary = run(bench, "strict", strength=2, only=None, seed=2)
    assert summary["verdict"] == "pass"
    assert summary["controls"] == 0
    assert summary["cases"] == summary["total"]["frames"]
    low, high = summary["calibration"]
    assert low["sessions"] == 2
    assert high["sessions"] == 6
    assert high["in_flight"] > 2 * low["in_flight"]
    assert summary["overlap"]["overlapped"] > 0.7 * summary["overlap"]["cases"] > 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "found", "factors"),
    [
        ("zero", ("order", "invalid-accepted", "input"), {"inputs": {"count": "lowest-1"}}),
        ("crash", ("order", "internal-error", "input"), {"inputs": {"count": "highest+1"}}),
        ("hang", ("order", "hung", "input"), {"inputs": {"count": "2^31"}}),
        ("anyone", ("pay", "invalid-accepted", "input"), {"inputs": {"order_id": "someone else's"}}),
        ("stateful", ("pay", "internal-error", "state"), {"state": "paying-INVALID", "failing": "ordering"}),
        ("race", ("pay", "corrupted", "concurrency"), {"race": True, "sessions": 2}),
        ("busy", ("order", "internal-error", "concurrency"), {"user": "high", "sessions": 6}),
    ],
)
def test_each_defect_is_one_finding_in_its_class_with_the_fewest_factors(bench, bug, found, factors):
    summary = run(bench, bug)
    assert classes(summary)[0] == found
    assert {
        key: value for key, value in summary["findings"][0]["factors"].items() if key not in ("operation", "seed")
    } == factors
    assert len(summary["findings"]) == 1
    again = st.replay(bench.out, file=Shop((bug,)).system(), out="again", times=4)
    assert again["verdict"] == "fail"
    assert again["replays"][0]["reproduced"] >= 2
    assert st.replay(bench.out, file=Shop().system(), out="mended")["verdict"] == "pass"


@pytest.mark.slow
def test_each_mode_finds_its_own_classes_and_the_tables_add_up(bench):
    bugs = ("crash", "race", "stateful")
    found = {mode: run(bench, *bugs, mode=mode) for mode in ("input", "concurrency", "state")}
    assert [sorted({each[2] for each in classes(summary)}) for summary in found.values()] == [
        ["input"],
        ["concurrency", "input"],
        ["concurrency", "input", "state"],
    ]
    total = found["state"]["total"]
    tests = [ratio["tests"] for ratio in total["modes"].values()]
    assert tests[0] < tests[1] < tests[2] == found["state"]["cases"]
    failures = sum(event["result"] == "failed" for event in bench.events("case") if event["number"])
    assert sum(total["failures"].values()) == total["modes"]["state"]["failures"] == failures
    assert found["input"]["total"]["modes"]["state"] is None


def test_a_failure_that_needs_two_values_is_reduced_to_those(bench):
    system = st.System("pair")

    @system.operation(params={name: st.Values([1], invalid=[0]) for name in "abcd"})
    def call(a, b, c, d):
        assert a or c
        need(a and b and c and d)

    (finding,) = bench.robustness(system, mode="input")["findings"]
    assert finding["arguments"] == {"a": 0, "b": 1, "c": 0, "d": 1}


def test_absent_only_where_there_is_a_default_and_valid_only_holds(bench):
    system, calls = st.System("defaults"), []

    @system.operation(params={"fixed": st.Integer(1, 5).valid_only(), "optional": st.Values([1], boundary=[2])})
    def call(fixed, optional="default"):
        calls.append((fixed, optional))

    assert bench.robustness(system, mode="input")["verdict"] == "pass"
    assert {each[1] for each in calls} == {1, 2, "default"}
    assert all(1 <= each[0] <= 5 for each in calls)


def test_a_valid_call_refused_and_one_that_is_never_done(bench):
    system = st.System("stuck")
    system.operation(name="fine")(lambda: None)
    system.operation(name="refuses")(lambda: need(False))
    system.operation(name="sticks")(lambda: None).until(within="20ms", every="5ms")(lambda session, reply: False)
    assert classes(bench.robustness(system)) == [("refuses", "valid-refused", "input"), ("sticks", "stuck", "input")]


def test_a_good_call_comes_before_the_replay_of_a_stuck_one(bench):
    system, calls = st.System("stuck"), []

    @system.operation(params={"n": st.Choice(1).valid_only().also(boundary=[2])})
    def make(n):
        calls.append(n)
        if n == 2:
            raise Failed("it stayed as it was", STUCK)

    assert classes(bench.robustness(system, mode="input")) == [("make", "stuck", "input")]
    calls.clear()
    again = st.replay(bench.out, file=system, out=bench.new_out())
    assert again["replays"][0]["reproduced"] == 3
    assert calls == [1, 2, 2, 2]


def test_an_operation_that_refuses_everything_is_no_pass(bench):
    system = st.System("closed")
    system.operation(name="call", params={"n": st.Integer(1, 2)})(lambda n: need(False))
    summary = bench.robustness(system)
    assert summary["verdict"] == "inconclusive"
    assert kinds(summary["doubts"]) == ["never-succeeded"]


def test_late_damage_is_waited_for_and_lasting_damage_blames_one_case(bench):
    system, broken = st.System("late"), []

    @system.operation(params={"n": st.Values([1], boundary=[2, 3, 4])})
    def call(n):
        if n == 2:
            threading.Timer(0.03, broken.append, [1]).start()

    system.check(lambda session: not broken)
    summary = bench.robustness(system, mode="input", settle="300ms")
    assert [(each["kind"], each["arguments"]) for each in summary["findings"]] == [("corrupted", {"n": 2})]
    assert kinds(summary["notes"]) == ["left-over"]


def test_a_phase_that_raises_or_a_system_that_never_answers_is_inconclusive(bench):
    system = st.System("phases")
    system.phase("first")(lambda session, *, succeed: 1 / succeed)
    system.phase("second")(lambda session, *, succeed: None)
    system.operation(name="call")(lambda: None)
    summary = bench.robustness(system)
    assert summary["verdict"] == "inconclusive"
    assert "could not end badly" in summary["doubts"][0]["message"]
    summary = bench.robustness(bench.write("operations: {home: {http: {url: URL}}}"))
    assert summary["verdict"] == "inconclusive"
    assert kinds(summary["doubts"]) == ["never-succeeded"]


@pytest.mark.parametrize("bug", [False, True])
def test_a_model_gives_the_states_when_there_are_no_phases(bench, bug):
    system = st.System("stack", state=list)
    system.session(list)
    push = system.operation(name="push")(lambda real: need(len(real) < 3) or real.append(object()) or real[-1])
    push.model(lambda state, *, result: st.require(len(state) < 3) or state.append(result))

    @system.operation(params={"count": st.Integer(1, 2)})
    def pop(real, count):
        assert not (bug and len(real) == 3)
        need(type(count) is int and 1 <= count <= min(2, len(real)))
        del real[-count:]

    @pop.model
    def _(state, count):
        st.require(count <= len(state))
        del state[-count:]

    system.check(lambda real, state: real == [each.value for each in state])
    summary = bench.robustness(system, settle="0s")
    assert summary["states"] == 4 * 18
    assert summary["doubts"] == []
    found = [(each["depends_on"], each["factors"]["state"]) for each in summary["findings"]]
    assert found == ([("state", "[#1, #2, #3]")] if bug else [])


def test_a_command_gets_invalid_values_only_if_it_allows_them_and_only_as_data(bench):
    text = """
        operations:
          log:
            run: 'printf "%s\\n" "$ST_TEXT" | head -c 20 >>seen; case $ST_TEXT in ?|??|???) ;; *) exit 1 ;; esac'
            params: {text: {text: [1, 3], invalid: ["$(touch pwned)"]}}
            outcomes: {refused: [1]}
    """
    summary = bench.robustness(bench.write(text), mode="input")
    assert summary["verdict"] == "pass"
    assert summary["cases"] == 3
    assert kinds(summary["notes"]) == ["plan"]
    assert all(line.isalnum() for line in (bench.folder / "seen").read_text().splitlines())
    summary = bench.robustness(bench.write(text + "        allow_invalid: true"), mode="input")
    assert (summary["verdict"], summary["total"]["infeasible"]) == ("pass", 2)  # NUL, and a lone surrogate.
    assert b"$(touch pwned)" in (bench.folder / "seen").read_bytes()
    assert not (bench.folder / "pwned").exists()
    risky = "operations: {a: {run: [sh, -c, 'echo {{n}}'], params: {n: {integer: [1, 2]}}, allow_invalid: true}}"
    with pytest.raises(st.InputError, match="would read {{n}} as code"):
        bench.robustness(bench.write(risky))


def test_http_keeps_types_in_json_leaves_out_what_is_absent_and_gives_a_curl_line(bench, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "sesame-sesame")
    campaign = bench.write("""
        services: {web: {pidfile: server.pid}}
        operations:
          put:
            http:
              url: "URL/x/{{path}}?q={{query}}&r=1"
              json: {n: "{{n}}", s: "it's"}
              headers: {Key: "{{env.API_TOKEN}}"}
            params: {path: {text: [1, 2]}, query: {boolean: true}, n: {integer: [1, 2]}}
    """)
    bench.serve()
    summary = bench.robustness(campaign, mode="input", strength=1)
    requests = bench.log("requests")
    assert {"/x/", "/x/12345"}.isdisjoint(each["path"].partition("?")[0] for each in requests)
    assert any(each["path"].endswith("?r=1") for each in requests)
    assert {"abc", 2**63, None, "absent"} <= {json.loads(each["body"]).get("n", "absent") for each in requests}
    (finding,) = (each for each in summary["findings"] if "n" in each["values"])
    assert "sesame" not in json.dumps(summary)
    assert len(finding["values"]["n"]) > 5
    need_program("curl")
    subprocess.run(finding["curl"], shell=True, check=True, capture_output=True)
    assert json.loads(bench.log("requests")[-1]["body"]) == {"n": finding["arguments"]["n"], "s": "it's"}


@pytest.mark.slow
def test_a_service_that_dies_is_found_restarted_and_replayed(bench):
    campaign = bench.write("""
        services: {web: OWNED}
        operations:
          poke:
            run: '[ "$ST_N" != 0 ] || { kill -9 "$(cat server.pid)"; sleep 0.2; }; [ "$ST_N" = 1 ]'
            params: {n: {choice: [1], valid_only: true, invalid: [0, 2]}}
            outcomes: {refused: [1]}
            allow_invalid: true
    """)
    done = bench.cli_out("robustness", campaign, "--mode", "input", "--json")
    summary = json.loads(done.stdout)
    assert done.returncode == 1
    assert classes(summary) == [("poke", "down", "input")]
    assert summary["complete"] is True
    again = bench.cli_out(*summary["findings"][0]["replay"].split()[1:])
    assert again.returncode == 1
    assert "reproduced 3 of 3" in again.stdout
    assert bench.strays() == []


def test_a_system_that_stays_down_ends_the_run(bench, monkeypatch):
    monkeypatch.setattr("shaketable.methods.robustness.liveness._COMEBACK_EVERY_S", 0)
    system, down = st.System("fragile"), []

    @system.operation(params={"n": st.Values([1], boundary=[2, 3])})
    def call(n):
        down.extend([1] * (n == 2))
        if down:
            raise ConnectionRefusedError

    summary = bench.robustness(system, mode="input")
    assert classes(summary) == [("call", "down", "input")]
    assert kinds(summary["doubts"]) == ["unhealthy"]
    assert summary["cases"] == 2


SLOW = """
import pathlib, time, shaketable as st
system = st.System("slow")
@system.session
def session(env):
    pathlib.Path(env.user).touch()
    yield
    pathlib.Path(env.user).unlink()
system.operation(name="wait", role="user")(lambda: time.sleep(0.3))
"""


@pytest.mark.slow
def test_a_signal_closes_every_session_and_is_no_pass(bench):
    process = bench.spawn([*SHAKETABLE, "robustness", bench.write(SLOW, "slow.py"), "--out", bench.new_out()])
    wait_until(lambda: len(list(bench.folder.glob("st-*"))) > 4)
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 143
    assert bench.summary()["verdict"] == "inconclusive"
    assert list(bench.folder.glob("st-*")) == []


@pytest.mark.slow
def test_the_report_has_both_tables_and_markup_stays_text(bench, page):
    markup, system = "<script>alert(1)</script>", st.System("markup")
    system.operation(name=markup, params={"text": st.Values(["a"], invalid=[markup])})(lambda text: None)
    summary = bench.robustness(system)
    page.goto((bench.out / "report.html").as_uri())
    assert page.locator("#ratios tbody tr").first.inner_text().split("\t") == [
        markup,
        "50% of 2",
        "33.33% of 3",
        "33.33% of 3",
    ]
    assert page.locator("#classes tbody tr").first.inner_text().split("\t")[-3:] == ["1", "0", "0"]
    assert page.trouble == []
    assert page.locator("script").count() == 0
    assert markup in page.locator(".finding code").last.inner_text()
    assert json.loads(bench.cli("report", bench.out, "--json").stdout) == summary


@pytest.mark.slow
def test_etcd_takes_a_negative_limit_and_a_negative_lease(bench):
    need_program("etcd")
    summary = bench.robustness(ROOT / "examples" / "etcd" / "campaign.yaml")
    assert {("range", "invalid-accepted", "input"), ("grant_lease", "invalid-accepted", "input")} == set(
        classes(summary)
    )
    assert Counter(event["outcome"] for event in bench.events("case"))["refused"] > 20
    assert summary["doubts"] == []
    assert summary["overlap"]["overlapped"] > 40
    assert bench.strays() == []
