"""Start-up time, and measured downtime against a server that logs its own freezes."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from verdicts import against, finish

import shaketable as st

SERVER = Path(__file__).parents[1] / "tests" / "support" / "server.py"
FREEZES = 10


def start_up() -> None:
    times_s = []
    for _ in range(20):
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("shaketable"), "--help"], check=True, capture_output=True)
        times_s.append(time.perf_counter() - began)
    median_s = statistics.median(times_s)
    against("--help, median of 20", f"{median_s:.3f} s", "0.3 s", median_s < 0.3)


def downtime(rate: int, folder: Path) -> None:
    url = "http://127.0.0.1:{{port.web}}"
    campaign = {
        "services": {
            "web": {"start": [sys.executable, str(SERVER), "{{port.web}}", str(folder)], "ready": {"http": url}}
        },
        "operations": {"home": {"http": url, "timeout": "200ms"}},
        "workload": {"home": {"rate": f"{rate}/s"}},
        # Off the beat of the calls, so that the freezes begin at every phase between two of them.
        "faults": [
            {"type": "freeze", "service": "web", "at": [f"{1 + 2.013 * n:.3f}s" for n in range(FREEZES)], "lasts": "1s"}
        ],
        "duration": f"{2 + 2 * FREEZES}s",
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    outages = st.run(folder / "campaign.yaml", out=folder / "run")["scenarios"][0]["operations"]["home"]["outages"]
    truth_s = [json.loads(line)["length_s"] for line in (folder / "freezes.jsonl").read_text().splitlines()]
    against(f"outages at {rate}/s", str(len(outages)), f"{len(truth_s)} freezes", len(outages) == len(truth_s))
    errors_ms = [1000 * abs(outage["downtime_s"] - true_s) for outage, true_s in zip(outages, truth_s, strict=False)]
    limit_ms = 2000 / rate + 50
    measured = f"median {statistics.median(errors_ms):.0f} ms, worst {max(errors_ms):.0f} ms"
    against(f"downtime error at {rate}/s", measured, f"{limit_ms:.0f} ms", max(errors_ms) <= limit_ms)


if __name__ == "__main__":
    start_up()
    for each in (10, 100):
        with tempfile.TemporaryDirectory() as scratch:
            downtime(each, Path(scratch))
    finish()
