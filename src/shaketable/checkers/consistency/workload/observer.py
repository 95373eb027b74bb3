"""Connects the consistency workloads and the watch on leaders to the cycles of a run, here and on workers."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from shaketable.checkers.consistency.events import (
    CallAnswered,
    CallSent,
    ClientsFinished,
    ClientsStarted,
    ExplanationsGiven,
)
from shaketable.checkers.consistency.options import ConsistencyOptions
from shaketable.checkers.consistency.workload.base import ModelWorkload
from shaketable.checkers.consistency.workload.clients import Share
from shaketable.checkers.consistency.workload.leaders import watch_leaders
from shaketable.checkers.consistency.workload.models import WORKLOADS
from shaketable.core.history.events import Event
from shaketable.engine.calls.invoker import Attempt
from shaketable.engine.runner import Runner
from shaketable.engine.workload.observers import MakeObserver, Performer, WorkloadObserver


class _CallingObserver(WorkloadObserver):
    """Makes the calls of the bound operations in this process."""

    def __init__(self, runner: Runner, options: ConsistencyOptions) -> None:
        self.runner, self.options = runner, options
        self.workloads: list[ModelWorkload] = []

    def performer(self, operation: str) -> Performer | None:
        for index, binding in enumerate(self.options.bindings):
            for function, bound in binding.operations.items():
                if bound.name == operation:
                    return partial(self._perform, index, function)
        return None

    async def _perform(self, index: int, function: str, attempt: Attempt) -> bool:
        return await self.workloads[index].perform(function, attempt)

    async def open(self, shares: Sequence[Share]) -> None:
        self.workloads = [
            WORKLOADS[binding.claim.model](self.runner, binding, share)
            for binding, share in zip(self.options.bindings, shares, strict=True)
        ]
        for workload in self.workloads:
            await workload.clients.open()

    async def close_cycle(self) -> None:
        workloads, self.workloads = self.workloads, []
        await asyncio.gather(*(each.clients.close() for each in workloads))


class _WorkerObserver(_CallingObserver):
    """A worker's clients, for one cycle."""

    def __init__(self, shares: Sequence[Share], runner: Runner) -> None:
        super().__init__(runner, runner.campaign.options["consistency"])
        self._shares = shares

    async def before_cycle(self) -> None:
        await self.open(self._shares)


class _WorkloadProgress:
    """What the clients of all processes have done so far in one workload."""

    def __init__(self) -> None:
        self.changed_keys: set[int] = set()
        self.highest_value = 0
        # Messages that were sent and may still be in the queue.
        self.unseen: set[int] = set()
        self._sent: dict[int, CallSent] = {}

    def add(self, event: CallSent | CallAnswered) -> None:
        if isinstance(event, CallAnswered):
            sent = self._sent.pop(event.client)
            if sent.function == "dequeue":
                self.unseen.discard(event.output)
            elif sent.function == "enqueue" and event.outcome != "ok":
                self.unseen.discard(sent.input)
            return
        self._sent[event.client] = event
        value = event.input[1] if event.function == "cas" else event.input
        for _, key, each in event.input if event.function == "txn" else [(None, event.key, value)]:
            if key is not None and each is not None:
                self.changed_keys.add(key)
                self.highest_value = max(self.highest_value, each)
        if event.function == "enqueue":
            self.unseen.add(value)


class ConsistencyObserver(_CallingObserver):
    """The coordinator's side. It also prepares each cycle, reads everything back after it, and watches the leaders."""

    def __init__(self, runner: Runner, options: ConsistencyOptions) -> None:
        super().__init__(runner, options)
        self._numbers = itertools.count(1)
        self._progress: dict[int, _WorkloadProgress] = {}
        self._watching: asyncio.Task[None] | None = None

    def on_event(self, event: Event) -> None:
        if isinstance(event, CallSent | CallAnswered):
            self._progress[event.workload].add(event)

    async def before_cycle(self) -> None:
        runner, shares = self.runner, []
        self._record_explanations()
        # Values never repeat within a run, so an object that cycles share can tell an earlier cycle's from its own.
        first_value = 1 + max((each.highest_value for each in self._progress.values()), default=0)
        for binding in self.options.bindings:
            number = next(self._numbers)
            prefix = f"{runner.fleet.common['tag']}-{number}-"
            self._progress[number] = _WorkloadProgress()
            shares.append(Share(workload=number, key_prefix=prefix, first_value=first_value))
            started = ClientsStarted(runner.recorder.now(), number, binding.claim, prefix, binding.has_fresh_keys)
            started.operations = {function: each.name for function, each in binding.operations.items()}
            runner.recorder.record(started)
        await self.open(shares)
        for workload in self.workloads:
            await workload.prepare()
        if self.options.one_leader:
            self._watching = asyncio.create_task(watch_leaders(runner, self.options.one_leader))

    def for_workers(self, count: int) -> Sequence[MakeObserver]:
        for workload in self.workloads:
            workload.share = replace(workload.share, count=count + 1)
            workload.update_share()
        return [
            partial(_WorkerObserver, [replace(each.share, index=index) for each in self.workloads])
            for index in range(1, count + 1)
        ]

    def _record_explanations(self) -> None:
        """They are recorded around every cycle, since a fault can change the settings on which they rest."""
        if rules := self.runner.campaign.explanations:
            self.runner.recorder.record(ExplanationsGiven(self.runner.recorder.now(), rules))

    async def after_cycle(self) -> None:
        self._record_explanations()
        for workload in self.workloads:
            progress = self._progress[workload.share.workload]
            await workload.finish(progress.changed_keys, progress.unseen)
            if not self.runner.stop.requested:
                self.runner.recorder.record(ClientsFinished(self.runner.recorder.now(), workload.share.workload))

    async def close_cycle(self) -> None:
        watching, self._watching = self._watching, None
        if watching:
            watching.cancel()
            await asyncio.wait([watching])
            if not watching.cancelled():
                watching.result()  # If a defect ended it, this raises the defect.
        await super().close_cycle()
