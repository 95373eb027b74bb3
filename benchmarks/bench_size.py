"""`shaketable report` on histories of one and ten million calls. It needs 2 GB of temporary space.

The histories are made up, so their outages are known. They have what makes a long one hard: thousands of faults and
outages, a heartbeat for each, replies that overtake each other, a call that hangs throughout, and one that is missing.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

import msgspec
from verdicts import against, finish

from shaketable.core.description.campaign import Requirement
from shaketable.core.history import events
from shaketable.core.history.folder import HISTORY

RATE, ROUND_S = 500, 4
CALLS_A_ROUND = RATE * ROUND_S  # Each round has a fault, and the one outage that it causes.
HUNG, MISSING = 7, 11
ERROR = "HTTP 503: <html><head><title>503 Service Temporarily Unavailable</title></head></html>"


def one_round(index: int, random: Random) -> list[events.Event]:
    start = index * ROUND_S + 1.0
    end = start + random.choice((0.05, 0.1, 0.2, 1.0))
    made: list[events.Event] = [
        events.FaultStarted(start, index, ("crash web", "freeze db")[index % 2], start, end - start),
        events.FaultHeld(start, index, True),
        events.Heartbeat(start + 0.01, "web", False),
        events.FaultEnded(end, index, "shaketable"),
        events.Heartbeat(end + 0.01, "web", True),
    ]
    for number in range(index * CALLS_A_ROUND, (index + 1) * CALLS_A_ROUND):
        due = number / RATE
        ended = (1_000_000 * number // RATE + 1000 + int(6000 * random.random())) / 1e6
        outcome, status, detail = ("failed", 503, ERROR) if start <= due < end else ("ok", 200, None)
        if number not in (HUNG, MISSING):
            made.append(events.Call(ended, "home", number, due, outcome, 0.0004, due, None, status, detail))
    return sorted(made, key=lambda event: event.t)


def history(rounds: int) -> Iterator[list[events.Event]]:
    duration_s, random = rounds * ROUND_S, Random(1)
    load = events.PlannedLoad("GET /", f"{RATE}/s", duration_s, Requirement())
    plan = events.PlannedScenario("soak", 1, duration_s, {"home": load}, ["crash web", "freeze db"])
    yield [events.RunStarted(0, events.FORMAT, "run", "size", 1, "tag", "2026-01-01T00:00:00+00:00", "", [plan])]
    yield [events.CycleStarted(0, "soak", 1)]
    yield from (one_round(index, random) for index in range(rounds))
    yield [events.Call(duration_s + 1, "home", HUNG, HUNG / RATE, "unknown", 0, detail="no answer")]
    yield [events.CycleEnded(duration_s + 1, duration_s, True), events.RunEnded(duration_s + 1)]


def write_history(folder: Path, rounds: int) -> None:
    with (folder / HISTORY).open("wb") as file:
        file.writelines(map(msgspec.json.Encoder().encode_lines, history(rounds)))


def report(folder: Path) -> tuple[float, float]:
    """Its CPU seconds and its peak in MiB."""
    command = [Path(sys.executable).with_name("shaketable"), "report", folder]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"The report ended with status {os.waitstatus_to_exitcode(status)}.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(calls: int, folder: Path) -> float:
    rounds = calls // CALLS_A_ROUND
    write_history(folder, rounds)
    cpu_s, peak_mib = report(folder)
    print(f"       {calls:,} calls, {(folder / HISTORY).stat().st_size / 1e6:,.0f} MB: {cpu_s:.1f} CPU s")
    against("peak memory", f"{peak_mib:.0f} MiB", "500 MiB", peak_mib < 500)
    page = (folder / "report.html").read_text()
    against("report.html", f"{len(page.encode()) / 1e6:.2f} MB", "5 MB", len(page.encode()) < 5e6)
    found = json.loads((folder / "summary.json").read_text())["scenarios"][0]["operations"]["home"]
    starts_s = [HUNG / RATE, *(index * ROUND_S + 1.0 for index in range(rounds))]
    kept = [outage["start_s"] for outage in found["outages"]]
    against("outages in summary.json", f"{len(kept):,}", f"the {len(starts_s):,} that were made", kept == starts_s)
    listed = set(re.findall(r"([\d.]+) s\b", page.partition("outages of home")[2].partition("</details>")[0]))
    shown = sum(f"{start_s:.3f}" in listed for start_s in starts_s)
    against("outages that the report lists", f"{shown:,}", "all", shown == len(starts_s))
    return cpu_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="stop after one million calls")
    is_quick = parser.parse_args().quick
    if not is_quick and shutil.disk_usage(tempfile.gettempdir()).free < 4e9:
        sys.exit("This wants 4 GB free for temporary files. Name a roomier folder in $TMPDIR.")
    with tempfile.TemporaryDirectory() as scratch:
        write_history(Path(scratch), 1)
        fixed_s = min(report(Path(scratch))[0] for _ in range(2))
        small_s = measure(10**6, Path(scratch)) - fixed_s
        if is_quick:
            finish()
        large_s = measure(10**7, Path(scratch)) - fixed_s
    growth = f"{large_s / small_s:.1f} times, beyond the {fixed_s:.1f} CPU s that any report takes"
    against("time for ten times the calls", growth, "13 times", large_s < 13 * small_s)
    finish()
