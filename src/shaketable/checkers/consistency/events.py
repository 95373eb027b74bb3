"""The events of the consistency checks. The rules in core/history/events.py hold here too.

Keys and values are stored as the integers that Shaketable chose, so masking a secret never changes a comparison.
"""

from typing import Any

from shaketable.checkers.consistency.calls import Completion
from shaketable.checkers.consistency.results import Claim
from shaketable.core.description.explanations import Explanation
from shaketable.core.history.events import Event


class ClientsStarted(Event, tag="clients-started"):
    """The clients of one model are ready for the next cycle. The system sees key number N as `key_prefix` + N.

    `has_fresh_keys` is false if the operations may ignore the key, so that all cycles act on the same object.
    """

    workload: int
    claim: Claim
    key_prefix: str
    has_fresh_keys: bool
    operations: dict[str, str] = {}  # The name of the operation that stands for each function.


class ExplanationsGiven(Event, tag="explanations-given"):
    """The rules that say whether an anomaly follows from one of the system's settings, or breaks a promise."""

    rules: tuple[Explanation, ...]


class ClientsDoubted(Event, tag="clients-doubted"):
    """Something happened that keeps the calls of this workload from proving a pass."""

    is_forwarded = True

    workload: int
    message: str


class ClientsFinished(Event, tag="clients-finished"):
    """The cycle ran to its end, and what the system holds has been read."""

    workload: int


class _OfAClient(Event):
    """An event of one client, which makes one call at a time. `clock_error_s` bounds the error of a worker's `t`."""

    is_frequent = True
    is_forwarded = True

    workload: int
    client: int


class CallSent(_OfAClient, tag="call-sent"):
    """A client is about to send a call. `input` is as in ClientCall, with the numbers of the keys."""

    function: str
    key: int | None = None
    input: Any = None
    host: str | None = None
    worker: int | None = None
    clock_error_s: float = 0.0


class CallAnswered(_OfAClient, tag="call-answered"):
    """The client's call has ended. For a transaction, `output` has the list that each read returned."""

    outcome: Completion
    output: Any = None
    worker: int | None = None
    clock_error_s: float = 0.0


class LeaderWatchStarted(Event, tag="leader-watch-started"):
    """`one_leader` starts to probe these hosts for the next cycle. Overlaps of up to `allow_s` are no finding."""

    service: str
    hosts: list[str]
    every_s: float
    allow_s: float


class LeaderProbed(Event, tag="leader-probed"):
    """What a host said at some instant between `sent` and `t`. `leads` is None if it gave no answer."""

    is_frequent = True

    host: str
    sent: float
    leads: bool | None
    detail: str | None = None


ConsistencyEvent = (
    ClientsStarted
    | ClientsDoubted
    | ClientsFinished
    | CallSent
    | CallAnswered
    | LeaderWatchStarted
    | LeaderProbed
    | ExplanationsGiven
)
