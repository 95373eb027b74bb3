"""The result of analysing a history, in the same form for every method."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from shaketable.reporting.summary import Summary

REPORT = "report.html"


@dataclass(frozen=True)
class Report:
    """A run's summary, its text for the terminal, and its report files by name.

    The text and the files are rendered on demand, so they show any doubt that is added to the summary later.
    """

    summary: Summary
    text: Callable[[], str]
    files: Mapping[str, Callable[[], str]]
    # For summary.md: the sentence that follows the verdict, and the method's own sections in Markdown.
    headline: Callable[[], str]
    sections: Callable[[], Iterable[str]] = tuple
