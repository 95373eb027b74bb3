"""The events of tests from a spec. The rules in core/history/events.py apply to them too."""

from typing import Literal

from shaketable.core.history.events import Event, Source

DependsOn = Literal["input", "state", "concurrency"]
# Why a request was sent: to make an object, as a test, to read its effect, to repeat a failure, or to clean up.
Purpose = Literal["set-up", "test", "check", "confirm", "clean-up"]
# The kinds of finding, the most harmful first.
KINDS = (
    "corrupted",  # A field of a parent stayed wrong, or a refused call changed something.
    "lost",  # What was made cannot be read or is not listed, or an acknowledged change is gone.
    "not-deleted",  # A deleted object, or a child of one, is still there.
    "no-order",  # A race had two winners.
    "access",  # The second user changed the first one's object.
    "down",
    "hung",
    "internal-error",
    "invalid-accepted",
)


class ApiStarted(Event, tag="api-started"):
    """Tests from a spec began. `operations` has "METHOD /path" for each tested operation's id."""

    source: Source
    method: Literal["robustness", "walk"]
    url: str
    operations: dict[str, str]
    # The reason for each operation that is unsafe to call, or that could not be understood.
    left_out: dict[str, str]
    # For each user, the headers that a script needs. A secret's place is taken by `{{env.NAME}}`.
    headers: dict[str, dict[str, str]] = {}
    mode: str = "state"
    most_requests: int | None = None
    timeout_s: float = 10.0


class ApiRequested(Event, tag="api-request"):
    """A request was sent. Without a `status`, it got no reply. `detail` is the start of a reply that was not 2xx."""

    operation: str
    purpose: Purpose
    status: int | None
    took_s: float
    detail: str | None = None
    target: str = ""  # The start of its path and query.


class ApiCase(Event, tag="api-case"):
    """A case, or a step of a walk, was judged. In a race, `overlapped` says whether its calls really did."""

    operation: str
    depends_on: DependsOn
    label: str
    failed: bool = False
    overlapped: bool | None = None


class ApiLearned(Event, tag="api-learned"):
    """The service's replies taught something about a resource, such as that its deletes are soft."""

    resource: str
    fact: str


class ApiUnreached(Event, tag="api-unreached"):
    """No valid call of an operation succeeded at first. A later 2xx for it takes precedence."""

    operation: str
    why: str


class ApiFailed(Event, tag="api-failed"):
    """The service failed. Failures with the same `cause` are one finding, and the last `proof` among them counts."""

    cause: str
    kind: str
    operation: str
    depends_on: DependsOn
    # What was tried, such as "body.name holds NUL", and what came of it, such as "HTTP 500: ...".
    label: str
    detail: str
    # Where the service's log puts the error, and the lines that say so.
    site: str | None = None
    log: str | None = None
    # A `Proof` as JSON text, since its values may be ones that the history's own encoder refuses.
    proof: str | None = None
    attempts: int = 0
    reproduced: int = 0
    curl: str | None = None
    # For a race: each call's operation, start, end and status.
    raced: list[tuple[str, float, float, int | None]] = []


class ApiEnded(Event, tag="api-ended"):
    """The tests ended as planned. `cases_left` counts the planned cases that the limit cut off."""

    because: Literal["done", "requests", "duration", "steps", "findings"]
    cases_left: int = 0


ApiEvent = ApiStarted | ApiRequested | ApiCase | ApiLearned | ApiUnreached | ApiFailed | ApiEnded
