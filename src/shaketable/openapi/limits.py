"""What bounds and narrows the tests from a spec."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ApiLimits:
    """The options of `robustness` and `walk` that apply to a spec. None means that an option was not given."""

    requests: int | None = None
    duration_s: float | None = None
    cases: int | None = None  # From --budget.
    steps: int | None = None
    max_findings: int | None = None
    mode: Literal["input", "concurrency", "state"] = "state"
    only: tuple[str, ...] = ()
    concurrency: int | None = None
    attempts: int | None = None
    settle_s: float | None = None
