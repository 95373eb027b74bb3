"""One run of one tool against a fresh server."""

import json
import re
import subprocess
import sys
import time

from apis import logs

SHAKETABLE = [sys.executable, "-m", "shaketable"]
LONGEST_RUN_S = 1800


def observe(subject, service, command, folder, most=None):
    """Run a tool, and return what the server's log and its data say of the run."""
    before = service.snapshot()
    time.sleep(0.5)  # A server may log a request after it has answered.
    start, began = service.log.stat().st_size, time.monotonic()
    with (folder / "output.txt").open("w") as output:
        done = subprocess.run(command, cwd=folder, stdout=output, stderr=output, timeout=LONGEST_RUN_S)
    seconds = time.monotonic() - began
    time.sleep(0.5)
    log = service.log.read_bytes()[start:]
    (folder / "server.log").write_bytes(log)
    counts = logs.count(subject.read_log(log.decode(errors="replace")), service, subject.selected(service.spec), most)
    if not counts["requests"]:
        sys.exit(f"The tool sent no request:\n{(folder / 'output.txt').read_text()}")
    after = service.snapshot()
    changed = [path for path in before if before[path] != after[path]]
    return counts | {"changed": changed, "seconds": round(seconds), "status": done.returncode}


def schemathesis(subject, program, seed, folder, more_options=()):
    with subject.server.serving(program) as service:
        tuning = subject.tune(service)
        (folder / "spec.json").write_text(json.dumps(tuning.spec))
        (folder / "schemathesis.toml").write_text(tuning.settings)
        paths = sorted({re.escape(operation.split()[1]) for operation in subject.selected(service.spec)})
        command = ["schemathesis", "--config-file", "schemathesis.toml", "run", "spec.json", "--url", service.url]
        command += ["--include-path-regex", f"^({'|'.join(paths)})$", "--seed", str(seed)]
        command += ["--generation-database", "none", "--suppress-health-check", "all"]
        return observe(subject, service, [*command, *tuning.options, *more_options], folder)


def robustness(service, requests, seed, folder, include=()):
    command = [*SHAKETABLE, "robustness", service.spec_url, "--url", service.url]
    command += [word for name, value in service.headers().items() for word in ("--header", f"{name}: {value}")]
    command += [word for glob in include for word in ("--include", glob)]
    return [*command, "--requests", str(requests), "--seed", str(seed), "--out", str(folder / "run")]


def summary_of(folder):
    path = folder / "run" / "summary.json"
    if not path.exists():
        sys.exit(f"Shaketable wrote no summary:\n{(folder / 'output.txt').read_text()}")
    return json.loads(path.read_text())


def shaketable(subject, program, seed, folder, requests):
    with subject.server.serving(program) as service:
        result = observe(
            subject, service, robustness(service, requests, seed, folder, subject.include), folder, requests
        )
    return result | {"findings": confirm(subject, program, summary_of(folder)["findings"], folder / "run")}


def confirm(subject, program, findings, run):
    """Run the findings' scripts against a fresh server, and against another if one of them ends it."""
    waiting, judged = list(findings), []
    while waiting:
        with subject.server.serving(program) as service:
            while waiting and service.process.poll() is None:
                finding = waiting.pop(0)
                kept = {name: finding[name] for name in ("number", "kind", "depends_on", "message")}
                judged.append(kept | {"real": bool(finding["script"]) and reproduces(run / finding["script"], service)})
    return judged


def reproduces(script, service):
    variables = re.findall(r"\{\{env\.(\w*AUTHORIZATION)\}\}", script.read_text())
    environment = {"SHAKETABLE_URL": service.url} | dict.fromkeys(variables, service.tokens.get("alice", ""))
    done = subprocess.run([sys.executable, "-I", script], env=environment, capture_output=True, timeout=LONGEST_RUN_S)
    script.with_suffix(".txt").write_bytes(done.stdout + done.stderr)
    # Python exits with 1 after an uncaught exception too.
    return done.returncode == 1 and b"Traceback (most recent call last)" not in done.stderr
