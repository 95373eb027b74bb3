"""Gives an operation the captured values that it uses. If there are none, it calls the operation that makes them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any

from msgspec import structs

from shaketable.core.description.arguments import NoValue, draw_arguments
from shaketable.core.description.captures import CaptureNeed
from shaketable.core.description.operations import Operation
from shaketable.core.errors import InputError
from shaketable.core.templates import MissingValue, Values
from shaketable.engine.calls.answers import Answer
from shaketable.engine.calls.capture_stock import CaptureLoan, CaptureStock
from shaketable.engine.calls.capturing import captured_from, is_usable, learn_secrets_of
from shaketable.engine.calls.user_session import UserSession

_DRAWS = 3
# Calls an operation with these arguments in a session, with its captures and its `until`, and records nothing.
Produce = Callable[[Operation, Mapping[str, Any], UserSession], Awaitable[Answer]]


class NoCapture(Exception):
    """A call cannot be made, because a value that it uses could not be had. `answer` stands for the call's own."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.detail)
        self.answer = answer


@dataclass
class CallCaptures:
    """The captures of one call: those that it was lent, and those that it makes."""

    operation: Operation
    stock: CaptureStock
    loans: Sequence[CaptureLoan]
    values: dict[str, Any]
    # A call that is cancelled may have taken effect.
    may_have_acted: bool = True
    _made: dict[str, Any] = field(default_factory=dict)

    def take_from(self, answer: Answer) -> Answer:
        """Note the call's reply. It is a wrong answer if it reports success and lacks a value to capture."""
        was_refused = answer.outcome == "refused" and answer.status not in (404, 410)
        self.may_have_acted = not (was_refused or answer.never_arrived or answer.unsent)
        captures = self.operation.captures
        if any(each.looks_secret for each in captures):
            learn_secrets_of(answer)
        if not answer.ok:
            return answer
        try:
            self._made = captured_from(answer, captures)
        except MissingValue as missing:
            if answer.status_allowed and (answer.status or 0) >= 400:
                return answer
            return structs.replace(answer, outcome="failed", detail=f"wrong answer: {missing}", is_wrong=True)
        self.values |= self._made
        return answer

    def publish(self) -> None:
        """Let other calls use what this one captured, now that its work is done."""
        if all(map(is_usable, self._made.values())):
            self.stock.add(self._made, self.loans)


class CaptureSupply:
    """`on_extra_call` is told of each operation that had to wait for another to be called first."""

    def __init__(
        self,
        operations: Mapping[str, Operation],
        values: Values,
        produce: Produce,
        on_extra_call: Callable[[str, str], object],
    ) -> None:
        self._operations, self._values, self._produce, self._on_extra_call = operations, values, produce, on_extra_call
        # It has no seed, because workers and later runs must not make up the same names.
        self._random = Random()

    @asynccontextmanager
    async def lending(self, operation: Operation, user: UserSession, *, is_timed: bool) -> AsyncIterator[CallCaptures]:
        """Raises NoCapture."""
        loans: list[CaptureLoan] = []
        captures = None
        try:
            for need in operation.needs:
                loan = user.stock.borrow(need)
                if loan is None and is_timed:
                    self._on_extra_call(operation.name, need.producer)
                loans.append(loan or await self._make(operation, need, user))
            values = {name: value for loan in reversed(loans) for name, value in loan.thing.values.items()}
            captures = CallCaptures(operation, user.stock, loans, values)
            yield captures
        finally:
            for loan in loans:
                loan.end(is_consumed=captures is not None and captures.may_have_acted)

    async def stock_up(self, operations: Iterable[Operation], user: UserSession) -> None:
        """Make enough things for each operation to be called at the same moment. Raises NoCapture."""
        async with AsyncExitStack() as held:
            for operation in operations:
                captures = await held.enter_async_context(self.lending(operation, user, is_timed=False))
                captures.may_have_acted = False

    async def _make(self, operation: Operation, need: CaptureNeed, user: UserSession) -> CaptureLoan:
        producer = self._operations[need.producer]
        for _ in range(_DRAWS):
            try:
                arguments = draw_arguments(producer, None, self._random)
            except (InputError, NoValue) as error:
                answer = Answer("dropped", str(error))
                break
            answer = await self._produce(producer, arguments, user)
            if answer.ok and (loan := user.stock.borrow(need)):
                return loan
            is_about_the_values = answer.ok or (answer.outcome == "refused" and answer.status != 429)
            if not (is_about_the_values and arguments):
                break
        if answer.never_arrived and answer.outcome == "failed" and self._share_a_server(operation, producer):
            raise NoCapture(Answer("failed", answer.detail, never_arrived=True))
        why = answer.detail or "it captured no value that can be used"
        detail = f"'{operation.name}' needs a value from '{producer.name}', which gave none: {why}"
        raise NoCapture(Answer("dropped", detail, retry_after_s=answer.retry_after_s))

    def _share_a_server(self, *operations: Operation) -> bool:
        """If one of them cannot connect, then neither could the other, so its outage is real."""
        addresses = [each.call_spec.request_address(self._values) for each in operations]
        places = {address and address.origin and (address.origin, address.route) for address in addresses}
        return len(places) == 1 and None not in places and len({each.call_spec.host for each in operations}) == 1
