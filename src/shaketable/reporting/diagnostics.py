"""Collects findings, doubts and notes, and derives the verdict from them in the same way for every method."""

from collections.abc import Iterable
from typing import Any

from shaketable.core.history.events import (
    DiagnosticRecorded,
    Event,
    FaultStuck,
    RunStarted,
    VersionsFound,
    WorkerJoined,
    WorkerLost,
)
from shaketable.reporting.findings import FindingOrigin, find_causes
from shaketable.reporting.summary import FORMAT, Diagnostic, Verdict, WorkerSummary


class Diagnostics:
    """The diagnostics of one run, without duplicates, and the workers that took part in it."""

    def __init__(self) -> None:
        self.by_level: dict[str, list[Diagnostic]] = {"finding": [], "doubt": [], "note": []}
        self.workers: dict[int, WorkerSummary] = {}
        self._findings: list[tuple[Diagnostic, FindingOrigin]] = []
        self.versions: dict[str, str] = {}

    def add(self, level: str, kind: str, message: str, origin: FindingOrigin | None = None) -> None:
        """Add a diagnostic. The level is "finding", "doubt" or "note"."""
        if Diagnostic(kind, message) not in self.by_level[level]:
            self.by_level[level].append(Diagnostic(kind, message))
            if level == "finding":
                self._findings.append((Diagnostic(kind, message), origin or FindingOrigin()))

    def add_own_findings(self, findings: Iterable[tuple[Diagnostic, FindingOrigin]], *, first: bool = True) -> None:
        """Add the findings of a method's own type, before or after those that the run recorded."""
        self._findings = [*findings, *self._findings] if first else [*self._findings, *findings]
        self.by_level["finding"] = [finding for finding, _ in self._findings]

    def take(self, event: Event) -> None:
        """Add what an event says, if it is a diagnostic, a stuck fault, a version or news of a worker."""
        if isinstance(event, DiagnosticRecorded):
            self.add(event.level, event.kind, event.message, FindingOrigin(event.cause, extent=event.extent))
        elif isinstance(event, FaultStuck):
            self.add("finding", "not-healed", event.message)
        elif isinstance(event, VersionsFound):
            self.versions |= event.versions
        elif isinstance(event, WorkerJoined):
            self.workers[event.worker] = WorkerSummary(
                event.worker, event.address, event.clock_offset_s, event.clock_error_s
            )
        elif isinstance(event, WorkerLost) and event.worker in self.workers:
            self.workers[event.worker].lost = True

    @property
    def verdict(self) -> Verdict:
        """Any finding fails the run. Otherwise, any doubt makes it inconclusive."""
        if self.by_level["finding"]:
            return "fail"
        return "inconclusive" if self.by_level["doubt"] else "pass"

    def account_for_ending(self, *, ended: bool, complete: bool, what: str) -> None:
        """Add a doubt if the history has no end, or if an incomplete run would otherwise pass.

        `what` completes the sentence "The run ended before ...".
        """
        if not ended and not any(doubt.kind == "history-lost" for doubt in self.by_level["doubt"]):
            message = "The history stops short: the run was killed, or is still going."
            self.add("doubt", "torn-history", f"{message} `shaketable heal --dry-run` shows whether it left anything.")
        elif not complete and self.verdict == "pass":
            self.add("doubt", "incomplete", f"The run ended before {what}.")

    def head(self, header: RunStarted, elapsed_s: float, *, complete: bool) -> dict[str, Any]:
        """The fields of `Summary`, as keyword arguments. A fault that was not healed is listed first."""
        findings = sorted(self._findings, key=lambda each: each[0].kind != "not-healed")
        return {
            "format": FORMAT,
            "method": header.method,
            "name": header.name,
            "verdict": self.verdict,
            "seed": header.seed,
            "tag": header.tag,
            "version": header.version,
            "label": header.label,
            "started_at": header.started_at,
            "elapsed_s": elapsed_s,
            "complete": complete,
            "findings": [finding for finding, _ in findings],
            "causes": find_causes(findings),
            "doubts": self.by_level["doubt"],
            "notes": self.by_level["note"],
            "workers": [self.workers[number] for number in sorted(self.workers)],
            "settings": header.settings,
            "hosts": header.hosts,
            "versions": self.versions,
        }
