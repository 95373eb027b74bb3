"""Makes the workers of a search. Each needs a system of its own: the services that it starts, or a lab."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from shaketable.config.merging import UnwrittenDocument, value_of
from shaketable.config.yaml_document import Document
from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import InputError, input_error
from shaketable.core.history.events import Source
from shaketable.core.templates import as_text
from shaketable.engine.workers.messages import JobSpec
from shaketable.engine.workers.pool import WorkerPool
from shaketable.engine.workers.reach import digests
from shaketable.launch.workers import Spread, checked
from shaketable.methods.search.template import lab_settings
from shaketable.methods.search.trials.cluster import ClusterWorker
from shaketable.methods.search.trials.process import TrialProcess, TrialWorker

_FIXED_PORT = re.compile(r"(127\.0\.0\.1|localhost|\[::1\]):\d+")


@dataclass(frozen=True)
class SearchWorkers:
    """The workers that the user asked for. `lab` is the arguments of `shaketable lab`, if each worker needs one."""

    jobs: int = 1
    lab: Sequence[str] | None = None
    pool: WorkerPool | None = None

    def make(self) -> list[TrialWorker]:
        """Call this once the run has begun. The first worker on this machine uses the lab that the search is in."""
        if self.pool:
            return [ClusterWorker(worker) for worker in self.pool.living]
        return [TrialProcess(), *(TrialProcess(lab_prefix(self.lab)) for _ in range(self.jobs - 1))]


def lab_prefix(lab: Sequence[str] | None) -> list[str]:
    return [] if lab is None else [sys.executable, "-m", "shaketable", "lab", *lab, "--"]


def workers_for(spread: Spread, campaign: Campaign, document: Document) -> SearchWorkers:
    """Raises InputError if the workers would share a system."""
    jobs, cluster = checked(spread)
    if cluster is None and (jobs or 1) == 1:
        return SearchWorkers()
    lab = _own_lab(campaign, document)
    if cluster is None:
        return SearchWorkers(jobs or 1, lab)
    files = [] if isinstance(document, UnwrittenDocument) else [document.path.absolute(), *document.included]
    spec = JobSpec("search", Source([]), lab, digests(map(str, files)))
    return SearchWorkers(pool=WorkerPool(spec, jobs=None, cluster=cluster, loopback_user=None))


def _own_lab(campaign: Campaign, document: Document) -> list[str] | None:
    """The lab that each worker needs, or None if it is enough that each starts the services."""
    is_in_a_lab = str(value_of(document.data, "hosts")).lower() == "lab"
    settings = lab_settings(document)
    if is_in_a_lab and settings is not None:
        system = str(value_of(document.data, "system")).lower()
        return ["--system", system, *(f"--set={name}={as_text(value)}" for name, value in settings.items())]
    if campaign.hosts and not is_in_a_lab:
        raise _shared(f"the host '{next(iter(campaign.hosts))}'", "Use `hosts: lab`, so that each gets a lab.")
    if not campaign.services:
        raise _shared("a system that the run does not start", "Give the campaign `services` with `start`.")
    for name, service in campaign.services.items():
        is_deployed = bool(service.hosts and campaign.deployment)
        may_be_attached = not service.hosts and service.control.is_discoverable
        if (service.control.start is None and not is_deployed) or may_be_attached:
            raise _shared(f"the service '{name}'", "Give it `start` alone, so that each worker starts its own.")
    if is_in_a_lab:
        return ["--hosts", str(len(campaign.hosts))]
    if not campaign.ports or _FIXED_PORT.search(repr(document.data)):
        raise _shared("the ports of this machine", "Write each port as {{port.NAME}}, and keep data in {{workdir}}.")
    return None


def _shared(what: str, remedy: str) -> InputError:
    cause = f"The workers would share {what}, so each would see the others' faults."
    return input_error(cause, f"{remedy} Or leave out --jobs and --cluster.")
