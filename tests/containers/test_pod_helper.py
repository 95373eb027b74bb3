"""A helper pod ends by itself, but never while a fault's timer runs in it."""

import json
import time

from support.bench import wait_until
from support.boxes import HELPER
from support.pods import namespace_in

from shaketable.engine.leases.shell import library
from shaketable.runtimes.kubernetes.helper import helper_manifest

LEASE = "mkdir /tmp/shaketable-1; touch /tmp/shaketable-1/open; sleep 600 & echo $! >/tmp/shaketable-1/timer"
BEGINNINGS = {
    "idle": "",
    "renewed": "while renew_helper; do sleep 0.2; done &",
    "timing": LEASE,
    "healed": f"{LEASE}; rm /tmp/shaketable-1/open",
    "timer-died": f"{LEASE}; kill $!; wait",
}


def test_a_helper_ends_unless_it_is_renewed_or_holds_a_timer(bench, kubernetes_lab):
    with namespace_in(bench, kubernetes_lab) as namespace:
        scripts = {name: f"{library('engine/hosts/helper')}\n{first}\nlive 3" for name, first in BEGINNINGS.items()}
        namespace.create(*(helper_manifest(HELPER, "lab", name, "t", ["sh", "-c", sh]) for name, sh in scripts.items()))

        def phases():
            pods = json.loads(namespace.kubectl("get pods --output json"))["items"]
            return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in pods}

        expected = dict.fromkeys(BEGINNINGS, "Succeeded") | {"renewed": "Running", "timing": "Running"}
        wait_until(lambda: phases() == expected, 60, 0.5)
        time.sleep(3)  # Those that started last have now had their three seconds too.
        assert phases() == expected
