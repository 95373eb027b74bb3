"""Requests per CPU second beside Locust and k6, against nginx on loopback, how punctual arrivals are, and what a
report costs.

Each tool runs as its own command, and is charged the CPU time of all its processes. "In all" includes start-up and
reports, and for Shaketable the history and its analysis. "Each further" leaves out what a short run costs.
Shaketable sends 10,000 requests a second on a schedule, and records each. The peers run closed loops on 32 connections
as fast as they can, which is their cheapest way, and write no record of single requests.
"""

import argparse
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from verdicts import against, finish

from shaketable.core.history.events import Call
from shaketable.core.history.folder import History

RATE, CONNECTIONS = 10_000, 32
TIMES_LOCUST, TIMES_K6 = 4, 1
SHORT_S = 3  # Locust counts its start-up towards its run time, so a shorter run may send nothing.
SHAKETABLE = Path(sys.executable).with_name("shaketable")
HOW_TO_GET = {
    "nginx": "apt-get install nginx-light",
    "locust": "python3 -m venv locust && locust/bin/pip install locust",
    "k6": "micromamba create -p ./k6 -c conda-forge k6",
}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 11000; }
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d backlog=4096;
    location / { return 200 "hello"; }
    location /unique { return 200 "$connection $connection_requests"; }
  }
}
"""
LOCUSTFILE = """
from random import randint
from locust import FastHttpUser, task

class User(FastHttpUser):
    @task
    def call(self):
        %s
"""
K6_SCRIPT = """
import http from "k6/http";
const json = {headers: {"Content-Type": "application/json"}, tags: {name: "items"}};
export default function () { %s; }
"""


class Shape(NamedTuple):
    """One request, as each tool writes it. The peers are told to count its URLs as one."""

    shaketable: Callable[[str], dict]
    locust: str
    k6: str


SHAPES = {
    "a fixed GET": Shape(lambda url: {"http": f"{url}/"}, 'self.client.get("/")', 'http.get("URL/")'),
    # Shaketable parses a repeated reply only once, which this one rules out.
    "a GET whose replies all differ": Shape(
        lambda url: {"http": f"{url}/unique"}, 'self.client.get("/unique")', 'http.get("URL/unique")'
    ),
    "a POST with a drawn value": Shape(
        lambda url: {
            "http": {"url": url + "/items/{{n}}", "json": {"n": "{{n}}"}},
            "params": {"n": {"integer": [1, 1000]}},
        },
        'n = randint(1, 1000); self.client.post(f"/items/{n}", json={"n": n}, name="items")',
        "const n = 1 + Math.floor(Math.random() * 1000); http.post(`URL/items/${n}`, JSON.stringify({n}), json)",
    ),
}


class Cost(NamedTuple):
    requests: int  # Only those that were answered well.
    cpu_s: float


def find(name: str) -> str:
    path = shutil.which(os.environ.get(name.upper(), name), path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        sys.exit(
            f"This needs {name}. Get it with `{HOW_TO_GET[name]}`, and put it on PATH or name it in ${name.upper()}."
        )
    return str(Path(path).absolute())


@contextmanager
def nginx(program: str, folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX % port)
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            for _ in range(100):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def cpu_of(command: list, folder: Path, statuses: tuple[int, ...] = (0,)) -> float:
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    # Python keeps its compiled modules, as after any install by pip, whatever this shell says.
    direct |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), cwd=folder, env=direct, capture_output=True, text=True, timeout=300)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in statuses:
        sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_shaketable(operation: dict, load: dict, seconds: int, folder: Path, **keys: object) -> Cost:
    campaign = {"operations": {"call": operation}, "workload": {"call": load}, "duration": f"{seconds}s", **keys}
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    shutil.rmtree(folder / "run", ignore_errors=True)
    command = [SHAKETABLE, "run", "campaign.yaml", "--out", "run", "--seed", 1]
    cpu_s = cpu_of(command, folder, (0, 3))  # A slow machine saturates it, as the peers always are.
    summary = json.loads((folder / "run" / "summary.json").read_text())
    return Cost(summary["scenarios"][0]["operations"]["call"]["outcomes"]["ok"], cpu_s)


def shaketable(_: str, shape: Shape, url: str, seconds: int, folder: Path) -> Cost:
    return run_shaketable(shape.shaketable(url), {"rate": f"{RATE}/s"}, seconds, folder)


def locust(program: str, shape: Shape, url: str, seconds: int, folder: Path) -> Cost:
    (folder / "locustfile.py").write_text(LOCUSTFILE % shape.locust)
    load = ["--users", CONNECTIONS, "--spawn-rate", 1000, "--run-time", seconds, "--host", url]
    cpu_s = cpu_of([program, "--headless", "--only-summary", "--json-file", "locust", *load], folder)
    (totals,) = json.loads((folder / "locust.json").read_text())
    return Cost(totals["num_requests"] - totals["num_failures"], cpu_s)


def k6(program: str, shape: Shape, url: str, seconds: int, folder: Path) -> Cost:
    (folder / "script.js").write_text(K6_SCRIPT % shape.k6.replace("URL", url))
    quiet = ["--quiet", "--no-usage-report", "--address", "", "--summary-export", "k6.json"]
    cpu_s = cpu_of([program, "run", *quiet, "--vus", CONNECTIONS, "--duration", f"{seconds}s", "script.js"], folder)
    metrics = json.loads((folder / "k6.json").read_text())["metrics"]
    return Cost(metrics["http_reqs"]["count"] - metrics["http_req_failed"]["passes"], cpu_s)


def throughput(title: str, programs: dict[str, str], url: str, seconds: int, folder: Path) -> None:
    speeds = {}
    for tool in (shaketable, locust, k6):
        name = tool.__name__
        short, long = (tool(programs.get(name, ""), SHAPES[title], url, each, folder) for each in (SHORT_S, seconds))
        speeds[name] = long.requests / long.cpu_s, (long.requests - short.requests) / (long.cpu_s - short.cpu_s)
        print(
            f"       {title}, {name}: {long.requests:,} requests in {long.cpu_s:.2f} CPU s. "
            f"{speeds[name][0]:,.0f} a CPU second in all, {speeds[name][1]:,.0f} each further"
        )
        if tool is shaketable:
            planned = RATE * seconds
            against("its good replies", f"{long.requests:,}", f"all {planned:,}", long.requests == planned)
            late_ms = lateness_ms(folder)
            early = sum(each < 0 for each in late_ms)
            against("its calls sent early", f"{early}, with lateness of {in_words(late_ms)}", "0", not early)
    for peer, limit in (("locust", TIMES_LOCUST), ("k6", TIMES_K6)):
        whole, further = (ours / theirs for ours, theirs in zip(speeds["shaketable"], speeds[peer], strict=True))
        measured = f"{whole:.2f} times in all, {further:.2f} each further"
        against(f"{title}, to {peer}", measured, f"at least {limit} in all", whole >= limit)


def lateness_ms(folder: Path) -> list[float]:
    """How late each call of the last run was sent, in ascending order."""
    calls = [event for event in History(folder / "run") if isinstance(event, Call)]
    return sorted(1000 * (call.sent - call.due) if call.sent else float("inf") for call in calls)


def p99(ascending: list[float]) -> float:
    return ascending[int(0.99 * len(ascending))]


def in_words(late_ms: list[float]) -> str:
    return f"median {late_ms[len(late_ms) // 2]:.2f} ms, p99 {p99(late_ms):.2f} ms"


def report_cost(url: str, folder: Path) -> None:
    """The whole command `report`, on campaigns of 5 s with one fault. The figure is the median of three."""
    fault = {"type": "command", "inject": "true", "undo": "true", "at": ["2s"], "lasts": "1s"}
    for rate in (100, RATE):
        calls = run_shaketable({"http": url}, {"rate": f"{rate}/s"}, 5, folder, faults=[fault]).requests
        cpu_s = statistics.median(cpu_of([SHAKETABLE, "report", "run"], folder) for _ in range(3))
        against(f"the report of a 5 s campaign with {calls:,} calls", f"{cpu_s:.2f} CPU s", "1 CPU s", cpu_s < 1)


def punctuality(url: str, seconds: int, folder: Path) -> None:
    for arrivals in ("poisson", "constant"):
        before_s = psutil.cpu_times().steal
        run_shaketable({"http": url}, {"rate": "1000/s", "arrivals": arrivals}, seconds, folder)
        stolen_s = psutil.cpu_times().steal - before_s
        late_ms = lateness_ms(folder)
        early = sum(each < 0 for each in late_ms)
        against(f"early of {len(late_ms):,} {arrivals} arrivals at 1,000/s", str(early), "0", not early)
        against("their lateness", in_words(late_ms), "2 ms", p99(late_ms) < 2)
        print(f"       a virtual machine's host took its cores away for {stolen_s:.2f} s meanwhile")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, choices=range(6, 61), metavar="6..60", help="of each run")
    seconds = parser.parse_args().seconds
    programs = {name: find(name) for name in HOW_TO_GET}
    with tempfile.TemporaryDirectory() as scratch, nginx(programs["nginx"], Path(scratch)) as address:
        for warmed in (shaketable, locust):
            warmed(programs["locust"], SHAPES["a fixed GET"], address, SHORT_S, Path(scratch))
        for each in SHAPES:
            throughput(each, programs, address, seconds, Path(scratch))
        punctuality(address, min(seconds, 10), Path(scratch))
        report_cost(address, Path(scratch))
    finish()
