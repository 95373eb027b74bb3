"""Numbers a run's findings, groups them by cause and ranks the causes by harm, in the same way for every method."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeVar

from shaketable.reporting import harm as harms
from shaketable.reporting.harm import HarmClass, harm_of
from shaketable.reporting.summary import Cause, Diagnostic, NumberedFinding, Occurrence, Summary

_F = TypeVar("_F", bound=NumberedFinding)


@dataclass(frozen=True)
class FindingOrigin:
    """What the code that makes a finding knows about it. Grouping uses these facts, and never the message."""

    # Findings of one kind are grouped if this is equal. Without it, a finding stands alone.
    cause: Hashable | None = None
    # What the findings of the group have in common, as in "one error message, in races".
    shared: str | None = None
    # Where it showed, such as a scenario or an operation.
    place: str | None = None
    # The id of the element of report.html that has its evidence.
    evidence: str | None = None
    # Its harm, if its kind does not decide that.
    harm: HarmClass | None = None
    # How much harm it did, such as the number of writes lost. The largest of a group stands for the others.
    extent: int = 0


class ListedFinding(NamedTuple):
    """A finding as a report lists it. Its text is brief if its method shows the rest further down."""

    number: int
    text: str
    place: str | None
    evidence: str | None
    finding: Diagnostic


class RankedCause(NamedTuple):
    """One cause as a report lists it. `harm` is a title, and the first finding stands for the others."""

    harm: str
    shared: str | None
    findings: list[ListedFinding]

    @property
    def recurrence(self) -> str:
        """Say how often the cause showed, for one that has several findings."""
        shared = f" ({self.shared})" if self.shared else ""
        return f"The same cause{shared} shows in {len(self.findings):,} places"


def find_causes(findings: Sequence[tuple[Diagnostic, FindingOrigin]]) -> list[Cause]:
    """Group the findings, with the most harmful cause first.

    A NumberedFinding keeps its number, because files and `replay` use it. The others take the numbers that follow.
    """
    groups: dict[Hashable, list[int]] = {}
    for index, (finding, origin) in enumerate(findings):
        groups.setdefault(index if origin.cause is None else (finding.kind, origin.cause), []).append(index)
    for group in groups.values():
        group.sort(key=lambda index: -findings[index][1].extent)

    def harm(group: list[int]) -> HarmClass:
        finding, origin = findings[group[0]]
        return origin.harm or harm_of([finding.kind])

    taken = [finding.number for finding, _ in findings if isinstance(finding, NumberedFinding)]
    free_numbers = count(max(taken, default=0) + 1)

    def occurrence(index: int) -> Occurrence:
        finding, origin = findings[index]
        if isinstance(finding, NumberedFinding):
            return Occurrence(finding.number, index, origin.place, f"finding-{finding.number}")
        return Occurrence(next(free_numbers), index, origin.place, origin.evidence)

    return [
        Cause(harm(group), findings[group[0]][1].shared if group[1:] else None, list(map(occurrence, group)))
        for group in sorted(groups.values(), key=lambda group: harms.rank(harm(group)))
    ]


def ranked_causes(summary: Summary) -> list[RankedCause]:
    """The causes of a summary with their findings' texts, the most harmful first."""

    def listed(each: Occurrence) -> ListedFinding:
        finding = summary.findings[each.index]
        text = finding.brief() if isinstance(finding, NumberedFinding) else finding.message
        return ListedFinding(each.number, text, each.place, each.evidence, finding)

    return [
        RankedCause(harms.title(each.harm), each.shared, list(map(listed, each.findings))) for each in summary.causes
    ]


def in_ranked_order(summary: Summary, of_type: type[_F]) -> Iterator[_F]:
    """Yield a method's own findings in the order in which the report lists them."""
    for cause in summary.causes:
        for each in cause.findings:
            finding = summary.findings[each.index]
            if isinstance(finding, of_type):
                yield finding


def anchor(*parts: object) -> str:
    """An element's id, made from names that the user chose. Different names give different ids."""
    escaped = ("".join(c if c.isascii() and c.isalnum() else f"_{ord(c):x}_" for c in str(part)) for part in parts)
    return "-".join(escaped)
