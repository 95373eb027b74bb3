"""Lists findings in the terminal, by cause and with the most harmful first."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from shaketable.core.printable import cut, one_line
from shaketable.reporting.findings import RankedCause, ranked_causes
from shaketable.reporting.summary import NumberedFinding, Summary

_F = TypeVar("_F", bound=NumberedFinding)
_MOST_REPEATS = 5
_COLUMNS = 140


def plain_finding_lines(summary: Summary) -> Iterator[str]:
    """The findings that consist of a message alone."""
    for cause in ranked_causes(summary):
        first = cause.findings[0]
        if not isinstance(first.finding, NumberedFinding):
            yield f"  finding {first.number}: {one_line(first.text)}"
            yield from (f"    {line}" for line in _repeats(cause))


def detailed_finding_lines(summary: Summary, of_type: type[_F], details: Callable[[_F], Iterable[str]]) -> list[str]:
    """A method's own findings. `details` gives the lines of the first finding of each cause."""
    lines = []
    for cause in ranked_causes(summary):
        first = cause.findings[0].finding
        if isinstance(first, of_type):
            lines += ["", *details(first), *(f"  {line}" for line in _repeats(cause))]
    return lines


def _repeats(cause: RankedCause) -> Iterator[str]:
    others = cause.findings[1:]
    if others:
        yield f"{one_line(cause.recurrence)}. The others are:"
    yield from (cut(f"finding {each.number}: {each.text}", _COLUMNS) for each in others[:_MOST_REPEATS])
    if rest := others[_MOST_REPEATS:]:
        yield cut(f"and {', '.join(f'finding {each.number}' for each in rest)}", _COLUMNS)
