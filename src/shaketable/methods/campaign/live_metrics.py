"""Counts a run's calls and faults as they happen, and serves them as Prometheus metrics for `run --listen`."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from shaketable.checkers.outages.live import LiveHealth
from shaketable.core.description.campaign import Campaign
from shaketable.core.history import events
from shaketable.core.history.secrets import Redactor, secrets_of
from shaketable.core.printable import printable
from shaketable.engine.runner import Runner
from shaketable.launch.execution import Task
from shaketable.launch.terminal import say
from shaketable.methods.campaign.metrics_server import serving_metrics

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
_RUN_LABELS = ("campaign", "configuration", "scenario")


@dataclass
class _Operation:
    """The calls of one operation in one scenario. Every count starts at 0, so that a rate includes its first call."""

    outcomes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(get_args(events.Result), 0))
    buckets: list[int] = field(default_factory=lambda: [0] * (len(_BUCKETS_S) + 1))
    latency_sum_s: float = 0.0
    health: LiveHealth = field(default_factory=LiveHealth)
    is_down: bool = False

    def add(self, call: events.Call) -> None:
        self.outcomes[call.outcome] += 1
        if call.outcome == "ok":
            latency_s = call.t - call.due
            self.buckets[bisect_left(_BUCKETS_S, latency_s)] += 1
            self.latency_sum_s += latency_s
        self.health.add(call)
        self.is_down = self.health.outage is not None


class LiveRun:
    """The counts of one run. The run's loop writes them and the server's threads only read them, so none waits."""

    def __init__(self, campaign: Campaign, configuration: str) -> None:
        redact = Redactor(secrets_of(campaign).values())
        mask = redact.keeping_words  # The names in events are masked in this way.
        self.labels = (mask(campaign.name), redact(configuration))
        self.operations: dict[str, dict[str, _Operation]] = {}
        self.faults: dict[str, dict[str, int]] = {}
        for each in campaign.scenarios:
            self.operations[mask(each.name)] = {mask(load.operation.name): _Operation() for load in each.loads}
            self.faults[mask(each.name)] = {mask(fault.name): 0 for fault in each.faults}
        self.scenario: str | None = None  # The one whose cycle is under way.
        self._started: dict[int, tuple[str, str]] = {}
        self._held: set[int] = set()

    def take(self, event: events.Event) -> None:
        match event:
            case events.Call():
                operation = self.operations.get(self.scenario or "", {}).get(event.operation)
                if operation and not event.lost:
                    operation.add(event)
            case events.CycleStarted():
                for operation in self.operations.get(event.scenario, {}).values():
                    operation.health, operation.is_down = LiveHealth(), False
                self.scenario = event.scenario
            case events.CycleEnded():
                self.scenario = None
            case events.FaultStarted() if self.scenario in self.faults:
                self._started[event.id] = (self.scenario, event.name)
            case events.FaultHeld() if event.id in self._started and event.id not in self._held:
                self._held.add(event.id)
                self._count_fault(event.id, 1)
            case events.FaultEnded() | events.FaultMissed() if event.id in self._held:
                self._held.remove(event.id)
                self._count_fault(event.id, -1)

    def _count_fault(self, injection: int, change: int) -> None:
        scenario, name = self._started[injection]
        self.faults[scenario][name] = self.faults[scenario].get(name, 0) + change


class LiveMetrics(Collector):
    """The metrics of the run that is under way, and of the one before it, whose last calls may not be scraped yet."""

    def __init__(self) -> None:
        self.runs: tuple[LiveRun, ...] = ()
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def following(self, task: Task, configuration: str) -> Task:
        """The same task, with its events counted here. `configuration` tells the runs of a matrix apart."""
        return replace(task, work=partial(self._follow, task, configuration))

    async def _follow(self, task: Task, configuration: str, runner: Runner) -> None:
        run = LiveRun(task.campaign, configuration)
        self.runs = (*(each for each in self.runs[-1:] if each.labels != run.labels), run)
        with runner.recorder.listeners.subscribed(run.take):
            await task.work(runner)

    def render(self) -> str:
        return generate_latest(self._registry).decode()

    def collect(self) -> Iterator[Metric]:
        of_operation = (*_RUN_LABELS, "operation")
        calls = CounterMetricFamily("shaketable_calls", "The calls that have ended.", labels=(*of_operation, "outcome"))
        latency = HistogramMetricFamily(
            "shaketable_call_latency_seconds",
            "The latency of good calls, from when they were due.",
            labels=of_operation,
        )
        down = GaugeMetricFamily("shaketable_operation_down", "1 while the operation is down.", labels=of_operation)
        faults = GaugeMetricFamily(
            "shaketable_faults_in_place",
            "The injections of the fault that are in place.",
            labels=(*_RUN_LABELS, "fault"),
        )
        for run in self.runs:
            for scenario, operations in run.operations.items():
                for name, operation in operations.items():
                    labels = list(map(printable, (*run.labels, scenario, name)))
                    for outcome, count in operation.outcomes.items():
                        calls.add_metric([*labels, outcome], count)
                    bounds = [*map(str, _BUCKETS_S), "+Inf"]
                    buckets = list(zip(bounds, accumulate(operation.buckets.copy()), strict=True))
                    latency.add_metric(labels, buckets, operation.latency_sum_s)
                    if scenario == run.scenario and operation.health.calls:  # Without calls, nothing is known.
                        down.add_metric(labels, operation.is_down)
                for name, count in run.faults[scenario].copy().items():
                    faults.add_metric(list(map(printable, (*run.labels, scenario, name))), count)
        yield from (calls, latency, down, faults)


@contextmanager
def listening(listen: str) -> Iterator[LiveMetrics]:
    """Serve live metrics at [ADDRESS:]PORT until the block ends. Raises InputError if that cannot be listened on."""
    metrics = LiveMetrics()
    with serving_metrics(listen, metrics.render) as url:
        say(f"Serving live metrics at {url}")
        yield metrics
