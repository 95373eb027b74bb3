"""Gives a workload the objects that a spec's operations need, and reads them back after the faults."""

import asyncio

from shaketable.control.options import StressOptions
from shaketable.core.description.actions import Action
from shaketable.core.history.events import Call, Event
from shaketable.core.units import plural
from shaketable.engine.calls.answers import Answer
from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner
from shaketable.engine.workload.arrivals import random_stream
from shaketable.engine.workload.observers import NotObservable, WorkloadObserver
from shaketable.openapi.connection import ApiConnection
from shaketable.openapi.live.fixtures import Fixtures, NothingToCall
from shaketable.openapi.operations import ApiCall
from shaketable.openapi.options import KEY, ApiOptions
from shaketable.openapi.protocol import ApiClient
from shaketable.openapi.steps import ApiReply

# In the mix, an operation that only reads is chosen this many times as often as one that writes.
_READ_WEIGHT = 3
_MOST_NAMED = 5


class ApiWorkload(WorkloadObserver):
    """Makes the objects before each cycle, and removes them after it."""

    def __init__(self, runner: Runner, options: ApiOptions) -> None:
        self._runner, self._connection = runner, ApiConnection(runner, options)
        self._calls = _loaded_calls(runner, options)
        self._choices = random_stream(runner.seed, KEY)
        self._fixtures: Fixtures | None = None
        self._said: set[str] = set()
        self._must_not_fail = options.must_not_fail
        self._failures = 0
        self._has_lost = False
        self._first_failure = ""
        client = runner.caller.client(KEY)
        assert isinstance(client, ApiClient)
        self._client = client

    async def before_cycle(self) -> None:
        if not self._calls:
            return
        ids = list(dict.fromkeys(operation.id for call in self._calls for operation in call.operations))
        try:
            self._fixtures = await Fixtures.open(await self._connection.open(), ids, self._runner.seed)
        except RunError as error:
            raise NotObservable(str(error)) from None
        self._account_for(self._fixtures.unreached)
        self._client.make_call = self._call

    def _account_for(self, unreached: dict[str, str]) -> None:
        """An operation that the user named must work. The mix goes on without those that do not."""
        for call in self._calls:
            missing = [each.id for each in call.operations if each.id in unreached]
            if len(missing) == len(call.operations):
                what = "operation of the spec" if call.is_mix else f"call of '{missing[0]}'"
                example = f"{missing[0]}: " if call.is_mix else ""
                raise NotObservable(f"No {what} got a 2xx in the set-up. {example}{unreached[missing[0]]}")
            if missing:
                reasons = _some([f"{name} ({unreached[name]})" for name in missing])
                note = (
                    f"The mix leaves out {plural(len(missing), 'operation')} that got no 2xx in the set-up: {reasons}"
                )
                if note not in self._said:
                    self._said.add(note)
                    self._runner.recorder.add_diagnostic("note", "left-out", note)

    async def _call(self, action: Action) -> Answer:
        assert isinstance(action, ApiCall) and self._fixtures
        fixtures = self._fixtures
        candidates = [each for each in action.operations if each.id not in fixtures.unreached]
        while candidates:
            weights = [_READ_WEIGHT if each.is_safe else 1 for each in candidates]
            (operation,) = self._choices.choices(candidates, weights)
            try:
                return _answer(await fixtures.call(operation.id), f"{operation.id}: " if action.is_mix else "")
            except NothingToCall:
                candidates.remove(operation)
        return Answer("dropped", "no object was left to call it on (make objects as fast as they go)", unsent=True)

    def on_event(self, event: Event) -> None:
        if (
            isinstance(event, Call)
            and event.outcome in ("failed", "unknown")
            and event.operation in self._must_not_fail
        ):
            self._failures += 1
            self._first_failure = self._first_failure or f"'{event.operation}': {event.detail}"

    async def after_cycle(self) -> None:
        if self._fixtures is None:
            return
        recorder = self._runner.recorder
        if self._failures:
            calls = plural(self._failures, "valid call")
            message = f"{calls} got a server error or no reply. The first was of {self._first_failure}"
            recorder.add_diagnostic("finding", "internal-error", message)
        try:
            lost = await self._fixtures.lost()
        except RunError as error:
            recorder.add_diagnostic("doubt", "unread", f"The run's objects could not be read back. {error}")
            return
        if lost:
            self._has_lost = True
            message = f"The service lost {plural(len(lost), 'acknowledged change')}: {_some(lost)}"
            recorder.add_diagnostic("finding", "lost", message)

    async def close_cycle(self) -> None:
        fixtures, self._fixtures, self._client.make_call = self._fixtures, None, None
        try:
            # A service that has lost objects may have given their ids to those of other clients.
            if fixtures and not self._has_lost:
                await fixtures.close()
        finally:
            await asyncio.shield(self._connection.close(needs_proof=self._has_lost))


def _loaded_calls(runner: Runner, options: ApiOptions) -> list[ApiCall]:
    """A stress test that has only trials has no scenario left, and a controller may bring a load of its own."""
    campaign, stress = runner.campaign, StressOptions.of(runner.campaign)
    names = [load.operation.name for scenario in campaign.scenarios for load in scenario.loads] or [*options.loaded]
    names += [each.operation for each in stress.inputs]
    if stress.highest_load:
        names.append(stress.highest_load.input.operation)
    actions = [campaign.system.operations[name].call_spec.action for name in dict.fromkeys(names)]
    return [action for action in actions if isinstance(action, ApiCall)]


def _answer(reply: ApiReply, prefix: str) -> Answer:
    if reply.ok:
        return Answer("ok", None, reply.status, reply.text)
    if reply.status is None:
        return Answer("unknown", f"{prefix}{reply.text}")
    detail = f"{prefix}HTTP {reply.status}: {reply.text.strip()}".removesuffix(": ")
    return Answer("refused" if reply.is_a("4xx") else "failed", detail, reply.status, reply.text)


def _some(texts: list[str]) -> str:
    more = f"; and {len(texts) - _MOST_NAMED:,} more" if len(texts) > _MOST_NAMED else ""
    return "; ".join(text.rstrip(".") for text in texts[:_MOST_NAMED]) + more + "."
