"""Checks the options `jobs` and `cluster`, and makes the pool of workers that they ask for."""

import re
from typing import Any, NamedTuple

from shaketable.config.sources import target_of
from shaketable.core.description.campaign import Campaign
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.engine.workers.messages import JobSpec
from shaketable.engine.workers.pool import WorkerPool
from shaketable.engine.workers.reach import digests, loopback_user
from shaketable.launch.options import count

_MOST_JOBS = 256


class Spread(NamedTuple):
    """Where to spread a run: over a number of local workers, or over the workers of a Dask scheduler."""

    jobs: int | None = None
    cluster: str | None = None

    @property
    def is_asked(self) -> bool:
        return self != NOWHERE


NOWHERE = Spread()


def checked(spread: Spread) -> Spread:
    """Raises InputError for a bad number of jobs, a bad address, or both options at once."""
    jobs, cluster = count("jobs", spread.jobs, _MOST_JOBS), spread.cluster
    if jobs and cluster is not None:
        raise input_error("--jobs and --cluster do not go together.", "Keep one.")
    if cluster is not None and not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", str(cluster)):
        raise input_error("cluster: that is not the address of a scheduler.", "Write one such as tls://10.0.0.1:8786.")
    return spread


def worker_pool_for(
    spread: Spread, method: str, campaign: Campaign, source: Source, options: Any = None
) -> WorkerPool | None:
    """The pool that `spread` asks for, or None. Workers read `source`, so its paths must be absolute."""
    if not spread.is_asked:
        return None
    (jobs, cluster), system = checked(spread), campaign.system
    if system.environment or campaign.provision:
        cause = "Only this process knows what the run makes in its cloud or cluster, so workers cannot share that."
        raise input_error(cause, "Leave out --jobs and --cluster.")
    if not system.is_independent:
        raise input_error(
            "The system does not say that its sessions are independent, so they cannot be spread over workers.",
            "If none can disturb another, write `independent: true` in the campaign, or System(..., independent=True).",
            file=source.files[0] if source.files else None,
        )
    if not source.files:
        cause = "Workers read the System from its file, and it is not at the top of one."
        raise input_error(cause, "Define it there, or give the path of a file.")
    files = [*source.files, *map(str, campaign.included)]
    if system.file and not target_of(source):
        files.append(str(system.file))
    spec = JobSpec(method, source, options, digests(files))
    return WorkerPool(spec, jobs=jobs, cluster=cluster, loopback_user=loopback_user(campaign))
