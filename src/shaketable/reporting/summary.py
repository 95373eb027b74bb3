"""The part of summary.json that every method has."""

import json
from typing import Any, Literal

import msgspec

from shaketable.core.printable import cut
from shaketable.reporting.harm import HarmClass

FORMAT = 1
_LONGEST_BRIEF = 200
Verdict = Literal["pass", "fail", "inconclusive"]


class Diagnostic(msgspec.Struct, frozen=True):
    """A finding, a doubt or a note. `kind` is a stable word for programs, and `message` is for people."""

    kind: str
    message: str


class NumberedFinding(Diagnostic, frozen=True):
    """A finding that its method numbers, because files or `replay` refer to it. It has its own section of the page."""

    number: int

    def brief(self) -> str:
        """One line for a list of findings."""
        return cut(self.message, _LONGEST_BRIEF)


class Occurrence(msgspec.Struct, frozen=True):
    """One finding of a cause. `index` is its position in `findings`, and `evidence` is an id in report.html."""

    number: int
    index: int
    place: str | None
    evidence: str | None


class Cause(msgspec.Struct, frozen=True):
    """The findings that have one cause. If there are several, `shared` may say what they have in common."""

    harm: HarmClass
    shared: str | None
    findings: list[Occurrence]


class Repeated(msgspec.Struct):
    """How often a replay reproduced one finding."""

    finding: int
    attempts: int
    reproduced: int


class WorkerSummary(msgspec.Struct):
    """A worker that took part. Its clock was ahead of the coordinator's by the offset, give or take the error."""

    number: int
    address: str
    clock_offset_s: float
    clock_error_s: float
    lost: bool = False


class Summary(msgspec.Struct):
    """The keys that every summary has. Each method adds its own in a subclass."""

    format: int
    method: str
    name: str
    verdict: Verdict
    seed: int
    tag: str
    version: str
    label: str | None
    started_at: str
    elapsed_s: float
    complete: bool
    findings: list[Diagnostic]
    causes: list[Cause]  # The most harmful comes first.
    doubts: list[Diagnostic]
    notes: list[Diagnostic]
    workers: list[WorkerSummary]
    settings: dict[str, str]  # As they were used, with secrets masked.
    hosts: list[str]
    versions: dict[str, str]  # Those of the system under test, as far as they are known.

    def doubt(self, kind: str, message: str) -> None:
        """Add a doubt to a finished summary, which then can no longer be a pass."""
        self.doubts.append(Diagnostic(kind, message))
        self.verdict = "fail" if self.findings else "inconclusive"

    def plain(self) -> dict[str, Any]:
        """The summary as it is after a trip through JSON."""
        return dict(json.loads(json.dumps(msgspec.to_builtins(self))))
