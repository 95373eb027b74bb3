"""The contents of summary.json for tests from a spec."""

import msgspec

from shaketable.reporting.summary import NumberedFinding, Repeated, Summary


class RacedRequest(msgspec.Struct, frozen=True):
    """One of the requests that were sent at once. Without a `status`, it got no reply."""

    operation: str
    start_s: float
    end_s: float
    status: int | None


class ApiFinding(NumberedFinding, frozen=True):
    """One cause of failure. `operation` is the one that its script calls, and `operations` are all that showed it."""

    operation: str
    operations: list[str]
    depends_on: str
    labels: list[str]
    cases: int
    attempts: int
    reproduced: int
    site: str | None
    log: str | None
    steps: list[str]
    script: str | None
    replay: str
    curl: str | None
    raced: list[RacedRequest]


class OperationCounts(msgspec.Struct):
    """What was sent to one operation. `statuses` counts the replies by status, and those that never came as "none"."""

    route: str
    requests: int = 0
    succeeded: int = 0
    statuses: dict[str, int] = {}
    cases: int = 0


class UntestedOperation(msgspec.Struct):
    """An operation that was left out or never succeeded, with the reason."""

    operation: str
    why: str


class LearnedFact(msgspec.Struct):
    """Something that the replies showed about a resource."""

    resource: str
    fact: str


class ApiRaces(msgspec.Struct):
    """The number of races, and of those whose requests really overlapped."""

    cases: int = 0
    overlapped: int = 0


class ApiSummary(Summary):
    """The summary of robustness tests or a walk from a spec, or of their replay."""

    mode: str
    url: str
    cases: int
    steps: int | None
    requests: int
    requests_by_purpose: dict[str, int]
    operations: dict[str, OperationCounts]
    never_succeeded: list[UntestedOperation]
    left_out: list[UntestedOperation]
    learned: list[LearnedFact]
    races: ApiRaces
    ended_because: str | None
    cases_left: int
    replays: list[Repeated]
