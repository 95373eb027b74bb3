"""The demo's index page, which shows what each method found and links its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shaketable.core.errors import input_error
from shaketable.core.history.folder import write_whole
from shaketable.core.units import plural
from shaketable.reporting.findings import ranked_causes
from shaketable.reporting.html import render_page
from shaketable.reporting.report import REPORT
from shaketable.reporting.summary import Summary


@dataclass(frozen=True)
class Part:
    """One method's run in the demo."""

    question: str
    summary: Summary
    folder: Path

    @property
    def messages(self) -> list[str]:
        """One finding of each cause, the most harmful first. If there are no findings, the first doubt."""
        findings = [cause.findings[0].text for cause in ranked_causes(self.summary)]
        return findings or [doubt.message for doubt in self.summary.doubts[:1]]

    @property
    def headline(self) -> str:
        if self.summary.findings:
            return plural(len(self.summary.findings), "finding")
        return f"No findings, but {plural(len(self.summary.doubts), 'doubt')}" if self.summary.doubts else "No findings"


def write_index(parts: Sequence[Part], folder: Path) -> Path:
    """Write the page in `folder`, which holds the folders of all the parts, and return its path."""
    links = [(part, part.folder.relative_to(folder) / REPORT) for part in parts]
    path = folder / "index.html"
    try:
        write_whole(path, render_page("cli/demo/index.html", links=links, first=parts[0].summary))
    except OSError as error:
        raise input_error(f"Cannot write it: {error.strerror}.", "Give --out another folder.", file=path) from None
    return path
