"""A sample of benchmarks/bench_container_kills.py: a run that is killed leaves nothing behind."""

import json
import sys
from pathlib import Path

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "bench_container_kills.py"


def kill(lab, folder, *arguments):
    done = lab.run(sys.executable, BENCHMARK, "--out", folder, *arguments, timeout=170)
    assert done.returncode == 0, done.stderr
    return [(each["refusal"], each["left"]) for each in map(json.loads, done.stdout.splitlines())]


def test_kills_leave_nothing_on_a_container(docker_lab, tmp_path):
    arguments = ("--kills=2", "--faults", "freeze", "isolate", "--stations", "host", "helper")
    assert kill(docker_lab, tmp_path, *arguments) == [("", [])] * 4


def test_a_kill_leaves_nothing_on_a_pod_that_restarts_in_mid_fault(kubernetes_lab, tmp_path):
    assert kill(kubernetes_lab, tmp_path, "--first=1", "--kills=1", "--faults=isolate", "--stations=pod") == [("", [])]


def test_the_judge_sees_a_rule_and_a_frozen_process(docker_lab):
    script = """
from container_kills.victims import ContainerVictim, processes_with, sh
victim = ContainerVictim("judged", by_helper=False)
try:
    victim.create()
    victim.remember_sound_state()
    pid = processes_with(victim.locate()[0], "cgroup")[0]
    sh(f"kill -STOP {pid}; nsenter -t {pid} -n nft add table inet left")
    print(victim.harm(victim.locate()))
finally:
    victim.remove()
"""
    printed = docker_lab.run(sys.executable, "-c", script, env={"PYTHONPATH": str(BENCHMARK.parent)}).stdout
    assert all(words in printed for words in ("is frozen", "table inet left", "does not answer"))
