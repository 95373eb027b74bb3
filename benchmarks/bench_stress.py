"""Stress by feedback, on real processes. It takes about ten minutes."""

import json
import statistics
import sys
import tempfile
from itertools import count
from pathlib import Path

from verdicts import against, finish

import shaketable as st

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples" / "stress"
FOLDER = Path(tempfile.mkdtemp(prefix="bench-stress-"))
MIB, RATE = 2**20, 40
NUMBERS = count()
# What each request does, the meter, and how much that grows with a request.
LEAKING = [
    ("leak/16", "rss", 16 * 1024),
    ("heap/64", "rss", 64 * 1024),
    ("leak/128/sawtooth/256", "rss", 128 * 1024),
    ("files/1", "open_files", 1),
    ("threads/1", "threads", 1),
]
SOUND = ["nothing/0", "cache/60", "cache/200", "sawtooth/256", "jitter/8"]


def stress(*arguments, **options):
    out = FOLDER / f"run-{next(NUMBERS)}"
    summary = st.stress(*arguments, out=out, **options)
    events = map(json.loads, (out / "history.jsonl").read_text().splitlines())
    return summary, [event for event in events if event["event"] == "reading"]


def to_400_mib(what, command, span, most, **options):
    summary, readings = stress(command=command, inputs={"n": span}, targets={"peak-rss": "400MiB"}, **options)
    peaks = [each["values"]["peak-rss"] or float("inf") for each in readings]
    near = next((number for number, peak in enumerate(peaks, 1) if abs(peak / MIB / 400 - 1) <= 0.02), 999)
    over, is_ceiling = max(peaks) / MIB / 400 - 1, options.get("ceiling")
    met = summary["settled"] and near <= most and not (is_ceiling and over > 0.01)
    limit = f"{most} cases{', +1%' if is_ceiling else ''}"
    against(f"{what}{', ceiling' if is_ceiling else ''}", f"{near} cases, at most {over:+.1%}", limit, met)


def settling():
    for ceiling in (False, True):
        for start in (2, 120):
            command = [sys.executable, EXAMPLES / "matmul.py", "{{n}}"]
            to_400_mib(f"matrices from {start}", command, "2..20000", 15, start=start, ceiling=ceiling)
        for shape, span in (("linear", "1..2000000"), ("cubic", "1..2000"), ("saturating", "1..100000")):
            to_400_mib(shape, [sys.executable, "-S", HERE / "hog.py", shape, "{{n}}"], span, 20, ceiling=ceiling)


def figure_5():
    summary, readings = stress(EXAMPLES / "leak.yaml", settings={"python": sys.executable})
    orders = [each["inputs"]["multiply.n"] for each in readings]
    fell = f"N fell from {summary['holds'][0]['nearest']['input']:g} to {orders[-1]:g}"
    against("a leak under a hold", f"leak is {summary['leak']}, and {fell}", "true", summary["leak"])


def redis():
    summary, readings = stress(EXAMPLES / "redis.yaml")
    held = readings[summary["holds"][0]["settling_readings"] - 1 :]
    cpu = [100 * each["values"]["cpu"] for each in held]
    away = statistics.fmean(abs(each - 30) for each in cpu)
    against("Redis at 30% CPU", f"mean {statistics.fmean(cpu):.1f}%, {away:.1f} points away", "3 points", away <= 3)
    error = summary["holds"][1]["mean_error"]
    against("its memory at 100 MiB meanwhile", f"{error:+.1%}", "2%", summary["settled"] and abs(error) <= 0.02)
    print(f"       the tester: {summary['tester']['cpu']:.0%} of a core")


def screening():
    inputs = {f"x{index}": "1..9" for index in range(14)}
    command = [sys.executable, "-S", HERE / "hog.py", "screened", *(f"{{{{{name}}}}}" for name in inputs)]
    right = runs = 0
    for seed in range(10):
        summary, _ = stress(
            command=command,
            inputs={**inputs, "env.MODE": "small,large"},
            targets={"peak-rss": ""},
            screen=True,
            seed=seed,
        )
        right += [each["inputs"] for each in summary["screening"][0]["effects"]] == [["x3"], ["x11", "env.MODE"]]
        runs = max(runs, summary["cases"])
    against(
        "screening 15 inputs",
        f"exactly right {right} times of 10, in {runs} runs",
        "100 runs",
        right == 10 and runs <= 100,
    )


def watch(path, kind, seed):
    campaign = {
        "services": {
            "web": {"start": [sys.executable, str(HERE / "leaky.py"), "{{port.web}}"], "ready": {"tcp": "{{port.web}}"}}
        },
        "operations": {"ask": {"http": f"http://127.0.0.1:{{{{port.web}}}}/{path}"}},
        "workload": {"ask": {"rate": f"{RATE}/s", "arrivals": "poisson"}},
        "meters": {"watched": {kind: "web"}},
        "duration": "8s",
    }
    (FOLDER / "watch.yaml").write_text(json.dumps(campaign))
    return stress(FOLDER / "watch.yaml", seed=seed)[0]


def leaks():
    errors = []
    for seed, (path, kind, each) in enumerate(LEAKING * 4, 100):
        summary = watch(path, kind, seed)
        true_rate = each * summary["operations"]["ask"]["calls"] / summary["operations"]["ask"]["observed_s"]
        errors += [abs(found["rate_per_s"] / true_rate - 1) for found in summary["leaks"]]
    near = sum(error <= 0.2 for error in errors)
    measured = f"{len(errors)} of 20, {near} within 20%, at worst {max(errors):.0%}"
    against("leaks flagged", measured, "19, within 20%", near >= 19)
    flagged = [path for seed, path in enumerate(SOUND * 4, 100) if watch(path, "rss", seed)["leak"]]
    against("sound runs flagged", f"{len(flagged)} of 20 {flagged or ''}", "1", len(flagged) <= 1)


if __name__ == "__main__":
    for part in (settling, figure_5, redis, screening, leaks):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
    finish()
