"""Lanes of HTTP calls, which run without a task each, and the history that they write in batches."""

import asyncio
import json
import time

import pytest
from support.bench import operation

from shaketable.core.history.events import Call, DiagnosticRecorded
from shaketable.core.history.folder import History, HistoryWriter
from shaketable.core.history.secrets import Redactor
from shaketable.engine.recorder import Recorder
from shaketable.engine.workload.generator import LoadGenerator
from shaketable.engine.workload.pacing import pace
from shaketable.methods.campaign.health import HealthGate


def call(number, detail=None):
    return Call(number, "a", number, number, "ok", 0, detail=detail)


@pytest.mark.slow
def test_each_call_is_sent_once_and_never_early_and_those_left_over_are_accounted_for(bench, monkeypatch):
    monkeypatch.setattr("shaketable.engine.workload.workload._LAST_CALLS_S", 1.0)
    bench.serve()
    summary = bench.run("""
        operations:
          home: {http: "URL/?say={{n}}", params: {n: {integer: [1, 999999]}}, expect: "{{n}}"}
          hung: {http: "URL/hung?sleep=60", timeout: 60s}
          unfit: {http: {url: URL/, headers: {X: "{{text}}"}}, params: {text: {choice: ["a\\nb"]}}}
        workload:
          home: {count: 100, arrivals: poisson}
          hung: {count: 5, max_in_flight: 2}
          unfit: {count: 3}
        duration: 0.4s
    """)
    calls = {name: [each for each in bench.events("call") if each["operation"] == name] for name in ("home", "hung")}
    asked = [each["path"] for each in bench.log("requests") if "say" in each["path"]]
    assert sorted(asked) == sorted(f"/?say={each['arguments']['n']}" for each in calls["home"])
    assert all(each["due"] <= each["sent"] <= each["t"] for each in calls["home"])
    assert sorted(each["number"] for each in calls["home"]) == list(range(100))
    assert operation(summary)["outcomes"]["ok"] == 100
    assert operation(summary, "unfit")["outcomes"]["failed"] == 3
    assert [each["outcome"] for each in calls["hung"]] == ["dropped"] * 3 + ["unknown"] * 2
    assert calls["hung"][-1]["detail"] == "no answer by the end of the cycle"


@pytest.mark.parametrize(
    ("load", "wakes_late_s"),
    [
        ("{rate: 1000/s}", 0),
        ("{rate: 5000/s, arrivals: bursts}", 0),
        ("{rate: 5000/s}", 0.001),
        ("{count: 100}", 0.001),
    ],
)
def test_only_a_fast_load_gathers_its_calls_and_none_is_early(bench, monkeypatch, load, wakes_late_s):
    first_wake, on_schedule = [], LoadGenerator._on_schedule

    def starting_later(generator, calls, arrivals, _, *rest):
        """The first call is not yet due, however slow the machine is."""
        steps = on_schedule(generator, calls, arrivals, generator._runner.recorder.now() + 0.5, *rest)
        moment = next(steps)
        first_wake.append(moment - generator.next_due)
        yield moment
        yield from steps

    monkeypatch.setattr(LoadGenerator, "_on_schedule", starting_later)
    bench.serve()
    bench.run(f"operations: {{home: {{http: URL/}}}}\nworkload: {{home: {load}}}\nduration: 0.01s")
    assert first_wake == [pytest.approx(wakes_late_s, abs=1e-9)]
    assert min(each["sent"] - each["due"] for each in bench.events("call")) >= 0


def test_steps_are_resumed_at_their_times_until_one_raises():
    late_s = []

    def steps():
        for _ in range(20):
            due = slow_clock() + 0.0005
            yield due
            late_s.append(slow_clock() - due)
        raise ZeroDivisionError

    def slow_clock():
        """By this clock, each of the loop's timers fires early."""
        return time.monotonic() / 10

    with pytest.raises(ZeroDivisionError):
        asyncio.run(pace(steps(), slow_clock))
    assert len(late_s) == 20
    assert min(late_s) >= 0


def test_no_step_follows_a_cancellation():
    async def main():
        def steps():
            asyncio.get_running_loop().call_soon(pacing.cancel)
            yield 0
            taken.append("a step")

        taken, pacing = [], asyncio.create_task(pace(steps(), time.monotonic))
        await asyncio.wait([pacing])
        await asyncio.sleep(0.001)
        assert pacing.cancelled()
        assert taken == []

    asyncio.run(main())


def test_a_defect_in_recording_a_call_ends_the_run_and_abandons_the_others(bench, monkeypatch):
    def broken(_, event):
        if isinstance(event, Call) and event.outcome == "ok":
            raise ZeroDivisionError

    monkeypatch.setattr(HealthGate, "__call__", broken)
    bench.serve()
    with pytest.raises(ExceptionGroup) as raised:
        bench.run("""
            operations: {home: {http: URL/}, hung: {http: "URL/?sleep=60", timeout: 60s}}
            workload: {home: {at: [0.1s]}, hung: {at: [0s]}}
            faults: [{type: command, inject: "true", undo: "true", at: [50s], lasts: 1s}]
            duration: 60s
        """)
    assert raised.value.subgroup(ZeroDivisionError)
    assert [each["outcome"] for each in bench.events("call")] == ["ok", "abandoned"]


def test_calls_reach_the_file_unasked_and_other_events_at_once_and_in_order(tmp_path):
    async def main():
        writer = HistoryWriter(tmp_path)
        recorder, expected = Recorder(writer, Redactor([])), [call(0), call(1, "lone \udc80")]
        for event in expected:
            recorder.record(event)
        await asyncio.sleep(0.011)  # The loop keeps its timers in order, however slow the machine is.
        assert list(History(tmp_path)) == expected
        expected += [call(2), DiagnosticRecorded(3, "note", "kind", "message"), call(4)]
        for event in expected[2:]:
            recorder.record(event)
        assert list(History(tmp_path)) == expected[:-1]
        writer.close()
        assert list(History(tmp_path)) == expected

    asyncio.run(main())


def test_damage_deep_in_a_history_costs_only_its_own_lines(tmp_path):
    fields = {"event": "call", "operation": "a", "due": 0, "outcome": "ok", "lag_s": 0}
    lines = [json.dumps({**fields, "t": number, "number": number}) for number in range(3000)]
    lines[1499], lines[2499] = lines[1499][:20], lines[2499] * 2
    (tmp_path / "history.jsonl").write_text("\n".join(lines)[:-5])
    *calls, remark = History(tmp_path)
    assert [each.number for each in calls] == [number for number in range(2999) if number not in (1499, 2499)]
    assert "damaged at line 1500, 2500," in remark.message
