"""Tests from an OpenAPI spec beside Schemathesis, on real services, counted from each server's own log.

python bench_openapi.py [PART ...] [--tool TOOL] [--seeds 1 2 3] [--results FILE] [--keep FOLDER]

The programs schemathesis, gitea, kinto and prefect must be on the PATH. For each seed, Shaketable gets as many requests
as Schemathesis sent. With --results, one tool can run alone beside the other's stored results.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from apis import trials
from apis.subjects import SUBJECTS
from openapi.services import tracker
from verdicts import against, finish

TOOLS = ["schemathesis", "shaketable"]
PARTS = [*SUBJECTS, "plan", "sound"]
SOUND_REQUESTS = 10_000


def find_program(part, name, source):
    program = shutil.which(name)
    if not program:
        print(f"Skipped {part}: it needs {source} on the PATH.")
    return program


def new_folder(parent, name):
    shutil.rmtree(parent / name, ignore_errors=True)
    (parent / name).mkdir(parents=True)
    return parent / name


def load(path):
    return json.loads(path.read_text()) if path.exists() else {}


def measure(name, tool, seed, options):
    subject = SUBJECTS[name]
    program = find_program(name, name, subject.install)
    if not program:
        return
    folder = new_folder(options.keep, f"{name}-{tool}-{seed}")
    if tool == "schemathesis":
        if not find_program(name, tool, "schemathesis from PyPI"):
            return
        result = trials.schemathesis(subject, program, seed, folder)
    else:
        peer = load(options.results).get(f"{name} schemathesis {seed}")
        if not peer:
            print(f"Skipped {name}: Shaketable needs the number of requests that Schemathesis sent with seed {seed}.")
            return
        result = trials.shaketable(subject, program, seed, folder, peer["requests"])
    options.results.write_text(json.dumps(load(options.results) | {f"{name} {tool} {seed}": result}, indent=1))


def describe(title, run):
    print(
        f"{title}: {run['requests']} requests counted of {run['sent']} in {run['seconds']} s, "
        f"{len(run['reached'])} of {len(run['reached'] + run['unreached'])} operations with a 2xx, "
        f"{len(run['errors'])} distinct server errors, {len(run['changed'])} earlier objects or lists changed"
    )
    for site, operations in run["errors"].items():
        print(f"    {site}: {', '.join(operations)}")
    for finding in run.get("findings", ()):
        if not finding["real"]:
            print(f"    Finding {finding['number']} was not reproduced: {finding['message']}")


def median_count(runs, key):
    return median(len(run[key]) for run in runs)


def is_corrupting_race(finding):
    return finding["real"] and (finding["kind"], finding["depends_on"]) == ("corrupted", "concurrency")


def judge(name, ours, theirs):
    errors, peer_errors = median_count(ours, "errors"), median_count(theirs, "errors")
    least = peer_errors
    if name == "gitea":
        least = max(12, 1.5 * peer_errors)
        reached, peer_reached = median_count(ours, "reached"), median_count(theirs, "reached")
        against("gitea, operations with a 2xx", f"{reached} (Schemathesis: {peer_reached})", "38", reached >= 38)
        raced = [any(map(is_corrupting_race, run["findings"])) for run in ours]
        against("gitea, a race that corrupts", f"{sum(raced)} of {len(raced)} seeds", "most", median(raced) == 1)
    measured = f"{errors} (Schemathesis: {peer_errors})"
    against(f"{name}, distinct server errors", measured, f"at least {least}", errors >= least)
    real = [finding["real"] for run in ours for finding in run["findings"]]
    if real:
        against(f"{name}, findings reproduced", f"{sum(real)} of {len(real)}", "9 of 10", sum(real) >= 0.9 * len(real))
    changed = sorted({path for run in ours for path in run["changed"]})
    against(f"{name}, earlier data that changed", ", ".join(changed) or "none", "none", not changed)


def compare(name, options):
    for tool in options.tool or TOOLS:
        for seed in options.seeds:
            measure(name, tool, seed, options)
    results, runs = load(options.results), {tool: [] for tool in TOOLS}
    for tool in TOOLS:
        for seed in options.seeds:
            if run := results.get(f"{name} {tool} {seed}"):
                describe(f"{name}, {tool}, seed {seed}", run)
                runs[tool].append(run)
    if all(len(own) == len(options.seeds) for own in runs.values()):
        judge(name, runs["shaketable"], runs["schemathesis"])


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def plan(options):
    subject = SUBJECTS["gitea"]
    program = find_program("plan", "gitea", subject.install)
    if not program:
        return
    with subject.server.serving(program) as service:
        command = [*trials.SHAKETABLE, "plan", service.spec_url, "--url", service.url]
        folder, before = new_folder(options.keep, "plan"), children_cpu_s()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        spent = children_cpu_s() - before
    against("the plan of Gitea's whole spec", f"{spent:.1f} CPU s", "10 CPU s", spent < 10)


def sound(options):
    """A run may end before its limit, so runs with further seeds follow until the requests are spent."""
    sent, findings, intact, seed = 0, [], True, options.seeds[0]
    while sent < SOUND_REQUESTS:
        folder = new_folder(options.keep, f"sound-{seed}")
        with tracker.serving() as service, (folder / "output.txt").open("w") as output:
            before, command = service.snapshot(), trials.robustness(service, SOUND_REQUESTS, seed, folder)
            subprocess.run(command, cwd=folder, stdout=output, stderr=output, timeout=trials.LONGEST_RUN_S)
            intact = intact and service.snapshot() == before
        findings += trials.summary_of(folder)["findings"]
        if not service.requests:
            break
        sent, seed = sent + len(service.requests), seed + 1
    for finding in findings:
        print(f"    {finding['message']}")
    measured = f"{len(findings)} in {sent} requests"
    against("findings on a sound service", measured, f"0 in {SOUND_REQUESTS}", not findings and sent >= SOUND_REQUESTS)
    against("its data afterwards", "as before" if intact else "changed", "as before", intact)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="run only this tool")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--results", type=Path, help="a JSON file that keeps the results")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the logs and the run folders")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        # The servers are thrown away, so nothing of theirs belongs in the user's ledger.
        os.environ["XDG_STATE_HOME"] = scratch
        options.keep = (options.keep or Path(scratch)).resolve()
        options.results = options.results or Path(scratch, "results.json")
        for part in options.parts or PARTS:
            if part in SUBJECTS:
                compare(part, options)
            else:
                {"plan": plan, "sound": sound}[part](options)
    finish()


if __name__ == "__main__":
    main()
