"""The time of `check` against the number of faults. Ten times the faults may take at most 12 times as long.

The command is timed in this process, after a first call, so that the fixed cost of starting cannot hide any growth.
"""

import gc
import os
import sys
import tempfile
import time
from pathlib import Path

from verdicts import against, finish

from shaketable.cli.arguments import parse
from shaketable.cli.check import check

LIMIT = 12
ROUNDS = 5
HEAD = """
services:
  web: {start: [sleep, "60"]}
operations:
  home: {run: ["true"]}
workload:
  home: {rate: 1/s}
"""


def alike(count):
    """Faults that have no name, so that each must be numbered."""
    faults = [f"  - {{type: freeze, service: web, at: [{2 * n + 1}s], lasts: 1s}}" for n in range(count)]
    return "\n".join([HEAD, f"duration: {2 * count + 2}s", "faults:", *faults])


def in_scenarios(count):
    fault = "{type: crash, service: web, at: [1s], lasts: 1s}"
    return "\n".join([HEAD, "duration: 5s", "scenarios:", *(f"  s{n}: {{faults: [{fault}]}}" for n in range(count))])


def cpu_seconds(path):
    """The CPU time of one `check`, with that of the programs that it starts."""
    options = parse(["check", str(path)])
    gc.collect()
    before = time.process_time() + sum(os.times()[2:4])
    check(options)
    return time.process_time() + sum(os.times()[2:4]) - before


def measure(campaign, folder):
    """The best time for 100 faults and for 1,000."""
    paths = [folder / f"{count}.yaml" for count in (100, 1000)]
    for path in paths:
        path.write_text(campaign(int(path.stem)))
    stdout, stderr = os.dup(1), os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
            rounds = [[cpu_seconds(path) for path in paths] for _ in range(ROUNDS)]
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
    return [min(times) for times in zip(*rounds, strict=True)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        for what, campaign in (("in one scenario", alike), ("in a scenario each", in_scenarios)):
            few, many = measure(campaign, Path(folder))
            measured = f"{many / few:.1f} times as long ({many:.2f} s and {few:.2f} s)"
            against(f"check with 1,000 faults and with 100, {what}", measured, f"{LIMIT} times", many / few <= LIMIT)
    finish()


if __name__ == "__main__":
    main()
