"""What a consistency checker is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from shaketable.checkers.consistency.calls import ClientCall

ModelName = Literal["register", "set", "queue", "mutex", "list-append"]
IsolationLevel = Literal["read-committed", "snapshot-isolation", "serializable", "strict-serializable"]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """The guarantee that the system claims, and the limits on checking it."""

    model: ModelName
    # For list-append.
    level: IsolationLevel = "serializable"
    # For a queue: whether it promises to deliver in order, and whether it may deliver a message more than once.
    ordered: bool = False
    at_least_once: bool = False
    # For a set: how long an acknowledged value may take to become visible.
    within_s: float = 0.0
    # For a mutex: whether a release frees only its own client's lock. In Jepsen's model, any release frees the lock.
    owned_locks: bool = False
    # A general search that passes either limit is inconclusive.
    search_time_s: float = 60.0
    search_memory_bytes: int = 2**30


@dataclass(frozen=True)
class Dependency:
    """An edge of a cycle: `calls[source]` must come before `calls[target]` of the anomaly that has it."""

    source: int
    target: int
    kind: Literal["ww", "wr", "rw", "realtime"]
    # Why, in a few words, such as "read 4, which it appended to key 7".
    reason: str


@dataclass(frozen=True)
class Anomaly:
    """One breach of the claim, with the smallest set of calls that proves it."""

    # Such as "stale-read" or "G-single".
    kind: str
    # One plain sentence.
    message: str
    calls: tuple[ClientCall, ...]
    # When the breach showed, on the clock of the calls.
    at: float
    cycle: tuple[Dependency, ...] = ()
    # Where a timeline marks it, if not at `at`: when the lost change was made, or how long the breach lasted.
    span: tuple[float, float] | None = None


@dataclass
class ModelResult:
    """What a checker concludes about a history. With no anomaly and no doubt, the history keeps the claim."""

    # At most MOST_EXAMPLES of each kind, with the clearest of each kind first.
    anomalies: list[Anomaly] = field(default_factory=list)
    # How many of each kind were found, examples included. A checker may stop early, so each is a lower bound.
    counts: dict[str, int] = field(default_factory=dict)
    # For each kind, the times at which a timeline marks those that are not among the examples.
    more_times: dict[str, list[float]] = field(default_factory=dict)
    # Anomalies that the claimed level allows, and how many of each were seen.
    allowed: dict[str, int] = field(default_factory=dict)
    # Reasons why the history could not be judged, such as a search that passed its limit.
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What is legal only if calls with unknown outcomes did it. These are doubts in a campaign, and notes in a file.
    excuses: list[str] = field(default_factory=list)


MOST_EXAMPLES = 20
# The kinds of anomaly in which an acknowledged change is gone.
LOSSES = ("lost", "lost-write")
# The functions whose change can be lost.
WRITES = ("write", "add", "enqueue")
