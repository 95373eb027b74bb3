"""The clients of one model. Each makes one call at a time, keeps to one address, and records what it sent and saw."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from shaketable.checkers.consistency.events import CallAnswered, CallSent, ClientsDoubted
from shaketable.checkers.consistency.options import OF_THE_HOST, BoundModel
from shaketable.checkers.consistency.workload.replies import ClientResult, ResultReader
from shaketable.core.description.arguments import draw_arguments
from shaketable.core.description.operations import Operation
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.invoker import Attempt
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.runner import Runner
from shaketable.engine.workload.observers import NotObservable


@dataclass(frozen=True, kw_only=True)
class Share:
    """What the clients of one process need to know of a cycle, so that they agree with those of the others."""

    workload: int
    key_prefix: str
    # This process is number `index` of `count`, and takes every `count`th value after `first_value + index`.
    index: int = 0
    count: int = 1
    first_value: int
    # What a set held before the cycle, if its key is not fresh.
    older_values: frozenset[int] = frozenset()
    # What the first calls have shown of the replies. See ResultReader.
    says_yes: bool = False


@dataclass(frozen=True, eq=False)
class Client:
    """One simulated user. `place` has the {{host}} and {{address}} of its calls, if the clients are spread."""

    number: int
    place: Mapping[str, str]
    sessions: SessionPool | None

    @property
    def host(self) -> str | None:
        return self.place.get("host")


class Clients:
    """The clients of one model in one process, for one cycle."""

    def __init__(self, runner: Runner, binding: BoundModel, share: Share, random: Random) -> None:
        self._runner, self._binding, self._share, self._random = runner, binding, share, random
        self.replies = ResultReader(binding.claim.model, binding.field, says_yes=share.says_yes)
        self._puzzled: set[str] = set()
        places = self._places()
        count = max(len(places), 2, binding.clients // max(1, share.count - 1))
        first = 1 + share.index * binding.clients
        self.all = [self._client(first + index, places[index % len(places)]) for index in range(count)]
        self.hosts = {client.host for client in self.all}
        self._idle = list(self.all)
        self._waiting: dict[asyncio.Future[Client], Collection[str | None]] = {}

    def _places(self) -> list[Mapping[str, str]]:
        fleet = self._runner.fleet
        addresses = [each.text(fleet.common) for each in self._binding.addresses]
        if self._binding.hosts:  # Their values follow a container to its new address.
            return [fleet.values(host) for host in self._binding.hosts]
        return [{"host": each, "address": each} for each in addresses] or [{}]

    def _client(self, number: int, place: Mapping[str, str]) -> Client:
        operations = [each for each in self._binding.operations.values() if each.call_spec.action.needs_session]
        if not operations:
            return Client(number, place, None)
        phases = max(map(self._runner.campaign.system.phases_before, operations), key=len)
        return Client(number, place, self._runner.pool(phases, 1, place=place))

    async def open(self) -> None:
        """Open the sessions. Raises NotObservable if one does not open."""
        for problem in await asyncio.gather(*(each.sessions.fill() for each in self.all if each.sessions)):
            if problem:
                raise NotObservable(f"Before any load, {problem}")

    async def close(self) -> None:
        await self._runner.close_pools(each.sessions for each in self.all if each.sessions)

    @asynccontextmanager
    async def idle_client(
        self, within_s: float, *, not_at: Collection[str | None] = ()
    ) -> AsyncIterator[Client | None]:
        """Lend a random idle client whose host is not in `not_at`. None if all of them stay busy."""
        lent: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        try:
            if idle := [each for each in self._idle if each.host not in not_at]:
                lent.set_result(self._random.choice(idle))
                self._idle.remove(lent.result())
            elif within_s:
                self._waiting[lent] = not_at
                await asyncio.wait([lent], timeout=within_s)
                self._waiting.pop(lent, None)
            yield lent.result() if lent.done() else None
        finally:
            self._waiting.pop(lent, None)
            if lent.done():
                self._take_back(lent.result())

    def _take_back(self, client: Client) -> None:
        """Hand the client to the call that has waited longest for one like it."""
        waiter = next((waiter for waiter, not_at in self._waiting.items() if client.host not in not_at), None)
        if waiter is None:
            self._idle.append(client)
        else:
            del self._waiting[waiter]
            waiter.set_result(client)

    def is_spread(self, function: str) -> bool:
        """Whether the calls of a function go to their client's address. If no operation names it, all are taken to."""
        operations = self._binding.operations
        naming = [each for each in operations if set(OF_THE_HOST) & set(operations[each].parameters)]
        return function in naming or not naming

    def doubt(self, message: str) -> None:
        recorder = self._runner.recorder
        recorder.record(ClientsDoubted(recorder.now(), self._share.workload, recorder.message(message)))

    def record_sent(self, client: Client, function: str, key: int | None, sent: Any = None) -> None:
        recorder, name = self._runner.recorder, "txn" if function == "transaction" else function
        host = client.host if self.is_spread(function) else None
        recorder.record(CallSent(recorder.now(), self._share.workload, client.number, name, key, sent, host))

    def record_answered(self, client: Client, result: ClientResult) -> None:
        recorder = self._runner.recorder
        recorder.record(
            CallAnswered(recorder.now(), self._share.workload, client.number, result.outcome, result.output)
        )

    async def send(
        self, client: Client, function: str, values: Mapping[str, Any], attempt: Attempt | None
    ) -> ClientResult:
        """Make one call, without recording it. A call that the load did not plan has no `attempt`."""
        runner, operation = self._runner, self._binding.operations[function]
        attempt = attempt or Attempt(operation, 0, runner.recorder.now(), {})
        place = {name: client.place[name] for name in OF_THE_HOST if name in client.place}
        attempt.arguments = self._arguments(operation, attempt.arguments, {**place, **values})
        answer = await self._answer(client, attempt)
        result = self.replies.read(function, operation.call_spec, answer, values.get("steps"))
        if result.puzzle and function not in self._puzzled:
            self._puzzled.add(function)
            message = f"A reply of '{operation.name}' could not be checked. {result.puzzle}"
            remedy = "If it is an error, have the call fail, or give it `expect`."
            self.doubt(f"{message} {remedy}")
        return result

    def _arguments(self, operation: Operation, drawn: Mapping[str, Any], supplied: Mapping[str, Any]) -> dict[str, Any]:
        """A function gets only the parameters that it declares. A number becomes text if its parameter is text."""
        state = self._runner.campaign.system.state
        arguments = dict(drawn or draw_arguments(operation, state, self._random, leaves_supplied=True))
        for name, value in supplied.items():
            if name in operation.parameters or not operation.call_spec.action.takes_objects:
                is_text = isinstance(arguments.get(name), str) and isinstance(value, int)
                arguments[name] = str(value) if is_text else value
        return arguments

    async def _answer(self, client: Client, attempt: Attempt) -> Answer:
        invoker, pool = self._runner.invoker, client.sessions
        if pool is None:
            return await invoker.call_in(None, attempt)
        session = await pool.take(attempt.operation.call_spec.timeout_s)
        if session is None:
            return Answer("failed", pool.trouble or "its session did not open in time", never_arrived=True)
        is_spoilt = True
        try:
            answer = await invoker.call_in(session, attempt)
            is_spoilt = answer.spoils_session
        finally:
            pool.give_back(session, spoilt=is_spoilt)
        return answer


def with_older_values(share: Share, values: list[int]) -> Share:
    """The share of a cycle that finds these values in its set, and must neither expect nor repeat them."""
    return replace(share, older_values=frozenset(values), first_value=max([share.first_value - 1, *values]) + 1)
