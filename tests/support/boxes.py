"""Starts containers in the shared lab, and looks at them without Shaketable."""

import json
from contextlib import contextmanager

from support.bench import SHAKETABLE, wait_until

HELPER = "lab/helper:1"


class Boxes:
    """The containers of one test."""

    def __init__(self, bench, lab):
        self.bench, self.lab, self.names = bench, lab, []

    def start(self, **containers):
        """Each value is the options, the image and the command for `docker run`."""
        self.names += containers
        starts = "".join(f"docker run -d --name {name} {rest} & " for name, rest in containers.items())
        self.lab.sh(f"{starts} wait")
        assert all(each["State"]["Running"] for each in self.inspect(*containers))

    def inspect(self, *names):
        return json.loads(self.lab.run("docker", "container", "inspect", *names).stdout)

    def pid(self, name):
        return self.inspect(name)[0]["State"]["Pid"]

    def state_of(self, pid):
        return self.lab.sh(f"cut -d' ' -f3 /proc/{pid}/stat").strip()

    def tables(self, name):
        return self.lab.sh(f"nsenter -t {self.pid(name)} -n nft list tables").strip()

    def helpers(self):
        return self.lab.sh("docker ps -aq --filter label=shaketable.run").split()

    def write(self, campaign):
        self.bench.write(json.dumps(campaign))
        return "campaign.yaml"

    def check(self, campaign, **options):
        return self.lab.shaketable("check", self.write(campaign), **options)

    def run(self, campaign):
        """Run a campaign that must be valid, and return its summary."""
        done = self.lab.shaketable("run", self.write(campaign), "--out", self.bench.new_out())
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


@contextmanager
def boxes_in(bench, lab):
    lab.need_images("lab/bare:1")
    boxes = Boxes(bench, lab)
    try:
        yield boxes
    finally:
        lab.run("docker", "rm", "-f", *boxes.names, *boxes.helpers())


def idle_campaign(services, faults, duration="1s"):
    """A campaign whose workload does not depend on its services."""
    load = {"operations": {"idle": {"run": ["true"]}}, "workload": {"idle": {"rate": "2/s"}}}
    return {"services": services, "faults": faults, "duration": duration, **load}
