"""Stress on a service that runs on: holds, meters, leaks, the highest load, overload and denial."""

import json
import resource
import statistics
import sys

import psutil
import pytest
from support.bench import ROOT, kinds, need_mount_namespace, need_program, wait_until

import shaketable as st

MIB = 2**20
LEAKY = json.dumps([sys.executable, "-S", str(ROOT / "benchmarks" / "leaky.py"), "{{port.web}}"])


def campaign(bench, path, rest):
    params = ", params: {n: {integer: [1, 400]}}" if "{{n}}" in path else ""
    head = f"services: {{web: {{start: {LEAKY}, ready: {{tcp: '{{{{port.web}}}}'}}}}}}\n"
    head += f"operations: {{ask: {{http: 'http://127.0.0.1:{{{{port.web}}}}/{path}', timeout: 1s{params}}}}}\n"
    return bench.write(head + "\n".join(line.strip() for line in rest.splitlines()).replace(",\n", ", "))


def column(bench, kind, name):
    return [each[kind][name] for each in bench.events("reading")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "meter", "rate"),
    [("leak/64", "web rss", 64 * 1024 * 50), ("files/1", "web open files", 50), ("threads/1", "web threads", 50)],
)
def test_a_leak_has_a_rate_an_interval_and_a_time_to_exhaustion(bench, path, meter, rate):
    summary = bench.stress(campaign(bench, path, "workload: {ask: {rate: 50/s}}\nduration: 5s"))
    (found,) = [each for each in summary["leaks"] if each["meter"] == meter]
    assert summary["verdict"] == "fail"
    assert summary["leak"] is True
    assert summary["settled"] is None
    assert found["rate_low_per_s"] <= found["rate_per_s"] <= found["rate_high_per_s"]
    assert found["rate_per_s"] == pytest.approx(rate, rel=0.2)
    assert found["exhaustion_s"] == pytest.approx(
        (found["capacity"] - column(bench, "values", meter)[-1]) / rate, rel=0.25
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", ["cache/80", "sawtooth/256"])
def test_a_cache_or_a_sawtooth_is_no_leak(bench, path):
    # This gives ten teeth. With five, one stall that hides a low point leaves the trend unclear.
    summary = bench.stress(campaign(bench, path, "workload: {ask: {rate: 50/s}}\nduration: 8s"))
    memory = column(bench, "values", "web rss")
    assert summary["verdict"] == "pass"
    assert summary["leak"] is False
    assert max(memory) - min(memory) > 5 * MIB


@pytest.mark.slow
def test_a_run_too_short_to_show_a_leak_does_not_pass(bench):
    summary = bench.stress(campaign(bench, "leak/64", "workload: {ask: {rate: 50/s}}\nduration: 500ms"))
    assert summary["verdict"] == "inconclusive"
    assert summary["leak"] is None


HOLD = """meters: {memory: {rss: web}}
    stress: {hold: [{meter: memory, setpoint: 50%%, capacity: 200MiB, input: ask.n%s}]%s}"""


@pytest.mark.slow
@pytest.mark.parametrize("rest", ["", "workload: {ask: {rate: 20/s}}\nduration: 8s"], ids=["by case", "continuously"])
def test_under_a_hold_a_leak_makes_the_input_fall(bench, rest):
    path, every = ("hold/{{n}}/leak/512", ", every: 200ms") if rest else ("hold/{{n}}/leak/1200", "")
    summary = bench.stress(campaign(bench, path, f"{HOLD % ('', every)}\n{rest}"))
    sizes = column(bench, "inputs", "ask.n")
    assert summary["leak"] is True
    assert summary["leaks"][0]["shape"] == "input-falls"
    assert sizes[-1] < max(sizes) / 2


@pytest.mark.parametrize(
    ("path", "start", "settled"),
    [("hold/{{n}}", 150, True), ("retain/{{n}}", 110, False), ("hold/{{n}}/cache/25", 1, True)],
)
def test_an_input_that_falls_for_another_reason_is_no_leak(bench, path, start, settled):
    summary = bench.stress(campaign(bench, path, HOLD % (f", start: {start}", "")))
    assert not bool(summary["leak"])
    assert summary["settled"] == settled


@pytest.mark.timed
def test_redis_is_held_at_its_cpu_and_memory_through_a_change_in_cost(bench):
    need_program("redis-server")
    # The cost triples at 15 s. After noisy readings the controller is cautious, and needs over 10 s to follow that.
    summary = bench.stress(ROOT / "examples" / "stress" / "redis.yaml", duration="36s", every="400ms")
    start, rates = summary["holds"][0]["settling_readings"], column(bench, "inputs", "work.rate")
    assert summary["verdict"] == "pass"
    assert summary["settled"] is True
    readings = bench.events("reading")[start:]
    for begin_s, end_s in ((0, 15), (30, 36)):
        cpu = [each["values"]["cpu"] for each in readings if begin_s < each["t"] < end_s]
        assert statistics.fmean(cpu) == pytest.approx(0.3, abs=0.03)
    assert column(bench, "values", "memory")[-1] == pytest.approx(100 * MIB, rel=0.03)
    assert rates[-1] < max(rates[start:]) / 2


@pytest.mark.timed
def test_a_ramp_is_followed(bench):
    rest = """meters: {cpu: {cpu: web}}
        stress: {every: 250ms, hold: [{meter: cpu, input: ask.rate, range: [20/s, 500/s],
        setpoint: [{level: 15%, lasts: 2s}, {ramp: 45%, lasts: 3s}, {level: 45%, lasts: 2500ms}]}]}"""
    summary = bench.stress(campaign(bench, "burn/3", rest))
    middle = [each["values"]["cpu"] for each in bench.events("reading") if 0.25 < each["setpoints"][0] < 0.35]
    assert summary["settled"] is True
    assert statistics.fmean(middle) == pytest.approx(0.3, abs=0.07)


@pytest.mark.slow
def test_concurrency_is_steered_to_a_latency(bench):
    rest = """meters: {p50: {latency: ask, percentile: 50}}
        stress: {every: 300ms, duration: 5s,
        hold: [{meter: p50, setpoint: 100ms, input: ask.concurrency, range: [1, 50]}]}"""
    (hold,) = bench.stress(campaign(bench, "sleep/10", rest))["holds"]
    assert hold["settled"] is True
    assert hold["last"]["input"] == pytest.approx(9, abs=3)


@pytest.mark.slow
def test_every_other_meter_reads_what_is_there(bench):
    bench.serve()
    page = "say=jobs%7Bq%3D%22a%22%7D%203%0Ajobs%7Bq%3D%22b%22%7D%204%0Ajobs_old%209"
    path = bench.write(f"""
        services: {{web: ATTACHED}}
        operations:
          slow: {{http: "URL/?sleep=0.05&status={{{{status}}}}", params: {{status: {{choice: [200, 500]}}}}}}
        workload: {{slow: {{rate: 60/s}}}}
        duration: 2s
        stress: {{every: 900ms}}
        meters:
          memory: {{peak-rss: web}}
          slow: {{latency: slow, percentile: 50}}
          errors: {{error_rate: slow}}
          all: {{prometheus: "URL/?{page}", metric: jobs}}
          one: {{prometheus: "URL/?{page}", metric: 'jobs{{q="b"}}'}}
          absent: {{prometheus: "URL/?{page}", metric: job}}
          clock: {{run: [date, +%s.%N], counter: true}}
          size: {{run: [echo, 2KiB], unit: bytes}}
          broken: {{run: "echo 0; exit 1"}}
          disk: {{disk: .}}
          loopback: {{network: lo}}
          no interface: {{network: absent0}}
        """)
    bench.stress(path)
    values = bench.events("reading")[-1]["values"]
    assert values.pop("loopback") > 60 * 200
    assert values == {
        "memory": pytest.approx(psutil.Process(bench.server_pid).memory_info().rss, rel=0.2),
        "slow": pytest.approx(0.08, abs=0.03),
        "errors": pytest.approx(0.5, abs=0.25),
        "all": 7,
        "one": 4,
        "clock": pytest.approx(1, abs=0.2),
        "size": 2048,
        "disk": pytest.approx(psutil.disk_usage(str(bench.folder)).used, rel=0.05),
        **dict.fromkeys(["absent", "broken", "no interface"]),
    }


def test_disk_io_counts_what_reaches_the_disk(bench):
    folder = ROOT / ".pytest_cache"
    folder.mkdir(exist_ok=True)
    code = f"import tempfile, os; f = tempfile.TemporaryFile(dir={str(folder)!r}); "
    code += "f.write(b'x' * 2**23); f.flush(); os.fsync(f.fileno())"
    bench.stress(
        command=[sys.executable, "-c", code, "{{n}}"],
        inputs={"n": "1..2"},
        targets={"disk-io": "1GiB/s", "time": "9s"},
        cases=1,
    )
    values = bench.events("reading")[0]["values"]
    assert 2**21 < values["disk-io"] * values["time"] < 2**26


@pytest.mark.slow
def test_a_hard_limit_stops_the_load(bench):
    rest = "meters: {memory: {rss: web, limit: 60MiB}}\nworkload: {ask: {rate: 50/s}}\nduration: 60s"
    summary = bench.stress(campaign(bench, "leak/1024", rest))
    assert "limit" in kinds(summary["doubts"])
    assert len(bench.events("call")) < 100
    assert bench.strays() == []


def test_a_host_short_of_memory_stops_the_load(bench, monkeypatch):
    monkeypatch.setattr("shaketable.meters.machine._LEAST_FREE_SHARE", 1.0)
    summary = bench.stress(campaign(bench, "nothing/0", "workload: {ask: {rate: 5/s}}\nduration: 60s"))
    assert summary["elapsed_s"] < 30
    assert "of memory left" in summary["doubts"][0]["message"]


@pytest.mark.parametrize("rest", ["", "workload: {ask: {rate: 20/s}}\nduration: 20s"], ids=["by case", "continuously"])
def test_a_service_that_is_killed_is_a_finding_with_the_input(bench, rest):
    (finding,) = bench.stress(campaign(bench, "hold/{{n}}/die/{{n}}", f"{HOLD % ('', '')}\n{rest}"))["findings"]
    assert finding["kind"] == "killed"
    assert finding["inputs"]["ask.n"] > 50


@pytest.mark.timed
def test_the_highest_load_is_found_held_overloaded_and_recovered_from(bench):
    rest = """require: {p99: 150ms, requests: 99%}
        checks: {up: {http: 'http://127.0.0.1:{{port.web}}/nothing/0'}}
        stress: {highest_load: {input: ask.rate, range: [15/s, 500/s], each: 800ms, confirm: 2s, precision: 20%},
        overload: {factor: 3, lasts: 1s}}"""
    summary = bench.stress(campaign(bench, "sleep/20", rest))
    assert summary["verdict"] == "pass"
    assert summary["highest_load"]["bounded_by"] == "requirements"
    assert 30 <= summary["highest_load"]["load"] <= 53
    assert [(each["felt"], each["recovered"]) for each in summary["shocks"]] == [(True, True)]


@pytest.mark.slow
def test_a_load_that_is_never_borne_is_a_finding(bench):
    rest = "require: {p99: 5ms}\nstress: {highest_load: {input: ask.rate, range: [5/s, 50/s], each: 500ms}}"
    summary = bench.stress(campaign(bench, "sleep/20", rest))
    assert kinds(summary["findings"]) == ["requirement"]
    assert summary["highest_load"] is None


@pytest.mark.slow
@pytest.mark.parametrize("denied", ["memory: 20MiB", "open_files: 3"])
def test_a_denied_resource_is_felt_and_given_back(bench, denied):
    rest = f"workload: {{ask: {{rate: 10/s}}}}\nstress: {{deny: [{{service: web, {denied}, lasts: 1500ms}}]}}"
    summary = bench.stress(campaign(bench, "briefly/30", rest))
    assert summary["verdict"] == "pass"
    assert [(each["felt"], each["recovered"]) for each in summary["shocks"]] == [(True, True)]


@pytest.mark.slow
@pytest.mark.parametrize(("wound", "kind"), [("broken", "not-recovered"), ("corrupt", "check")])
def test_harm_that_outlasts_an_overload_is_a_finding(bench, wound, kind):
    path = bench.write(f"""
        services: {{web: OWNED}}
        operations: {{ask: {{run: 'echo >>calls; [ $(wc -l <calls) -lt 20 ] || touch {wound}; test ! -e broken'}}}}
        checks: {{intact: {{run: [test, "!", -e, corrupt]}}}}
        workload: {{ask: {{rate: 10/s}}}}
        require: {{recovery: 1s}}
        stress: {{overload: {{factor: 3, lasts: 1s}}}}
        """)
    assert kinds(bench.stress(path)["findings"]) == [kind]


@pytest.mark.slow
def test_a_cap_heals_after_sigkill_in_children_born_under_it_too(bench):
    forking = "import os, time; open('server.pid', 'w').write(str(os.getpid()))\n"
    forking += "while not os.path.exists('go'): time.sleep(0.01)\nos.fork(); time.sleep(99)"
    server = psutil.Process(bench.serve([sys.executable, "-c", forking]).pid)
    before = server.rlimit(resource.RLIMIT_NOFILE)
    run = bench.launch("""
        services: {web: {pidfile: server.pid}}
        operations: {home: {run: ["true"]}}
        workload: {home: {rate: 5/s}}
        faults: [{type: cap, service: web, open_files: 9, at: [500ms], lasts: 30s}]
        duration: 40s
        """)
    wait_until(lambda: server.rlimit(resource.RLIMIT_NOFILE)[0] == 9)
    (bench.folder / "go").touch()
    (child,) = wait_until(server.children)
    run.kill()
    wait_until(lambda: server.rlimit(resource.RLIMIT_NOFILE) == child.rlimit(resource.RLIMIT_NOFILE) == before)


@pytest.mark.slow
def test_a_named_file_system_is_filled_and_no_other(bench):
    need_mount_namespace()
    (bench.folder / "small").mkdir()
    text = """
        operations: {{write: {{run: 'head -c 20000 /dev/zero >small/$$ && rm small/$$'}}}}
        workload: {{write: {{rate: 10/s}}}}
        stress: {{deny: [{{disk: {}, lasts: 1s}}]}}
        """
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=4m none small && "$@"; ls -A small >left', "-"]
    done = bench.cli("stress", bench.write(text.format(bench.folder / "small")), "--json", prefix=mounted)
    assert [(each["felt"], each["recovered"]) for each in json.loads(done.stdout)["shocks"]] == [(True, True)]
    assert "fill" not in (bench.folder / "left").read_text()
    done = bench.cli("stress", bench.write(text.format(bench.folder / "small" / "absent")))
    assert done.returncode == 3
    assert "is not a folder" in done.stdout


@pytest.mark.timed
def test_run_starts_its_faults_once_the_hold_has_settled_and_pauses_for_them(bench):
    rest = """meters: {cpu: {cpu: web}}
        stress: {every: 300ms, hold: [{meter: cpu, setpoint: 25%, input: ask.rate, range: [5/s, 500/s]}]}
        workload: {ask: {rate: 5/s}}
        faults: [{type: freeze, service: web, at: [1s], lasts: 1500ms}]
        duration: 6s"""
    summary = st.run(campaign(bench, "burn/4", rest), out=bench.new_out())
    start, readings = bench.events("cycle-started")[0]["t"], bench.events("reading")
    paused = [each["inputs"]["ask.rate"] for each in readings if each["phase"] == "paused"]
    assert [each["values"]["cpu"] for each in readings if each["t"] < start][-1] == pytest.approx(0.25, abs=0.06)
    assert len(paused) >= 4
    assert len(set(paused)) == 1
    assert summary["holds"][0]["settling_s"] is not None
    assert len(summary["scenarios"][0]["operations"]["ask"]["outages"]) == 1


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("meters: {m: {rss: wbe}}", "line 3: 'wbe' is neither"),
        (
            "meters: {m: {rss: web}}\nstress: {hold: [{meter: m, setpoint: 5/s, input: ask.rate, range: [1/s, 9/s]}]}",
            "line 4: setpoint: '5/s' is in the wrong unit",
        ),
        (
            "meters: {m: {rss: web}}\nstress: {hold: [{meter: m, setpoint: 9MiB, input: ask.rat}]}",
            "Did you mean 'ask.rate'",
        ),
        ("meters: {m: {rss: web}}\nstress: {hold: [{meter: m, setpoint: 9MiB, input: ask.rate}]}", "no range"),
        ("meters: {m: {prometheus: 'http://127.0.0.1:1/', metric: 'a{b'}}", "is not a metric"),
        ("workload: {ask: {rate: 1/s}}\nstress: {deny: [{disk: /}]}", "not /"),
        ("meters: {m: {rss: web}}", "nothing to hold"),
    ],
)
def test_bad_keys_are_refused(bench, rest, words):
    with pytest.raises(st.InputError, match=words):
        bench.stress(campaign(bench, "nothing/0", rest))
