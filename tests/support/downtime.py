"""Compares the downtime that a run reports with what an independent prober saw."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.bench import operation

INTERVAL_S = 0.2
# TCP sends a lost SYN again after whole seconds. A timeout of whole seconds would race with that.
TIMEOUT_S = 1.5
BOUND_S = 2 * INTERVAL_S + 0.05


def load_on(urls):
    """A campaign's keys that call each named URL as the prober does."""
    return {
        "operations": {
            name: {"http": {"url": url, "connections": "new"}, "timeout": f"{TIMEOUT_S}s"} for name, url in urls.items()
        },
        "workload": {name: {"rate": f"{1 / INTERVAL_S:g}/s"} for name in urls},
    }


@contextmanager
def probing(lab, targets):
    """Probe each named `[ADDRESS:]PORT`. When the block ends, the result holds the seconds that each name was down."""
    words = [sys.executable, Path(__file__).with_name("port_prober.py"), INTERVAL_S, TIMEOUT_S, *targets.values()]
    down_s = {}
    with lab.start(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as prober:
        assert prober.stdout.readline() == "probing\n"
        yield down_s
        by_target = json.loads(prober.communicate("")[0])
    down_s |= {name: by_target[str(target)] for name, target in targets.items()}


def assert_downtime_agrees(summary, down_s, names):
    """Each of these operations has the prober's downtime, within two probe intervals plus 50 ms."""
    pairs = {name: (operation(summary, name)["downtime_s"], round(down_s[name], 3)) for name in names}
    print("Reported and probed downtime:", pairs)
    assert all(abs(reported - probed) <= BOUND_S for reported, probed in pairs.values()), pairs
