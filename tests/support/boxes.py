"""Starts containers in the shared lab, and looks at them without Shaketable."""

import json
from contextlib import contextmanager, suppress

import psutil

from support.bench import SHAKETABLE, wait_until

HELPER = "lab/helper:1"


class Boxes:
    """The containers of one test."""

    def __init__(self, bench, lab, engine="docker"):
        self.bench, self.lab, self.engine, self.names = bench, lab, engine, []

    def start(self, **containers):
        """Each value is the options, the image and the command for `docker run`."""
        self.names += containers
        starts = "".join(f"{self.engine} run -d --name {name} {rest} & " for name, rest in containers.items())
        self.lab.sh(f"{starts} wait")
        assert all(each["State"]["Running"] for each in self.inspect(*containers))

    def inspect(self, *names):
        return json.loads(self.lab.run(self.engine, "container", "inspect", *names).stdout)

    def pid(self, name):
        return self.inspect(name)[0]["State"]["Pid"]

    def address(self, name):
        return self.inspect(name)[0]["NetworkSettings"]["IPAddress"]

    def wait_for_pages(self, *targets):
        """Wait until each `ADDRESS:PORT` serves its page."""
        self.lab.sh("".join(f"until curl -sf -m 5 {each}; do sleep 0.1; done\n" for each in targets))

    def state_of(self, pid):
        return self.lab.sh(f"cut -d' ' -f3 /proc/{pid}/stat").strip()

    def tables(self, name):
        return self.lab.sh(f"nsenter -t {self.pid(name)} -n nft list tables").strip()

    def helpers(self):
        return self.lab.sh(f"{self.engine} ps -aq --filter label=shaketable.run").split()

    def write(self, campaign):
        self.bench.write(json.dumps(campaign))
        return "campaign.yaml"

    def check(self, campaign, **options):
        return self.lab.shaketable("check", self.write(campaign), **options)

    def run(self, campaign, **options):
        """Run a campaign that must be valid, and return its summary."""
        done = self.lab.shaketable("run", self.write(campaign), "--out", self.bench.new_out(), **options)
        assert done.returncode != 2, done.stderr
        self.progress = done.stderr
        return self.bench.summary()

    def launch(self, campaign, faults, **options):
        """Start a run, and return its process once that many faults are in place."""
        log = self.bench.folder / "progress"
        with log.open("w") as file:
            words = [*SHAKETABLE, "run", self.write(campaign), "--out", self.bench.new_out()]
            process = self.lab.start(*words, stdout=file, stderr=file, **options)
        wait_until(lambda: process.poll() is not None or log.read_text().count(": in place") >= faults, 90, 0.05)
        assert process.poll() is None, log.read_text()
        return process

    def kill_with_its_watchdog(self, run):
        watchdogs = []
        for process in self.bench.processes():
            with suppress(psutil.Error):  # The naps of the timers come and go.
                watchdogs += [process] if "leases.watchdog" in " ".join(process.cmdline()) else []
        assert watchdogs
        for process in (*watchdogs, run):
            process.kill()
        run.wait()


@contextmanager
def boxes_in(bench, lab, engine="docker"):
    lab.need_images("lab/bare:1")
    boxes = Boxes(bench, lab, engine)
    try:
        yield boxes
    finally:
        # Podman would otherwise wait for each container to stop.
        lab.run(engine, "rm", "-f", *(["--time=0"] if engine == "podman" else []), *boxes.names, *boxes.helpers())


def idle_campaign(services, faults, duration="1s"):
    """A campaign whose workload does not depend on its services."""
    load = {"operations": {"idle": {"run": ["true"]}}, "workload": {"idle": {"rate": "2/s"}}}
    return {"services": services, "faults": faults, "duration": duration, **load}
